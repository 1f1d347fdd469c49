//! Results on any mix of cores and GPUs.

use tilework::{
    AsMatrix, AsMatrixMut, Context, ContextBuilder, Element, Matrix, Precision, Routine, Triangle,
};
use tilework_linalg::DESCRIPTIONS;
use tilework_testing::{
    RESIDUAL_BOUND, cholesky_probe, dominant, min_index, random, solve_residual,
};

use super::standin::count;
use super::{MODE, Standin, factor, gpu_count, gpu_routines, input, is_on_hardware, with_gpus};
use crate::policies;

/// The tasks that cores and GPUs have run.
fn tasks(context: &Context) -> [u64; 2] {
    let on_gpus = context.runtime().tasks_offloaded();
    [context.runtime().tasks_run() - on_gpus, on_gpus]
}

/// Who gets a task depends on timing, so this factors until both kinds of device have had some. Each
/// try has a new context, since a policy that has once found the GPUs slow may never use them again.
fn shared_out<T: Element>(builder: &ContextBuilder, nb: usize, case: &str) {
    for routine in gpu_routines() {
        let (a, mut so_far) = (input::<T>(routine, 6 * nb + 7), [0; 2]);
        let is_shared = |_| {
            let context = builder.clone().build().unwrap();
            let residual = factor(&context, routine, &a).unwrap();
            assert!(residual < RESIDUAL_BOUND, "{routine} {} {case}: {residual}", T::PRECISION);
            so_far.iter_mut().zip(tasks(&context)).for_each(|(sum, more)| *sum += more);
            // A real GPU is rightly given everything by a policy that knows its speed.
            so_far[1] > 0 && (so_far[0] > 0 || is_on_hardware())
        };
        assert!((0..1000).any(is_shared), "{routine} {} {case}", T::PRECISION);
    }
}

#[test]
fn every_routine_precision_and_policy_holds_on_one_two_and_four_gpus() {
    Standin::new().set("DEVICES", 4).run(|| {
        for gpus in [1, 2, 4].into_iter().filter(|&gpus| gpus <= gpu_count()) {
            for policy in policies() {
                let (builder, case) =
                    (with_gpus(gpus, 1, 40).policy(policy), format!("{policy} on {gpus}"));
                shared_out::<f32>(&builder, 40, &case);
                shared_out::<f64>(&builder, 40, &case);
                shared_out::<tilework::c32>(&builder, 40, &case);
                shared_out::<tilework::c64>(&builder, 40, &case);
            }
        }
    });
}

#[test]
fn gpus_alone_factor_solve_and_invert_with_no_arithmetic_on_a_core() {
    Standin::new().run(|| {
        let context = with_gpus(gpu_count(), 0, 32).build().unwrap();
        let (a, b) = (dominant::<f64>(150, 1), random(150, 1, 2));
        let (cholesky, qr) = (context.cholesky(a.clone()).unwrap(), context.qr(a.clone()).unwrap());
        let lu = context.lu(a.clone()).unwrap();
        for x in [cholesky.solve(&b), lu.solve(&b), qr.solve(&b)] {
            assert!(solve_residual(a.view(), x.unwrap().view(), b.view()) < RESIDUAL_BOUND);
        }
        for x in [cholesky.inverse(), lu.inverse(), qr.inverse()] {
            assert!(
                solve_residual(a.view(), x.unwrap().view(), Matrix::identity(150).view())
                    < RESIDUAL_BOUND
            );
        }
        // These copy the five panels' pivots out.
        assert_eq!(tasks(&context)[0], 5);
    });
}

#[test]
fn routines_that_have_no_gpu_kernels_are_right_beside_gpus_under_every_policy() {
    Standin::new().run(|| {
        for (policy, cores) in policies().into_iter().zip([0, 1].into_iter().cycle()) {
            let context = with_gpus(gpu_count(), cores, 16).policy(policy).build().unwrap();
            for description in DESCRIPTIONS.iter().filter(|it| it.tiles.on_gpus.is_none()) {
                let (routine, a) = (description.routine, input::<f64>(description.routine, 70));
                let mut copy = a.clone();
                let found = tilework::internal::decompose(&context, routine, copy.view_mut());
                assert!(found.unwrap().residual(a.view()) < RESIDUAL_BOUND, "{routine} {policy}");
            }
        }
    });
}

#[test]
fn a_column_of_updates_is_one_task_on_a_gpu() {
    Standin::new().run(|| {
        for routine in gpu_routines() {
            let [apart, together] = [1, 128].map(|batch| {
                let context = with_gpus(1, 0, 16).batch(batch).build().unwrap();
                let residual = factor(&context, routine, &input::<tilework::c64>(routine, 8 * 16));
                assert!(residual.unwrap() < RESIDUAL_BOUND, "{routine}");
                tasks(&context)[1]
            });
            // In each step, every column saves all its updates but one, and in QR its sums too.
            let saved = |k: u64, j: u64| match routine {
                Routine::Cholesky => 6u64.saturating_sub(j),
                Routine::Lu => 6 - k,
                _ => 2 * (6 - k),
            };
            let saved: u64 = (0..6).flat_map(|k| (k + 1..8).map(move |j| saved(k, j))).sum();
            assert_eq!(apart - together, saved, "{routine}");
        }
    });
}

