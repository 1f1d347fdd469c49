//! Solves, inverses and products under the default plan, which cuts few of them into tiles.

use num_traits::Float;
use tilework::{
    Context, Element, Matrix, Op, Precision, Real, Routine, Side, Symmetry, Triangle, Triangular,
    internal,
};
use tilework_linalg::lapack::{Solver, tiny};
use tilework_linalg::ldl::{sytrf, sytrs};
use tilework_testing::{
    RESIDUAL_BOUND, Stored, adjoint, difference, dominant, least_squares_residual, lu_residual,
    norm_1, orthogonality, product, random, same_bits, solve_residual,
};

use crate::{in_every_precision, kernel_sets};

/// On both sides of each size at which the method changes.
const ORDERS: [usize; 10] = [1, 7, 8, 17, 50, 127, 131, 200, 290, 523];
const VECTORS: [usize; 6] = [1, 3, 5, 17, 39, 83];

fn context(kernels: &str, threads: usize) -> Context {
    Context::builder().kernels(kernels).threads(threads).build().unwrap()
}

fn solves<T: Element>() {
    for (seed, n) in (0..).zip(ORDERS) {
        let rng = &mut fastrand::Rng::with_seed(seed + size_of::<T>() as u64);
        let context = context(rng.choice(kernel_sets()).unwrap(), rng.usize(1..4));
        let (a, definite) = (random::<T>(n, n, seed), dominant::<T>(n, seed));
        let [mut of_lu, mut of_qr, mut of_cholesky] =
            [&a, &a, &definite].map(|it| Stored::new(it.view(), rng.usize(..)));
        let triangle = if rng.bool() { Triangle::Lower } else { Triangle::Upper };
        let (lu, qr) =
            (context.lu(of_lu.view_mut()).unwrap(), context.qr(of_qr.view_mut()).unwrap());
        let cholesky = context.cholesky_triangle(of_cholesky.view_mut(), triangle).unwrap();
        let bound = RESIDUAL_BOUND * (n as f64 / 100.0).sqrt().max(1.0);
        for count in VECTORS {
            let b = random::<T>(n, count, 100 + seed);
            let mut x = Stored::new(b.view(), rng.usize(..));
            lu.solve_in_place(x.view_mut()).unwrap();
            assert!(
                solve_residual(a.view(), x.view(), b.view()) < bound && x.gaps_are_intact(),
                "{n} × {count}"
            );
            let cases = [
                (&a, qr.solve(&b)),
                (&adjoint(a.view()), lu.solve_adjoint(&b)),
                (&definite, cholesky.solve(&b)),
            ];
            for (index, (a, x)) in cases.into_iter().enumerate() {
                assert!(
                    solve_residual(a.view(), x.unwrap().view(), b.view()) < bound,
                    "{n} × {count}, case {index}"
                );
            }
        }
        if n < 300 {
            for (a, inverse) in
                [(&a, lu.inverse().unwrap()), (&definite, cholesky.inverse().unwrap())]
            {
                let missed = difference(
                    Matrix::identity(n).view(),
                    product(inverse.view(), a.view()).view(),
                );
                assert!(
                    missed <= RESIDUAL_BOUND * norm_1(a.view()) * norm_1(inverse.view()),
                    "order {n}"
                );
            }
            let q = qr.thin_q().unwrap();
            assert!(orthogonality(q.view()) < RESIDUAL_BOUND, "order {n}");
            assert!(
                difference(a.view(), product(q.view(), qr.r().unwrap().view()).view())
                    < RESIDUAL_BOUND
            );
        }
    }
}
in_every_precision!(any_order_and_number_of_vectors_is_solved_for, solves);

fn thin_matrices<T: Element>() {
    let shapes =
        [[3, 1], [24, 4], [60, 10], [200, 16], [700, 45], [4500, 19], [20_000, 2], [600, 128]];
    for (seed, [rows, cols]) in (0..).zip(shapes.into_iter().flat_map(|[m, n]| [[m, n], [n, m]])) {
        let rng = &mut fastrand::Rng::with_seed(seed + size_of::<T>() as u64);
        let context = context(rng.choice(kernel_sets()).unwrap(), rng.usize(1..4));
        let (a, b) = (random::<T>(rows, cols, seed), random::<T>(rows, 5, 99));
        let [mut of_lu, mut of_qr] = [(); 2].map(|()| Stored::new(a.view(), rng.usize(..)));
        let lu = context.lu(of_lu.view_mut()).unwrap();
        assert!(
            lu_residual(a.view(), lu.matrix(), &lu.permutation()) < RESIDUAL_BOUND,
            "{rows} × {cols}"
        );
        let qr = context.qr(of_qr.view_mut()).unwrap();
        let (q, r) = (qr.thin_q().unwrap(), qr.r().unwrap());
        assert!(orthogonality(q.view()) < RESIDUAL_BOUND, "{rows} × {cols}");
        assert!(
            difference(a.view(), product(q.view(), r.view()).view()) < RESIDUAL_BOUND,
            "{rows} × {cols}"
        );
        for fit in [qr.least_squares(&b), context.least_squares(&a, &b)] {
            let x = fit.unwrap().into_solution();
            assert!(
                least_squares_residual(a.view(), x.view(), b.view()) < RESIDUAL_BOUND,
                "{rows} × {cols}"
            );
        }
        assert!(of_lu.gaps_are_intact() && of_qr.gaps_are_intact(), "{rows} × {cols}");
    }
}
in_every_precision!(a_thin_matrix_is_factored_and_fitted_either_way_round, thin_matrices);

