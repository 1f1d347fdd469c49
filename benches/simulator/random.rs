//! The policies on random machines, whose kernels' times are 10% off from what the policies expect.

use std::ops::Range;

use tilework::runtime::PolicyChoice;

use crate::Outcome;
use crate::cell::{Cell, ROUTINES, geometric_mean};
use crate::generator;
use crate::support::report::{Report, print_table};

const TILES: [usize; 3] = [10, 16, 24];
/// A policy that takes at most this many times as long as the best is as good.
const CLOSE: f64 = 1.03;

pub fn run(seeds: Range<u64>, report: &mut Report) -> Outcome {
    let mut cells = Vec::new();
    for seed in seeds {
        let node = generator::node(seed);
        for (routine, tiles) in ROUTINES.into_iter().flat_map(|it| TILES.map(|tiles| (it, tiles))) {
            let cell = Cell::simulate(&node, routine, tiles, PolicyChoice::built_in())?;
            report.add(format!("{routine} {tiles} on machine {seed}"), None, cell.0.clone());
            cells.push((routine, tiles, cell));
        }
    }
    let heading = ["the default", "over dmda", "over the best other", "within 3%", "at worst"];
    let mut lines = vec![heading.map(str::to_owned).to_vec()];
    for routine in ROUTINES {
        let of_routine = cells.iter().filter(|cell| cell.0 == routine);
        for tiles in TILES {
            let of_size = of_routine.clone().filter(|cell| cell.1 == tiles);
            lines.push(line(format!("{routine}, {tiles} tiles"), of_size.map(|cell| &cell.2)));
        }
        lines.push(line(routine.to_string(), of_routine.map(|cell| &cell.2)));
    }
    lines.push(line("all".to_owned(), cells.iter().map(|cell| &cell.2)));
    print_table(&lines);
    println!();
    Ok(())
}

fn line<'a>(name: String, cells: impl Iterator<Item = &'a Cell>) -> Vec<String> {
    let (over_dmda, over_best): (Vec<f64>, Vec<f64>) =
        cells.map(|cell| (cell.over_dmda(), cell.over_best())).unzip();
    let close = over_best.iter().filter(|&ratio| ratio * CLOSE >= 1.0).count();
    vec![
        name,
        format!("{:.3}×", geometric_mean(over_dmda.into_iter())),
        format!("{:.3}×", geometric_mean(over_best.iter().copied())),
        format!("{:.1}%", 100.0 * close as f64 / over_best.len() as f64),
        format!("{:.3}×", over_best.into_iter().fold(f64::INFINITY, f64::min)),
    ]
}
