//! The operands of the calls that are timed.

use std::time::Instant;

use tilework_dense::{Matrix, Op, c32, c64};
use tilework_linalg::{Description, Element, Engine, Factorisation, Input, blas};
use tilework_models::{Dimensions, Precision, Routine};

use crate::TuneError;

/// Calls of one routine in one precision, on generated operands. Their making is not timed.
pub(crate) trait Workload {
    /// The seconds of one factorisation, or of one solve.
    fn time(&mut self, size: Dimensions, engine: &Engine) -> Result<f64, TuneError>;

    /// The seconds of one product, of `[m, k]` by `[k, n]` entries.
    fn time_product(&mut self, m_n_k: [usize; 3], engine: &Engine) -> Result<f64, TuneError>;
}

impl dyn Workload {
    pub fn new(routine: Routine, precision: Precision) -> Result<Box<Self>, TuneError> {
        match precision {
            Precision::F32 => Ok(Box::new(Problem::<f32>::empty(routine))),
            Precision::F64 => Ok(Box::new(Problem::<f64>::empty(routine))),
            Precision::C32 => Ok(Box::new(Problem::<c32>::empty(routine))),
            Precision::C64 => Ok(Box::new(Problem::<c64>::empty(routine))),
            _ => Err(TuneError::Unsupported(routine, precision)),
        }
    }
}

/// A Toeplitz matrix, which is refilled at the speed of a copy. It has the first row and column of the
/// routine's test matrix, and so is of the same class.
struct Problem<T> {
    routine: Routine,
    a: Matrix<T>,
    /// From the top right corner to the bottom left one.
    diagonals: Vec<T>,
    /// Those of a copy, once a solve has needed them.
    factors: Option<Factorisation<Matrix<T>>>,
    /// The right-hand sides, or the result of a product.
    b: Matrix<T>,
}

impl<T: Element> Problem<T> {
    fn empty(routine: Routine) -> Self {
        let [a, b] = [(); 2].map(|()| Matrix::zeros(0, 0));
        Self { routine, a, diagonals: Vec::new(), factors: None, b }
    }

    /// Tells whether the matrix is new.
    fn resize(&mut self, [m, n]: [usize; 2]) -> Result<bool, TuneError> {
        let is_new = [self.a.rows(), self.a.cols()] != [m, n];
        if is_new {
            // Only one matrix is held at a time.
            *self = Self::empty(self.routine);
            self.a = Matrix::try_zeros(m, n)?;
            let entry = |i, j| Description::of(self.routine).test_entry(n, i, j);
            self.diagonals =
                (1..n).rev().map(|j| entry(0, j)).chain((0..m).map(|i| entry(i, 0))).collect();
        }
        Ok(is_new)
    }

    fn refill(&mut self, is_triangle: bool) {
        let [m, n] = [self.a.rows(), self.a.cols()];
        for (j, column) in self.a.as_mut_slice().chunks_exact_mut(m).enumerate() {
            let top = if is_triangle { j } else { 0 };
            column[top..].copy_from_slice(&self.diagonals[n - 1 - j..][top..m]);
        }
    }

    fn refill_b(&mut self, [rows, cols]: [usize; 2]) -> Result<(), TuneError> {
        if [self.b.rows(), self.b.cols()] != [rows, cols] {
            self.b = Matrix::try_zeros(rows, cols)?;
        }
        self.b.as_mut_slice().fill(T::one());
        Ok(())
    }
}

impl<T: Element> Workload for Problem<T> {
    fn time(&mut self, size: Dimensions, engine: &Engine) -> Result<f64, TuneError> {
        let description = Description::of(self.routine);
        self.resize(size.shape())?;
        if !size.is_solve() {
            self.refill(description.input <= Input::Hermitian);
            let start = Instant::now();
            description.decompose(engine.clone(), self.a.view_mut())?;
            return Ok(start.elapsed().as_secs_f64());
        }
        self.refill_b([size.rows, size.vectors])?;
        let factors = match self.factors.take() {
            Some(factors) => factors,
            None => {
                self.refill(false);
                Factorisation::new(
                    engine.clone(),
                    description.form(),
                    Matrix::try_from_view(self.a.view())?,
                )?
            }
        };
        let (factors, start) = (self.factors.insert(factors).factors(), Instant::now());
        factors.on(engine).solve(Op::NONE, self.b.view_mut())?;
        Ok(start.elapsed().as_secs_f64())
    }

    fn time_product(&mut self, [m, n, k]: [usize; 3], engine: &Engine) -> Result<f64, TuneError> {
        if self.resize([m + n, k])? {
            self.refill(false);
        }
        self.refill_b([m, n])?;
        let [left, right] = [0..m, m..m + n].map(|rows| self.a.view().block(rows, 0..k));
        let (operands, start) = ([(left, Op::NONE), (right, Op::TRANSPOSE)], Instant::now());
        blas::gemm(engine, [-T::one(), T::one()], operands, self.b.view_mut())?;
        Ok(start.elapsed().as_secs_f64())
    }
}
