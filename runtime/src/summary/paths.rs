//! A flow's tasks and what each touches.

use petgraph::unionfind::UnionFind;

use super::Classes;
use crate::Description;
use crate::graph::{Mode, Use};

/// No task follows a result's way home, but results that are left to the end queue for the link. So
/// one counts as having this part of the longest path that is submitted after it.
const WRITE_BACK: f64 = 0.5;

/// The whole graph of a flow, which its window hides while it runs.
#[derive(Default)]
pub(crate) struct GraphSummary {
    classes: Classes<Class>,
    /// In the order of submission: each one's class, and where its accesses end.
    tasks: Vec<(u32, u32)>,
    /// Twice the data's number, plus one for a write.
    accesses: Vec<u32>,
    data: usize,
}

pub(crate) struct Class {
    pub description: Description,
    /// Retirements are not counted.
    pub count: usize,
}

impl GraphSummary {
    /// A larger summary would take tens of megabytes, and its flow has work to spare anyway.
    const MOST_ACCESSES: usize = 1 << 22;

    /// Adds the next task. False if that makes the graph too large to be summarised.
    pub(crate) fn add(&mut self, description: Description, uses: &[Use], counts: bool) -> bool {
        let Self { classes, tasks, accesses, data } = self;
        let class = classes.number(&description, || Class { description, count: 0 });
        classes.values[class].count += usize::from(counts);
        for &(datum, mode) in uses {
            *data = (datum + 1).max(*data);
            accesses.push(2 * datum as u32 + u32::from(mode == Mode::Write));
        }
        tasks.push((class as u32, accesses.len() as u32));
        accesses.len().max(tasks.len()).max(*data) <= Self::MOST_ACCESSES
    }

    pub(crate) fn classes(&self) -> &[Class] {
        &self.classes.values
    }

    /// For each task, by its serial number less one: its class, and the longest chain of tasks that
    /// must follow it.
    ///
    /// Data that one task writes together, such as a column of tiles, is best kept in one memory. So
    /// the tasks that write any of it are a chain too, in which each counts for the part `in_turn`
    /// of its time.
    pub(crate) fn paths_after(&self, seconds_of_class: &[f64], in_turn: f64) -> Vec<(u32, f32)> {
        // For each piece of data: the longest path from its next write, and from any later access.
        let (mut ahead, mut paths) =
            (vec![(0.0_f64, 0.0_f64); self.data], vec![(0, 0.0); self.tasks.len()]);
        // For each group: the longest path from the next task that writes some of it.
        let (groups, mut chains) = (self.groups(), vec![0.0_f64; self.data]);
        let mut longest = 0.0_f64;
        for (index, &(class, _)) in self.tasks.iter().enumerate().rev() {
            let seconds = seconds_of_class[class as usize];
            let after = |(datum, writes): (usize, bool)| {
                if writes { ahead[datum].1 } else { ahead[datum].0 }
            };
            let mut after = self.accesses_of(index).map(after).fold(0.0, f64::max);
            if let Some(datum) = self.written_by(index).next().filter(|_| in_turn * seconds > 0.0) {
                after = after.max(chains[groups[datum]] - (1.0 - in_turn) * seconds);
                chains[groups[datum]] = after + seconds;
            }
            // A retirement that only reads sends a result home.
            if self.classes()[class as usize].count == 0 && self.written_by(index).next().is_none()
            {
                after = after.max(WRITE_BACK * longest);
            }
            let from = after + seconds;
            longest = longest.max(from);
            for (datum, writes) in self.accesses_of(index) {
                ahead[datum] =
                    if writes { (from, from) } else { (ahead[datum].0, from.max(ahead[datum].1)) };
            }
            paths[index] = (class, after as f32);
        }
        paths
    }

    /// For each piece of data, one that stands for all those that are written together with it.
    fn groups(&self) -> Vec<usize> {
        let mut groups = UnionFind::new(self.data);
        for index in 0..self.tasks.len() {
            let mut written = self.written_by(index);
            if let Some(first) = written.next() {
                written.for_each(|other| _ = groups.union(first, other));
            }
        }
        groups.into_labeling()
    }

    /// Each piece of a task's data, and whether it is written.
    fn accesses_of(&self, index: usize) -> impl Iterator<Item = (usize, bool)> {
        let start = index.checked_sub(1).map_or(0, |before| self.tasks[before].1);
        let accesses = self.accesses[start as usize..self.tasks[index].1 as usize].iter();
        accesses.map(|&access| (access as usize / 2, access % 2 == 1))
    }

    fn written_by(&self, index: usize) -> impl Iterator<Item = usize> {
        self.accesses_of(index).filter_map(|(datum, writes)| writes.then_some(datum))
    }
}
