//! Inputs of the kinds on which other libraries have gone wrong.

use std::f64::consts::PI;

use tilework::{Element, Error, Matrix, Subset, Triangle, c64};
use tilework_testing::{RESIDUAL_BOUND, Stored, eigh_residual, min_index, product};

use super::{assert_values, both_paths, checked_eigh, checked_svd, pivoted};

/// The eigenvalues of the matrix of min(i, j), as they rise.
fn kappa(n: usize) -> Vec<f64> {
    (1..=n)
        .rev()
        .map(|k| 0.25 / ((2 * k - 1) as f64 * PI / (4 * n + 2) as f64).sin().powi(2))
        .collect()
}

/// Orthogonal, and exact if n is a power of four.
fn hadamard(n: usize) -> Matrix<f64> {
    Matrix::from_fn(n, n, |i, j| {
        (1.0 - 2.0 * f64::from((i & j).count_ones() % 2)) / (n as f64).sqrt()
    })
}

#[test]
fn vectors_of_clusters_are_orthogonal() {
    let glued = Matrix::from_fn(45, 45, |i, j| match i.abs_diff(j) {
        0 => (i % 9).abs_diff(4) as f64,
        1 if i.max(j) % 9 == 0 => 0.5_f64.powi(35),
        distance => f64::from(distance == 1),
    });
    let cube = Matrix::from_fn(256, 256, |i, j| f64::from((i ^ j).count_ones() == 1));
    let mut of_cube = Vec::from_iter((0..256_u32).map(|k| 8.0 - 2.0 * f64::from(k.count_ones())));
    of_cube.sort_by(f64::total_cmp);
    for context in both_paths() {
        let values = checked_eigh(&context, glued.view(), "glued");
        assert_values(
            &[values[0], values[44]],
            &[-1.125422415673321, 4.747156984484318],
            (45, 4.75),
        );
        assert_values(&checked_eigh(&context, cube.view(), "the cube"), &of_cube, (256, 8.0));
    }
}

#[test]
fn a_subset_that_cuts_through_ties_has_as_many_pairs_as_were_asked_for() {
    for (context, n) in both_paths().iter().flat_map(|context| (3..=40).map(move |n| (context, n)))
    {
        let (a, size) =
            (Matrix::from_fn(n, n, |i, j| if i == j { n as f64 - 1.0 } else { -1.0 }), n as f64);
        let all = Vec::from_iter((0..n).map(|k| if k == 0 { 0.0 } else { size }));
        let by_index = [0..2, n - 1..n, n - 2..n, n - 3..n]
            .map(|places| (Subset::Indices(places.clone()), places));
        let by_value = [(size + 1.0, 1..n), (2.0, 0..0)]
            .map(|(up_to, places)| (Subset::Values { above: 1.0, up_to }, places));
        for (subset, places) in by_index.into_iter().chain(by_value) {
            let found = context.eigh_with(a.clone(), Triangle::Lower, subset.clone()).unwrap();
            assert_values(found.values(), &all[places.clone()], (n, size));
            assert_eq!(found.vectors().cols(), places.len());
            assert_eq!(
                context.eigenvalues_with(a.clone(), Triangle::Lower, subset).unwrap(),
                found.values()
            );
        }
    }
}

#[test]
fn complex_vectors_are_those_of_the_matrix_and_not_of_its_conjugate() {
    let a =
        Matrix::from_fn(70, 70, |j, k| c64::i().powi(j as i32 - k as i32) * (j.min(k) + 1) as f64);
    for (context, triangle) in
        both_paths().iter().flat_map(|it| [(it, Triangle::Lower), (it, Triangle::Upper)])
    {
        for (layout, filler) in [(0, -7.0), (0, f64::NAN), (1, -7.0), (1, f64::NAN)] {
            let given = Matrix::from_fn(70, 70, |i, j| {
                if triangle.contains(i, j) { a[(i, j)] } else { filler.into() }
            });
            let found = context
                .eigh_with(Stored::new(given.view(), layout).view_mut(), triangle, Subset::All)
                .unwrap();
            assert_values(found.values(), &kappa(70), (70, kappa(70)[69]));
            assert!(
                eigh_residual(a.view(), found.values(), found.vectors().view()) < RESIDUAL_BOUND
            );
        }
    }
}

