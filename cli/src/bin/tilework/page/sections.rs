//! The parts of the page that come from the tuning's tables.

use std::collections::{BTreeMap, BTreeSet};

use tilework::internal::Trial;
use tilework::tuning::{Point, Table};
use tilework::{Precision, Routine};
use tilework_cli::devices;

use super::Subject;
use super::chart::{Dot, Scale, Series, chart};
use super::html::{colour, heading, table, text};

/// A chart has lines for at most this many tile sizes: those that were tried at most sizes.
const MOST_LINES: usize = 9;

pub fn all(subject: &Subject) -> String {
    let tables = &subject.tables;
    if tables.is_empty() {
        return "<p>This machine has no tuning yet. Run <code>install-tune</code>, and then this report again.</p>\n".into();
    }
    let explanation = "The rate at each tile size, and the plan that was chosen. Hollow dots are simulated. \
                       The gain is over the untuned default.";
    let is_open = |table: &Table| tables.len() <= 3 || table.precision == Precision::F64;
    let plans = tables.iter().map(|table| {
        let (open, title) = (
            if is_open(table) { " open" } else { "" },
            text(format_args!("{}, by {}", name(table), table.strategy)),
        );
        format!(
            "<details{open}><summary>{title}</summary>{}<div class=\"pair\">\n{}{}</div></details>\n",
            estimates(table),
            rates(table),
            choices(table)
        )
    });
    let source =
        subject.platform.as_ref().map(|platform| format!("<p>{}</p>\n", text(&platform.source)));
    [
        source.unwrap_or_default(),
        heading("Rates and plans", explanation),
        plans.collect(),
        costs(tables),
        accuracy(subject),
    ]
    .concat()
}

fn name(table: &Table) -> String {
    let gpus: Vec<String> = table.gpus().into_iter().map(str::to_owned).collect();
    format!("{} {} on {}", table.routine, table.precision, devices(table.cores(), &gpus))
}

fn estimates(table: &Table) -> String {
    if table.estimated.is_empty() {
        return String::new();
    }
    let kernels = Vec::from_iter(table.estimated.iter().map(String::as_str)).join(", ");
    format!("<p>The simulator's times for {} are estimated.</p>", text(kernels))
}

fn rates(table: &Table) -> String {
    // For each tile size and order, its best trial; a real one comes before any that is simulated.
    let mut best = BTreeMap::<usize, BTreeMap<usize, &Trial>>::new();
    for trial in table.trials.iter().filter(|trial| trial.plan.tile_size < trial.n) {
        let kept = best.entry(trial.plan.tile_size).or_default().entry(trial.n).or_insert(trial);
        if (!trial.simulated, trial.gflops) > (!kept.simulated, kept.gflops) {
            *kept = trial;
        }
    }
    let mut lines: Vec<_> = best.into_iter().collect();
    lines.sort_by_key(|(_, trials)| std::cmp::Reverse(trials.len()));
    lines.truncate(MOST_LINES);
    lines.sort_by_key(|&(nb, _)| nb);
    let dot = |n: usize, nb: usize, gflops: f64, is_hollow| Dot {
        at: [n as f64, gflops],
        is_hollow,
        tip: format!("n = {n}, nb = {nb}: {gflops} GF/s"),
    };
    let line = |(index, (nb, trials)): (usize, &(usize, BTreeMap<usize, &Trial>))| Series {
        name: format!("nb {nb}"),
        colour: colour(index, lines.len()),
        line_width: 1.0,
        dots: trials
            .values()
            .map(|trial| dot(trial.n, *nb, trial.gflops, trial.simulated))
            .collect(),
    };
    let dots = table
        .points
        .iter()
        .map(|point| dot(point.n, point.plan.tile_size, point.gflops, point.simulated))
        .collect();
    let chosen =
        Series { name: "chosen".into(), colour: "var(--ink)".into(), line_width: 2.0, dots };
    chart(
        [("order n", Scale::Logarithmic), ("GF/s", Scale::Linear)],
        lines.iter().enumerate().map(line).chain([chosen]).collect(),
    )
}

fn choices(tuned: &Table) -> String {
    let has_subsets = tuned.points.iter().any(|point| point.every_device.is_some());
    let row = |point: &Point| {
        let Point { n, plan, gflops, .. } = point;
        let gain = |over: Option<f64>| {
            over.map(|over| format!("{:+.1}%", 100.0 * (gflops / over - 1.0))).unwrap_or_default()
        };
        let source = match (point.carried_from, point.simulated) {
            (Some(_), _) => "carried",
            (None, true) => "simulated",
            (None, false) => "measured",
        };
        let [nb, devices, policy] = match point.is_one_tile() {
            true => ["whole", "the caller", ""].map(str::to_owned),
            false => {
                [plan.tile_size.to_string(), devices(plan.cores, &plan.gpus), plan.policy.clone()]
            }
        };
        let mut cells = vec![
            n.to_string(),
            nb,
            devices,
            policy,
            plan.kernels.clone(),
            format!("{gflops:.1}"),
            gain(point.untuned.map(|untuned| untuned.gflops)),
            source.to_owned(),
        ];
        cells.extend(has_subsets.then(|| gain(point.every_device)));
        cells
    };
    table(
        &["n", "nb", "devices", "policy", "kernels", "GF/s", "gain", "source", "over every device"]
            [..8 + usize::from(has_subsets)],
        tuned.points.iter().map(row),
    )
}

