//! faer's eigenvalues, SVD and pivoted QR, in `f64`, on rayon's threads.

use std::time::{Duration, Instant};

use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{ComputeEigenvectors, self_adjoint_evd, self_adjoint_evd_scratch};
use faer::linalg::qr::col_pivoting::factor::{qr_in_place, qr_in_place_scratch};
use faer::linalg::qr::no_pivoting::factor::recommended_block_size;
use faer::linalg::svd::{ComputeSvdVectors, svd, svd_scratch};
use faer::{Mat, Par};
use tilework::{Layout, MatrixRef, Routine};
use tilework_linalg::Description;

use crate::Result;
use crate::call::{Prepared, judge};
use crate::cells::Cell;
use crate::checks::{Arrays, Product};
use crate::support::timing::median;

pub struct Trial {
    product: Product,
    par: Par,
    workspace: MemBuffer,
    given: Mat<f64>,
    /// The copy that QR factors, the vectors of each side, and QR's triangular factors.
    matrices: [Mat<f64>; 4],
    values: Diag<f64>,
    /// QR's permutation, and its inverse.
    columns: [Vec<usize>; 2],
}

/// Whether faer races in this cell.
pub fn has(cell: &Cell) -> bool {
    let is_own = matches!(
        cell.entry().product,
        Product::Eigh { .. } | Product::Svd { .. } | Product::PivotedQr
    );
    is_own && cell.precision == tilework::Precision::F64
}

impl Trial {
    pub fn new(cell: &Cell, threads: usize) -> Self {
        let ([m, n], entry) = (cell.shape, cell.entry());
        let (par, count) = (if threads == 1 { Par::Seq } else { Par::rayon(threads) }, m.min(n));
        let (block, thin) = (recommended_block_size::<f64>(m, n), ComputeSvdVectors::Thin);
        let needed = match entry.routine {
            Routine::Eigh => self_adjoint_evd_scratch::<f64>(
                n,
                ComputeEigenvectors::Yes,
                par,
                Default::default(),
            ),
            Routine::Svd => svd_scratch::<f64>(m, n, thin, thin, par, Default::default()),
            _ => qr_in_place_scratch::<usize, f64>(m, n, block, par, Default::default()),
        };
        Self {
            product: entry.product,
            par,
            workspace: MemBuffer::new(needed),
            given: Mat::from_fn(m, n, |i, j| Description::of(entry.routine).test_entry(n, i, j)),
            matrices: [[m, n], [m, count], [n, count], [block, count]]
                .map(|[m, n]| Mat::zeros(m, n)),
            values: Diag::zeros(count),
            columns: [vec![0; n], vec![0; n]],
        }
    }

    fn run(&mut self) -> Result<()> {
        let Self {
            par, given, matrices: [a, u, v, blocks], values, columns: [order, inverse], ..
        } = self;
        let (stack, par) = (MemStack::new(&mut self.workspace), *par);
        let outcome = match self.product {
            Product::Eigh { has_vectors } => self_adjoint_evd(
                given.as_ref(),
                values.as_mut(),
                has_vectors.then(|| u.as_mut()),
                par,
                stack,
                Default::default(),
            )
            .is_ok(),
            Product::Svd { has_vectors } => {
                let [u, v] = [u, v].map(|side| has_vectors.then(|| side.as_mut()));
                svd(given.as_ref(), values.as_mut(), u, v, par, stack, Default::default()).is_ok()
            }
            _ => {
                qr_in_place(
                    a.as_mut(),
                    blocks.as_mut(),
                    order,
                    inverse,
                    par,
                    stack,
                    Default::default(),
                );
                true
            }
        };
        if outcome { Ok(()) } else { Err("it does not converge".into()) }
    }
}

impl Prepared for Trial {
    fn time(&mut self, burst: Duration) -> Result<f64> {
        let (start, mut times) = (Instant::now(), Vec::new());
        while times.is_empty() || start.elapsed() < burst {
            self.matrices[0].copy_from(&self.given);
            let start = Instant::now();
            self.run()?;
            times.push(start.elapsed().as_secs_f64());
        }
        Ok(median(times))
    }

    fn check(&mut self) -> Result<()> {
        let Self { given, matrices: [a, u, v, blocks], .. } = &*self;
        let values = Vec::from_iter(self.values.column_vector().iter().copied());
        // Its reflectors are I − v·vᵀ/t, with each t on the diagonal of its block.
        let tau =
            Vec::from_iter((0..values.len()).map(|j| blocks[(j % blocks.nrows(), j)].recip()));
        let pivots = Vec::from_iter(self.columns[0].iter().map(|&column| column as i32 + 1));
        let [given, a, u, v] = [given, a, u, v].map(|it| tilework::AsMatrix::as_matrix(it));
        let none = MatrixRef::new(&[], Layout::column_major(0, 0))?;
        let made = Arrays {
            a,
            b: none,
            c: u,
            d: v.transposed(),
            pivots: &pivots,
            tau: &tau,
            values: &values,
        };
        let made = if matches!(self.product, Product::Eigh { .. }) {
            Arrays { a: u, ..made }
        } else {
            made
        };
        judge(self.product.residual(&Arrays { a: given, ..made }, given, &made))
    }
}