#[test]
fn a_b_that_is_not_definite_is_named_by_its_own_minor() {
    let (t, mut b) = (Matrix::from_fn(60, 60, |i, j| f64::from(i >= j)), min_index::<f64>(60));
    let a = product(product(t.view(), b.view()).view(), t.view().transposed());
    for context in both_paths() {
        let found = context.eigh_generalised(&a, b.clone(), Triangle::Lower, Subset::All).unwrap();
        assert_values(found.values(), &kappa(60), (60, kappa(60)[59]));
    }
    b[(40, 40)] -= 2.0;
    let outcome = tilework::eigh_generalised(&a, b, Triangle::Upper, Subset::All);
    assert!(matches!(outcome, Err(Error::NotPositiveDefinite { minor: 41, .. })));
}

#[test]
fn a_matrix_of_rank_one_has_one_singular_value() {
    let shapes =
        (2..=12).flat_map(|m| (2..=12).map(move |n| [m, n])).chain([[200, 130], [130, 200]]);
    for (context, [m, n]) in
        both_paths().iter().flat_map(|it| shapes.clone().map(move |shape| (it, shape)))
    {
        let (a, first) = (
            Matrix::from_fn(m, n, |i, j| if (i + j) % 2 == 0 { 3.0 } else { -3.0 }),
            3.0 * ((m * n) as f64).sqrt(),
        );
        let expected = Vec::from_iter((0..m.min(n)).map(|k| if k == 0 { first } else { 0.0 }));
        assert_values(&checked_svd(context, a.view(), "rank one"), &expected, (m.max(n), first));
        assert_eq!(context.rank(&a).unwrap(), 1, "{m} × {n}");
        let x = context.pinv_with_tolerance(&a, 1e-10).unwrap();
        assert!(
            (0..m).all(|i| (0..n).all(|j| (x[(j, i)] * first * first - a[(i, j)]).abs() < 1e-10))
        );
    }
}

#[test]
fn steep_and_close_singular_values_converge() {
    let spectra: [fn(i32) -> f64; 3] = [
        |k| 0.5_f64.powi(k),
        |k| 1.0 + 10.0 * f64::from(255 - k) * f64::EPSILON,
        |k| f64::from(k < 128),
    ];
    let h = hadamard(256);
    for (context, spectrum) in
        both_paths().iter().flat_map(|it| spectra.map(|spectrum| (it, spectrum)))
    {
        let values = Vec::from_iter((0..256).map(spectrum));
        let a = product(
            Matrix::from_fn(256, 256, |i, j| h[(i, j)] * values[j]).view(),
            h.view().rows_reversed(),
        );
        assert_values(&checked_svd(context, a.view(), "Hadamard"), &values, (256, 1.0));
    }
}

fn at_scales<T: Element>(scales: &[f64], shift: f64) {
    let weight = if shift == 0.0 { 1.0 } else { 0.5_f64.powi(40) };
    for (context, &scale) in
        both_paths().iter().flat_map(|it| scales.iter().map(move |scale| (it, scale)))
    {
        let a = Matrix::from_fn(100, 100, |i, j| {
            T::from_f64(scale * (shift * f64::from(i == j) + weight * (i.min(j) + 1) as f64))
        });
        let mut values =
            Vec::from_iter(kappa(100).iter().map(|value| scale * (shift + weight * value)));
        let size = (100, values[99]);
        assert_values(&checked_eigh(context, a.view(), "scaled"), &values, size);
        let highest =
            context.eigh_with(a.clone(), Triangle::Lower, Subset::Indices(97..100)).unwrap();
        assert_values(highest.values(), &values[97..], size);
        values.reverse();
        assert_values(&checked_svd(context, a.view(), "scaled"), &values, size);
    }
}

#[test]
fn scale_does_not_matter() {
    let scales = [-1000, -600, -60, 600, 1000].map(|exponent| 2.0_f64.powi(exponent));
    [0.0, 1.0].into_iter().for_each(|shift| at_scales::<f64>(&scales, shift));
    at_scales::<c64>(&scales[..1], 0.0);
    at_scales::<f32>(&[-110, -80, -30, 80, 110].map(|exponent| 2.0_f64.powi(exponent)), 0.0);
    let least = Matrix::from_rows(&[[0.0, 5e-324], [5e-324, 0.0]]);
    assert_eq!(tilework::eigenvalues(least).unwrap(), [-5e-324, 5e-324]);
}

