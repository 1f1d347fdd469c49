//! `tilework solve`: all of A is in this process.

use std::time::Instant;

use tilework::{Context, LeastSquares, Matrix, MatrixRef, Op, Routine, internal};
use tilework_cli::Failure;
use tilework_cli::memory::{self, Budget};
use tilework_cli::report::Report;
use tilework_cli::solve::{
    self, Coefficients, Entry, Fault, Fit, Input, Keeper, Model, Options, Solution, symmetry,
};
use tilework_dense::Cyclic;
use tilework_formats::Bytes;
use tilework_linalg::{Form, Symmetry, least_squares};
use tilework_models::square_order;
use tilework_testing::{norm_1, product};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    model: Model,
}

pub fn run(Arguments { options, model }: &Arguments) -> Result<Report, Failure> {
    options.check_output(Context::builder())?;
    model.run(options).unwrap_or_else(|| {
        solve::run(&Here(&Context::builder().build()?), options, Budget::available())
    })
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

    fn asymmetry(&self, symmetry: Symmetry) -> Result<Option<String>, Fault> {
        let diagonal = Vec::from_iter((0..self.a.rows()).map(|i| self.a[(i, i)]));
        Ok(symmetry::fault((symmetry, &diagonal), 0, [self.a.view(); 2]))
    }

    fn more_for_least_squares(&self, right_sides: usize) -> Bytes {
        memory::more_for_least_squares::<T>(self.a.rows(), self.a.cols(), right_sides)
    }

    fn solve(&self, form: &'static Form, b: &Matrix<T>) -> Result<Solution<T>, Fault> {
        let (copy, start) = (Matrix::try_from_view(self.a.view())?, Instant::now());
        let factor = internal::factor(self.context, form, copy)?;
        let solve = |b: &mut Matrix<T>| Ok(factor.solve(Op::NONE, b.view_mut())?);
        let solution = Solution::refined((self, b), form.routine, start, solve)?;
        let log_abs_det = Some(factor.factors().determinant::<T>()?.log_abs());
        Ok(Solution {
            rcond: factor.rcond()?,
            log_abs_det,
            inertia: factor.factors().inertia(),
            ..solution
        })
    }

    fn least_squares(&self, b: &Matrix<T>) -> Result<Solution<T>, Fault> {
        let start = Instant::now();
        Ok(fitted(self.context.least_squares(&self.a, b)?, start))
    }

    fn describe(&self, routine: Routine, report: &mut Report) {
        let order = square_order([self.a.rows(), self.a.cols()]);
        report.field("nb", self.context.plan(routine, T::PRECISION, order).plan.tile_size);
    }
}

fn fitted<T: Entry>(fit: LeastSquares<T>, start: Instant) -> Solution<T> {
    let residual_norm = fit.residual_norms().iter().copied().fold(0.0, f64::max);
    let (rcond, rank, log_abs_det) = (fit.rcond(), fit.rank(), least_squares::log_abs_det(&fit));
    let solution = Solution::new(fit.into_solution(), Routine::Qr, start);
    Solution { rcond, log_abs_det, fit: Some(Fit { rank, residual_norm }), ..solution }
}
