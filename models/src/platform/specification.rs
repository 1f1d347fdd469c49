//! The fields of a platform file.

use serde::{Deserialize, Serialize};

use super::Timings;
use crate::fingerprint::Fingerprint;
use crate::limits::{MAX_GPUS, within};

/// What a platform file says of a machine.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Specification {
    format: u64,
    /// Where the figures come from.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub source: String,
    /// Whether there is no such machine, so that all its times are estimates.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub made_up: bool,
    /// The machine that a tuning on this platform serves.
    pub fingerprint: Fingerprint,
    /// The cores that a process has there, those that drive GPUs included.
    pub cores: usize,
    /// The host's memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_bytes: Option<u64>,
    /// A core's L2 cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub l2_bytes: Option<usize>,
    /// What the cores' traffic must pass through. Without it, the memory always keeps up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<HostMemory>,
    /// The kernel set that was timed, if it is one of ours.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernels: Option<String>,
    /// What the runtime adds to the kernels.
    #[serde(default)]
    pub overheads: Overheads,
    /// The GPUs.
    #[serde(default)]
    pub gpus: Vec<InstalledGpu>,
    /// What each model of GPU is like.
    #[serde(default)]
    pub gpu_models: Vec<GpuModel>,
    /// Makes this machine one node of several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<Cluster>,
    /// A core's kernels.
    pub timings: Timings,
    /// The fields of the file that mean nothing, and may be mistyped.
    #[serde(skip)]
    pub ignored: Vec<String>,
}

/// Machines that are all alike, each with one rank, and the network between them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cluster {
    /// How many there are.
    pub nodes: usize,
    /// Each node's link to a switch that never blocks. There is one such link each way.
    pub network: Link,
}

impl Cluster {
    const MAX_NODES: usize = 4096;

    /// This many nodes on such links.
    pub fn new(nodes: usize, network: Link) -> Self {
        Self { nodes, network }
    }
}

/// The host's memory, as all the cores together see it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct HostMemory {
    /// Its bandwidth, reads and writes added.
    pub bytes_per_second: f64,
    /// The last-level caches in front of it.
    pub cache_bytes: u64,
}

/// The runtime's own costs, in seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Overheads {
    /// To start and end a flow.
    pub flow: f64,
    /// To submit a task.
    pub submit: f64,
    /// Between two tasks of a core.
    pub task: f64,
    /// To wake a core that sleeps.
    pub wake: f64,
    /// To start and end a flow's use of a GPU.
    pub gpu: f64,
    /// For the thread that drives a GPU to launch one task.
    #[serde(skip_serializing_if = "is_zero")]
    pub launch: f64,
}

fn is_zero(seconds: &f64) -> bool {
    *seconds == 0.0
}

/// One GPU of a machine.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InstalledGpu {
    /// Its number, as the driver counts.
    pub number: usize,
    /// The name of its [`GpuModel`].
    pub model: String,
    /// GPUs that name the same bus share one link to the host.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bus: Option<usize>,
}

/// What GPUs of one model have in common.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GpuModel {
    /// The name that the driver gives.
    pub name: String,
    /// The memory that it has for tiles.
    pub memory_bytes: usize,
    /// From the host.
    pub upload: Link,
    /// To the host.
    pub download: Link,
    /// From another GPU that has such a link. Without one, data goes through the host.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peer: Option<Link>,
    /// The bytes that one core copies in a second between a matrix and the buffers that the links use.
    /// Without it, the links' times include that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub staging: Option<f64>,
    /// Its kernels.
    pub timings: Timings,
}

/// One direction of a link between two memories. It carries one copy at a time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Link {
    /// Its bandwidth.
    pub bytes_per_second: f64,
    /// The seconds that the smallest copy takes.
    pub latency: f64,
}

impl Link {
    /// The time of one copy.
    #[inline]
    pub fn seconds(&self, bytes: usize) -> f64 {
        self.latency + bytes as f64 / self.bytes_per_second
    }

    fn check(&self) -> Result<(), String> {
        within("bytes_per_second", self.bytes_per_second, 1e3..=1e15)?;
        within("latency", self.latency, 0.0..=10.0)
    }
}

