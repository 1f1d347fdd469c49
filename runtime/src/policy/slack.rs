//! `slack`: a worker that is slow at a task takes it only if the flow can afford to wait.
//!
//! The flow's summary gives each task the longest path after it, and each kind of worker a price at
//! which the work divides best. The time left is the larger of the remaining work and the remaining
//! path. Nothing is bound until a worker asks. The constants are ratios, fitted on simulated
//! machines of one to eight GPUs.

use std::collections::BTreeMap;

use super::dmda::Dmda;
use super::kinds::Kinds;
use super::{DeviceKind, Notify, Platform, Policy, Ready, WorkerId};
use crate::summary::{Division, GraphSummary};
use crate::sync::{Mutex, lock};

/// A path takes this much longer than its kernels, for its copies and queues.
const PATH_STRETCH: f64 = 1.1;
/// How much of a slow worker's time must fit in the slack. Estimates of the time left are short.
const SLOW_WEIGHT: f64 = 0.68;
/// A core's task is filler if it costs more than this, beside its cost on the cheapest other kind.
const FILLER: f64 = 0.47;
/// The part of the cores that takes no filler, and so is free for the next panel.
const RESERVE: f64 = 0.045;
/// A worker leaves a task to others, or is not sent its data, if it costs this much more there.
const TOO_DEAR: f64 = 2.0;
/// The ready work that a slow worker leaves to others, per second of its task: filler, and any other.
const LEFT_BESIDE_FILLER: f64 = 0.24;
const LEFT_BESIDE_OTHERS: f64 = 0.1;
/// What a second of waiting, of copying, and of copying from its holder takes off a task's urgency.
const WAITING: f64 = 0.76;
const COPYING: f64 = 0.39;
const STEALING: f64 = 0.94;
/// A holder is expected to run this part of its queue before the task that is stolen from it.
const QUEUED_AHEAD: f64 = 0.14;
/// How much of a copy's time a thief is excused, since it overlaps the thief's kernels.
const OVERLAP: f64 = 0.69;
/// More than any difference of urgency.
const UNWELCOME: f64 = 1e4;
/// If the longest path is this many times the divided work, workers are to spare. Binding tasks
/// early is then better, since their data sets off sooner.
const NARROW: f64 = 1.8;

pub(super) fn build(platform: &dyn Platform, summary: super::Summarise<'_>) -> Box<dyn Policy> {
    match summary().and_then(|summary| Slack::new(&summary, platform)) {
        Some(slack) => Box::new(slack),
        None => Box::new(Dmda::sorted(platform)),
    }
}

struct Slack {
    kinds: Kinds,
    cores: usize,
    classes: Vec<Class>,
    /// For each task: its class, and the longest path after it.
    tasks: Vec<(u32, f32)>,
    state: Mutex<State>,
}

/// Tasks that take equally long. Times are in seconds, and lists are by kind of worker.
struct Class {
    /// Numbers its kernel.
    kernel: usize,
    seconds: Vec<f64>,
    fastest: f64,
    /// What it adds to the divided work.
    worth: f64,
    /// Its cost on a kind, over that on the cheapest of the others.
    dearness: Vec<f64>,
}

/// The bits of the path after a task, which sort as it does; then the earlier task is the greater.
type Rank = (u32, u64);

struct State {
    /// For each kernel, a queue of the tasks whose data the host holds, and one for each GPU.
    queues: Vec<BTreeMap<Rank, (Ready, usize)>>,
    /// The worth of the queued tasks, and of all that no worker has taken.
    ready: f64,
    work: f64,
    /// The earliest end that the tasks which have been taken allow.
    end: f64,
    /// When each core should be free.
    free_at: Vec<f64>,
}

/// What a worker knows when it asks.
struct Asker {
    worker: WorkerId,
    kind: usize,
    backlog: f64,
    /// The time until the flow should end.
    left: f64,
    free_cores: usize,
    /// The time until a core is free.
    core_wait: f64,
}

/// A queue's best task for an asker.
struct Offer {
    score: f64,
    rank: Rank,
    /// The time until it would end.
    finish: f64,
}

