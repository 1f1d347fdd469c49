//! Who runs a recursion.

use rayon::ThreadPool;
use rayon::iter::{IntoParallelIterator, ParallelIterator};
use tilework::runtime::Threshold::{Depth, Height};
use tilework::runtime::{CutOff, Grain, Recurse, Recursion, Threshold};

pub enum Solver<'a> {
    Ours(Grain),
    /// Forks by rayon, over our serial versions.
    Rayon(&'a ThreadPool, CutOff),
}

impl Solver<'_> {
    pub fn solve<R: Recursion>(&self, problem: R) -> R::Output {
        match *self {
            Self::Ours(ref grain) => grain.recurse(problem),
            Self::Rayon(pool, mut cut_off) => {
                let serial = std::mem::replace(&mut cut_off.serial, Depth(0));
                let leaves = &tilework_grains::in_flow(cut_off.into());
                pool.install(|| OnRayon { serial, leaves, depth: 0 }.call(problem))
            }
        }
    }
}

#[derive(Clone, Copy)]
struct OnRayon<'a> {
    serial: Threshold,
    leaves: &'a Grain,
    depth: u32,
}

impl Recurse for OnRayon<'_> {
    fn call<R: Recursion>(self, part: R) -> R::Output {
        match self.serial {
            Height(most) if part.height() <= Some(most) => self.leaves.recurse(part),
            Depth(least) if self.depth >= least => self.leaves.recurse(part),
            _ => part.solve(Self { depth: self.depth + 1, ..self }),
        }
    }

    fn join<A: Recursion, B: Recursion>(self, first: A, second: B) -> (A::Output, B::Output) {
        rayon::join(|| self.call(first), || self.call(second))
    }

    fn fold<R: Recursion, S>(
        self,
        parts: impl IntoIterator<Item = R>,
        state: S,
        combine: impl FnMut(S, R::Output) -> S,
    ) -> S {
        let solutions = Vec::from_iter(parts).into_par_iter().map(|part| self.call(part));
        solutions.collect::<Vec<_>>().into_iter().fold(state, combine)
    }
}
