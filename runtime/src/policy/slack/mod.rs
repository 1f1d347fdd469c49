//! `slack`: the longest path first, and a slow worker takes only what the flow can wait for.
//!
//! The flow's summary gives each task the longest path from it, with every task at its fastest
//! time. That is its urgency. A ready task is bound to the GPU that would finish it first, or to the
//! cores if they would, and its data sets off. Only more urgent tasks count as being in its way.
//!
//! Those who ask for work then mend the balance. A worker steals what it would finish sooner, and a
//! core also takes what it can finish within the *slack*: the time for which the machine has other
//! things to do. A task that has such slack, and whose data is on the host, is bound to no one.
//!
//! The constants are ratios. They were fitted on the random machines of the `simulator` benchmark,
//! with seeds from 1000 on.

mod choice;
mod costs;
mod load;
mod progress;
mod queue;

use self::choice::Choice;
use self::costs::{Cost, Costs};
use self::progress::Progress;
use self::queue::{Bound, Queue};
use super::dmda::Dmda;
use super::{Notify, Platform, Policy, Ready, WorkerId};
use crate::sync::{Mutex, lock};

pub(super) fn build(platform: &dyn Platform, summary: super::Summarise<'_>) -> Box<dyn Policy> {
    match summary().and_then(|summary| Costs::new(&summary, platform)) {
        Some(costs) => Box::new(Slack::new(costs, platform.workers())),
        None => Box::new(Dmda::sorted(platform)),
    }
}

/// The queue of the tasks that any worker may take, that of the cores, and the first GPU's.
const OPEN: usize = 0;
const CORES: usize = 1;
const GPUS: usize = 2;

struct Slack {
    costs: Costs,
    state: Mutex<State>,
}

struct State {
    queues: Vec<Queue>,
    progress: Progress,
    /// For each worker.
    running: Vec<Running>,
}

/// The most urgent task in a worker's hands: when it should end, and the path after it.
#[derive(Clone, Copy, Default)]
struct Running {
    until: f64,
    after: f64,
}

impl Running {
    /// Whether what follows it is more urgent than `task`.
    fn leads(self, task: Cost<'_>, now: f64) -> bool {
        /// Paths are kept in single precision.
        const ROUNDING: f64 = 1e-6;
        self.until > now && task.urgency() < (1.0 - ROUNDING) * self.after
    }
}

impl Slack {
    fn new(costs: Costs, workers: usize) -> Self {
        let owners = [0; GPUS].into_iter().chain(costs.cores..workers).map(WorkerId);
        let longest_path = costs.longest_path();
        let state = State {
            queues: owners.map(|owner| Queue::new(owner, costs.kernels, longest_path)).collect(),
            progress: Progress::new(costs.work()),
            running: vec![Running::default(); workers],
        };
        Self { costs, state: state.into() }
    }
}

impl Policy for Slack {
    fn push(&self, task: Ready, _: WorkerId, platform: &dyn Platform) -> Notify {
        let (costs, cost) = (&self.costs, self.costs.of(&task));
        let (now, state) = (platform.now().as_secs_f64(), &mut *lock(&self.state));
        state.progress.pushed(cost, now);
        let (index, arrival) = Choice { costs, state, platform, now }.bind(&task);
        let queue = &mut state.queues[index];
        if index != OPEN {
            platform.prefetch(&task, queue.owner);
        }
        queue.insert(Bound { task, data_at: now + arrival }, cost);
        Notify::Any
    }

    fn pop(&self, worker: WorkerId, platform: &dyn Platform) -> Option<Ready> {
        let costs = &self.costs;
        let (now, state) = (platform.now().as_secs_f64(), &mut *lock(&self.state));
        if worker.0 < costs.cores {
            state.running[worker.0] = Running::default();
        }
        let offer = Choice { costs, state, platform, now }.take(worker)?;
        let task = state.queues[offer.queue].remove(offer.position, costs)?;
        let (cost, running) = (costs.of(&task), &mut state.running[worker.0]);
        if !running.leads(cost, now) {
            *running = Running { until: now + offer.finish, after: cost.after };
        }
        state.progress.taken(cost, now);
        Some(task)
    }
}