fn path(rank: &Rank) -> f64 {
    f32::from_bits(rank.0).into()
}

fn least(values: impl Iterator<Item = f64>) -> f64 {
    values.fold(f64::INFINITY, f64::min)
}

impl Slack {
    fn new(summary: &GraphSummary, platform: &dyn Platform) -> Option<Self> {
        let kinds = Kinds::new(platform);
        let times = summary.classes().iter().map(|class| {
            kinds
                .seconds(&class.description, platform)
                .map(|seconds| seconds * f64::from(class.count > 0))
                .collect()
        });
        let times: Vec<Vec<f64>> = times.collect();
        let counts = summary.classes().iter().map(|class| class.count as f64);
        let division = Division::best(&kinds.counts, counts.zip(times.iter().map(Vec::as_slice)));
        let mut kernels: Vec<_> =
            summary.classes().iter().map(|class| class.description.kernel).collect();
        kernels.sort_unstable();
        kernels.dedup();
        let classes = summary.classes().iter().zip(times).map(|(class, seconds)| {
            let costs: Vec<f64> =
                seconds.iter().zip(&division.prices).map(|(time, price)| time * price).collect();
            let elsewhere = |kind| {
                least((0..costs.len()).filter(|&other| other != kind).map(|other| costs[other]))
            };
            Class {
                kernel: kernels.partition_point(|&name| name < class.description.kernel),
                fastest: least(seconds.iter().copied()),
                worth: least(costs.iter().copied()),
                dearness: (0..costs.len())
                    .map(|kind| costs[kind] / elsewhere(kind).max(f64::MIN_POSITIVE))
                    .collect(),
                seconds,
            }
        });
        let classes: Vec<Class> = classes.collect();
        let tasks =
            summary.paths_after(&classes.iter().map(|class| class.fastest).collect::<Vec<_>>());
        let longest = tasks.iter().map(|task| task.1).reduce(f32::max)?;
        let cores = (0..platform.workers())
            .filter(|&worker| platform.kind(WorkerId(worker)) == DeviceKind::Cpu)
            .count();
        let queues = (0..kernels.len() * (1 + platform.workers() - cores))
            .map(|_| BTreeMap::new())
            .collect();
        let state = State {
            queues,
            ready: 0.0,
            work: division.seconds,
            end: 0.0,
            free_at: vec![0.0; cores],
        };
        (f64::from(longest) <= NARROW * division.seconds).then(|| Self {
            kinds,
            cores,
            classes,
            tasks,
            state: state.into(),
        })
    }

    fn queues_per_kernel(&self) -> usize {
        1 + self.kinds.of.len() - self.cores
    }

