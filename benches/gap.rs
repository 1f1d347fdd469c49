//! Where the time goes that a factorisation loses against the FMA peak, read off its trace.

mod support;

use std::collections::BTreeMap;
use std::error::Error;

use serde::Deserialize;
use support::arguments::Arguments;
use support::calls::Calls;
use support::report::{Report, print_table};
use support::{peak, product};
use tilework::{Context, Plan, Precision, Routine};

/// The kernels of the trailing update. All others count as the panel's.
const UPDATES: [&str; 3] = ["gemm", "syrk", "project"];
/// A longer gap between two tasks of a core is a wait for work.
const LONGEST_OVERHEAD: f64 = 5e-6;
const PARTS: [&str; 6] = ["at peak", "kernel", "packing", "panel", "idle", "runtime"];

#[derive(clap::Args)]
struct Own {
    #[arg(long, value_delimiter = ',', default_value = "cholesky,lu,qr")]
    routine: Vec<Routine>,
    #[arg(long, value_delimiter = ',', default_value = "500,2000,8000")]
    sizes: Vec<usize>,
    /// Also print each kernel's part of the time, and its rate on one core
    #[arg(long)]
    kernels: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Trace {
    trace_events: Vec<Event>,
}

/// Times are in microseconds.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    name: String,
    tid: usize,
    ts: f64,
    dur: f64,
    args: Details,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    flops: f64,
}

/// One run, in seconds.
#[derive(Default)]
struct Run {
    wall: f64,
    overhead: f64,
    /// Each kernel's time, and its operations.
    kernels: BTreeMap<String, [f64; 2]>,
}

impl Run {
    fn of(Trace { trace_events: mut tasks }: Trace) -> Self {
        tasks.retain(|task| task.dur > 0.0);
        tasks.sort_by(|a, b| a.tid.cmp(&b.tid).then(a.ts.total_cmp(&b.ts)));
        let mut run = Self::default();
        for core in tasks.chunk_by(|a, b| a.tid == b.tid) {
            let gaps = core.windows(2).map(|pair| 1e-6 * (pair[1].ts - pair[0].ts - pair[0].dur));
            // Before its first task the caller submits, and the others are idle.
            let submitting = if core[0].tid == 0 { 1e-6 * core[0].ts } else { 0.0 };
            run.overhead += submitting + gaps.filter(|&gap| gap < LONGEST_OVERHEAD).sum::<f64>();
        }
        for task in tasks {
            run.wall = run.wall.max(1e-6 * (task.ts + task.dur));
            let [seconds, flops] = run.kernels.entry(task.name).or_default();
            (*seconds, *flops) = (*seconds + 1e-6 * task.dur, *flops + task.args.flops);
        }
        run
    }

    /// The core-seconds of each of [`PARTS`], from one core's peak and its rate on packed tiles.
    fn parts(&self, flops: f64, cores: usize, [peak, product]: [f64; 2]) -> [f64; 6] {
        let updates = self.kernels.iter().filter(|(name, _)| UPDATES.contains(&name.as_str()));
        let [updating, update_flops] =
            updates.fold([0.0; 2], |sum, (_, own)| [sum[0] + own[0], sum[1] + own[1]]);
        let busy: f64 = self.kernels.values().map(|own| own[0]).sum();
        [
            flops / peak,
            update_flops / product - update_flops / peak,
            updating - update_flops / product,
            busy - updating - (flops - update_flops) / peak,
            cores as f64 * self.wall - busy - self.overhead,
            self.overhead,
        ]
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let (arguments, mut report, file) =
        (Arguments::<Own>::read(), Report::default(), tempfile::NamedTempFile::new()?);
    let (Own { routine: routines, sizes, kernels: lists }, context) =
        (&arguments.own, Context::builder().gpus([]).trace(file.path()).build()?);
    let heading = ["% of the cores' time", "nb", "GF/s", "peak"].iter().chain(&PARTS);
    let mut lines = vec![heading.map(|&name| name.to_owned()).collect::<Vec<_>>()];
    for (&routine, &n) in
        routines.iter().flat_map(|routine| sizes.iter().map(move |n| (routine, n)))
    {
        let Plan { tile_size: nb, cores, kernels, .. } =
            context.plan(routine, Precision::F64, n).plan;
        let (mut calls, mut runs, mut rates) = (Calls::new(routine, n), Vec::new(), [0.0_f64; 2]);
        for _ in 0..arguments.rounds_or(5) {
            let peak = peak::flops_per_second(cores, kernels == "avx2")
                .ok_or("this processor's peak is unknown")?;
            rates = [
                rates[0].max(peak / cores as f64),
                rates[1].max(product::flops_per_second(&kernels, nb)?),
            ];
            calls.turn(&context);
            runs.push(Run::of(serde_json::from_slice(&std::fs::read(file.path())?)?));
        }
        runs.sort_by(|a, b| a.wall.total_cmp(&b.wall));
        let (run, flops, case) =
            (&runs[runs.len() / 2], routine.flops(Precision::F64, n), format!("{routine} {n}"));
        let (parts, whole) = (run.parts(flops, cores, rates), cores as f64 * run.wall);
        let figures = [flops / run.wall / 1e9, rates[0] * cores as f64 / 1e9]
            .into_iter()
            .chain(parts.map(|part| 100.0 * part / whole));
        lines.push(
            [case.clone(), nb.to_string()]
                .into_iter()
                .chain(figures.map(|figure| format!("{figure:.1}")))
                .collect(),
        );
        if *lists {
            let cell = |(name, [seconds, flops]): (&String, &[f64; 2])| {
                format!("{name} {:.1}% at {:.1}", 100.0 * seconds / whole, flops / seconds / 1e9)
            };
            println!("{case}: {}", run.kernels.iter().map(cell).collect::<Vec<_>>().join(", "));
        }
        report.add(case, None, PARTS.into_iter().zip(parts));
    }
    print_table(&lines);
    report.write_json(arguments.json.as_deref());
    Ok(())
}
