//! What a task costs: the wall time of a factorisation's graph of empty tasks, over their number.
//!
//! The time covers the whole flow: registering the tiles, submitting, running and ending.

mod support;

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use support::arguments::{Arguments, NoOptions};
use support::report::{OURS, Report};
use support::timing::{interleaved, seconds};
use tilework::Routine;
use tilework::runtime::{Data, PolicyChoice, Runtime, Task};
use tilework_runtime::{Placement, Resources};

const TILES: usize = 64;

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

/// The same for LU and QR, whose updates take so many tiles of a column at once. Those are the numbers for the
/// largest default tiles.
fn submit_by_columns<'f>(placement: Placement<'f, '_>, routine: Routine) {
    let (flow, range) = (placement.flow(), if routine == Routine::Lu { 3 } else { 4 });
    let tiles: Vec<Data<'f, ()>> = (0..TILES * (TILES + 2)).map(|_| flow.own(())).collect();
    let a = |i: usize, j: usize| tiles[i + j * TILES];
    let reads = |rows: Range<usize>, j| Vec::from_iter(rows.map(|i| a(i, j).read()));
    let writes = |rows: Range<usize>, j| Vec::from_iter(rows.map(|i| a(i, j).write()));
    for k in 0..TILES {
        // The panel's swaps or its T, and for each column the W of QR.
        let (of_panel, w) = (a(k, TILES), |j| a(j, TILES + 1));
        let submit = |task: Task<'f>, i: usize, j: usize| {
            let rank = [-2, 0, 2][(j - k).min(2)];
            flow.submit(task.priority(-(3 * k as i64 + rank)).home(i, j));
        };
        let ranges = || {
            let starts = ((k + 1) / range * range..TILES).step_by(range);
            starts
                .map(|start| start.max(k + 1)..TILES.min(start + range))
                .filter(|rows| !rows.is_empty())
        };
        submit(Task::new("panel", (writes(k..TILES, k), of_panel.write()), |_| count()), 0, k);
        for j in k + 1..TILES {
            let right = if routine == Routine::Lu {
                submit(
                    Task::new("laswp", (of_panel.read(), writes(k..TILES, j)), |_| count()),
                    0,
                    j,
                );
                submit(Task::new("trsm", (a(k, k).read(), a(k, j).write()), |_| count()), 0, j);
                a(k, j)
            } else {
                for rows in ranges() {
                    let accesses = (reads(rows.clone(), k), reads(rows, j), w(j).write());
                    submit(Task::new("project", accesses, |_| count()), 0, j);
                }
                let accesses = (a(k, k).read(), of_panel.read(), a(k, j).write(), w(j).write());
                submit(Task::new("larfb", accesses, |_| count()), 0, j);
                w(j)
            };
            for rows in ranges() {
                let accesses = (reads(rows.clone(), k), right.read(), writes(rows, j));
                submit(Task::new("gemm", accesses, |_| count()), 0, j);
            }
            placement.done(a(k, j));
        }
        (k..TILES).for_each(|i| placement.done(a(i, k)));
    }
}

fn main() {
    let arguments = Arguments::<NoOptions>::read();
    let (runtime, mut report) = (Runtime::default(), Report::default());
    let workers = runtime.workers();
    println!("empty tasks on {TILES} × {TILES} tiles, {workers} workers; time per task");

    for routine in [Routine::Cholesky, Routine::Lu, Routine::Qr] {
        let mut policies =
            Vec::from_iter(PolicyChoice::built_in().map(|policy| (policy, vec![0; workers])));
        let times = interleaved(&mut policies, arguments.rounds_or(21), |(policy, shares)| {
            let flow = runtime.flow_builder().policy(policy.clone());
            let time = seconds(|| {
                let outcome = Resources::default().run(flow, |placement| match routine {
                    Routine::Cholesky => submit_cholesky(placement),
                    _ => submit_by_columns(placement, routine),
                });
                outcome.expect("no task fails")
            });
            let counts =
                Vec::from_iter(COUNTS[..workers].iter().map(|count| count.0.swap(0, Relaxed)));
            shares.iter_mut().zip(&counts).for_each(|(share, count)| *share += count);
            time / counts.iter().sum::<u64>() as f64
        });
        for ((policy, shares), time) in policies.iter().zip(times) {
            let percent = |share: &u64| {
                format!("{:.0}%", 100.0 * *share as f64 / shares.iter().sum::<u64>() as f64)
            };
            let (case, shares) = (
                format!("{routine}, {}", policy.name()),
                Vec::from_iter(shares.iter().map(percent)),
            );
            println!("tasks run by each worker for {case}: {}", shares.join(" "));
            report.add(&case, None, [(OURS, time)]);
        }
    }
    report.print();
    report.write_json(arguments.json.as_deref());
}
