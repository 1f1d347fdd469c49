//! Pivots that are only rounding error are refused, and small ones that are real are not.

use tilework::{Context, Element, Error, Matrix, Precision, Routine, Triangle};
use tilework_testing::{
    RESIDUAL_BOUND, Stored, adjoint, min_index, positive_definite, product, random, sines,
    solve_residual,
};

use crate::{any_context, in_every_precision, is_near};

fn is_singular<V>(outcome: Result<V, Error>) -> bool {
    matches!(outcome, Err(Error::Singular { .. }))
}

/// Small whole numbers, of which sums of products are exact.
fn integers<T: Element>(rows: usize, cols: usize, rng: &mut fastrand::Rng) -> Matrix<T> {
    let least = [-4, 0][rng.usize(..2)];
    let mut part = || T::from_f64(rng.i32(least..5).into()).re();
    Matrix::from_fn(rows, cols, |_, _| T::from_parts(part(), part()))
}

/// Powers of two, or now and then ones.
fn units<T: Element>(n: usize, rng: &mut fastrand::Rng) -> Vec<T> {
    let most = [0, 6, if size_of::<T::Real>() == 4 { 20 } else { 150 }][rng.usize(..3)];
    (0..n).map(|_| T::from_f64(2f64.powi(rng.i32(-most..=most)))).collect()
}

fn scaled<T: Element>(a: &Matrix<T>, rows: &[T], cols: &[T]) -> Matrix<T> {
    Matrix::from_fn(a.rows(), a.cols(), |i, j| rows[i] * a[(i, j)] * cols[j])
}

fn exactly_singular<T: Element>() {
    for seed in 0..300 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let (context, n) = (any_context(rng), rng.usize(2..[6, 30, 130][seed as usize % 3]));
        let rank = if rng.bool() { n - 1 } else { rng.usize(1..n) };
        let (left, right) = (integers::<T>(n, rank, rng), integers::<T>(rank, n, rng));
        let (rows, cols) = (units(n, rng), units(n, rng));
        let general = scaled(&product(left.view(), right.view()), &rows, &cols);
        let gram = scaled(&product(left.view(), adjoint(left.view()).view()), &cols, &cols);
        // It has solutions, so nothing about them gives the matrix away.
        let b = product(general.view(), random(n, 1, seed).view());

        let mut stored = Stored::new(general.view(), rng.usize(..6));
        assert!(is_singular(context.lu(stored.view_mut()).unwrap().solve(&b)), "LU, seed {seed}");
        let by_qr = context.qr(general).unwrap().solve(&b);
        assert!(
            matches!(by_qr, Err(Error::DrownedRow { .. })) || is_singular(by_qr),
            "seed {seed}"
        );
        let triangle = [Triangle::Lower, Triangle::Upper][rng.usize(..2)];
        match context.cholesky_triangle(gram, triangle) {
            Ok(factor) => assert!(is_singular(factor.solve(&b)), "Cholesky, seed {seed}"),
            Err(error) => assert!(matches!(error, Error::NotPositiveDefinite { .. }), "{error}"),
        }
    }
}
in_every_precision!(an_exactly_singular_matrix_is_refused_in_any_units, exactly_singular);

fn regular<T: Element>() {
    for seed in 0..120 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let (context, n) = (any_context(rng), rng.usize(1..[6, 30, 130][seed as usize % 3]));
        let (rows, cols, b) = (units(n, rng), units(n, rng), random::<T>(n, 1, seed));
        let (a, ones) = (random::<T>(n, n, seed), vec![T::one(); n]);
        let definite = scaled(&positive_definite(n, seed), &cols, &cols);
        context.lu(scaled(&a, &rows, &cols)).unwrap().solve(&b).expect("LU");
        context.qr(scaled(&a, &ones, &cols)).unwrap().solve(&b).expect("QR");
        context.cholesky(definite).unwrap().solve(&b).expect("Cholesky");
    }
}
in_every_precision!(a_badly_scaled_matrix_is_answered, regular);

