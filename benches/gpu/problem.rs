//! A matrix to factor. It may take gigabytes, so all cores make it and copy it.

use std::thread;

use tilework::{Matrix, Routine};
use tilework_linalg::Description;
use tilework_testing::{cholesky_probe, lu_probe, qr_probe, residual_from_probe};

use crate::Result;

pub struct Problem {
    pub routine: Routine,
    a: Matrix<f64>,
}

/// What a factorisation gives besides its matrix.
pub enum Extra {
    Cholesky,
    Lu { permutation: Vec<usize> },
    Qr { tau: Vec<f64> },
}

impl Problem {
    /// The routine's test matrix.
    pub fn new(routine: Routine, n: usize) -> Result<Self> {
        let entry = |i, j| Description::of(routine).test_entry(n, i, j);
        let mut a = Matrix::try_zeros(n, n)?;
        for_each_column(&mut a, |j, column| {
            column.iter_mut().enumerate().for_each(|(i, value)| *value = entry(i, j));
        });
        Ok(Self { routine, a })
    }

    pub fn order(&self) -> usize {
        self.a.rows()
    }

    pub fn copy_to(&self, matrix: &mut Matrix<f64>) {
        let (n, entries) = (self.order(), self.a.as_slice());
        for_each_column(matrix, |j, column| column.copy_from_slice(&entries[j * n..][..n]));
    }

    /// The scaled residual of a factorisation, seen through one vector.
    pub fn probe(&self, factors: &Matrix<f64>, extra: &Extra) -> f64 {
        let (a, factors) = (self.a.view(), factors.view());
        let probe = match extra {
            Extra::Cholesky => cholesky_probe(a, factors),
            Extra::Lu { permutation } => lu_probe(a, factors, permutation),
            Extra::Qr { tau } => qr_probe(a, factors, tau),
        };
        residual_from_probe(probe, self.order())
    }
}

fn for_each_column(matrix: &mut Matrix<f64>, work: impl Fn(usize, &mut [f64]) + Sync) {
    let (rows, work) = (matrix.rows(), &work);
    let share = matrix.cols().div_ceil(thread::available_parallelism().map_or(1, usize::from));
    thread::scope(|scope| {
        for (part, columns) in matrix.as_mut_slice().chunks_mut(share * rows).enumerate() {
            let numbered = (part * share..).zip(columns.chunks_mut(rows));
            scope.spawn(move || numbered.for_each(|(j, column)| work(j, column)));
        }
    });
}
