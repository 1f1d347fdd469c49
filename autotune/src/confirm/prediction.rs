//! The confirmation of a plan that cannot be run: on models that are wrong in several ways.

use tilework_models::platform::{PlatformModel, perturb, tilt};
use tilework_models::rounded;
use tilework_models::tuning::{Finding, Gain};

/// Each kernel of a perturbed model is off by this part. Half the models also favour larger tiles by
/// the second part for each doubling, and half favour smaller ones.
const ERRORS: [f64; 2] = [0.1, 0.03];
const MODELS: u64 = 4;

/// The model itself, and then its perturbations.
pub(crate) fn models(platform: &PlatformModel) -> Vec<PlatformModel> {
    let perturbed = (0..MODELS).map(|seed| {
        tilt(
            &perturb(platform, ERRORS[0], seed),
            if seed % 2 == 0 { ERRORS[1] } else { -ERRORS[1] },
        )
    });
    [platform.clone()].into_iter().chain(perturbed).collect()
}

/// `gain` is that of a plan over the default, on the one of [`models`] with that index. It must exceed
/// `least` on all.
pub(crate) fn judge<E>(
    least: f64,
    mut gain: impl FnMut(usize) -> Result<f64, E>,
) -> Result<Finding, E> {
    let mut gains = Vec::new();
    for model in 0..=MODELS as usize {
        gains.push(gain(model)?);
        if gains[model] <= least {
            return Ok(Finding::Default);
        }
    }
    let spread = gains.iter().map(|gain| (gain - gains[0]).abs()).fold(0.0, f64::max);
    let (gain, uncertainty) = (rounded(gains[0]), rounded(spread));
    Ok(Finding::Predicted(Gain { gain, uncertainty, pairs: gains.len(), sizes: None }))
}
