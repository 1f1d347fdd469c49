//! How right and how fast the simulator is, and how the policies compare on it.

mod accuracy;
mod cell;
mod generator;
mod h100;
mod policies;
mod random;
mod scaling;
mod stages;
#[path = "../support/mod.rs"]
mod support;
mod workers;

use std::error::Error;
use std::path::PathBuf;

use support::arguments::Arguments;
use support::calls::factorisations;
use support::platforms::shipped;
use support::report::{OURS, Report, print_table};
use support::timing::{interleaved, seconds};
use tilework::{Context, Precision};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

#[derive(clap::Args)]
struct Own {
    /// What to measure [default: all]
    #[arg(long, value_delimiter = ',')]
    part: Vec<Part>,
    /// The orders at which simulated and measured times are compared
    #[arg(long, value_delimiter = ',', default_value = "1300,2100,4000")]
    sizes: Vec<usize>,
    /// Their tile size [default: the plan's]
    #[arg(long)]
    nb: Option<usize>,
    /// For `nodes` and `workers`: a file from `tilework calibrate`, in place of a calibration
    #[arg(long)]
    platform: Option<PathBuf>,
    /// The seed of the first random machine. Those below 100 are for reports: fit a policy on others
    #[arg(long, default_value_t = 0)]
    first_seed: u32,
    /// How many random machines there are
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
    machines: u32,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    /// Simulated times against those of calls after a calibration
    Accuracy,
    /// The same against calls during it
    Paired,
    /// Tasks simulated in a second
    Speed,
    /// The policies on machines with GPUs
    Policies,
    /// The policies on random machines, whose kernels' times they misjudge
    Random,
    /// An estimated H100, against a model of cuSOLVER
    H100,
    /// This machine's kernels on 16 and 64 cores
    Scaling,
    /// The same for each stage of the routines that have several
    Stages,
    /// Its kernels on up to 64 nodes of 16 cores
    Nodes,
    /// The real executor on up to 192 workers, whose kernels only wait for those times
    Workers,
}

fn main() -> Outcome {
    let (arguments, mut report) = (Arguments::<Own>::read(), Report::default());
    let is_asked = |part| arguments.own.part.is_empty() || arguments.own.part.contains(&part);
    for part in [Part::Accuracy, Part::Paired].into_iter().filter(|&part| is_asked(part)) {
        let cases = (&arguments.own.sizes[..], arguments.own.nb);
        accuracy::run(cases, (arguments.rounds_or(5), part == Part::Paired), &mut report)?;
    }
    if is_asked(Part::Speed) {
        speed(arguments.rounds_or(3), &mut report)?;
    }
    if is_asked(Part::Policies) {
        policies::run(&mut report)?;
    }
    if is_asked(Part::Random) {
        let first = u64::from(arguments.own.first_seed);
        random::run(first..first + u64::from(arguments.own.machines), &mut report)?;
    }
    if is_asked(Part::H100) {
        against_cusolver(&mut report)?;
    }
    if is_asked(Part::Scaling) {
        scaling::cores(&mut report)?;
    }
    if is_asked(Part::Stages) {
        stages::run(&mut report)?;
    }
    if is_asked(Part::Nodes) {
        scaling::nodes(arguments.own.platform.as_deref(), &mut report)?;
    }
    if is_asked(Part::Workers) {
        workers::run(arguments.own.platform.as_deref(), arguments.rounds_or(3), &mut report)?;
    }
    report.write_json(arguments.json.as_deref());
    Ok(())
}

fn against_cusolver(report: &mut Report) -> Outcome {
    let heading = ["estimated", "ours, ms", "cuSOLVER, ms", "ratio", "with no waits"];
    let (platform, mut lines) = (shipped("h100")?, vec![heading.map(str::to_owned).to_vec()]);
    for (routine, n) in cell::ROUTINES.into_iter().flat_map(|it| h100::ORDERS.map(|n| (it, n))) {
        let h100::Race { ours, ideal, cusolver } = h100::Race::on(&platform, routine, n)?;
        let times = [ours, cusolver].map(|time| format!("{:.0}", 1e3 * time));
        let ratios = [cusolver, ideal].map(|time| format!("{:.2}×", time / ours));
        lines.push([&[format!("{routine} {n}")][..], &times, &ratios].concat());
        report.add(format!("{routine} {n} on h100"), None, [(OURS, ours), ("model", cusolver)]);
    }
    print_table(&lines);
    println!();
    Ok(())
}

/// On mirage, with a matrix that fits in its GPUs.
fn speed(rounds: usize, report: &mut Report) -> Outcome {
    const N: usize = 32_000;
    let (platform, mut lines) = (
        shipped("mirage")?,
        vec![["case", "tasks", "million a second"].map(str::to_owned).to_vec()],
    );
    for routine in factorisations() {
        for (devices, gpus) in [("cores", 0..0), ("cores and GPUs", 0..3)] {
            let context = Context::builder().tile_size(400).gpus(gpus).build_for(&platform)?;
            let simulate = || context.simulate(routine, Precision::F32, N);
            let tasks = simulate().map(|run| run.tasks_on_cores + run.tasks_on_gpus)?;
            let each =
                interleaved(&mut [()], rounds, |()| seconds(|| drop(simulate())))[0] / tasks as f64;
            lines.push(vec![
                format!("{routine} on {devices}"),
                tasks.to_string(),
                format!("{:.2}", 1e-6 / each),
            ]);
            report.add(format!("{routine} task on {devices}"), None, [(OURS, each)]);
        }
    }
    print_table(&lines);
    println!();
    Ok(())
}
