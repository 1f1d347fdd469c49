//! One routine on each matrix of a stack, with the interpreter released.

use std::marker::PhantomData;

use numpy::{Element, PyArrayDyn, PyUntypedArrayMethods};
use pyo3::prelude::*;
use tilework::internal;
use tilework::{Error, MatrixMut, MatrixRef, Routine};
use tilework_dense::memory::check_room;
use tilework_linalg::lapack::Engines;
use tilework_linalg::{Engine, Job, batch};
use tilework_models::square_order;
use tilework_runtime::interrupt::checkpoint;

use crate::errors::{exception, invalid, plain};
use crate::signals::detached;
use crate::stack::{Entry, Stack};
use crate::views;

/// The matrices that are handed out at once, which bounds the memory that describes them.
const WAVE: usize = 1 << 12;
/// Small matrices go to a core in groups of this many operations, each counting at least `LEAST_FLOPS`.
const GROUP_FLOPS: f64 = 1e5;
const LEAST_FLOPS: f64 = 500.0;

/// Workers, with the settings and the tuning that there were when it was made.
#[pyclass(frozen, module = "tilework._native")]
pub struct Context(pub tilework::Context);

#[pymethods]
impl Context {
    #[new]
    #[pyo3(signature = (threads = None))]
    fn new(threads: Option<usize>) -> PyResult<Self> {
        let builder =
            threads.into_iter().fold(tilework::Context::builder(), |it, count| it.threads(count));
        builder.build().map(Self).map_err(plain)
    }

    #[getter]
    fn threads(&self) -> usize {
        self.0.runtime().workers()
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
            Some((stack, &shape)) => Ok(Self {
                py: a.py(),
                context: &context.0,
                routine,
                stack,
                shape,
                entry: PhantomData,
            }),
            _ => Err(invalid(format!(
                "an array has {} dimensions, and must have 2 or more",
                a.ndim()
            ))),
        }
    }

    pub fn read<'b, U: Element + Copy + 'b>(
        &self,
        a: &'b Stack<'py>,
    ) -> PyResult<impl Iterator<Item = MatrixRef<'b, U>> + Send + use<'b, T, U>> {
        views::matrices(self.matching(a)?)
    }

    pub fn write<'b, U: Element + Copy + 'b>(
        &self,
        a: &'b Stack<'py>,
    ) -> PyResult<impl Iterator<Item = MatrixMut<'b, U>> + Send + use<'b, T, U>> {
        views::matrices_mut(self.matching(a)?)
    }

    fn matching<'b, U: Element>(
        &self,
        a: &'b Stack<'py>,
    ) -> PyResult<&'b Bound<'py, PyArrayDyn<U>>> {
        if a.shape().split_last_chunk::<2>().is_none_or(|(stack, _)| stack != self.stack) {
            return Err(invalid(format!(
                "the shape {:?} is not a stack of {:?} matrices",
                a.shape(),
                self.stack
            )));
        }
        Ok(a.cast()?)
    }

    /// Solves each problem, or raises for the first that fails.
    pub fn each<P: Send>(
        &self,
        problems: impl Iterator<Item = P> + Send,
        solve: impl Fn(&Engine, P) -> Result<(), Error> + Sync,
    ) -> PyResult<()> {
        let Self { context, routine, shape: [m, n], .. } = *self;
        let flops = routine.flops(T::PRECISION, square_order([m, n])).max(LEAST_FLOPS);
        let (count, size) = (self.stack.iter().product(), (GROUP_FLOPS / flops).ceil() as usize);
        let run = |engine: &Engine, group: Vec<(usize, P)>| {
            checkpoint();
            let mut group = group.into_iter();
            group.find_map(|(k, problem)| solve(engine, problem).err().map(|error| (k, error)))
        };
        let failure = detached(self.py, || {
            let engine = internal::engine(context, routine, T::PRECISION, [m, n])?;
            let mut problems = problems.enumerate();
            if count <= size {
                return Ok(run(&engine, problems.collect()));
            }
            for first in (0..count).step_by(WAVE) {
                let wave = WAVE.min(count - first);
                check_room(2 * wave * size_of::<(usize, P)>())?;
                let job = |start: usize| Job {
                    engine: &engine,
                    flops: flops * size as f64,
                    problem: Vec::from_iter(problems.by_ref().take(size.min(wave - start))),
                };
                let jobs = (0..wave).step_by(size).map(job).collect();
                let failures = batch(&engine, jobs, |engine, group| run(&engine, group))?;
                if let Some(failure) = failures.into_iter().flatten().next() {
                    return Ok(Some(failure));
                }
            }
            Ok(None)
        });
        failure?
            .map_err(plain)?
            .map_or(Ok(()), |(k, error)| Err(exception(error, self.position(k))))
    }

    /// The same for work that may take another routine. A single matrix gets that one's own plan.
    pub fn each_with_engines<P: Send>(
        &self,
        problems: impl Iterator<Item = P> + Send,
        solve: impl Fn(&Engine, Engines<'_>, P) -> Result<(), Error> + Sync,
    ) -> PyResult<()> {
        let (&Self { context, routine, shape, .. }, is_single) = (self, self.stack.is_empty());
        self.each(problems, |engine, problem| {
            let engines = |other| match is_single && other != routine {
                true => internal::engine(context, other, T::PRECISION, shape),
                false => Ok(engine.clone()),
            };
            solve(engine, &engines, problem)
        })
    }

    pub fn position(&self, k: usize) -> Vec<usize> {
        let index =
            |axis: usize| k / self.stack[axis + 1..].iter().product::<usize>() % self.stack[axis];
        (0..self.stack.len()).map(index).collect()
    }
}
