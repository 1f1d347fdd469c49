//! The kernels for whole small matrices.

use num_traits::Float;
use tilework_dense::{Matrix, Op, Real, c32, c64};
use tilework_kernels_cpu::bunch_kaufman::Storage;
use tilework_kernels_cpu::{HasKernels, SmallKernels};
use tilework_testing::{
    RESIDUAL_BOUND, adjoint, difference, orthogonality, product, qr_residual, random, same_bits,
};

use crate::{in_every_precision, stored, textbook, trials};

/// The largest order that every set with such kernels takes, in any precision.
const ORDER: usize = 32;

fn small_trials<T: HasKernels>(check: impl Fn(&dyn SmallKernels<T>, &mut fastrand::Rng, &str)) {
    trials::<T>(80, |set, rng, case| {
        set.small().into_iter().for_each(|small| check(small, rng, case))
    });
}

fn lu<T: HasKernels>() {
    small_trials::<T>(|small, rng, case| {
        let a = random::<T>(rng.usize(..=ORDER), rng.usize(..=ORDER), rng.u64(..));
        let (mut ours, mut swaps) = (a.clone(), vec![99; a.rows().min(a.cols())]);
        small.lu(ours.view_mut(), &mut swaps).expect(case);
        let count = swaps.len();
        assert_eq!(
            swaps,
            textbook::lu(a.view().block(0..a.rows(), 0..count).to_matrix()).1,
            "{case}"
        );
        let mut rows = Vec::from_iter(0..a.rows());
        swaps.iter().enumerate().for_each(|(i, &other)| rows.swap(i, other));
        assert!(
            tilework_testing::lu_residual(a.view(), ours.view(), &rows) < RESIDUAL_BOUND,
            "{case}"
        );
    });
}

/// After the first swap, the row that was on top lies below the other that ties with it.
fn ties<T: HasKernels>() {
    small_trials::<T>(|small, rng, case| {
        let m = rng.usize(3..=ORDER);
        let (first, rival) = (m - 1, rng.usize(1..m - 1));
        let entry = |i, j| if j == 0 { i == first } else { i == 0 || i == rival };
        let (mut a, mut swaps) =
            (Matrix::from_fn(m, 2, |i, j| T::from_f64(entry(i, j).into())), [0; 2]);
        small.lu(a.view_mut(), &mut swaps).expect(case);
        assert_eq!(swaps, [first, rival], "{case}");
    });
}

fn qr<T: HasKernels>() {
    small_trials::<T>(|small, rng, case| {
        let (m, is_triangular) = (rng.usize(1..=ORDER), rng.usize(..4) == 0);
        let (mut a, empty) = (random::<T>(m, rng.usize(1..=m), rng.u64(..)), rng.usize(..3 * m));
        a.view_mut()
            .update(|i, j, x| if j == empty || (is_triangular && i > j) { T::zero() } else { x });
        let (mut ours, mut tau) = (a.clone(), vec![T::one(); a.cols()]);
        small.qr(ours.view_mut(), &mut tau).expect(case);
        assert!(qr_residual(a.view(), ours.view(), &tau) < RESIDUAL_BOUND, "{case}");
        let r = Matrix::from_fn(m, a.cols(), |i, j| if i <= j { ours[(i, j)] } else { T::zero() });
        let mut q =
            Matrix::from_fn(
                m,
                m,
                |i, j| if j < a.cols() { ours[(i, j)] } else { T::from_f64(f64::NAN) },
            );
        small.form_q(q.view_mut(), &tau).expect(case);
        assert!(orthogonality(q.view()) < RESIDUAL_BOUND, "{case}");
        assert!(
            difference(a.view(), product(q.view(), r.view()).view()) < RESIDUAL_BOUND,
            "{case}"
        );
    });
}

