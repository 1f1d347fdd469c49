//! How right and how fast the simulator is, and how the policies compare on it.

mod cell;
mod generator;
mod policies;
mod random;
mod scaling;
#[path = "../support/mod.rs"]
mod support;

use std::error::Error;
use std::ops::ControlFlow;

use support::arguments::Arguments;
use support::calls::Calls;
use support::platforms::shipped;
use support::report::{OURS, Report, print_table};
use support::timing::{interleaved, median, seconds};
use tilework::internal::{Machine, Setup};
use tilework::tuning::Options;
use tilework::{Context, Precision, Routine};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

#[derive(clap::Args)]
struct Own {
    /// What to measure [default: all]
    #[arg(long, value_delimiter = ',')]
    part: Vec<Part>,
    /// The orders at which simulated and measured times are compared
    #[arg(long, value_delimiter = ',', default_value = "1000,2000,4000,8000")]
    sizes: Vec<usize>,
    /// The seed of the first random machine. Those below 100 are for reports: fit a policy on others
    #[arg(long, default_value_t = 0)]
    first_seed: u32,
    /// How many random machines there are
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
    machines: u32,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    /// Simulated against measured times on this machine
    Accuracy,
    /// Tasks simulated in a second
    Speed,
    /// The policies on machines with GPUs
    Policies,
    /// The policies on random machines, whose kernels' times they misjudge
    Random,
    /// This machine's kernels on 16 and 64 cores
    Scaling,
    /// Its kernels on up to 64 nodes of 16 cores
    Nodes,
}

fn main() -> Outcome {
    let (arguments, mut report) = (Arguments::<Own>::read(), Report::default());
    let is_asked = |part| arguments.own.part.is_empty() || arguments.own.part.contains(&part);
    if is_asked(Part::Accuracy) {
        accuracy(&arguments.own.sizes, arguments.rounds_or(3), &mut report)?;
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
    if is_asked(Part::Scaling) {
        scaling::cores(&mut report)?;
    }
    if is_asked(Part::Nodes) {
        scaling::nodes(&mut report)?;
    }
    report.write_json(arguments.json.as_deref());
    Ok(())
}

/// Each round calibrates a routine for as long as `tilework calibrate` does and then runs it, so
/// that both see the machine at the same speed. Other guests of a host only delay, so on each side
/// the fastest round counts.
fn accuracy(sizes: &[usize], rounds: usize, report: &mut Report) -> Outcome {
    let (context, mut errors) = (Context::builder().gpus([]).build()?, Vec::new());
    let mut lines =
        vec![["case", "nb", "measured", "simulated", "error"].map(str::to_owned).to_vec()];
    for &routine in Routine::ALL {
        let mut options = Options::default();
        (options.routines, options.precisions) = (vec![routine], vec![Precision::F64]);
        options.budget = Some(std::time::Duration::from_secs_f64(5.5));
        let (tuner, mut times) = (
            Setup { options: options.clone(), ..Setup::default() }.into_tuner(&Machine::detect())?,
            vec![[Vec::new(), Vec::new()]; sizes.len()],
        );
        let mut calls: Vec<_> = sizes.iter().map(|&n| Calls::new(routine, n)).collect();
        let plan = |n| context.plan(routine, Precision::F64, n).plan;
        for _ in 0..rounds {
            let platform = tuner
                .calibrate(|_| ControlFlow::Continue(()))
                .platform
                .ok_or("calibration failed")?;
            for ((&n, calls), [measured, simulated]) in sizes.iter().zip(&mut calls).zip(&mut times)
            {
                let plan = plan(n);
                let same = Context::builder()
                    .tile_size(plan.tile_size)
                    .threads(plan.cores)
                    .policy(&plan.policy)
                    .gpus([]);
                measured.push(calls.turn(&context));
                simulated.push(
                    same.build_for(&platform)?
                        .simulate(routine, Precision::F64, n)?
                        .time
                        .as_secs_f64(),
                );
            }
        }
        for (&n, [measured, simulated]) in sizes.iter().zip(
            times
                .into_iter()
                .map(|pair| pair.map(|times| times.into_iter().fold(f64::MAX, f64::min))),
        ) {
            let (case, error) = (format!("{routine} {n}"), 100.0 * (simulated / measured - 1.0));
            report.add(&case, None, [("measured", measured), ("simulated", simulated)]);
            lines.push(vec![
                case,
                plan(n).tile_size.to_string(),
                format!("{measured:.4} s"),
                format!("{simulated:.4} s"),
                format!("{error:+.1}%"),
            ]);
            errors.push(error.abs());
        }
    }
    print_table(&lines);
    println!("median error: {:.1}%\n", median(errors));
    Ok(())
}

/// On mirage, with a matrix that fits in its GPUs.
fn speed(rounds: usize, report: &mut Report) -> Outcome {
    const N: usize = 32_000;
    let (platform, mut lines) = (
        shipped("mirage")?,
        vec![["case", "tasks", "million a second"].map(str::to_owned).to_vec()],
    );
    for &routine in Routine::ALL {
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
