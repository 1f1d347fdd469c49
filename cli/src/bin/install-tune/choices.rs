//! The table of choices, and their gain over the untuned default.

use std::collections::BTreeMap;

use tilework::internal::{
    Finding, PointRecord, SearchRecord, have_same_key, is_one_tile, size_limit,
};
use tilework::tuning::{Point, Table, TunedGrain};
use tilework_cli::findings::{self, Entry, label};
use tilework_cli::{devices, table_name};

pub fn of(tables: &[Table], grains: &[TunedGrain]) -> String {
    let line = |grain: &TunedGrain| {
        format!("{:22} {:>13}  {}", grain.name, label(grain.finding), grain.granularity)
    };
    let grains = (!grains.is_empty()).then(|| Vec::from_iter(grains.iter().map(line)).join("\n"));
    tables.iter().map(section).chain(grains).collect::<Vec<_>>().join("\n\n")
}

/// What else decides plans, now that the `tuned` tables are among the `stored` ones.
pub fn remarks(tuned: &[Table], stored: &[Table]) -> Vec<String> {
    let (mut remarks, mut limits) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for new in tuned {
        let Some(table) = stored.iter().find(|table| have_same_key(table, new)) else { continue };
        let name = format!("{} {}", table.routine, table.precision);
        let is_old = |point: &&Point| new.points.iter().all(|new| new.n != point.n);
        let kept: Vec<_> =
            table.points.iter().filter(is_old).map(|old| old.n.to_string()).collect();
        if !kept.is_empty() {
            remarks.push(format!("{name} keeps its earlier tuning at n = {}", kept.join(", ")));
        }
        let estimated = &SearchRecord::of(new).estimated;
        if !estimated.is_empty() {
            let kernels = Vec::from_iter(estimated.iter().map(String::as_str)).join(", ");
            remarks.push(format!("{name} rests on estimated times for {kernels}"));
        }
        if let Some(n) = size_limit(table) {
            limits.entry(n).or_default().push(name);
        }
    }
    for (n, names) in limits.iter().rev() {
        remarks
            .push(format!("the untuned tile size serves above n = {n} for {}", names.join(", ")));
    }
    remarks
}

fn section(table: &Table) -> String {
    let Table { strategy, seconds, .. } = table;
    let state = if table.complete { "" } else { ", incomplete" };
    let has_subsets =
        table.points.iter().any(|point| PointRecord::of(point).every_device.is_some());
    let every_device = if has_subsets { "  every device     gain" } else { "" };
    let mut lines = vec![
        format!("{}: {strategy}, {seconds:.1} s{state}", table_name(table)),
        format!(
            "{:>7} {:>6} {:>8} {:>12} {:>8} {:>14}{every_device}  plan",
            "n", "nb", "GF/s", "untuned nb", "GF/s", "gain"
        ),
    ];
    lines.extend(table.points.iter().map(|point| row(point, every_device.len())));
    lines.truncate(if table.points.is_empty() { 1 } else { usize::MAX });
    lines.extend(findings::cases(table).map(|Entry { calls, finding, change, .. }| {
        let change = if finding.is_some_and(Finding::is_default) { "the default" } else { &change };
        format!("  {calls:43} {:>14}  {change}", label(finding))
    }));
    lines.join("\n")
}

fn row(point: &Point, every_device_width: usize) -> String {
    let Point { n, plan, gflops, .. } = point;
    let PointRecord { carried_from, untuned, every_device, finding, .. } = *PointRecord::of(point);
    if let Some(from) = carried_from.filter(|_| finding.is_none()) {
        return format!(
            "{n:7} {:6}     not measured: the largest tile size won at n = {from}",
            plan.tile_size
        );
    }
    let gain = |over: f64| format!("{over:8.1} {:+7.1}%", 100.0 * (gflops / over - 1.0));
    let found =
        finding.and_then(Finding::gain).map_or_else(|| label(finding), |gain| gain.to_string());
    let untuned =
        untuned.map(|it| format!("{:12} {:8.1} {found:>14}", it.nb, it.gflops)).unwrap_or_default();
    let every_device = every_device.map(gain).unwrap_or_default();
    let how = if is_one_tile(point) {
        "one tile".to_owned()
    } else {
        let batch =
            if plan.batch > 1 { format!(", batches of {}", plan.batch) } else { String::new() };
        format!("{}, {}{batch}", devices(plan.cores, &plan.gpus), plan.policy)
    };
    let blocking: String =
        findings::blocking(plan).iter().map(|field| format!(", {field}")).collect();
    let source = match finding {
        Some(Finding::Predicted(_)) => " (predicted)",
        _ if point.simulated => " (simulated)",
        _ => "",
    };
    format!(
        "{n:7} {:6} {gflops:8.1} {untuned:36}{every_device:>every_device_width$}  {how}, {}{blocking}{source}",
        plan.tile_size, plan.kernels
    )
}
