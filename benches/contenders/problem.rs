//! What the contenders race at.

use std::fmt;

use serde::{Deserialize, Serialize};
use tilework::{Precision, Routine};

/// The columns of a least-squares problem.
const UNKNOWNS: usize = 64;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
pub enum Job {
    Cholesky,
    Lu,
    Qr,
    /// LDLᵀ and a solve for one right-hand side, as `sysv` or `hesv`
    Ldl,
    /// A fit of 64 columns to one right-hand side, against `gels` and `getsls`
    LeastSquares,
    /// The mixed-precision solve, against our own LU and solve
    Mixed,
    /// Cholesky, against the tile algorithm on StarPU and on OpenMP
    TileCholesky,
}

impl Job {
    pub fn default_sizes(self) -> &'static [usize] {
        match self {
            Self::LeastSquares => &[1_000_000],
            Self::Mixed => &[8000],
            _ => &[500, 1000, 2000, 4000, 8000],
        }
    }

    /// The factorisation whose operations are counted.
    pub fn routine(self) -> Routine {
        match self {
            Self::Cholesky | Self::TileCholesky => Routine::Cholesky,
            Self::Lu | Self::Mixed => Routine::Lu,
            Self::Qr | Self::LeastSquares => Routine::Qr,
            Self::Ldl => Routine::Ldl,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    pub job: Job,
    pub precision: Precision,
    /// The rows of the matrix.
    pub n: usize,
}

impl Problem {
    pub fn cols(self) -> usize {
        if self.job == Job::LeastSquares { UNKNOWNS.min(self.n) } else { self.n }
    }

    /// The order of the square matrix that takes as many operations.
    pub fn order(self) -> usize {
        tilework_models::square_order([self.n, self.cols()])
    }

    pub fn flops(self) -> f64 {
        self.job.routine().flops(self.precision, self.order())
    }

    /// A square problem of no more than this order. A fit stays as it is.
    pub fn at_most(self, order: usize) -> Self {
        if self.job == Job::LeastSquares { self } else { Self { n: self.n.min(order), ..self } }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { job, precision, n } = *self;
        match job {
            Job::LeastSquares => write!(f, "least-squares {precision} {n}x{}", self.cols()),
            Job::Mixed => write!(f, "mixed {precision} n={n}"),
            Job::TileCholesky => write!(f, "tile-cholesky {precision} n={n}"),
            _ => write!(f, "{} {precision} n={n}", job.routine()),
        }
    }
}
