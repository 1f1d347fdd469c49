//! The parts of the page that come from the tuning's tables.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use tilework::internal::{Finding, PointRecord, SearchRecord, Trial, is_one_tile};
use tilework::tuning::{Point, Table};
use tilework::{Precision, Routine};
use tilework_cli::findings::{self, Entry, Findings, label};
use tilework_cli::{devices, table_name};
use tilework_models::pick_gpus;

use super::chart::{Dot, Series, chart};
use super::html::{self, heading, paragraph, text};
use super::subject::Subject;
use super::svg::Scale::{Linear, Logarithmic};
use super::svg::colour;

/// A chart has lines for at most this many tile sizes: those that were tried at most sizes.
const MOST_LINES: usize = 9;
const NO_TUNING: &str = "<p>This machine has no tuning yet. \
    Run <code>install-tune</code>, and then this report again.</p>\n";
const OF_PLANS: &str = "The rate at each tile size, and the plan that was chosen. \
    Hollow dots are simulated. The gain is over the untuned default, in the runs that confirmed it.";
const OF_COSTS: &str =
    "The time of the latest search by each strategy that has been run into this file.";

pub fn all(subject @ Subject { tables, platform, .. }: &Subject) -> String {
    if tables.is_empty() {
        return NO_TUNING.to_owned();
    }
    let Findings { opening, gains, remarks } =
        Findings::of(findings::entries(tables, &subject.grains));
    let mut page =
        paragraph(opening) + &listed(gains) + &String::from_iter(remarks.iter().map(paragraph));
    page.extend(platform.iter().map(|platform| paragraph(&platform.source)));
    page += &heading("Rates and plans", OF_PLANS);
    for table in tables {
        let open =
            if tables.len() <= 3 || table.precision == Precision::F64 { " open" } else { "" };
        let title = text(format_args!("{}, by {}", table_name(table), table.strategy));
        page += &format!("<details{open}><summary>{title}</summary>");
        let kernels = Vec::from_iter(SearchRecord::of(table).estimated.iter().cloned()).join(", ");
        if !kernels.is_empty() {
            page += &paragraph(format_args!("The simulator's times for {kernels} are estimated."));
        }
        if !table.points.is_empty() {
            page += &format!("<div class='pair'>\n{}{}</div>", rates(table), plans(table));
        }
        page += &(listed(findings::cases(table).collect()) + "</details>\n");
    }
    page + &heading("Cost of each strategy", OF_COSTS) + &costs(tables) + &accuracy(subject)
}

fn listed(entries: Vec<Entry>) -> String {
    if entries.is_empty() {
        return String::new();
    }
    let row = |Entry { subject, calls, finding, change }| {
        let change = if finding.is_some_and(Finding::is_default) {
            "the default".to_owned()
        } else {
            change
        };
        vec![subject, calls, label(finding), change]
    };
    html::table(vec!["routine", "calls", "gain", "plan"], entries.into_iter().map(row))
}

fn rates(table: &Table) -> String {
    // For each tile size and order, its best trial; a real one comes before any that is simulated.
    let mut best = BTreeMap::<usize, BTreeMap<usize, &Trial>>::new();
    for trial in
        SearchRecord::of(table).trials.iter().filter(|trial| trial.plan.tile_size < trial.n)
    {
        let kept = best.entry(trial.plan.tile_size).or_default().entry(trial.n).or_insert(trial);
        if (!trial.simulated, trial.gflops) > (!kept.simulated, kept.gflops) {
            *kept = trial;
        }
    }
    let mut lines = Vec::from_iter(best);
    lines.sort_by_key(|(_, trials)| Reverse(trials.len()));
    lines.truncate(MOST_LINES);
    lines.sort_by_key(|&(nb, _)| nb);
    let dot = |n: usize, nb: usize, gflops: f64, is_hollow| {
        let tip = format!("n = {n}, nb = {nb}: {gflops} GF/s");
        Dot { at: [n as f64, gflops], is_hollow, tip }
    };
    let mut series = Vec::new();
    for (index, (nb, trials)) in lines.iter().enumerate() {
        let dots = trials.values().map(|it| dot(it.n, *nb, it.gflops, it.simulated)).collect();
        let colour = colour(index, lines.len());
        series.push(Series { name: format!("nb {nb}"), colour, line_width: 1.0, dots });
    }
    let chosen = |point: &Point| dot(point.n, point.plan.tile_size, point.gflops, point.simulated);
    let (colour, dots) = ("var(--ink)".into(), table.points.iter().map(chosen).collect());
    series.push(Series { name: "chosen".into(), colour, line_width: 2.0, dots });
    chart([("order n", Logarithmic), ("GF/s", Linear)], series)
}

