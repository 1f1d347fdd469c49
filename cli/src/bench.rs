//! What a timed run is, on one machine and on many.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use tilework::tuning::Choice;
use tilework_testing::RESIDUAL_BOUND;

use crate::Failure;
use crate::overrides::Overrides;
use crate::problem::Problem;
use crate::report::Report;

/// Without `--repeats`, runs go on for this long, within these counts.
const SECONDS_TO_FILL: f64 = 0.5;
const FEWEST_RUNS: usize = 5;
const MOST_RUNS: usize = 1001;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    pub problem: Problem,
    #[command(flatten)]
    pub overrides: Overrides,
    /// The timed runs after the warm-up [default: at least 5, more if they are short]
    #[arg(long, value_name = "R")]
    repeats: Option<NonZeroUsize>,
    /// Record one more run, for Perfetto, or as a graph if the name ends in .dot
    #[arg(long, value_name = "FILE")]
    pub trace: Option<PathBuf>,
}

impl Options {
    /// Warms up, and gives the seconds of each later run.
    pub fn times(
        &self,
        mut run: impl FnMut() -> Result<f64, Failure>,
    ) -> Result<Vec<f64>, Failure> {
        run()?;
        let mut times = Vec::new();
        while match self.repeats {
            Some(repeats) => times.len() < repeats.get(),
            None if times.len() < FEWEST_RUNS => true,
            None => times.len() < MOST_RUNS && times.iter().sum::<f64>() < SECONDS_TO_FILL,
        } {
            times.push(run()?);
        }
        Ok(times)
    }

    /// `tasks` are those that all runs had, the warm-up included, and how many of them on GPUs.
    pub fn report(
        &self,
        choice: &Choice,
        mut times: Vec<f64>,
        residual: f64,
        tasks: [u64; 2],
    ) -> Result<Report, Failure> {
        if residual.is_nan() || residual >= RESIDUAL_BOUND {
            return Err(Failure::data(format!(
                "the factor is wrong: its scaled residual is {residual:.2e}, not under {RESIDUAL_BOUND}"
            )));
        }
        // A policy learns as it goes, so these are means.
        let [all, on_gpus] = tasks.map(|tasks| tasks.div_ceil(times.len() as u64 + 1));
        times.sort_by(f64::total_cmp);
        let seconds = times[(times.len() - 1) / 2].midpoint(times[times.len() / 2]);
        let (Problem { n, routine, precision }, mut report) = (self.problem, self.problem.report());
        report.plan(&choice.plan);
        report.field("source", choice.source.name());
        report.field("runs", times.len());
        report.figure("seconds", seconds);
        report.figure("gflops", routine.flops(precision, n) / 1e9 / seconds.max(1e-9));
        report.figure("residual", residual);
        report.tasks(all - on_gpus, on_gpus);
        report.list("notes", &choice.notes);
        Ok(report)
    }
}
