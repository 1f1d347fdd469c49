//! Every kernel set that can run here, against the definitions and against plain loops.

#[cfg(unix)]
#[allow(unsafe_code)]
mod guard_pages;
#[cfg(unix)]
mod reductions;
mod small;
mod textbook;

use num_traits::Float;
use tilework_dense::{
    Diagonal, Matrix, MatrixRef, Op, Real, Scalar, Triangle, Triangular, c32, c64,
};
use tilework_kernels_cpu::{
    Breakdown, HasKernels, KernelChoice, Kernels, Operand, PackedMatrix, Parameters, Product,
    Stores,
};
use tilework_testing::{
    RESIDUAL_BOUND, Stored, cholesky_residual, difference, dominant, min_index, norm_1,
    positive_definite, product, random, same_bits, solve_residual,
};

/// Runs `check` on every set, many times, with a seeded generator.
fn trials<T: HasKernels>(count: u64, check: impl Fn(&dyn Kernels<T>, &mut fastrand::Rng, &str)) {
    let only = std::env::var("TILEWORK_KERNELS").ok().map(|name| name.parse().unwrap());
    for choice in only.map_or_else(KernelChoice::available, |set| vec![set]) {
        for seed in 0..count {
            let choice = choice.with(Parameters {
                depth: (seed % 5 == 4).then_some(70),
                cache_bytes: [1 << 15, 1 << 19, 1 << 21][seed as usize % 3],
                unpacked_rows: if seed % 7 < 3 { 0 } else { 384 },
                stores: if seed % 2 == 0 { Stores::Cached } else { Stores::Streamed },
            });
            check(
                choice.kernels(),
                &mut fastrand::Rng::with_seed(seed),
                &format!("{choice:?}, seed {seed}"),
            );
        }
    }
}

/// The second first, so that nothing can rely on their order.
fn in_turn(first: &mut (dyn FnMut() + Send), second: &mut (dyn FnMut() + Send)) {
    second();
    first();
}

/// Mostly around the sizes of vectors and micro-tiles, sometimes past those of the cache blocks.
fn size(rng: &mut fastrand::Rng) -> usize {
    let most = [4, 20, 60, 110, 110, 450][rng.usize(..6)];
    rng.usize(..most)
}

fn stored<T: Scalar>(a: &Matrix<T>, rng: &mut fastrand::Rng) -> Stored<T> {
    Stored::new(a.view(), rng.usize(..Stored::<T>::LAYOUTS))
}

fn maybe_conjugated<T: Scalar>(a: MatrixRef<'_, T>, yes: bool) -> (Operand<'_, T>, Matrix<T>) {
    let operand = if yes { Operand::new(a).conjugated() } else { Operand::new(a) };
    (
        operand,
        Matrix::from_fn(
            a.rows(),
            a.cols(),
            |i, j| if yes { a[(i, j)].conjugate() } else { a[(i, j)] },
        ),
    )
}

/// Room for a packed form. It starts on a cache line, as the pool's does, or no store would stream.
struct Room<T>(Vec<T>, std::ops::Range<usize>);

impl<T> std::ops::Deref for Room<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0[self.1.clone()]
    }
}

impl<T> std::ops::DerefMut for Room<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0[self.1.clone()]
    }
}

fn nans<T: Scalar>(len: Option<usize>) -> Option<Room<T>> {
    let entries = vec![T::from_f64(f64::NAN); len? + 64];
    let start = entries.as_ptr().addr().wrapping_neg() % 64 / size_of::<T>();
    Some(Room(entries, start..start + len?))
}

fn packed<T: Scalar>(set: &dyn Kernels<T>, a: MatrixRef<'_, T>) -> Option<Room<T>> {
    let mut packed = nans(set.packed_len(a.rows(), a.cols()))?;
    set.pack(a, &mut packed);
    Some(packed)
}

