//! The real executor with many workers, whose kernels sleep for their modelled times.
//!
//! With `--features tilework-runtime/counts` it also counts what the workers do to each other, which slows them.

use std::path::Path;

use tilework::runtime::PolicyChoice;
use tilework::{Precision, Routine};
use tilework_autotune::default_tile_size;
use tilework_linalg::{Call, SimulatedPlan};

use crate::Outcome;
use crate::scaling::{N, kernel_times, larger};
use crate::support::report::{OURS, Report, print_table};

/// Two workers get a smaller matrix, to be done in seconds.
const CASES: [(usize, usize); 4] = [(2, 6000), (16, N), (64, N), (192, N)];

pub fn run(file: Option<&Path>, rounds: usize, report: &mut Report) -> Outcome {
    let heading =
        ["waiting", "nb", "busy", "simulated", "a task: locks", "lines written", "read", "probes"];
    let mut lines = vec![heading.map(str::to_owned).to_vec()];
    for routine in [Routine::Cholesky, Routine::Lu, Routine::Qr] {
        let here = kernel_times(routine, file)?;
        for (cores, n) in CASES {
            // Kernels that wait use no memory.
            let mut machine = larger(&here, cores);
            machine.memory = None;
            let plan = SimulatedPlan {
                platform: &machine.validated()?,
                tile_size: default_tile_size(routine, Precision::F64, n, cores),
                batch: 1,
                blocking: Default::default(),
                cores,
                gpus: &[],
                policy: PolicyChoice::default(),
            };
            let call = Call::square(routine, Precision::F64, n);
            let rounds = if cores < 64 { 1 } else { rounds };
            let mut runs =
                (0..rounds).map(|_| call.run_waiting(&plan)).collect::<Result<Vec<_>, _>>()?;
            runs.sort_by_key(|run| run.time);
            let (run, case) = (runs[rounds / 2], format!("{routine} {n} on {cores} workers"));
            let times = [run.time, call.simulate(&plan, call.setting(), None)?.time];
            let mut line = vec![case.clone(), plan.tile_size.to_string()];
            line.extend(
                times.map(|it| {
                    format!("{:.1}%", 100.0 * run.work.div_duration_f64(it) / cores as f64)
                }),
            );
            let counts =
                run.counts.map(|it| [it.locks, it.lines_written, it.lines_read, it.probes]);
            let each =
                counts.map(|all| all.map(|it| format!("{:.1}", it as f64 / run.tasks as f64)));
            line.extend(each.unwrap_or_default());
            lines.push(line);
            report.add(case, None, [(OURS, run.time.as_secs_f64())]);
        }
    }
    print_table(&lines);
    println!();
    Ok(())
}
