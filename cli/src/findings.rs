//! What a tuning has gained, in a few lines. `install-tune` ends with them, and the report opens with them.

use std::fmt::Display;

use tilework::Plan;
use tilework::internal::{Case, Finding, Gain, MIXED_POLICY, PointRecord, SearchRecord};
use tilework::tuning::{Point, Table, TunedGrain};

use crate::devices;

/// With the rest of what is said, they fit on one screen.
const MOST_LISTED: usize = 9;

/// One choice of a tuning.
#[derive(PartialEq)]
pub struct Entry {
    /// Such as "lu f64".
    pub subject: String,
    /// The calls that it is for.
    pub calls: String,
    pub finding: Option<Finding>,
    /// How it departs from the default.
    pub change: String,
}

/// The verdict, and the choices that it lists.
pub struct Findings {
    pub opening: String,
    /// From the greatest gain.
    pub gains: Vec<Entry>,
    pub remarks: Vec<String>,
}

impl Findings {
    pub fn of(all: Vec<Entry>) -> Self {
        let count =
            |test: fn(Option<Finding>) -> bool| all.iter().filter(|it| test(it.finding)).count();
        let (faster, predicted) = (
            count(|it| matches!(it, Some(Finding::Faster(_)))),
            count(|it| matches!(it, Some(Finding::Predicted(_)))),
        );
        let (kept, untested, raw) = (
            count(|it| it == Some(Finding::Default)),
            count(|it| it == Some(Finding::Untested)),
            count(|it| it.is_none()),
        );
        let total = all.len();
        let opening = match (faster, predicted) {
            (0, 0) if kept > untested + raw => "The defaults were already best here.".to_owned(),
            (0, 0) => "No plan has been shown to beat the defaults.".to_owned(),
            (_, 0) => format!("{} the defaults in fresh runs:", plans(faster, "beat", "beat")),
            (0, _) => format!(
                "{} predicted to beat the defaults, by simulation:",
                plans(predicted, "is", "are")
            ),
            _ => format!(
                "{} the defaults in fresh runs, and {predicted} in simulation:",
                plans(faster, "beat", "beat")
            ),
        };
        let gain = |entry: &Entry| entry.finding.and_then(Finding::gain).map(|it| it.gain);
        let mut gains = Vec::from_iter(all.into_iter().filter(|entry| gain(entry).is_some()));
        gains.sort_by(|a, b| gain(b).partial_cmp(&gain(a)).unwrap_or(std::cmp::Ordering::Equal));
        let left_out = gains.split_off(gains.len().min(MOST_LISTED));
        let remarks = [
            left_out.first().and_then(gain).map(|most| {
                format!(
                    "The other gains, {} in all, are up to {:.0}%.",
                    left_out.len(),
                    100.0 * most
                )
            }),
            (kept > 0 && !gains.is_empty())
                .then(|| "Elsewhere the defaults were already best.".to_owned()),
            (untested > 0).then(|| {
                format!(
                    "Nothing was changed where no test was possible: {untested} of {total} sizes."
                )
            }),
            (raw > 0).then(|| {
                format!(
                    "{} a search's raw choice; `install-tune --check` tests such plans.",
                    plans(raw, "is", "are each")
                )
            }),
        ];
        Self { opening, gains, remarks: remarks.into_iter().flatten().collect() }
    }
}

impl Display for Findings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.opening)?;
        let width = self.gains.iter().map(|entry| entry.calls.chars().count()).max().unwrap_or(0);
        let labels = self.gains.iter().map(|entry| label(entry.finding).chars().count());
        let gain_width = labels.max().unwrap_or(0);
        for Entry { subject, calls, finding, change } in &self.gains {
            write!(
                f,
                "\n  {subject:12}  {calls:width$}  {:gain_width$}  {change}",
                label(*finding)
            )?;
        }
        self.remarks.iter().try_for_each(|remark| write!(f, "\n{remark}"))
    }
}

fn plans(count: usize, of_one: &str, of_more: &str) -> String {
    if count == 1 { format!("1 plan {of_one}") } else { format!("{count} plans {of_more}") }
}

/// What stands for a choice's gain.
pub fn label(finding: Option<Finding>) -> String {
    finding.map_or("not confirmed".to_owned(), |finding| finding.to_string())
}

/// Every choice of some tables and grains.
pub fn entries(tables: &[Table], grains: &[TunedGrain]) -> Vec<Entry> {
    let mut all = Vec::new();
    for table in tables {
        all.extend(table.points.iter().map(|point| of_point(table, point)));
        all.extend(cases(table));
    }
    all.extend(grains.iter().map(|grain| Entry {
        subject: "all routines".to_owned(),
        calls: grain.name.clone(),
        finding: grain.finding,
        change: grain.granularity.to_string(),
    }));
    all
}

/// Those of the calls that have plans of their own.
pub fn cases(table: &Table) -> impl Iterator<Item = Entry> {
    SearchRecord::of(table).cases.iter().map(
        |Case { size, reach, plan, untuned_nb, finding, .. }| Entry {
            subject: format!("{} {}", table.routine, table.precision),
            calls: if *reach > 1.0 { format!("near {size}") } else { size.to_string() },
            finding: *finding,
            change: change(table, plan, size.long(), Some(*untuned_nb)),
        },
    )
}

fn of_point(table: &Table, point @ Point { n, plan, .. }: &Point) -> Entry {
    let PointRecord { finding, untuned, .. } = *PointRecord::of(point);
    let calls = match finding.and_then(Finding::gain) {
        Some(Gain { sizes: Some([least, most]), .. }) => format!("n = {least} to {most}"),
        _ => format!("n = {n}"),
    };
    let change = change(table, plan, *n, untuned.map(|untuned| untuned.nb));
    Entry { subject: format!("{} {}", table.routine, table.precision), calls, finding, change }
}

/// The parts of a plan for a matrix whose longer side is `long` that the default would not have.
fn change(table: &Table, plan: &Plan, long: usize, untuned_nb: Option<usize>) -> String {
    let Plan { tile_size: nb, cores, gpus, policy, batch, .. } = plan;
    let is_tiled = *nb < long;
    let is_usual =
        [tilework::runtime::PolicyChoice::default().name(), MIXED_POLICY].contains(&&**policy);
    let parts = [
        (untuned_nb != Some(*nb))
            .then(|| if is_tiled { format!("tiles of {nb}") } else { "one tile".to_owned() }),
        (is_tiled && *cores != table.cores() || !gpus.is_empty()).then(|| devices(*cores, gpus)),
        (is_tiled && !is_usual).then(|| policy.clone()),
        (*batch > 1).then(|| format!("batches of {batch}")),
    ];
    let parts = Vec::from_iter(parts.into_iter().flatten().chain(blocking(plan)));
    if parts.is_empty() { plan.kernels.clone() } else { parts.join(", ") }
}

/// The fields of a plan's blocking that are set, each with its value.
pub fn blocking(plan: &Plan) -> Vec<String> {
    let fields = serde_json::json!(plan.blocking);
    fields
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, value)| format!("{name} {value}"))
        .collect()
}