#[test]
fn nan_and_infinity_are_errors_at_once() {
    let spoilt =
        |bad| Matrix::from_fn(5, 5, |i, j| if i + j == 0 { bad } else { (i.min(j) + 1) as f64 });
    for context in both_paths() {
        for a in [
            spoilt(f64::INFINITY),
            spoilt(f64::NAN),
            Matrix::from_rows(&[[f64::NAN, 3.0], [3.0, 1.0]]),
        ] {
            let errors = [
                context.eigh(a.clone()).err(),
                context.svd(a.clone()).err(),
                context.pinv(&a).err(),
            ];
            assert!(
                errors.iter().all(|error| matches!(
                    error,
                    Some(Error::NotFinite { what: "the matrix", .. })
                ))
            );
        }
    }
}

#[test]
fn lengths_that_cancel_are_measured_again() {
    let tiny = 0.5_f64.powi(36);
    let m = Matrix::from_fn(64, 64, |i, j| match i {
        0 => 1.0 + f64::from(j == 0),
        _ => f64::from(i == j) * (j + 1) as f64 * tiny,
    });
    for context in both_paths() {
        let (order, diagonal) =
            pivoted::checked(&context, product(hadamard(64).view(), m.view()).view(), "cancelling");
        assert_eq!(order, Vec::from_iter([0].into_iter().chain((1..64).rev())));
        let expected =
            Vec::from_iter([2.0].into_iter().chain((2..=64).rev().map(|j| f64::from(j) * tiny)));
        assert_values(&diagonal, &expected, (64, 2.0));
    }
}

#[test]
fn the_imaginary_parts_of_a_diagonal_do_not_set_the_scale() {
    for (n, triangle) in [(5, Triangle::Lower), (30, Triangle::Lower), (30, Triangle::Upper)] {
        let entry =
            |i: usize, j: usize| c64::new((i.min(j) + 1) as f64, if i == j { 1e250 } else { 0.0 });
        let found = tilework::eigenvalues_with(Matrix::from_fn(n, n, entry), triangle, Subset::All);
        assert_values(&found.unwrap(), &kappa(n), (n, kappa(n)[n - 1]));
    }
}

#[test]
fn the_values_of_a_tall_matrix_by_rows_have_the_same_bits_with_vectors() {
    let (context, adjoint) = (&both_paths()[1], tilework_testing::random::<f64>(50, 90, 1));
    let (mut first, mut second) = (adjoint.clone(), adjoint);
    let alone = context.singular_values(first.view_mut().transposed()).unwrap();
    assert_eq!(context.svd(second.view_mut().transposed()).unwrap().values(), alone);
}

#[test]
fn a_scaled_least_squares_solution_that_is_in_range_does_not_overflow() {
    let context = tilework::Context::builder().build().unwrap();
    let engines = |routine, shape| {
        tilework::internal::engine(&context, routine, tilework::Precision::F64, shape)
    };
    for is_pivoted in [true, false] {
        let mut a = Matrix::from_rows(&[[1e200, 0.0], [0.0, 1e186]]);
        let mut b = Matrix::from_rows(&[[1e300], [1e300]]);
        let given = (a.view_mut(), b.view_mut());
        let rank = match is_pivoted {
            true => tilework_linalg::lapack::gelsy(&engines, given, (&mut [0, 1], 0), 1e-15),
            false => tilework_linalg::lapack::gelsd(&engines, given, &mut [0.0; 2], 1e-15),
        };
        assert_eq!(rank.unwrap(), 2);
        assert_values(&[b[(0, 0)] / 1e100, b[(1, 0)] / 1e114], &[1.0; 2], (2, 1.0));
    }
}

#[test]
fn the_eigenvectors_of_the_identity_keep_their_order() {
    for n in [3, 40] {
        let found = tilework::eigh(Matrix::<f64>::identity(n)).unwrap();
        assert!((0..n).all(|i| found.vectors()[(i, i)].abs() == 1.0));
    }
}
