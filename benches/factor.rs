//! Races tilework's factorisations against MKL, OpenBLAS and faer, on all usable cores.
//!
//! A peer's speed depends on its settings, so a tryout first finds its best ones. The finalists
//! then take turns with tilework, and a peer's time is that of its fastest finalist.

mod contenders;
mod support;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use contenders::{Job, Problem, Result, Setup, Task};
use support::arguments::Arguments;
use support::peak;
use support::plot::{Panel, svg};
use support::report::{OURS, Report};
use support::timing::try_interleaved;
use tilework::internal::Machine;
use tilework::{Context, Precision, Triangle};

const ROUNDS: usize = 5;
const BURST: Duration = Duration::from_millis(200);
const TRYOUT_ROUNDS: usize = 3;
const TRYOUT_BURST: Duration = Duration::from_millis(50);
/// Larger sizes share the tryout of this one.
const LARGEST_TRYOUT: usize = 2000;
/// A tryout is short, so this many more setups go on, if they come this close to its winner.
const RUNNERS_UP: usize = 2;
const CLOSE: f64 = 1.15;

/// Races tilework's factorisations against MKL, OpenBLAS and faer
#[derive(clap::Args)]
struct Options {
    /// What is raced
    #[arg(
        long,
        value_name = "LIST",
        value_delimiter = ',',
        default_value = "cholesky,lu,qr,ldl,least-squares,mixed"
    )]
    routine: Vec<Job>,
    /// The types of the entries: f32, f64, c32, c64
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "f64")]
    precision: Vec<Precision>,
    /// The rows of the matrices [default: 500 to 8000, or 1000000 for least squares]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    sizes: Vec<NonZeroUsize>,
    /// Hold every contender to AVX2, and leave out faer, which cannot be held
    #[arg(long)]
    avx2: bool,
    /// Leave out the peers
    #[arg(long)]
    alone: bool,
    /// Draw the rates in this SVG file
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    #[arg(long, hide = true)]
    turn: Option<String>,
}

fn main() -> ExitCode {
    let arguments = Arguments::<Options>::read();
    let result = match &arguments.own.turn {
        Some(turn) => contenders::serve(turn),
        None => run(&arguments),
    };
    if let Err(error) = &result {
        eprintln!("error: {error}");
    }
    ExitCode::from(u8::from(result.is_err()))
}

/// What all the races of a run share.
struct Track {
    context: Context,
    ours: Setup,
    threads: usize,
    is_avx2: bool,
    rounds: usize,
}

fn run(arguments: &Arguments<Options>) -> Result<()> {
    let Options { routine: routines, precision: precisions, sizes, avx2, plot, .. } =
        &arguments.own;
    let (machine, builder) = (Machine::detect(), Context::builder());
    let threads = machine.usable_cores();
    println!("{}, {threads} of {} cores", machine.cpu(), machine.cores());
    let track = Track {
        context: if *avx2 { builder.kernels("avx2") } else { builder }.build()?,
        ours: if *avx2 { Setup::ours().held_to_avx2() } else { Setup::ours() },
        threads,
        is_avx2: *avx2,
        rounds: arguments.rounds_or(ROUNDS),
    };

    let field =
        |setups: Vec<Setup>| working(setups.into_iter().filter(|_| !arguments.own.alone).collect());
    let libraries = field(contenders::peer_setups(threads, *avx2));
    let (mut all, mut panels) = (Report::default(), Vec::new());
    for &job in routines {
        let given: Vec<usize> = sizes.iter().map(|n| n.get()).collect();
        let sizes = if given.is_empty() { job.default_sizes() } else { &given };
        let (peers, suitable) = match job {
            Job::Mixed => (vec![Setup::unmixed()], &[Precision::F64, Precision::C64][..]),
            Job::TileCholesky => {
                (field(contenders::tiled_setups(threads, *avx2)), &[Precision::F64][..])
            }
            _ => (libraries.clone(), Precision::ALL),
        };
        for &precision in precisions.iter().filter(|precision| suitable.contains(precision)) {
            let problems = Vec::from_iter(sizes.iter().map(|&n| Problem { job, precision, n }));
            let (report, peak) = race(&track, &peers, &problems)?;
            println!();
            report.print();
            let title = format!("{} {precision}", job.routine());
            panels.push(Panel { title, lines: report.lines(sizes), peak });
            let largest = problems.into_iter().max_by_key(|problem| problem.n);
            largest.filter(|_| cfg!(target_os = "linux")).map(print_memory).transpose()?;
            all.append(report);
        }
    }
    all.write_json(arguments.json.as_deref());
    plot.iter().try_for_each(|path| Ok(std::fs::write(path, svg(&panels))?))
}

/// Prints what each setup turns out to be, and keeps those that run and differ.
fn working(mut setups: Vec<Setup>) -> Vec<Setup> {
    let problem = Problem { job: Job::Cholesky, precision: Precision::F64, n: 300 };
    let mut seen = Vec::new();
    setups.retain(|setup| match setup.run(problem, Task::Time(Duration::ZERO)) {
        Ok(outcome) => {
            let line = format!("{setup}: {}", outcome.description);
            let is_new = !seen.contains(&line);
            if is_new {
                println!("{line}");
                seen.push(line);
            }
            is_new
        }
        Err(error) => {
            println!("skipped: {error}");
            false
        }
    });
    setups
}