fn products<T: HasKernels>() {
    trials::<T>(150, |set, rng, case| {
        let triangle = [None, None, Some(Triangle::Lower), Some(Triangle::Upper)][rng.usize(..4)];
        let (m, k) = (size(rng), size(rng));
        let n = if triangle.is_some() { m } else { size(rng) };
        let (a, b) = (stored(&random(m, k, 1), rng), stored(&random(n, k, 2), rng));
        let (a_operand, a_values) = maybe_conjugated(a.view(), rng.bool());
        let (b_operand, b_values) = maybe_conjugated(b.view(), rng.bool());
        let (alpha, overwrites) = (c64::new(-0.75, 0.5).cast::<T>(), rng.bool());
        let inside = |i, j| triangle.is_none_or(|t| t.contains(i, j));
        let mut c = random::<T>(m, n, 3);
        c.view_mut()
            .update(|i, j, x| if inside(i, j) && overwrites { T::from_f64(f64::NAN) } else { x });

        let layout = rng.usize(..6);
        let run = |a, b| {
            let p =
                if overwrites { Product::assign(alpha, a, b) } else { Product::add(alpha, a, b) };
            let mut result = Stored::new(c.view(), layout);
            set.gemm(triangle.map_or(p, |t| p.within(t)), result.view_mut());
            result
        };
        let found = run(a_operand, b_operand);
        let (a_packed, b_packed) = (packed(set, a.view()), packed(set, b.view()));
        let again =
            run(a_operand.packed(a_packed.as_deref()), b_operand.packed(b_packed.as_deref()));
        assert!(same_bits(found.view(), again.view()), "{case}");
        let [mut a_alone, mut b_alone] = <[PackedMatrix; 2]>::default();
        a_alone.set(set, a_values.view());
        b_alone.set(set, b_values.view());
        let of_packed = run(a_alone.operand(set), b_alone.operand(set));

        let sums = product(a_values.view(), b_values.view().transposed());
        let bound = 4.0 * (k + 1) as f64 * T::Real::epsilon().widen();
        for (i, j) in (0..m).flat_map(|i| (0..n).map(move |j| (i, j))) {
            let before = if overwrites { T::zero() } else { c[(i, j)] };
            let (expected, bound) = if inside(i, j) {
                (before + alpha * sums[(i, j)], bound)
            } else {
                (c[(i, j)], 0.0)
            };
            for found in [&found, &of_packed] {
                let error = (found.view()[(i, j)] - expected).modulus().widen();
                assert!(error <= bound, "{case}: ({i}, {j})");
            }
        }
        assert!(found.gaps_are_intact() && of_packed.gaps_are_intact(), "{case}");
    });
}

fn reflections<T: HasKernels>() {
    trials::<T>(60, |set, rng, case| {
        let (m, n, op) = (
            size(rng).min(200),
            size(rng).min(70),
            if rng.bool() { Op::NONE } else { Op::ADJOINT },
        );
        let (mut v, mut expected) = (random::<T>(m, rng.usize(..=m), 1), random::<T>(m, n, 2));
        let given = v.clone();
        let entry =
            |i: usize, j: usize| if i > j { given[(i, j)] } else { T::from_f64((i == j).into()) };
        let square = |j| (0..m).map(|i| entry(i, j).modulus_squared().widen()).sum::<f64>();
        let tau =
            Vec::from_iter((0..v.cols()).map(|j| (c64::new(1.6, 0.8) / square(j)).cast::<T>()));
        v.view_mut().update(|i, j, x| if i > j { x } else { T::from_f64(f64::NAN) });
        let mut c = stored(&expected, rng);
        set.reflect_each(v.view(), &tau, op, c.view_mut());
        for step in 0..tau.len() {
            let j = if op == Op::NONE { tau.len() - 1 - step } else { step };
            let tau = if op == Op::NONE { tau[j] } else { tau[j].conjugate() };
            for p in 0..n {
                let dot: T = (0..m).map(|i| entry(i, j).conjugate() * expected[(i, p)]).sum();
                (0..m).for_each(|i| expected[(i, p)] -= entry(i, j) * tau * dot);
            }
        }
        assert!(
            difference(expected.view(), c.view()) < RESIDUAL_BOUND && c.gaps_are_intact(),
            "{case}"
        );
    });
}

fn copies<T: HasKernels>() {
    trials::<T>(60, |set, rng, case| {
        let a = random::<T>(size(rng).min(70), size(rng).min(70), 1);
        let (from, mut to) = (stored(&a, rng), stored(&Matrix::zeros(a.rows(), a.cols()), rng));
        set.copy(from.view(), to.view_mut());
        assert!(same_bits(a.view(), to.view()) && to.gaps_are_intact(), "{case}");
    });
}

