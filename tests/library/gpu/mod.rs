//! GPUs. Each test runs in a process of its own on the stand-in of `tests/cuda-standin`, unless
//! `TILEWORK_TEST_GPUS` is `hardware`, as under `tests/gpu-check`.

mod absent;
mod counts;
mod faults;
mod libraries;
mod memory;
mod resident;
mod routines;
mod self_test;
mod soak;
#[allow(unsafe_code)]
mod standin;

use std::sync::{Arc, LazyLock};

use standin::Standin;
use tilework::{Context, ContextBuilder, Element, Error, Matrix, Routine};
use tilework_linalg::{DESCRIPTIONS, Description};
use tilework_testing::{cholesky_probe, lu_probe, qr_probe};

const MODE: &str = "TILEWORK_TEST_GPUS";

fn is_on_hardware() -> bool {
    std::env::var(MODE).is_ok_and(|mode| mode == "hardware")
}

fn gpu_count() -> usize {
    Context::shared().unwrap().survey_gpus().gpu(0).unwrap();
    Context::shared().unwrap().survey_gpus().gpus.len()
}

/// `cores` cores beside the first `gpus` GPUs.
fn with_gpus(gpus: usize, cores: usize, tile_size: usize) -> ContextBuilder {
    Context::builder().gpus(0..gpus).threads(cores).tile_size(tile_size)
}

/// What the property tests of the other modules run on, in a process that tests GPUs. There are
/// few, since a real GPU takes long to start.
pub fn any_context(rng: &mut fastrand::Rng) -> Option<Arc<Context>> {
    static CONTEXTS: LazyLock<Vec<Arc<Context>>> = LazyLock::new(|| {
        let context = |(k, policy): (usize, &str)| {
            let builder = with_gpus(
                (1 + k % 3).min(gpu_count()),
                [0, 0, 2, 0][k % 4],
                [48, 23, 64, 17, 32][k % 5],
            );
            Arc::new(builder.policy(policy).batch([1, 3, 128][k / 2 % 3]).build().unwrap())
        };
        crate::policies().repeat(2).into_iter().enumerate().map(context).collect()
    });
    std::env::var_os(MODE).map(|_| Arc::clone(&CONTEXTS[rng.usize(..CONTEXTS.len())]))
}

/// The routines that run on GPUs.
fn gpu_routines() -> impl Iterator<Item = Routine> + Clone {
    DESCRIPTIONS.iter().filter(|it| it.tiles.on_gpus.is_some()).map(|it| it.routine)
}

fn input<T: Element>(routine: Routine, n: usize) -> Matrix<T> {
    Description::of(routine).test_matrix(n).unwrap()
}

/// Factors a copy of `a`, and gives the scaled residual.
fn factor<T: Element>(context: &Context, routine: Routine, a: &Matrix<T>) -> Result<f64, Error> {
    Ok(match routine {
        Routine::Cholesky => cholesky_probe(a.view(), context.cholesky(a.clone())?.matrix()),
        Routine::Lu => {
            context.lu(a.clone()).map(|lu| lu_probe(a.view(), lu.matrix(), &lu.permutation()))?
        }
        Routine::Qr => {
            context.qr(a.clone()).map(|qr| qr_probe(a.view(), qr.matrix(), &qr.tau()))?
        }
        other => panic!("{other} needs a probe here"),
    })
}

/// The property tests of every routine, with their shapes, strides, NaNs and failures.
fn run_property_tests(variables: &[(&str, &str)]) {
    let tests = [
        "_layout_and_plan_",
        "_is_global",
        "nan_or_infinity_",
        "_agree_with_the_matrix",
        "any_shape_and_rank",
        "blas::gemm",
        "blas::syrk",
        "blas::trsm",
        "statistics::the_triangle",
        "statistics::a",
        "mixed::refinement",
        "lapack::",
    ];
    let standin = Standin::new().set("DEVICES", 3);
    let output = standin.command().envs(variables.iter().copied()).args(tests).output().unwrap();
    crate::process::expect_success(&output);
}

#[test]
fn the_property_tests_hold_on_gpus() {
    run_property_tests(if is_on_hardware() { &[] } else { &[(crate::TWO_PRECISIONS, "1")] });
}

#[test]
#[ignore = "takes minutes on the stand-in; `tests/deep soak` runs it"]
fn the_property_tests_hold_on_gpus_in_every_precision() {
    run_property_tests(&[]);
}

/// `.ci/run` installs the library and runs this.
#[test]
#[ignore = "needs NVIDIA's NVRTC on the library path"]
fn our_kernels_compile_with_the_real_nvrtc() {
    for architecture in [75, 80, 90, 100, 120] {
        let code = tilework_kernels_gpu::compile(architecture).unwrap();
        assert!(
            code.starts_with(b"\x7fELF") && code.windows(11).any(|name| name == b"trace_swaps")
        );
    }
}
