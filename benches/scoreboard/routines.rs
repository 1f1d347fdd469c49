//! The routines that race, as LAPACK and the BLAS call them.

use tilework::Routine::{self, Cholesky, Eigh, Ldl, Lu, Qr, QrPivoted, Svd};
use tilework::Triangle::{Lower, Upper};

use crate::checks::Product;

pub struct Entry {
    pub name: &'static str,
    /// Its symbols for real and for complex numbers, without the letter of the precision.
    pub symbols: [&'static str; 2],
    /// The routine whose description gives its matrix.
    pub routine: Routine,
    /// A word for each argument before `info`; see `Call::new`.
    pub arguments: &'static str,
    /// The entry that is called first, untimed, to make its factors.
    pub after: Option<&'static str>,
    /// The entry that is called afterwards, untimed, to give something that can be checked.
    pub then: Option<&'static str>,
    pub product: Product,
    pub shapes: &'static [Shape],
    pub vectors: Vectors,
    pub keeps_a: bool,
    /// Whether it is ours as a Rust function, and not in the drop-in.
    pub is_rust: bool,
    /// The other drivers that a peer may use if they are faster, each up to some order.
    pub rivals: &'static [(Entry, usize)],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Square,
    Tall,
    Wide,
}

/// The columns of B.
#[derive(Clone, Copy, PartialEq)]
pub enum Vectors {
    Unused,
    One,
    /// 1, 16 and 256.
    Each,
    /// As many as A has.
    Order,
}

const ANY: &[Shape] = &[Shape::Square, Shape::Tall, Shape::Wide];
const NOT_WIDE: &[Shape] = &[Shape::Square, Shape::Tall];

const fn entry(
    name: &'static str,
    routine: Routine,
    arguments: &'static str,
    product: Product,
) -> Entry {
    Entry {
        name,
        symbols: [name; 2],
        routine,
        arguments,
        after: None,
        then: None,
        product,
        shapes: &[Shape::Square],
        vectors: Vectors::Unused,
        keeps_a: false,
        is_rust: false,
        rivals: &[],
    }
}

impl Entry {
    const fn called(self, real: &'static str, complex: &'static str) -> Self {
        Self { symbols: [real, complex], ..self }
    }

    const fn after(self, factorisation: &'static str) -> Self {
        Self { after: Some(factorisation), ..self }
    }

    /// It applies factors to each number of vectors.
    const fn applying(self, factorisation: &'static str) -> Self {
        Self { vectors: Vectors::Each, keeps_a: true, ..self.after(factorisation) }
    }

    const fn on(self, shapes: &'static [Shape]) -> Self {
        Self { shapes, ..self }
    }

    const fn driver(self) -> Self {
        Self { vectors: Vectors::One, ..self }
    }

    const fn or(self, rivals: &'static [(Entry, usize)]) -> Self {
        Self { rivals, ..self }
    }

    const fn in_rust(self) -> Self {
        Self { is_rust: true, ..self }
    }

