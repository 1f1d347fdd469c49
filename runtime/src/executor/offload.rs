//! The threads that drive a flow's devices, and the cores' waits for what those hold.
//!
//! A driver is attached, as a worker after the pool's, for as long as the flow lasts. The caller joins its thread
//! before the graph goes, so it may follow tasks and data as any attached thread does.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::JoinHandle;
use std::time::Duration;

use super::Execution;
use super::copiers::Copiers;
use super::devices::Devices;
use crate::FlowError;
use crate::coherence::devices::{Client, DeviceTask, Driver};
use crate::device::{Completion, Device, Direction, Fault, Movable, NoRoom, Piece};
use crate::error::panic_message;
use crate::policy::{Ready, WorkerId};
use crate::sync::{Spin, lock};
use crate::trace::{Lane, Span};
use crate::view::Hardware;

/// The threads of a flow's drivers, each of which gives its device back.
#[derive(Default)]
pub(crate) struct Drivers(Vec<JoinHandle<Box<dyn Device>>>);

impl Execution {
    pub fn start_drivers(self: &Arc<Self>, leased: Vec<Box<dyn Device>>) -> Drivers {
        let Some(devices) = &self.host.devices else { return Drivers::default() };
        let (starting, all_started) = std::sync::mpsc::channel::<()>();
        let spawn = |(place, mut device): (usize, Box<dyn Device>)| {
            let (flow, number, starting) =
                (Arc::clone(self), devices.each[place].number, starting.clone());
            // Attached from now on, so that the caller never finds the flow deserted.
            self.attach(WorkerId(self.host.cpu_workers + place));
            let thread = std::thread::Builder::new().name(format!("tilework-gpu-{number}")).spawn(
                move || {
                    drop(starting);
                    flow.drive(place, &mut *device);
                    device
                },
            );
            let thread = thread.map_err(|error| {
                self.fail(FlowError::Device { number, source: error.into() });
                self.detach(WorkerId(self.host.cpu_workers + place));
            });
            thread.ok().inspect(|thread| _ = devices.drivers[place].set(thread.thread().clone()))
        };
        let drivers = Drivers(leased.into_iter().enumerate().filter_map(spawn).collect());
        // A new thread often waits milliseconds for the processor of the one that made it.
        drop(starting);
        _ = all_started.recv();
        drivers
    }

    /// Brings the results to the host unless the flow has failed, and waits until the devices are still.
    pub fn stop_drivers(&self, Drivers(threads): Drivers) {
        let Some(devices) = &self.host.devices else { return };
        lock(&devices.directory).retire_all();
        devices.is_finishing.store(true, SeqCst);
        devices.wake_drivers();
        self.help_until(WorkerId(0), || threads.iter().all(JoinHandle::is_finished));
        // A device's memory may be read by a peer, so none is dropped before all have drained.
        let mut drained: Vec<_> = threads.into_iter().map(JoinHandle::join).collect();
        if !self.is_closed() {
            for (place, device) in drained.iter_mut().enumerate() {
                let kept = lock(&devices.directory).named_replicas(place);
                // SAFETY: the buffers are this device's, and the flow has no more use for them.
                device.iter_mut().for_each(|device| unsafe { device.keep(&kept) });
            }
        }
    }

    /// Waits until a core can run a task. False if the flow is cancelled first.
    ///
    /// # Safety
    /// The task is this flow's, and the thread is attached.
    pub(super) unsafe fn fetch_to_host(
        &self,
        devices: &Devices,
        task: &Ready,
        worker: WorkerId,
    ) -> bool {
        // SAFETY: the caller's promise.
        let uses = unsafe { task.uses() };
        lock(&devices.directory).taken(task);
        if let Some(place) = { lock(&devices.directory).owner(&uses) } {
            let number = devices.each[place].number;
            self.fail(FlowError::Device { number, source: NoRoom.into() });
            return false;
        }
        let (mut seen, mut is_here) = (None, false);
        self.help_until(worker, || {
            let moves = Some(devices.moves.load(SeqCst));
            if std::mem::replace(&mut seen, moves) != moves {
                is_here = lock(&devices.directory).acquire_on_host(&uses);
            }
            is_here || self.is_closed()
        });
        is_here
    }

    /// Helps with forks, which is how copiers share their work.
    fn help_until(&self, worker: WorkerId, mut is_over: impl FnMut() -> bool) {
        let mut spin = Spin::default();
        while !is_over() {
            if let Some(fork) = self.forks.steal(worker) {
                fork.run(|| ());
                spin = Spin::default();
            } else if !spin.wait() {
                std::thread::sleep(Devices::NAP);
            }
        }
    }