fn ldl<T: HasKernels>() {
    small_trials::<T>(|small, rng, case| {
        let (n, mirror) =
            (rng.usize(1..=ORDER), if rng.bool() { Op::ADJOINT } else { Op::TRANSPOSE });
        let (half, image) =
            (
                random::<T>(n, n, rng.u64(..)),
                |x: T| if mirror.conjugates { x.conjugate() } else { x },
            );
        let a = Matrix::from_fn(n, n, |i, j| half[(i, j)] + image(half[(j, i)]));
        let (mut ours, mut swaps, mut below) = (stored(&a, rng), vec![99; n], vec![T::one(); n]);
        small
            .ldl(ours.view_mut(), (mirror, Storage::Permuted), &mut swaps, &mut below)
            .expect(case);
        let (found, mut rows) = (ours.view(), Vec::from_iter(0..n));
        swaps.iter().enumerate().for_each(|(i, &other)| rows.swap(i, other));
        let l =
            Matrix::from_fn(
                n,
                n,
                |i, j| if i > j { found[(i, j)] } else { T::from_f64((i == j).into()) },
            );
        let d = Matrix::from_fn(n, n, |i, j| match i as isize - j as isize {
            0 => found[(i, i)],
            1 => below[j],
            -1 => image(below[i]),
            _ => T::zero(),
        });
        let made = product(
            product(l.view(), d.view()).view(),
            Matrix::from_fn(n, n, |i, j| image(l[(j, i)])).view(),
        );
        let permuted = Matrix::from_fn(n, n, |i, j| a[(rows[i], rows[j])]);
        assert!(difference(permuted.view(), made.view()) < RESIDUAL_BOUND, "{case}");
        assert!(
            (0..n).all(|j| (0..j).all(|i| found[(i, j)] == a[(i, j)])) && ours.gaps_are_intact(),
            "{case}"
        );
    });
}

fn pivoted_cholesky<T: HasKernels>() {
    small_trials::<T>(|small, rng, case| {
        let n = rng.usize(1..=ORDER);
        let (rank, mut order) = (rng.usize(..=n.div_ceil(2)), vec![99; n]);
        let root = random::<T>(n, rank, rng.u64(..));
        let a = product(root.view(), adjoint(root.view()).view());
        let (mut ours, tolerance) = (stored(&a, rng), 1e3 * T::Real::epsilon().widen());
        assert_eq!(
            small.pivoted_cholesky(ours.view_mut(), tolerance, &mut order),
            Some(rank),
            "{case}"
        );
        let found = ours.view();
        let l = Matrix::from_fn(n, rank, |i, j| if i >= j { found[(i, j)] } else { T::zero() });
        let permuted = Matrix::from_fn(n, n, |i, j| a[(order[i], order[j])]);
        assert!(
            difference(permuted.view(), product(l.view(), adjoint(l.view()).view()).view())
                < RESIDUAL_BOUND,
            "{case}"
        );
        assert!((1..rank).all(|j| l[(j, j)].re() <= l[(j - 1, j - 1)].re()), "{case}");
        assert!(
            (rank..n).all(|j| (j..n).all(|i| found[(i, j)].modulus().widen() <= tolerance)),
            "{case}"
        );
    });
}

fn refusals<T: HasKernels>() {
    small_trials::<T>(|small, rng, case| {
        let (m, n) = (rng.usize(1..=ORDER), rng.usize(1..=ORDER));
        let spoilt = |rows: usize, cols: usize, rng: &mut fastrand::Rng, is_lower: bool| {
            let (mut a, j) = (random::<T>(rows, cols, 1), rng.usize(..cols));
            a[(rng.usize(if is_lower { j } else { 0 }..rows), j)] =
                T::from_f64([f64::NAN, f64::INFINITY][rng.usize(..2)]);
            (a.clone(), a)
        };
        let (a, mut ours) = spoilt(m, n, rng, false);
        assert!(
            small.lu(ours.view_mut(), &mut vec![0; m.min(n)]).is_none()
                && same_bits(a.view(), ours.view()),
            "{case}"
        );
        let (a, mut ours) = spoilt(m, m, rng, true);
        let outcome = small.ldl(
            ours.view_mut(),
            (Op::ADJOINT, Storage::Interleaved),
            &mut vec![0; m],
            &mut vec![T::zero(); m],
        );
        assert!(outcome.is_none() && same_bits(a.view(), ours.view()), "{case}");

        let (mut a, mut tau) =
            (spoilt(m.max(n), m.min(n), rng, false).0, vec![T::zero(); m.min(n)]);
        if rng.bool() {
            // Its products with the other columns would underflow.
            let (tiny, which) =
                (T::from_real(T::Real::min_positive_value()), rng.usize(..a.cols()));
            a = random::<T>(a.rows(), a.cols(), 2);
            a.view_mut().update(|_, j, x| if j == which { x * tiny } else { x });
        }
        let mut ours = a.clone();
        assert!(
            small.qr(ours.view_mut(), &mut tau).is_none() && same_bits(a.view(), ours.view()),
            "{case}"
        );
    });
}

in_every_precision!(
    lu_has_the_pivots_of_the_textbook: lu,
    a_tie_goes_to_the_row_that_swaps_would_have_put_first: ties,
    qr_and_its_q_give_the_matrix_back: qr,
    ldl_gives_the_matrix_back_and_keeps_to_its_triangle: ldl,
    pivoted_cholesky_finds_the_rank_and_leaves_the_rest: pivoted_cholesky,
    a_matrix_that_needs_more_care_is_left_as_it_was: refusals
);
