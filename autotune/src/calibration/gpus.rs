//! The kernels and links of each model of GPU.

use tilework_kernels_gpu::{GpuError, Leased, lease};
use tilework_models::platform::GpuModel;
use tilework_runtime::device::Links;

use super::Calibration;
use super::tally::Tally;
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
            model.timings.0 = self.kernels(name, seconds / names.len() as f64)?.curves(
                self.search.routine,
                self.search.precision,
                None,
            );
            models.push(model);
        }
        Ok(models)
    }

    fn links(&mut self, name: &str) -> Result<GpuModel, TuneError> {
        let start = std::time::Instant::now();
        let failed =
            |(number, source): (usize, GpuError)| tilework_linalg::Error::gpu(number, source);
        let Leased { mut devices, hold: _hold } = lease(&self.host.gpus).map_err(failed)?;
        let fault = |cause: &dyn std::fmt::Display| TuneError::Calibration {
            cause: format!("{name}: {cause}"),
        };
        let place = devices.iter().position(|device| device.about().model == name);
        let place = place.ok_or_else(|| fault(&"it cannot be started"))?;
        let Links { upload, download, peer } =
            Links::measure(&mut devices, place).map_err(|cause| fault(&cause))?;
        let mut model = GpuModel::new(name, devices[place].about().capacity, [upload, download]);
        model.peer = peer;
        self.clock.charge(start.elapsed().as_secs_f64());
        Ok(model)
    }

    /// From the smallest tiles up, while the time lasts.
    fn kernels(&mut self, name: &str, seconds: f64) -> Result<Tally, Stop> {
        let (search, end, mut tally) =
            (self.search, self.clock.spent() + seconds, Tally::default());
        let alone = |nb| search.space.on(&[name.to_owned()], nb).with(|plan| plan.cores = 0);
        let largest = search.grid.sizes.last().map_or(0, |n| n / 2).max(TILE_SIZES[0]);
        let mut last = (TILE_SIZES[0], 0.0);
        for nb in TILE_SIZES.into_iter().filter(|&nb| nb <= largest) {
            if nb > last.0
                && self.clock.spent() + 3.0 * last.1 * (nb as f64 / last.0 as f64).powi(3) > end
            {
                break;
            }
            // A kernel's first call loads it, and has no cost in the trace.
            for _ in 0..3 {
                let before = self.clock.spent();
                tally.add(
                    nb,
                    self.run(TILES_A_SIDE * nb, &alone(nb))?
                        .tasks()
                        .filter(|task| task.lane.is_some()),
                );
                last = (nb, self.clock.spent() - before);
            }
        }
        let [with, without] =
            [alone(1), search.space.on(&[], 1)].map(|plan| self.empty_call(&plan));
        self.gaps.gpu.push(with? - without?);
        Ok(tally)
    }
}
