//! Calls from many threads, from inside a task, and across a fork.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;
use tilework::runtime::Task;
use tilework::{Context, Error};
use tilework_testing::min_index;

use super::system::threads;
use super::{factors, pool_threads};
use crate::process::{alone, holds_after_a_fork};
use crate::tiled;

/// Ten calls by caller `t` of 64, half of them on the shared context. The seventh's all fail.
fn call(context: &Context, t: u8) {
    for context in [context, Context::shared().unwrap()].repeat(5) {
        if t == 7 {
            let mut a = min_index::<f64>(200);
            a[(150, 150)] = 0.0;
            let outcome = context.cholesky(a);
            assert!(matches!(outcome, Err(Error::NotPositiveDefinite { minor: 151, .. })));
        } else {
            assert!(factors(context, 200, f64::from(t)));
        }
    }
}

/// Runs `callers` beside two pools, which are to have two threads each at the end.
fn with_two_pools(callers: impl FnOnce(&Context)) {
    alone(&[("TILEWORK_THREADS", "3"), ("TILEWORK_NB", "64")], || {
        let context = tiled(48, 3).build().unwrap();
        callers(&context);
        assert_eq!(pool_threads(4).len(), 4);
    });
}

#[test]
fn sixty_four_callers_each_get_their_own_answer() {
    with_two_pools(|context| {
        let before = threads().len();
        std::thread::scope(|scope| {
            for t in 1..=64 {
                scope.spawn(move || {
                    call(context, t);
                    assert!(threads().len() <= before + 64 + 4);
                });
            }
        });
    });
}

#[test]
fn sixty_four_callers_inside_rayon_do_too() {
    with_two_pools(|context| {
        let rayon = rayon::ThreadPoolBuilder::new().num_threads(64).build().unwrap();
        rayon.install(|| (1..=64).into_par_iter().for_each(|t| call(context, t)));
    });
}

#[test]
fn sixty_four_callers_inside_tasks_of_the_same_pool_do_too() {
    with_two_pools(|context| {
        let in_a_task = |t| {
            let task = move |()| call(context, t);
            context.runtime().flow(|flow| flow.submit(Task::new("outer", (), task))).unwrap()
        };
        std::thread::scope(|scope| (1..=64).for_each(|t| _ = scope.spawn(move || in_a_task(t))));
    });
}

#[test]
fn a_call_inside_a_task_of_the_same_pool_finishes() {
    let context = &tiled(32, 2).build().unwrap();
    let mut outcomes = [false; 8];
    let flow = context.runtime().flow(|flow| {
        for outcome in &mut outcomes {
            flow.submit(Task::new("outer", (), |()| *outcome = factors(context, 200, 2.0)));
        }
    });
    assert!(flow.is_ok() && outcomes == [true; 8]);
}

#[test]
fn both_sides_of_a_fork_finish_while_another_thread_is_busy() {
    let (context, done) = (&tiled(64, 2).build().unwrap(), &AtomicBool::new(false));
    assert!(factors(context, 600, 1.0));
    assert!(holds_after_a_fork(|| factors(context, 600, 1.0)), "with an idle pool");
    let outcomes: Vec<_> = std::thread::scope(|scope| {
        scope.spawn(|| while !done.load(Relaxed) && factors(context, 300, 1.0) {});
        let work = || factors(context, 600, 1.0);
        let outcomes = (0..10).map(|_| [holds_after_a_fork(work), work()]).collect();
        done.store(true, Relaxed);
        outcomes
    });
    assert_eq!(outcomes, [[true; 2]; 10]);
}
