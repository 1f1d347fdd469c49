use tilework::{Context, Element, Error, Matrix, MatrixRef, Real};
use tilework_testing::{
    RESIDUAL_BOUND, Stored, difference, orthogonality, pivoted_qr_residual, product, random,
    same_bits,
};

use super::{both_paths, epsilon, with_values};
use crate::{any_context, any_shape, in_every_precision, policies, tiled};

/// The order of the columns and the sizes of the diagonal, once the factors are seen to be right and greedy.
#[track_caller]
pub(super) fn checked<T: Element>(
    context: &Context,
    a: MatrixRef<'_, T>,
    name: &str,
) -> (Vec<usize>, Vec<f64>) {
    let qr = context.qr_pivoted(a.to_matrix()).unwrap();
    let residual = pivoted_qr_residual(a, (qr.matrix(), qr.tau()), qr.permutation());
    assert!(
        residual < RESIDUAL_BOUND,
        "{name}, {} × {} in {}: {residual}",
        a.rows(),
        a.cols(),
        T::PRECISION
    );
    (
        qr.permutation().to_vec(),
        (0..qr.tau().len()).map(|i| qr.matrix()[(i, i)].modulus().widen()).collect(),
    )
}

fn any_matrix<T: Element>() {
    let mut rng = fastrand::Rng::with_seed(1);
    for seed in 0..40 {
        let (context, [m, n]) = (any_context(&mut rng), any_shape(&mut rng));
        let a = random::<T>(m, n, seed);
        let mut stored = Stored::new(a.view(), rng.usize(..));
        let qr = context.qr_pivoted(stored.view_mut()).unwrap();
        assert!(
            pivoted_qr_residual(a.view(), (qr.matrix(), qr.tau()), qr.permutation())
                < RESIDUAL_BOUND,
            "{seed}"
        );
        let permuted = Matrix::from_fn(m, n, |i, j| a[(i, qr.permutation()[j])]);
        let whole = product(qr.thin_q().unwrap().view(), qr.r().unwrap().view());
        assert!(difference(permuted.view(), whole.view()) < RESIDUAL_BOUND, "{seed}");
        let mut q = qr.full_q().unwrap();
        assert!(orthogonality(q.view()) < RESIDUAL_BOUND);
        qr.apply_q_adjoint(&mut q).unwrap();
        assert!(difference(Matrix::identity(m).view(), q.view()) < RESIDUAL_BOUND);
        assert!(stored.gaps_are_intact());
    }
}
in_every_precision!(any_matrix_is_factored_in_the_greedy_order, any_matrix);

fn hard_matrices<T: Element>() {
    let (n, is_single) = (150, epsilon::<T>() > 1e-10);
    let falling = |rate: f64| Vec::from_iter((0..n as i32).map(|k| rate.powi(k)));
    let scaled = |mut a: Matrix<T>, by: &dyn Fn(usize, usize) -> f64| {
        a.view_mut().update(|i, j, x| x * T::from_f64(by(i, j)));
        a
    };
    let step = if is_single { 0.5 } else { 1e-3_f64 };
    let (cosine, sine) = (0.3_f64, 0.91_f64.sqrt());
    let kahan = Matrix::from_fn(n, n, |i, j| {
        let entry = if i == j {
            1.0
        } else if i < j {
            -cosine
        } else {
            0.0
        };
        T::from_f64(entry * sine.powi(i as i32) * (1.0 - 1e-3_f64).powi(j as i32))
    });
    let turned =
        product(tilework::qr(random::<T>(n, n, 9)).unwrap().full_q().unwrap().view(), kahan.view());
    let matrices = [
        ("graded values", with_values::<T>([200, n], &falling(0.7), [1, 2])),
        ("low rank", with_values([n, 220], &[1.0; 30], [1, 2])),
        ("graded columns", scaled(random(n, n, 3), &|_, j| step.powi((j * 37 % n) as i32 - 75))),
        ("graded rows", scaled(random(n, n, 4), &|i, _| 0.8_f64.powi(i as i32))),
        ("ones", Matrix::from_fn(n, n, |_, _| T::one())),
        ("zeros", Matrix::zeros(n, n)),
        ("identity", Matrix::identity(n)),
        ("Kahan's", kahan),
        ("Kahan's, turned", turned),
        ("wide", random(40, 900, 5)),
        (
            "wide, of equal columns",
            Matrix::from_fn(40, 900, |i, j| T::from_f64(f64::from(i == j % 40))),
        ),
        ("tall", random(3000, 20, 6)),
        ("tiny", scaled(random(n, n, 7), &|_, _| if is_single { 1e-30 } else { 1e-300 })),
        ("huge", scaled(random(n, n, 8), &|_, _| if is_single { 1e30 } else { 1e300 })),
    ];
    for context in both_paths() {
        matrices.iter().for_each(|(name, a)| _ = checked(&context, a.view(), name));
    }
}
in_every_precision!(the_order_holds_where_lengths_cancel_or_leave_the_range, hard_matrices);

#[test]
fn bits_do_not_depend_on_threads_or_policy() {
    let a = random::<f64>(500, 430, 3);
    let first = tiled(48, 1).build().unwrap().qr_pivoted(a.clone()).unwrap();
    for (index, policy) in policies().into_iter().enumerate() {
        let found =
            tiled(48, 2 + index % 4).policy(policy).build().unwrap().qr_pivoted(a.clone()).unwrap();
        assert!(
            found.permutation() == first.permutation() && same_bits(found.matrix(), first.matrix()),
            "{policy}"
        );
    }
}

#[test]
fn a_short_column_keeps_its_digits_beside_a_long_one() {
    let a = Matrix::from_rows(&[[3e-300, 0.0], [4e-300, 0.0], [0.0, 1e300]]);
    let (_, diagonal) = checked(Context::shared().unwrap(), a.view(), "apart");
    assert!(crate::is_near(&diagonal, &[1e300, 5e-300], 1e-9), "{diagonal:?}");
}

#[test]
fn nan_and_overflow_are_errors() {
    let mut a = Matrix::from_rows(&[[1.0, 2.0], [f64::NAN, 4.0]]);
    assert!(matches!(
        tilework::qr_pivoted(&mut a),
        Err(Error::NotFinite { what: "the matrix", .. })
    ));
    assert_eq!(a[(0, 1)], 2.0);
    assert!(matches!(
        tilework::qr_pivoted(Matrix::from_fn(4, 2, |_, _| f64::MAX)),
        Err(Error::NotFinite { .. })
    ));
}
