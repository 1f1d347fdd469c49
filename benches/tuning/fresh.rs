//! Tunings against each other, in runs that none of them has seen.

use std::ops::{ControlFlow, Deref, RangeInclusive};
use std::time::Instant;

use tempfile::TempDir;
use tilework::internal::{self, Dimensions, Machine, Setup, plan_for};
use tilework::tuning::Outcome as Tuning;
use tilework::{Context, ContextBuilder, Element, Matrix, Op, Precision, Routine, c32, c64};
use tilework_linalg::Description;

use crate::Outcome;
use crate::support::timing::{median, seconds};

/// A turn repeats a short call for this long, after one that warms up.
const TURN_SECONDS: f64 = 0.003;

/// A default run, but for what `setup` says, and its seconds.
pub fn tune(setup: Setup) -> Outcome<(Tuning, f64)> {
    let (tuner, start) = (setup.into_tuner(&Machine::detect())?, Instant::now());
    Ok((tuner.run(|_| ControlFlow::Continue(())), start.elapsed().as_secs_f64()))
}

/// Calls that follow a tuning, or none.
pub struct Contender {
    context: Context,
    builder: ContextBuilder,
    _folder: Option<TempDir>,
}

impl Contender {
    pub fn tuned(tuning: &Tuning) -> Outcome<Self> {
        let folder = TempDir::new()?;
        let path = folder.path().join("tuning.json");
        tuning.save(&path)?;
        let builder = Context::builder().tuning(path).gpus([]);
        Ok(Self { context: builder.clone().build()?, builder, _folder: Some(folder) })
    }

    pub fn untuned() -> Outcome<Self> {
        let builder = Context::builder().gpus([]);
        let context = builder.clone().build()?;
        let source = context.plan(Routine::Lu, Precision::F64, 1000).source;
        if source != tilework::tuning::Source::Default {
            return Err(
                "an installed tuning is in the way; set XDG_CONFIG_HOME to an empty folder".into(),
            );
        }
        Ok(Self { context, builder, _folder: None })
    }
}

impl Deref for Contender {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}

/// Calls whose rows, columns and vectors are drawn from ranges. A square one stays square.
#[derive(Clone)]
pub struct Cell {
    pub routine: Routine,
    pub precision: Precision,
    pub size: Dimensions,
    pub ranges: [RangeInclusive<usize>; 3],
}

impl Cell {
    pub fn of(routine: Routine, precision: Precision, size: Dimensions) -> Self {
        Self {
            routine,
            precision,
            size,
            ranges: [size.rows, size.cols, size.vectors].map(|it| it..=it),
        }
    }

    pub fn name(&self) -> String {
        format!("{} {} {}", self.routine, self.precision, self.size)
    }

    /// Its plan in a context, briefly.
    pub fn plan(&self, context: &Context) -> String {
        let plan = plan_for(context, self.routine, self.precision, self.size).plan;
        let blocking = serde_json::json!(plan.blocking).to_string().replace(['{', '}', '"'], "");
        format!("nb {}, {} cores, {} {blocking}", plan.tile_size, plan.cores, plan.policy)
    }

    /// Whether two contexts would run its call in different ways.
    pub fn differs(&self, contexts: [&Context; 2]) -> bool {
        let [a, b] = contexts.map(|context| {
            let mut plan = plan_for(context, self.routine, self.precision, self.size).plan;
            plan.tile_size =
                if self.size.is_solve() { 0 } else { plan.tile_size.min(self.size.long()) };
            plan
        });
        a != b
    }

    fn draw(&self, rng: &mut fastrand::Rng) -> Dimensions {
        let [rows, cols, vectors] = self.ranges.clone().map(|range| {
            let (least, most) = range.into_inner();
            (least as f64 * (most.max(1) as f64 / least.max(1) as f64).powf(rng.f64())).round()
                as usize
        });
        Dimensions {
            rows,
            cols: if self.size.rows == self.size.cols { rows } else { cols },
            vectors,
        }
    }
}

