//! Workloads for our own recursions and chains.

use std::sync::Arc;
use std::time::Instant;

use tilework_dense::Matrix;
use tilework_grains::{Grain, in_flow};
use tilework_linalg::mixed::System;
use tilework_linalg::{Factorisation, Grains, Input, OwnGrain, lapack, lu, qr};
use tilework_models::Plan;
use tilework_models::tuning::TunedGrain;

use super::tune_grain;
use crate::TuneError;
use crate::measure::Host;
use crate::search::Search;

/// The panel of a large factorisation.
const PANEL: [usize; 2] = [6000, 128];
/// Of a matrix that is larger than most caches.
const ORDER: usize = 2400;

/// Tunes one grain, on a search's cores.
pub(crate) fn tune_own(
    own: OwnGrain,
    host: &Host,
    search: &Search,
) -> Result<TunedGrain, TuneError> {
    let mut workload = OwnWorkload::new(own, host, search, 100)?;
    let cores = workload.plan.cores;
    tune_grain(own.name(), &in_flow(own.untuned()), cores, |grain| workload.run(grain).map(drop))
}

/// The work of one grain, in `f64`.
pub(crate) struct OwnWorkload<'a> {
    own: OwnGrain,
    host: &'a Host,
    plan: Plan,
    a: Matrix<f64>,
    copy: Matrix<f64>,
    percent: usize,
}

impl<'a> OwnWorkload<'a> {
    /// Its matrix has so many `percent` of the full length.
    pub fn new(
        own: OwnGrain,
        host: &'a Host,
        search: &Search,
        percent: usize,
    ) -> Result<Self, TuneError> {
        let order = ORDER * percent / 100;
        let [m, n] =
            if own == OwnGrain::Panel { [PANEL[0] * percent / 100, PANEL[1]] } else { [order; 2] };
        let (mut a, copy) = (Matrix::<f64>::try_zeros(m, n)?, Matrix::try_zeros(m, n)?);
        a.view_mut().update(|i, j, _| ((i * i + 7 * j * j + i * j) % 1009) as f64 - 504.0);
        let plan =
            search.space.on(&[], 256).with(|plan| plan.blocking = search.space.untuned_blocking);
        Ok(Self { own, host, plan, a, copy, percent })
    }

    /// Its part of the full work.
    pub fn part(&self) -> f64 {
        (self.percent as f64 / 100.0).powi(if self.own == OwnGrain::Panel { 1 } else { 2 })
    }

    /// The seconds that it takes with this grain.
    pub fn run(&mut self, grain: &Grain) -> Result<f64, TuneError> {
        let Self { own, host, ref plan, ref a, ref mut copy, .. } = *self;
        let grains = Grains::default().with(own, grain.clone());
        let engine = &host.engine_with(plan, |it| it.grains = Arc::new(grains))?;
        if own == OwnGrain::Panel {
            copy.view_mut().copy_from(a.view());
        }
        let start = Instant::now();
        match own {
            OwnGrain::Panel => {
                for form in [&lu::FORM, &qr::FORM] {
                    Factorisation::unchecked(engine.clone(), form, &mut *copy)?;
                }
            }
            OwnGrain::Transposition => {
                _ = lapack::copy(engine, a.view().transposed(), copy.view_mut())?
            }
            OwnGrain::Conversion | OwnGrain::Residual => {
                let b = a.view().block(0..a.rows(), 0..1);
                System { a: a.view(), input: Input::Square, b }.pass(engine, own)?;
            }
        }
        Ok(start.elapsed().as_secs_f64())
    }
}
