//! Where a ready task is bound, and which task a worker takes. Times are in seconds from now.

use super::costs::{Cost, Costs};
use super::queue::{Bound, Position, Queue};
use super::{CORES, GPUS, OPEN, State};
use crate::policy::{Platform, Ready, WorkerId};

/// What a second of copying costs besides its own delay, since other copies wait for the link.
const COPYING: f64 = 3.0;
/// A stolen task must end sooner by this part of its copies' time.
const STEALING: f64 = 0.3;
/// What a second for which a worker would wait for a task's data takes off the task's urgency.
const WAITING: f64 = 3.0;
/// A busy GPU takes no task for whose data it would be idle beyond this part of the task's time.
const PATIENCE: f64 = 0.25;
/// A task is late if it would end after this part of its slack.
const LATE: f64 = 0.25;
/// A path is critical if it is longer than this part of the time left.
const CRITICAL: f64 = 0.92;
/// How many of a kernel's most urgent tasks a worker compares.
const COMPARED: usize = 3;

/// What is known for one decision.
pub(super) struct Choice<'a> {
    pub costs: &'a Costs,
    pub state: &'a State,
    pub platform: &'a dyn Platform,
    pub now: f64,
}

/// A worker that asks for a task.
#[derive(Clone, Copy)]
struct Asker {
    worker: WorkerId,
    backlog: f64,
}

/// When a task's data could be with a worker.
#[derive(Clone, Copy)]
struct Arrival {
    /// Until other workers have computed it.
    computed: f64,
    copying: f64,
}

/// A task that a worker could take.
#[derive(Clone, Copy)]
pub(super) struct Offer {
    score: f64,
    pub queue: usize,
    pub position: Position,
    /// When it would end.
    pub finish: f64,
    /// Whether the worker would be idle until others have computed its data.
    is_blocked: bool,
}

impl Arrival {
    fn end(self) -> f64 {
        self.computed + self.copying
    }
}

fn better(best: Option<Offer>, other: Offer) -> Option<Offer> {
    best.filter(|best| best.score >= other.score).or(Some(other))
}

