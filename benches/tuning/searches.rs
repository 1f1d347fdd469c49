//! Running the five strategies, and the table that compares them.

use std::ops::ControlFlow;
use std::time::Duration;

use tempfile::TempDir;
use tilework::internal::{Machine, Setup};
use tilework::tuning::{Options, Strategy, Table};
use tilework::{Context, ContextBuilder, Precision};

use crate::support::report::{Report, print_table};
use crate::{Outcome, Own};

/// `auto` gets this part of the time that S1 took.
const AUTO_SHARE: f64 = 1.0 / 20.0;

pub struct Tuned {
    pub table: Table,
    folder: TempDir,
}

impl Tuned {
    pub fn new(setup: &Setup) -> Outcome<Self> {
        let (options, folder) = (&setup.options, tempfile::tempdir()?);
        eprintln!("searching with {}", options.strategy);
        let tuner = setup.clone().into_tuner(&Machine::detect())?;
        let mut outcome = tuner.run(|_| ControlFlow::Continue(()));
        outcome.save(folder.path().join("tuning.json"))?;
        let table = outcome
            .tables
            .pop()
            .ok_or_else(|| format!("{} stopped early: {:?}", options.strategy, outcome.stop))?;
        Ok(Self { table, folder })
    }

    /// For a context whose calls follow the table.
    pub fn builder(&self) -> ContextBuilder {
        Context::builder().tuning(self.folder.path().join("tuning.json"))
    }
}

pub fn setup(own: &Own, precision: Precision) -> Setup {
    let mut options = Options::default();
    (options.routines, options.precisions) = (vec![own.routine], vec![precision]);
    (options.sizes, options.tile_sizes) = (own.sizes.clone(), own.tile_sizes.clone());
    // The searches themselves are compared.
    options.raw = true;
    Setup { options, ..Setup::default() }
}

pub fn every_strategy(mut setup: Setup) -> Outcome<Vec<Tuned>> {
    let mut all: Vec<Tuned> = Vec::new();
    for strategy in [Strategy::S1, Strategy::S2, Strategy::S3, Strategy::S4, Strategy::Auto] {
        setup.options.strategy = strategy;
        setup.options.budget = (strategy == Strategy::Auto)
            .then(|| Duration::from_secs_f64(AUTO_SHARE * all[0].table.seconds));
        all.push(Tuned::new(&setup)?);
    }
    Ok(all)
}

/// Tile sizes 4% apart, from half the least of `around` to twice the greatest.
pub fn fine_sweep(n: usize, around: &[usize]) -> Vec<usize> {
    let (least, most) = around.iter().fold((n, 0), |ends, &nb| (ends.0.min(nb), ends.1.max(nb)));
    let next = |&nb: &usize| Some((nb + nb / 25).next_multiple_of(8).max(nb + 8));
    std::iter::successors(Some((least / 2).next_multiple_of(8)), next)
        .take_while(|&nb| nb <= 2 * most && nb < n)
        .collect()
}

/// One size that no search has tuned.
pub struct Evaluation {
    pub n: usize,
    /// The sweep's best tile size, and its seconds.
    pub best: (usize, f64),
    /// Each strategy's tile size, and the part of the best rate that it loses.
    pub choices: Vec<(usize, f64)>,
}

pub fn show(place: &str, tuned: &[Tuned], evaluations: &[Evaluation], report: &mut Report) {
    let names = || tuned.iter().map(|tuned| tuned.table.strategy.as_str());
    let line = |first: [&str; 2], cell: &dyn Fn(usize) -> String| {
        first.map(str::to_owned).into_iter().chain((0..tuned.len()).map(cell)).collect()
    };
    let mut lines: Vec<Vec<String>> =
        vec![line([place, "sweep"], &|index| tuned[index].table.strategy.clone())];
    for &n in tuned[0].table.points.iter().map(|point| &point.n) {
        let chosen = |index: usize| tuned[index].table.points.iter().find(|point| point.n == n);
        lines.push(line([&format!("nb at {n}"), ""], &|index| {
            chosen(index).map_or("-".into(), |point| point.plan.tile_size.to_string())
        }));
    }
    lines.push(line(["search", ""], &|index| format!("{:.1} s", tuned[index].table.seconds)));
    report.add(
        format!("{place} search"),
        None,
        names().zip(tuned.iter().map(|tuned| tuned.table.seconds)),
    );
    for Evaluation { n, best, choices } in evaluations {
        let cell =
            |index: usize| format!("{} {:+5.1}%", choices[index].0, 100.0 * choices[index].1);
        lines.push(line([&format!("nb, loss at {n}"), &best.0.to_string()], &cell));
        let times = choices.iter().map(|choice| best.1 / (1.0 - choice.1));
        report.add(format!("{place} {n}"), None, names().zip(times).chain([("sweep", best.1)]));
    }
    let losses = |index: usize| {
        evaluations.iter().map(move |evaluation| 100.0 * evaluation.choices[index].1)
    };
    lines.push(line(["mean loss", ""], &|index| {
        format!("{:+.1}%", losses(index).sum::<f64>() / evaluations.len() as f64)
    }));
    lines.push(line(["worst loss", ""], &|index| {
        format!("{:+.1}%", losses(index).fold(f64::MIN, f64::max))
    }));
    print_table(&lines);
    println!();
}
