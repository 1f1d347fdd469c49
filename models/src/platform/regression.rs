//! The time of any shape, from those of a few.
//!
//! The trend is a sum of a constant and of terms in the shape's sides, faces and volume, none of
//! them negative. Each sample's residual fades with distance, so that a sampled shape has
//! exactly its sampled time.

use super::Sample;
use crate::Shape;

const TERMS: usize = 4;

#[derive(Clone, Debug)]
pub(super) struct Regression {
    weights: [f64; TERMS],
    /// For each sample: the logarithms of its sizes, and its time over the trend's.
    residuals: Vec<([f64; 3], f64)>,
    /// The least and the greatest of each size.
    range: [(usize, usize); 3],
    /// The least time for a unit of volume.
    fastest: f64,
}

fn terms(shape: Shape) -> [f64; TERMS] {
    let [m, n, k] = shape.map(|size| size.max(1) as f64);
    [1.0, m + n + k, m * n + m * k + n * k, m * n * k]
}

/// The product of the sizes that a shape uses.
pub fn volume(shape: Shape) -> f64 {
    terms(shape)[TERMS - 1]
}

fn position(shape: Shape) -> [f64; 3] {
    shape.map(|size| (size.max(1) as f64).ln())
}

fn dot(a: &[f64; TERMS], b: &[f64; TERMS]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

impl Regression {
    /// There is at least one sample, and every time is positive.
    pub fn fit(samples: &[Sample]) -> Self {
        let weights = least_relative_squares(samples);
        let residual = |sample: &Sample| {
            (position(sample.shape()), sample.3 / dot(&weights, &terms(sample.shape())))
        };
        let range = [0, 1, 2].map(|axis| {
            let sizes = samples.iter().map(|sample| sample.shape()[axis]);
            (sizes.clone().min().unwrap_or(0), sizes.max().unwrap_or(0))
        });
        let per_volume = samples.iter().map(|sample| sample.3 / volume(sample.shape()));
        let fastest = per_volume.fold(f64::INFINITY, f64::min);
        Self { weights, residuals: samples.iter().map(residual).collect(), range, fastest }
    }

    pub fn covers(&self, shape: Shape) -> bool {
        shape.iter().zip(self.range).all(|(size, (least, most))| (least..=most).contains(size))
    }

    /// A kernel is never taken to be more efficient than its best sample.
    pub fn seconds(&self, shape: Shape) -> f64 {
        let (here, terms) = (position(shape), terms(shape));
        let (mut sum, mut total) = (0.0, 0.0);
        for (there, residual) in &self.residuals {
            let distance: f64 = here.iter().zip(there).map(|(a, b)| (a - b) * (a - b)).sum();
            let weight = (distance + 1e-20).powi(-2);
            (sum, total) = (sum + weight * residual, total + weight);
        }
        (dot(&self.weights, &terms) * sum / total).max(self.fastest * terms[TERMS - 1])
    }
}

/// By coordinate descent, from the volume down, so that few samples give a cubic law.
fn least_relative_squares(samples: &[Sample]) -> [f64; TERMS] {
    const SWEEPS: usize = 300;
    let (mut gram, mut target) = ([[0.0; TERMS]; TERMS], [0.0; TERMS]);
    for row in samples.iter().map(|sample| terms(sample.shape()).map(|term| term / sample.3)) {
        for i in 0..TERMS {
            target[i] += row[i];
            (0..TERMS).for_each(|j| gram[i][j] += row[i] * row[j]);
        }
    }
    let mut weights = [0.0; TERMS];
    for i in (0..TERMS).rev().cycle().take(SWEEPS * TERMS) {
        weights[i] = (weights[i] + (target[i] - dot(&gram[i], &weights)) / gram[i][i]).max(0.0);
    }
    weights
}
