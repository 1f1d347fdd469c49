//! The library as its users call it.

mod batch;
mod blas;
mod blocking;
mod cases;
mod cholesky;
#[cfg(target_os = "linux")]
mod edges;
mod factors;
mod foreign;
#[cfg(target_os = "linux")]
mod gpu;
mod grains;
mod growth;
#[cfg(target_os = "linux")]
mod guest;
mod lapack;
mod ldl;
mod least_squares;
mod lu;
mod mixed;
mod nist;
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod process;
mod qr;
mod rank;
mod saved;
mod settings;
mod simulation;
mod singular;
mod spectral;
mod statistics;
mod untiled;

use std::sync::Arc;

use tilework::runtime::PolicyChoice;
use tilework::{Context, ContextBuilder, Scalar, c64};

/// The kernel sets that this build and this processor have.
fn kernel_sets() -> Vec<&'static str> {
    let names = ["avx512", "avx2", "neon", "portable", "openblas"].into_iter();
    names.filter(|name| Context::builder().kernels(name).build().is_ok()).collect()
}

fn policies() -> Vec<&'static str> {
    PolicyChoice::built_in().map(|policy| policy.name()).collect()
}

fn tiled(tile_size: usize, threads: usize) -> ContextBuilder {
    Context::builder().tile_size(tile_size).threads(threads)
}

/// Any kernel set, policy and number of threads, with small tiles or the tuned ones.
fn any_context(rng: &mut fastrand::Rng) -> Arc<Context> {
    #[cfg(target_os = "linux")]
    if let Some(context) = gpu::any_context(rng) {
        return context;
    }
    let builder = Context::builder().threads(rng.usize(1..=4));
    let builder = builder.kernels(rng.choice(kernel_sets()).unwrap());
    let builder = builder.policy(rng.choice(policies()).unwrap());
    let builder = builder.batch([1, 1, 2, 5][rng.usize(..4)]);
    let tile_size = [None, Some(rng.usize(5..=24)), Some(rng.usize(24..=70))][rng.usize(..3)];
    tile_size.map_or(builder.clone(), |nb| builder.tile_size(nb)).build().unwrap().into()
}

/// Square, tall or wide, and now and then empty or a vector.
fn any_shape(rng: &mut fastrand::Rng) -> [usize; 2] {
    let [m, n] =
        [(); 2].map(|()| if rng.usize(..6) == 0 { rng.usize(..3) } else { rng.usize(..200) });
    if rng.usize(..3) == 0 { [m, m] } else { [m, n] }
}

/// Whether each value is within a relative `tolerance` of what is expected.
fn is_near<T: Scalar>(found: &[T], expected: &[T], tolerance: f64) -> bool {
    let size = |x: T| x.cast::<c64>().norm();
    found.len() == expected.len()
        && found.iter().zip(expected).all(|(&x, &truth)| size(x - truth) <= tolerance * size(truth))
}

/// A variable that leaves out one real and one complex precision.
const TWO_PRECISIONS: &str = "TILEWORK_TEST_TWO_PRECISIONS";

/// A test that calls a generic check in each precision.
macro_rules! in_every_precision {
    ($test:ident, $check:ident) => {
        #[test]
        fn $test() {
            $check::<f64>();
            $check::<tilework::c32>();
            if std::env::var_os($crate::TWO_PRECISIONS).is_none() {
                $check::<f32>();
                $check::<tilework::c64>();
            }
        }
    };
}
use in_every_precision;
