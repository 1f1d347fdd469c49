//! Solves, inverses and products under the default plan, which cuts few of them into tiles.

use tilework::{Context, Element, Matrix, Op, Side, Triangle, Triangular};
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