impl InstalledGpu {
    /// A GPU with a link of its own.
    pub fn new(number: usize, model: &str) -> Self {
        Self { number, model: model.to_owned(), bus: None }
    }
}

impl GpuModel {
    fn check(&self) -> Result<(), String> {
        self.upload.check().map_err(|cause| format!("upload: {cause}"))?;
        self.download.check().map_err(|cause| format!("download: {cause}"))?;
        self.peer.iter().try_for_each(Link::check).map_err(|cause| format!("peer: {cause}"))?;
        self.staging.iter().try_for_each(|&rate| within("staging", rate, 1e3..=1e15))?;
        within("memory_bytes", self.memory_bytes as f64, 1.0..=1e18)?;
        self.timings.check()
    }
}

impl Specification {
    /// The version of the format that this library reads and writes.
    pub const FORMAT: u64 = 1;
    /// The most cores that a platform has.
    pub const MAX_CORES: usize = 1024;

    /// A machine with no GPU and no timings yet.
    pub fn new(fingerprint: Fingerprint, cores: usize) -> Self {
        Self { format: Self::FORMAT, fingerprint, cores, ..Self::default() }
    }

    /// The model of this name.
    pub fn gpu_model(&self, name: &str) -> Option<&GpuModel> {
        self.gpu_models.iter().find(|model| model.name == name)
    }

    /// The GPU of this number, or else a sentence that says which there are.
    pub fn gpu(&self, number: usize) -> Result<&InstalledGpu, String> {
        self.gpus.iter().find(|gpu| gpu.number == number).ok_or_else(|| {
            let numbers: Vec<_> = self.gpus.iter().map(|gpu| gpu.number.to_string()).collect();
            let numbers = if numbers.is_empty() { "none".to_owned() } else { numbers.join(", ") };
            format!("the platform has no GPU {number}; it has {numbers}")
        })
    }

    pub(super) fn check(&self) -> Result<(), String> {
        if self.format != Self::FORMAT {
            return Err(format!("its format is {}, not {}", self.format, Self::FORMAT));
        }
        within("cores", self.cores, 1..=Self::MAX_CORES)?;
        if let Some(Cluster { nodes, network }) = self.cluster {
            within("nodes", nodes, 1..=Cluster::MAX_NODES)
                .and(network.check())
                .map_err(|cause| format!("cluster: {cause}"))?;
        }
        if let Some(HostMemory { bytes_per_second, cache_bytes }) = self.memory {
            within("bytes_per_second", bytes_per_second, 1e3..=1e15)
                .and(within("cache_bytes", cache_bytes, 0..=1 << 40))
                .map_err(|cause| format!("memory: {cause}"))?;
        }
        let most = self.gpus.len().max(self.gpu_models.len());
        within("the number of GPUs", most, 0..=MAX_GPUS)?;
        let Overheads { flow, submit, task, wake, gpu, launch } = self.overheads;
        let names = ["flow", "submit", "task", "wake", "gpu", "launch"];
        for (name, seconds) in names.into_iter().zip([flow, submit, task, wake, gpu, launch]) {
            within(name, seconds, 0.0..=10.0).map_err(|cause| format!("overheads: {cause}"))?;
        }
        for (index, InstalledGpu { number, model, .. }) in self.gpus.iter().enumerate() {
            if self.gpu_model(model).is_none() {
                return Err(format!("gpus[{index}]: `{model}` is not in gpu_models"));
            }
            if self.gpus[..index].iter().any(|earlier| earlier.number == *number) {
                return Err(format!("gpus[{index}]: two GPUs have the number {number}"));
            }
        }
        for (index, model) in self.gpu_models.iter().enumerate() {
            if self.gpu_models[..index].iter().any(|earlier| earlier.name == model.name) {
                return Err(format!("gpu_models[{index}]: two models are called `{}`", model.name));
            }
            model.check().map_err(|cause| format!("gpu_models[{index}]: {cause}"))?;
        }
        self.timings.check()
    }
}
