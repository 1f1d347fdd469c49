//! Which of this machine's GPUs a call may have.

use tilework_kernels_gpu::self_test::Memory;
use tilework_kernels_gpu::{Gpu, GpuError, Gpus};
use tilework_linalg::{gpu_error, verify_gpu};

use crate::Error;
use crate::planning::{GpuId, GpuInventory};
use crate::settings::Settings;

#[derive(Debug)]
pub(crate) struct Inventory {
    pub cuda: Gpus,
    /// This rank's place among those that have the same GPUs, and their number.
    share: [usize; 2],
}

impl Inventory {
    pub fn new(settings: &Settings) -> Self {
        let cuda = Gpus::new(settings.cuda.clone(), settings.gpu_memory);
        Self { cuda, share: settings.gpu_share.unwrap_or([0, 1]) }
    }
}

/// Ranks take GPUs in turn. If there are more ranks than GPUs, they go round again.
fn is_own([rank, ranks]: [usize; 2], index: usize, gpus: usize) -> bool {
    index % ranks == rank % gpus
}

impl GpuInventory for Inventory {
    fn working(
        &self,
        named: Option<&[usize]>,
        notes: &mut Vec<String>,
    ) -> Result<Vec<GpuId<'_>>, Error> {
        let survey = self.cuda.survey();
        for &number in named.into_iter().flatten() {
            survey.gpu(number).map_err(|source| gpu_error(number, source))?;
        }
        // Most machines have no driver, which is not worth a note.
        let is_usual =
            |problem: &&GpuError| matches!(problem, GpuError::Missing { library: "libcuda", .. });
        let problem = survey.problem.as_ref().filter(|problem| !is_usual(problem));
        notes.extend(problem.map(|problem| format!("no GPU: {problem}")));

        let is_wanted = |gpu: &&Gpu| named.is_none_or(|numbers| numbers.contains(&gpu.number()));
        let wanted = Vec::from_iter(survey.gpus.iter().map(|gpu| &**gpu).filter(is_wanted));
        let own = (0..wanted.len()).filter(|&index| is_own(self.share, index, wanted.len()));
        let mut gpus = Vec::new();
        for gpu in own.map(|index| wanted[index]) {
            let number = gpu.number();
            if let Some(fault @ (GpuError::Call { .. } | GpuError::Lost { .. })) = gpu.fault() {
                notes.push(format!("GPU {number} has failed: {fault}"));
                continue;
            }
            match verify_gpu(gpu, Memory::Trusted) {
                Ok(()) => gpus.push((gpu.name(), number)),
                Err(source) if named.is_some() && source != GpuError::Busy => {
                    return Err(gpu_error(number, source));
                }
                Err(source) => notes.push(format!("GPU {number} is left out: {source}")),
            }
        }
        notes.extend(survey.warnings.iter().filter(|_| !gpus.is_empty()).cloned());
        Ok(gpus)
    }

    fn are_slow_to_start(&self) -> Option<bool> {
        Some(!Gpus::are_started())
    }
}

#[cfg(test)]
mod tests {
    use super::is_own;

    #[test]
    fn ranks_divide_gpus_or_else_share_them_evenly() {
        let own = |ranks, gpus| {
            let of_rank =
                |rank| Vec::from_iter((0..gpus).filter(|&gpu| is_own([rank, ranks], gpu, gpus)));
            Vec::from_iter((0..ranks).map(of_rank))
        };
        assert_eq!(own(1, 3), [[0, 1, 2]]);
        assert_eq!(own(2, 5), [vec![0, 2, 4], vec![1, 3]]);
        assert_eq!(own(5, 2), [[0], [1], [0], [1], [0]]);
    }
}