fn plans(table: &Table) -> String {
    let has_subsets =
        table.points.iter().any(|point| PointRecord::of(point).every_device.is_some());
    let mut headings = vec!["n", "nb", "devices", "policy", "kernels", "GF/s", "gain", "source"];
    headings.extend(has_subsets.then_some("over every device"));
    let row = |point @ Point { n, plan, gflops, .. }: &Point| {
        let gain = |over: f64| format!("{:+.1}%", 100.0 * (gflops / over - 1.0));
        let PointRecord { carried_from, finding, every_device, .. } = *PointRecord::of(point);
        let source = match (carried_from, point.simulated) {
            (Some(_), _) => "carried",
            (None, true) => "simulated",
            (None, false) => "measured",
        };
        let mut cells = vec![n.to_string()];
        cells.extend(if is_one_tile(point) {
            ["whole", "the caller", ""].map(str::to_owned)
        } else {
            [plan.tile_size.to_string(), devices(plan.cores, &plan.gpus), plan.policy.clone()]
        });
        cells.extend([plan.kernels.clone(), format!("{gflops:.1}"), label(finding), source.into()]);
        cells.extend(has_subsets.then(|| every_device.map(gain).unwrap_or_default()));
        cells
    };
    html::table(headings, table.points.iter().map(row))
}

fn costs(tables: &[Table]) -> String {
    let searches = |table: &Table| {
        let latest = (table.strategy.clone(), table.seconds);
        BTreeMap::from_iter(
            SearchRecord::of(table).earlier_searches.clone().into_iter().chain([latest]),
        )
    };
    let strategies = BTreeSet::from_iter(tables.iter().flat_map(|it| searches(it).into_keys()));
    let row = |table: &Table| {
        let seconds = searches(table);
        let cell =
            |strategy| seconds.get(strategy).map(|s| format!("{s:.2} s")).unwrap_or_default();
        [table_name(table)].into_iter().chain(strategies.iter().map(cell)).collect()
    };
    let headings = [""].into_iter().chain(strategies.iter().map(String::as_str));
    html::table(headings.collect(), tables.iter().map(row))
}

fn accuracy(subject: &Subject) -> String {
    const TITLE: &str = "Simulated against measured";
    let mut series = Vec::new();
    for (index, routine) in Routine::ALL.iter().enumerate() {
        let tables = subject.tables.iter().filter(|table| table.routine == *routine);
        let trials = tables.flat_map(|table| {
            SearchRecord::of(table).trials.iter().map(move |trial| (table, trial))
        });
        let dots = trials.filter_map(|(table, trial)| compared(subject, table, trial)).collect();
        let colour = colour(index, Routine::ALL.len());
        series.push(Series { name: routine.to_string(), colour, line_width: 0.0, dots });
    }
    series.retain(|series| !series.dots.is_empty());
    let times = series.iter().flat_map(|series| &series.dots).map(|dot| dot.at);
    let mut errors = Vec::from_iter(times.clone().map(|times| error_percent(times).abs()));
    errors.sort_by(f64::total_cmp);
    let (count, Some(median)) = (errors.len(), errors.get(errors.len() / 2)) else {
        return heading(TITLE, "No plan of this tuning has been both simulated and run.");
    };
    let ends = [f64::min, f64::max].map(|pick| times.clone().map(|at| at[0]).fold(f64::NAN, pick));
    let dots = ends.map(|end| Dot { at: [end, end], is_hollow: false, tip: String::new() }).into();
    let colour = "var(--faint)".into();
    series.insert(0, Series { name: "equal".into(), colour, line_width: 1.0, dots });
    let about = format!(
        "Each dot is a plan that was run. The median error of these {count} is {median:.1}%."
    );
    let chart =
        chart([("measured seconds", Logarithmic), ("simulated seconds", Logarithmic)], series);
    format!("{}<div class='pair'>{chart}<div></div></div>\n", heading(TITLE, about))
}

fn error_percent([measured, simulated]: [f64; 2]) -> f64 {
    100.0 * (simulated / measured - 1.0)
}

/// The measured and the simulated time of a tiled plan that was run.
fn compared(subject: &Subject, table: &Table, trial: &Trial) -> Option<Dot> {
    let (n, nb) = (trial.n, trial.plan.tile_size);
    if trial.simulated || nb >= n || trial.seconds <= 0.0 {
        return None;
    }
    let at = [trial.seconds, trial.simulated_seconds.or_else(|| simulate(subject, table, trial))?];
    let tip = format!("{}, n = {n}, nb = {nb}: {:+.1}%", table.precision, error_percent(at));
    Some(Dot { at, is_hollow: false, tip })
}

/// For a search that did not use the simulator, if the models have the trial's kernel set.
fn simulate(subject: &Subject, table: &Table, Trial { n, plan, .. }: &Trial) -> Option<f64> {
    const MOST_TILES: usize = 64;
    let is_quick = table.strategy != "auto" && *n <= MOST_TILES.saturating_mul(plan.tile_size);
    let platform = subject.platform.as_ref().filter(|_| is_quick)?;
    platform.kernels.as_ref().filter(|timed| **timed == plan.kernels)?;
    let gpus = pick_gpus(plan, platform.gpus.iter().map(|gpu| (&*gpu.model, gpu.number))).ok()?;
    let builder = subject.builder().tile_size(plan.tile_size).threads(plan.cores).gpus(gpus);
    let context = builder.policy(&plan.policy).build_for(platform).ok()?;
    Some(context.simulate(table.routine, table.precision, *n).ok()?.time.as_secs_f64())
}