    const fn blas(self) -> Self {
        Self { vectors: Vectors::Order, keeps_a: true, ..self.in_rust() }
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        ENTRIES.iter().find(|entry| entry.name == name)
    }
}

const PAIRS: Product = Product::Eigh { has_vectors: true };
const EIGENVALUES: Product = Product::Eigh { has_vectors: false };
const TRIPLES: Product = Product::Svd { has_vectors: true };
const SINGULAR_VALUES: Product = Product::Svd { has_vectors: false };

/// Their QR iterations take too long with more vectors.
const OF_PAIRS: &[(Entry, usize)] = &[
    (entry("syev", Eigh, "V L n a m values work spare-reals", PAIRS).called("syev", "heev"), 200),
    (
        entry(
            "syevr",
            Eigh,
            "V A L n a m zero zero count count zero count values c m pivots work reals integers",
            PAIRS,
        )
        .called("syevr", "heevr"),
        2000,
    ),
];
const OF_EIGENVALUES: &[(Entry, usize)] = &[
    (
        entry("syev", Eigh, "N L n a m values work spare-reals", EIGENVALUES)
            .called("syev", "heev"),
        2000,
    ),
    (
        entry("syevd_2stage", Eigh, "N L n a m values work reals integers", EIGENVALUES)
            .called("syevd_2stage", "heevd_2stage"),
        2000,
    ),
];
const OF_TRIPLES: &[(Entry, usize)] =
    &[(entry("gesvd", Svd, "S S m n a m values c m d shorter work spare-reals", TRIPLES), 1000)];
const OF_SINGULAR_VALUES: &[(Entry, usize)] = &[(
    entry("gesvd", Svd, "N N m n a m values c m d shorter work spare-reals", SINGULAR_VALUES),
    usize::MAX,
)];

pub static ENTRIES: &[Entry] = &[
    entry("potrf", Cholesky, "L n a m", Product::Cholesky(Lower)),
    entry("potrf-upper", Cholesky, "U n a m", Product::Cholesky(Upper)).called("potrf", "potrf"),
    entry("potrs", Cholesky, "L n r a m b m", Product::Solution).applying("potrf"),
    entry("posv", Cholesky, "L n r a m b m", Product::Solution).driver(),
    entry("potri", Cholesky, "L n a m", Product::Inverse(Some(Lower))).after("potrf"),
    entry("pstrf", Cholesky, "L n a m pivots count minus-one spare", Product::Pivoted),
    entry("trsm", Cholesky, "L L N N n r one a m b m", Product::Substitution).blas(),
    entry("getrf", Lu, "m n a m pivots", Product::Lu).on(ANY),
    entry("getrs", Lu, "N n r a m pivots b m", Product::Solution).applying("getrf"),
    entry("gesv", Lu, "n r a m pivots b m", Product::Solution).driver(),
    entry("getri", Lu, "n a m pivots work", Product::Inverse(None)).after("getrf"),
    entry("gemm", Lu, "N N m r n one a m b m zero c m", Product::Gemm).blas(),
    entry("syrk", Lu, "L N m n one a m zero c m", Product::Gram).called("syrk", "herk").blas(),
    entry("geqrf", Qr, "m n a m tau work", Product::Qr).on(ANY),
    entry("orgqr", Qr, "m n n a m tau work", Product::Q)
        .called("orgqr", "ungqr")
        .after("geqrf")
        .on(NOT_WIDE),
    entry("ormqr", Qr, "L C m r n a m tau b m work", Product::Reflection)
        .called("ormqr", "unmqr")
        .applying("geqrf"),
    entry("gels", Qr, "N m n r a m b longer work", Product::Fit).driver().on(ANY),
    // Ours also finds the rank, which `gelsy` would take several times as long over.
    entry("lstsq", Qr, "N m n r a m b longer work", Product::Fit)
        .called("gels", "gels")
        .driver()
        .on(ANY)
        .in_rust(),
    Entry {
        then: Some("sytrs"),
        ..entry("sytrf", Ldl, "L n a m pivots work", Product::Solution).called("sytrf", "hetrf")
    },
    entry("sytrs", Ldl, "L n r a m pivots b m", Product::Solution)
        .called("sytrs", "hetrs")
        .applying("sytrf"),
    entry("sysv", Ldl, "L n r a m pivots b m work", Product::Solution)
        .called("sysv", "hesv")
        .driver(),
    entry("geqp3", QrPivoted, "m n a m pivots tau work spare-reals", Product::PivotedQr).on(ANY),
    entry(
        "gelsy",
        QrPivoted,
        "m n r a m b longer pivots zero count work spare-reals",
        Product::Fit,
    )
    .driver()
    .on(ANY),
    entry("syevd", Eigh, "V L n a m values work reals integers", PAIRS)
        .called("syevd", "heevd")
        .or(OF_PAIRS),
    entry("syevd-values", Eigh, "N L n a m values work reals integers", EIGENVALUES)
        .called("syevd", "heevd")
        .or(OF_EIGENVALUES),
    entry("gesdd", Svd, "S m n a m values c m d shorter work spare-reals spare-integers", TRIPLES)
        .on(ANY)
        .or(OF_TRIPLES),
    entry(
        "gesdd-values",
        Svd,
        "N m n a m values c m d shorter work spare-reals spare-integers",
        SINGULAR_VALUES,
    )
    .called("gesdd", "gesdd")
    .on(ANY)
    .or(OF_SINGULAR_VALUES),
    entry(
        "gelsd",
        Svd,
        "m n r a m b longer values minus-one count work spare-reals spare-integers",
        Product::Fit,
    )
    .driver()
    .on(ANY),
];

const _: () = {
    let (mut index, mut seen) = (0, 0_u32);
    while index < ENTRIES.len() {
        (seen, index) = (seen | 1 << ENTRIES[index].routine as u32, index + 1);
    }
    assert!(seen.count_ones() as usize == Routine::ALL.len(), "every routine needs an entry");
};
