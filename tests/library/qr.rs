//! QR: its factors, and products with Q.

use tilework::{Element, Matrix, c64};
use tilework_testing::{
    RESIDUAL_BOUND, Stored, adjoint, difference, orthogonality, product, qr_probe, qr_residual,
    random, same_bits, sines,
};

use crate::{any_context, any_shape, in_every_precision, is_near, kernel_sets, policies, tiled};

fn residuals<T: Element>() {
    for seed in 0..80 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let (context, [m, n]) = (any_context(rng), any_shape(rng));
        let (a, b) =
            (random::<T>(m, n, seed), random::<T>(m, [0, 1, 9, 80][rng.usize(..4)], seed + 1));
        let mut stored = Stored::new(a.view(), rng.usize(..6));
        let factor = context.qr(stored.view_mut()).unwrap();
        let (thin, full, r) =
            (factor.thin_q().unwrap(), factor.full_q().unwrap(), factor.r().unwrap());
        let [mut forwards, mut backwards] = [(); 2].map(|()| Stored::new(b.view(), rng.usize(..6)));
        factor.apply_q(forwards.view_mut()).unwrap();
        factor.apply_q_adjoint(backwards.view_mut()).unwrap();
        let ratios = [
            qr_residual(a.view(), factor.matrix(), &factor.tau()),
            difference(a.view(), product(thin.view(), r.view()).view()),
            orthogonality(full.view()),
            difference(thin.view(), full.view().block(0..m, 0..m.min(n))),
            difference(product(full.view(), b.view()).view(), forwards.view()),
            difference(product(adjoint(full.view()).view(), b.view()).view(), backwards.view()),
        ];
        assert!(ratios.iter().all(|&ratio| ratio < RESIDUAL_BOUND), "seed {seed}: {ratios:?}");
        assert!(
            [stored, forwards, backwards].into_iter().all(Stored::gaps_are_intact),
            "seed {seed}"
        );
    }
}
in_every_precision!(any_shape_layout_and_plan_has_small_residuals, residuals);

fn one_tile_and_many_vectors<T: Element>() {
    for [m, n] in [[8, 8], [30, 21], [21, 30], [110, 101]] {
        let (a, b) = (random::<T>(m, n, 1), random::<T>(m, 700, 2));
        let factor = tilework::qr(a.clone()).unwrap();
        let (q, mut found) = (factor.full_q().unwrap(), b.clone());
        factor.apply_q(&mut found).unwrap();
        assert!(qr_residual(a.view(), factor.matrix(), &factor.tau()) < RESIDUAL_BOUND);
        assert!(difference(product(q.view(), b.view()).view(), found.view()) < RESIDUAL_BOUND);
        factor.apply_q_adjoint(&mut found).unwrap();
        assert!(difference(b.view(), found.view()) < RESIDUAL_BOUND);
    }
}
in_every_precision!(q_of_one_tile_applies_to_many_tiles, one_tile_and_many_vectors);

#[test]
fn bits_do_not_depend_on_policy_threads_or_help_with_a_panel() {
    for (a, nb) in [(sines(500, 500), 64), (random(5000, 300, 1), 200)] {
        let run = |policy: &str, threads| {
            tiled(nb, threads).policy(policy).build().unwrap().qr(a.clone()).unwrap()
        };
        let first = run("eager", 1);
        assert!(qr_probe(a.view(), first.matrix(), &first.tau()) < RESIDUAL_BOUND);
        for (policy, threads) in policies().into_iter().flat_map(|p| [2, 3, 8].map(|t| (p, t))) {
            assert!(
                same_bits(first.matrix(), run(policy, threads).matrix()),
                "{policy}, {threads}"
            );
        }
    }
}

/// |R| of `a`, row after row without its zeros, from every kernel set and tiling.
fn check_r<T: Element>(a: &Matrix<T>, expected: [f64; 3], tolerance: f64) {
    for (kernels, nb) in kernel_sets().into_iter().flat_map(|set| [(set, 1), (set, 3)]) {
        let factor = tiled(nb, 2).kernels(kernels).build().unwrap().qr(a.clone()).unwrap();
        let r = [(0, 0), (0, 1), (1, 1)].map(|at| factor.matrix()[at].cast::<c64>().norm());
        assert!(is_near(&r, &expected, tolerance), "{kernels}: {r:?}");
        assert!(orthogonality(factor.full_q().unwrap().view()) < RESIDUAL_BOUND);
    }
}

#[test]
fn a_matrix_that_is_tiny_or_huge_throughout_loses_nothing() {
    let entries = [[2.0, 4.0], [1.0, 5.0], [2.0, 7.0]];
    for s in [1e-170, 1e170, 1e-300, 1e300] {
        let (expected, entry) =
            ([3.0 * s, 9.0 * s, 3.0 * s], |i: usize, j: usize| s * entries[i][j]);
        check_r(&Matrix::from_fn(3, 2, entry), expected, 1e-14);
        check_r(&Matrix::from_fn(3, 2, |i, j| c64::I * entry(i, j)), expected, 1e-14);
    }
    for s in [1e-25, 1e25] {
        check_r(
            &Matrix::from_fn(3, 2, |i, j| (s * entries[i][j]) as f32),
            [3.0 * s, 9.0 * s, 3.0 * s],
            1e-5,
        );
    }
}

#[test]
fn a_reflector_does_not_overflow_where_the_norm_does_not() {
    check_r(
        &Matrix::from_rows(&[[1.2e308, 1.0], [0.5e308, 2.0]]),
        [1.3e308, 22.0 / 13.0, 19.0 / 13.0],
        1e-14,
    );
    assert!(tilework::qr([1.5e308, 1.5e308]).is_err());
}

#[test]
fn the_smallest_matrices_follow_the_same_rules() {
    let shapes = |m, n| {
        let factor = tilework::qr(Matrix::<f64>::zeros(m, n)).unwrap();
        [factor.thin_q().unwrap(), factor.r().unwrap()].map(|a| (a.rows(), a.cols()))
    };
    assert_eq!([shapes(0, 3), shapes(3, 0)], [[(0, 0), (0, 3)], [(3, 0), (0, 0)]]);
    assert_eq!(tilework::qr([c64::new(3.0, 4.0)]).unwrap().into_inner(), [c64::new(-5.0, 0.0)]);
    assert!(tilework::qr([0.0]).unwrap().solve([1.0]).is_err());
}
