//! What a task costs: the wall time of a Cholesky graph of empty tasks, over their number.
//!
//! The time covers the whole flow: registering the tiles, submitting, running and ending.

mod support;

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use support::arguments::{Arguments, NoOptions};
use support::report::{OURS, Report};
use support::timing::{interleaved, seconds};
use tilework::runtime::{PolicyChoice, Runtime, Task};
use tilework_runtime::{Placement, Resources};

const TILES: usize = 64;
const TASKS: usize = TILES * (TILES + 1) * (TILES + 2) / 6;

/// The tasks that one thread has run, on cache lines of their own.
#[repr(align(128))]
struct Count(AtomicU64);

static COUNTS: [Count; Runtime::MAX_WORKERS] = [const { Count(AtomicU64::new(0)) }; _];

/// All that a task does, so that the table can show that every worker took part.
fn count() {
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static THREAD: Cell<usize> = Cell::new(THREADS.fetch_add(1, Relaxed)));
    let count = &COUNTS[THREAD.get()].0;
    count.store(count.load(Relaxed) + 1, Relaxed);
}

/// The accesses, priorities, homes and retirements of the real factorisation.
fn submit_cholesky<'f>(placement: Placement<'f, '_>) {
    let flow = placement.flow();
    let tiles: Vec<_> = (0..TILES * TILES).map(|_| flow.own(())).collect();
    let a = |i: usize, j: usize| tiles[i + j * TILES];
    for k in 0..TILES {
        let submit = |task: Task<'f>, rank: i64, [i, j]: [usize; 2]| {
            flow.submit(task.priority(-(3 * k as i64 + rank)).home(i, j));
        };
        submit(Task::new("potrf", a(k, k).write(), |_| count()), -2, [k, k]);
        for i in k + 1..TILES {
            submit(Task::new("trsm", (a(k, k).read(), a(i, k).write()), |_| count()), -2, [i, k]);
        }
        placement.done(a(k, k));
        for j in k + 1..TILES {
            let rank = if j == k + 1 { 0 } else { 2 };
            submit(Task::new("syrk", (a(j, k).read(), a(j, j).write()), |_| count()), rank, [j, j]);
            for i in j + 1..TILES {
                let accesses = (a(i, k).read(), a(j, k).read(), a(i, j).write());
                submit(Task::new("gemm", accesses, |_| count()), rank, [i, j]);
            }
            placement.done(a(j, k));
        }
    }
}

fn main() {
    let arguments = Arguments::<NoOptions>::read();
    let runtime = Runtime::default();
    let workers = runtime.workers();
    println!("{TASKS} empty tasks on {TILES} × {TILES} tiles, {workers} workers; time per task");

    let mut policies: Vec<_> =
        PolicyChoice::built_in().map(|policy| (policy, vec![0; workers])).collect();
    let times = interleaved(&mut policies, arguments.rounds_or(51), |(policy, shares)| {
        let flow = runtime.flow_builder().policy(policy.clone());
        let time = seconds(|| {
            Resources::default()
                .run(flow, |placement| submit_cholesky(placement))
                .expect("no task fails")
        });
        let counts: Vec<u64> =
            COUNTS[..workers].iter().map(|count| count.0.swap(0, Relaxed)).collect();
        assert_eq!(counts.iter().sum::<u64>(), TASKS as u64);
        shares.iter_mut().zip(counts).for_each(|(share, count)| *share += count);
        time / TASKS as f64
    });

    let mut report = Report::default();
    for ((policy, _), time) in policies.iter().zip(times) {
        report.add(policy.name(), None, [(OURS, time)]);
    }
    report.print();
    for (policy, shares) in &policies {
        let percent = |share: &u64| {
            format!("{:.0}%", 100.0 * *share as f64 / shares.iter().sum::<u64>() as f64)
        };
        let shares: Vec<_> = shares.iter().map(percent).collect();
        println!("tasks run by each worker with {}: {}", policy.name(), shares.join(" "));
    }
    report.write_json(arguments.json.as_deref());
}
