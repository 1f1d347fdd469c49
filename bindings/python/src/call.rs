//! One routine on each matrix of a stack, with the interpreter released.

use std::marker::PhantomData;

use numpy::{PyArrayDyn, PyUntypedArrayMethods};
use pyo3::prelude::*;
use tilework::lapack::{self, Engine, Job};
use tilework::{Error, MatrixMut, MatrixRef, Routine};

use crate::errors::{exception, invalid, plain};
use crate::stack::{Entry, Stack};
use crate::views;

/// The most that `numpy`, the crate, can view.
const MOST_DIMENSIONS: usize = 32;
/// Small matrices go to a core in groups of this many operations, each counting at least `LEAST_FLOPS`.
const GROUP_FLOPS: f64 = 1e5;
const LEAST_FLOPS: f64 = 500.0;

/// Workers, with the settings and the tuning that there were when it was made.
#[pyclass(frozen, module = "tilework._native")]
pub struct Context(pub tilework::Context);

#[pymethods]
impl Context {
    #[new]
    fn new() -> PyResult<Self> {
        tilework::Context::builder().build().map(Self).map_err(plain)
    }
}

pub struct Call<'a, 'py, T> {
    py: Python<'py>,
    context: &'a tilework::Context,
    routine: Routine,
    stack: &'a [usize],
    pub shape: [usize; 2],
    entry: PhantomData<T>,
}

impl<'a, 'py, T: Entry> Call<'a, 'py, T> {
    /// It runs by the plan that `routine` has for the matrices of `a`.
    pub fn new(context: &'a Context, routine: Routine, a: &'a Stack<'py>) -> PyResult<Self> {
        match a.shape().split_last_chunk() {
            Some((stack, &shape)) if a.ndim() <= MOST_DIMENSIONS => Ok(Self {
                py: a.py(),
                context: &context.0,
                routine,
                stack,
                shape,
                entry: PhantomData,
            }),
            _ => Err(invalid(format!(
                "an array has {} dimensions, and must have 2 to {MOST_DIMENSIONS}",
                a.ndim()
            ))),
        }
    }

    pub fn count(&self) -> usize {
        self.stack.iter().product()
    }

    pub fn read<'b>(&self, a: &'b Stack<'py>) -> PyResult<Vec<MatrixRef<'b, T>>> {
        views::matrices(self.matching(a)?)
    }

    pub fn write<'b>(&self, a: &'b Stack<'py>) -> PyResult<Vec<MatrixMut<'b, T>>> {
        views::matrices_mut(self.matching(a)?)
    }

    fn matching<'b>(&self, a: &'b Stack<'py>) -> PyResult<&'b Bound<'py, PyArrayDyn<T>>> {
        if a.shape().split_last_chunk::<2>().is_none_or(|(stack, _)| stack != self.stack) {
            return Err(invalid(format!(
                "the shape {:?} is not a stack of {:?} matrices",
                a.shape(),
                self.stack
            )));
        }
        Ok(a.cast()?)
    }

    /// Gives each problem's result, or raises for the first that fails.
    pub fn each<P: Send, R: Send>(
        &self,
        problems: impl IntoIterator<Item = P> + Send,
        solve: impl Fn(&Engine, P) -> Result<R, Error> + Sync,
    ) -> PyResult<Vec<R>> {
        let Self { context, routine, shape: [m, n], .. } = *self;
        let flops = routine.flops(T::PRECISION, Routine::square_order(m, n)).max(LEAST_FLOPS);
        let size = (GROUP_FLOPS / flops).ceil() as usize;
        let run = |engine: &Engine, (first, group): (usize, Vec<P>)| -> Result<Vec<R>, _> {
            let numbered = (first..).zip(group);
            numbered
                .map(|(k, problem)| solve(engine, problem).map_err(|error| (k, error)))
                .collect()
        };
        let outcomes = self.py.detach(|| {
            let engine = lapack::engine(context, routine, T::PRECISION, [m, n])?;
            let (mut problems, mut jobs) = (problems.into_iter().peekable(), Vec::new());
            while problems.peek().is_some() {
                let problem = (jobs.len() * size, problems.by_ref().take(size).collect());
                jobs.push(Job { engine: &engine, flops: flops * size as f64, problem });
            }
            if jobs.len() <= 1 {
                return Ok(jobs.into_iter().map(|job| run(&engine, job.problem)).collect());
            }
            lapack::batch(&engine, jobs, |engine, group| run(&engine, group))
        });
        let groups: Result<Vec<_>, _> = outcomes.map_err(plain)?.into_iter().collect();
        let groups = groups.map_err(|(k, error)| exception(error, self.position(k)))?;
        Ok(groups.into_iter().flatten().collect())
    }

    fn position(&self, k: usize) -> Vec<usize> {
        let index =
            |axis: usize| k / self.stack[axis + 1..].iter().product::<usize>() % self.stack[axis];
        (0..self.stack.len()).map(index).collect()
    }
}
