//! What a policy sees of a flow, whether its machine is real or simulated.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use tilework_models::DeviceKind;

use crate::coherence::{Directory, Route, Uses};
use crate::device::About;
use crate::error::panic_message;
use crate::graph::FlowId;
use crate::outlook::Outline;
use crate::policy::{Notify, Platform, Policy, PolicyChoice, Ready, WorkerId};
use crate::sync::{Mutex, lock};
use crate::{Description, FlowError};

/// Further than any two cores are from each other.
const DEVICE_DISTANCE: usize = 3;

/// Makes the outline of a flow, if it has one.
pub(crate) type Rehearsal<'a> = dyn Fn() -> Option<Outline> + 'a;

/// The machine of one flow. A `place` is that of a device in the flow, or nothing for a core.
pub(crate) trait Ground {
    fn flow(&self) -> FlowId;
    fn now(&self) -> Duration;
    /// The cores that are the policy's workers.
    fn computing_cores(&self) -> usize;
    fn core_distance(&self, from: usize, to: usize) -> usize;
    fn devices(&self) -> &[About];
    /// There is one if there are devices.
    fn directory(&self) -> Option<&Mutex<Directory>>;
    fn kernel_time(&self, task: &Description, place: Option<usize>) -> Duration;
    fn copy_time(&self, place: usize, route: Route, bytes: usize) -> Duration;
}

/// A flow's policy. Whatever it does wrong becomes an error.
pub(crate) struct Scheduler(Box<dyn Policy>);

impl Scheduler {
    /// The flow has no tasks yet.
    pub fn new(
        choice: &PolicyChoice,
        ground: &impl Ground,
        rehearsal: Option<&Rehearsal<'_>>,
    ) -> Self {
        Self(choice.build(&View { rehearsal, ..View::new(ground) }))
    }

    /// # Safety
    /// Here and below: the flow's graph is alive.
    #[inline]
    pub unsafe fn push(
        &self,
        ground: &impl Ground,
        task: Ready,
        by: WorkerId,
    ) -> Result<Notify, FlowError> {
        guarded(|| self.0.push(task, by, &View::new(ground)))
    }

    /// Gives only tasks of this flow.
    #[inline]
    pub unsafe fn pop(
        &self,
        ground: &impl Ground,
        worker: WorkerId,
    ) -> Result<Option<Ready>, FlowError> {
        match guarded(|| self.0.pop(worker, &View::new(ground)))? {
            Some(task) if task.flow() != ground.flow() => {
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
    ground: &'a G,
    rehearsal: Option<&'a Rehearsal<'a>>,
    /// A policy asks about one task for each core in turn, and the answers are the same.
    on_a_core: Answer,
    to_a_core: Answer,
    for_a_core: Answer,
}

type Answer = Cell<Option<(u64, Duration)>>;

impl<'a, G: Ground> View<'a, G> {
    #[inline]
    fn new(ground: &'a G) -> Self {
        let [on_a_core, to_a_core, for_a_core] = Default::default();
        Self { ground, rehearsal: None, on_a_core, to_a_core, for_a_core }
    }

    fn place(&self, worker: WorkerId) -> Option<usize> {
        let place = worker.0.checked_sub(self.ground.computing_cores());
        place.filter(|&place| place < self.ground.devices().len())
    }

    fn uses(&self, task: &Ready) -> Uses {
        assert_eq!(task.flow(), self.ground.flow(), "the task belongs to another flow");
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

impl<G: Ground> Platform for View<'_, G> {
    fn workers(&self) -> usize {
        self.ground.computing_cores() + self.ground.devices().len()
    }

    fn now(&self) -> Duration {
        self.ground.now()
    }

    fn distance(&self, from: WorkerId, to: WorkerId) -> usize {
        match self.place(from).or(self.place(to)) {
            Some(_) => DEVICE_DISTANCE * usize::from(from != to),
            None => self.ground.core_distance(from.0, to.0),
        }
    }

    fn description(&self, task: &Ready) -> Description {
        assert_eq!(task.flow(), self.ground.flow(), "the task belongs to another flow");
        // SAFETY: the task is this flow's, so its graph is alive.
        unsafe { task.description() }
    }

    fn time_of(&self, task: &Description, worker: WorkerId) -> Duration {
        self.ground.kernel_time(task, self.place(worker))
    }

    fn expected_time(&self, task: &Ready, worker: WorkerId) -> Duration {
        self.remembered(&self.on_a_core, task, worker, |place| {
            self.ground.kernel_time(&self.description(task), place)
        })
    }

    fn kind(&self, worker: WorkerId) -> DeviceKind {
        self.place(worker).map_or(DeviceKind::Cpu, |place| self.ground.devices()[place].kind)
    }

    fn backlog(&self, worker: WorkerId) -> Duration {
        let Some((directory, place)) = self.ground.directory().zip(self.place(worker)) else {
            return Duration::ZERO;
        };
        lock(directory).backlog(place, self.now())
    }

    fn missing_bytes(&self, task: &Ready, worker: WorkerId) -> u64 {
        let Some(directory) = self.ground.directory() else { return 0 };
        lock(directory).missing_bytes(&self.uses(task), self.place(worker)) as u64
    }

    fn holder(&self, task: &Ready) -> Option<WorkerId> {
        let place = lock(self.ground.directory()?).holder(&self.uses(task))?;
        Some(WorkerId(self.ground.computing_cores() + place))
    }

    fn waiting_time(&self, task: &Ready, worker: WorkerId) -> Duration {
        let Some(directory) = self.ground.directory() else { return Duration::ZERO };
        self.remembered(&self.for_a_core, task, worker, |place| {
            lock(directory).computed_at(&self.uses(task), place).saturating_sub(self.now())
        })
    }

    fn transfer_time(&self, task: &Ready, worker: WorkerId) -> Duration {
        let Some(directory) = self.ground.directory() else { return Duration::ZERO };
        self.remembered(&self.to_a_core, task, worker, |place| {
            let mut time = Duration::ZERO;
            lock(directory).copies(&self.uses(task), place, |place, route, bytes| {
                time += self.ground.copy_time(place, route, bytes);
            });
            time
        })
    }

    fn prefetch(&self, task: &Ready, worker: WorkerId) {
        if let Some(directory) = self.ground.directory() {
            lock(directory).prefetch(task, &self.uses(task), self.place(worker));
        }
    }

    fn outline(&self) -> Option<Outline> {
        self.rehearsal?()
    }
}
