//! Divide and conquer: one source, and the versions that generics make of it.

mod forking;
mod serial;

pub(crate) use forking::{Dynamic, Fixed, Forking};

/// A problem that is solved by solving smaller ones. It is written once, with no cut-off.
///
/// ```
/// # use {tilework_grains::{Grain, Recurse, Recursion}, tilework_runtime::Runtime};
///
/// struct Fib(u32);
///
/// impl Recursion for Fib {
///     type Output = u64;
///
///     #[inline(always)]
///     fn solve(self, recurse: impl Recurse) -> u64 {
///         if self.0 < 2 {
///             return self.0.into();
///         }
///         let (a, b) = recurse.join(Fib(self.0 - 1), Fib(self.0 - 2));
///         a + b
///     }
///
///     fn height(&self) -> Option<u32> {
///         Some(self.0.saturating_sub(1))
///     }
/// }
///
/// assert_eq!(Grain::untuned(&Runtime::default()).recurse(Fib(25)), 75025);
/// ```
pub trait Recursion: Sized + Send {
    /// The solution.
    type Output: Send;

    /// Set this if you write [`Recursion::by_loop`].
    const HAS_LOOP: bool = false;

    /// Solves the problem, and its parts through `recurse`.
    ///
    /// Mark it `#[inline(always)]`, or the compiler may leave the inlined versions plain.
    fn solve(self, recurse: impl Recurse) -> Self::Output;

    /// About how many levels lie below this problem: for halving, the logarithm of its size. A
    /// cut-off by height suits problems of every size. Without one, cut-offs go by depth.
    fn height(&self) -> Option<u32> {
        None
    }

    /// Solves a problem of any size without recursion. The default calls `solve`, which
    /// therefore must not call it unless you write it.
    fn by_loop(self) -> Self::Output {
        serial::Plain.call(self)
    }
}

/// How a [`Recursion`] solves its parts: in parallel near the root, and by plain calls below.
pub trait Recurse: Copy + Send + Sync {
    /// Solves one part, before going on.
    fn call<R: Recursion>(self, part: R) -> R::Output;

    /// Solves two independent parts.
    #[inline(always)]
    fn join<A: Recursion, B: Recursion>(self, first: A, second: B) -> (A::Output, B::Output) {
        (self.call(first), self.call(second))
    }

    /// Solves any number of independent parts, and combines their solutions in order.
    #[inline(always)]
    fn fold<R: Recursion, S>(
        self,
        parts: impl IntoIterator<Item = R>,
        mut state: S,
        mut combine: impl FnMut(S, R::Output) -> S,
    ) -> S {
        for part in parts {
            state = combine(state, self.call(part));
        }
        state
    }
}
