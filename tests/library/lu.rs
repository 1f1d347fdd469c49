//! LU: its factors, its pivots and its failures.

use tilework::{Element, Error, Matrix, Place, c64};
use tilework_testing::{
    RESIDUAL_BOUND, Stored, lu_probe, lu_residual, min_index, product, random, same_bits, sines,
};

use crate::{any_context, any_shape, in_every_precision, is_near, kernel_sets, policies, tiled};

fn pivot_example() -> Matrix<f64> {
    Matrix::from_rows(&[[2.0, 5.0, 4.0], [1.0, 2.0, 5.0], [4.0, 2.0, 4.0]])
}

fn residuals<T: Element>() {
    for seed in 0..120 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let (context, [m, n]) = (any_context(rng), any_shape(rng));
        let a = random::<T>(m, n, seed);
        let mut stored = Stored::new(a.view(), rng.usize(..6));
        let factor = context.lu(stored.view_mut()).unwrap();
        let l = factor.matrix();
        assert!(lu_residual(a.view(), l, &factor.permutation()) < RESIDUAL_BOUND, "seed {seed}");
        // Pivots are chosen by |re| + |im|, from the whole column.
        let most = if T::IS_COMPLEX { 1.415 } else { 1.000001 };
        let is_bounded = |j| (j + 1..m).all(|i| l[(i, j)].cast::<c64>().norm() <= most);
        assert!((0..m.min(n)).all(is_bounded), "seed {seed}");
        assert!(factor.zero_pivot().is_none() && stored.gaps_are_intact(), "seed {seed}");
    }
}
in_every_precision!(any_shape_layout_and_plan_has_small_residuals, residuals);

#[test]
fn bits_do_not_depend_on_policy_threads_or_help_with_a_panel() {
    for (a, nb) in [(sines(500, 500), 64), (random(5000, 300, 1), 200)] {
        let run = |policy: &str, threads| {
            tiled(nb, threads).policy(policy).build().unwrap().lu(a.clone()).unwrap()
        };
        let first = run("eager", 1);
        assert!(lu_probe(a.view(), first.matrix(), &first.permutation()) < RESIDUAL_BOUND);
        for (policy, threads) in policies().into_iter().flat_map(|p| [2, 3, 8].map(|t| (p, t))) {
            let other = run(policy, threads);
            assert!(
                same_bits(first.matrix(), other.matrix()) && first.swaps() == other.swaps(),
                "{policy}, {threads}"
            );
        }
    }
}

#[test]
fn swaps_and_the_permutation_follow_lapack() {
    for nb in [1, 2, 3] {
        let factor = tiled(nb, 2).build().unwrap().lu(pivot_example()).unwrap();
        assert_eq!((factor.swaps(), factor.permutation()), (&[2, 2, 2][..], vec![2, 0, 1]));
        assert_eq!(factor.determinant().unwrap().value(), 52.0);
        let expected = [[4.0, 2.0, 4.0], [0.5, 4.0, 2.0], [0.25, 0.375, 3.25]];
        assert_eq!(factor.into_inner(), Matrix::from_rows(&expected));
    }
}

#[test]
fn any_strides_give_the_same_solution() {
    for (of_a, of_b) in (0..6).flat_map(|a| (0..6).map(move |b| (a, b))) {
        let mut a = Stored::new(pivot_example().view(), of_a);
        let b = Stored::new(Matrix::from_rows(&[[24.0], [20.0], [20.0]]).view(), of_b);
        let x = tilework::lu(a.view_mut()).unwrap().solve(b.view()).unwrap();
        assert!(is_near(x.as_slice(), &[1.0, 2.0, 3.0], 1e-14) && b.view()[(0, 0)] == 24.0);
    }
}

#[test]
fn the_first_zero_pivot_is_global_and_the_factors_are_complete() {
    let mut a = min_index::<f64>(300);
    a.view_mut().update(|_, j, x| if j == 200 || j == 280 { 0.0 } else { x });
    for seed in 0..20 {
        let factor = any_context(&mut fastrand::Rng::with_seed(seed)).lu(a.clone()).unwrap();
        assert_eq!(factor.zero_pivot(), Some(201));
        assert!(lu_probe(a.view(), factor.matrix(), &factor.permutation()) < RESIDUAL_BOUND);
    }
}

#[test]
fn a_singular_matrix_is_refused_and_a_nearly_singular_one_is_told() {
    let factor =
        tilework::lu(Matrix::from_rows(&[[2.0, 4.0, 1.0], [1.0, 2.0, 3.0], [4.0, 8.0, 5.0]]))
            .unwrap();
    let refusals = [
        factor.solve([1.0; 3]),
        factor.solve_adjoint([1.0; 3]),
        factor.solve_transposed([1.0; 3]),
        factor.inverse(),
    ];
    assert!(
        refusals.iter().all(|outcome| matches!(outcome, Err(Error::Singular { index: 2, .. })))
    );
    let det = factor.determinant().unwrap();
    assert_eq!((det.value(), det.sign(), det.log_abs()), (0.0, 0.0, f64::NEG_INFINITY));
    assert_eq!(factor.rcond().unwrap(), 0.0);

    let nearly = tilework::lu(Matrix::from_rows(&[[1.0, 1.0], [1.0, 1.0 + f64::EPSILON]])).unwrap();
    assert!(is_near(&[nearly.rcond().unwrap()], &[5.55e-17], 0.5));
    assert_eq!(tilework::lu([0.0]).unwrap().zero_pivot(), Some(1));
}

