//! What each task of a flow costs, and the longest path after it. Times are in seconds.

use super::load::Load;
use crate::policy::kinds::Kinds;
use crate::policy::{DeviceKind, Platform, Ready, WorkerId};
use crate::summary::GraphSummary;

/// Tasks on tiles that are written together mostly run on one GPU, so this part of each one's time
/// delays the next.
const IN_TURN: f64 = 0.5;
/// What a core adds to the machine's speed, as a part of its own. It gets only the tasks that have
/// slack, and so is often idle.
const CORE_YIELD: f64 = 0.1;
/// A task suits a core if the core gets this many times as much work done on it as on the average one.
const SUITED: f64 = 2.0;
/// A core takes no task whose data travels for more than this many times its time on a GPU.
const TRAVEL: f64 = 10.0;
/// Beside GPUs that are this many times as fast as all of them, cores can gain less than one late task
/// loses. They then take only tasks, such as a narrow panel, at which they are within this factor.
const DWARFED: f64 = 20.0;
const COMPETITIVE: f64 = 4.0;

pub(super) struct Costs {
    kinds: Kinds,
    /// How many of the workers are cores.
    pub cores: usize,
    /// How many kernels the flow has.
    pub kernels: usize,
    /// The first worker's time for all the tasks, over their work.
    slowdown: f64,
    classes: Vec<Class>,
    /// For each task: its class, and the longest path after it.
    tasks: Vec<(u32, f32)>,
}

/// Tasks that take equally long.
struct Class {
    kernel: usize,
    /// On each kind of worker.
    seconds: Vec<f64>,
    fastest: f64,
    work: f64,
}

/// One task's costs.
#[derive(Clone, Copy)]
pub(super) struct Cost<'a> {
    kinds: &'a Kinds,
    class: &'a Class,
    /// The longest chain of tasks that must follow it.
    pub after: f64,
}

impl Costs {
    /// Nothing, if the flow has no tasks.
    pub fn new(summary: &GraphSummary, platform: &dyn Platform) -> Option<Self> {
        let (kinds, workers) = (Kinds::new(platform), (0..platform.workers()).map(WorkerId));
        let cores = workers.filter(|&worker| platform.kind(worker) == DeviceKind::Cpu).count();
        let mut kernels = Vec::from_iter(summary.classes().iter().map(|it| it.description.kernel));
        kernels.sort_unstable();
        kernels.dedup();
        let classes = summary.classes().iter().map(|class| {
            let seconds = kinds.seconds(&class.description, platform);
            let seconds = Vec::from_iter(seconds.map(|time| time * f64::from(class.count > 0)));
            let speed = |(worker, &kind): (usize, &usize)| {
                (if worker < cores { CORE_YIELD } else { 1.0 }) / seconds[kind]
            };
            Class {
                kernel: kernels.partition_point(|&name| name < class.description.kernel),
                fastest: seconds.iter().copied().fold(f64::INFINITY, f64::min),
                work: kinds.of.iter().enumerate().map(speed).sum::<f64>().recip(),
                seconds,
            }
        });
        let classes = Vec::from_iter(classes);
        let in_turn = if cores < platform.workers() { IN_TURN } else { 0.0 };
        let fastest = Vec::from_iter(classes.iter().map(|class| class.fastest));
        let tasks = summary.paths_after(&fastest, in_turn);
        let sum = |of: fn(&Class) -> f64| -> f64 {
            summary
                .classes()
                .iter()
                .zip(&classes)
                .map(|(it, class)| it.count as f64 * of(class))
                .sum()
        };
        let (slowdown, kernels) =
            (sum(|class| class.seconds[0]) / sum(|class| class.work), kernels.len());
        (!tasks.is_empty()).then_some(Self { kinds, cores, kernels, slowdown, classes, tasks })
    }

    /// Whether there are cores, and all of them together are slower than the GPUs.
    pub fn are_cores_helpers(&self) -> bool {
        self.cores > 0 && self.slowdown > self.cores as f64
    }

    /// Whether a core should have a task at all, if its data takes so long to come from a GPU. It
    /// must go back too, over a link that the GPU needs.
    pub fn is_worth_a_core(&self, task: Cost<'_>, copying: f64) -> bool {
        let Some(&gpu) = self.kinds.of.get(self.cores) else { return true };
        let (on_a_gpu, round_trip) = (task.class.seconds[gpu], 2.0 * copying);
        if self.slowdown > DWARFED * self.cores as f64 {
            round_trip + task.on(WorkerId(0)) <= COMPETITIVE * on_a_gpu
        } else {
            round_trip <= TRAVEL * on_a_gpu
        }
    }

    /// Whether a core that spends so many seconds on a task does much more good than on most others.
    pub fn suits_a_core(&self, task: Cost<'_>, seconds: f64) -> bool {
        self.cores > 0 && SUITED * seconds < self.slowdown * task.work()
    }

    /// A task that the summary lacks counts as one of the last.
    pub fn of(&self, task: &Ready) -> Cost<'_> {
        let (class, after) =
            self.tasks.get(task.serial() as usize - 1).copied().unwrap_or_default();
        Cost { kinds: &self.kinds, class: &self.classes[class as usize], after: after.into() }
    }

    pub fn longest_path(&self) -> f64 {
        self.tasks.iter().map(|task| task.1).fold(0.0, f32::max).into()
    }

    /// The work of the whole flow.
    pub fn work(&self) -> Load {
        let mut load = Load::new(self.longest_path());
        for &(class, after) in &self.tasks {
            load.add(after.into(), self.classes[class as usize].work);
        }
        load
    }
}

impl Cost<'_> {
    /// Numbers its kernel.
    pub fn kernel(self) -> usize {
        self.class.kernel
    }

    pub fn on(self, worker: WorkerId) -> f64 {
        self.class.seconds[self.kinds.of[worker.0]]
    }

    /// Its time, were it spread over the whole machine.
    pub fn work(self) -> f64 {
        self.class.work
    }

    /// The longest path that starts with it.
    pub fn urgency(self) -> f64 {
        self.after + self.class.fastest
    }
}
