//! A flow's tasks and what each touches, from a pass that runs none of them.

use std::cell::{Cell, RefCell};

use super::Classes;
use crate::device::Name;
use crate::flow::{Executor, Flow, Value};
use crate::graph::{FlowId, Mode, Ready, ReplicaPool, Vacant};
use crate::{Description, DryRun, FlowError, Placement};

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

    /// The summary of what `body` submits, unless that is too large, too wide or refused.
    pub(crate) fn of(body: &DryRun<'_>, has_devices: bool) -> Option<Self> {
        let pool = ReplicaPool::new(0, Default::default());
        let pass = Pass {
            summary: RefCell::default(),
            vacant: RefCell::default(),
            is_closed: false.into(),
            pool,
        };
        let flow = Flow::new(&pass, FlowId::fresh(), 1, false);
        body(Placement::new(&flow, has_devices));
        (!pass.is_closed()).then(|| pass.summary.take())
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

/// Ends each task as it is submitted, so the next one is ready too.
struct Pass {
    summary: RefCell<GraphSummary>,
    vacant: RefCell<Vec<Vacant>>,
    is_closed: Cell<bool>,
    pool: ReplicaPool,
}

// SAFETY: it keeps no task, and runs none.
unsafe impl Executor for Pass {
    unsafe fn submit(&self, ready: Option<Ready>) {
        let Some(mut task) = ready else { return self.is_closed.set(true) };
        let GraphSummary { classes, tasks, accesses, data } = &mut *self.summary.borrow_mut();
        // SAFETY: the caller's promise.
        let (description, uses, is_retirement) =
            unsafe { (task.description(), task.uses(), task.is_retirement()) };
        let class = classes.number(&description, || Class { description, count: 0 });
        classes.values[class].count += usize::from(!is_retirement);
        let is_wide = uses.len() > GraphSummary::WIDEST_TASK;
        for (datum, mode) in uses {
            *data = (datum + 1).max(*data);
            accesses.push(2 * datum as u32 + u32::from(mode == Mode::Write));
        }
        tasks.push((class as u32, accesses.len() as u32));
        self.is_closed.set(
            is_wide || accesses.len().max(tasks.len()).max(*data) > GraphSummary::MOST_ACCESSES,
        );
        // SAFETY: as above, and the task is as good as run.
        let slot = unsafe {
            task.skip(&self.pool);
            task.finish(drop)
        };
        self.vacant.borrow_mut().push(slot);
    }

    unsafe fn register(&self, _: usize, _: Value, _: Option<Name>) {}

    fn fail(&self, _: FlowError) {
        self.is_closed.set(true);
    }

    fn is_closed(&self) -> bool {
        self.is_closed.get()
    }

    fn collect(&self, into: &mut Vec<Vacant>) {
        into.append(&mut self.vacant.borrow_mut());
    }

    unsafe fn work_until(&self, _: u64) {}
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Task;

    #[test]
    fn a_path_runs_through_the_slowest_reader_but_not_from_one_reader_to_another() {
        let summary = GraphSummary::of(
            &|placement| {
                let flow = placement.flow();
                let x = flow.own(());
                flow.submit(Task::new("fill", x.write(), |_| unreachable!()));
                flow.submit(Task::new("quick", x.read(), |_| unreachable!()));
                flow.submit(Task::new("slow", x.read(), |_| unreachable!()));
                flow.submit(Task::new("end", x.write(), |_| unreachable!()));
            },
            false,
        );
        assert_eq!(
            summary.unwrap().paths_after(&[2.0, 1.0, 5.0, 3.0]),
            [(0, 8.0), (1, 3.0), (2, 3.0), (3, 0.0)]
        );
    }
}
