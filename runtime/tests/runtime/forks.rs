//! Fork-join, in tasks and in the body of a flow.

use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use tilework_runtime::{FlowError, PolicyChoice, Runtime, Task, join};

fn fibonacci(n: u32) -> u64 {
    if n < 2 {
        return n.into();
    }
    let (a, b) = join(|| fibonacci(n - 1), || fibonacci(n - 2));
    a + b
}

#[test]
fn recursion_gives_the_sequential_result_anywhere() {
    assert_eq!(fibonacci(20), 6765);
    for (policy, workers) in
        PolicyChoice::built_in().flat_map(|p| [1, 2, 5].map(|w| (p.clone(), w)))
    {
        let mut results = [0; 6];
        let in_body = Runtime::new(workers).flow_builder().policy(policy).run(|flow| {
            for result in &mut results {
                flow.submit(Task::new("fibonacci", (), |()| *result = fibonacci(20)));
            }
            fibonacci(20)
        });
        assert_eq!((in_body.unwrap(), results), (6765, [6765; 6]));
    }
}

#[test]
fn idle_workers_are_woken_to_help_a_task() {
    let runtime = Runtime::new(4);
    for _ in 0..20 {
        // All four halves must be running at once, after every other worker has gone to sleep.
        let all = &Barrier::new(4);
        let pair = move || join(|| all.wait(), || all.wait());
        let task = move |()| {
            std::thread::sleep(Duration::from_millis(2));
            let (a, b) = join(pair, pair);
            assert_eq!([a.0, a.1, b.0, b.1].iter().filter(|turn| turn.is_leader()).count(), 1);
        };
        runtime.flow(|flow| flow.submit(Task::new("meet", (), task))).unwrap();
    }
}

#[test]
fn a_trace_credits_a_task_with_the_time_of_all_its_helpers() {
    const NAP: Duration = Duration::from_millis(5);
    let (all, mut trace) = (&Barrier::new(4), tilework_runtime::Trace::default());
    let part = move || {
        all.wait();
        std::thread::sleep(NAP);
    };
    let pair = move || _ = join(part, part);
    let runtime = Runtime::new(4);
    let outcome = runtime.flow_builder().trace(&mut trace).run(|flow| {
        let order = flow.own(());
        flow.submit(Task::new("helped", order.write(), move |_| _ = join(pair, pair)));
        flow.submit(Task::new("alone", order.write(), |_| ()));
    });
    outcome.unwrap();
    let help = Vec::from_iter(trace.tasks().map(|task| task.help));
    assert!(help[0] >= 3 * NAP && help[1].is_zero(), "{help:?}");
}

#[test]
fn a_panic_on_either_side_waits_for_the_other_and_fails_the_flow() {
    let runtime = Runtime::new(2);
    for thief_panics in [false, true] {
        let (both, ended) = (&Barrier::new(2), &AtomicBool::new(false));
        let side = move |panics: bool| {
            both.wait();
            assert!(!panics, "on purpose");
            std::thread::sleep(Duration::from_millis(20));
            ended.store(true, SeqCst);
        };
        let task = move |()| _ = join(|| side(!thief_panics), || side(thief_panics));
        let outcome = runtime.flow(|flow| flow.submit(Task::new("fork", (), task)));
        assert!(
            matches!(outcome, Err(FlowError::Panic { message, .. }) if message == "on purpose")
        );
        assert!(ended.load(SeqCst));
    }
}
