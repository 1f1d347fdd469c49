//! The confirmation of a plan that cannot be run: on models that are wrong in several ways.

use tilework_models::platform::{PlatformModel, perturb};
use tilework_models::rounded;
use tilework_models::tuning::{Finding, Gain};

/// Each kernel of a perturbed model is off by this part.
const OF_KERNELS: f64 = 0.1;
/// On each model, a doubling of the tile size also changes the rate by this factor.
const TILTS: [f64; 5] = [1.0, 1.03, 0.97, 1.03, 0.97];

/// The model itself, and then its perturbations.
pub(crate) fn models(platform: &PlatformModel) -> Vec<PlatformModel> {
    let perturbed = (1..TILTS.len()).map(|seed| perturb(platform, OF_KERNELS, seed as u64));
    [platform.clone()].into_iter().chain(perturbed).collect()
}

/// `speed_up` is that of a plan over the default, on the one of [`models`] with that index. Its gain
/// must exceed `least` on all. The default's tile size is the first of the two.
pub(crate) fn judge<E>(
    least: f64,
    tile_sizes: [usize; 2],
    mut speed_up: impl FnMut(usize) -> Result<f64, E>,
) -> Result<Finding, E> {
    let (mut gains, doublings) = (Vec::new(), (tile_sizes[1] as f64 / tile_sizes[0] as f64).log2());
    for (model, tilt) in TILTS.into_iter().enumerate() {
        gains.push(speed_up(model)? * tilt.powf(doublings) - 1.0);
        if gains[model] <= least {
            return Ok(Finding::Default);
        }
    }
    let spread = gains.iter().map(|gain| (gain - gains[0]).abs()).fold(0.0, f64::max);
    let (gain, uncertainty) = (rounded(gains[0]), rounded(spread));
    Ok(Finding::Predicted(Gain { gain, uncertainty, pairs: gains.len(), sizes: None }))
}
