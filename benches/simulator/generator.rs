//! Random machines of cores and GPUs.
//!
//! A machine has an age, from that of mirage (2011) to today's. Its cores, GPUs, links and memory
//! are each near what is usual at that age. The ranges of the kernels' times include the measured
//! ones of mirage and sirocco.

use fastrand::Rng;
use tilework_models::Precision;
use tilework_models::platform::{
    Curve, GpuModel, InstalledGpu, Link, Overheads, PlatformModel, Sample, Specification, Timings,
    perturb,
};
use tilework_models::tuning::Fingerprint;

/// How far each kernel's time is from the model's.
const ERROR: f64 = 0.1;
/// The tiles of the tall panel that has a time of its own.
const TALL: usize = 16;

pub struct Node {
    /// What a policy is told of it, in `f32`.
    pub model: PlatformModel,
    /// What it is.
    pub actual: PlatformModel,
    /// At which a `gemm` takes its fastest GPU from 0.5 to 4 ms.
    pub tile_size: usize,
}

struct Generator {
    rng: Rng,
    /// From 0 for the oldest machine to 1 for the newest.
    age: f64,
    nb: usize,
}

/// A kernel, its time on one tile, and the part of that which each tile of a tall panel takes.
type Kernel = (&'static str, f64, f64);

impl Generator {
    /// Uniform in the logarithm.
    fn between(&mut self, low: f64, high: f64) -> f64 {
        low * (high / low).powf(self.rng.f64())
    }

    /// Within a factor of 1.5 of what is usual at the machine's age.
    fn usual(&mut self, oldest: f64, newest: f64) -> f64 {
        oldest * (newest / oldest).powf(self.age) * self.between(1.0 / 1.5, 1.5)
    }

    fn chance(&mut self, probability: f64) -> bool {
        self.rng.f64() < probability
    }

    fn timings(&self, kernels: &[Kernel], seconds_per_swap: f64) -> Timings {
        let nb = self.nb;
        let curve = |kernel, samples| Curve::new(kernel, Some(Precision::F32), samples);
        let curves = kernels.iter().map(|&(kernel, seconds, tall)| {
            let tall = Sample(TALL * nb, nb, nb, TALL as f64 * tall * seconds);
            curve(kernel, vec![Sample(nb, nb, nb, seconds), tall])
        });
        let swaps = Sample(nb, nb, 1, seconds_per_swap * (nb * nb) as f64);
        Timings(curves.chain([curve("laswp", vec![swaps])]).collect())
    }

    fn core(&mut self) -> Timings {
        let gemm = 2.0 * (self.nb as f64).powi(3) / self.usual(20e9, 120e9);
        let trsm = gemm * self.between(0.5, 0.65);
        let kernels = [
            ("gemm", gemm, 1.0),
            ("project", gemm, 1.0),
            ("syrk", gemm * self.between(0.5, 0.6), 1.0),
            ("trsm", trsm, 1.0),
            ("trsm_left", trsm, 1.0),
            ("potrf", gemm * self.between(0.17, 0.3), 1.0),
            ("getrf", trsm * self.between(1.2, 2.5), 1.0),
            ("geqrf", trsm * self.between(3.0, 5.0), 1.0),
            ("larfb", gemm * self.between(1.7, 3.5), 1.0),
        ];
        let swap = self.between(2e-9, 6e-9);
        self.timings(&kernels, swap)
    }

    /// `peer` is the bandwidth between GPUs, over that to the host.
    fn gpu(&mut self, name: &str, flops_per_second: f64, peer: Option<f64>) -> GpuModel {
        let gemm = 2.0 * (self.nb as f64).powi(3) / flops_per_second;
        let (trsm, tall) = (gemm * self.between(1.0, 3.0), self.between(0.3, 1.0));
        let kernels = [
            ("gemm", gemm, 1.0),
            ("project", gemm, 1.0),
            ("syrk", gemm * self.between(0.5, 0.7), 1.0),
            ("trsm", trsm, 1.0),
            ("trsm_left", trsm, 1.0),
            ("potrf", gemm * self.between(1.0, 12.0), 1.0),
            ("getrf", trsm * self.between(1.0, 3.0), tall),
            ("geqrf", trsm * self.between(2.5, 6.0), tall),
            ("larfb", gemm * self.between(2.5, 4.0), 1.0),
        ];
        let (swap, upload) = (self.usual(1e-9, 5e-11), self.usual(6e9, 50e9));
        let latency = self.between(5e-6, 15e-6);
        let link = |factor: f64| Link { bytes_per_second: factor * upload, latency };
        // Some GPUs cannot hold the matrix.
        let memory_bytes = match self.chance(0.15) {
            true => self.between(100.0, 400.0) * (4 * self.nb * self.nb) as f64,
            false => self.usual(5e9, 80e9),
        };
        GpuModel {
            name: name.to_owned(),
            memory_bytes: memory_bytes as usize,
            upload: link(1.0),
            download: link(self.between(0.9, 1.1)),
            peer: peer.map(link),
            staging: Some(5e9 * 2f64.powf(self.age)),
            timings: self.timings(&kernels, swap),
        }
    }
}

pub fn node(seed: u64) -> Node {
    let mut rng = Rng::with_seed(seed);
    let mut random = Generator { age: rng.f64(), rng, nb: 0 };
    let rate = random.usual(0.6e12, 40e12);
    random.nb = ((random.between(0.5e-3, 4e-3) * rate / 2.0).cbrt() as usize).next_multiple_of(32);

    let gpus = [1, 1, 2, 2, 3, 4, 4, 6, 8][random.rng.usize(..9)];
    let cores = (random.between(6.0, 64.0).round() as usize).max(2 * gpus);
    let mut node = Specification::new(Fingerprint::new("random", cores), cores);
    node.made_up = true;
    node.overheads =
        Overheads { flow: 2e-5, submit: 3e-7, task: 1e-6, wake: 3e-5, gpu: 1e-4, launch: 1e-5 };
    node.timings = random.core();

    // GPUs reach each other through the host, over its bus, or over links of their own.
    let peers = [None, Some(random.between(0.6, 0.9)), Some(random.between(2.0, 6.0))];
    let peer = peers[random.rng.usize(..3)];
    node.gpu_models.push(random.gpu("fast", rate, peer));
    let mut models = vec!["fast"; gpus];
    if gpus > 1 && random.chance(0.25) {
        let slower = rate / random.between(1.5, 6.0);
        node.gpu_models.push(random.gpu("slow", slower, peer));
        models[random.rng.usize(1..gpus)..].fill("slow");
        random.rng.shuffle(&mut models);
    }
    let in_pairs = random.chance(0.35);
    let install = |(number, model)| InstalledGpu {
        bus: in_pairs.then_some(number / 2),
        ..InstalledGpu::new(number, model)
    };
    node.gpus = models.into_iter().enumerate().map(install).collect();

    let model = node.validated().expect("every range is within a platform's limits");
    Node { actual: perturb(&model, ERROR, random.rng.u64(..)), model, tile_size: random.nb }
}
