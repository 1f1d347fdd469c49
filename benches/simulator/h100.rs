//! Host to host on the estimated H100, against a model of cuSOLVER.

use tilework::{Context, Error, PlatformModel, Precision, Routine};

/// The upper end of what others measured from pageable memory.
const PAGEABLE_BYTES_PER_SECOND: f64 = 25e9;

pub const ORDERS: [usize; 2] = [16_384, 32_768];

/// Times of one call in `f64`, in seconds.
pub struct Race {
    /// Ours, simulated, by the untuned plan.
    pub ours: f64,
    /// Two copies of the matrix, and all the arithmetic at the rate of the best `gemm`.
    pub ideal: f64,
    /// That, and the wait for each column that the platform's panels have too.
    pub cusolver: f64,
}

impl Race {
    pub fn on(platform: &PlatformModel, routine: Routine, n: usize) -> Result<Self, Error> {
        let context = Context::builder().build_for(platform)?;
        let ours = context.simulate(routine, Precision::F64, n)?.time.as_secs_f64();
        let rate = platform.gpu_models[0].timings.rate(Some(Precision::F64)).expect("it has gemm");
        let copies = 2.0 * (8 * n * n) as f64 / PAGEABLE_BYTES_PER_SECOND;
        let ideal = copies + routine.flops(Precision::F64, n) / rate;
        let for_each_column = match routine {
            Routine::Cholesky => 0.4e-6,
            Routine::Lu => 2e-6,
            _ => 4e-6,
        };
        Ok(Self { ours, ideal, cusolver: ideal + for_each_column * n as f64 })
    }
}