fn costs(tables: &[Table]) -> String {
    let searches = |table: &Table| {
        let latest = (table.strategy.clone(), table.seconds);
        table.earlier_searches.clone().into_iter().chain([latest]).collect::<BTreeMap<_, _>>()
    };
    let strategies: BTreeSet<String> =
        tables.iter().flat_map(|table| searches(table).into_keys()).collect();
    let row = |table: &Table| {
        let seconds = searches(table);
        let cells = strategies.iter().map(|strategy| {
            seconds.get(strategy).map(|seconds| format!("{seconds:.2} s")).unwrap_or_default()
        });
        [name(table)].into_iter().chain(cells).collect()
    };
    let headings: Vec<&str> =
        [""].into_iter().chain(strategies.iter().map(String::as_str)).collect();
    let explanation =
        "The time of the latest search by each strategy that has been run into this file.";
    heading("Cost of each strategy", explanation) + &table(&headings, tables.iter().map(row))
}

fn accuracy(subject: &Subject) -> String {
    const TITLE: &str = "Simulated against measured";
    let (mut series, mut errors) = (Vec::new(), Vec::new());
    for (index, routine) in Routine::ALL.iter().enumerate() {
        let mut dots = Vec::new();
        for table in subject.tables.iter().filter(|table| table.routine == *routine) {
            for trial in table.trials.iter().filter(|trial| {
                !trial.simulated && trial.plan.tile_size < trial.n && trial.seconds > 0.0
            }) {
                let Some(simulated) =
                    trial.simulated_seconds.or_else(|| simulate(subject, table, trial))
                else {
                    continue;
                };
                let error = 100.0 * (simulated / trial.seconds - 1.0);
                let tip = format!(
                    "{}, n = {}, nb = {}: {error:+.1}%",
                    table.precision, trial.n, trial.plan.tile_size
                );
                dots.push(Dot { at: [trial.seconds, simulated], is_hollow: false, tip });
                errors.push((error.abs(), trial.seconds));
            }
        }
        if !dots.is_empty() {
            series.push(Series {
                name: routine.to_string(),
                colour: colour(index, Routine::ALL.len()),
                line_width: 0.0,
                dots,
            });
        }
    }
    if errors.is_empty() {
        return heading(TITLE, "No plan of this tuning has been both simulated and run.");
    }
    errors.sort_by(|a, b| a.0.total_cmp(&b.0));
    let ends =
        [f64::min, f64::max].map(|pick| errors.iter().map(|error| error.1).fold(errors[0].1, pick));
    let dots = ends.map(|end| Dot { at: [end, end], is_hollow: false, tip: String::new() }).into();
    series.insert(
        0,
        Series { name: "equal".into(), colour: "var(--faint)".into(), line_width: 1.0, dots },
    );
    let explanation = format!(
        "Each dot is a plan that was run. The median error of these {} is {:.1}%.",
        errors.len(),
        errors[errors.len() / 2].0
    );
    let axes =
        [("measured seconds", Scale::Logarithmic), ("simulated seconds", Scale::Logarithmic)];
    format!(
        "{}<div class=\"pair\">{}<div></div></div>\n",
        heading(TITLE, explanation),
        chart(axes, series)
    )
}

/// For a search that did not use the simulator, if the models have the trial's kernel set.
fn simulate(subject: &Subject, table: &Table, Trial { n, plan, .. }: &Trial) -> Option<f64> {
    const MOST_TILES: usize = 64;
    let platform = subject
        .platform
        .as_ref()
        .filter(|platform| platform.kernels.as_ref() == Some(&plan.kernels))?;
    let is_quick = table.strategy != "auto" && *n <= MOST_TILES.saturating_mul(plan.tile_size);
    let gpus = plan
        .pick_gpus(platform.gpus.iter().map(|gpu| (gpu.model.as_str(), gpu.number)))
        .ok()
        .filter(|_| is_quick)?;
    let context = subject
        .builder()
        .tile_size(plan.tile_size)
        .threads(plan.cores)
        .gpus(gpus)
        .policy(&plan.policy);
    let run =
        context.build_for(platform).ok()?.simulate(table.routine, table.precision, *n).ok()?;
    Some(run.time.as_secs_f64())
}
