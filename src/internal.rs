//! What our own programs are built on. It is no part of the public surface, and any release may
//! change it.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Arc;

pub use tilework_autotune::{
    Activity, Setup, check_tuning, dropped, is_busy, tune_distribution, tuned_conditions,
    tuned_machine, warm_start, was_busy,
};
pub use tilework_kernels_gpu::self_test::Memory;
pub use tilework_linalg::verify_gpu;
use tilework_linalg::{Decomposition, Description, Engine, Factorisation, Form};
pub use tilework_models::platform::check_writable as check_platform_writable;
pub use tilework_models::tuning::{
    Case, Finding, Fingerprint, Gain, PointRecord, SearchRecord, Trial, TunedDistribution,
    TuningFile, have_same_key, is_one_tile, new_grain, size_limit,
};
pub use tilework_models::{Dimensions, output};
pub use tilework_runtime::{MIXED_POLICY, Machine, available_memory};

use crate::cluster::Distribution;
use crate::context::Rank;
pub use crate::gpu::resident::refused as refused_on_gpu;
use crate::gpu::{Gpu, GpuMatrix};
pub use crate::planning::places::{FILE_NAME as TUNING_FILE_NAME, installed_files, tuning_files};
use crate::planning::{Choice, Source};
pub use crate::tuning::tuner::tuner_with_notes;
use crate::{AsMatrixMut, Context, ContextBuilder, Element, Error, MatrixMut, Precision, Routine};

/// The engine that a routine has for a matrix of this shape.
#[inline]
pub fn engine(
    context: &Context,
    routine: Routine,
    precision: Precision,
    shape: [usize; 2],
) -> Result<Engine, Error> {
    context.engine(routine, precision, shape)
}

/// The same for a call that does not keep it.
#[inline(always)]
pub fn lent_engine(
    context: &Context,
    routine: Routine,
    precision: Precision,
    shape: [usize; 2],
) -> Result<Cow<'_, Engine>, Error> {
    context.lent_engine(routine, precision, shape)
}

/// The plan of a call of any size, and where it comes from.
pub fn plan_for(
    context: &Context,
    routine: Routine,
    precision: Precision,
    size: Dimensions,
) -> Choice {
    context.plan_for(routine, precision, size)
}

/// Factors `a` in place.
#[inline]
pub fn factor<T: Element, M: AsMatrixMut<Entry = T>>(
    context: &Context,
    form: &'static Form,
    a: M,
) -> Result<Factorisation<M>, Error> {
    context.factor(form, a)
}

/// Makes the usual call of any routine, in `a`.
pub fn decompose<'a, T: Element>(
    context: &Context,
    routine: Routine,
    a: MatrixMut<'a, T>,
) -> Result<Decomposition<'a, T>, Error> {
    Description::of(routine).decompose(context.engine_for(routine, a.view())?, a)
}

/// A context that has the installed tuning, and no setting from the environment.
pub fn context_without_settings() -> Context {
    Context::new(Default::default())
}

/// The options of one rank of many, which has at most `cores` cores and traces to its own file.
pub fn for_rank(mut builder: ContextBuilder, number: usize, cores: usize) -> ContextBuilder {
    builder.rank = Some(Rank { number, cores, gpu_share: [0, 1] });
    builder
}

/// The same, where it has this place among so many ranks that have the same GPUs.
pub fn sharing_gpus(mut builder: ContextBuilder, gpu_share: [usize; 2]) -> ContextBuilder {
    builder.rank = builder.rank.map(|rank| Rank { gpu_share, ..rank });
    builder
}

/// What decides the GPUs that these options reach. Ranks of a node that agree in it divide those.
pub fn gpu_settings(builder: ContextBuilder) -> impl std::hash::Hash {
    let named = builder.settings().ok().and_then(|settings| settings.gpus);
    (named, tilework_dense::fork::variable("CUDA_VISIBLE_DEVICES"))
}

/// The GPU of this number, once it has passed its self-test.
pub fn verified_gpu(context: &Context, number: usize) -> Result<&Arc<Gpu>, Error> {
    context.verified_gpu(number)
}

/// The engine for a matrix that lives on a GPU.
pub fn resident_engine<T: Element>(
    context: &Context,
    routine: Routine,
    a: &GpuMatrix<'_, T>,
) -> Result<Engine, Error> {
    context.resident_engine(routine, a)
}

/// The file that a context with these options would trace to.
pub fn trace_file(builder: ContextBuilder) -> Result<Option<PathBuf>, Error> {
    Ok(builder.settings()?.trace)
}

/// How a matrix is best distributed over so many ranks like this one, and where that comes from.
pub fn distribution(
    context: &Context,
    problem: (Routine, Precision, usize),
    ranks: usize,
) -> (Distribution, Source) {
    context.planner.distribution(problem, ranks)
}

/// The cores of each node that a simulated call may use.
pub fn simulated_cores(context: &crate::SimulatedContext) -> usize {
    context.planner.cores
}