#[test]
fn tiles_of_several_pieces_travel_whole_and_spare_the_other_triangle() {
    Standin::new().run(|| {
        for triangle in [Triangle::Lower, Triangle::Upper] {
            let entry = |i, j, inside| if triangle.contains(i, j) { inside } else { -7.0 };
            let mut a = Matrix::from_fn(1150, 1150, |i, j| entry(i, j, (i.min(j) + 1) as f64));
            with_gpus(1, 0, 1100).build().unwrap().cholesky_triangle(&mut a, triangle).unwrap();
            assert!(a == Matrix::from_fn(1150, 1150, |i, j| entry(i, j, 1.0)));
        }
    });
}

#[test]
fn single_precision_keeps_all_its_digits() {
    Standin::new().run(|| {
        let (half, c) = (if is_on_hardware() { 1024 } else { 128 }, 1.0 + 2f32.powi(-12));
        let entry = |i: usize, j: usize| {
            [if i < half { 1.0 } else { 2.0 }, c, 0.0]
                [[0, half].iter().position(|&d| i.abs_diff(j) == d).unwrap_or(2)]
        };
        let factor = with_gpus(1, 0, half)
            .build()
            .unwrap()
            .cholesky(Matrix::from_fn(2 * half, 2 * half, entry))
            .unwrap();
        assert!((half..2 * half).all(|i| (factor.matrix()[(i, i)] - 0.999_755_8).abs() < 1e-6));
    });
}

#[test]
fn kernels_overlap_on_streams_and_follow_each_other_by_events() {
    Standin::new().run_strictly(|| {
        let context = with_gpus(1, 0, 8).batch(1).build().unwrap();
        assert!(factor(&context, Routine::Qr, &dominant::<f64>(160, 1)).unwrap() < RESIDUAL_BOUND);
        let (streams, waits) = (count("most_streams_busy"), count("waits"));
        assert!(streams >= 2 && waits >= 10, "{streams} streams, {waits} waits");
        assert!((1..count("kernels")).contains(&count("urgent_kernels")));
    });
}

#[test]
fn a_missing_wait_for_an_event_fails_a_test() {
    if is_on_hardware() {
        return eprintln!("skipped: it needs the stand-in");
    } else if std::env::var_os(MODE).is_some() {
        let context = with_gpus(1, 0, 8).batch(1).build().unwrap();
        return assert!(
            factor(&context, Routine::Qr, &dominant::<f64>(160, 1)).unwrap() < RESIDUAL_BOUND
        );
    }
    crate::process::expect_success(&Standin::new().rerun());
    let output = Standin::new().set("IGNORE_WAIT", 1).rerun();
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains("breach"));
}

#[test]
fn callers_take_turns_and_a_nested_call_does_without() {
    Standin::new().run(|| {
        let context = &with_gpus(gpu_count(), 0, 32).build().unwrap();
        std::thread::scope(|scope| {
            for routine in gpu_routines().cycle().take(9) {
                scope.spawn(move || {
                    assert!(
                        factor(context, routine, &input::<f32>(routine, 100)).unwrap()
                            < RESIDUAL_BOUND
                    )
                });
            }
        });
        let nested = context.overlap(Routine::Cholesky, Precision::F64, 100, |_| {
            context.cholesky(min_index::<f64>(100)).map(|factor| assert_eq!(factor.log_det(), 0.0))
        });
        assert!(nested.is_ok());
    });
}

#[test]
fn a_pinned_matrix_is_copied_directly() {
    Standin::new().run(|| {
        let (context, a) = (with_gpus(1, 0, 32).build().unwrap(), dominant::<f64>(128, 1));
        let mut pinned = context.pin(Matrix::zeros(128, 128)).unwrap();
        pinned.as_matrix_mut().copy_from(a.view());
        context.cholesky(&mut pinned).unwrap();
        assert!(cholesky_probe(a.view(), pinned.as_matrix()) < RESIDUAL_BOUND);
        // The six tiles below the diagonal, each way.
        assert!(is_on_hardware() || count("registered_copy_bytes") == 2 * 6 * 32 * 32 * 8);
        assert_eq!(pinned.into_inner()[(0, 127)], a[(0, 127)]);
    });
}

#[test]
fn a_trace_has_a_track_for_each_stream() {
    Standin::new().run(|| {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("trace.json");
        with_gpus(1, 0, 16).trace(&path).build().unwrap().cholesky(min_index::<f64>(96)).unwrap();
        let trace = std::fs::read_to_string(path).unwrap();
        assert!(trace.contains("GPU 0, stream 0") && trace.contains("GPU 0, stream 1"));
        assert_eq!(trace.matches(r#""name":"potrf""#).count(), 6);
    });
}

#[test]
fn ragged_last_tiles_are_factored() {
    Standin::new().run(|| crate::edges::check_ragged_tiles(&with_gpus(1, 0, 64).build().unwrap()));
}
