//! A generated matrix, factored again and again.

use std::time::Instant;

use tilework::{Context, Element, Error, Matrix, Routine, internal};
use tilework_linalg::{Description, Factorisation, Form};

pub struct Workload<T> {
    form: &'static Form,
    a: Matrix<T>,
    /// The latest factorisation, whose matrix the next one takes.
    latest: Option<Factorisation<Matrix<T>>>,
}

impl<T: Element> Workload<T> {
    pub fn new(routine: Routine, n: usize) -> Result<Self, Error> {
        let description = Description::of(routine);
        Ok(Self { form: description.form(), a: description.test_matrix(n)?, latest: None })
    }

    /// The seconds of one factorisation, the refill not counted.
    pub fn time(&mut self, context: &Context) -> Result<f64, Error> {
        let mut copy = match self.latest.take() {
            Some(latest) => latest.into_inner(),
            None => Matrix::try_zeros(self.a.rows(), self.a.cols())?,
        };
        copy.as_mut_slice().copy_from_slice(self.a.as_slice());
        let start = Instant::now();
        self.latest = Some(internal::factor(context, self.form, copy)?);
        Ok(start.elapsed().as_secs_f64())
    }

    /// LAPACK's scaled residual of the latest factorisation.
    pub fn residual(&self) -> f64 {
        self.latest.as_ref().map_or(f64::NAN, |latest| latest.factors().residual(self.a.view()))
    }
}
