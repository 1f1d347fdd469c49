//! What the bindings need of every plan. Their own tests compare them with LAPACK and SciPy.

use tilework::{Element, Error, Matrix, Routine, Triangle, internal};
use tilework_linalg::{Description, Factorisation, lapack};
use tilework_testing::{RESIDUAL_BOUND, cholesky_residual, positive_definite, random};

use crate::{any_context, in_every_precision};

fn manners<T: Element>() {
    for seed in 0..12 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let (context, n) = (any_context(rng), rng.usize(2..170));
        let factor = |routine, a: &mut Matrix<T>| {
            let engine = internal::engine(&context, routine, T::PRECISION, [n, n]).unwrap();
            Factorisation::unchecked(engine, Description::of(routine).form(), a)
                .map(|it| it.swaps().to_vec())
        };
        let (mut lu, j) = (random::<T>(n, n, seed), rng.usize(1..n));
        lu[(rng.usize(..n), j)] = T::from_f64(f64::NAN);
        let mut qr = lu.clone();
        let swaps = factor(Routine::Lu, &mut lu).unwrap();
        assert!(swaps.iter().enumerate().all(|(i, row)| (i..n).contains(row)), "seed {seed}");
        factor(Routine::Qr, &mut qr).unwrap();
        for a in [lu, qr] {
            let has_nan = |cols| lapack::has_nan(a.view().block(0..n, cols), None);
            assert!(!has_nan(0..j) && has_nan(j..n), "seed {seed}");
        }

        let a = positive_definite::<T>(n, seed);
        let mut l = a.clone();
        l[(j, j)] = -T::one();
        let failed = factor(Routine::Cholesky, &mut l);
        assert!(matches!(failed, Err(Error::NotPositiveDefinite { minor, .. }) if minor == j + 1));
        let [a, l] = [&a, &l].map(|a| a.view().block(0..j, 0..j));
        // A GPU reports a failure late, and nothing is promised of the matrix then.
        if context.plan(Routine::Cholesky, T::PRECISION, n).plan.gpus.is_empty() {
            assert!(cholesky_residual(a, l, Triangle::Lower) < RESIDUAL_BOUND, "seed {seed}");
        }
    }
}
in_every_precision!(nan_passes_and_a_failed_cholesky_keeps_its_leading_factor, manners);