    fn drive(self: &Arc<Self>, place: usize, device: &mut dyn Device) {
        let devices = self.host.devices.as_ref().expect("a driver's flow has devices");
        let (worker, number) =
            (WorkerId(self.host.cpu_workers + place), devices.each[place].number);
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            // Their threads end here, so every piece is back before the device is drained.
            let copiers = &Copiers::new(self, place);
            DeviceWorker { flow: self, devices, copiers, place, worker }.run(device)
        }));
        let outcome = outcome.unwrap_or_else(|panic| Err(panic_message(panic).into()));
        if let Err(source) = outcome.and(device.drain()) {
            self.fail(FlowError::Device { number, source });
        }
        self.detach(worker);
    }
}

#[derive(Clone, Copy)]
struct DeviceWorker<'a> {
    flow: &'a Execution,
    devices: &'a Devices,
    copiers: &'a Copiers<'a>,
    place: usize,
    worker: WorkerId,
}

impl DeviceWorker<'_> {
    fn run(self, device: &mut dyn Device) -> Result<(), Fault> {
        let Self { flow, devices, place, .. } = self;
        let mut driver = Driver::new(device, self, &devices.directory, place);
        let mut spin = Spin::default();
        loop {
            if flow.is_closed() {
                // A kernel in flight may have the failure that caused the one reported.
                driver.collect()?;
                if driver.is_idle() {
                    return Ok(());
                }
            } else if driver.step()? {
                devices.moves.fetch_add(1, SeqCst);
                spin = Spin::default();
                continue;
            } else if driver.is_idle()
                && devices.is_finishing.load(SeqCst)
                && lock(&devices.directory).are_results_on_host()
            {
                return Ok(());
            }
            // While the device works, this core does nothing but watch it.
            if !spin.wait() && driver.is_idle() {
                std::thread::park_timeout(Devices::NAP);
            }
        }
    }
}

impl Client for DeviceWorker<'_> {
    fn now(&self) -> Duration {
        self.flow.host.now()
    }

    fn is_traced(&self) -> bool {
        self.flow.is_traced()
    }

    fn pop(&self) -> Option<(Ready, DeviceTask)> {
        let mut task = self.flow.pop(self.flow.host.policy_worker(self.worker))?;
        let time_of = |task: &_| self.flow.host.kernel_time(task, Some(self.place));
        // SAFETY: `pop` has checked that the task is this flow's; see the module.
        let taken = unsafe { DeviceTask::new(&mut task, time_of) };
        Some((task, taken))
    }

    fn launched(&self, mut task: Ready) {
        // SAFETY: the task came from `pop`, and its kernel has run as far as the graph can tell.
        unsafe {
            task.skip(&self.flow.replicas);
            self.flow.finish(task, self.worker);
        }
        self.flow.wake_caller();
    }

    fn refused(&self, task: Ready) {
        self.devices.host_only.push(task);
        self.flow.wake_anyone(self.worker);
    }

    fn completed(
        &self,
        taken: DeviceTask,
        Completion { outcome, elapsed, cost, lane }: Completion,
    ) {
        let (DeviceTask { description, serial, .. }, host) = (&taken, &self.flow.host);
        cost.into_iter().for_each(|time| host.record(description, Some(self.place), time));
        let (end, device) = (host.now(), self.devices.each[self.place].number);
        let (start, lane) = (end.saturating_sub(elapsed), Some(Lane { device, lane }));
        self.flow.note(
            self.worker,
            Span {
                serial: *serial,
                worker: self.worker,
                lane,
                start,
                end,
                cost,
                help: Duration::ZERO,
            },
        );
        if let Err(source) = outcome {
            self.flow.fail_task(*serial, FlowError::Task { kernel: description.kernel, source });
            self.flow.wake_caller();
        }
    }

    fn copied(&self, bytes: usize, time: Duration) {
        self.flow.host.record_copy(self.place, bytes, time);
    }

    unsafe fn value(&self, datum: usize) -> &dyn Movable {
        // SAFETY: the caller's promise, and the graph outlives the driver.
        unsafe { self.devices.value(datum).0.as_ref() }
    }

    unsafe fn stage(&self, direction: Direction, datum: usize, piece: Piece) {
        // SAFETY: as above.
        unsafe { self.copiers.stage(direction, self.devices.value(datum), piece) };
    }
}
