//! The drivers for Hermitian eigenvalues. Each checks its arguments in LAPACK's order, and all run one method.

use tilework::{Element, Error, MatrixMut, Real, Routine, Subset};
use tilework_linalg::eigh::{self, Eigh, Pencil, Request};
use tilework_linalg::lapack;

use crate::arguments::{Array, Bound, Letter, Number, Strided, Value, nan};
use crate::engine::engine;
use crate::integers::Integers;
use crate::stop::{Outcome, Stop};
use crate::workspace::{Lengths, Workspace, quadratic};

fn request(jobz: Letter, uplo: Letter) -> Result<Request, Stop> {
    let has_vectors = jobz.choose(&[(b'N', false), (b'V', true)])?;
    Ok(Request { triangle: uplo.triangle()?, subset: Subset::All, has_vectors })
}

/// Those of divide and conquer.
fn lengths<T: Element>(n: usize, has_vectors: bool) -> Lengths {
    let [least, reals, integers] = match (has_vectors, T::IS_COMPLEX) {
        _ if n <= 1 => [1; 3],
        (true, false) => [quadratic(n, 2 * n + 6, 1), 1, 3 + 5 * n],
        (true, true) => [quadratic(n, n + 2, 0), quadratic(n, 2 * n + 5, 1), 3 + 5 * n],
        (false, false) => [2 * n + 1, 1, 1],
        (false, true) => [n + 1, n, 1],
    };
    Lengths { least, best: if n > 1 { 34 * n } else { 1 }, reals, integers }
}

/// Copies the values, and any vectors.
fn deliver<T: Element>(found: Eigh<T>, w: &mut [T::Real], z: MatrixMut<'_, T>) -> Outcome {
    w[..found.values().len()].copy_from_slice(found.values());
    let (vectors, z) = (found.vectors().view(), z.split_cols(found.vectors().cols()).0);
    if z.cols() > 0 {
        lapack::copy(&*engine(Routine::Cholesky, z.view())?, vectors, z)?;
    }
    Ok(())
}

fn in_place<T: Element>(
    request: &Request,
    n: Number,
    a: Strided<T>,
    w: Array<T::Real>,
    work: Workspace<T>,
    lengths: impl FnOnce(usize) -> Lengths,
) -> Outcome {
    let n = n.size()?;
    let a = a.shaped(n, n)?;
    work.run_with(lengths(n), || {
        let (mut a, w) = (a.write(Some(request.triangle))?, w.output(n)?);
        w.fill(nan());
        let found = eigh::eigh(&*engine(Routine::Eigh, a.view())?, a.view_mut(), request)
            .map_err(Stop::unconverged)?;
        deliver(found, w, a)
    })
}

pub fn syev<T: Element>(
    jobz: Letter,
    uplo: Letter,
    n: Number,
    a: Strided<T>,
    w: Array<T::Real>,
    work: Workspace<T>,
) -> Outcome {
    let lengths =
        |n: usize| Lengths::of([(n * if T::IS_COMPLEX { 2 } else { 3 }).saturating_sub(1), 34 * n]);
    in_place(&request(jobz, uplo)?, n, a, w, work, lengths)
}

pub fn syevd<T: Element>(
    jobz: Letter,
    uplo: Letter,
    n: Number,
    a: Strided<T>,
    w: Array<T::Real>,
    work: Workspace<T>,
) -> Outcome {
    let request = request(jobz, uplo)?;
    in_place(&request, n, a, w, work, |n| lengths::<T>(n, request.has_vectors))
}

pub fn syevr<T: Element>(
    jobz: Letter,
    range: Letter,
    uplo: Letter,
    n: Number,
    a: Strided<T>,
    vl: Value<&T::Real>,
    vu: Value<&T::Real>,
    il: Bound,
    iu: Bound,
    _abstol: Value<&T::Real>,
    m: Integers,
    w: Array<T::Real>,
    z: Strided<T>,
    isuppz: Integers,
    work: Workspace<T>,
) -> Outcome {
    let has_vectors = jobz.choose(&[(b'N', false), (b'V', true)])?;
    let (range, triangle, n) =
        (range.choose(&[(b'A', b'A'), (b'V', b'V'), (b'I', b'I')])?, uplo.triangle()?, n.size()?);
    let a = a.shaped(n, n)?;
    // The bounds that do not apply are not read.
    let (subset, most) = match range {
        b'V' if n > 0 => match (vl.value.widen(), vu.value.widen()) {
            (above, up_to) if above < up_to => (Subset::Values { above, up_to }, n),
            _ => return Err(Stop::Argument(vu.position)),
        },
        b'I' => {
            let first = il.read().size_within(1..=n.max(1))?;
            let last = iu.read().size_within(first.min(n)..=n)?;
            (Subset::Indices(first - 1..last), last + 1 - first)
        }
        _ => (Subset::All, n),
    };
    let z = if has_vectors { z.shaped(n, most) } else { z.shaped(0, 0) }?;
    let least = n * if T::IS_COMPLEX { 2 } else { 26 };
    work.run_with(Lengths { least, best: 33 * n, reals: 24 * n, integers: 10 * n }, || {
        let (a, mut count, w) = (a.write(Some(triangle))?, m.output(1)?, w.output(n)?);
        count.assign([0]);
        w[..most].fill(nan());
        let request = Request { triangle, subset, has_vectors };
        let found = eigh::eigh(&*engine(Routine::Eigh, a.view())?, a, &request)
            .map_err(Stop::unconverged)?;
        let cols = found.vectors().cols();
        count.assign([found.values().len()]);
        if cols == n && range != b'V' {
            isuppz.output(2 * n)?.assign([1, n].into_iter().cycle());
        }
        // The array need have no more columns than were found.
        deliver(found, w, z.first_columns(cols).output()?)
    })
}

pub fn sygvd<T: Element>(
    itype: Number,
    jobz: Letter,
    uplo: Letter,
    n: Number,
    a: Strided<T>,
    b: Strided<T>,
    w: Array<T::Real>,
    work: Workspace<T>,
) -> Outcome {
    let pencil =
        [Pencil::Quotient, Pencil::Product, Pencil::ReversedProduct][itype.size_within(1..=3)? - 1];
    let (request, n) = (request(jobz, uplo)?, n.size()?);
    let (a, b, part) = (a.shaped(n, n)?, b.shaped(n, n)?, Some(request.triangle));
    work.run_with(lengths::<T>(n, request.has_vectors), || {
        let (a, b, w) = (a.write(part)?, b.write(part)?, w.output(n)?);
        w.fill(nan());
        let engines = [engine(Routine::Cholesky, a.view())?, engine(Routine::Eigh, a.view())?];
        match eigh::generalised([&engines[0], &engines[1]], (a.view(), b), pencil, &request) {
            Ok(found) => deliver(found, w, a),
            Err(Error::NotPositiveDefinite { minor, .. }) => Err(Stop::Info(n + minor)),
            Err(error) => Err(Stop::unconverged(error)),
        }
    })
}