fn triangular_products<T: HasKernels>() {
    trials::<T>(100, |set, rng, case| {
        let [m, n, k] = [(); 3].map(|()| size(rng).min(130));
        let triangle = if rng.bool() { Triangle::Lower } else { Triangle::Upper };
        let diagonal = if rng.bool() { Diagonal::Unit } else { Diagonal::Stored };
        let is_given = |i, j| triangle.contains(i, j) && (i != j || diagonal == Diagonal::Stored);
        let mut a = random::<T>(m, k, 1);
        a.view_mut().update(|i, j, x| if is_given(i, j) { x } else { T::from_f64(f64::NAN) });
        let (a, b) = (stored(&a, rng), random::<T>(k, n, 2));
        let (operand, mut values) = maybe_conjugated(a.view(), rng.bool());
        values
            .view_mut()
            .update(|i, j, x| if is_given(i, j) { x } else { T::from_f64((i == j).into()) });
        let (mut c, expected) =
            (stored(&random::<T>(m, n, 3), rng), product(values.view(), b.view()));
        let assignment = Product::assign(T::one(), operand, Operand::new(b.view().transposed()));
        set.trmm(assignment, (triangle, diagonal), c.view_mut());
        let bound = 4.0 * (k + 1) as f64 * T::Real::epsilon().widen();
        let is_near = |at| (c.view()[at] - expected[at]).modulus().widen() <= bound;
        assert!((0..m).all(|i| (0..n).all(|j| is_near((i, j)))) && c.gaps_are_intact(), "{case}");
    });
}

/// The entries are −1, 0 or 1, so that most pivots are ties.
fn first_pivots<T: HasKernels>() {
    trials::<T>(60, |set, rng, case| {
        // Long columns are searched in parts.
        let m = 2 + size(rng) * [1, 100][rng.usize(..2)];
        let mut a = Matrix::from_fn(m, 2, |i, j| {
            T::from_f64(if j == 0 { (i == 0).into() } else { rng.i8(-1..=1).into() })
        });
        let mut expected = (1..m).find(|&i| !a[(i, 1)].is_zero()).unwrap_or(1);
        if rng.bool() {
            expected = rng.usize(1..m);
            a[(expected, 1)] = T::from_f64([f64::NAN, f64::NEG_INFINITY, -1.5][rng.usize(..3)]);
        }
        let mut swaps = [9; 2];
        set.narrow_lu(a.view_mut(), &mut swaps, in_turn);
        assert_eq!(swaps, [0, expected], "{case}");
    });
}

/// The sizes differ in `f64` alone, and LAPACK compares them in the entries' own precision.
#[test]
fn pivots_are_compared_in_their_own_precision() {
    trials::<c32>(1, |set, _, case| {
        let mut a = Matrix::from_rows(&[[c32::new(1.0, 0.0)], [c32::new(1.0, 2f32.powi(-25))]]);
        let mut swaps = [9];
        set.narrow_lu(a.view_mut(), &mut swaps, in_turn);
        assert_eq!(swaps, [0], "{case}");
    });
}

/// Columns of one vector have a kernel of their own, which gives up on a zero or tiny pivot.
fn short_panels<T: HasKernels>() {
    trials::<T>(200, |set, rng, case| {
        let m = rng.usize(1..=17);
        let mut a = random::<T>(m, rng.usize(1..=m.min(8)), rng.u64(..));
        let (odd, tiny) = (rng.usize(..3 * a.cols()), T::Real::min_positive_value().widen() / 4.0);
        let scale = T::from_f64(if rng.bool() { 0.0 } else { tiny });
        a.view_mut().update(|_, j, x| if j == odd { x * scale } else { x });
        let (mut ours, mut swaps) = (a.clone(), vec![99; a.cols()]);
        set.narrow_lu(ours.view_mut(), &mut swaps, in_turn);
        let (expected, expected_swaps) = textbook::lu(a);
        assert_eq!(swaps, expected_swaps, "{case}");
        let errors = ours.as_slice().iter().zip(expected.as_slice());
        let mut errors = errors.map(|(&x, &y)| (x - y).modulus().widen());
        assert!(errors.all(|error| error < 1e3 * T::Real::epsilon().widen()), "{case}");
    });
}

/// The second pivot is exactly zero, though a product with 1/9 or 1/49 would leave a crumb.
fn exactly_singular_corners<T: HasKernels>() {
    trials::<T>(1, |set, _, case| {
        for rows in [[[9.0, 3.0], [3.0, 1.0]], [[49.0; 2]; 2]] {
            let mut a = Matrix::from_fn(2, 2, |i, j| T::from_f64(rows[i][j]));
            let found = set.potrf(a.view_mut(), None);
            assert_eq!(found, Err(Breakdown { column: 1, is_finite: true }), "{case}");
        }
    });
}

