//! Programs on a balanced tree of pointers, which cannot tell its height.

use tilework::runtime::{Recurse, Recursion};

use crate::{Program, Solver};

const LEAVES: u64 = 1 << 22;

enum Tree {
    Leaf(u64),
    Fork(Box<Tree>, Box<Tree>),
}

impl Tree {
    /// Its leaves hold the numbers from `first` on.
    fn new(first: u64, count: u64) -> Self {
        let half = |first| Box::new(Self::new(first, count / 2));
        if count == 1 {
            Self::Leaf(first)
        } else {
            Self::Fork(half(first), half(first + count / 2))
        }
    }

    fn holds(&self, first: u64, count: u64) -> bool {
        match self {
            Self::Leaf(value) => *value == first,
            Self::Fork(left, right) => {
                left.holds(first, count / 2) && right.holds(first + count / 2, count / 2)
            }
        }
    }
}

pub fn treeadd() -> Box<dyn Program> {
    Box::new(Adding { tree: Tree::new(0, LEAVES), runs: 0 })
}

struct Adding {
    tree: Tree,
    runs: u64,
}

impl Program for Adding {
    fn reset(&mut self) {}

    fn run(&mut self, solver: &Solver<'_>) {
        solver.solve(AddOne(&mut self.tree));
        self.runs += 1;
    }

    fn is_right(&self) -> bool {
        self.tree.holds(self.runs, LEAVES)
    }
}

struct AddOne<'a>(&'a mut Tree);

impl Recursion for AddOne<'_> {
    type Output = ();

    #[inline(always)]
    fn solve(self, recurse: impl Recurse) {
        match self.0 {
            Tree::Leaf(value) => *value += 1,
            Tree::Fork(left, right) => _ = recurse.join(AddOne(left), AddOne(right)),
        }
    }
}

pub fn treesum() -> Box<dyn Program> {
    Box::new(Summing { tree: Tree::new(0, LEAVES), sum: 0 })
}

struct Summing {
    tree: Tree,
    sum: u64,
}

impl Program for Summing {
    fn reset(&mut self) {
        self.sum = 0;
    }

    fn run(&mut self, solver: &Solver<'_>) {
        self.sum = solver.solve(Sum(&self.tree));
    }

    fn is_right(&self) -> bool {
        self.sum == LEAVES * (LEAVES - 1) / 2
    }
}

struct Sum<'a>(&'a Tree);

impl Recursion for Sum<'_> {
    type Output = u64;

    #[inline(always)]
    fn solve(self, recurse: impl Recurse) -> u64 {
        match self.0 {
            Tree::Leaf(value) => *value,
            Tree::Fork(left, right) => {
                let (left, right) = recurse.join(Sum(left), Sum(right));
                left + right
            }
        }
    }
}
