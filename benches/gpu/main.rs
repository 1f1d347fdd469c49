//! Races tilework on GPUs against cuSOLVER and against its own cores, in `f64`, from pageable host
//! memory to the same.

mod contender;
#[allow(unsafe_code)]
mod cusolver;
mod problem;
mod race;
#[path = "../support/mod.rs"]
mod support;

use std::num::NonZeroUsize;
use std::process::ExitCode;

use contender::{Contender, Tilework};
use cusolver::Cusolver;
use problem::Problem;
use race::Track;
use support::arguments::Arguments;
use support::report::{OURS, Report};
use tilework::{Context, Precision, Routine};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const SIZES: &[usize] = &[32768];
const CPU_SIZES: &[usize] = &[500, 1000, 2000, 4000];
const SWEEP_SIZES: &[usize] = &[16384];
/// The tile sizes of a sweep, in halves of the default one.
const SWEEP_HALVES: [usize; 5] = [2, 1, 3, 4, 6];

/// Races tilework on GPUs against cuSOLVER and against its own cores
#[derive(clap::Args)]
struct Options {
    /// What is raced
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "cholesky,lu,qr")]
    routine: Vec<Routine>,
    /// The orders raced against cuSOLVER [default: 32768], or swept [default: 16384]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    sizes: Vec<NonZeroUsize>,
    /// The orders raced against the plan with no GPU [default: 500 to 4000]. Either list turns
    /// the other's default off
    #[arg(long, value_name = "LIST", value_delimiter = ',', conflicts_with = "sweep")]
    cpu_sizes: Vec<NonZeroUsize>,
    /// Try tile sizes around the default one instead, with cores and on GPUs alone
    #[arg(long)]
    sweep: bool,
}

impl Options {
    /// Each routine at the `given` orders, or at the `default` ones if no list was given.
    fn cases(&self, given: &[NonZeroUsize], default: &[usize]) -> Vec<(Routine, usize)> {
        let mut sizes: Vec<_> = given.iter().map(|n| n.get()).collect();
        if self.sizes.is_empty() && self.cpu_sizes.is_empty() {
            sizes.extend(default);
        }
        sizes.iter().flat_map(|&n| self.routine.iter().map(move |&routine| (routine, n))).collect()
    }
}

struct Bench {
    arguments: Arguments<Options>,
    report: Report,
}

fn main() -> ExitCode {
    let result = Bench { arguments: Arguments::read(), report: Report::default() }.run();
    if let Err(error) = &result {
        eprintln!("error: {error}");
    }
    ExitCode::from(u8::from(result.is_err()))
}

impl Bench {
    fn run(&mut self) -> Result {
        let default = Context::builder().build()?;
        let survey = default.survey_gpus();
        if let Some(problem) = &survey.problem {
            println!("there is no GPU to measure: {problem}");
            return Ok(());
        }
        let result =
            if self.arguments.own.sweep { self.sweep(&default) } else { self.compare(&default) };
        println!();
        survey.gpus.iter().for_each(|gpu| println!("GPU {}: {}", gpu.number(), gpu.name()));
        survey.warnings.iter().for_each(|warning| println!("warning: {warning}"));
        self.report.print();
        result
    }

    /// Races the default plan against cuSOLVER, and then against the plan with no GPU.
    fn compare(&mut self, default: &Context) -> Result {
        let own = &self.arguments.own;
        let (large, small) = (own.cases(&own.sizes, SIZES), own.cases(&own.cpu_sizes, CPU_SIZES));
        for (routine, n) in large {
            let mut track = Track::new(Problem::new(routine, n)?)?;
            let mut peer = Cusolver::new(default.survey_gpus().gpu(0)?, routine, n)?;
            let mut ours = Tilework::new(default, routine, n);
            self.race(&mut track, "", [(OURS, &mut ours), ("cusolver", &mut peer)])?;
        }
        let cores = Context::builder().gpus([]).build()?;
        for (routine, n) in small {
            let mut track = Track::new(Problem::new(routine, n)?)?;
            let [mut ours, mut peer] = [default, &cores].map(|it| Tilework::new(it, routine, n));
            self.race(&mut track, "", [(OURS, &mut ours), ("tilework-cpu", &mut peer)])?;
        }
        Ok(())
    }

    /// Races `dmdas` on cores and GPUs against the GPUs alone, at each tile size.
    fn sweep(&mut self, default: &Context) -> Result {
        let builder = Context::builder().gpus(0..default.survey_gpus().gpus.len()).policy("dmdas");
        for (routine, n) in self.arguments.own.cases(&self.arguments.own.sizes, SWEEP_SIZES) {
            let mut track = Track::new(Problem::new(routine, n)?)?;
            let usual = builder.clone().build()?.plan(routine, Precision::F64, n).plan.tile_size;
            for nb in SWEEP_HALVES.map(|halves| (usual * halves).div_ceil(2)) {
                let tiled = builder.clone().tile_size(nb);
                let contexts = [tiled.clone().build()?, tiled.threads(0).build()?];
                let [mut both, mut alone] =
                    contexts.each_ref().map(|context| Tilework::new(context, routine, n));
                let label = format!(" nb={nb}{}", if nb == usual { " (default)" } else { "" });
                self.race(&mut track, &label, [(OURS, &mut both), ("tilework-gpu", &mut alone)])?;
            }
        }
        Ok(())
    }

    /// Saves the times after every case, so that a later one that hangs does not lose them.
    fn race(
        &mut self,
        track: &mut Track,
        label: &str,
        contenders: [(&str, &mut dyn Contender); 2],
    ) -> Result {
        let (routine, n) = (track.problem.routine, track.problem.order());
        let case = format!("{routine} f64 n={n}{label}");
        // Short runs are noisier, and cheaper.
        let rounds = self.arguments.rounds_or((44_000 / n).clamp(3, 51));
        println!("{case}");
        let times = track.race(contenders, rounds).map_err(|error| format!("{case}: {error}"))?;
        self.report.add(case, Some(routine.flops(Precision::F64, n)), times);
        self.report.write_json(self.arguments.json.as_deref());
        Ok(())
    }
}
