//! Workloads for our own recursions and chains.

use std::sync::Arc;

use tilework_dense::Matrix;
use tilework_linalg::{Engine, Grains, OwnGrain, Structure, System, lapack};
use tilework_models::tuning::TunedGrain;
use tilework_runtime::Grain;

use super::tune_grain;
use crate::TuneError;

/// The panel of a large factorisation.
const PANEL: [usize; 2] = [6000, 128];
/// Of a matrix that is larger than most caches.
const ORDER: usize = 2400;

/// Tunes one grain, in `f64`. The engine has `cores` cores, and tiles of 256.
pub(crate) fn tune_own(
    own: OwnGrain,
    engine: &Engine,
    cores: usize,
) -> Result<TunedGrain, TuneError> {
    let [m, n] = if own == OwnGrain::Panel { PANEL } else { [ORDER; 2] };
    let (mut a, mut copy) = (Matrix::<f64>::try_zeros(m, n)?, Matrix::<f64>::try_zeros(m, n)?);
    a.view_mut().update(|i, j, _| ((i * i + 7 * j * j + i * j) % 1009) as f64 - 504.0);
    tune_grain(own.name(), &Grain::in_flow(own.untuned()), cores, |grain| {
        let engine =
            &engine.clone().with_grains(Arc::new(Grains::default().with(own, grain.clone())));
        match own {
            OwnGrain::Panel => {
                copy.view_mut().copy_from(a.view());
                lapack::getrf(engine, copy.view_mut())?;
                lapack::geqrf(engine, copy.view_mut())?;
            }
            OwnGrain::Transposition => {
                _ = lapack::copy(engine, a.view().transposed(), copy.view_mut())?
            }
            OwnGrain::Conversion | OwnGrain::Residual => {
                let b = a.view().block(0..m, 0..1);
                System { a: a.view(), structure: Structure::General, b }.pass(engine, own)?;
            }
        }
        Ok(())
    })
}
