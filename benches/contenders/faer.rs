//! faer, on rayon's threads.

use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::lblt;
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::lu::partial_pivoting::factor::{lu_in_place, lu_in_place_scratch};
use faer::linalg::qr::no_pivoting::factor::{
    qr_in_place, qr_in_place_scratch, recommended_block_size,
};
use faer::linalg::qr::no_pivoting::solve::solve_lstsq_in_place;
use faer::{Conj, Mat, MatMut, Par};
use tilework::Triangle;

use super::{Contender, Number, Problem, Result};

pub struct Faer<T> {
    par: Par,
    workspace: MemBuffer,
    /// The triangular factors of QR's blocks of reflectors.
    blocks: Mat<T>,
    /// LU's permutation, and its inverse.
    rows: [Vec<usize>; 2],
}

impl<T: Number> Faer<T> {
    pub fn new(threads: usize, problem: Problem) -> Self {
        let par = if threads == 1 { Par::Seq } else { Par::rayon(threads) };
        let (m, n) = (problem.n, problem.cols());
        let block = recommended_block_size::<T>(m, n);
        let needed = cholesky_in_place_scratch::<T>(n, par, Default::default())
            .or(lu_in_place_scratch::<usize, T>(n, n, par, Default::default()))
            .or(lblt::factor::cholesky_in_place_scratch::<usize, T>(n, par, Default::default()))
            .or(qr_in_place_scratch::<T>(m, n, block, par, Default::default()));
        Self {
            par,
            workspace: MemBuffer::new(needed),
            blocks: Mat::zeros(block, n),
            rows: [vec![0; n], vec![0; n]],
        }
    }
}

impl<T: Number> Contender<T> for Faer<T> {
    fn describe(&self) -> Result<String> {
        let lock = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.lock"))?;
        let version = lock.lines().skip_while(|line| *line != r#"name = "faer""#).nth(1);
        let version =
            version.and_then(|line| line.split('"').nth(1)).ok_or("faer is not locked")?;
        Ok(format!("{version}, {} kernels, {} threads", instruction_set(), self.par.degree()))
    }

    fn cholesky(&mut self, a: &mut [T], n: usize, triangle: Triangle) -> Result<()> {
        // faer factors a lower triangle only, which the upper one is when read by rows.
        let a = match triangle {
            Triangle::Lower => MatMut::from_column_major_slice_mut(a, n, n),
            Triangle::Upper => MatMut::from_row_major_slice_mut(a, n, n),
        };
        let stack = MemStack::new(&mut self.workspace);
        cholesky_in_place(a, Default::default(), self.par, stack, Default::default())?;
        Ok(())
    }

    fn lu(&mut self, a: &mut [T], n: usize) -> Result<()> {
        let (a, stack) =
            (MatMut::from_column_major_slice_mut(a, n, n), MemStack::new(&mut self.workspace));
        let [rows, inverse] = &mut self.rows;
        lu_in_place(a, &mut rows[..n], &mut inverse[..n], self.par, stack, Default::default());
        Ok(())
    }

    fn permutation(&self) -> Vec<usize> {
        self.rows[0].clone()
    }

    fn qr(&mut self, a: &mut [T], n: usize) -> Result<()> {
        let (a, stack) =
            (MatMut::from_column_major_slice_mut(a, n, n), MemStack::new(&mut self.workspace));
        qr_in_place(a, self.blocks.subcols_mut(0, n), self.par, stack, Default::default());
        Ok(())
    }

    /// faer divides by its scalars.
    fn tau(&self) -> Vec<T> {
        let blocks = &self.blocks;
        (0..blocks.ncols())
            .map(|j| T::from_f64(1.0).divided(blocks[(j % blocks.nrows(), j)]))
            .collect()
    }

    fn hesv(&mut self, a: &mut [T], b: &mut [T], triangle: Triangle) -> Result<Vec<T>> {
        let (n, stack, par) = (b.len(), MemStack::new(&mut self.workspace), self.par);
        let mut a = match triangle {
            Triangle::Lower => MatMut::from_column_major_slice_mut(a, n, n),
            Triangle::Upper => MatMut::from_row_major_slice_mut(a, n, n),
        };
        let (mut below, [rows, inverse]) = (Diag::zeros(n), &mut self.rows);
        let (rows, inverse) = (&mut rows[..n], &mut inverse[..n]);
        let (_, rows) = lblt::factor::cholesky_in_place(
            a.as_mut(),
            below.as_mut(),
            rows,
            inverse,
            par,
            stack,
            Default::default(),
        );
        let (a, x) = (a.as_ref(), MatMut::from_column_major_slice_mut(b, n, 1));
        let conj = if triangle == Triangle::Upper { Conj::Yes } else { Conj::No };
        lblt::solve::solve_in_place_with_conj(
            a,
            a.diagonal(),
            below.as_ref(),
            conj,
            rows,
            x,
            par,
            stack,
        );
        Ok(b.to_vec())
    }

    fn fit(&mut self, a: &mut [T], b: &mut [T]) -> Result<Vec<T>> {
        let (m, n, stack) = (b.len(), a.len() / b.len(), MemStack::new(&mut self.workspace));
        let mut a = MatMut::from_column_major_slice_mut(a, m, n);
        qr_in_place(a.as_mut(), self.blocks.as_mut(), self.par, stack, Default::default());
        let x = MatMut::from_column_major_slice_mut(b, m, 1);
        solve_lstsq_in_place(
            a.as_ref(),
            self.blocks.as_ref(),
            a.as_ref().subrows(0, n),
            x,
            self.par,
            stack,
        );
        Ok(b[..n].to_vec())
    }
}

/// faer does not tell its choice; this is the test by which its products make it.
fn instruction_set() -> &'static str {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512f") {
        return "AVX-512";
    } else if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        return "AVX2";
    }
    "baseline"
}