/// A setup's median time, and its own account of what ran.
#[derive(Clone)]
struct Timed {
    setup: Setup,
    seconds: f64,
    description: String,
}

/// Times the setups in turns, and ranks them, the fastest first.
fn rank(
    setups: Vec<Setup>,
    problem: Problem,
    rounds: usize,
    burst: Duration,
) -> Result<Vec<Timed>> {
    let mut entrants: Vec<_> = setups.into_iter().map(|setup| (setup, String::new())).collect();
    let times = try_interleaved(&mut entrants, rounds, |(setup, description)| {
        let outcome = setup.run(problem, Task::Time(burst))?;
        *description = outcome.description;
        Result::Ok(outcome.figure)
    })?;
    let timed = |((setup, description), seconds)| Timed { setup, seconds, description };
    let mut ranking: Vec<_> = entrants.into_iter().zip(times).map(timed).collect();
    ranking.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    Ok(ranking)
}

/// Each peer's best setup, and the runners-up.
fn tryout(peers: &[Setup], problem: Problem) -> Result<Vec<Setup>> {
    let setups = peers.iter().flat_map(|setup| setup.variants(problem)).collect();
    let rounds = if problem.order() > LARGEST_TRYOUT { 1 } else { TRYOUT_ROUNDS };
    let (mut finalists, mut places) = (Vec::<Timed>::new(), RUNNERS_UP);
    for next in rank(setups, problem, rounds, TRYOUT_BURST)? {
        if finalists.iter().all(|other| other.setup.name() != next.setup.name()) {
            finalists.push(next);
        } else if places > 0 && next.seconds <= CLOSE * finalists[0].seconds {
            places -= 1;
            finalists.push(next);
        }
    }
    Ok(finalists.into_iter().map(|finalist| finalist.setup).collect())
}

/// Also gives the FMA peak in GF/s, if it is known.
fn race(track: &Track, peers: &[Setup], problems: &[Problem]) -> Result<(Report, Option<f64>)> {
    let mut names = vec![OURS];
    names.extend(peers.iter().map(Setup::name));
    names.dedup();

    let (mut report, mut highest) = (Report::default(), None);
    let (mut tried, mut finalists) = (None, Vec::new());
    for &problem in problems {
        let case = problem.to_string();
        println!("\n{case}");
        print_plan(&track.context, problem);

        // The best tile size is another at each order.
        let smaller = if problem.job == Job::TileCholesky {
            problem
        } else {
            problem.at_most(LARGEST_TRYOUT)
        };
        if tried.replace(smaller) != Some(smaller) {
            finalists = tryout(peers, smaller)?;
        }
        let entrants = [track.ours.clone()].into_iter().chain(finalists.iter().cloned()).collect();
        let before = track.peak(problem.precision);
        let ranking = rank(entrants, problem, track.rounds, BURST)?;
        let best = |name: &&str| ranking.iter().find(|timed| timed.setup.name() == *name);
        let bests: Vec<_> = names.iter().filter_map(best).collect();
        for Timed { setup, description, .. } in &bests[1..] {
            let upper = if setup.triangle == Triangle::Upper { "upper triangle, " } else { "" };
            println!("  {setup}: {upper}{description}");
        }
        if let Some(peak) = before.zip(track.peak(problem.precision)).map(|(a, b)| a.max(b)) {
            let percent = 100.0 * problem.flops() / bests[0].seconds / 1e9 / peak;
            println!("  {OURS} reaches {percent:.1}% of the FMA peak, {peak:.1} GF/s");
            highest = Some(peak.max(highest.unwrap_or(0.0)));
        }
        let times = bests.iter().map(|best| (best.setup.name(), best.seconds));
        report.add(case, Some(problem.flops()), times);
    }
    Ok((report, highest))
}

impl Track {
    /// In GF/s.
    fn peak(&self, precision: Precision) -> Option<f64> {
        let real_bytes = precision.bytes() as f64 / tilework_models::flop_weight(precision).sqrt();
        Some(peak::flops_per_second(self.threads, self.is_avx2)? * 8.0 / real_bytes / 1e9)
    }
}

fn print_plan(context: &Context, problem: Problem) {
    let choice = context.plan(problem.job.routine(), problem.precision, problem.order());
    let tilework::Plan { tile_size: nb, cores, policy, kernels, .. } = &choice.plan;
    println!("  {OURS}: nb {nb} ({}), {kernels} kernels, {policy}, {cores} threads", choice.source);
    choice.notes.iter().for_each(|note| println!("    note: {note}"));
}

fn print_memory(problem: Problem) -> Result<()> {
    let Problem { precision, n, .. } = problem;
    let extra = Setup::ours().run(problem, Task::Memory)?.figure;
    let percent = 100.0 * extra / (n * problem.cols() * precision.bytes()) as f64;
    let mebibytes = extra / f64::from(1 << 20);
    println!("extra memory of {OURS} at n = {n}: {mebibytes:.1} MiB, {percent:.1}% of the matrix");
    Ok(())
}
