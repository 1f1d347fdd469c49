//! The kernels of one kind of worker, and what is assumed of those that were not timed.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{Curve, Like, volume};
use crate::{Precision, Routine, Shape, flop_weight};

/// The times of kernels on one kind of worker.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Timings(pub Vec<Curve>);

/// A task whose time is wanted.
#[derive(Clone, Copy, Debug)]
pub struct Work<'a> {
    /// The kernel's name.
    pub kernel: &'a str,
    /// Its precision, if it has one.
    pub precision: Option<Precision>,
    /// Its sizes.
    pub shape: Shape,
    /// Its operations, which count if the kernel is unknown.
    pub flops: f64,
}

/// The call that tasks are part of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Setting {
    /// Its routine.
    pub routine: Routine,
    /// The order of its matrix.
    pub order: usize,
}

/// What a time rests on, from the firmest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Basis {
    /// Measurements of the kernel, at this shape or around it.
    Measured,
    /// Measurements of the kernel that do not reach this shape.
    Extrapolated,
    /// No measurement of this kernel in this precision.
    Estimated,
}

/// The time of a task.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Prediction {
    /// How long it takes one worker.
    pub seconds: f64,
    /// The part of that which idle cores can share.
    pub shared: f64,
    /// How that is known.
    pub basis: Basis,
}

impl Prediction {
    /// How long it takes while so many cores are idle.
    pub fn helped_by(self, cores: usize) -> f64 {
        self.seconds / speed_up(self.shared, cores as f64)
    }
}

/// Amdahl's law, for work of which the part `shared` is divided between its core and the helpers.
pub fn speed_up(shared: f64, helpers: f64) -> f64 {
    (1.0 - shared * helpers / (1.0 + helpers)).recip()
}

/// The kernel whose rate an unknown one is taken to have.
const GEMM: &str = "gemm";

/// What a multiply-add costs, beside one in single precision.
fn cost(precision: Option<Precision>) -> f64 {
    precision.map_or(1.0, |of| flop_weight(of).sqrt() * of.bytes() as f64 / 4.0)
}

impl Timings {
    const MAX_CURVES: usize = 4096;

    /// The time of `work`. A kernel with no times runs at the rate of a large `gemm`, and a
    /// precision with none in proportion to another. Nothing, if `gemm` has none either.
    pub fn predict(&self, work: Work<'_>, setting: Option<Setting>) -> Option<Prediction> {
        self.known(work, setting).or_else(|| {
            let seconds = work.flops / self.rate(work.precision)?;
            Some(Prediction { seconds, shared: 0.0, basis: Basis::Estimated })
        })
    }

    /// The floating-point operations that the best sample of `gemm` does in a second.
    pub fn rate(&self, precision: Option<Precision>) -> Option<f64> {
        let curves = self.nearest(GEMM, precision, None);
        let weight = precision.map_or(1.0, flop_weight);
        let rates = curves.iter().flat_map(|curve| {
            let scale = 2.0 * weight * cost(curve.precision) / cost(precision.or(curve.precision));
            curve.samples().iter().map(move |sample| scale * volume(sample.shape()) / sample.3)
        });
        rates.reduce(f64::max)
    }

