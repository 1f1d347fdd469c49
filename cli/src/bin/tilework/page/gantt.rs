//! A Gantt chart of one factorisation: a real one on this machine, and else a simulated one.

use std::collections::BTreeSet;

use serde::Deserialize;
use tilework::{Matrix, Plan, Precision, Routine};
use tilework_cli::{Failure, devices};

use super::html::{heading, text};
use super::subject::Subject;
use super::svg::{Axis, Scale, Svg, colour};

const TITLE: &str = "A run";
/// The orders to choose from, and the most tiles a side whose tasks can still be told apart.
const ORDERS: [usize; 7] = [16000, 8000, 4000, 2000, 1000, 500, 250];
const MOST_TILES: usize = 20;
const LARGEST_REAL: usize = 4000;
const NO_MODELS: &str =
    "The machine is elsewhere, and the tuning has no models to simulate it with.";

/// The file that a context records a trace in.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Recording {
    trace_events: Vec<Event>,
}

/// The name of a track, which is in `args`, or a task on it. Times are in microseconds.
#[derive(Deserialize)]
struct Event {
    tid: usize,
    name: String,
    ts: Option<f64>,
    dur: Option<f64>,
    #[serde(default)]
    args: serde_json::Value,
}

pub fn section(subject: &Subject) -> Result<String, Failure> {
    let (folder, routine) = (tempfile::tempdir()?, Routine::Cholesky);
    let path = folder.path().join("trace.json");
    let builder = subject.builder().trace(&path);
    let choose = |most: usize, plan: &dyn Fn(usize) -> Plan| {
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
    } else {
        let Some(platform) = &subject.platform else { return Ok(heading(TITLE, NO_MODELS)) };
        let tuned = subject.tables.iter().find(|table| table.routine == routine);
        let precision = tuned.map_or(Precision::F64, |table| table.precision);
        let context = builder.build_for(platform)?;
        let found = choose(usize::MAX, &|n| context.plan(routine, precision, n).plan);
        found.iter().try_for_each(|(n, _)| context.simulate(routine, precision, *n).map(drop))?;
        ("simulated", precision, found)
    };
    let Some((n, Plan { tile_size: nb, policy, cores, gpus, .. })) = found else {
        return Ok(heading(TITLE, "The tiles are too small to draw."));
    };
    let on = devices(cores, &gpus);
    let about = format!("{routine} {precision}, n = {n}, nb = {nb}, {policy} on {on}; {kind}.");
    let recording: Recording = serde_json::from_slice(&std::fs::read(&path)?)?;
    Ok(heading(TITLE, about) + &draw(&recording.trace_events))
}

fn draw(events: &[Event]) -> String {
    let tasks = events.iter().filter_map(|event| Some((event, event.ts?, event.dur?)));
    let kernels = BTreeSet::from_iter(tasks.clone().map(|(task, ..)| &task.name));
    let colour = |name: &String| colour(kernels.range::<&String, _>(..name).count(), kernels.len());
    let ends = tasks.clone().map(|(_, start, length)| (start + length) / 1e3);
    let time = Axis::new(Scale::Linear, ends, [120.0, 1090.0]);
    let tracks = events.iter().map(|event| event.tid).max().unwrap_or(0);
    let row = if tracks > 8 { 15.0 } else { 30.0 };
    let floor = row * tracks as f64;

    let mut svg = Svg::new([1100.0, floor + 22.0], "Gantt chart");
    svg.x_ticks(&time, [0.0, floor], " ms");
    for (tid, name) in events.iter().filter_map(|it| Some((it.tid, it.args["name"].as_str()?))) {
        svg.text([0.0, row * (tid as f64 - 0.5) + 3.0], "start", name);
    }
    for (Event { tid, name, .. }, start, length) in tasks {
        let (x, y) = (time.pixel(start / 1e3), row * (tid - 1) as f64);
        let (width, height) = (time.pixel((start + length) / 1e3) - x, row - 2.0);
        let place = format!("x='{x:.2}' y='{y}' width='{width:.2}' height='{height}'");
        let tip = format!("<title>{}, {length:.0} µs</title>", text(name));
        svg.add(format!("<rect {place} fill='{}'>{tip}</rect>", colour(name)));
    }
    svg.finish(kernels.iter().map(|name| (name, colour(name))))
}
