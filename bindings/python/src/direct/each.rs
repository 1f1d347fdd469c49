//! One routine on each matrix of a stack, into new arrays.

use std::ops::Range;

use pyo3::prelude::*;
use tilework::{Layout, MatrixMut, Routine, internal};
use tilework_linalg::lapack::Engines;
use tilework_linalg::{Engine, Job, batch};
use tilework_models::square_order;
use tilework_runtime::interrupt::checkpoint;

use crate::call::Context;
use crate::signals::detached;
use crate::stack::Entry;

/// Less work than this keeps the interpreter, and is not shared. It is also the least of one job.
const BRIEF_FLOPS: f64 = 1e5;
/// What any matrix costs, in operations.
const LEAST_FLOPS: f64 = 1e3;
/// The most jobs of a stack.
const JOBS: usize = 1 << 10;

/// The entries of the results: `N` of the matrices' type, and one that is real.
pub struct Outputs<'a, T: Entry, const N: usize> {
    pub own: [&'a mut [T]; N],
    pub real: &'a mut [T::Real],
}

impl<'a, T: Entry, const N: usize> Outputs<'a, T, N> {
    pub fn of(own: [&'a mut [T]; N]) -> Self {
        Self { own, real: &mut [] }
    }

    /// Takes off those of the first `count` matrices, if each has so many entries.
    #[inline]
    fn take(&mut self, (own, real): ([usize; N], usize), count: usize) -> Self {
        const FITS: &str = "each matrix has its part";
        Self {
            own: std::array::from_fn(|i| self.own[i].split_off_mut(..own[i] * count).expect(FITS)),
            real: self.real.split_off_mut(..real * count).expect(FITS),
        }
    }
}

/// A call on so many matrices of one shape.
pub struct Each<'a> {
    pub context: &'a Context,
    pub routine: Routine,
    pub shape: [usize; 2],
    pub count: usize,
    /// The right-hand sides of each.
    pub vectors: usize,
}

impl Each<'_> {
    /// Gives `work` each matrix's number, and its part of the outputs. It gives nothing if `work` ever does.
    #[inline]
    pub fn run<T: Entry, const N: usize>(
        self,
        py: Python<'_>,
        mut outputs: Outputs<'_, T, N>,
        work: impl Fn(&Engine, Engines<'_>, usize, Outputs<'_, T, N>) -> Option<()> + Sync,
    ) -> PyResult<Option<()>> {
        let Self { context: Context(context), routine, shape: shape @ [m, n], count, vectors } =
            self;
        let order = if m == n { n } else { square_order(shape) };
        let flops = routine.flops(T::PRECISION, order) + 2.0 * (m * n) as f64 * vectors as f64;
        let lens = (outputs.own.each_ref().map(|it| it.len() / count), outputs.real.len() / count);
        let some = |engine: &Engine, (numbers, mut outputs): (Range<usize>, Outputs<'_, T, N>)| {
            let engines = |other| match count == 1 && other != routine {
                true => internal::engine(context, other, T::PRECISION, shape),
                false => Ok(engine.clone()),
            };
            numbers.into_iter().try_for_each(|k| work(engine, &engines, k, outputs.take(lens, 1)))
        };
        let engine = || internal::lent_engine(context, routine, T::PRECISION, shape).ok();
        let least = (BRIEF_FLOPS / (flops + LEAST_FLOPS)) as usize;
        if count <= least {
            return Ok(engine().and_then(|engine| some(&engine, (0..count, outputs))));
        }
        detached(py, || {
            let (engine, size) = (&*engine()?, count.div_ceil(JOBS).max(least));
            if count == 1 {
                return some(engine, (0..1, outputs));
            }
            let jobs = (0..count).step_by(size).map(|first| {
                let numbers = first..count.min(first + size);
                let (flops, own) =
                    ((flops + LEAST_FLOPS) * size as f64, outputs.take(lens, numbers.len()));
                Job { engine, flops, problem: (numbers, own) }
            });
            let outcomes = batch(engine, jobs.collect(), |engine, problem| {
                checkpoint();
                some(&engine, problem)
            });
            outcomes.ok()?.into_iter().collect()
        })
    }
}

/// One matrix of a result.
#[inline]
pub fn matrix<T>(
    entries: &mut [T],
    [rows, cols]: [usize; 2],
    is_by_columns: bool,
) -> MatrixMut<'_, T>
where
    T: Copy,
{
    let layout = if is_by_columns || cols == 1 { Layout::column_major } else { Layout::row_major };
    MatrixMut::new(entries, layout(rows, cols)).expect("the result has this shape")
}
