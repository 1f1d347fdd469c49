use tilework::{Element, Error, Matrix, Place, Real, Subset, Triangle};
use tilework_testing::{
    RESIDUAL_BOUND, Stored, adjoint, difference, eigenpairs_residual, eigh_residual,
    positive_definite, product, same_bits,
};

use super::{both_paths, hermitian};
use crate::{any_context, any_shape, in_every_precision, policies, tiled};

fn masked<T: Element>(a: &Matrix<T>, triangle: Triangle) -> Matrix<T> {
    Matrix::from_fn(a.rows(), a.cols(), |i, j| {
        if triangle.contains(i, j) { a[(i, j)] } else { T::from_f64(f64::NAN) }
    })
}

fn any_matrix<T: Element>() {
    let mut rng = fastrand::Rng::with_seed(1);
    for seed in 0..60 {
        let (context, n) = (any_context(&mut rng), any_shape(&mut rng)[0]);
        let (a, triangle) =
            (hermitian::<T>(n, seed), [Triangle::Lower, Triangle::Upper][rng.usize(..2)]);
        let mut stored = Stored::new(masked(&a, triangle).view(), rng.usize(..));
        let all = context.eigh_with(stored.view_mut(), triangle, Subset::All).unwrap();
        let residual = eigh_residual(a.view(), all.values(), all.vectors().view());
        assert!(residual < RESIDUAL_BOUND, "{seed}: {n}: {residual}");
        let other = stored.view();
        assert!(
            (0..n).all(|j| (0..n).all(|i| triangle.contains(i, j) || !other[(i, j)].all_finite()))
        );
        assert!(stored.gaps_are_intact());

        let start = rng.usize(..=n);
        let places = start..rng.usize(start..=n);
        let all = context.eigenvalues_with(a.clone(), triangle, Subset::All).unwrap();
        let bound =
            |end: usize| end.checked_sub(1).map_or(f64::NEG_INFINITY, |last| all[last].widen());
        let by_value = Subset::Values { above: bound(places.start), up_to: bound(places.end) };
        for subset in [Subset::Indices(places.clone()), by_value] {
            let (values, v) = context.eigh_with(a.clone(), triangle, subset).unwrap().into_parts();
            assert_eq!((&values[..], v.cols()), (&all[places.clone()], places.len()), "{seed}");
            assert!(eigenpairs_residual(a.view(), &values, v.view()) < RESIDUAL_BOUND, "{seed}");
        }
    }
}
in_every_precision!(any_matrix_has_its_eigenpairs_from_either_triangle, any_matrix);

fn any_pencil<T: Element>() {
    let mut rng = fastrand::Rng::with_seed(2);
    for seed in 0..12 {
        let (context, n) = (any_context(&mut rng), any_shape(&mut rng)[0] / 2);
        let (a, mut b) = (hermitian::<T>(n, seed), positive_definite::<T>(n, seed + 1));
        (0..n).for_each(|i| b[(i, i)] += T::from_f64(n as f64));
        let triangle = [Triangle::Lower, Triangle::Upper][seed as usize % 2];
        let found = context.eigh_generalised(
            masked(&a, triangle),
            masked(&b, triangle),
            triangle,
            Subset::All,
        );
        let (values, x) = found.unwrap().into_parts();
        let between =
            |m: &Matrix<T>| product(adjoint(x.view()).view(), product(m.view(), x.view()).view());
        let diagonal =
            Matrix::from_fn(n, n, |i, j| if i == j { T::from_real(values[i]) } else { T::zero() });
        assert!(difference(diagonal.view(), between(&a).view()) < RESIDUAL_BOUND, "{seed}");
        assert!(
            difference(Matrix::identity(n).view(), between(&b).view()) < RESIDUAL_BOUND,
            "{seed}"
        );
        let alone =
            context.eigenvalues_generalised(&a, b.clone(), triangle, Subset::Indices(n / 2..n));
        assert_eq!(alone.unwrap(), values[n / 2..]);
    }
}
in_every_precision!(a_definite_pair_is_made_diagonal, any_pencil);

#[test]
fn bits_do_not_depend_on_threads_or_policy() {
    let a = hermitian::<f64>(470, 3);
    let first = tiled(48, 1).build().unwrap().eigh(a.clone()).unwrap();
    for (index, policy) in policies().into_iter().enumerate() {
        let found =
            tiled(48, 2 + index % 4).policy(policy).build().unwrap().eigh(a.clone()).unwrap();
        assert!(
            found.values() == first.values()
                && same_bits(found.vectors().view(), first.vectors().view()),
            "{policy}"
        );
    }
    let whole = |threads| {
        tilework::Context::builder()
            .threads(threads)
            .build()
            .unwrap()
            .eigh(hermitian::<f64>(200, 3))
            .unwrap()
    };
    assert!(same_bits(whole(1).vectors().view(), whole(3).vectors().view()));
}

#[test]
fn bad_arguments_are_named_and_change_nothing() {
    for context in both_paths() {
        let mut a = hermitian::<f64>(30, 4);
        a[(3, 20)] = f64::INFINITY;
        let before = a.clone();
        let error = context.eigh_with(&mut a, Triangle::Upper, Subset::All).unwrap_err();
        assert!(
            matches!(error, Error::NotFinite { place: Place::Entry { row: 4, col: 21 }, .. }),
            "{error}"
        );
        let values = |above, up_to| Subset::Values { above, up_to };
        for subset in [Subset::Indices(2..31), values(1.0, 0.0), values(f64::NAN, 0.0)] {
            let error = context.eigh_with(&mut a, Triangle::Lower, subset).unwrap_err();
            assert!(matches!(error, Error::Setting { name: "subset", .. }), "{error}");
        }
        assert_eq!(a, before);
        assert!(matches!(context.eigh(Matrix::<f64>::zeros(2, 3)), Err(Error::NotSquare { .. })));
        let pencil =
            context.eigh_generalised(&a, Matrix::identity(29), Triangle::Lower, Subset::All);
        assert!(matches!(pencil, Err(Error::Shape { .. })));
        let huge = context.eigenvalues(Matrix::from_fn(3, 3, |_, _| f64::MAX));
        assert!(matches!(huge, Err(Error::NotFinite { what: "the list of eigenvalues", .. })));
    }
}