    fn known(&self, work: Work<'_>, setting: Option<Setting>) -> Option<Prediction> {
        let mut curves = self.nearest(work.kernel, work.precision, setting.map(|of| of.routine));
        if let Some(like) = &curves.first()?.like {
            let seconds = self.known(Work { kernel: &like.kernel, ..work }, setting)?.seconds;
            let shared = curves[0].shared.unwrap_or(0.0);
            return Some(Prediction {
                seconds: like.factor * seconds,
                shared,
                basis: Basis::Estimated,
            });
        }
        curves.retain(|curve| curve.like.is_none());
        let covers = |curve: &&Curve| curve.regression().covers(work.shape);
        let is_covered = curves.iter().any(covers);
        curves.retain(|curve| !is_covered || covers(curve));

        // Caches hold less of a larger matrix, so times are linear in the logarithm of its order.
        let place = |order: Option<usize>| (order.unwrap_or(usize::MAX) as f64).ln();
        let here = place(setting.map(|of| of.order));
        curves.sort_by_key(|curve| curve.order.unwrap_or(usize::MAX));
        let next = curves.partition_point(|curve| place(curve.order) < here);
        let (low, high) = (curves[next.saturating_sub(1)], curves[next.min(curves.len() - 1)]);
        let span = place(high.order) - place(low.order);
        let share = if span > 0.0 { (here - place(low.order)) / span } else { 0.0 };
        let between = |of: &dyn Fn(&Curve) -> f64| of(low) + share * (of(high) - of(low));
        let seconds = between(&|curve| curve.regression().seconds(work.shape));
        let shared = between(&|curve| curve.shared.unwrap_or(0.0));
        let scale = cost(work.precision.or(low.precision)) / cost(low.precision.or(work.precision));

        let is_measured = |curve: &Curve| {
            curve.estimated.is_none() && curve.precision.is_none_or(|of| Some(of) == work.precision)
        };
        let basis = match (is_measured(low) && is_measured(high), is_covered) {
            (false, _) => Basis::Estimated,
            (true, false) => Basis::Extrapolated,
            (true, true) => Basis::Measured,
        };
        Some(Prediction { seconds: scale * seconds, shared, basis })
    }

    /// A kernel's curves in the nearest precision, and in the same routine if there are any.
    fn nearest(
        &self,
        kernel: &str,
        precision: Option<Precision>,
        routine: Option<Routine>,
    ) -> Vec<&Curve> {
        let distance = |curve: &Curve| {
            let apart = (cost(curve.precision) / cost(precision)).log2().abs() as u8;
            let is_foreign = routine.is_some() && curve.routine != routine;
            (curve.precision != precision, apart, curve.precision.map(|of| of as u8), is_foreign)
        };
        let mut curves: Vec<&Curve> =
            self.0.iter().filter(|curve| curve.kernel == kernel).collect();
        let least = curves.iter().map(|curve| distance(curve)).min();
        curves.retain(|curve| Some(distance(curve)) == least);
        curves
    }

    /// Multiplies each kernel's times by a factor of its own.
    pub(super) fn scale(&mut self, mut next: impl FnMut() -> f64) {
        let mut factors = HashMap::new();
        let mut factor = |kernel: &String| *factors.entry(kernel.clone()).or_insert_with(&mut next);
        for curve in &mut self.0 {
            let own = factor(&curve.kernel);
            curve.scale(own);
            curve.like.iter_mut().for_each(|like| like.factor *= own / factor(&like.kernel));
        }
    }

    /// Keeps the older curves of other routines and precisions, and of much larger matrices.
    pub(super) fn inherit(&mut self, old: &Self) {
        let is_replaced = |old: &Curve| {
            let reaches =
                |new: &Curve| new.order.zip(old.order).is_none_or(|(new, old)| 2 * new > old);
            self.0.iter().any(|new| {
                (new.routine, new.precision) == (old.routine, old.precision) && reaches(new)
            })
        };
        let kept: Vec<_> =
            old.0.iter().filter(|old| old.like.is_none() && !is_replaced(old)).cloned().collect();
        self.0.extend(kept.into_iter().take(Self::MAX_CURVES - self.0.len()));
    }

    pub(super) fn check(&self) -> Result<(), String> {
        if self.0.len() > Self::MAX_CURVES {
            return Err(format!("timings: there may be at most {}", Self::MAX_CURVES));
        }
        for (index, curve) in self.0.iter().enumerate() {
            let place = |cause| format!("timings[{index}] ({}): {cause}", curve.kernel);
            curve.check().map_err(place)?;
            let Some(Like { kernel, .. }) = &curve.like else { continue };
            let mut others = self.0.iter().filter(|other| other.kernel == *kernel).peekable();
            if others.peek().is_none() || others.any(|other| other.like.is_some()) {
                return Err(place(format!("it is like `{kernel}`, which must have samples")));
            }
        }
        let missing =
            || format!("timings: `{GEMM}` needs samples, since other kernels fall back on it");
        self.rate(None).map(drop).ok_or_else(missing)
    }
}
