//! Running a graph on an engine's workers.

use std::sync::Arc;

use tilework_dense::memory;
use tilework_kernels_gpu::{Leased, lease};
use tilework_models::Precision;
use tilework_models::platform::Setting;
use tilework_runtime::distributed::{Layout, Transport};
use tilework_runtime::{DryRun, Resources, Trace};

use super::Graph;
use crate::checks::NonFinite;
use crate::engine::THIN;
use crate::{Element, Engine, Error};

/// What differs from one of an engine's graphs to the next.
#[derive(Default)]
pub(crate) struct Launch<'env> {
    /// The shape and the precision of the matrix whose tiles are packed, if any are.
    pub packs: Option<([usize; 2], Precision)>,
    pub non_finite: NonFinite,
    /// For a factorisation, whose tasks the policy can know beforehand.
    pub known: Option<(Setting, &'env DryRun<'env>)>,
    pub ranks: Option<(Layout, &'env mut dyn Transport)>,
}

impl Engine {
    /// Runs the graph that `build` submits, which packs the tiles of a matrix like this.
    pub fn run<'env, R>(
        &self,
        packs: Option<([usize; 2], Precision)>,
        build: impl for<'f> FnOnce(&Graph<'f, 'env>) -> Result<R, Error>,
    ) -> Result<R, Error> {
        self.launch(Launch { packs, ..Launch::default() }, build)
    }

    /// The same, for a graph whose result has the shape `a`.
    pub(crate) fn run_for<'env, T: Element, R>(
        &self,
        a: [usize; 2],
        build: impl for<'f> FnOnce(&Graph<'f, 'env>) -> Result<R, Error>,
    ) -> Result<R, Error> {
        self.run(Some((a, T::PRECISION)), build)
    }

    /// Runs `work` where workers can take what it forks, unless `size` is too small for that.
    pub(crate) fn forking<R>(&self, size: usize, work: impl FnOnce() -> R) -> Result<R, Error> {
        if self.is_direct(size) {
            Ok(memory::catching(work)?)
        } else {
            self.on_cores().run(None, |_| Ok(work()))
        }
    }

    /// The same, unless so many multiply-adds of `T` are over before another worker could join in.
    #[inline]
    pub(crate) fn sharing<T: Element, R>(
        &self,
        multiply_adds: usize,
        work: impl FnOnce() -> R,
    ) -> Result<R, Error> {
        if self.sharers::<T>(multiply_adds) == 1 {
            return Ok(memory::catching(work)?);
        }
        let (mut work, mut result) = (Some(work), None);
        self.in_flow(&mut || result = work.take().map(|work| work()))?;
        Ok(result.expect("a flow that ends well has run its body"))
    }

    /// How many workers that is for.
    #[inline]
    pub(crate) fn sharers<T: Element>(&self, multiply_adds: usize) -> usize {
        /// Of `f64`, by default.
        const LEAST_SHARED: usize = 1 << 19;
        let weight = size_of::<T>() * (1 + usize::from(T::IS_COMPLEX));
        let is_short = multiply_adds.saturating_mul(weight) / 8
            < self.setup.blocking.least_shared.unwrap_or(LEAST_SHARED);
        if is_short || self.is_alone { 1 } else { self.setup.cores.max(1) }
    }

    /// The same for factoring a matrix of one tile, which is shared only if it is thin.
    #[inline]
    pub(crate) fn sharing_thin<T: Element, R>(
        &self,
        [rows, cols]: [usize; 2],
        work: impl FnOnce() -> R,
    ) -> Result<R, Error> {
        let (long, short) = (rows.max(cols), rows.min(cols));
        // Reading an entry takes as long as a few multiply-adds.
        let per_line = if long >= (THIN * short).max(256) { short * short.max(8) / 2 } else { 0 };
        self.sharing::<T, _>(long * per_line, work)
    }

    fn in_flow(&self, work: &mut dyn FnMut()) -> Result<(), Error> {
        self.on_cores().run(None, |_| {
            work();
            Ok(())
        })
    }

    pub(crate) fn launch<'env, R>(
        &self,
        Launch { packs, non_finite, known, ranks }: Launch<'env>,
        build: impl for<'f> FnOnce(&Graph<'f, 'env>) -> Result<R, Error>,
    ) -> Result<R, Error> {
        // The flow's own allocations cannot fail gently, so this is where a call looks for room.
        let [rows, cols] = packs.map_or([0; 2], |packs| packs.0);
        memory::check_vectors(rows, cols)?;
        let (setup, mut trace) = (&*self.setup, Trace::default());
        let Leased { devices, guard: _guard } = self.lease()?;
        let workers = self.workers_beside(devices.len());
        let kernels = if workers > 1 { setup.shared_kernels } else { setup.kernels };
        let recorder = setup.resources.recorder.as_ref().filter(|_| self.is_traced);

        let options = setup.resources.runtime.flow_builder();
        let options = options.policy(setup.policy.clone()).workers(workers);
        let options = if recorder.is_some() { options.trace(&mut trace) } else { options };
        let resources = Resources {
            replica_bytes: packs.map_or(0, |(shape, precision)| self.room(shape, precision)),
            devices,
            cores_beside_devices: setup.cores,
            models: setup.resources.models.clone().map(|it| (it, known.map(|known| known.0))),
            dry_run: known.map(|known| known.1),
            ranks,
        };
        let run = || {
            resources.run(options, |placement| {
                let (grains, engine) = (Arc::clone(self.grains()), Some(self.clone()));
                let (tile_size, batch, blocking) = (self.tile_size, setup.batch, setup.blocking);
                build(&Graph {
                    placement,
                    tile_size,
                    batch,
                    blocking,
                    kernels,
                    grains,
                    non_finite,
                    engine,
                })
            })?
        };
        let outcome = memory::catching(run).unwrap_or_else(|error| Err(error.into()));
        // A run that fails has a trace too.
        let recorded = recorder.map_or(Ok(()), |record| record(&trace));
        outcome.and_then(|value| recorded.map(|()| value))
    }

    /// Room for the packed tiles of a matrix: two panels and part of a third, which is what a
    /// look-ahead of one step holds, and no more than an eighth of a large matrix.
    fn room(&self, [rows, cols]: [usize; 2], precision: Precision) -> usize {
        const LEAST: usize = 24 << 20;
        let (long, short) = (rows.max(cols), rows.min(cols));
        let panels =
            rows.saturating_add(cols).saturating_mul(self.tile_size.min(short)).saturating_mul(2);
        panels.min(long.saturating_mul(short) / 8).saturating_mul(precision.bytes()).max(LEAST)
    }

    fn lease(&self) -> Result<Leased, Error> {
        let crate::Resources { gpus, needs_gpus, .. } = &self.setup.resources;
        match lease(if self.uses_gpus && !self.is_alone { gpus } else { &[] }) {
            Err((number, source)) if *needs_gpus => Err(Error::Gpu { number, source }),
            leased => Ok(leased.unwrap_or_default()),
        }
    }
}
