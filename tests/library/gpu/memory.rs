//! What travels, and what is held.

use tilework::{Matrix, Precision, Routine, Triangle};
use tilework_testing::{RESIDUAL_BOUND, dominant, min_index, random, solve_residual};

use super::standin::{count, reset};
use super::{Standin, factor, gpu_count, gpu_routines, input, is_on_hardware, with_gpus};
use crate::policies;

#[test]
fn cholesky_on_one_gpu_moves_each_tile_once_each_way() {
    Standin::new().run_strictly(|| {
        for policy in policies() {
            let before = ["uploaded_bytes", "downloaded_bytes"].map(count);
            let context = with_gpus(1, 0, 32).policy(policy).build().unwrap();
            assert!(
                factor(&context, Routine::Cholesky, &dominant::<f64>(256, 1)).unwrap()
                    < RESIDUAL_BOUND
            );
            // The triangle's 36 tiles, and the 12-byte status of each panel.
            let (tiles, statuses) = (36 * 32 * 32 * 8, 8 * 12);
            assert_eq!(
                ["uploaded_bytes", "downloaded_bytes"].map(count),
                [before[0] + tiles, before[1] + tiles + statuses],
                "{policy}"
            );
        }
    });
}

#[test]
fn so_do_lu_and_qr() {
    Standin::new().run_strictly(|| {
        // With the matrix go the pivots, or the T of each panel, and its status comes back.
        for (routine, beside) in [(Routine::Lu, 256), (Routine::Qr, 32 * 256)] {
            for policy in policies() {
                let context = with_gpus(1, 0, 32).policy(policy).build().unwrap();
                reset();
                assert!(
                    factor(&context, routine, &input::<f64>(routine, 256)).unwrap()
                        < RESIDUAL_BOUND
                );
                let (once, sums) = (
                    8 * (256 * 256 + beside),
                    if routine == Routine::Qr { 8 * 32 * 224 } else { 0 },
                );
                let moved = ["uploaded_bytes", "downloaded_bytes"].map(count);
                assert_eq!(moved, [once + sums, once + 8 * 12], "{routine} {policy}");
            }
        }
    });
}

#[test]
fn a_factor_stays_on_the_gpu_for_its_solves_until_it_changes() {
    Standin::new().run_strictly(|| {
        let (context, mut a) = (with_gpus(1, 0, 32).build().unwrap(), dominant::<f64>(256, 1));
        let (b, triangle) = (random::<f64>(256, 64, 2), 36 * 32 * 32 * 8);
        let upload_of_solve = |a: &Matrix<f64>, solve: &dyn Fn() -> Matrix<f64>| {
            let before = count("uploaded_bytes");
            assert!(solve_residual(a.view(), solve().view(), b.view()) < RESIDUAL_BOUND);
            count("uploaded_bytes") - before - 256 * 64 * 8
        };
        let (lu, qr) = (context.lu(a.clone()).unwrap(), context.qr(a.clone()).unwrap());
        let upper = context.cholesky_triangle(a.clone(), Triangle::Upper).unwrap();
        assert_eq!(upload_of_solve(&a, &|| upper.solve(&b).unwrap()), 0);
        let mut cholesky = context.cholesky(a.clone()).unwrap();
        for _ in 0..2 {
            assert_eq!(upload_of_solve(&a, &|| cholesky.solve(&b).unwrap()), 0);
            // The first solve also sends the vectors with which the factors are judged.
            assert!(upload_of_solve(&a, &|| lu.solve(&b).unwrap()) < triangle / 4);
            assert!(upload_of_solve(&a, &|| qr.solve(&b).unwrap()) < triangle / 4);
        }
        cholesky.update(vec![3.0; 256]).unwrap();
        a.view_mut().update(|_, _, entry| entry + 9.0);
        assert_eq!(upload_of_solve(&a, &|| cholesky.solve(&b).unwrap()), triangle);
    });
}

const N: usize = 512;
const QUARTER: usize = N * N * 8 / 4;

fn factors_on_gpus(context: &tilework::Context) {
    for routine in gpu_routines() {
        let on_cores = || context.runtime().tasks_run() - context.runtime().tasks_offloaded();
        let before = on_cores();
        assert!(
            factor(context, routine, &input::<f64>(routine, N)).unwrap() < RESIDUAL_BOUND,
            "{routine}"
        );
        // Only LU's pivots are copied out by a core. A real cuSOLVER may want more room for a panel.
        assert!(on_cores() - before <= 16 || is_on_hardware(), "{routine}");
    }
}

