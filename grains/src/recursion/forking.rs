//! The versions that fork: down to a fixed cut-off, or while workers are short of work.

use std::time::Instant;

use tilework_models::{CutOff, Leaf, Threshold};
use tilework_runtime::{is_work_wanted, join};

use super::serial::{HandingOver, MOST_DEPTH, Plain, by_leaf, is_within};
use super::{Recurse, Recursion};

/// Of one `fold`, however many parts it has.
const MOST_FORKS: usize = 4096;

/// Decides where a recursion forks, and what it does below.
pub(crate) trait Rule: Copy + Send + Sync {
    /// Solves a problem at the depth of `forking`.
    fn solve<R: Recursion>(forking: Forking<Self>, problem: R) -> R::Output;

    /// Whether a problem that is not serial forks now.
    fn forks(self) -> bool;
}

#[derive(Clone, Copy)]
pub(crate) struct Forking<Ru> {
    rule: Ru,
    depth: u32,
}

impl<Ru: Rule> Forking<Ru> {
    #[inline]
    pub fn root(rule: Ru) -> Self {
        Self { rule, depth: 0 }
    }

    #[inline(always)]
    fn deeper(self) -> Self {
        Self { depth: self.depth + 1, ..self }
    }

    /// Turns each part into its solution, `few` at a time on one thread.
    fn fork_all<R: Recursion>(self, parts: &mut [(Option<R>, Option<R::Output>)], few: usize) {
        if parts.len() <= few {
            for (part, solution) in parts {
                *solution = part.take().map(|part| self.call(part));
            }
        } else {
            let (left, right) = parts.split_at_mut(parts.len() / 2);
            let half = |parts| move || self.fork_all(parts, few);
            let (left, right) = (half(left), half(right));
            if self.rule.forks() {
                join(left, right)
            } else {
                (left(), right())
            };
        }
    }
}

impl<Ru: Rule> Recurse for Forking<Ru> {
    #[inline]
    fn call<R: Recursion>(self, part: R) -> R::Output {
        if self.depth < MOST_DEPTH { Ru::solve(self, part) } else { Plain.call(part) }
    }

    #[inline(always)]
    fn join<A: Recursion, B: Recursion>(self, first: A, second: B) -> (A::Output, B::Output) {
        if self.rule.forks() {
            fork(self, first, second)
        } else {
            (self.call(first), self.call(second))
        }
    }

    #[inline(always)]
    fn fold<R: Recursion, S>(
        self,
        parts: impl IntoIterator<Item = R>,
        mut state: S,
        mut combine: impl FnMut(S, R::Output) -> S,
    ) -> S {
        let mut parts = parts.into_iter();
        while let Some(part) = parts.next() {
            if self.rule.forks() {
                let rest = std::iter::once(part).chain(parts);
                let mut rest = Vec::from_iter(rest.map(|part| (Some(part), None)));
                let few = rest.len().div_ceil(MOST_FORKS);
                self.fork_all(&mut rest, few);
                return rest.into_iter().filter_map(|(_, solution)| solution).fold(state, combine);
            }
            state = combine(state, self.call(part));
        }
        state
    }
}

/// Out of line, so that a dynamic join that does not fork has a small frame.
#[inline(never)]
fn fork<Ru: Rule, A: Recursion, B: Recursion>(
    forking: Forking<Ru>,
    first: A,
    second: B,
) -> (A::Output, B::Output) {
    join(|| forking.call(first), || forking.call(second))
}

/// A cut-off that is given.
pub(crate) struct Fixed {
    pub cut_off: CutOff,
    /// A bad cut-off can be a hundred times slower than a good one. On trial, it gives way at this
    /// time to the other one, or else to the dynamic one.
    pub escape: Option<(Instant, Option<CutOff>)>,
}

