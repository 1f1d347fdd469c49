//! Simulated against measured times, as a user meets them: one calibration, and then ordinary calls.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use tilework::internal::{Machine, Setup};
use tilework::tuning::Options;
use tilework::{Context, ContextBuilder, Precision, Routine};

use crate::Outcome;
use crate::support::calls::Calls;
use crate::support::report::{Report, print_table};
use crate::support::timing::median;

/// After each calibration, the cells take so many turns.
const TURNS: usize = 7;
/// During one, a routine's cells have a turn so often, unless its runs are this small.
const BETWEEN_TURNS: Duration = Duration::from_millis(700);
const SMALL: usize = 500;

struct Cell {
    routine: Routine,
    n: usize,
    settings: ContextBuilder,
    context: Context,
    calls: Calls,
    /// For each calibration.
    simulated: Vec<f64>,
    measured: Vec<Vec<f64>>,
}

impl Cell {
    fn new(routine: Routine, n: usize, tile_size: Option<usize>) -> Outcome<Self> {
        let usual = Context::builder().gpus([]).build()?;
        let plan = usual.plan(routine, Precision::F64, n).plan;
        let settings = Context::builder().tile_size(tile_size.unwrap_or(plan.tile_size));
        let settings = settings.threads(plan.cores).policy(&plan.policy).gpus([]);
        let (context, calls) = (settings.clone().build()?, Calls::new(routine, n));
        Ok(Self { routine, n, settings, context, calls, simulated: vec![], measured: vec![] })
    }

    /// In percent, for each calibration.
    fn errors(&self) -> Vec<f64> {
        let pairs = self.simulated.iter().zip(&self.measured);
        pairs.map(|(&simulated, times)| error(simulated, median(times.clone()))).collect()
    }

    /// The same, had the calls after the last calibration been the prediction. No model can do better.
    fn drifts(&self) -> Vec<f64> {
        let medians = Vec::from_iter(self.measured.iter().cloned().map(median));
        medians.windows(2).map(|pair| error(pair[0], pair[1])).collect()
    }
}

fn error(predicted: f64, measured: f64) -> f64 {
    100.0 * (predicted / measured - 1.0)
}

fn turn<'a>(cells: impl Iterator<Item = &'a mut Cell>, round: usize) {
    cells.for_each(|cell| cell.measured[round].push(cell.calls.turn(&cell.context)));
}

/// If it `is_paired`, the calls are made between the calibration's own runs, so that both see the
/// machine in the same states. What is left is the error of the model.
pub fn run(
    (sizes, tile_size): (&[usize], Option<usize>),
    (calibrations, is_paired): (usize, bool),
    report: &mut Report,
) -> Outcome {
    let cases = Routine::ALL.iter().flat_map(|&routine| sizes.iter().map(move |&n| (routine, n)));
    let cells = cases.map(|(routine, n)| Cell::new(routine, n, tile_size));
    let mut cells = cells.collect::<Outcome<Vec<_>>>()?;
    let mut options = Options::default();
    options.gpus = Some(Vec::new());
    let tuner = Setup { options, ..Setup::default() }.into_tuner(&Machine::detect())?;
    for round in 0..calibrations {
        cells.iter_mut().for_each(|cell| cell.measured.push(Vec::new()));
        let (mut last, mut subject) = (Instant::now(), None);
        let found = tuner.calibrate(|progress| {
            let is_due = subject != Some(progress.routine) || last.elapsed() > BETWEEN_TURNS;
            if is_paired && is_due && progress.n > SMALL && progress.precision == Precision::F64 {
                turn(cells.iter_mut().filter(|cell| cell.routine == progress.routine), round);
                (last, subject) = (Instant::now(), Some(progress.routine));
            }
            ControlFlow::Continue(())
        });
        let platform = found.platform.ok_or("calibration failed")?;
        for cell in &mut cells {
            let simulator = cell.settings.clone().build_for(&platform)?;
            let simulation = simulator.simulate(cell.routine, Precision::F64, cell.n)?;
            cell.simulated.push(simulation.time.as_secs_f64());
        }
        (0..if is_paired { 0 } else { TURNS }).for_each(|_| turn(cells.iter_mut(), round));
    }
    print(&cells, report);
    Ok(())
}

fn print(cells: &[Cell], report: &mut Report) {
    let heading = ["case", "measured", "bias", "error of each calibration"];
    let (mut lines, mut biases) = (vec![heading.map(str::to_owned).to_vec()], Vec::new());
    for cell in cells {
        let (measured, simulated) =
            (median(cell.measured.concat()), median(cell.simulated.clone()));
        let (case, bias) = (format!("{} {}", cell.routine, cell.n), error(simulated, measured));
        report.add(&case, None, [("measured", measured), ("simulated", simulated)]);
        let errors = Vec::from_iter(cell.errors().iter().map(|error| format!("{error:+6.1}%")));
        lines.push(vec![case, format!("{measured:.4} s"), format!("{bias:+.1}%"), errors.join("")]);
        biases.push(bias);
    }
    print_table(&lines);
    for (name, errors) in [
        ("one calibration against its calls", cells.iter().flat_map(Cell::errors).collect()),
        ("earlier calls against those calls", cells.iter().flat_map(Cell::drifts).collect()),
        ("all calibrations against all calls", biases),
    ] {
        let sizes = Vec::from_iter(errors.into_iter().map(f64::abs));
        let Some(worst) = sizes.iter().copied().reduce(f64::max) else { continue };
        println!("{name}: {:.1}% in the median, {worst:.1}% at worst", median(sizes));
    }
    println!();
}
