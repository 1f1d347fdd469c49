use tilework::{Element, Matrix, Real, Vectors};
use tilework_testing::{
    RESIDUAL_BOUND, Stored, adjoint, difference, orthogonality, product, random, same_bits,
    svd_residual,
};

use super::{assert_values, both_paths, with_values};
use crate::{any_context, any_shape, in_every_precision, policies, tiled};

fn any_matrix<T: Element>() {
    let mut rng = fastrand::Rng::with_seed(1);
    for seed in 0..60 {
        let (context, [m, n]) = (any_context(&mut rng), any_shape(&mut rng));
        let (a, layout) = (random::<T>(m, n, seed), rng.usize(..));
        let decompose = |left, right| {
            let mut stored = Stored::new(a.view(), layout);
            let found = context.svd_with(stored.view_mut(), left, right).unwrap();
            assert!(stored.gaps_are_intact());
            found
        };
        let sides = [(); 2].map(|()| [Vectors::Thin, Vectors::Full][rng.usize(..2)]);
        let both = decompose(sides[0], sides[1]);
        let cols = [(sides[0], m), (sides[1], n)]
            .map(|(side, len)| if side == Vectors::Full { len } else { m.min(n) });
        assert_eq!([both.u().cols(), both.v().cols()], cols);
        let residual = svd_residual(a.view(), both.values(), [both.u().view(), both.v().view()]);
        assert!(residual < RESIDUAL_BOUND, "{seed}: {m} × {n}: {residual}");

        let [left, right] =
            [decompose(sides[0], Vectors::None), decompose(Vectors::None, sides[1])];
        assert_eq!([left.v().cols(), right.u().cols()], [0, 0]);
        let values = Vec::from_iter(both.values().iter().map(|value| value.widen()));
        for (found, vectors, a) in
            [(&left, left.u(), adjoint(a.view())), (&right, right.v(), a.clone())]
        {
            assert_values(
                found.values(),
                &values,
                (m.max(n), values.first().copied().unwrap_or(0.0)),
            );
            assert!(orthogonality(vectors.view()) < RESIDUAL_BOUND);
            let images = product(a.view(), vectors.view().block(0..a.cols(), 0..values.len()));
            let length = |j| {
                (0..a.rows()).map(|i| images[(i, j)].modulus_squared().widen()).sum::<f64>().sqrt()
            };
            assert_values(
                found.values(),
                &Vec::from_iter((0..values.len()).map(length)),
                (m.max(n), values.first().copied().unwrap_or(0.0)),
            );
        }
    }
}
in_every_precision!(any_matrix_has_its_thin_full_or_one_sided_svd, any_matrix);

fn penrose<T: Element>() {
    for (context, shape) in both_paths().iter().zip([[40, 70], [70, 40]]) {
        let a = with_values::<T>(shape, &[4.0, 3.0, 2.0, 1.0], [1, 2]);
        let x = context.pinv(&a).unwrap();
        let (ax, xa) = (product(a.view(), x.view()), product(x.view(), a.view()));
        let pairs = [
            (&a, product(ax.view(), a.view())),
            (&x, product(xa.view(), x.view())),
            (&ax, adjoint(ax.view())),
            (&xa, adjoint(xa.view())),
        ];
        assert!(pairs.iter().all(|(expected, found)| difference(expected.view(), found.view()) < RESIDUAL_BOUND));
        assert_eq!(
            [context.rank(&a), context.rank_with_tolerance(&a, 0.6)].map(Result::unwrap),
            [4, 2]
        );
        assert_values(&[T::Real::narrow(context.norm_2(&a).unwrap())], &[4.0], (70, 4.0));
        assert_eq!(context.rank(context.pinv_with_tolerance(&a, 0.6).unwrap()).unwrap(), 2);
    }
}
in_every_precision!(the_pseudo_inverse_meets_penroses_conditions, penrose);

#[test]
fn rank_norm_and_condition_of_edge_cases() {
    let all = |a: Matrix<f64>| {
        (
            tilework::rank(&a).unwrap(),
            tilework::norm_2(&a).unwrap(),
            tilework::condition_number(&a).unwrap(),
        )
    };
    assert_eq!(all(Matrix::zeros(0, 3)), (0, 0.0, 1.0));
    assert_eq!(all(Matrix::zeros(20, 30)), (0, 0.0, f64::INFINITY));
    let diagonal =
        Matrix::from_fn(40, 40, |i, j| if i == j { 0.5_f64.powi(2 * i as i32) } else { 0.0 });
    assert_eq!(all(diagonal), (24, 1.0, 2.0_f64.powi(78)));
    assert!(tilework::rank_with_tolerance(Matrix::<f64>::identity(2), -1.0).is_err());
    let huge = tilework::pinv(Matrix::from_fn(4, 4, |_, _| 2.0_f64.powi(1023))).unwrap();
    assert!((huge[(0, 0)] * 2.0_f64.powi(1023) * 16.0 - 1.0).abs() < 1e-12);
}

#[test]
fn bits_do_not_depend_on_threads_or_policy() {
    for [m, n] in [[450, 420], [130, 400]] {
        let a = random::<f64>(m, n, 3);
        let first = tiled(48, 1).build().unwrap().svd(a.clone()).unwrap();
        for (index, policy) in policies().into_iter().enumerate() {
            let found =
                tiled(48, 2 + index % 4).policy(policy).build().unwrap().svd(a.clone()).unwrap();
            assert_eq!(found.values(), first.values());
            assert!(
                same_bits(found.u().view(), first.u().view())
                    && same_bits(found.v().view(), first.v().view()),
                "{policy}"
            );
        }
    }
}
