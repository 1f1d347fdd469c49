//! The kernels and links of each model of GPU.

use tilework_kernels_gpu::{GpuError, Leased, lease};
use tilework_models::platform::{GpuModel, Timings};
use tilework_runtime::LinkTimes;

use super::Calibration;
use super::kernel_times::KernelTimes;
use crate::{Stop, TuneError};

const TILE_SIZES: [usize; 9] = [64, 128, 256, 384, 512, 768, 1024, 1536, 2048];
/// Enough for every kernel, and for panels of several heights.
const TILES_A_SIDE: usize = 4;

impl Calibration<'_> {
    pub(super) fn gpu_models(&mut self, seconds: f64) -> Result<Vec<GpuModel>, Stop> {
        let mut names = self.search.space.gpus.clone();
        names.dedup();
        let mut models = Vec::new();
        for name in &names {
            let mut model = self.links(name)?;
            let times = self.kernels(name, seconds / names.len() as f64)?;
            model.timings.0 = times.curves(self.search, None);
            models.push(model);
        }
        Ok(models)
    }

    /// A model that has no timings yet.
    fn links(&mut self, name: &str) -> Result<GpuModel, TuneError> {
        let start = std::time::Instant::now();
        let failed =
            |(number, source): (usize, GpuError)| tilework_linalg::gpu_error(number, source);
        let Leased { mut devices, guard: _guard } = lease(&self.host.gpus).map_err(failed)?;
        let fault = |cause: &dyn std::fmt::Display| TuneError::Calibration {
            cause: format!("{name}: {cause}"),
        };
        let place = devices.iter().position(|device| device.about().model == name);
        let place = place.ok_or_else(|| fault(&"it cannot be started"))?;
        let LinkTimes { upload, download, peer, staging } =
            LinkTimes::measure(&mut devices, place).map_err(|cause| fault(&cause))?;
        self.budget.charge(start.elapsed().as_secs_f64());
        let (memory_bytes, timings) = (devices[place].about().capacity, Timings::default());
        // A launch takes the same calls as the smallest copy: one to queue it, an event, and a query.
        self.overheads.launch.push(upload.latency);
        let (name, staging) = (name.to_owned(), Some(staging));
        Ok(GpuModel { name, memory_bytes, upload, download, peer, staging, timings })
    }

    /// From the smallest tiles up, while the time lasts.
    fn kernels(&mut self, name: &str, seconds: f64) -> Result<KernelTimes, Stop> {
        let (search, end) = (self.search, self.budget.spent() + seconds);
        let alone = |nb| search.space.on(&[name.to_owned()], nb).with(|plan| plan.cores = 0);
        let largest = (search.grid.largest_size() / 2).max(TILE_SIZES[0]);
        let mut times = KernelTimes::default();
        let (mut last_nb, mut last_cost) = (TILE_SIZES[0], 0.0);
        for nb in TILE_SIZES.into_iter().filter(|&nb| nb <= largest) {
            let cost = last_cost * (nb as f64 / last_nb as f64).powi(3);
            if nb > last_nb && self.budget.spent() + 3.0 * cost > end {
                break;
            }
            // A kernel's first call loads it, and has no cost in the trace.
            for _ in 0..3 {
                let before = self.budget.spent();
                let trace = self.run(TILES_A_SIDE * nb, &alone(nb))?;
                times.add(nb, trace.tasks().filter(|task| task.lane.is_some()));
                (last_nb, last_cost) = (nb, self.budget.spent() - before);
            }
        }
        let [with, without] =
            [alone(1), search.space.on(&[], 1)].map(|plan| self.empty_call(&plan));
        self.overheads.gpu.push(with? - without?);
        Ok(times)
    }
}