fn permutations<T: HasKernels>() {
    trials::<T>(20, |set, rng, case| {
        let (before, top) = (random::<T>(3 + size(rng), 5, 1), rng.usize(..3));
        let (m, mut a) = (before.rows(), before.clone());
        let mut sources = Vec::from_iter(0..m - top);
        rng.shuffle(&mut sources);
        set.permute(a.view_mut().block(top..m, 0..5), &sources);
        let source = |i: usize| i.checked_sub(top).map_or(i, |i| top + sources[i]);
        assert!(a == Matrix::from_fn(m, 5, |i, j| before[(source(i), j)]), "{case}");
    });
}

fn solves<T: HasKernels>() {
    trials::<T>(150, |set, rng, case| {
        let (m, n) = (size(rng), size(rng));
        let triangle = if rng.bool() { Triangle::Lower } else { Triangle::Upper };
        let diagonal = if rng.bool() { Diagonal::Unit } else { Diagonal::Stored };
        let is_given = |i, j| triangle.contains(i, j) && (i != j || diagonal == Diagonal::Stored);
        let mut l = random::<T>(n, n, 1);
        l.view_mut().update(|i, j, x| match is_given(i, j) {
            true if i == j => x + T::from_f64(2.0),
            true => x * T::from_f64(1.0 / (n as f64).sqrt()),
            false => T::from_f64(f64::NAN),
        });
        let l = stored(&l, rng);
        let (entries, mut values) = maybe_conjugated(l.view(), rng.bool());
        values
            .view_mut()
            .update(|i, j, x| if is_given(i, j) { x } else { T::from_f64((i == j).into()) });
        let (l, b, layout) = (
            Triangular { square: entries, triangle, diagonal },
            random::<T>(m, n, 2),
            rng.usize(..6),
        );

        let mut x = Stored::new(b.view(), layout);
        set.trsm(l, x.view_mut(), None);
        let residual = solve_residual(values.view(), x.view().transposed(), b.view().transposed());
        assert!(residual < RESIDUAL_BOUND, "{case}: {residual}");

        let mut l_packed = nans(set.packed_triangular_len(n));
        l_packed.iter_mut().for_each(|into| set.pack_triangular(l, into));
        let mut kept = nans(set.packed_len(m, n)).filter(|_| triangle == Triangle::Lower);
        let mut again = Stored::new(b.view(), layout);
        let l = Triangular { square: entries.packed(l_packed.as_deref()), ..l };
        set.trsm(l, again.view_mut(), kept.as_deref_mut());
        assert!(same_bits(x.view(), again.view()), "{case}");
        assert!(kept.is_none() || kept.as_deref() == packed(set, x.view()).as_deref(), "{case}");
        assert!(x.gaps_are_intact(), "{case}");
    });
}

fn factors<T: HasKernels>() {
    trials::<T>(40, |set, rng, case| {
        let n = size(rng);
        let a = if n > 110 { dominant::<T>(n, 1) } else { positive_definite::<T>(n, 1) };
        let lower = Matrix::from_fn(n, n, |i, j| if i < j { T::from_f64(-7.0) } else { a[(i, j)] });
        let (mut l, mut kept) = (stored(&lower, rng), nans(set.packed_triangular_len(n)));
        set.potrf(l.view_mut(), kept.as_deref_mut()).unwrap();
        assert!(cholesky_residual(a.view(), l.view(), Triangle::Lower) < RESIDUAL_BOUND, "{case}");

        let mut difference = textbook::cholesky(lower.clone());
        difference.view_mut().update(|i, j, x| x - l.view()[(i, j)]);
        assert!(
            norm_1(difference.view()) < 1e2 * n as f64 * T::Real::epsilon().widen() + 1e-300,
            "{case}"
        );

        let entries = Operand::new(l.view()).conjugated();
        let [x, y] = [entries, entries.packed(kept.as_deref())].map(|entries| {
            let mut x = random::<T>(30, n, 2);
            set.trsm(Triangular::lower(entries), x.view_mut(), None);
            x
        });
        assert!(same_bits(x.view(), y.view()), "{case}");
        assert!(l.gaps_are_intact(), "{case}");
    });
}

