//! A flow's tasks and what each touches.

use super::Classes;
use crate::Description;
use crate::graph::{Mode, Use};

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
    /// A task with more accesses ties the places of many data together, which a summary cannot say.
    const WIDEST_TASK: usize = 4;

    /// Adds the next task. False if that makes the graph too large or too wide to be summarised.
    pub(crate) fn add(&mut self, description: Description, uses: &[Use], counts: bool) -> bool {
        let Self { classes, tasks, accesses, data } = self;
        let class = classes.number(&description, || Class { description, count: 0 });
        classes.values[class].count += usize::from(counts);
        for &(datum, mode) in uses {
            *data = (datum + 1).max(*data);
            accesses.push(2 * datum as u32 + u32::from(mode == Mode::Write));
        }
        tasks.push((class as u32, accesses.len() as u32));
        uses.len() <= Self::WIDEST_TASK
            && accesses.len().max(tasks.len()).max(*data) <= Self::MOST_ACCESSES
    }

    pub(crate) fn classes(&self) -> &[Class] {
        &self.classes.values
    }

    /// For each task, by its serial number less one: its class, and the longest chain of tasks that
    /// must follow it.
    pub(crate) fn paths_after(&self, seconds_of_class: &[f64]) -> Vec<(u32, f32)> {
        // For each piece of data: the longest path from its next write, and from any later access.
        let (mut ahead, mut paths) =
            (vec![(0.0_f64, 0.0_f64); self.data], vec![(0, 0.0); self.tasks.len()]);
        for (index, &(class, end)) in self.tasks.iter().enumerate().rev() {
            let start = index.checked_sub(1).map_or(0, |before| self.tasks[before].1);
            let accesses = self.accesses[start as usize..end as usize].iter();
            let accesses = accesses.map(|&access| (access as usize / 2, access % 2 == 1));
            let after = |(datum, writes): (usize, bool)| {
                if writes { ahead[datum].1 } else { ahead[datum].0 }
            };
            let after = accesses.clone().map(after).fold(0.0, f64::max);
            let from = after + seconds_of_class[class as usize];
            for (datum, writes) in accesses {
                ahead[datum] =
                    if writes { (from, from) } else { (ahead[datum].0, from.max(ahead[datum].1)) };
            }
            paths[index] = (class, after as f32);
        }
        paths
    }
}
