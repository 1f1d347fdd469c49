//! The tables of one routine in one precision, and the plans that they give.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::Path;

use tilework_autotune::{default_tile_size, untuned_plan};
use tilework_kernels_cpu::KernelChoice;
use tilework_linalg::Call;
use tilework_models::tuning::{
    Conditions, Fingerprint, SearchRecord, Table, case_for, is_confirmed, nearest_in_cores,
    plan_for, size_limit,
};
use tilework_models::{BEST_KERNELS, Blocking, Dimensions, Plan, Precision, Routine};
use tilework_runtime::{MIXED_POLICY, PolicyChoice, policy_named};

use crate::planning::{Choice, Source};

/// The process that tables are to serve.
pub(super) struct Process<'a> {
    pub machine: &'a Fingerprint,
    pub conditions: Conditions,
    pub own_policy: Option<&'a PolicyChoice>,
    pub best_kernels: &'a str,
    /// The kernel sets that it can run. Any will do if it is only simulated.
    pub kernel_sets: Option<Vec<&'static str>>,
}

/// There is a table for each set of devices that was tuned on.
#[derive(Debug)]
pub(crate) struct TableSet {
    pub routine: Routine,
    pub precision: Precision,
    pub notes: Vec<String>,
    tables: Vec<Table>,
    /// Those of an untuned plan.
    kernels: String,
}

impl TableSet {
    /// Each call copies the notes, and a file may have a million faults.
    pub(super) const MOST_NOTES: usize = 16;

    pub fn new(routine: Routine, precision: Precision, kernels: &str) -> Self {
        Self { routine, precision, notes: vec![], tables: vec![], kernels: kernels.to_owned() }
    }

    pub fn is_empty(&self) -> bool {
        self.tables.is_empty()
    }

    pub fn has_points(&self) -> bool {
        self.tables.iter().any(|table| !table.points.is_empty())
    }

    /// Makes each table that has only a program's calls an addition to the one that would serve without it.
    pub(super) fn complete(&mut self) {
        let whole = Vec::from_iter(self.tables.iter().filter(|it| !it.points.is_empty()).cloned());
        for table in self.tables.iter_mut().filter(|table| table.points.is_empty()) {
            let alike = whole.iter().filter(|other| other.gpus() == table.gpus());
            let Some(base) = nearest_in_cores(alike, Table::cores, table.cores()) else { continue };
            table.points.clone_from(&base.points);
            let (own, base) = (SearchRecord::of_mut(table), SearchRecord::of(base));
            own.tile_step = base.tile_step;
            own.cases.extend_from_slice(&base.cases);
        }
    }