fn counting() -> Matrix<f64> {
    Matrix::from_fn(3, 3, |i, j| (3 * i + j + 1) as f64)
}

#[test]
fn every_solve_and_inverse_refuses_a_pivot_of_rounding_error() {
    let (a, b) = (counting(), [6.0, 15.0, 24.0]);
    let factor = tilework::lu(a.clone()).unwrap();
    let error = factor.solve(b).unwrap_err();
    assert!(matches!(error, Error::Singular { index: 3, .. }), "{error}");
    assert!(is_singular(factor.solve_adjoint(b)) && is_singular(factor.solve_transposed(b)));
    assert!(is_singular(factor.inverse()) && is_singular(factor.clone().solve(b)));
    assert!(factor.rcond().unwrap() < 1e-16 && factor.determinant().unwrap().value().abs() < 1e-14);
    assert!(is_singular(tilework::qr(a.clone()).unwrap().inverse()));
    assert!(is_singular(tilework::solve_mixed(&a, b)));
    assert!(is_singular(tilework::solve_batch([(a.clone(), b)]).unwrap().remove(0)));
    let saved = serde_json::to_string(&factor).unwrap();
    assert!(is_singular(
        serde_json::from_str::<tilework::Lu<Matrix<f64>>>(&saved).unwrap().solve(b)
    ));
}

fn alike<T: Element>() {
    for n in (100..=800).step_by(140) {
        let (b, mean) = (vec![T::one(); n], 1.0 / n as f64);
        for unit in [1.0, n as f64] {
            let a =
                Matrix::from_fn(n, n, |i, j| T::from_f64(unit * f64::from(i == j) - unit * mean));
            assert!(is_singular(tilework::lu(a.clone()).unwrap().solve(&b[..])), "LU, {n}");
            assert!(tilework::qr(a.clone()).unwrap().solve(&b[..]).is_err(), "QR, {n}");
            assert!(tilework::cholesky(a).and_then(|factor| factor.solve(&b[..])).is_err(), "{n}");
        }
    }
}
in_every_precision!(equal_entries_that_round_alike_hide_no_singularity, alike);

#[test]
fn the_unit_of_a_matrix_does_not_change_its_verdict() {
    let (n, b) = (300, [1.0; 300]);
    for (unit, shift) in [1e-30, 1.0, 1e30].into_iter().flat_map(|u| [(u, 0.0), (u, 1e-14)]) {
        let entry = |i, j| f64::from(i == j) * (1.0 + shift) - 1.0 / n as f64;
        let a = Matrix::from_fn(n, n, |i, j| unit * entry(i, j));
        let by_cholesky = tilework::cholesky(a.clone()).and_then(|factor| factor.solve(&b[..]));
        for found in [by_cholesky, tilework::lu(a).unwrap().solve(&b[..])] {
            assert_eq!(found.is_ok(), shift > 0.0, "{unit:e}, {shift:e}");
        }
    }
}

#[test]
fn an_error_is_followed_through_a_multiplier() {
    // The last pivot has one term, which is all error: 2 − 6·⅓ over 5, times 7.
    let a = Matrix::from_rows(&[[3.0, 6.0, 0.0], [0.0, 5.0, 7.0], [1.0, 2.0, 0.0]]);
    assert!(is_singular(tilework::lu(a).unwrap().solve([1.0; 3])));
}

/// The covariance of 40 variables, of which the 31st is the 4th again.
fn repeated_variable() -> Matrix<f64> {
    let (s, own) = (sines(49, 40), |i| if i == 30 { 3 } else { i });
    let gram = product(s.view().transposed(), s.view());
    Matrix::from_fn(40, 40, |i, j| gram[(own(i), own(j))])
}

