//! Divide and conquer with no cut-off in its source: tuned, untuned, and on rayon.
//!
//! The programs are those of Iwasaki and Taura. Every contender runs the same recursion, and every
//! result is checked.

mod arrays;
mod counting;
mod solver;
#[allow(unsafe_code)]
mod stencils;
#[path = "../support/mod.rs"]
mod support;
mod trees;

use std::time::Duration;

use solver::Solver;
use support::arguments::Arguments;
use support::report::{OURS, Report, print_table};
use support::timing::{interleaved, seconds};
use tilework::Context;
use tilework::runtime::Threshold::{Depth, Height};
use tilework::runtime::{CutOff, Grain, Leaf};

/// A recursion with its data.
trait Program {
    /// Spoils the result of the last run.
    fn reset(&mut self);
    fn run(&mut self, solver: &Solver<'_>);
    /// After one run since `reset`.
    fn is_right(&self) -> bool;
}

type Maker = fn() -> Box<dyn Program>;

const PROGRAMS: [(&str, Maker); 11] = [
    ("fib", counting::fib),
    ("nqueens", counting::nqueens),
    ("nbody", arrays::nbody),
    ("vecadd", arrays::vecadd),
    ("heat2d", stencils::heat2d),
    ("heat3d", stencils::heat3d),
    ("gaussian", stencils::gaussian),
    ("matmul", arrays::matmul),
    ("treeadd", trees::treeadd),
    ("treesum", trees::treesum),
    ("uts", counting::uts),
];
const CONTENDERS: [&str; 5] = [OURS, "rayon-tuned", "dynamic", "no-cutoff", "rayon"];

#[derive(clap::Args)]
struct Options {
    /// Only these programs
    #[arg(long, value_delimiter = ',')]
    programs: Vec<String>,
}

fn turn(program: &mut dyn Program, solver: &Solver<'_>) -> f64 {
    program.reset();
    // The last contender's threads stop spinning.
    std::thread::sleep(Duration::from_millis(1));
    let time = seconds(|| program.run(solver));
    assert!(program.is_right(), "a result is wrong");
    time
}

/// The best of every cut-off from the root down, until they have become twice as slow.
fn sweep<'a>(program: &mut dyn Program, pool: &'a rayon::ThreadPool, tuned: CutOff) -> Solver<'a> {
    let (mut timed, mut least) = (Vec::new(), f64::INFINITY);
    let thresholds = match tuned.serial {
        Height(own) => Vec::from_iter((0..own + 24).rev().map(Height)),
        _ => Vec::from_iter((0..24).map(Depth)),
    };
    for serial in thresholds {
        let mut cut_off = tuned;
        cut_off.serial = serial;
        let solver = Solver::Rayon(pool, cut_off);
        let time = turn(program, &solver);
        least = least.min(time);
        timed.push((solver, time));
        if timed.iter().rev().take(2).all(|(_, time)| *time > 2.2 * least) {
            break;
        }
    }
    timed.sort_by(|a, b| a.1.total_cmp(&b.1));
    let mut finalists = Vec::from_iter(timed.into_iter().take(5).map(|(solver, _)| solver));
    let times = interleaved(&mut finalists, 5, |solver| turn(program, solver));
    finalists.into_iter().zip(times).min_by(|a, b| a.1.total_cmp(&b.1)).expect("there are five").0
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments = Arguments::<Options>::read();
    let file = tempfile::NamedTempFile::new()?;
    let context = Context::builder().tuning(file.path()).build()?;
    let runtime = context.runtime();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(runtime.workers()).build()?;
    let never = CutOff::new(Depth(u32::MAX), Leaf::Plain);
    let (mut report, mut logarithms) = (Report::default(), Vec::new());
    let mut choices =
        vec![["program", "search, in tuned runs", "choice"].map(String::from).to_vec()];
    let only = &arguments.own.programs;
    for (name, make) in PROGRAMS.iter().filter(|it| only.is_empty() || only.contains(&it.0.into()))
    {
        eprintln!("{name}");
        let program = &mut *make();
        let tuned = context.tune(name, |grain| program.run(&Solver::Ours(grain.clone())))?;
        // Where the dynamic cut-off has won, rayon's sweep has the plain leaves that it uses.
        let leaves = tuned.granularity.cut_off.unwrap_or(CutOff::new(Depth(0), Leaf::Plain));
        let mut quick = [
            Solver::Ours(context.grain(name)),
            sweep(program, &pool, leaves),
            Solver::Ours(Grain::untuned(runtime)),
        ];
        let mut times = interleaved(&mut quick, arguments.rounds_or(21), |it| turn(program, it));
        let slow = [Solver::Ours(Grain::new(runtime, never)), Solver::Rayon(&pool, never)];
        times.extend(slow.iter().map(|solver| turn(program, solver)));
        let search = tuned.search_seconds / times[0];
        choices.push(vec![name.to_string(), format!("{search:.0}"), tuned.granularity.to_string()]);
        logarithms.push(Vec::from_iter(times.iter().map(|time| (time / times[0]).ln())));
        report.add(name, None, CONTENDERS.into_iter().zip(times));
    }
    println!("{} workers", runtime.workers());
    report.print();
    for (index, name) in CONTENDERS.iter().enumerate().skip(1) {
        let mean = logarithms.iter().map(|row| row[index]).sum::<f64>() / logarithms.len() as f64;
        println!("geometric mean of the ratios to {name}: {:.3}×", mean.exp());
    }
    print_table(&choices);
    report.write_json(arguments.json.as_deref());
    Ok(())
}
