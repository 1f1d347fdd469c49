//! A·P = Q·R, where each step takes the column of which most is left, so that the diagonal of R falls.
//!
//! Made one at a time, as in a small matrix (`unblocked`), those choices put half the work in products with
//! vectors. A large matrix goes in *rounds*. Each learns the order of as many columns as it can from Aᴴ·A
//! (`gram`), and factors those with no pivoting. R then shows whether the order was right, and any steps after
//! a wrong one are undone.

mod gram;
mod unblocked;

use num_traits::Float;
use tilework_dense::{MatrixMut, MatrixRef, Op, Real, Side, Triangle};
use tilework_kernels_cpu::Kernels;
use tilework_models::Routine;

use crate::checks::{self, shape};
use crate::lapack::{Reflectors, clear_outside};
use crate::panel::{Order, for_strips};
use crate::simulation::Stage;
use crate::unit::Unit;
use crate::{
    Description, Element, Engine, Error, Factorisation, Input, Operators, TileRule, transposition,
};

pub(crate) const ROUTINE: Description = Description {
    routine: Routine::QrPivoted,
    purpose: "QR with column pivoting, which reveals the rank",
    input: Input::Any,
    forms: &[],
    matrices: 2.0,
    tiles: TileRule { whole_flops: 16e6, on_gpus: None, on_ranks: None, ..super::TILES },
};

/// A round that takes fewer steps than this is followed by so many single ones, which take about as long.
const FEW_STEPS: usize = 16;

/// Leaves R and the reflectors in `a` as `geqrf` does, and a τ for each of the min(m, n) steps. The first `fixed`
/// columns stay where they are. `order` has a number for each column, which moves with it.
///
/// NaN or infinity is an error that leaves all as it was.
#[inline]
pub fn factor<T: Element>(
    engine: &Engine,
    a: MatrixMut<'_, T>,
    (order, fixed): (&mut [usize], usize),
    tau: &mut [T],
) -> Result<(), Error> {
    checks::size("the pivots", order.len(), a.cols())?;
    checks::size("the scalars", tau.len(), a.rows().min(a.cols()))?;
    (T::routines().pivoted_qr)(engine, a, (order, fixed), tau)
}

pub(crate) fn factor_in_place<T: Element>(
    engine: &Engine,
    mut a: MatrixMut<'_, T>,
    (order, fixed): (&mut [usize], usize),
    tau: &mut [T],
) -> Result<(), Error> {
    let unit = Unit::of(engine.kernels(), (a.view(), None), 0)?.away_from_ends::<T>();
    if tau.is_empty() {
        return Ok(());
    }
    unit.divide_matrix((a.view_mut(), None), false);
    engine.in_stages::<T, _>(Routine::QrPivoted, shape(a.view()), |engine| {
        if a.view().row_stride() == 1 {
            return Rounds { engine, a: a.view_mut(), order, tau }.run(fixed);
        }
        let mut copy = engine.copy_of(a.view())?;
        Rounds { engine, a: copy.view_mut(), order, tau }.run(fixed)?;
        let back =
            || transposition::copy(engine.kernels(), engine.grains(), copy.view(), a.view_mut());
        engine.sharing::<T, _>(4 * copy.as_slice().len(), back)
    })?;
    if unit.is_one() {
        return Ok(());
    }
    let mut r = a.split_rows(tau.len()).0;
    unit.inverse().divide_matrix((r.view_mut(), Some(Triangle::Upper)), false);
    checks::finite("the triangular factor", r.view())
}

/// A factorisation under way, whose columns are contiguous.
struct Rounds<'a, T> {
    engine: &'a Engine,
    a: MatrixMut<'a, T>,
    order: &'a mut [usize],
    tau: &'a mut [T],
}

