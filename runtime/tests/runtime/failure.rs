//! A failure is a value, drops what did not run, and leaves the runtime usable.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Mutex};
use std::time::Duration;

use tilework_runtime::policy::{Notify, Platform, Policy, Ready, WorkerId};
use tilework_runtime::{FlowError, PolicyChoice, Runtime, Task, TaskError};

/// Adds 1 to a counter 200 times, with `fault` in place of the eleventh.
fn count(
    runtime: &Runtime,
    policy: &PolicyChoice,
    fault: fn() -> Result<(), TaskError>,
) -> (usize, Result<(), FlowError>) {
    let (mut counter, captured) = (0, Arc::new(()));
    let outcome = runtime.flow_builder().policy(policy.clone()).window(32).run(|flow| {
        let counter = flow.borrow(&mut counter);
        flow.own(Arc::clone(&captured));
        for step in 0..200 {
            let captured = Arc::clone(&captured);
            flow.submit(Task::fallible("add", counter.write(), move |mut counter| {
                drop(captured);
                if step == 10 {
                    fault()?;
                }
                *counter += 1;
                Ok(())
            }));
        }
    });
    assert_eq!(Arc::strong_count(&captured), 1, "every closure and value is dropped");
    (counter, outcome)
}

#[test]
fn an_error_or_a_panic_cancels_the_later_tasks() {
    let runtime = Runtime::new(3);
    for policy in PolicyChoice::built_in() {
        let (counter, outcome) = count(&runtime, &policy, || Err("no luck".into()));
        assert_eq!(
            (counter, outcome.unwrap_err().to_string()),
            (10, "task `add` failed: no luck".into())
        );
        let (counter, outcome) = count(&runtime, &policy, || panic!("oh {}", "dear"));
        assert_eq!(
            (counter, outcome.unwrap_err().to_string()),
            (10, "task `add` panicked: oh dear".into())
        );
        assert!(matches!(count(&runtime, &policy, || Ok(())), (200, Ok(()))));
    }
}

#[test]
fn a_cancelled_or_panicking_scope_waits_for_the_task_in_flight() {
    let runtime = Runtime::new(2);
    for panics in [false, true] {
        let (started, ended) = (Barrier::new(2), AtomicBool::new(false));
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            runtime.flow(|flow| {
                flow.submit(Task::new("slow", (), |()| {
                    started.wait();
                    std::thread::sleep(Duration::from_millis(30));
                    ended.store(true, SeqCst);
                }));
                started.wait();
                assert!(!panics);
                flow.cancel();
            })
        }));
        assert!(ended.load(SeqCst));
        assert_eq!(matches!(outcome, Ok(Err(FlowError::Cancelled))), !panics);
    }
}

#[test]
fn data_that_is_written_cannot_be_listed_twice() {
    for case in 0..3 {
        let outcome = Runtime::new(2).flow(|flow| {
            let x = flow.own(0);
            flow.submit(match case {
                0 => Task::new("twice", (x.write(), x.write()), |_| unreachable!()),
                1 => Task::new("twice", (x.write(), x.read()), |_| unreachable!()),
                _ => Task::new("twice", (x.read(), x.read(), x.write()), |_| unreachable!()),
            });
        });
        assert!(matches!(outcome, Err(FlowError::AliasedAccess { kernel: "twice", .. })));
    }
}

#[derive(Clone, Copy, Debug)]
enum Faulty {
    PanicsInPush,
    PanicsInPop,
    KeepsTasks,
    GivesOutStaleTasks,
}

impl Policy for Faulty {
    fn push(&self, task: Ready, _: WorkerId, _: &dyn Platform) -> Notify {
        assert!(!matches!(self, Self::PanicsInPush));
        if matches!(self, Self::KeepsTasks) {
            KEPT.lock().unwrap().push(task);
        }
        Notify::Worker(WorkerId(99))
    }

    fn pop(&self, _: WorkerId, _: &dyn Platform) -> Option<Ready> {
        assert!(!matches!(self, Self::PanicsInPop));
        matches!(self, Self::GivesOutStaleTasks).then(|| KEPT.lock().unwrap().pop())?
    }
}

static KEPT: Mutex<Vec<Ready>> = Mutex::new(Vec::new());

#[test]
fn a_faulty_policy_gives_an_error_and_no_hang() {
    let runtime = Runtime::new(3);
    for (fault, cause) in [
        (Faulty::PanicsInPush, "PanicsInPush"),
        (Faulty::PanicsInPop, "PanicsInPop"),
        (Faulty::KeepsTasks, "gives no worker a task"),
        (Faulty::GivesOutStaleTasks, "another flow"),
    ] {
        let (counter, outcome) =
            count(&runtime, &PolicyChoice::custom("faulty", move |_| fault), || Ok(()));
        let message = outcome.unwrap_err().to_string();
        assert!(counter == 0 && message.contains(cause), "{fault:?}: {message}");
    }
}

#[test]
fn a_payload_whose_destructor_panics_is_a_failure_like_any_other() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("again");
        }
    }
    let both = Barrier::new(2);
    let outcome = Runtime::new(2).flow(|flow| {
        for _ in 0..2 {
            flow.submit(Task::new("bomb", (), |()| {
                both.wait();
                std::panic::panic_any(Bomb);
            }));
        }
    });
    assert!(matches!(outcome, Err(FlowError::Panic { kernel: "bomb", .. })));
}

/// The flow ends accesses and frees data itself, and relies on no destructor of the user's values.
#[test]
#[allow(forgetting_copy_types, clippy::forget_non_drop)]
fn leaking_a_handle_a_task_or_a_reference_is_harmless() {
    let (mut x, owned) = (1, std::sync::Arc::new(()));
    let flow = Runtime::new(2).flow(|flow| {
        std::mem::forget(flow.own(owned.clone()));
        let x = flow.borrow(&mut x);
        std::mem::forget(Task::new("never", x.write(), |mut x| *x = 100));
        flow.submit(Task::new("double", x.write(), |mut x| {
            *x *= 2;
            std::mem::forget(x);
        }));
        flow.submit(Task::new("read", x.read(), |x| std::mem::forget(x)));
        flow.submit(Task::new("add", x.write(), |mut x| *x += 1));
    });
    assert!(flow.is_ok());
    assert_eq!((x, std::sync::Arc::strong_count(&owned)), (3, 1));
}
