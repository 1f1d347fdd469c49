//! What a policy sees of a flow, whether its machine is real or simulated.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use tilework_models::DeviceKind;

use crate::coherence::devices::{DeviceDirectory, Route};
use crate::device::{About, Limits};
use crate::dry_run::summarise;
use crate::error::panic_message;
use crate::graph::{FlowId, Uses};
use crate::policy::{Notify, Platform, Policy, PolicyChoice, Ready, WorkerId};
use crate::sync::{Mutex, lock};
use crate::{Description, DryRun, FlowError};

/// Further than any two cores are from each other.
const DEVICE_DISTANCE: usize = 3;

/// The machine of one flow. A `place` is that of a device in the flow, or nothing for a core.
pub(crate) trait Hardware {
    fn flow(&self) -> FlowId;
    fn now(&self) -> Duration;
    /// The cores that are the policy's workers.
    fn computing_cores(&self) -> usize;
    fn core_distance(&self, from: usize, to: usize) -> usize;
    fn devices(&self) -> &[About];
    fn limits(&self) -> Option<Limits> {
        Limits::of(self.devices(), self.computing_cores())
    }
    /// There is one if there are devices.
    fn directory(&self) -> Option<&Mutex<DeviceDirectory>>;
    fn kernel_time(&self, task: &Description, place: Option<usize>) -> Duration;

    /// How many of so many `threads` a task there can count on for its forks. Beside GPUs most are idle.
    fn expected_helpers(&self, place: Option<usize>, threads: usize) -> usize {
        if place.is_some() || self.devices().is_empty() { 0 } else { threads - 1 }
    }
    fn copy_time(&self, place: usize, route: Route, bytes: usize) -> Duration;
}

/// A flow's policy. Whatever it does wrong becomes an error.
pub(crate) struct Scheduler(Box<dyn Policy>);

impl Scheduler {
    /// The flow has no tasks yet.
    pub fn new(
        choice: &PolicyChoice,
        hardware: &impl Hardware,
        dry_run: Option<&DryRun<'_>>,
    ) -> Self {
        let summary = || summarise(dry_run?, hardware.limits());
        Self(choice.build(&View::new(hardware), &summary))
    }

    /// # Safety
    /// Here and below: the flow's graph is alive.
    #[inline]
    pub unsafe fn push(
        &self,
        hardware: &impl Hardware,
        task: Ready,
        by: WorkerId,
    ) -> Result<Notify, FlowError> {
        guarded(|| self.0.push(task, by, &View::new(hardware)))
    }

    /// Gives only tasks of this flow.
    #[inline]
    pub unsafe fn pop(
        &self,
        hardware: &impl Hardware,
        worker: WorkerId,
    ) -> Result<Option<Ready>, FlowError> {
        match guarded(|| self.0.pop(worker, &View::new(hardware)))? {
            Some(task) if task.flow() != hardware.flow() => {
                Err(FlowError::Policy { cause: "it gave out a task of another flow".into() })
            }
            task => Ok(task),
        }
    }

    pub fn stalled() -> FlowError {
        let cause = "it gives no worker a task, though some are ready and none is running";
        FlowError::Policy { cause: cause.into() }
    }
}

#[inline]
fn guarded<R>(ask: impl FnOnce() -> R) -> Result<R, FlowError> {
    catch_unwind(AssertUnwindSafe(ask))
        .map_err(|panic| FlowError::Policy { cause: panic_message(panic) })
}

/// The platform for one call of the policy. While it lives, either the flow's graph is alive or
/// none of its tasks is.
struct View<'a, G> {
    hardware: &'a G,
    /// A policy asks about one task for each core in turn, and the answers are the same.
    on_a_core: Answer,
    to_a_core: Answer,
    for_a_core: Answer,
}

type Answer = Cell<Option<(u64, Duration)>>;

impl<'a, G: Hardware> View<'a, G> {
    #[inline]
    fn new(hardware: &'a G) -> Self {
        let [on_a_core, to_a_core, for_a_core] = Default::default();
        Self { hardware, on_a_core, to_a_core, for_a_core }
    }

