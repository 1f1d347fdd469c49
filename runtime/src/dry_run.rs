//! A pass through a flow's tasks that runs none of them.

use std::cell::{Cell, RefCell};

use crate::device::{Limits, Name};
use crate::flow::{Executor, Flow, Value};
use crate::graph::{FlowId, Ready, ReplicaPool, Vacant};
use crate::summary::GraphSummary;
use crate::{DryRun, FlowError, Placement};

/// The summary of what `body` submits, unless that is too large or refused.
pub(crate) fn summarise(body: &DryRun<'_>, devices: Option<Limits>) -> Option<GraphSummary> {
    let (summary, vacant, is_closed) = Default::default();
    let pass = Pass { summary, vacant, is_closed, pool: ReplicaPool::empty() };
    let flow = Flow::new(&pass, FlowId::fresh(), 1, false);
    body(Placement::new(&flow, devices));
    (!pass.is_closed()).then(|| pass.summary.take())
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
        // SAFETY: the caller's promise.
        let (description, uses, is_retirement) =
            unsafe { (task.description(), task.uses(), task.is_retirement()) };
        self.is_closed.set(!self.summary.borrow_mut().add(description, &uses, !is_retirement));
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
        let summary = summarise(
            &|placement| {
                let flow = placement.flow();
                let x = flow.own(());
                flow.submit(Task::new("fill", x.write(), |_| unreachable!()));
                flow.submit(Task::new("quick", x.read(), |_| unreachable!()));
                flow.submit(Task::new("slow", x.read(), |_| unreachable!()));
                flow.submit(Task::new("end", x.write(), |_| unreachable!()));
            },
            None,
        );
        assert_eq!(
            summary.unwrap().paths_after(&[2.0, 1.0, 5.0, 3.0], 0.0),
            [(0, 8.0), (1, 3.0), (2, 3.0), (3, 0.0)]
        );
    }

    #[test]
    fn tasks_on_data_that_is_written_together_take_turns() {
        let summary = summarise(
            &|placement| {
                let flow = placement.flow();
                let (column, apart) = ([(); 5].map(|()| flow.own(())), flow.own(()));
                for tile in [apart, column[0], column[1], column[2]] {
                    flow.submit(Task::new("update", tile.write(), |_| unreachable!()));
                }
                let accesses = (Vec::from(column.map(|tile| tile.write())), apart.read());
                flow.submit(Task::new("panel", accesses, |_| unreachable!()));
            },
            None,
        );
        let summary = summary.unwrap();
        let paths = |in_turn| {
            Vec::from_iter(summary.paths_after(&[2.0, 10.0], in_turn).iter().map(|task| task.1))
        };
        assert_eq!(paths(0.0), [10.0, 10.0, 10.0, 10.0, 0.0]);
        assert_eq!(paths(0.5), [10.0, 12.0, 11.0, 10.0, 0.0]);
    }
}
