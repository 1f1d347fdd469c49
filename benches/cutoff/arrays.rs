//! Programs that halve arrays down to single entries, and have a loop too.

use tilework::runtime::{Recurse, Recursion};
use tilework::{Matrix, MatrixMut, MatrixRef};

use crate::{Program, Solver};

/// Small whole numbers, whose sums are exact in any order.
pub fn numbers(len: usize, seed: u64) -> Vec<f32> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| rng.i8(-8..8).into()).collect()
}

pub fn vecadd() -> Box<dyn Program> {
    Box::new(Vectors([1, 2, 3].map(|seed| numbers(1 << 25, seed))))
}

struct Vectors([Vec<f32>; 3]);

impl Program for Vectors {
    fn reset(&mut self) {
        self.0[2].fill(f32::NAN);
    }

    fn run(&mut self, solver: &Solver<'_>) {
        let [a, b, c] = &mut self.0;
        solver.solve(Add(a, b, c));
    }

    fn is_right(&self) -> bool {
        let [a, b, c] = &self.0;
        (0..c.len()).all(|i| c[i] == a[i] + b[i])
    }
}

struct Add<'a>(&'a [f32], &'a [f32], &'a mut [f32]);

impl Recursion for Add<'_> {
    type Output = ();
    const HAS_LOOP: bool = true;

    #[inline(always)]
    fn solve(self, recurse: impl Recurse) {
        let (half, Self(a, b, c)) = (self.2.len() / 2, self);
        if half == 0 {
            return c[0] = a[0] + b[0];
        }
        let (a, b, c) = (a.split_at(half), b.split_at(half), c.split_at_mut(half));
        recurse.join(Add(a.0, b.0, c.0), Add(a.1, b.1, c.1));
    }

    fn height(&self) -> Option<u32> {
        self.2.len().checked_ilog2()
    }

    fn by_loop(self) {
        self.2.iter_mut().zip(self.0.iter().zip(self.1)).for_each(|(c, (a, b))| *c = a + b);
    }
}

/// A place, then a mass.
type Body = [f32; 4];

pub fn nbody() -> Box<dyn Program> {
    let mut rng = fastrand::Rng::with_seed(4);
    let bodies = Vec::from_iter((0..4096).map(|_| [(); 4].map(|()| rng.f32())));
    let mut expected = vec![[0.0; 3]; bodies.len()];
    for (target, force) in bodies.iter().zip(&mut expected) {
        bodies.iter().for_each(|source| pull(target, source, force));
    }
    Box::new(Bodies { forces: expected.clone(), bodies, expected })
}

#[inline(always)]
fn pull(target: &Body, source: &Body, force: &mut [f32; 3]) {
    let apart = [0, 1, 2].map(|axis| source[axis] - target[axis]);
    let square = apart.iter().fold(1e-3, |sum, x| sum + x * x);
    let strength = target[3] * source[3] / (square * square.sqrt());
    (0..3).for_each(|axis| force[axis] += strength * apart[axis]);
}

struct Bodies {
    bodies: Vec<Body>,
    forces: Vec<[f32; 3]>,
    expected: Vec<[f32; 3]>,
}

impl Program for Bodies {
    fn reset(&mut self) {
        self.forces.fill([0.0; 3]);
    }

    fn run(&mut self, solver: &Solver<'_>) {
        solver.solve(Pairs {
            targets: &self.bodies,
            sources: &self.bodies,
            forces: &mut self.forces,
        });
    }

    /// Every version adds a body's terms in the same order.
    fn is_right(&self) -> bool {
        self.forces == self.expected
    }
}

struct Pairs<'a> {
    targets: &'a [Body],
    sources: &'a [Body],
    forces: &'a mut [[f32; 3]],
}

