//! NVIDIA GPUs, which are found at run time.
//!
//! ```
//! let survey = tilework::Context::shared()?.survey_gpus();
//! match &survey.problem {
//!     Some(problem) => println!("the cores do the work: {problem}"),
//!     None => survey.gpus.iter().for_each(|gpu| println!("{}", gpu.name())),
//! }
//! # Ok::<(), tilework::Error>(())
//! ```

use tilework_kernels_gpu::Gpus;
pub use tilework_kernels_gpu::{Gpu, GpuError, Library, PinnedMatrix, Survey};

use crate::planning::{GpuId, GpuInventory};
use crate::{Context, Error, Matrix, Scalar};

impl Context {
    /// What there is of CUDA. The first call loads its libraries and starts its driver.
    pub fn survey_gpus(&self) -> &Survey {
        self.gpus.survey()
    }

    /// Frees all that this context holds on GPUs, once running calls have ended. A later call
    /// takes what it needs again, and gives a GPU that has failed another try.
    pub fn release_gpus(&self) {
        self.gpus.release();
    }

    /// Locks a matrix's pages, so that GPUs copy its tiles directly.
    ///
    /// # Errors
    /// If there is no GPU, or the system refuses. The matrix is then lost.
    pub fn pin<T: Scalar>(&self, matrix: Matrix<T>) -> Result<PinnedMatrix<T>, Error> {
        let number = self.settings().gpus.iter().flatten().copied().next().unwrap_or(0);
        let pinned = self.survey_gpus().gpu(number).and_then(|gpu| PinnedMatrix::new(gpu, matrix));
        pinned.map_err(|source| tilework_linalg::gpu_error(number, source))
    }
}

impl GpuInventory for Gpus {
    fn working(
        &self,
        named: Option<&[usize]>,
        notes: &mut Vec<String>,
    ) -> Result<Vec<GpuId<'_>>, Error> {
        let survey = self.survey();
        for &number in named.into_iter().flatten() {
            survey.gpu(number).map_err(|source| tilework_linalg::gpu_error(number, source))?;
        }
        // Most machines have no driver, which is not worth a note.
        let is_usual =
            |problem: &&GpuError| matches!(problem, GpuError::Missing { library: "libcuda", .. });
        let problem = survey.problem.as_ref().filter(|problem| !is_usual(problem));
        notes.extend(problem.map(|problem| format!("no GPU: {problem}")));
        let is_wanted = |number| named.is_none_or(|numbers| numbers.contains(&number));
        let mut gpus = Vec::new();
        for gpu in survey.gpus.iter().filter(|gpu| is_wanted(gpu.number())) {
            match gpu.fault() {
                Some(fault) => notes.push(format!("GPU {} has failed: {fault}", gpu.number())),
                None => gpus.push((gpu.name(), gpu.number())),
            }
        }
        notes.extend(survey.warnings.iter().filter(|_| !gpus.is_empty()).cloned());
        Ok(gpus)
    }

    fn are_slow_to_start(&self) -> bool {
        true
    }
}
