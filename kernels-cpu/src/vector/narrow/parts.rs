//! A pass down long columns, in parts that other cores may take.

use std::ops::Range;

use crate::kernels::Join;
use crate::vector::columns::Columns;
use crate::vector::simd::MOST_LANES;

/// A part starts on a vector of any kernel set.
const STEP: usize = 64;
const _: () = assert!(STEP.is_multiple_of(MOST_LANES));

/// The passes over the columns of one matrix. They are cut at the same rows every time, so that each core
/// keeps its part in cache, and the sums do not depend on who takes which.
#[derive(Clone, Copy)]
pub struct Parts {
    join: Join,
    rows: usize,
    most: usize,
}

impl Parts {
    #[inline]
    pub fn new<T>(join: Join, rows: usize) -> Self {
        /// A pass over eight columns of half as many bytes takes longer than handing it over.
        const MOST_BYTES: usize = 16 << 10;
        Self { join, rows, most: MOST_BYTES / size_of::<T>() }
    }

    /// Gives `pass` the rows from `top` on, which is one of the first few, and merges its results in order.
    #[inline]
    pub fn run<R: Send>(
        self,
        top: usize,
        pass: &(impl Fn(Range<usize>) -> R + Sync),
        merge: fn(R, R) -> R,
    ) -> R {
        if self.rows <= self.most {
            pass(top..self.rows)
        } else {
            self.halves(top, 0..self.rows, pass, merge)
        }
    }

    fn halves<R: Send>(
        self,
        top: usize,
        Range { start, end }: Range<usize>,
        pass: &(dyn Fn(Range<usize>) -> R + Sync),
        merge: fn(R, R) -> R,
    ) -> R {
        if end - start <= self.most {
            return pass(top.max(start)..end);
        }
        let (cut, mut upper, mut lower) = (((start + end) / 2).next_multiple_of(STEP), None, None);
        (self.join)(&mut || upper = Some(self.halves(top, start..cut, pass, merge)), &mut || {
            lower = Some(self.halves(top, cut..end, pass, merge))
        });
        upper.zip(lower).map(|(upper, lower)| merge(upper, lower)).expect("a join runs both")
    }
}

/// Addresses that several threads follow, each to its own rows.
#[derive(Clone, Copy)]
pub struct Shared<T>(pub Columns<T>);

// SAFETY: an address gives no access without `unsafe`, and whoever follows one answers for that.
unsafe impl<T> Sync for Shared<T> {}

impl<T: Copy> Shared<T> {
    /// Unlike the field, it makes a closure borrow the whole.
    #[inline(always)]
    pub fn get(&self) -> Columns<T> {
        self.0
    }
}
