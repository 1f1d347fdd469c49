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

mod inventory;
pub(crate) mod resident;

pub(crate) use inventory::Inventory;
pub use resident::GpuFactor;
pub use tilework_kernels_gpu::{Gpu, GpuError, GpuMatrix, Library, PinnedMatrix, Survey, cudarc};

use crate::{Context, Error, Matrix, Scalar};

impl Context {
    /// What there is of CUDA. The first call loads its libraries and starts its driver.
    pub fn survey_gpus(&self) -> &Survey {
        self.gpus.cuda.survey()
    }

    /// Frees all that tilework holds on GPUs, once running calls have ended. A later call takes what
    /// it needs again. A GPU whose call has failed gets another try, unless CUDA has lost it for the
    /// rest of the process.
    pub fn release_gpus(&self) {
        self.gpus.cuda.release();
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
