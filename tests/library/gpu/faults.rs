//! GPUs that fail.

use tilework::{Context, Error, Routine};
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