impl<T: Element> Rounds<'_, T> {
    fn run(mut self, fixed: usize) -> Result<(), Error> {
        /// No matrix of more multiply-adds is small, even if it is one tile.
        const MOST_WORK: usize = 1 << 24;
        /// Up to this order, single steps win whatever the tuned tiles are.
        const CACHED: usize = 256;
        const LONGEST: usize = 2048;
        let ([m, n], count, engine) = (shape(self.a.view()), self.tau.len(), self.engine);
        let mut done = fixed.min(count);
        self.steps_in_order(0, done)?;
        while done < count {
            let ([rows, cols], left) = ([m - done, n - done], count - done);
            let is_cached = rows.max(cols) <= CACHED && !engine.needs_tiles(0);
            let is_small = (is_cached || engine.is_direct(rows.max(cols)))
                && rows * cols * left <= MOST_WORK
                && rows <= LONGEST;
            let made = if is_small { 0 } else { self.round(done)? };
            done += made;
            if made < FEW_STEPS && done < count {
                let end = if is_small { count } else { count.min(done + FEW_STEPS) };
                let Self { a, order, tau, .. } = &mut self;
                let steps =
                    || unblocked::steps(engine.kernels(), a.view_mut(), done..end, (order, tau));
                done =
                    engine.sharing::<T, _>(if is_small { 0 } else { 64 * rows * cols }, steps)?;
            }
        }
        Ok(())
    }

    /// Gives the number of steps that it has made.
    fn round(&mut self, done: usize) -> Result<usize, Error> {
        let ([m, n], engine) = (shape(self.a.view()), self.engine);
        let chosen = gram::pivots(engine, self.a.view().block(done..m, done..n))?;
        // From the columns as they are chosen to the swaps that put them there.
        let (mut at, mut of) = (Vec::from_iter(0..n - done), Vec::from_iter(0..n - done));
        let swaps = Vec::from_iter(chosen.iter().enumerate().map(|(j, &column)| {
            let place = at[column];
            (at[of[j]], of[place]) = (place, of[j]);
            self.order.swap(done + j, done + place);
            place
        }));
        let (kernels, rest) = (engine.kernels::<T>(), self.a.view_mut().split_cols(done).1);
        engine.sharing::<T, _>(8 * m * swaps.len(), || {
            for_strips(rest, 0, (m / 2).next_multiple_of(64).max(256), &|strip, _| {
                kernels.swap_columns(strip, (&swaps, 0), Order::Forwards)
            });
        })?;
        let end = done + swaps.len();
        self.steps_in_order(done, end)?;
        let good = done + greedy_steps(kernels, self.a.view().block(done..m, done..n), swaps.len());
        if good < end {
            let mut rest = self.a.view_mut().block(good..m, good..n);
            let vectors = engine.copy_of(rest.view().block(0..m - good, 0..end - good))?;
            clear_outside(Triangle::Upper, rest.view_mut().split_cols(end - good).0);
            let q = Reflectors { vectors: vectors.view(), tau: &self.tau[good..end] };
            q.apply(engine, Side::Left, Op::NONE, rest)?;
        }
        Ok(good - done)
    }

    /// Makes these steps with the columns as they stand.
    fn steps_in_order(&mut self, first: usize, end: usize) -> Result<(), Error> {
        if first == end {
            return Ok(());
        }
        let (panel, rest) =
            self.a.view_mut().split_rows(first).1.split_cols(first).1.split_cols(end - first);
        let qr = Factorisation::unchecked(
            self.engine.for_shape(shape(panel.view())).into_owned(),
            &super::FORM,
            panel,
        )?;
        self.tau[first..end]
            .iter_mut()
            .zip(qr.factors().each_scalar())
            .for_each(|(to, tau)| *to = tau);
        qr.factors().apply(Operators::OWN.adjoint(), rest)
    }
}

/// How many of the first `count` steps in `a` took the longest column, as nearly as LAPACK's updated lengths tell
/// that. What was left of a column at step j is now its entries of R from row j on, and all below those.
fn greedy_steps<T: Element>(kernels: &dyn Kernels<T>, a: MatrixRef<'_, T>, count: usize) -> usize {
    let Some(first) = (count > 0).then(|| a[(0, 0)].modulus().widen()) else { return 0 };
    let (scale, margin) = (Unit::near(first), 1.0 + T::Real::epsilon().widen().sqrt());
    let square = |x: T| {
        scale.divide(x.re().widen()).powi(2)
            + if T::IS_COMPLEX { scale.divide(x.im().widen()).powi(2) } else { 0.0 }
    };
    let bounds = Vec::from_iter((0..count).map(|j| margin * square(a[(j, j)])));
    let mut good = count;
    for j in 1..a.cols() {
        let column = a.column(j).expect("the columns are contiguous");
        let (above, below) =
            if j < count { (&column[..j], &column[j..=j]) } else { column.split_at(count) };
        let mut left = square(T::from_real(kernels.norm(below)));
        // A block of steps is sound if all that was left at its start is within the bound of each.
        for (block, (entries, bounds)) in above.chunks(8).zip(bounds.chunks(8)).enumerate().rev() {
            let start = left;
            left += entries.iter().map(|&x| square(x)).sum::<f64>();
            if bounds.iter().fold(false, |is_in_doubt, &bound| is_in_doubt | (left > bound)) {
                let mut left = start;
                for (i, (&x, &bound)) in entries.iter().zip(bounds).enumerate().rev() {
                    left += square(x);
                    good = if left > bound { good.min(8 * block + i) } else { good };
                }
            }
        }
    }
    good
}

/// The stages of a call whose first round finds every pivot.
pub(crate) fn stages<T: Element>(shape: [usize; 2], tile_size: usize) -> Vec<Stage> {
    let mut stages = Vec::from(gram::stages::<T>(shape));
    stages.push(Stage::factorisation::<T>(&super::FORM, shape, tile_size));
    stages
}

#[cfg(test)]
mod tests {
    use tilework_dense::Matrix;
    use tilework_kernels_cpu::KernelChoice;

    #[test]
    fn a_step_that_passes_over_a_longer_column_is_found() {
        let steps = |last: f64| {
            let r = Matrix::from_rows(&[
                [9.0, 1.0, 1.0, 1.0],
                [7.0, 5.0, 1.0, 3.0],
                [7.0, 7.0, 4.5, 0.0],
                [7.0, 7.0, 7.0, last],
            ]);
            super::greedy_steps(KernelChoice::best().kernels(), r.view(), 3)
        };
        assert_eq!([4.0, 4.1, 8.5].map(steps), [3, 1, 0]);
    }
}
