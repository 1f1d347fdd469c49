//! A flow gives the result of its tasks run in order.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Barrier, Mutex};

use tilework_runtime::{PolicyChoice, Resources, Runtime, Task, Trace};

struct Step {
    reads: Vec<usize>,
    writes: Vec<usize>,
    priority: i64,
    salt: u64,
}

impl Step {
    fn random(rng: &mut fastrand::Rng, cells: usize) -> Self {
        let mut reads: Vec<usize> = (0..cells).collect();
        rng.shuffle(&mut reads);
        reads.truncate(rng.usize(0..=6));
        let writes = reads.split_off(reads.len().saturating_sub(rng.usize(0..=2)));
        reads.extend(reads.first().copied().filter(|_| rng.bool()));
        Self { reads, writes, priority: rng.i64(-3..4), salt: rng.u64(..) }
    }

    /// No two steps on one cell commute, and some dawdle between reading and writing.
    fn apply<'a>(&self, reads: &[u64], writes: impl Iterator<Item = &'a mut u64>) -> u64 {
        let mix = |a: u64, b: &u64| (a ^ b).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(23);
        let seen = reads.iter().fold(self.salt, mix);
        if self.salt.is_multiple_of(16) {
            std::thread::yield_now();
        }
        writes.for_each(|cell| *cell = mix(seen, cell));
        seen
    }
}

#[test]
fn random_graphs_give_the_sequential_result_under_every_policy() {
    let runtimes = [1, 2, 3, 8].map(Runtime::new);
    for seed in 0..40 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let count = rng.usize(1..30);
        let steps: Vec<Step> = (0..400).map(|_| Step::random(&mut rng, count)).collect();
        let mut expected: Vec<u64> = (0..count as u64).collect();
        let expected_seen: Vec<u64> = (steps.iter())
            .map(|step| {
                let values = |at: &[usize]| at.iter().map(|&i| expected[i]).collect::<Vec<_>>();
                let (reads, mut writes) = (values(&step.reads), values(&step.writes));
                let seen = step.apply(&reads, writes.iter_mut());
                step.writes.iter().zip(writes).for_each(|(&i, value)| expected[i] = value);
                seen
            })
            .collect();

        for policy in PolicyChoice::built_in() {
            let (runtime, window) = (&runtimes[rng.usize(0..4)], [1, 3, 40, 4096][rng.usize(0..4)]);
            let mut cells: Vec<u64> = (0..count as u64).collect();
            let mut seen = vec![0; steps.len()];
            let flow = runtime.flow_builder().policy(policy.clone()).window(window);
            Resources::default()
                .run(flow, |placement| {
                    let flow = placement.flow();
                    let cells: Vec<_> = cells.iter_mut().map(|cell| flow.borrow(cell)).collect();
                    for (step, seen) in steps.iter().zip(&mut seen) {
                        let reads: Vec<_> = step.reads.iter().map(|&i| cells[i].read()).collect();
                        let writes: Vec<_> =
                            step.writes.iter().map(|&i| cells[i].write()).collect();
                        let task =
                            Task::new("step", (reads, writes), move |(reads, mut writes)| {
                                let reads: Vec<u64> = reads.iter().map(|cell| **cell).collect();
                                *seen =
                                    step.apply(&reads, writes.iter_mut().map(|cell| &mut **cell));
                            });
                        flow.submit(task.priority(step.priority));
                        if step.salt.is_multiple_of(7) {
                            placement.done(cells[step.salt as usize % count]);
                        }
                    }
                })
                .unwrap();
            assert!(cells == expected && seen == expected_seen, "seed {seed}, {policy:?}");
        }
    }
}

#[test]
fn readers_run_side_by_side_on_every_worker() {
    let runtime = Runtime::new(4);
    let all_four = Barrier::new(4);
    let mut trace = Trace::default();
    let flow = runtime.flow_builder().trace(&mut trace);
    flow.run(|flow| {
        let shared = flow.own(0);
        flow.submit(Task::new("write", shared.write(), |mut x| *x = 1));
        (0..4).for_each(|_| flow.submit(Task::new("meet", shared.read(), |_| _ = all_four.wait())));
    })
    .unwrap();
    let mut workers: Vec<usize> = trace.tasks().skip(1).map(|task| task.worker.0).collect();
    workers.sort_unstable();
    assert_eq!(workers, [0, 1, 2, 3]);
    assert_eq!(runtime.tasks_run(), 5);
}

#[test]
fn the_window_bounds_the_unfinished_tasks() {
    let finished = AtomicUsize::new(0);
    let runtime = Runtime::new(2);
    let most = runtime.flow_builder().window(50).run(|flow| {
        let chain = flow.own(());
        let unfinished_after = |submitted: usize| {
            flow.submit(Task::new("count", chain.write(), |_| _ = finished.fetch_add(1, SeqCst)));
            submitted - finished.load(SeqCst)
        };
        (1..=20_000).map(unfinished_after).max()
    });
    assert!(most.unwrap() <= Some(50));
    assert_eq!(finished.into_inner(), 20_000);
}

#[test]
fn one_worker_follows_priorities_where_the_policy_does() {
    for policy in PolicyChoice::built_in() {
        let order = &Mutex::new(Vec::new());
        let expected =
            if ["eager", "dmda"].contains(&policy.name()) { [1, 3, 2] } else { [3, 2, 1] };
        Runtime::new(1)
            .flow_builder()
            .policy(policy)
            .run(|flow| {
                for n in [1, 3, 2] {
                    let task = Task::new("note", (), move |()| order.lock().unwrap().push(n));
                    flow.submit(task.priority(n));
                }
            })
            .unwrap();
        assert_eq!(*order.lock().unwrap(), expected);
    }
}

#[test]
fn large_closures_and_unsized_data_work() {
    let (table, mut sums) = ([3u128; 64], vec![0u128; 2]);
    Runtime::new(2)
        .flow(|flow| {
            let sums = flow.borrow(&mut sums[..]);
            flow.submit(Task::new("sum", sums.write(), move |mut s| s[1] = table.iter().sum()));
        })
        .unwrap();
    assert_eq!(sums, [0, 192]);
}