#[test]
fn a_subnormal_pivot_is_divided_by() {
    let s = 2f64.powi(-520) * 2f64.powi(-520);
    for (kernels, nb) in kernel_sets().into_iter().flat_map(|set| [(set, 1), (set, 2)]) {
        let a = Matrix::from_rows(&[[4.0 * s, 2.0 * s], [s, 3.0 * s]]);
        let factor = tiled(nb, 2).kernels(kernels).build().unwrap().lu(a).unwrap();
        assert_eq!([factor.matrix()[(1, 0)], factor.matrix()[(1, 1)]], [0.25, 2.5 * s]);
        assert!(is_near(factor.solve([8.0 * s, 7.0 * s]).unwrap().as_slice(), &[1.0, 2.0], 1e-9));
        assert!(is_near(&[factor.rcond().unwrap()], &[1.0 / 3.0], 0.5));
    }
}

#[test]
fn complex_division_stays_in_range() {
    for (kernels, s) in kernel_sets().into_iter().flat_map(|set| [(set, 1e200), (set, 1e-200)]) {
        let (z, context) =
            (|re, im| c64::new(re, im) * s, tiled(2, 1).kernels(kernels).build().unwrap());
        let (a, b) = (
            Matrix::from_rows(&[[z(3.0, 4.0), z(1.0, 0.0)], [z(0.0, 1.0), z(2.0, 0.0)]]),
            [z(3.0, 5.0), z(0.0, 3.0)],
        );
        for x in [context.lu(a.clone()).unwrap().solve(b), context.qr(a).unwrap().solve(b)] {
            assert!(is_near(x.unwrap().as_slice(), &[c64::ONE, c64::I], 1e-14), "{kernels}, {s}");
        }
    }
}

#[test]
fn determinants_keep_their_range() {
    for (scale, expected) in [(10.0, 921.0340371976183), (0.1, -921.0340371976183)] {
        let a = Matrix::from_fn(400, 400, |i, j| scale * (i.min(j) + 1) as f64);
        let det = tilework::lu(a).unwrap().determinant().unwrap();
        assert!(det.sign() == 1.0 && is_near(&[det.log_abs()], &[expected], 1e-12));
    }
    let diagonal = [1e200, 1e200, -1e-200, 1e-200];
    let a = Matrix::from_fn(4, 4, |i, j| if i == j { diagonal[i] } else { 0.0 });
    for det in
        [tilework::lu(a.clone()).unwrap().determinant(), tilework::qr(a).unwrap().determinant()]
    {
        assert!(is_near(&[det.unwrap().value()], &[-1.0], 1e-12));
    }
}

#[test]
fn the_matrix_that_defeats_pivoting_is_solved_by_qr_and_by_refinement() {
    let a = Matrix::from_fn(70, 70, |i, j| if i == j || j == 69 { 1.0 } else { -f64::from(i > j) });
    let b = product(a.view(), Matrix::from_fn(70, 1, |_, _| 1.0).view());
    assert_eq!(tilework::lu(a.clone()).unwrap().matrix()[(69, 69)], 2f64.powi(69));
    for x in [
        tilework::solve_mixed(&a, &b).unwrap().solution,
        tilework::qr(a).unwrap().solve(&b).unwrap(),
    ] {
        assert!(is_near(x.as_slice(), &[1.0; 70], 1e-12), "{x:?}");
    }
}

fn not_finite<T: Element>() {
    for seed in 0..200 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let (context, [m, n]) = (any_context(rng), any_shape(rng).map(|size| size.max(1)));
        // Zeros in the other entries tempt a kernel to skip what would carry the fault.
        let kind = rng.usize(..3);
        let mut a = if kind == 0 {
            random::<T>(m, n, seed)
        } else {
            Matrix::from_fn(m, n, |i, j| T::from_f64(f64::from(kind == 1 && i == j)))
        };
        let (row, col) = (rng.usize(..m), rng.usize(..n));
        a[(row, col)] = T::from_f64([f64::NAN, f64::INFINITY, -f64::INFINITY][rng.usize(..3)]);
        for error in [context.lu(a.clone()).err(), context.qr(a).err()] {
            let is_named = matches!(error, Some(Error::NotFinite { place, .. }) if place == Place::Column(col + 1));
            assert!(is_named, "seed {seed}: {error:?} for ({row}, {col}) of {m} × {n}");
        }
    }
    let all = Matrix::from_fn(9, 9, |_, _| T::from_f64(f64::NAN));
    assert!(tilework::lu(all.clone()).is_err() && tilework::qr(all).is_err());
}
in_every_precision!(nan_or_infinity_anywhere_fails_lu_and_qr, not_finite);

#[test]
fn only_a_square_matrix_is_solved_with() {
    let factor = tilework::lu(random::<f64>(3, 2, 1)).unwrap();
    let errors = [
        factor.solve([1.0; 3]).err(),
        factor.inverse().err(),
        factor.determinant().err(),
        factor.rcond().err(),
    ];
    assert!(
        errors.iter().all(|error| matches!(error, Some(Error::NotSquare { rows: 3, cols: 2, .. })))
    );
    let empty = tilework::lu(Matrix::<f64>::zeros(0, 0)).unwrap();
    assert_eq!((empty.determinant().unwrap().value(), empty.rcond().unwrap()), (1.0, 1.0));
}
