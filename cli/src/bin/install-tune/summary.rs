//! The screen that a run ends with: what was tuned, what it gained, where it is, and what comes next.

use std::fmt::{self, Display};
use std::path::Path;

use tilework::internal::{Finding, have_same_key};
use tilework::tuning::{Table, TunedGrain};
use tilework_cli::findings::{Entry, Findings, entries};

pub struct Run<'a> {
    pub tables: &'a [Table],
    pub grains: &'a [TunedGrain],
    /// What was stored before, if the run only checked that.
    pub checked: Option<(&'a [Table], &'a [TunedGrain])>,
    /// How many of those it dropped.
    pub dropped: usize,
    pub seconds: f64,
    pub was_busy: bool,
    pub paths: Vec<&'a Path>,
    /// Whether this machine's programs find the files by themselves.
    pub is_installed: bool,
}

impl Display for Run<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let routines = listed(self.tables.iter().map(|table| table.routine));
        let precisions = listed(self.tables.iter().map(|table| table.precision));
        let verb = if self.checked.is_some() { "Checked" } else { "Tuned" };
        writeln!(f, "{verb} {routines} in {precisions}, in {:.0} s.\n", self.seconds.ceil())?;
        if self.was_busy {
            writeln!(f, "The machine was busy. Runs that this disturbed have confirmed nothing.")?;
        }
        let all = entries(self.tables, self.grains);
        match self.checked {
            Some(before) => write_check(f, self.entries_before(before), all, self.dropped)?,
            None => writeln!(f, "{}", Findings::of(all))?,
        }
        let Some(last) = self.paths.last().map(|path| path.display()) else { return Ok(()) };
        writeln!(f, "\nSaved in {}.", listed(self.paths.iter().map(|path| path.display())))?;
        match (self.was_busy, self.is_installed) {
            (true, _) => write!(f, "Run install-tune again when the machine is idle."),
            (_, true) => write!(
                f,
                "Your programs use it from their next start. `tilework report --output tuning.html` \
                 shows the details."
            ),
            (_, false) => write!(f, "To use it, set TILEWORK_TUNING={last}."),
        }
    }
}

impl Run<'_> {
    /// The stored choices that a check has looked at.
    fn entries_before(&self, (tables, grains): (&[Table], &[TunedGrain])) -> Vec<Entry> {
        let table = |new| tables.iter().find(|old| have_same_key(old, new)).cloned();
        let grain = |new: &TunedGrain| {
            grains.iter().find(|old| (&new.name, new.cores) == (&old.name, old.cores)).cloned()
        };
        let tables = Vec::from_iter(self.tables.iter().filter_map(table));
        entries(&tables, &Vec::from_iter(self.grains.iter().filter_map(grain)))
    }
}

/// A gain that is as it was stored has not been found again, and is not shown.
fn write_check(
    f: &mut fmt::Formatter<'_>,
    before: Vec<Entry>,
    all: Vec<Entry>,
    dropped: usize,
) -> fmt::Result {
    let is_tuned = |entry: &Entry| !entry.finding.is_some_and(Finding::is_default);
    let (untimed, fresh): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|entry| is_tuned(entry) && before.contains(entry));
    if untimed.is_empty() || fresh.iter().any(is_tuned) {
        writeln!(f, "{}", Findings::of(fresh))?;
    }
    writeln!(f, "Plans that no longer win, and were dropped: {dropped}.")?;
    if !untimed.is_empty() {
        let count = untimed.len();
        writeln!(
            f,
            "Plans that stay untimed, for their size, the budget or a busy machine: {count}."
        )?;
    }
    Ok(())
}

/// Says "a, b and c", with no repeats.
fn listed(items: impl Iterator<Item = impl Display>) -> String {
    let mut names = Vec::new();
    for name in items.map(|item| item.to_string()) {
        names.extend((!names.contains(&name)).then_some(name));
    }
    match names.split_last() {
        Some((last, rest @ [_, ..])) => format!("{} and {last}", rest.join(", ")),
        _ => names.concat(),
    }
}
