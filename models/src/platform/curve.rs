//! One kernel's time on one kind of worker, as a function of its shape.

use once_cell::race::OnceBox;
use serde::{Deserialize, Serialize};

use super::regression::Regression;
use crate::limits::{MAX_ORDER, within};
use crate::{Precision, Routine, Shape};

/// A shape's three sizes, and the seconds that it took.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample(pub usize, pub usize, pub usize, pub f64);

/// Stands for samples: the kernel takes `factor` times as long as another of the same shape.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Like {
    /// The other kernel, which has samples.
    pub kernel: String,
    /// The ratio of the times.
    pub factor: f64,
}

/// The times of one kernel.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Curve {
    /// The kernel's name.
    pub kernel: String,
    /// Its precision, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub precision: Option<Precision>,
    /// The routine that it was timed in, which decides what it found in the caches.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub routine: Option<Routine>,
    /// The order of that routine's matrix.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub order: Option<usize>,
    /// Why the times are not measurements, if they are not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimated: Option<String>,
    /// The part of its work that it forks, so that idle cores can share it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared: Option<f64>,
    /// What stands for samples, if there are none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub like: Option<Like>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    samples: Vec<Sample>,
    /// Fitted when it is first asked. With a lock, a child forked meanwhile would wait for ever.
    #[serde(skip)]
    regression: OnceBox<Regression>,
}

impl Sample {
    /// Its sizes.
    pub fn shape(&self) -> Shape {
        [self.0, self.1, self.2]
    }
}

impl Curve {
    const MAX_SAMPLES: usize = 4096;

    /// A kernel's measured times.
    pub fn new(kernel: &str, precision: Option<Precision>, samples: Vec<Sample>) -> Self {
        Self { kernel: kernel.to_owned(), precision, samples, ..Self::default() }
    }

    /// What was timed.
    pub fn samples(&self) -> &[Sample] {
        &self.samples
    }

    pub(super) fn regression(&self) -> &Regression {
        self.regression.get_or_init(|| Box::new(Regression::fit(&self.samples)))
    }

    pub(super) fn scale(&mut self, factor: f64) {
        self.samples.iter_mut().for_each(|sample| sample.3 *= factor);
        self.regression = OnceBox::new();
    }

    pub(super) fn check(&self) -> Result<(), String> {
        if self.samples.is_empty() == self.like.is_none() {
            return Err("a kernel has either `samples` or `like`".to_owned());
        }
        within("the number of samples", self.samples.len(), 0..=Self::MAX_SAMPLES)?;
        within("order", self.order.unwrap_or(1), 1..=MAX_ORDER)?;
        within("shared", self.shared.unwrap_or(0.0), 0.0..=1.0)?;
        within("factor", self.like.as_ref().map_or(1.0, |like| like.factor), 1e-6..=1e6)?;
        for (index, &Sample(m, n, k, seconds)) in self.samples.iter().enumerate() {
            within("a size", m.max(n).max(k), 0..=MAX_ORDER)
                .and(within("the time", seconds, 1e-10..=1e5))
                .map_err(|cause| format!("samples[{index}]: {cause}"))?;
        }
        Ok(())
    }
}

impl PartialEq for Curve {
    fn eq(&self, other: &Self) -> bool {
        let Self { kernel, precision, routine, order, estimated, shared, like, samples, .. } = self;
        (kernel, precision, routine, order)
            == (&other.kernel, &other.precision, &other.routine, &other.order)
            && (estimated, shared, like, samples)
                == (&other.estimated, &other.shared, &other.like, &other.samples)
    }
}
