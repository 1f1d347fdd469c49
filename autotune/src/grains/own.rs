//! Workloads for our own recursions and chains.

use std::sync::Arc;

use tilework_dense::Matrix;
use tilework_grains::in_flow;
use tilework_linalg::mixed::System;
use tilework_linalg::{Factorisation, Grains, Input, OwnGrain, lapack, lu, qr};
use tilework_models::Plan;
use tilework_models::tuning::TunedGrain;

use super::tune_grain;
use crate::TuneError;
use crate::measure::Host;

/// The panel of a large factorisation.
const PANEL: [usize; 2] = [6000, 128];
/// Of a matrix that is larger than most caches.
const ORDER: usize = 2400;

/// Tunes one grain, in `f64`. The plan has tiles of 256.
pub(crate) fn tune_own(own: OwnGrain, host: &Host, plan: &Plan) -> Result<TunedGrain, TuneError> {
    let [m, n] = if own == OwnGrain::Panel { PANEL } else { [ORDER; 2] };
    let (mut a, mut copy) = (Matrix::<f64>::try_zeros(m, n)?, Matrix::<f64>::try_zeros(m, n)?);
    a.view_mut().update(|i, j, _| ((i * i + 7 * j * j + i * j) % 1009) as f64 - 504.0);
    tune_grain(own.name(), &in_flow(own.untuned()), plan.cores, |grain| {
        let grains = Grains::default().with(own, grain.clone());
        let engine = &host.engine_with(plan, |it| it.grains = Arc::new(grains))?;
        match own {
            OwnGrain::Panel => {
                copy.view_mut().copy_from(a.view());
                for form in [&lu::FORM, &qr::FORM] {
                    Factorisation::unchecked(engine.clone(), form, &mut copy)?;
                }
            }
            OwnGrain::Transposition => {
                _ = lapack::copy(engine, a.view().transposed(), copy.view_mut())?
            }
            OwnGrain::Conversion | OwnGrain::Residual => {
                let b = a.view().block(0..m, 0..1);
                System { a: a.view(), input: Input::Square, b }.pass(engine, own)?;
            }
        }
        Ok(())
    })
}
