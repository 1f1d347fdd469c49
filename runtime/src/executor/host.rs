//! This machine, as one flow has it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tilework_models::DeviceKind;
use tilework_models::platform::{GpuModel, Link, PlatformModel, Setting};

use super::devices::Devices;
use super::{Pool, Waits};
use crate::Description;
use crate::coherence::devices::{DeviceDirectory, Route};
use crate::device::About;
use crate::graph::FlowId;
use crate::policy::WorkerId;
use crate::summary::Classes;
use crate::sync::atomic::{AtomicBool, Ordering::Relaxed};
use crate::sync::{Mutex, duration, lock};
use crate::view::Hardware;

/// What is assumed with neither a measurement nor a model: a core with 256-bit vectors, the time of
/// a task that does nothing, and staged PCIe.
const ASSUMED_FLOPS_PER_SECOND: f64 = 30e9;
const ASSUMED_OVERHEAD: f64 = 1e-6;
const ASSUMED_LINK: Link = Link { bytes_per_second: 20e9, latency: 10e-6 };

/// What a flow knows of kernels before they have run.
type Models = (PlatformModel, Option<Setting>);

pub(crate) struct Host {
    flow: FlowId,
    pub(super) pool: Arc<Pool>,
    /// The caller and the pool's threads. Each device has a worker after those.
    pub(super) cpu_workers: usize,
    pub(super) devices: Option<Devices>,
    /// What takes the place of the kernels, if the flow only pretends to run them.
    pub waits: Option<Arc<Waits>>,
    models: Option<Models>,
    /// What the models have said: for a core, then for each device.
    predictions: Mutex<Classes<Vec<Duration>>>,
    start: Instant,
    /// Tasks are timed only once a policy has asked how long one takes.
    asked_for_times: AtomicBool,
}

impl Host {
    pub fn new(
        pool: Arc<Pool>,
        cpu_workers: usize,
        devices: Option<Devices>,
        models: Option<Models>,
    ) -> Self {
        Self {
            flow: FlowId::fresh(),
            pool,
            cpu_workers,
            devices,
            waits: None,
            models,
            predictions: Mutex::default(),
            start: Instant::now(),
            asked_for_times: false.into(),
        }
    }

    pub(super) fn workers(&self) -> usize {
        self.cpu_workers + self.devices().len()
    }

    /// The policy's number for a worker. A core that does not compute uses the first.
    #[inline]
    pub(super) fn policy_worker(&self, worker: WorkerId) -> WorkerId {
        match worker.0.checked_sub(self.cpu_workers) {
            Some(place) => WorkerId(self.computing_cores() + place),
            None if worker.0 < self.computing_cores() => worker,
            None => WorkerId(0),
        }
    }

    #[inline]
    pub(super) fn wants_times(&self) -> bool {
        self.asked_for_times.load(Relaxed)
    }

    /// Here and below, `place` is that of a device, or nothing for a core.
    fn kind(&self, place: Option<usize>) -> DeviceKind {
        place.map_or(DeviceKind::Cpu, |place| self.devices()[place].kind)
    }

    pub(super) fn record(&self, task: &Description, place: Option<usize>, time: Duration) {
        lock(&self.pool.history).record(task.key(self.kind(place)), time);
    }

    pub(super) fn record_copy(&self, place: usize, bytes: usize, time: Duration) {
        lock(&self.pool.history).record_copy(self.kind(Some(place)), bytes, time);
    }

    fn gpu_model(&self, place: usize) -> Option<&GpuModel> {
        self.models.as_ref()?.0.gpu_model(&self.devices()[place].model)
    }

    fn predict(&self, task: &Description, place: Option<usize>) -> Duration {
        let helpers = self.expected_helpers(place, self.cpu_workers);
        let modelled = self.models.as_ref().and_then(|(platform, setting)| {
            let timings = place
                .map_or(Some(&platform.timings), |place| Some(&self.gpu_model(place)?.timings));
            Some(timings?.predict(task.work(), *setting)?.helped_by(helpers))
        });
        let rate = place.map_or(ASSUMED_FLOPS_PER_SECOND, |place| {
            self.devices()[place].flops_per_second[usize::from(task.is_double())]
        });
        duration(modelled.unwrap_or(task.flops / rate).max(0.0) + ASSUMED_OVERHEAD)
    }
}

impl Hardware for Host {
    #[inline]
    fn flow(&self) -> FlowId {
        self.flow
    }

    fn now(&self) -> Duration {
        self.start.elapsed()
    }

    #[inline]
    fn computing_cores(&self) -> usize {
        self.devices.as_ref().map_or(self.cpu_workers, |devices| devices.cores)
    }

    fn core_distance(&self, from: usize, to: usize) -> usize {
        self.pool.pinning.distance(from, to)
    }

    #[inline]
    fn devices(&self) -> &[About] {
        self.devices.as_ref().map_or(&[], |devices| &devices.each)
    }

    fn directory(&self) -> Option<&Mutex<DeviceDirectory>> {
        self.devices.as_ref().map(|devices| &devices.directory)
    }

    fn kernel_time(&self, task: &Description, place: Option<usize>) -> Duration {
        if !self.wants_times() {
            self.asked_for_times.store(true, Relaxed);
        }
        let measured = lock(&self.pool.history).measured(&task.key(self.kind(place)));
        measured.unwrap_or_else(|| {
            if self.models.is_none() {
                return self.predict(task, place);
            }
            let places = [None].into_iter().chain((0..self.devices().len()).map(Some));
            let predict = || places.map(|place| self.predict(task, place)).collect();
            lock(&self.predictions).value(task, predict)[place.map_or(0, |place| place + 1)]
        })
    }

    /// Only uploads are timed as they happen, and other copies are taken to be as fast.
    fn copy_time(&self, place: usize, route: Route, bytes: usize) -> Duration {
        let measured = || lock(&self.pool.history).measured_copy(self.kind(Some(place)), bytes);
        match self.gpu_model(place) {
            Some(model) => duration(route.seconds(model, bytes, self.cpu_workers)),
            None => measured().unwrap_or_else(|| duration(ASSUMED_LINK.seconds(bytes))),
        }
    }
}