    /// Some worker gets an offer from any queue: the fastest at its first task declines that only
    /// for another that is as fast.
    fn offer(
        &self,
        state: &State,
        index: usize,
        asker: &Asker,
        platform: &dyn Platform,
    ) -> Option<Offer> {
        let (&Asker { worker, kind, backlog, left, .. }, queue) = (asker, &state.queues[index]);
        let (is_core, first) = (worker.0 < self.cores, queue.last_key_value()?);
        let class = &self.classes[first.1.1];
        let (is_slow, dearness) = (class.seconds[kind] > class.fastest, class.dearness[kind]);
        let is_filler = is_core && is_slow && dearness > FILLER;
        let (rank, (task, class)) = if is_slow {
            let busy = backlog + class.seconds[kind];
            let spared = if dearness > FILLER { LEFT_BESIDE_FILLER } else { LEFT_BESIDE_OTHERS };
            let is_reserved = is_filler && asker.free_cores as f64 <= RESERVE * self.cores as f64;
            let longest = (left - SLOW_WEIGHT * busy) / PATH_STRETCH;
            if is_reserved || longest < 0.0 || state.ready < spared * busy {
                return None;
            }
            let mut fitting = queue.range(..=((longest as f32).to_bits(), u64::MAX));
            if is_filler { fitting.next() } else { fitting.next_back() }?
        } else {
            first
        };
        let (class, after) = (&self.classes[*class], path(rank));
        let copying = platform.transfer_time(task, worker).as_secs_f64();
        let start = backlog.max(platform.waiting_time(task, worker).as_secs_f64() + copying);
        let finish = start + class.seconds[kind];
        if is_slow && SLOW_WEIGHT * finish + PATH_STRETCH * after > left {
            return None;
        }
        let urgency = after + class.fastest;
        if is_core {
            // The kernel that suits a core best, whatever its urgency.
            return Some(Offer { score: urgency - UNWELCOME * dearness, rank: *rank, finish });
        }

        let mut score = urgency - WAITING * (start - backlog);
        if self.cores > 0 && class.dearness[0] < 1.0 {
            let on_a_core =
                asker.core_wait.max(platform.waiting_time(task, WorkerId(0)).as_secs_f64())
                    + class.seconds[0];
            if class.seconds[0] <= class.fastest && on_a_core < finish {
                return None;
            }
            score -= UNWELCOME
                * f64::from(dearness > TOO_DEAR && on_a_core + PATH_STRETCH * after <= left);
        }
        let holder =
            (index % self.queues_per_kernel()).checked_sub(1).map(|gpu| WorkerId(self.cores + gpu));
        let Some(holder) = holder.filter(|&holder| holder != worker) else {
            return Some(Offer { score: score - COPYING * copying, rank: *rank, finish });
        };
        let there = class.seconds[self.kinds.of[holder.0]];
        let ends_there = platform.backlog(holder).as_secs_f64()
            + there * (1.0 + QUEUED_AHEAD * (queue.len() - 1) as f64);
        let is_better_there =
            there <= class.fastest && ends_there < finish + (1.0 - OVERLAP) * copying;
        (!is_better_there).then_some(Offer {
            score: score - STEALING * copying,
            rank: *rank,
            finish,
        })
    }
}

impl Policy for Slack {
    fn push(&self, task: Ready, _: WorkerId, platform: &dyn Platform) -> Notify {
        // A task that the summary lacks counts as one of the last.
        let (class, after) =
            self.tasks.get(task.serial() as usize - 1).copied().unwrap_or_default();
        let (Class { kernel, worth, dearness, .. }, holder) =
            (&self.classes[class as usize], platform.holder(&task));
        if let Some(holder) = holder.filter(|holder| dearness[self.kinds.of[holder.0]] <= TOO_DEAR)
        {
            platform.prefetch(&task, holder);
        }
        let index = kernel * self.queues_per_kernel()
            + holder.map_or(0, |holder| 1 + holder.0 - self.cores);
        let state = &mut *lock(&self.state);
        state.ready += worth;
        state.queues[index].insert((after.to_bits(), !task.serial()), (task, class as usize));
        Notify::Any
    }

    fn pop(&self, worker: WorkerId, platform: &dyn Platform) -> Option<Ready> {
        let (now, state) = (platform.now().as_secs_f64(), &mut *lock(&self.state));
        state.free_at.get_mut(worker.0).into_iter().for_each(|free_at| *free_at = now);
        let firsts = state.queues.iter().filter_map(BTreeMap::last_key_value);
        let longest = firsts
            .map(|(rank, task)| path(rank) + self.classes[task.1].fastest)
            .reduce(f64::max)?;
        let asker = Asker {
            worker,
            kind: self.kinds.of[worker.0],
            backlog: platform.backlog(worker).as_secs_f64(),
            left: state.work.max(longest).max(state.end - now),
            free_cores: state.free_at.iter().filter(|&&free_at| free_at <= now).count(),
            core_wait: (least(state.free_at.iter().copied()) - now).max(0.0),
        };
        let offers = (0..state.queues.len())
            .filter_map(|index| Some((self.offer(state, index, &asker, platform)?, index)));
        let (Offer { rank, finish, .. }, index) =
            offers.max_by(|a, b| a.0.score.total_cmp(&b.0.score))?;
        let (task, class) = state.queues[index].remove(&rank)?;
        state.ready -= self.classes[class].worth;
        state.work -= self.classes[class].worth;
        state.end = state.end.max(now + finish + path(&rank));
        state.free_at.get_mut(worker.0).into_iter().for_each(|free_at| *free_at = now + finish);
        Some(task)
    }
}
