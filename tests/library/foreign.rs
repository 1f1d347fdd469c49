//! The matrices of ndarray, nalgebra and faer, judged by those crates' own arithmetic.

use faer::Mat;
use nalgebra::{DMatrix, DVector, Matrix2, Vector2};
use ndarray::{Array1, Array2, ArrayRef2, ShapeBuilder, s};
use tilework::{AsMatrix, c64};

const N: usize = 300;

fn ones_squared(i: usize, j: usize) -> f64 {
    (i.min(j) + 1) as f64
}

fn sine(i: usize, j: usize) -> f64 {
    ((i * i + 3 * i * j) as f64).sin() + if i == j { 40.0 } else { 0.0 }
}

#[test]
fn arrays_of_any_strides_are_factored_where_they_lie() {
    for is_by_columns in [false, true] {
        let mut whole = Array2::from_elem((2 * N, 3 * N).set_f(is_by_columns), f64::NAN);
        let mut a = whole.slice_mut(s![..;2, ..;-3]);
        a.assign(&Array2::from_shape_fn((N, N), |(i, j)| ones_squared(i, j)));
        let a: &mut ArrayRef2<f64> = &mut a;
        assert_eq!(tilework::cholesky(&mut *a).unwrap().log_det(), 0.0);
        let expected = |i, j| if i >= j { 1.0 } else { ones_squared(i, j) };
        assert!(a.indexed_iter().all(|((i, j), &x)| x == expected(i, j)));
        assert_eq!(whole.iter().filter(|x| x.is_nan()).count(), 5 * N * N);
    }
    let (a, x) =
        (Array2::from_shape_fn((N, N), |(i, j)| sine(i, j)), Array1::linspace(1.0, 2.0, N));
    let (mut b, factor) = (a.dot(&x), tilework::lu(a.clone()).unwrap());
    factor.solve_in_place(&mut b).unwrap();
    assert!((b - x).iter().all(|error| error.abs() < 1e-12));
    let product = Array2::from(factor.inverse().unwrap()).dot(&a) - Array2::<f64>::eye(N);
    assert!(product.iter().all(|error| error.abs() < 1e-12));
}

#[test]
fn a_shared_array_is_not_changed_under_its_other_owner() {
    let mut a = ndarray::arr2(&[[9.0]]).into_shared();
    let other = a.clone();
    tilework::cholesky(&mut a).unwrap();
    assert_eq!((a[(0, 0)], other[(0, 0)]), (3.0, 9.0));
}

#[test]
fn nalgebras_matrices_static_or_dynamic_are_factored_where_they_lie() {
    let (mut a, mut b) = (Matrix2::new(4.0, 2.0, 2.0, 10.0), Vector2::new(8.0, 22.0));
    tilework::cholesky(&mut a).unwrap().solve_in_place(&mut b).unwrap();
    assert_eq!((a.lower_triangle(), b), (Matrix2::new(2.0, 0.0, 1.0, 3.0), Vector2::new(1.0, 2.0)));

    let whole = DMatrix::from_fn(N, N, sine);
    let (mut changed, b) = (whole.clone(), DVector::from_fn(N - 9, |i, _| i as f64));
    let factor = tilework::qr(changed.view_mut((9, 9), (N - 9, 50))).unwrap();
    let x = DMatrix::from(factor.least_squares(&b).unwrap().into_solution());
    let a = whole.view((9, 9), (N - 9, 50));
    assert!((a.transpose() * (a * x.column(0) - b)).amax() < 1e-9);
    assert!(changed.rows(0, 9) == whole.rows(0, 9) && changed != whole);
}

#[test]
fn faers_matrices_and_reversed_views_are_factored_where_they_lie() {
    let a = Mat::from_fn(N, N, |i, j| c64::new(sine(i, j), sine(j, i + 1)));
    let (mut factored, mut x) = (a.clone(), faer::Col::from_fn(N, |i| c64::new(1.0, i as f64)));
    let (b, address) = (x.clone(), factored.as_ptr());
    let factor = tilework::lu(&mut factored).unwrap();
    assert_eq!(factor.matrix().as_ptr(), address);
    factor.solve_in_place(&mut x).unwrap();
    assert!((&a * &x - &b).norm_max() < 1e-10);
    assert!(Mat::from(factor.solve(&b).unwrap()).col(0) == x);
    assert_eq!(a.as_ref().reverse_rows().transpose().as_matrix()[(2, 0)], a[(N - 1, 2)]);
}