/// A context's rate over the first one's, less 1, and the half width of its 95% interval.
#[derive(Clone, Copy)]
pub struct Lead(pub f64, pub f64);

impl std::fmt::Display for Lead {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:+.1}% ± {:.1}", 100.0 * self.0, 100.0 * self.1)
    }
}

/// For each cell, the lead of every contender after the first. Each round visits all the cells, with new
/// operands, and runs the contenders there forwards and backwards. It also has new contexts, since where
/// one's buffers happen to lie moves its times by some percent.
pub fn compare(cells: &[Cell], contenders: &[&Contender], rounds: usize) -> Vec<Vec<Lead>> {
    let mut rng = fastrand::Rng::new();
    let mut leads = vec![vec![Vec::new(); contenders.len() - 1]; cells.len()];
    for round in 0..rounds {
        let renew = |it: &&Contender| it.builder.clone().build().expect("it was built before");
        let contexts = &Vec::from_iter(contenders.iter().map(renew));
        for (cell, leads) in cells.iter().zip(&mut leads) {
            let visit =
                [visit::<f32>, visit::<f64>, visit::<c32>, visit::<c64>][cell.precision as usize];
            let logs = visit(cell.routine, cell.draw(&mut rng), contexts, round);
            leads.iter_mut().zip(&logs[1..]).for_each(|(leads, log)| leads.push(logs[0] - log));
        }
    }
    leads.into_iter().map(|cell| cell.into_iter().map(summarise).collect()).collect()
}

/// By the mean without the top and bottom tenths, and Tukey's interval for it.
fn summarise(mut logs: Vec<f64>) -> Lead {
    logs.sort_by(f64::total_cmp);
    let (count, cut) = (logs.len(), logs.len() / 10);
    let kept = &logs[cut..count - cut];
    let mean = kept.iter().sum::<f64>() / kept.len() as f64;
    let squares = logs.iter().map(|log| (log.clamp(kept[0], kept[kept.len() - 1]) - mean).powi(2));
    let freedom = (kept.len() - 1).max(1) as f64;
    let error = (squares.sum::<f64>() / (kept.len() as f64 * freedom)).sqrt();
    Lead(mean.exp_m1(), mean.exp() * error * (1.96 + 2.6 / freedom))
}

/// The mean logarithm of each context's time.
fn visit<T: Element>(
    routine: Routine,
    size: Dimensions,
    contexts: &[Context],
    first: usize,
) -> Vec<f64> {
    let (description, Dimensions { rows, cols, vectors }) = (Description::of(routine), size);
    let original = Matrix::<T>::from_fn(rows, cols, |i, j| description.test_entry(cols, i, j));
    let (mut a, mut b) = (original.clone(), Matrix::<T>::zeros(rows, vectors));
    let mut turn = |context: &Context| {
        let mut times = Vec::new();
        let is_over = |times: &[f64]| {
            times.iter().sum::<f64>() > TURN_SECONDS
                && (times.len() > 1 || times[0] > 5.0 * TURN_SECONDS)
        };
        while !is_over(&times) {
            a.as_mut_slice().copy_from_slice(original.as_slice());
            let start = Instant::now();
            let factors =
                internal::factor(context, description.form(), &mut a).expect("the matrix suits");
            if !size.is_solve() {
                times.push(start.elapsed().as_secs_f64());
            }
            while size.is_solve() && !is_over(&times) {
                b.as_mut_slice().fill(T::one());
                times.push(seconds(|| {
                    factors.factors().solve(Op::NONE, b.view_mut()).expect("it fits")
                }));
            }
        }
        median(times.split_off(usize::from(times.len() > 1))).ln()
    };
    let mut logs = vec![0.0; contexts.len()];
    let order = (first..first + contexts.len()).map(|place| place % contexts.len());
    order.clone().chain(order.rev()).for_each(|index| logs[index] += turn(&contexts[index]) / 2.0);
    logs
}