fn breakdowns<T: HasKernels>() {
    trials::<T>(60, |set, rng, case| {
        let n = 1 + size(rng).min(120);
        let column = rng.usize(..n);
        let mut a = min_index::<T>(n);
        let is_finite = rng.bool();
        if is_finite {
            a[(column, column)] -= T::from_f64(rng.u8(1..3).into());
        } else {
            let bad = Real::narrow([f64::NAN, f64::INFINITY, f64::NEG_INFINITY][rng.usize(..3)]);
            let entry = &mut a[(column, rng.usize(..=column))];
            *entry = if T::IS_COMPLEX && rng.bool() {
                T::from_parts(entry.re(), bad)
            } else {
                T::from_real(bad)
            };
        }
        let found = set.potrf(stored(&a, rng).view_mut(), None);
        assert_eq!(found, Err(Breakdown { column, is_finite }), "{case}");
    });
}

fn extreme_pivots<T: HasKernels>() {
    let (least, most) = (T::Real::min_positive_value().widen(), T::Real::max_value().widen());
    trials::<T>(1, |set, _, case| {
        for scale in
            [least / 1024.0, least * 4.0, least.sqrt() / 64.0, most.sqrt() * 64.0, most / 256.0]
        {
            let pivot = c64::new(3.0, 4.0).scaled(scale).cast::<T>();
            let l = Matrix::from_fn(20, 20, |i, j| if i == j { pivot } else { T::zero() });
            let mut x = Matrix::from_fn(9, 20, |_, _| pivot + pivot);
            set.trsm(Triangular::lower(Operand::new(l.view())), x.view_mut(), None);
            let error = x.as_slice().iter().map(|&x| (x - T::from_f64(2.0)).modulus().widen());
            assert!(error.sum::<f64>() < 1e3 * T::Real::epsilon().widen(), "{case}: {scale:e}");
        }
    });
}

macro_rules! in_every_precision {
    ($($test:ident: $check:ident),+) => {$(
        #[test]
        fn $test() {
            $check::<f32>();
            $check::<f64>();
            $check::<c32>();
            $check::<c64>();
        }
    )+};
}
use in_every_precision;

in_every_precision!(
    products_match_their_definition_packed_or_not: products,
    triangular_products_read_only_their_triangle: triangular_products,
    reflectors_one_at_a_time_match_their_definition: reflections,
    a_copy_has_the_bits_in_any_layout: copies,
    a_pivot_is_the_first_of_the_largest: first_pivots,
    short_panels_match_the_plain_kernel: short_panels,
    an_exactly_zero_pivot_is_a_breakdown: exactly_singular_corners,
    rows_are_permuted_at_any_alignment: permutations,
    solves_have_small_residuals_packed_or_not: solves,
    factors_match_plain_loops_and_keep_a_form_that_solves: factors,
    a_breakdown_names_its_column_and_cause: breakdowns,
    pivots_at_the_ends_of_the_range_divide_correctly: extreme_pivots
);

#[test]
fn the_sets_offered_are_those_that_the_processor_and_the_build_have() {
    let has = |name: &str| KernelChoice::available().iter().any(|set| set.name() == name);
    #[cfg(target_arch = "x86_64")]
    assert_eq!(
        [has("avx512"), has("avx2")],
        [is_x86_feature_detected!("avx512f"), is_x86_feature_detected!("avx2")]
    );
    assert_eq!(has("neon"), cfg!(target_arch = "aarch64"));
    assert_eq!([has("portable"), has("openblas")], [true, cfg!(feature = "openblas")]);
    assert!("sve".parse::<KernelChoice>().unwrap_err().to_string().contains("avx512, avx2"));
}

#[test]
fn neon_is_the_default_on_arm_and_is_refused_elsewhere() {
    let named = "neon".parse::<KernelChoice>().map(|set| set.name()).map_err(|e| e.to_string());
    if cfg!(target_arch = "aarch64") {
        assert_eq!((named, KernelChoice::best().name()), (Ok("neon"), "neon"));
    } else {
        assert_eq!(named.unwrap_err(), "the kernel set `neon` needs a 64-bit Arm processor");
    }
}

/// Stored tuning files compare the name, so it is kept as it was given.
#[test]
fn faer_is_another_name_for_the_portable_set() {
    let [alias, set] = ["faer", "portable"].map(|name| name.parse::<KernelChoice>().unwrap());
    assert_eq!(alias.name(), "faer");
    let [x, y] = [alias, set].map(|set| {
        let mut a = positive_definite::<f64>(50, 1);
        set.kernels().potrf(a.view_mut(), None).unwrap();
        a
    });
    assert!(same_bits(x.view(), y.view()));
}