    pub fn note(&mut self, path: &Path, text: &str) {
        if self.notes.len() < Self::MOST_NOTES {
            let note = format!("{}: {text}", path.display());
            if !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
    }

    /// Takes those of a file's tables that are its own, and that can serve the process.
    pub(super) fn fill(&mut self, tables: &[Table], path: &Path, process: &Process<'_>) {
        let key = (self.routine, self.precision);
        for table in tables.iter().filter(|table| (table.routine, table.precision) == key) {
            let conditions = &SearchRecord::of(table).conditions;
            if !conditions.are_met_by(&process.conditions) {
                self.note(path, &format!("a table serves only under {conditions}"));
            } else if !table.points.is_empty() || !SearchRecord::of(table).cases.is_empty() {
                let mut table = table.clone();
                for point in &mut table.points {
                    make_runnable(&mut point.plan, process, |text| self.note(path, &text));
                }
                for case in SearchRecord::of_mut(&mut table).cases.iter_mut() {
                    make_runnable(&mut case.plan, process, |text| self.note(path, &text));
                }
                self.tables.push(table);
            }
        }
        // Of tables for the same cores the first is taken, which is the one made for these settings.
        self.tables.sort_by_key(|table| {
            let Conditions { kernels, policy, .. } = &SearchRecord::of(table).conditions;
            (kernels.is_none(), policy.is_none())
        });
    }

    /// Whether a call may have a plan of its own.
    #[inline]
    pub fn has_case(&self, size: Dimensions) -> bool {
        self.tables.iter().any(|table| case_for(table, size).is_some())
    }

    /// The plan of a factorisation on at most `cores` cores, and no GPU.
    pub fn on_cores(&self, size: Dimensions, cores: usize) -> Choice {
        let tables = self.tables.iter().filter(|table| table.gpus().is_empty());
        let mut notes = self.notes.clone();
        let table = nearest_in_cores(tables, Table::cores, cores);
        table.and_then(|table| self.consult(table, size, cores, &mut notes)).unwrap_or_else(|| {
            let nb = default_tile_size(self.routine, self.precision, size.order(), cores);
            let plan = Plan::new(nb, cores, PolicyChoice::default().name(), &self.kernels);
            Choice { plan, source: Source::Default, notes, is_for_shape: false }
        })
    }

    /// The plans of the tables that were tuned with GPUs, those with the most first.
    pub fn beside_gpus(&self, size: Dimensions, cores: usize) -> impl Iterator<Item = Choice> {
        let mut by_gpus = BTreeMap::<_, Vec<_>>::new();
        for table in self.tables.iter().filter(|table| !table.gpus().is_empty()) {
            let gpus = table.gpus();
            by_gpus.entry((Reverse(gpus.len()), gpus)).or_default().push(table);
        }
        by_gpus.into_values().filter_map(move |tables| {
            let table = nearest_in_cores(tables, Table::cores, cores)?;
            let choice = self.consult(table, size, cores, &mut self.notes.clone())?;
            // That GPUs pay at the first tuned size says nothing of much smaller ones.
            let is_reached =
                choice.is_for_shape || size.order() >= table.points.first()?.n.div_ceil(2);
            (is_reached || choice.plan.gpus.is_empty()).then_some(choice)
        })
    }

    /// The cores and the blocking of the solves with a matrix's factors, each for some numbers of vectors.
    /// The first that fits serves, and the last is the default. Without a confirmed tuning there is no such last one.
    pub fn solves(
        &self,
        matrix: Dimensions,
        cores: usize,
    ) -> impl Iterator<Item = (RangeInclusive<usize>, usize, Blocking, Source)> {
        let table = nearest_in_cores(&self.tables, Table::cores, cores);
        let cases = table.map(|table| &SearchRecord::of(table).cases);
        let mut serving = Vec::from_iter(cases.into_iter().flatten().filter(|case| {
            let solve = Dimensions { vectors: case.size.vectors, ..matrix };
            solve.is_solve() && case.serves() && case.reaches(solve)
        }));
        serving.sort_by(|a, b| a.reach.total_cmp(&b.reach));
        let tuned = serving.into_iter().map(move |case| {
            let source = if case.size.shape() == matrix.shape() {
                Source::Measured
            } else {
                Source::Clamped
            };
            (
                case.around(case.size.vectors),
                case.plan.cores.clamp(1, cores),
                case.plan.blocking,
                source,
            )
        });
        tuned.chain(
            table
                .filter(|it| is_confirmed(it))
                .map(|_| (1..=usize::MAX, cores, Blocking::default(), Source::Default)),
        )
    }

    /// A table's plan for a call, if it has one that can run. Whatever is amiss is noted.
    fn consult(
        &self,
        table: &Table,
        size: Dimensions,
        cores: usize,
        notes: &mut Vec<String>,
    ) -> Option<Choice> {
        let (n, is_for_shape) = (size.order(), case_for(table, size).is_some());
        notes.extend(shortfall(table, n, cores).filter(|_| !is_for_shape));
        // A plan that serves other shapes too must leave the rule for thin ones to them.
        let like = if is_for_shape { size } else { Dimensions::square(n) };
        let untuned = || untuned_plan(table, like, cores.min(table.cores()), &self.kernels);
        let (plan, source) = plan_for(table, size, cores, untuned)?;
        let nb = plan.tile_size;
        if is_too_fine(n, nb, || default_tile_size(table.routine, table.precision, n, cores)) {
            notes.push(format!("the tuned tile size {nb} cuts n = {n} into too many tiles"));
            return None;
        }
        Some(Choice { plan, source, notes: std::mem::take(notes), is_for_shape })
    }
}

/// Whether a tile size gives more tiles than a search tries, and than the untuned one does. A call
/// would refuse so many, or spend its time on their tasks.
pub(crate) fn is_too_fine(n: usize, nb: usize, untuned: impl FnOnce() -> usize) -> bool {
    // A small order may stand for a thin matrix of millions of rows.
    let most = if nb < 8 { 32 } else { Call::MAX_TILES_A_SIDE };
    n.div_ceil(nb) > most && nb < untuned()
}

/// How a table falls short of a call, if it does.
fn shortfall(table: &Table, n: usize, cores: usize) -> Option<String> {
    let (Table { routine, precision, .. }, last) = (table, table.points.last()?);
    if size_limit(table).is_some_and(|limit| n > limit) {
        return Some(format!(
            "the tuning ends at n = {}, whose plan does not suit larger sizes; \
             install-tune --routine {routine} --precision {precision} --sizes {n} adds this one",
            last.n
        ));
    }
    if last.simulated && n > 4 * last.n {
        return Some(format!(
            "the tuning ends at n = {}, whose plan may not suit this size",
            last.n
        ));
    }
    let tuned = table.cores();
    (tuned < cores).then(|| {
        format!("the tuning is for {tuned} of this process's {cores} cores; run install-tune again")
    })
}

/// Another build may have tuned with a kernel set or a policy that this one lacks. Its tile
/// sizes are still a better guess than the formula's.
fn make_runnable(plan: &mut Plan, process: &Process<'_>, mut note: impl FnMut(String)) {
    if process.kernel_sets.as_ref().is_some_and(|sets| !sets.contains(&&*plan.kernels)) {
        let instead = process.best_kernels;
        // `faer` can run, but it no longer names the kernels that were tuned.
        if plan.kernels != BEST_KERNELS && plan.kernels.parse::<KernelChoice>().is_err() {
            note(format!("the kernel set `{}` cannot run here; using {instead}", plan.kernels));
        }
        plan.kernels = instead.to_owned();
    }
    if policy_named(&plan.policy, process.own_policy).is_err() {
        let instead =
            if plan.gpus.is_empty() { PolicyChoice::default().name() } else { MIXED_POLICY };
        note(format!("the policy `{}` is unknown; using {instead}", plan.policy));
        plan.policy = instead.to_owned();
    }
}