impl Rule for &Fixed {
    #[inline]
    fn solve<R: Recursion>(forking: Forking<Self>, problem: R) -> R::Output {
        let (rule, depth) = (forking.rule, forking.depth);
        let CutOff { serial, leaf, hand_over, .. } = match &rule.escape {
            Some((deadline, instead)) if Instant::now() > *deadline => match instead {
                Some(cut_off) => *cut_off,
                None => return Forking { rule: Dynamic::of(&problem), depth }.call(problem),
            },
            _ => rule.cut_off,
        };
        // A cut-off that was stored for another version of the program may ask for a height.
        let hand_over = hand_over.filter(|&threshold| can_tell(threshold, &problem));
        let is_slow_leaf = R::HAS_LOOP && (leaf != Leaf::Loop || hand_over.is_some());
        if !can_tell(serial, &problem) {
            Forking { rule: Dynamic::of(&problem), depth }.call(problem)
        } else if !is_within(serial, &problem, depth) {
            problem.solve(forking.deeper())
        } else if let Some((deadline, _)) = rule.escape
            && is_slow_leaf
            && problem.height().is_none_or(|height| height > 2 * Watched::LEVELS)
            && Instant::now() <= deadline
        {
            let rule = Watched { fixed: rule, deadline, end: depth + Watched::LEVELS };
            Forking { rule, depth }.call(problem)
        } else {
            serially(leaf, hand_over, depth, problem)
        }
    }

    #[inline]
    fn forks(self) -> bool {
        true
    }
}

#[inline]
fn serially<R: Recursion>(
    leaf: Leaf,
    hand_over: Option<Threshold>,
    depth: u32,
    problem: R,
) -> R::Output {
    match hand_over {
        Some(threshold) => HandingOver { threshold, leaf, depth }.call(problem),
        None => by_leaf(leaf, problem),
    }
}

/// The top of a serial problem on trial. Recursion can be a hundred times slower than a loop, and
/// this lets it give way in time.
#[derive(Clone, Copy)]
struct Watched<'a> {
    fixed: &'a Fixed,
    deadline: Instant,
    /// The depth from which it is left alone.
    end: u32,
}

impl Watched<'_> {
    const LEVELS: u32 = 6;
}

impl Rule for Watched<'_> {
    fn solve<R: Recursion>(forking: Forking<Self>, problem: R) -> R::Output {
        let Forking { rule: Self { fixed, deadline, end }, depth } = forking;
        let CutOff { leaf, hand_over, .. } = fixed.cut_off;
        if Instant::now() > deadline {
            Forking { rule: fixed, depth }.call(problem)
        } else if depth >= end || hand_over.is_some_and(|it| is_within(it, &problem, depth)) {
            serially(leaf, hand_over, depth, problem)
        } else {
            problem.solve(forking.deeper())
        }
    }

    fn forks(self) -> bool {
        false
    }
}

#[inline]
fn can_tell<R: Recursion>(threshold: Threshold, problem: &R) -> bool {
    !matches!(threshold, Threshold::Height(_)) || problem.height().is_some()
}

/// Forks only while workers are short of work.
#[derive(Clone, Copy)]
pub(crate) struct Dynamic {
    /// From this height down, a problem does not even ask.
    serial_height: u32,
}

impl Dynamic {
    /// By halving, a thousand leaves: enough for a loop to pay, and few enough for any cache.
    const MOST_SERIAL: u32 = 10;
    /// Leaves may be heavy, so at least this many levels can fork.
    const FORKING_LEVELS: u32 = 8;

    #[inline]
    pub fn of<R: Recursion>(root: &R) -> Self {
        let height = root.height().unwrap_or(0).saturating_sub(Self::FORKING_LEVELS);
        Self { serial_height: height.min(Self::MOST_SERIAL) }
    }
}

impl Rule for Dynamic {
    #[inline]
    fn solve<R: Recursion>(forking: Forking<Self>, problem: R) -> R::Output {
        if problem.height().is_some_and(|height| height <= forking.rule.serial_height) {
            return by_leaf(if R::HAS_LOOP { Leaf::Loop } else { Leaf::Plain }, problem);
        }
        problem.solve(forking.deeper())
    }

    #[inline(always)]
    fn forks(self) -> bool {
        is_work_wanted()
    }
}