#[test]
fn work_that_is_shared_on_demand_has_the_bits_of_one_thread() {
    let results = |threads| {
        let (context, mut results) = (context(kernel_sets()[0], threads), Vec::new());
        for (n, count) in [(1100, 1), (700, 16), (300, 300)] {
            let (a, b) = (dominant::<f64>(n, 1), random::<f64>(n, count, 2));
            for op in [Op::NONE, Op::TRANSPOSE] {
                let (mut x, mut c) = (b.clone(), Matrix::zeros(n, count));
                context.trsm(Side::Left, 1.0, (Triangular::lower(a.view()), op), &mut x).unwrap();
                context.gemm(1.0, (&a, op), (&b, Op::NONE), 0.0, &mut c).unwrap();
                results.extend([x, c]);
            }
        }
        let (long, mut gram) = (random::<f64>(200, 4500, 3), Matrix::zeros(200, 200));
        context.syrk(Triangle::Upper, 1.0, (&long, Op::NONE), 0.0, &mut gram).unwrap();
        results.push(gram);
        for [rows, cols] in [[9000, 40], [60, 3000]] {
            let (mut lu, mut qr) = (random::<f64>(rows, cols, 4), random::<f64>(rows, cols, 5));
            context.lu(&mut lu).unwrap();
            let q = context.qr(&mut qr).unwrap().thin_q().unwrap();
            results.extend([lu, qr, q]);
        }
        results
    };
    let (alone, shared) = (results(1), results(4));
    assert!(
        alone.iter().zip(&shared).all(|(alone, shared)| same_bits(alone.view(), shared.view()))
    );
}

#[test]
fn lapacks_ldl_is_solved_with_to_the_same_bits_on_any_threads() {
    let (half, kind) = (random::<f64>(130, 130, 1), (Symmetry::Hermitian, Triangle::Lower));
    let (mut a, mut ipiv) =
        (Matrix::from_fn(130, 130, |i, j| half[(i, j)] + half[(j, i)]), [0; 130]);
    let engines = [1, 2, 5].map(|threads| {
        internal::engine(
            &context(kernel_sets()[0], threads),
            Routine::Ldl,
            Precision::F64,
            [130; 2],
        )
        .unwrap()
    });
    sytrf(&engines[0], kind, a.view_mut(), &mut ipiv).unwrap();
    for count in [48, 200] {
        let solutions = engines.each_ref().map(|engine| {
            let mut x = random::<f64>(130, count, 2);
            sytrs(engine, kind, (a.view(), &ipiv), x.view_mut()).map(|()| x).unwrap()
        });
        assert!(solutions.iter().all(|x| same_bits(x.view(), solutions[0].view())), "{count}");
    }
}

#[test]
fn a_small_qr_loses_no_product_to_underflow() {
    let a = Matrix::from_rows(&[[1.0, 0.0, 1.0], [0.0, 1e-135, 1e-200], [0.0, 1e-135, 3e-200]]);
    for kernels in kernel_sets() {
        let r: Matrix<f64> = context(kernels, 1).qr(a.clone()).unwrap().r().unwrap();
        assert!((r[(2, 2)].abs() * 1e200 - 2f64.sqrt()).abs() < 1e-14, "{kernels}: {r:?}");
    }
}

/// Only the ten light rows tell the last two columns apart.
#[test]
fn a_few_light_rows_among_many_heavy_ones_keep_their_digits() {
    let (entries, truth) = (random::<f64>(110, 4, 1), Matrix::from_fn(4, 1, |i, _| 1.0 + i as f64));
    let whole = |i, j| (if i < 10 { 8.0 } else { 64.0 } * entries[(i, j)]).round();
    let a =
        Matrix::from_fn(
            110,
            4,
            |i, j| if i < 10 { whole(i, j) } else { 16384.0 * whole(i, j.min(2)) },
        );
    let fit = tilework::least_squares(&a, product(a.view(), truth.view())).unwrap();
    assert!((0..4).all(|i| (fit.solution()[(i, 0)] - truth[(i, 0)]).abs() < 1e-13), "{fit:?}");
}

/// Its one check stands for all of those that the general solver makes.
fn tiny_solves<T: Element>() {
    let (context, mut accepted) = (context(kernel_sets()[0], 1), 0);
    for seed in 0..1500 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let (n, spread) = (rng.usize(1..8), [0, 2, 12, 60][rng.usize(..4)]);
        let [rows, cols] =
            [(); 2].map(|()| Vec::from_iter((0..n).map(|_| 2f64.powi(rng.i32(-spread..=spread)))));
        let (given, b) = (random::<T>(n, n, seed), random::<T>(n, 2, !seed));
        let a = Matrix::from_fn(n, n, |i, j| given[(i, j)] * T::from_f64(rows[i] * cols[j]));
        let engines = |routine| internal::engine(&context, routine, T::PRECISION, [n, n]);
        let mut x = b.clone();
        if tiny::solve(&engines(Routine::Lu).unwrap(), (a.view(), None), Op::NONE, x.view_mut())
            .is_some()
        {
            let rcond = Solver::new(&engines, a.view(), None, true).unwrap().rcond().unwrap();
            assert!(rcond > 4.0 * T::Real::epsilon().widen(), "seed {seed}: {rcond:e}");
            assert!(solve_residual(a.view(), x.view(), b.view()) < RESIDUAL_BOUND, "seed {seed}");
            accepted += 1;
        }
    }
    assert!((300..1200).contains(&accepted), "{accepted}");
}
in_every_precision!(a_tiny_matrix_is_taken_only_if_it_is_well_conditioned, tiny_solves);
