//! A Gantt chart of one factorisation: a real one on this machine, and else a simulated one.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde::Deserialize;
use tilework::{Matrix, Precision, Routine};
use tilework_cli::{Failure, devices};

use super::Subject;
use super::chart::{label, round_steps};
use super::html::{colour, heading, legend, text};

const TITLE: &str = "A run";
/// The orders to choose from, and the most tiles a side whose tasks can still be told apart.
const ORDERS: [usize; 7] = [16000, 8000, 4000, 2000, 1000, 500, 250];
const MOST_TILES: usize = 20;
const LARGEST_REAL: usize = 4000;

/// The file that a context records a trace in.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Recording {
    trace_events: Vec<Event>,
}

#[derive(Deserialize)]
#[serde(tag = "ph")]
enum Event {
    #[serde(rename = "M")]
    Track { tid: usize, args: Named },
    #[serde(rename = "X")]
    Task { tid: usize, name: String, ts: f64, dur: f64 },
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

pub fn section(subject: &Subject) -> Result<String, Failure> {
    let (folder, routine) = (tempfile::tempdir()?, Routine::Cholesky);
    let path = folder.path().join("trace.json");
    let builder = subject.builder().trace(&path);
    let choose = |most: usize, plan: &dyn Fn(usize) -> tilework::Plan| {
        let mut plans = ORDERS.into_iter().filter(|&n| n <= most).map(|n| (n, plan(n)));
        plans.find(|(n, plan)| n.div_ceil(plan.tile_size) <= MOST_TILES)
    };
    let (kind, precision, found) = if subject.is_here {
        let context = builder.build()?;
        let found = choose(LARGEST_REAL, &|n| context.plan(routine, Precision::F64, n).plan);
        // The first call starts the workers.
        for (n, _) in [&found, &found].into_iter().flatten() {
            context.cholesky(Matrix::<f64>::from_fn(*n, *n, |i, j| (i.min(j) + 1) as f64))?;
        }
        ("run just now", Precision::F64, found)
    } else if let Some(platform) = &subject.platform {
        let precision = subject
            .tables
            .iter()
            .find(|table| table.routine == routine)
            .map_or(Precision::F64, |table| table.precision);
        let context = builder.build_for(platform)?;
        let found = choose(usize::MAX, &|n| context.plan(routine, precision, n).plan);
        found.iter().try_for_each(|(n, _)| context.simulate(routine, precision, *n).map(drop))?;
        ("simulated", precision, found)
    } else {
        return Ok(heading(
            TITLE,
            "The machine is elsewhere, and the tuning has no models to simulate it with.",
        ));
    };
    let Some((n, plan)) = found else {
        return Ok(heading(TITLE, "The tiles are too small to draw."));
    };
    let on = devices(plan.cores, &plan.gpus);
    let explanation = format!(
        "{routine} {precision}, n = {n}, nb = {}, {} on {on}; {kind}.",
        plan.tile_size, plan.policy
    );
    let recording: Recording = serde_json::from_slice(&std::fs::read(&path)?)?;
    Ok(heading(TITLE, explanation) + &draw(&recording.trace_events))
}

fn draw(events: &[Event]) -> String {
    let (width, left) = (1100.0, 120.0);
    let (mut tracks, mut kernels, mut end) = (0, BTreeMap::new(), 1e-3_f64);
    for event in events {
        match event {
            Event::Track { tid, .. } => tracks = tracks.max(*tid),
            Event::Task { name, ts, dur, .. } => {
                (_, end) = (kernels.insert(name.as_str(), String::new()), end.max((ts + dur) / 1e3))
            }
        }
    }
    let count = kernels.len();
    kernels.values_mut().enumerate().for_each(|(index, shade)| *shade = colour(index, count));
    let (row, scale) = (if tracks > 8 { 15.0 } else { 30.0 }, (width - left - 30.0) / end);
    let floor = row * tracks as f64;
    let mut svg = format!(
        "<svg viewBox=\"0 0 {width} {}\" role=\"img\" aria-label=\"Gantt chart\">\n",
        floor + 22.0
    );
    for (tick, x) in round_steps(end).into_iter().map(|tick| (label(tick), left + tick * scale)) {
        _ = writeln!(
            svg,
            "<path class=\"rule\" d=\"M{x:.1} 0V{floor}\"/><text x=\"{x:.1}\" y=\"{}\" text-anchor=\"middle\">{tick} ms</text>",
            floor + 16.0
        );
    }
    for event in events {
        _ = match event {
            Event::Track { tid, args } => writeln!(
                svg,
                "<text y=\"{}\">{}</text>",
                row * (*tid as f64 - 0.5) + 3.0,
                text(&args.name)
            ),
            Event::Task { tid, name, ts, dur } => writeln!(
                svg,
                "<rect x=\"{:.2}\" y=\"{}\" width=\"{:.2}\" height=\"{}\" fill=\"{}\"><title>{}, {dur:.0} µs</title></rect>",
                left + ts / 1e3 * scale,
                row * (tid - 1) as f64,
                dur / 1e3 * scale,
                row - 2.0,
                kernels[name.as_str()],
                text(name),
            ),
        };
    }
    format!("{svg}</svg>\n{}", legend(kernels.iter().map(|(name, shade)| (*name, shade.as_str()))))
}
