//! The matrices that defeat partial pivoting.

use tilework::{Element, Error, Matrix, Precision, Routine};
use tilework_testing::{RESIDUAL_BOUND, Stored, product, random, solve_residual};

use crate::{any_context, in_every_precision, is_near};

fn wilkinson(n: usize) -> Matrix<f64> {
    Matrix::from_fn(n, n, |i, j| if i == j || j == n - 1 { 1.0 } else { -f64::from(i > j) })
}

/// Multiple shooting for a boundary value problem, with steps of 0.3 (Wright, 1993).
fn wright(n: usize) -> Matrix<f64> {
    let step = [0.3f64.cosh(), 0.3f64.sinh()].map(|x| x * (-0.05f64).exp());
    Matrix::from_fn(n, n, |i, j| match i / 2 == j / 2 + 1 {
        true => -step[(i + j) % 2],
        false => f64::from(i == j || j == i + n - 2),
    })
}

/// The trapezoidal rule for a Volterra equation (Foster, 1994).
fn foster(n: usize) -> Matrix<f64> {
    let weight = |i: usize, j: usize| match (i, j) {
        _ if i == 0 || j > i => 0.0,
        _ if j == 0 || j == i => 0.3,
        _ => 0.6,
    };
    Matrix::from_fn(n, n, |i, j| f64::from(i == j) - weight(i, j) - f64::from(j == n - 1))
}

fn is_growth<V>(outcome: Result<V, Error>) -> bool {
    matches!(outcome, Err(Error::PivotGrowth { .. }))
}

fn refused<T: Element>() {
    for seed in 0..36 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let (context, a) = (any_context(rng), [wilkinson(70), wright(400), foster(80)]);
        let (a, n) = (&a[seed as usize % 3], a[seed as usize % 3].rows());
        // Small units hide the size that a column grows to, but not its growth.
        let unit = |j| if j + 2 >= n && seed % 2 == 0 { 2f64.powi(-60) } else { 1.0 };
        let a = Matrix::from_fn(n, n, |i, j| T::from_f64(a[(i, j)] * unit(j)));
        let (mut stored, b) = (Stored::new(a.view(), rng.usize(..6)), vec![T::one(); n]);
        let factor = context.lu(stored.view_mut()).unwrap();
        assert!(is_growth(factor.solve(&b[..])) && is_growth(factor.inverse()), "seed {seed}");
        assert!(is_growth(factor.solve_adjoint(&b[..])) && is_growth(factor.rcond()));
        assert!(factor.determinant().is_ok());
    }
}
in_every_precision!(a_factor_that_has_grown_refuses_to_solve, refused);

#[test]
fn the_error_names_the_column_and_its_growth() {
    let factor = tilework::lu(wilkinson(70)).unwrap();
    let message = factor.solve([1.0; 70]).unwrap_err().to_string();
    assert!(message.contains("column 70 grew by"), "{message}");
    assert_eq!(factor.determinant().unwrap().value(), 2f64.powi(69));
    assert!(factor.without_pivot_check().solve([1.0; 70]).is_ok());
    let overflow = tilework::lu(wilkinson(1100)).unwrap_err();
    assert!(matches!(overflow, Error::PivotGrowth { column: 1100, growth: f64::INFINITY, .. }));

    let (mut a, mut b) = (wilkinson(70), [1.0; 70]);
    assert!(is_growth(tilework::solve_batch([(a.clone(), b)]).unwrap().remove(0)));
    assert!(is_growth(tilework::overlap(Routine::Lu, Precision::F64, 70, |graph| {
        let factor = graph.lu(&graph.tiles_mut(a.view_mut())?)?;
        graph.solve(&factor, &graph.tiles_mut(tilework::MatrixMut::from_column(&mut b))?)
    })));
}

#[test]
fn a_solve_that_has_the_matrix_takes_another_route() {
    for a in [wilkinson(70), wilkinson(1100), wright(400), foster(80)] {
        let ones = Matrix::from_fn(a.rows(), 1, |_, _| 1.0);
        let x = tilework::solve_mixed(&a, product(a.view(), ones.view())).unwrap().solution;
        assert!(is_near(x.as_slice(), ones.as_slice(), 1e-12), "{}", a.rows());
    }
}

#[test]
fn large_entries_drown_a_row_only_if_their_unknown_is_large_too() {
    let a = Matrix::from_rows(&[[1.0, 1e20], [1.0, 1.0]]);
    let (by_lu, by_qr) = (tilework::lu(a.clone()).unwrap(), tilework::qr(a.clone()).unwrap());
    for outcome in [by_lu.solve([1e20, 2.0]), by_qr.solve([1e20, 2.0])] {
        assert!(matches!(outcome, Err(Error::DrownedRow { row: 2, .. })), "{outcome:?}");
    }
    for x in [by_lu.solve([3.0, 2.0]), by_qr.solve([3.0, 2.0])] {
        assert!(is_near(x.unwrap().as_slice(), &[2.0, 1e-20], 1e-14));
    }
    assert!(is_near(
        tilework::solve_mixed(&a, [1e20, 2.0]).unwrap().solution.as_slice(),
        &[1.0; 2],
        1e-14
    ));

    // Beside one heavy row, no column seems to grow.
    let (mut a, x) = (wilkinson(45), random::<f64>(45, 1, 1));
    a.view_mut().update(|i, _, entry| if i == 0 { 1e15 * entry } else { entry });
    let b = product(a.view(), x.view());
    assert!(matches!(tilework::lu(a.clone()).unwrap().solve(&b), Err(Error::DrownedRow { .. })));
    assert!(is_near(
        tilework::solve_mixed(&a, &b).unwrap().solution.as_slice(),
        x.as_slice(),
        1e-11
    ));
}

#[test]
fn every_order_is_right_or_refused() {
    for n in 1..60 {
        let (a, x) = (wilkinson(n), random::<f64>(n, 1, 1));
        match tilework::lu(a.clone()).unwrap().solve(product(a.view(), x.view())) {
            Ok(found) => assert!((0..n).all(|i| (found[(i, 0)] - x[(i, 0)]).abs() < 1e-12), "{n}"),
            outcome => assert!(n > 12 && is_growth(outcome), "{n}"),
        }
    }
}

#[test]
fn the_growth_of_orthogonal_and_decaying_matrices_is_no_fault() {
    let sign = |i: usize, j: usize| if (i & j).count_ones().is_multiple_of(2) { 1.0 } else { -1.0 };
    let decaying = |i: usize, j: usize| (-0.2 * i.abs_diff(j) as f32).exp().max(1e-15);
    let lower =
        |i: usize, j: usize| if i == j { 1.0 } else { -f32::from(i > j && i < j + 3) * 0.55 };
    for a in [
        Matrix::from_fn(512, 512, sign),
        Matrix::from_fn(300, 300, decaying),
        Matrix::from_fn(300, 300, lower),
    ] {
        let b = product(a.view(), random(a.rows(), 1, 1).view());
        let x = tilework::lu(a.clone()).unwrap().solve(&b).unwrap();
        assert!(solve_residual(a.view(), x.view(), b.view()) < RESIDUAL_BOUND * a.rows() as f64);
    }
}
