//! Arrays of the caller's integers. Their size is a value here, so that each routine is compiled once for both.

use tilework::Error;
use tilework_linalg::Short;

use crate::Int;
use crate::arguments::Array;
use crate::stop::{Outcome, Stop};

/// An argument such as `ipiv`, `rank` or `iwork`.
pub enum Integers<'a> {
    Bits32(Array<'a, i32>),
    Bits64(Array<'a, i64>),
}

/// One whose length is known, to be written.
pub enum IntegersMut<'a> {
    Bits32(&'a mut [i32]),
    Bits64(&'a mut [i64]),
}

/// The same expression for both sizes.
macro_rules! either {
    ($value:expr, $name:ident => $body:expr) => {
        match $value {
            Self::Bits32($name) => $body,
            Self::Bits64($name) => $body,
        }
    };
}

impl<'a> From<Array<'a, i32>> for Integers<'a> {
    fn from(array: Array<'a, i32>) -> Self {
        Self::Bits32(array)
    }
}

impl<'a> From<Array<'a, i64>> for Integers<'a> {
    fn from(array: Array<'a, i64>) -> Self {
        Self::Bits64(array)
    }
}

impl<'a> Integers<'a> {
    #[inline(always)]
    pub fn output(self, len: usize) -> Result<IntegersMut<'a>, Stop> {
        match self {
            Self::Bits32(array) => array.output(len).map(IntegersMut::Bits32),
            Self::Bits64(array) => array.output(len).map(IntegersMut::Bits64),
        }
    }

    /// Room for pivots. Until they are set they swap nothing, so that a failure leaves valid ones.
    #[inline(always)]
    pub fn pivots(self, count: usize) -> Result<IntegersMut<'a>, Stop> {
        let mut pivots = self.output(count)?;
        pivots.assign(1..);
        Ok(pivots)
    }

    /// Lists the first `count` pivots of a matrix of order `n`, counted from 0. Any others swap nothing.
    #[inline(always)]
    pub fn swaps(self, count: usize, n: usize, swaps: &mut Short<usize>) -> Outcome {
        *swaps = Short::from_elem(0, n);
        let (given, others) = swaps.split_at_mut(count);
        let mut is_outside = false;
        let mut list = |swap: &mut usize, pivot: Int| {
            let row = usize::try_from(pivot).unwrap_or(0).wrapping_sub(1);
            (*swap, is_outside) = (row, is_outside | (row >= n));
        };
        either!(&self, array => {
            given.iter_mut().zip(array.read(count)?).for_each(|(swap, &pivot)| list(swap, widened(pivot)));
        });
        others.iter_mut().zip(count..).for_each(|(swap, row)| *swap = row);
        if is_outside { Err(self.refusal()) } else { Ok(()) }
    }

    /// Gives `solve` the pivots of `sytrf`, which it checks. Those of a square matrix in memory fit 32 bits.
    #[inline(always)]
    pub fn with_signed(self, n: usize, solve: impl FnOnce(&[i32]) -> Result<(), Error>) -> Outcome {
        let narrowed: Short<i32>;
        let pivots = match &self {
            Self::Bits32(array) => array.read(n)?,
            Self::Bits64(array) => {
                let pivots = array.read(n)?.iter().map(|&pivot| i32::try_from(pivot));
                narrowed = pivots.collect::<Result<_, _>>().map_err(|_| self.refusal())?;
                &narrowed[..]
            }
        };
        match solve(pivots) {
            Err(Error::Setting { name: "pivots", .. }) => Err(self.refusal()),
            outcome => Ok(outcome?),
        }
    }

    fn refusal(&self) -> Stop {
        either!(self, array => array.refusal())
    }
}

impl IntegersMut<'_> {
    /// Writes from the start, until either runs out. The values must fit the caller's integers.
    #[inline(always)]
    pub fn assign(&mut self, values: impl IntoIterator<Item = usize>) {
        either!(self, list => list.iter_mut().zip(values).for_each(|(to, from)| *to = from as _));
    }

    pub fn is_zero(&self, index: usize) -> bool {
        either!(self, list => list[index] == 0)
    }

    /// Lends `factor` the room for the pivots of `sytrf`, as in [`Integers::with_signed`].
    #[inline(always)]
    pub fn with_signed<R>(self, factor: impl FnOnce(&mut [i32]) -> R) -> R {
        let mut narrowed = Short::new();
        let (pivots, wide) = match self {
            Self::Bits32(list) => (list, &mut [][..]),
            Self::Bits64(list) => {
                narrowed.extend(list.iter().map(|&pivot| pivot as i32));
                (&mut narrowed[..], list)
            }
        };
        let outcome = factor(pivots);
        wide.iter_mut().zip(pivots).for_each(|(to, from)| *to = widened(*from));
        outcome
    }
}

/// An integer of either size, as the routines hold it.
#[inline(always)]
pub fn widened(integer: impl Into<Int>) -> Int {
    integer.into()
}