#[test]
fn a_variable_that_is_entered_twice_is_found() {
    let (a, b) = (repeated_variable(), Matrix::from_fn(40, 1, |i, _| (i + 1) as f64));
    let mut factored = 0;
    for seed in 0..30 {
        let context = any_context(&mut fastrand::Rng::with_seed(seed));
        assert!(is_singular(context.lu(a.clone()).unwrap().solve(&b)));
        assert!(is_singular(context.solve_mixed(&a, &b)));
        assert!(context.solve_mixed_positive_definite(&a, &b).is_err());
        // The pivot is a rounding error of either sign, and this makes it positive.
        let mut a = a.clone();
        a[(30, 30)] *= 1.0 + f64::EPSILON;
        let Ok(factor) = context.cholesky(a) else { continue };
        let refusals =
            [factor.solve(&b), factor.solve_lower(&b), factor.solve_upper(&b), factor.inverse()];
        assert!(refusals.iter().all(|it| matches!(it, Err(Error::Singular { index: 31, .. }))));
        assert!(is_singular(factor.inverse_diagonal()) && factor.multiply_lower(&b).is_ok());
        factored += 1;
    }
    assert!(factored > 10);
}

#[test]
fn a_graph_refuses_the_same_unless_it_is_told_not_to() {
    let context = Context::builder().tile_size(16).build().unwrap();
    for (routine, checks) in
        [Routine::Lu, Routine::Qr].into_iter().flat_map(|r| [(r, true), (r, false)])
    {
        let (mut a, mut b) = (repeated_variable(), Matrix::from_fn(40, 1, |_, _| 1.0));
        a.view_mut()
            .update(|i, j, x| if i == 30 { x * (1.0 + 1e-16 * j as f64 / 20.0) } else { x });
        a.view_mut().update(|_, j, x| if j == 30 { x / 3.0 } else { x });
        let outcome = context.overlap(routine, Precision::F64, 40, |graph| {
            let a = graph.tiles_mut(a.view_mut())?;
            let factor = if routine == Routine::Lu { graph.lu(&a) } else { graph.qr(&a) }?;
            let factor = if checks { factor } else { factor.without_pivot_check() };
            graph.solve(&factor, &graph.tiles_mut(b.view_mut())?)
        });
        assert!(if checks { is_singular(outcome) } else { outcome.is_ok() }, "{routine}");
    }
}

#[test]
fn inverse_iteration_asks_for_the_answer_anyway() {
    // The eigenvector of the second difference for its least eigenvalue is half a sine wave.
    let (n, step) = (30, std::f64::consts::PI / 31.0);
    let entry = |i: usize, j: usize| [2.0 * step.cos(), -1.0, 0.0][i.abs_diff(j).min(2)];
    let factor = tilework::lu(Matrix::from_fn(n, n, entry)).unwrap();
    assert!(is_singular(factor.solve([1.0; 30])));
    let x = factor.without_pivot_check().solve([1.0; 30]).unwrap();
    let wave = Vec::from_iter((1..=n).map(|i| (i as f64 * step).sin() * x[(0, 0)] / step.sin()));
    assert!(is_near(x.as_slice(), &wave, 1e-10));
    assert!(is_singular(tilework::lu([0.0]).unwrap().without_pivot_check().solve([1.0])));
}

