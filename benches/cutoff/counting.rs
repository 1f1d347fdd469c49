//! Programs that count, and whose results are known.

use sha1::{Digest, Sha1};
use tilework::runtime::{Recurse, Recursion};

use crate::{Program, Solver};

struct Count<R> {
    root: R,
    known: u64,
    found: u64,
}

impl<R: Recursion<Output = u64> + Copy> Program for Count<R> {
    fn reset(&mut self) {
        self.found = 0;
    }

    fn run(&mut self, solver: &Solver<'_>) {
        self.found = solver.solve(std::hint::black_box(self.root));
    }

    fn is_right(&self) -> bool {
        self.found == self.known
    }
}

pub fn fib() -> Box<dyn Program> {
    Box::new(Count { root: Fib(37), known: 24_157_817, found: 0 })
}

#[derive(Clone, Copy)]
struct Fib(u32);

impl Recursion for Fib {
    type Output = u64;

    #[inline(always)]
    fn solve(self, recurse: impl Recurse) -> u64 {
        if self.0 < 2 {
            // Otherwise the compiler shares equal calls, and most of the tree is never visited.
            return std::hint::black_box(self.0).into();
        }
        let (a, b) = recurse.join(Fib(self.0 - 1), Fib(self.0 - 2));
        a + b
    }

    fn height(&self) -> Option<u32> {
        Some(self.0.saturating_sub(1))
    }
}

const QUEENS: u32 = 12;

pub fn nqueens() -> Box<dyn Program> {
    Box::new(Count { root: Board { files: 0, placed: 0 }, known: 14_200, found: 0 })
}

/// Each try is a problem, which first checks its own queen.
#[derive(Clone, Copy)]
struct Board {
    /// Four bits for each queen, the last lowest.
    files: u64,
    placed: u32,
}

impl Recursion for Board {
    type Output = u64;

    #[inline(always)]
    fn solve(self, recurse: impl Recurse) -> u64 {
        let file = |back: u32| (self.files >> (4 * back)) as u32 & 15;
        if (1..self.placed).any(|back| [0, back].contains(&file(back).abs_diff(file(0)))) {
            return 0;
        }
        if self.placed == QUEENS {
            return 1;
        }
        let next =
            |file| Self { files: self.files << 4 | u64::from(file), placed: self.placed + 1 };
        recurse.fold((0..QUEENS).map(next), 0, |sum, count| sum + count)
    }

    fn height(&self) -> Option<u32> {
        Some(QUEENS - self.placed)
    }
}

/// The sample tree T1 of the Unbalanced Tree Search (Olivier and others, 2006), and its size.
pub fn uts() -> Box<dyn Program> {
    Box::new(Count {
        root: Node { state: hash(&[0; 16], 19), depth: 0 },
        known: 4_130_071,
        found: 0,
    })
}

#[derive(Clone, Copy)]
struct Node {
    state: [u8; 20],
    depth: u32,
}

fn hash(state: &[u8], number: u32) -> [u8; 20] {
    Sha1::new().chain_update(state).chain_update(number.to_be_bytes()).finalize().into()
}

impl Recursion for Node {
    type Output = u64;

    #[inline(always)]
    fn solve(self, recurse: impl Recurse) -> u64 {
        let Self { state: state @ [.., a, b, c, d], depth } = self;
        if depth == 10 {
            return 1;
        }
        // The children are geometric, with a mean of four.
        let uniform = f64::from(u32::from_be_bytes([a & 0x7f, b, c, d])) / 2f64.powi(31);
        let count = (((1.0 - uniform).ln() / 0.8f64.ln()) as u32).min(100);
        let children =
            (0..count).map(|number| Self { state: hash(&state, number), depth: depth + 1 });
        recurse.fold(children, 1, |sum, size| sum + size)
    }
}
