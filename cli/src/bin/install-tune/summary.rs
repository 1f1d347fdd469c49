//! The screen that a run ends with: what was tuned, what it gained, where it is, and what comes next.

use std::fmt::{self, Display};
use std::path::Path;

use tilework::internal::Finding;
use tilework::tuning::{Table, TunedGrain};
use tilework_cli::findings::{Findings, entries};

pub struct Run<'a> {
    pub tables: &'a [Table],
    pub grains: &'a [TunedGrain],
    /// What was stored before, if the run only checked that.
    pub checked: Option<(&'a [Table], &'a [TunedGrain])>,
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
        writeln!(f, "{}", Findings::of(self.tables, self.grains))?;
        if let Some(before) = self.checked {
            writeln!(f, "Plans that no longer win, and were dropped: {}.", self.dropped(before))?;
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
    /// How many more choices are the default's now.
    fn dropped(&self, (tables, grains): (&[Table], &[TunedGrain])) -> usize {
        let mut before = tables.to_vec();
        before.retain(|old| {
            self.tables.iter().any(|new| tilework::internal::have_same_key(old, new))
        });
        let mut own = grains.to_vec();
        own.retain(|old| {
            self.grains.iter().any(|new| (&new.name, new.cores) == (&old.name, old.cores))
        });
        let tuned = |tables: &[Table], grains: &[TunedGrain]| {
            let all = entries(tables, grains).into_iter();
            all.filter(|entry| !entry.finding.is_some_and(Finding::is_default)).count()
        };
        tuned(&before, &own).saturating_sub(tuned(self.tables, self.grains))
    }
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
