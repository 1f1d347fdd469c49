//! GPUs that fail.

use tilework::{Context, Error, Place, Routine};
use tilework_testing::{RESIDUAL_BOUND, min_index};

use super::standin::{count, fail_at};
use super::{Standin, factor, gpu_routines, input, with_gpus};
use crate::process::holds_after_a_fork;

/// Fails each call of a small run in turn, from the start of CUDA to the end of the routine.
fn fail_each_call(gpus: usize, is_sticky: bool) {
    for routine in gpu_routines() {
        let (a, mut errors, mut harmless) = (input::<f32>(routine, 11), 0, 0);
        for k in 1.. {
            let (context, before) =
                (with_gpus(gpus, 0, 4).policy("eager").build().unwrap(), count("failures"));
            fail_at(k, is_sticky);
            let outcome = factor(&context, routine, &a);
            if count("failures") == before {
                fail_at(0, false);
                assert!(outcome.unwrap() < RESIDUAL_BOUND);
                break;
            }
            match outcome {
                // What fails to give something back spoils no result.
                Ok(residual) => {
                    assert!(residual < RESIDUAL_BOUND, "{routine}, call {k}");
                    harmless += 1;
                }
                Err(error) => {
                    assert!(matches!(error, Error::Gpu { .. }), "{routine}, call {k}: {error}");
                    errors += 1;
                }
            }
            // A sticky fault may take one call for each GPU to show. A GPU that was never found
            // stays an error, since it was asked for.
            let later = (0..=gpus).find_map(|_| factor(&context, routine, &a).ok());
            assert!(
                later.map_or(context.survey_gpus().problem.is_some(), |residual| residual
                    < RESIDUAL_BOUND),
                "{routine}, call {k}"
            );
            drop(context);
            fail_at(0, false);
            assert_eq!(count("live"), 0, "{routine}, call {k}");
        }
        println!("{routine}: {errors} errors, {harmless} harmless");
        assert!(
            errors > 200 && harmless <= 10 * gpus,
            "{routine}: {errors} errors, {harmless} harmless"
        );
    }
}

#[test]
fn a_failure_at_any_call_is_an_error_and_leaks_nothing() {
    Standin::new().run_strictly(|| fail_each_call(1, false));
}

#[test]
fn a_lasting_failure_at_any_call_on_two_gpus_is_an_error_and_leaks_nothing() {
    Standin::new().run_strictly(|| fail_each_call(2, true));
}

#[test]
fn the_plan_says_why_a_failed_gpu_is_left_out() {
    Standin::new().run_strictly(|| {
        let context = with_gpus(1, 0, 16).build().unwrap();
        context.cholesky(min_index::<f64>(64)).unwrap();
        fail_at(100, true);
        assert!(matches!(
            context.cholesky(min_index::<f64>(64)),
            Err(Error::Gpu { number: 0, .. })
        ));
        let choice = context.plan(Routine::Cholesky, tilework::Precision::F64, 64);
        assert!(choice.plan.gpus.is_empty() && choice.plan.cores > 0);
        assert!(choice.notes.iter().any(|note| note.starts_with("GPU 0 has failed")), "{choice:?}");
        fail_at(0, false);
        context.release_gpus();
        let before = context.runtime().tasks_offloaded();
        assert!(
            context.cholesky(min_index::<f64>(64)).is_ok()
                && context.runtime().tasks_offloaded() > before
        );
    });
}

#[test]
fn a_gpu_that_only_a_new_process_can_use_stays_out_after_a_release() {
    Standin::new().run_strictly(|| {
        let (context, a) = (with_gpus(1, 0, 16).build().unwrap(), min_index::<f64>(64));
        context.cholesky(a.clone()).unwrap();
        fail_at(100, true);
        assert!(matches!(context.cholesky(a.clone()), Err(Error::Gpu { number: 0, .. })));
        context.release_gpus();
        let notes = context.plan(Routine::Cholesky, tilework::Precision::F64, 64).notes;
        assert!(notes.iter().any(|note| note.contains("a new process")), "{notes:?}");
        assert_eq!(context.cholesky(a).unwrap().log_det(), 0.0);
    });
}

#[test]
fn a_negative_pivot_is_told_from_nan() {
    Standin::new().run(|| {
        let context = with_gpus(1, 0, 16).build().unwrap();
        let failure = |changes: &[([usize; 2], f64)]| {
            let mut a = min_index::<f64>(50);
            changes.iter().for_each(|&([i, j], entry)| a[(i, j)] = entry);
            match context.cholesky(a).unwrap_err() {
                Error::NotPositiveDefinite { minor, .. } => Ok(minor),
                Error::NotFinite { place: Place::Minor(minor), .. } => Err(minor),
                other => panic!("{other}"),
            }
        };
        assert_eq!(failure(&[([20, 20], -1.0)]), Ok(21));
        assert_eq!(failure(&[([20, 20], -1.0), ([23, 18], f64::NAN)]), Ok(21));
        assert_eq!(failure(&[([20, 20], -1.0), ([19, 18], f64::NAN)]), Err(20));
        assert_eq!(failure(&[([20, 20], f64::NEG_INFINITY)]), Err(21));
    });
}

#[test]
fn lu_finds_nan_that_cusolver_would_drop() {
    Standin::new().run(|| {
        let context = with_gpus(1, 0, 16).build().unwrap();
        for (at @ (_, j), entry) in
            [((40, 3), f64::NAN), ((0, 0), f64::INFINITY), ((5, 49), f64::NAN)]
        {
            let mut a = input::<f64>(Routine::Lu, 50);
            a[at] = entry;
            let error = context.lu(a).unwrap_err();
            let is_placed =
                matches!(error, Error::NotFinite { place: Place::Column(at), .. } if at == j + 1);
            assert!(is_placed, "{error}");
        }
    });
}

#[test]
fn a_forked_child_leaves_cuda_alone() {
    Standin::new().run(|| {
        let context = with_gpus(1, 0, 32).build().unwrap();
        let factor = context.cholesky(min_index::<f64>(100)).unwrap();
        assert!(holds_after_a_fork(|| {
            let automatic = Context::builder().build().unwrap().plan(
                Routine::Lu,
                tilework::Precision::F64,
                50_000,
            );
            let refusal = context.cholesky(min_index::<f64>(100)).unwrap_err().to_string();
            refusal.contains("forked")
                && automatic.plan.gpus.is_empty()
                && factor.solve([1.0; 100]).is_ok()
        }));
        assert!(context.cholesky(min_index::<f64>(100)).is_ok());
    });
}