impl Choice<'_> {
    /// The queue for a task that has become ready, and when its data would be there.
    pub fn bind(&self, task: &Ready) -> (usize, f64) {
        let (cost, State { queues, progress, .. }) = (self.costs.of(task), self.state);
        let bid = |index: usize| {
            let (queue, arrival) = (&queues[index], self.arrival(task, queues[index].owner));
            (self.turn(queue, cost, 0.0).max(arrival.end()) + cost.on(queue.owner), index, arrival)
        };
        let price = |(finish, _, arrival): &(f64, _, Arrival)| finish + COPYING * arrival.copying;
        let on_a_gpu = (GPUS..queues.len()).map(bid).min_by(|a, b| price(a).total_cmp(&price(b)));
        let on_cores = (self.costs.cores > 0).then(|| bid(CORES));
        let on_cores = on_cores.filter(|bid| self.costs.is_worth_a_core(cost, bid.2.copying));
        let best = on_a_gpu.into_iter().chain(on_cores).min_by(|a, b| a.0.total_cmp(&b.0));
        let (_, index, arrival) = best.expect("a flow has a worker");
        // What a core may well take is not sent away from the host.
        let is_open = index >= GPUS
            && self.costs.are_cores_helpers()
            && on_cores.is_some()
            && progress.slack(cost, self.now) > cost.on(WorkerId(0))
            && self.platform.holder(task).is_none();
        (if is_open { OPEN } else { index }, arrival.end())
    }

    /// A worker with nothing in hand always gets a task from its own queue, and a GPU from the open
    /// one too, if those have any. So a flow never stalls.
    pub fn take(&self, worker: WorkerId) -> Option<Offer> {
        let asker = Asker { worker, backlog: self.backlog(worker) };
        match worker.0.checked_sub(self.costs.cores) {
            None => {
                let own = self.own(asker, &[CORES]);
                own.or_else(|| self.steal(asker, None)).or_else(|| self.spare(asker))
            }
            Some(gpu) => self.steal(asker, self.own(asker, &[GPUS + gpu, OPEN])),
        }
    }

    /// The most urgent task in these queues, unless another could start much sooner. A GPU puts
    /// last what it can leave to the cores.
    fn own(&self, asker: Asker, queues: &[usize]) -> Option<Offer> {
        let (Asker { worker, backlog }, mut best) = (asker, None);
        for &index in queues {
            for tasks in self.state.queues[index].by_kernel() {
                for Bound { task, .. } in tasks.take(COMPARED) {
                    let cost = self.costs.of(task);
                    if !self.is_urgent_enough(cost, asker, best) {
                        break;
                    }
                    // A GPU holds few tasks that wait for data, and asks again when one ends.
                    let arrival = self.arrival(task, worker);
                    if backlog > 0.0 && arrival.computed - backlog > PATIENCE * cost.on(worker) {
                        continue;
                    }
                    let mut offer = self.offer(task, index, asker, arrival);
                    if let Some(lead) =
                        (index != CORES).then(|| self.lead_on_a_core(task)).flatten()
                    {
                        offer.score -= cost.urgency() + lead;
                    }
                    best = better(best, offer);
                }
            }
        }
        best
    }

    /// A worker may prefer another's task that it would finish sooner: the most urgent of a kernel if
    /// that is late, or the least urgent if it has nothing to run.
    fn steal(&self, thief: Asker, mut best: Option<Offer>) -> Option<Offer> {
        let is_idle = best.is_none_or(|own| own.is_blocked);
        let first = if thief.worker.0 < self.costs.cores { GPUS } else { CORES };
        let queues = self.state.queues.iter().enumerate().skip(first);
        for (index, queue) in queues.filter(|(_, queue)| queue.owner != thief.worker) {
            for mut tasks in queue.by_kernel() {
                let Some(first) = tasks.next() else { continue };
                let slack = self.state.progress.slack(self.costs.of(&first.task), self.now);
                let late = self.sooner(first, index, (thief, best), LATE * slack);
                let stolen = late.or_else(|| {
                    let last = is_idle.then(|| tasks.next_back().unwrap_or(first))?;
                    self.sooner(last, index, (thief, best), 0.0).filter(|offer| !offer.is_blocked)
                });
                best = stolen.map_or(best, |stolen| better(best, stolen));
            }
        }
        best
    }

    /// Offers a task that its owner would finish later than both `deadline` and the thief.
    fn sooner(
        &self,
        Bound { task, data_at }: &Bound,
        index: usize,
        (thief, best): (Asker, Option<Offer>),
        deadline: f64,
    ) -> Option<Offer> {
        let (cost, queue) = (self.costs.of(task), &self.state.queues[index]);
        if !self.is_urgent_enough(cost, thief, best) {
            return None;
        }
        let time = cost.on(queue.owner);
        let there = self.turn(queue, cost, time).max(data_at - self.now) + time;
        if there <= deadline.max(thief.backlog + cost.on(thief.worker)) {
            return None;
        }
        let arrival = self.arrival(task, thief.worker);
        if thief.worker.0 < self.costs.cores && !self.costs.is_worth_a_core(cost, arrival.copying) {
            return None;
        }
        let offer = self.offer(task, index, thief, arrival);
        let score = offer.score - COPYING * arrival.copying;
        (offer.finish + STEALING * arrival.copying < there).then_some(Offer { score, ..offer })
    }

    /// Of the least urgent tasks that a core could finish within their slack, the one that relieves
    /// the GPUs most for its time.
    fn spare(&self, core: Asker) -> Option<Offer> {
        let mut best = None;
        for (index, queue) in self.state.queues.iter().enumerate() {
            for Bound { task, .. } in queue.by_kernel().filter_map(|mut tasks| tasks.next_back()) {
                let cost = self.costs.of(task);
                let allowed = self.state.progress.allowance(cost, core.worker, self.now);
                if cost.on(core.worker) > allowed {
                    continue;
                }
                let arrival = self.arrival(task, core.worker);
                let offer = self.offer(task, index, core, arrival);
                if offer.finish <= allowed && self.costs.is_worth_a_core(cost, arrival.copying) {
                    best = better(best, Offer { score: cost.work() / offer.finish, ..offer });
                }
            }
        }
        best
    }

    /// If a task suits the cores, and the next free one could finish it in time: how long before then.
    fn lead_on_a_core(&self, task: &Ready) -> Option<f64> {
        let (cost, queue) = (self.costs.of(task), &self.state.queues[CORES]);
        let time = cost.on(queue.owner);
        if !self.costs.suits_a_core(cost, time) {
            return None;
        }
        let allowed = self.state.progress.allowance(cost, queue.owner, self.now);
        let arrival = (allowed > time).then(|| self.arrival(task, queue.owner))?;
        let lead = allowed - self.turn(queue, cost, 0.0) - arrival.end() - time;
        let is_worth = self.costs.is_worth_a_core(cost, arrival.copying);
        (lead > 0.0 && is_worth && self.costs.suits_a_core(cost, time + arrival.copying))
            .then_some(lead)
    }

    /// Whether a task could beat the `best` offer, and would not hold up a critical path that goes
    /// on from a task in the asker's hands.
    fn is_urgent_enough(&self, task: Cost<'_>, asker: Asker, best: Option<Offer>) -> bool {
        let (Asker { worker, backlog }, State { running, progress, .. }) = (asker, self.state);
        let running = running[worker.0];
        let is_in_the_way = backlog > 0.0
            && running.leads(task, self.now)
            && backlog + task.on(worker) + running.after > CRITICAL * progress.left(self.now);
        !is_in_the_way && best.is_none_or(|best| task.urgency() > best.score)
    }

    fn offer(&self, task: &Ready, queue: usize, asker: Asker, arrival: Arrival) -> Offer {
        let (cost, start) = (self.costs.of(task), asker.backlog.max(arrival.end()));
        Offer {
            score: cost.urgency() - WAITING * (start - asker.backlog),
            queue,
            position: Position::of(task, cost),
            finish: start + cost.on(asker.worker),
            is_blocked: arrival.computed > asker.backlog,
        }
    }

    /// When a queue's owner would come to a task, of which the queue already has `queued` seconds.
    fn turn(&self, queue: &Queue, task: Cost<'_>, queued: f64) -> f64 {
        let (ahead, cores) = (queue.load.ahead_of(task.after) - queued, self.costs.cores);
        if queue.owner.0 >= cores {
            return self.backlog(queue.owner) + ahead;
        }
        let ends = self.state.running[..cores].iter().map(|running| running.until);
        (ends.fold(f64::INFINITY, f64::min) - self.now).max(0.0) + ahead / cores as f64
    }

    fn backlog(&self, worker: WorkerId) -> f64 {
        self.platform.backlog(worker).as_secs_f64()
    }

    fn arrival(&self, task: &Ready, worker: WorkerId) -> Arrival {
        Arrival {
            computed: self.platform.waiting_time(task, worker).as_secs_f64(),
            copying: self.platform.transfer_time(task, worker).as_secs_f64(),
        }
    }
}