#[test]
fn a_jittered_factor_always_solves() {
    let point = |i: usize| i as f64 / 199.0;
    let kernel = Matrix::from_fn(200, 200, |i, j| (-20.0 * (point(i) - point(j)).powi(2)).exp());
    let mut repeated = repeated_variable();
    repeated[(30, 30)] *= 1.0 + f64::EPSILON;
    for a in [kernel, repeated, Matrix::from_fn(50, 50, |_, _| 3.0)] {
        let (n, fill) = (a.rows(), |mut to: tilework::MatrixMut<'_, f64>| to.copy_from(a.view()));
        let factor = tilework::cholesky_with_jitter(Matrix::zeros(n, n), 1e-6, fill).unwrap();
        let saved = serde_json::to_string(&factor).unwrap();
        let loaded: tilework::Cholesky<Matrix<f64>> = serde_json::from_str(&saved).unwrap();
        assert!(
            factor.jitter() > 0.0 && factor.inverse().is_ok() && loaded.solve(vec![1.0; n]).is_ok()
        );
    }
}

#[test]
fn a_changed_factor_is_judged_again() {
    let mut factor = tilework::cholesky(Matrix::from_rows(&[[0.3, 0.0], [0.0, 0.7]])).unwrap();
    factor.solve([1.0; 2]).unwrap();
    let outcome = factor.downdate([0.0, 0.7f64.sqrt() * (1.0 - f64::EPSILON)]);
    assert!(matches!(outcome, Err(Error::NotPositiveDefinite { minor: 2, .. })));
    let larger = factor.append(Matrix::from_rows(&[[0.0, 0.7, 0.7 * (1.0 + 2.0 * f64::EPSILON)]]));
    assert!(is_singular(larger.unwrap().solve([1.0; 3])));
}

#[test]
fn a_merely_ill_conditioned_matrix_is_answered() {
    fn answered<T: Element>(a: &Matrix<T>, is_definite: bool) {
        let b = product(a.view(), random(a.rows(), 1, 1).view());
        let by_lu = tilework::lu(a.clone()).unwrap().solve(&b);
        let by_cholesky = is_definite.then(|| tilework::cholesky(a.clone()).unwrap().solve(&b));
        for x in by_cholesky.into_iter().chain([by_lu]) {
            assert!(solve_residual(a.view(), x.unwrap().view(), b.view()) < RESIDUAL_BOUND);
        }
    }
    answered(&Matrix::from_fn(11, 11, |i, j| 1.0 / (i + j + 1) as f64), true);
    answered(&Matrix::from_fn(18, 18, |i, j| (i as f64 / 17.0).powi(j as i32)), false);
    answered(&min_index::<f32>(3000), true);
    let triangle =
        Matrix::from_fn(80, 80, |i, j| if i == j { 1e-3 } else { -0.7 * f64::from(i < j) });
    answered(&triangle, false);
    answered(&adjoint(triangle.view()).view().rows_reversed().cols_reversed().to_matrix(), false);
    let s = sines(200, 200);
    let a =
        Matrix::from_fn(200, 200, |i, j| s[(i, j)] * 10f64.powf(80.0 * j as f64 / 199.0 - 40.0));
    answered(&a, false);
    assert!(
        tilework::qr(a.clone()).unwrap().inverse().is_ok()
            && tilework::solve_mixed(&a, [1.0; 200]).is_ok()
    );

    // Its condition number is 10²¹, and its factor is exact.
    let mut pascal = Matrix::from_fn(20, 20, |_, _| 1.0);
    (1..20).for_each(|j| {
        (1..20).for_each(|i| pascal[(i, j)] = pascal[(i - 1, j)] + pascal[(i, j - 1)])
    });
    let b = product(pascal.view(), Matrix::from_fn(20, 1, |_, _| 1.0).view());
    assert_eq!(tilework::cholesky(pascal).unwrap().solve(b).unwrap().as_slice(), [1.0; 20]);
}

#[test]
fn a_solve_that_has_the_matrix_finds_the_pivot_that_a_heavy_row_hides() {
    let a = Matrix::from_rows(&[[1.0, 1e20, 1e20], [1.0, 1.0, 0.0], [1.0, 0.0, 1.0]]);
    assert!(is_singular(tilework::lu(a.clone()).unwrap().solve([1.0; 3])));
    let x = tilework::solve_mixed(&a, [5e20, 3.0, 4.0]).unwrap().solution;
    assert!(is_near(x.as_slice(), &[1.0, 2.0, 3.0], 1e-14), "{x:?}");
}