#[test]
fn a_matrix_four_times_the_device_factors() {
    Standin::new().set("MEMORY", QUARTER).run_strictly(|| {
        [1, 2]
            .into_iter()
            .for_each(|gpus| factors_on_gpus(&with_gpus(gpus, 0, 32).build().unwrap()));
    });
}

#[test]
fn a_matrix_four_times_the_cap_factors_within_it() {
    Standin::new().set("PEERS", 0).run(|| {
        for policy in ["lws", "dmdas"] {
            factors_on_gpus(
                &with_gpus(gpu_count(), 0, 32).policy(policy).gpu_memory(QUARTER).build().unwrap(),
            );
        }
        assert!(
            is_on_hardware() || (count("peak_device_bytes") <= QUARTER && count("peer_bytes") == 0)
        );
    });
}

#[test]
fn any_cap_gives_the_right_answer() {
    Standin::new().run(|| {
        for (tiles, cores) in [0, 1, 2, 3, 4, 7, 12, 20].into_iter().zip([0, 2].into_iter().cycle())
        {
            let context = with_gpus(gpu_count(), cores, 16)
                .policy("lws")
                .gpu_memory(tiles * 16 * 16 * 8)
                .build()
                .unwrap();
            for routine in gpu_routines() {
                assert!(
                    factor(&context, routine, &input::<f64>(routine, 90)).unwrap() < RESIDUAL_BOUND,
                    "{routine} in {tiles} tiles"
                );
            }
        }
    });
}

#[test]
fn a_device_that_others_fill_later_is_shared() {
    Standin::new().set("MEMORY", 2 * QUARTER).run_strictly(|| {
        let [first, second] = [(); 2].map(|()| with_gpus(1, 0, 32).build().unwrap());
        first.cholesky(min_index::<f64>(40)).unwrap();
        for context in [&second, &first] {
            assert!(
                factor(context, Routine::Lu, &input::<f64>(Routine::Lu, 384)).unwrap()
                    < RESIDUAL_BOUND
            );
        }
    });
}

#[test]
fn two_contexts_take_turns_with_one_pool() {
    Standin::new().run_strictly(|| {
        let a = &input::<f64>(Routine::Lu, 192);
        let contexts = [(); 2].map(|()| with_gpus(1, 0, 32).build().unwrap());
        assert!(factor(&contexts[0], Routine::Lu, a).unwrap() < RESIDUAL_BOUND);
        let alone = count("peak_device_bytes");
        std::thread::scope(|scope| {
            for context in &contexts {
                // A graph's tiles are not kept for later calls.
                let in_a_graph = move |_| {
                    let mut a = a.clone();
                    let factored = context.overlap(Routine::Lu, Precision::F64, 192, |graph| {
                        graph.lu(&graph.tiles_mut(a.view_mut())?).map(drop)
                    });
                    factored.unwrap();
                };
                scope.spawn(move || (0..10).for_each(in_a_graph));
            }
        });
        assert_eq!(count("peak_device_bytes"), alone);
    });
}

#[test]
fn peers_copy_from_each_other() {
    Standin::new().run_strictly(|| {
        let context = with_gpus(2, 0, 32).policy("eager").build().unwrap();
        // One GPU may happen to get every task.
        assert!((0..1000).any(|_| {
            assert!(
                factor(&context, Routine::Cholesky, &dominant::<f64>(320, 1)).unwrap()
                    < RESIDUAL_BOUND
            );
            count("peer_bytes") > 0
        }));
    });
}

#[test]
fn the_pool_holds_what_one_problem_needs_until_it_is_released() {
    Standin::new().run_strictly(|| {
        let context = with_gpus(1, 0, 64).build().unwrap();
        for n in [200, 210, 220, 230, 240, 250] {
            context.cholesky(Matrix::<f64>::identity(n)).unwrap();
        }
        // The triangle of the largest, and half as much for workspaces.
        assert!((1..250 * 250 * 8).contains(&count("device_bytes")));
        context.release_gpus();
        assert_eq!(count("live"), 0);
        assert_eq!(context.cholesky(min_index::<f64>(200)).unwrap().log_det(), 0.0);
        assert!(count("device_bytes") > 0);
    });
}

#[test]
#[ignore = "needs a real GPU; `tests/gpu-check` runs it"]
fn half_a_gibibyte_factors_in_128_mebibytes() {
    const N: usize = 8192;
    let context = with_gpus(1, 0, 512).gpu_memory(128 << 20).build().unwrap();
    let l = context.cholesky(min_index::<f64>(N)).unwrap().into_inner();
    assert!((0..N).all(|j| (j..N).all(|i| l[(i, j)] == 1.0)));
    assert!(context.runtime().tasks_offloaded() > 0);
}
