//! What a call leaves behind.

use std::sync::Barrier;
use std::time::Duration;

use tilework::runtime::Task;
use tilework::{Context, Matrix};
use tilework_testing::{dominant, random, same_bits};

use super::system::{self, UPWARD, mask, rounded, rounding, this_thread};
use super::{factors, pool_threads};
use crate::process::alone;
use crate::tiled;

#[test]
fn an_idle_pool_takes_no_processor_time() {
    alone(&[], || {
        let context = tiled(64, 4).build().unwrap();
        let rest = |_| {
            assert!(factors(&context, 300, 1.0));
            let before = system::cpu_time();
            std::thread::sleep(Duration::from_millis(100));
            system::cpu_time() - before
        };
        // One spinning thread would take two seconds.
        let taken: Duration = (0..20).map(rest).sum();
        assert!(taken < Duration::from_millis(100), "{taken:?}");
    });
}

/// The process ends with one pool asleep, and another's thread in a task that never returns.
#[test]
fn exit_waits_for_no_pool() {
    static STUCK: Barrier = Barrier::new(3);
    alone(&[("TILEWORK_THREADS", "4")], || {
        assert!(factors(Context::shared().unwrap(), 800, 1.0));
        let stay = |()| {
            STUCK.wait();
            loop {
                std::thread::park();
            }
        };
        std::thread::spawn(move || {
            let runtime = tilework::runtime::Runtime::new(2);
            runtime.flow(|flow| (0..2).for_each(|_| flow.submit(Task::new("stay", (), stay))))
        });
        STUCK.wait();
    });
}

#[test]
fn a_contexts_threads_end_with_it_and_its_factors() {
    alone(&[], || {
        let context = tiled(32, 5).build().unwrap();
        let factor = context.cholesky(dominant::<f64>(100, 1)).unwrap();
        drop(context);
        assert!(factor.solve([1.0; 100]).is_ok());
        assert_eq!(pool_threads(4).len(), 4);
        drop(factor);
        assert_eq!(pool_threads(0), [0; 0]);
    });
}

#[test]
fn the_callers_affinity_is_left_alone() {
    alone(&[], || {
        let (context, whole) = (tiled(32, 3).build().unwrap(), mask(this_thread()));
        assert!(factors(&context, 200, 1.0));
        assert_eq!(mask(this_thread()), whole);
        let one = system::pin(&[this_thread()]);
        assert!(factors(&context, 200, 1.0) && factors(&tiled(32, 2).build().unwrap(), 200, 1.0));
        assert_eq!([mask(this_thread()), mask(system::process())], [one, whole]);
    });
}

#[test]
fn signals_go_to_the_hosts_threads_alone() {
    alone(&[], || {
        let blocks = |thread, signal: i32| {
            let mask = u64::from_str_radix(&system::status(thread, "SigBlk").unwrap(), 16).unwrap();
            mask >> (signal - 1) & 1 == 1
        };
        let context = tiled(32, 3).build().unwrap();
        assert!(factors(&context, 200, 1.0) && !blocks(this_thread(), libc::SIGTERM));
        let masks = pool_threads(2)
            .into_iter()
            .map(|id| [libc::SIGTERM, libc::SIGSEGV].map(|it| blocks(id, it)));
        assert_eq!(Vec::from_iter(masks), [[true, false]; 2]);
    });
}

/// The pool starts under one mode, and then serves a caller in another.
#[test]
fn every_worker_computes_in_the_callers_floating_point_mode_which_stays() {
    let (context, nearest) = (tiled(32, 3).build().unwrap(), rounding());
    let (alone, a) = (tiled(32, 1).build().unwrap(), random::<f64>(300, 300, 1));
    let factors = [UPWARD, nearest, UPWARD].map(|mode| {
        rounded(mode, || {
            let (mut seen, all) = ([None; 3], Barrier::new(3));
            let flow = context.runtime().flow(|flow| {
                for seen in &mut seen {
                    flow.submit(Task::new("look", (), |()| {
                        *seen = (all.wait(), Some(system::rounds_up())).1
                    }));
                }
            });
            let [shared, expected] =
                [&context, &alone].map(|context| context.lu(a.clone()).unwrap());
            assert!(flow.is_ok() && same_bits(shared.matrix(), expected.matrix()));
            assert_eq!((seen, rounding()), ([Some(mode == UPWARD); 3], mode));
            shared.into_inner()
        })
    });
    assert!(factors[0] == factors[2] && factors[0] != factors[1]);
}

/// A byte a call would be more than is allowed. Every thousand calls have a new pool and policy.
#[cfg(target_env = "gnu")]
#[test]
fn a_hundred_thousand_calls_leak_nothing() {
    // With one heap and no threads' caches, freed memory never counts as used.
    let tunables = "glibc.malloc.arena_max=1:glibc.malloc.tcache_count=0";
    alone(&[("GLIBC_TUNABLES", tunables)], || {
        let (a, policies) = (dominant::<f64>(12, 1), crate::policies());
        let thousands = |count: usize| {
            for policy in policies.iter().cycle().take(count) {
                let context = tiled(6, 2).policy(policy).build().unwrap();
                for _ in 0..200 {
                    assert!(context.cholesky(a.clone()).is_ok() && context.qr(a.clone()).is_ok());
                    assert!(context.lu(a.clone()).unwrap().solve([1.0; 12]).is_ok());
                    assert!(context.cholesky(Matrix::<f64>::zeros(12, 12)).is_err());
                }
            }
            assert_eq!(pool_threads(0), [0; 0]);
            [system::allocated(), system::mapped(), system::open_files()]
        };
        let ([heap, mapped, files], after) = (thousands(8), thousands(100));
        // The C library keeps up to 40 MiB of the stacks of threads that have ended.
        let allowed = [heap + (32 << 10), mapped + (48 << 20), files];
        assert!(
            after.iter().zip(allowed).all(|(&after, most)| after <= most),
            "{after:?} {allowed:?}"
        );
    });
}
