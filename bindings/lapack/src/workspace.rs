//! Workspace arguments. Only the first entry of each is ever written.

use tilework::{Element, Real, Scalar};

use crate::arguments::{Array, Number};
use crate::integers::Integers;
use crate::stop::{Outcome, Stop};

/// An array, and its length if the routine is told that.
pub type Room<A> = Option<(A, Option<Number>)>;

/// `work`, `rwork` and `iwork`, in the forms that have them.
pub struct Workspace<'a, T: Scalar> {
    pub entries: Room<Array<'a, T>>,
    pub reals: Room<Array<'a, T::Real>>,
    pub integers: Room<Integers<'a>>,
}

/// These are LAPACK's, because callers hand the same workspace to its other routines. Where its least length
/// depends on the path that it takes, this is the least of all.
#[derive(Clone, Copy)]
pub struct Lengths {
    pub least: usize,
    pub best: usize,
    /// Both are zero if the routine does not tell them in the first entries.
    pub reals: usize,
    pub integers: usize,
}

impl Lengths {
    pub fn of([least, best]: [usize; 2]) -> Self {
        Self { least, best, reals: 0, integers: 0 }
    }
}

impl<T: Element> Workspace<'_, T> {
    pub const NONE: Self = Self { entries: None, reals: None, integers: None };

    /// For a routine that tells only the least and the best length of `work`.
    #[inline(always)]
    pub fn run(self, lengths: [usize; 2], routine: impl FnOnce() -> Outcome) -> Outcome {
        self.run_with(Lengths::of(lengths), routine)
    }

    /// Answers a query, or else checks the lengths and runs the routine. A length that an integer cannot hold is
    /// refused even in a query.
    #[inline(always)]
    pub fn run_with(self, lengths: Lengths, routine: impl FnOnce() -> Outcome) -> Outcome {
        let (Self { entries, reals, integers }, Lengths { least, best, .. }) = (self, lengths);
        let Some((work, len)) = entries else { return routine() };
        let given =
            [len, reals.as_ref().and_then(|it| it.1), integers.as_ref().and_then(|it| it.1)];
        let needed = [least, lengths.reals, lengths.integers].map(|len| len.max(1));
        let largest = work.largest_integer();
        let is_query = given.iter().flatten().any(|len| len.value == -1);
        for (len, needed) in
            given.into_iter().zip(needed).filter_map(|(len, needed)| Some((len?, needed)))
        {
            let most = if is_query { largest } else { len.value };
            let needed = if is_query { at_least::<T::Real>(needed).widen() } else { needed as f64 };
            if needed > most as f64 {
                return Err(Stop::Argument(len.position));
            }
        }
        let work = work.output(1)?;
        let outcome = if is_query { Ok(()) } else { routine() };
        work[0] = at_least(best.min(1 << 30).max(needed[0]));
        let is_told = |len: Option<Number>| len.is_some() || lengths.reals + lengths.integers > 0;
        if let Some((reals, _)) = reals.filter(|it| is_told(it.1)) {
            reals.output(1)?[0] = at_least(needed[1]);
        }
        if let Some((integers, _)) = integers.filter(|it| is_told(it.1)) {
            integers.output(1)?.assign([needed[2].min(largest as usize)]);
        }
        outcome
    }
}

/// a·b + c. Where that overflows, it is a length that no integer holds.
pub fn quadratic(a: usize, b: usize, c: usize) -> usize {
    a.saturating_mul(b).saturating_add(c)
}

/// In single precision, the nearest number could be too small.
fn at_least<T: Scalar>(len: usize) -> T {
    let nearest = T::from_f64(len as f64);
    let is_short = nearest.re().widen() < len as f64;
    if is_short { T::from_f64((len as f32).next_up().into()) } else { nearest }
}
