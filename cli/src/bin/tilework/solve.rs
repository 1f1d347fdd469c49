//! `tilework solve`: all of A is in this process.

use std::time::Instant;

use tilework::{Context, LeastSquares, Matrix, MatrixRef, Routine};
use tilework_cli::Failure;
use tilework_cli::memory::{self, Budget};
use tilework_cli::report::Report;
use tilework_cli::solve::{
    self, Coefficients, Entry, Fault, Fit, Input, Keeper, Options, Solution, symmetry,
};
use tilework_dense::Cyclic;
use tilework_formats::Bytes;
use tilework_testing::{norm_1, product};

pub fn run(options: &Options) -> Result<Report, Failure> {
    solve::run(&Here(&Context::builder().build()?), options, Budget::available())
}

struct Here<'a>(&'a Context);

struct Whole<'a, T> {
    context: &'a Context,
    a: Matrix<T>,
}

impl<'a> Keeper for Here<'a> {
    type Kept<T: Entry> = Whole<'a, T>;

    fn share(&self, _: Input, _: Routine) -> Result<[Cyclic; 2], Failure> {
        Ok([Cyclic::ALL; 2])
    }

    fn keep<T: Entry>(&self, a: Matrix<T>, _: (usize, usize)) -> Result<Whole<'a, T>, Fault> {
        Ok(Whole { context: self.0, a })
    }

    fn writes(&self) -> bool {
        true
    }
}

impl<T: Entry> Coefficients<T> for Whole<'_, T> {
    fn shape(&self) -> (usize, usize) {
        (self.a.rows(), self.a.cols())
    }

    fn times(&self, x: MatrixRef<'_, T>) -> Result<Matrix<T>, Fault> {
        Ok(product(self.a.view(), x))
    }

    fn after(&self, y: MatrixRef<'_, T>) -> Result<Matrix<T>, Fault> {
        Ok(product(y, self.a.view()))
    }

    fn norm_1(&self) -> Result<f64, Fault> {
        Ok(norm_1(self.a.view()))
    }

    fn row_sizes(&self) -> Result<Vec<f64>, Fault> {
        let mut sizes = vec![0.0; self.a.rows()];
        for column in self.a.as_slice().chunks(self.a.rows().max(1)) {
            sizes.iter_mut().zip(column).for_each(|(size, x)| *size += x.modulus());
        }
        Ok(sizes)
    }

    fn asymmetry(&self) -> Result<Option<String>, Fault> {
        let diagonal = Vec::from_iter((0..self.a.rows()).map(|i| self.a[(i, i)]));
        Ok(symmetry::fault(&diagonal, 0, [self.a.view(); 2]))
    }

    fn more_for_least_squares(&self, right_sides: usize) -> Bytes {
        memory::more_for_least_squares::<T>(self.a.rows(), self.a.cols(), right_sides)
    }

    fn solve(&self, routine: Routine, b: &Matrix<T>) -> Result<Solution<T>, Fault> {
        let Self { context, a } = self;
        if routine == Routine::Qr {
            let start = Instant::now();
            return Ok(fitted(context.least_squares(a, b)?, start));
        }
        let (copy, start) = (Matrix::try_from_view(a.view())?, Instant::now());
        match routine {
            Routine::Cholesky => {
                let factor = context.cholesky(copy)?;
                let solution =
                    Solution::refined(
                        (self, b),
                        routine,
                        start,
                        |b| Ok(factor.solve_in_place(b)?),
                    )?;
                Ok(Solution {
                    rcond: factor.rcond()?,
                    log_abs_det: Some(factor.log_det()),
                    ..solution
                })
            }
            _ => {
                let factor = context.lu(copy)?;
                let solution =
                    Solution::refined(
                        (self, b),
                        routine,
                        start,
                        |b| Ok(factor.solve_in_place(b)?),
                    )?;
                let log_abs_det = Some(factor.determinant()?.log_abs());
                Ok(Solution { rcond: factor.rcond()?, log_abs_det, ..solution })
            }
        }
    }

    fn describe(&self, routine: Routine, report: &mut Report) {
        let order = Routine::square_order(self.a.rows(), self.a.cols());
        report.field("nb", self.context.plan(routine, T::PRECISION, order).plan.tile_size);
    }
}

fn fitted<T: Entry>(fit: LeastSquares<T>, start: Instant) -> Solution<T> {
    let residual_norm = fit.residual_norms().iter().copied().fold(0.0, f64::max);
    let (rcond, rank, log_abs_det) = (fit.rcond(), fit.rank(), fit.log_abs_det());
    let solution = Solution::new(fit.into_solution(), Routine::Qr, start);
    Solution { rcond, log_abs_det, fit: Some(Fit { rank, residual_norm }), ..solution }
}