impl Recursion for Pairs<'_> {
    type Output = ();
    const HAS_LOOP: bool = true;

    #[inline(always)]
    fn solve(self, recurse: impl Recurse) {
        let Self { targets, sources, forces } = self;
        if sources.len() > targets.len() {
            let (first, second) = sources.split_at(sources.len() / 2);
            for sources in [first, second] {
                recurse.call(Pairs { targets, sources, forces });
            }
        } else if targets.len() > 1 {
            let half = targets.len() / 2;
            let (targets, forces) = (targets.split_at(half), forces.split_at_mut(half));
            let part = |targets, forces| Pairs { targets, sources, forces };
            recurse.join(part(targets.0, forces.0), part(targets.1, forces.1));
        } else {
            pull(&targets[0], &sources[0], &mut forces[0]);
        }
    }

    fn height(&self) -> Option<u32> {
        (self.targets.len() * self.sources.len()).checked_ilog2()
    }

    fn by_loop(self) {
        for source in self.sources {
            self.targets
                .iter()
                .zip(&mut *self.forces)
                .for_each(|(target, force)| pull(target, source, force));
        }
    }
}

const ORDER: usize = 640;

pub fn matmul() -> Box<dyn Program> {
    let [a, b] = [5, 6].map(|seed| {
        let entries = numbers(ORDER * ORDER, seed);
        Matrix::from_fn(ORDER, ORDER, |i, j| entries[i + j * ORDER])
    });
    let expected =
        Matrix::from_fn(ORDER, ORDER, |i, j| (0..ORDER).map(|k| a[(i, k)] * b[(k, j)]).sum());
    Box::new(Matrices { a, b, c: expected.clone(), expected })
}

struct Matrices {
    a: Matrix<f32>,
    b: Matrix<f32>,
    c: Matrix<f32>,
    expected: Matrix<f32>,
}

impl Program for Matrices {
    fn reset(&mut self) {
        self.c.view_mut().fill(0.0);
    }

    fn run(&mut self, solver: &Solver<'_>) {
        solver.solve(Product(self.a.view(), self.b.view(), self.c.view_mut()));
    }

    fn is_right(&self) -> bool {
        self.c.as_slice() == self.expected.as_slice()
    }
}

/// C ← C + A·B.
struct Product<'a>(MatrixRef<'a, f32>, MatrixRef<'a, f32>, MatrixMut<'a, f32>);

impl Recursion for Product<'_> {
    type Output = ();
    const HAS_LOOP: bool = true;

    #[inline(always)]
    fn solve(self, recurse: impl Recurse) {
        let Self(a, b, mut c) = self;
        let (m, n, k) = (c.rows(), c.cols(), a.cols());
        if k > m.max(n) {
            for terms in [0..k / 2, k / 2..k] {
                recurse.call(Product(
                    a.block(0..m, terms.clone()),
                    b.block(terms, 0..n),
                    c.view_mut(),
                ));
            }
            return;
        }
        let (first, second) = if m > n {
            let (top, bottom) = c.split_rows(m / 2);
            (Product(a.block(0..m / 2, 0..k), b, top), Product(a.block(m / 2..m, 0..k), b, bottom))
        } else if n > 1 {
            let (left, right) = c.split_cols(n / 2);
            (Product(a, b.block(0..k, 0..n / 2), left), Product(a, b.block(0..k, n / 2..n), right))
        } else {
            return c[(0, 0)] += a[(0, 0)] * b[(0, 0)];
        };
        recurse.join(first, second);
    }

    fn height(&self) -> Option<u32> {
        (self.2.rows() * self.2.cols() * self.0.cols()).checked_ilog2()
    }

    fn by_loop(self) {
        let Self(a, b, mut c) = self;
        for j in 0..c.cols() {
            let c = c.column_mut(j).expect("it is stored by columns");
            for k in 0..a.cols() {
                let (a, b) = (a.column(k).expect("it is stored by columns"), b[(k, j)]);
                c.iter_mut().zip(a).for_each(|(c, a)| *c += a * b);
            }
        }
    }
}