    fn place(&self, worker: WorkerId) -> Option<usize> {
        let place = worker.0.checked_sub(self.hardware.computing_cores());
        place.filter(|&place| place < self.hardware.devices().len())
    }

    fn uses(&self, task: &Ready) -> Uses {
        assert_eq!(task.flow(), self.hardware.flow(), "the task belongs to another flow");
        // SAFETY: the task is this flow's, so its graph is alive.
        unsafe { task.uses() }
    }

    fn remembered(
        &self,
        last: &Answer,
        task: &Ready,
        worker: WorkerId,
        find: impl FnOnce(Option<usize>) -> Duration,
    ) -> Duration {
        match (self.place(worker), last.get()) {
            (Some(place), _) => find(Some(place)),
            (None, Some((serial, time))) if serial == task.serial() => time,
            (None, _) => {
                let time = find(None);
                last.set(Some((task.serial(), time)));
                time
            }
        }
    }
}

impl<G: Hardware> Platform for View<'_, G> {
    fn workers(&self) -> usize {
        self.hardware.computing_cores() + self.hardware.devices().len()
    }

    fn now(&self) -> Duration {
        self.hardware.now()
    }

    fn distance(&self, from: WorkerId, to: WorkerId) -> usize {
        match self.place(from).or(self.place(to)) {
            Some(_) => DEVICE_DISTANCE * usize::from(from != to),
            None => self.hardware.core_distance(from.0, to.0),
        }
    }

    fn description(&self, task: &Ready) -> Description {
        assert_eq!(task.flow(), self.hardware.flow(), "the task belongs to another flow");
        // SAFETY: the task is this flow's, so its graph is alive.
        unsafe { task.description() }
    }

    fn time_of(&self, task: &Description, worker: WorkerId) -> Duration {
        self.hardware.kernel_time(task, self.place(worker))
    }

    fn expected_time(&self, task: &Ready, worker: WorkerId) -> Duration {
        self.remembered(&self.on_a_core, task, worker, |place| {
            self.hardware.kernel_time(&self.description(task), place)
        })
    }

    fn kind(&self, worker: WorkerId) -> DeviceKind {
        self.place(worker).map_or(DeviceKind::Cpu, |place| self.hardware.devices()[place].kind)
    }

    fn backlog(&self, worker: WorkerId) -> Duration {
        let Some((directory, place)) = self.hardware.directory().zip(self.place(worker)) else {
            return Duration::ZERO;
        };
        lock(directory).backlog(place, self.now())
    }

    fn missing_bytes(&self, task: &Ready, worker: WorkerId) -> u64 {
        let Some(directory) = self.hardware.directory() else { return 0 };
        lock(directory).missing_bytes(&self.uses(task), self.place(worker)) as u64
    }

    fn holder(&self, task: &Ready) -> Option<WorkerId> {
        let place = lock(self.hardware.directory()?).holder(&self.uses(task))?;
        Some(WorkerId(self.hardware.computing_cores() + place))
    }

    fn waiting_time(&self, task: &Ready, worker: WorkerId) -> Duration {
        let Some(directory) = self.hardware.directory() else { return Duration::ZERO };
        self.remembered(&self.for_a_core, task, worker, |place| {
            lock(directory).computed_at(&self.uses(task), place).saturating_sub(self.now())
        })
    }

    fn transfer_time(&self, task: &Ready, worker: WorkerId) -> Duration {
        let Some(directory) = self.hardware.directory() else { return Duration::ZERO };
        self.remembered(&self.to_a_core, task, worker, |place| {
            let mut time = Duration::ZERO;
            lock(directory).copies(&self.uses(task), place, |place, route, bytes| {
                time += self.hardware.copy_time(place, route, bytes);
            });
            time
        })
    }

    fn prefetch(&self, task: &Ready, worker: WorkerId) {
        if let Some(directory) = self.hardware.directory() {
            lock(directory).prefetch(task, &self.uses(task), self.place(worker));
        }
    }
}
