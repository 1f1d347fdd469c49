//! The workers of a simulated flow, their clock, and how long things take them.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use tilework_models::platform::{
    Basis, GpuModel, HostMemory, InstalledGpu, PlatformModel, Prediction, Setting,
};
use tilework_models::{DeviceKind, Precision};

use super::cluster::Network;
use crate::Description;
use crate::coherence::devices::{DeviceDirectory, Route};
use crate::device::About;
use crate::graph::FlowId;
use crate::summary::Classes;
use crate::sync::{Mutex, duration};
use crate::view::Hardware;

pub(super) struct SimulatedMachine<'a> {
    pub platform: &'a PlatformModel,
    /// Has the times that kernels take, where those of the platform are only expected.
    pub actual: Option<&'a PlatformModel>,
    setting: Option<Setting>,
    flow: FlowId,
    pub clock: Cell<Duration>,
    cores: usize,
    /// Beside GPUs, the cores that do not compute still run the tasks that no GPU can.
    pub threads: usize,
    devices: Vec<About>,
    /// For each device: its model, and the first place that shares its link to the host.
    pub gpus: Vec<(&'a GpuModel, usize)>,
    directory: Option<Mutex<DeviceDirectory>>,
    classes: RefCell<Classes<Class>>,
    /// Each is a machine like this. There is a network if they are the ranks of a flow.
    pub nodes: usize,
    pub network: Option<Network>,
}

struct Class {
    kernel: &'static str,
    /// On a core, then on each device.
    times: Vec<(Duration, Basis)>,
    /// With no help.
    actual: Vec<Duration>,
    /// The part that a core forks.
    shared: f64,
}

impl<'a> SimulatedMachine<'a> {
    pub fn new(
        platform: &'a PlatformModel,
        setting: Option<Setting>,
        cores: Option<usize>,
        numbers: &[usize],
    ) -> Self {
        let installed: Vec<_> =
            platform.gpus.iter().filter(|gpu| numbers.contains(&gpu.number)).collect();
        let (mut gpus, mut devices) = (Vec::new(), Vec::new());
        let model = |name| platform.gpu_model(name).expect("a platform has its GPUs' models");
        for (place, gpu) in installed.iter().enumerate() {
            let shares = |other: &&InstalledGpu| gpu.bus.is_some() && gpu.bus == other.bus;
            let own = model(&gpu.model);
            gpus.push((own, installed.iter().position(shares).unwrap_or(place)));
            let first = installed.iter().find(|other| other.model == gpu.model).unwrap_or(gpu);
            let peers = installed.iter().filter(|other| {
                other.number != gpu.number
                    && own.peer.is_some()
                    && model(&other.model).peer.is_some()
            });
            devices.push(About {
                number: gpu.number,
                model: gpu.model.clone(),
                kind: DeviceKind::Gpu(first.number),
                capacity: own.memory_bytes,
                peers: peers.map(|peer| peer.number).collect(),
                flops_per_second: [Precision::F32, Precision::F64]
                    .map(|it| own.timings.rate(Some(it)).unwrap_or(0.0)),
            });
        }
        let spare = platform.cores.saturating_sub(devices.len()).max(1);
        let cores = cores.unwrap_or(spare).max(usize::from(devices.is_empty()));
        Self {
            platform,
            actual: None,
            setting,
            flow: FlowId::fresh(),
            clock: Cell::default(),
            cores,
            threads: if devices.is_empty() { cores } else { cores.max(spare) },
            directory: (!devices.is_empty()).then(|| DeviceDirectory::new(&devices).into()),
            devices,
            gpus,
            classes: RefCell::default(),
            nodes: 1,
            network: None,
        }
    }

    /// The kernels with a time that rests on `basis`.
    pub fn kernels(&self, basis: Basis) -> Vec<&'static str> {
        let classes = self.classes.borrow();
        let found =
            classes.values.iter().filter(|class| class.times.iter().any(|time| time.1 == basis));
        let mut kernels: Vec<_> = found.map(|class| class.kernel).collect();
        kernels.sort_unstable();
        kernels.dedup();
        kernels
    }

    fn class(&self, task: &Description) -> Class {
        let predict = |platform: &PlatformModel| -> Vec<Prediction> {
            let gpus = self.gpus.iter().map(|gpu| platform.gpu_model(&gpu.0.name).unwrap_or(gpu.0));
            let timings = [&platform.timings].into_iter().chain(gpus.map(|gpu| &gpu.timings));
            let times = timings.map(|timings| timings.predict(task.work(), self.setting));
            times.map(|time| time.expect("a platform knows gemm")).collect()
        };
        let expect = |(index, time): (usize, &Prediction)| {
            let basis = match time.seconds {
                0.0 => Basis::Measured,
                _ if self.platform.made_up => Basis::Estimated,
                _ => time.basis,
            };
            let helpers = self.expected_helpers(index.checked_sub(1), self.threads);
            (duration(time.helped_by(helpers)), basis)
        };
        let expected = predict(self.platform);
        let times = expected.iter().enumerate().map(expect).collect();
        let actual = self.actual.map_or(expected, predict);
        let shared = actual[0].shared;
        let actual = actual.iter().map(|time| duration(time.seconds)).collect();
        Class { kernel: task.kernel, times, actual, shared }
    }

    /// How long a kernel keeps one core, and the part of that which others can share.
    #[inline]
    pub fn work_of_a_core(&self, task: &Description) -> (Duration, f64) {
        let mut classes = self.classes.borrow_mut();
        let class = classes.value(task, || self.class(task));
        (class.actual[0], class.shared)
    }

    /// The platform's, with more of it for the cores that it does not have. A cluster has none.
    pub fn memory(&self) -> Option<HostMemory> {
        let factor = (self.threads as f64 / self.platform.cores as f64).max(1.0);
        self.platform.memory.filter(|_| self.network.is_none()).map(|memory| HostMemory {
            bytes_per_second: factor * memory.bytes_per_second,
            cache_bytes: (factor * memory.cache_bytes as f64) as u64,
        })
    }

    /// How long a kernel runs with no help, whatever was expected.
    #[inline]
    pub fn actual_time(&self, task: &Description, place: Option<usize>) -> Duration {
        self.classes.borrow_mut().value(task, || self.class(task)).actual
            [place.map_or(0, |place| place + 1)]
    }
}

impl Hardware for SimulatedMachine<'_> {
    fn flow(&self) -> FlowId {
        self.flow
    }

    fn now(&self) -> Duration {
        self.clock.get()
    }

    fn computing_cores(&self) -> usize {
        self.cores
    }

    fn core_distance(&self, _: usize, _: usize) -> usize {
        0
    }

    fn devices(&self) -> &[About] {
        &self.devices
    }

    fn directory(&self) -> Option<&Mutex<DeviceDirectory>> {
        self.directory.as_ref()
    }

    #[inline]
    fn kernel_time(&self, task: &Description, place: Option<usize>) -> Duration {
        self.classes.borrow_mut().value(task, || self.class(task)).times
            [place.map_or(0, |place| place + 1)]
        .0
    }

    fn copy_time(&self, place: usize, route: Route, bytes: usize) -> Duration {
        duration(route.seconds(self.gpus[place].0, bytes, self.threads))
    }
}
