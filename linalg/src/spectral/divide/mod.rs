//! Divide and conquer, for a tridiagonal matrix (Cuppen, 1981) and a bidiagonal one (Gu and Eisenstat, 1995).
//!
//! The rows are cut in halves. A tridiagonal matrix is then its two blocks and a matrix of rank one. A bidiagonal
//! one is its two blocks and the last row of the first, which that block has as a *null row* of zeros. Given the
//! halves' values, the whole's are the roots of a secular equation, whose weights come from the halves' vectors
//! in the rows at the cut.
//!
//! So the values need only the first and the last row of each node's vectors. They are found first, in O(n²)
//! and always in `f64` (`node`), and are the same whether vectors are wanted or not. Any vectors follow
//! (`vectors`).

mod deflation;
mod equation;
mod leaves;
mod node;
mod vectors;

use std::mem::take;
use std::ops::Range;

use num_traits::Float;
use tilework_dense::{Layout, Matrix, MatrixMut, Real, Scalar};
use tilework_kernels_cpu::KernelChoice;
use tilework_kernels_cpu::secular::{PADDING, SecularKernels};
use tilework_runtime::{Data, Task, join};

use self::leaves::{LEAF, Leaf, Rows};
use self::node::Node;
use self::vectors::Maker;
use super::{Diagonals, Form};
use crate::simulation::Stage;
use crate::tiles::{Graph, described};
use crate::{Element, Engine, Error};

/// The most rows of a task: of a tree that it solves, or of the vectors that it makes.
const ROWS: usize = 400;

/// An iteration has reached its limit.
struct Diverged;

impl From<Diverged> for Error {
    fn from(_: Diverged) -> Self {
        Self::NoConvergence
    }
}

#[derive(Clone, Copy)]
struct Solver<'a> {
    matrix: &'a Diagonals,
    kernels: &'static dyn SecularKernels,
    /// That of the matrix that has been reduced.
    epsilon: f64,
    keeps_vectors: bool,
}

/// Picks the places of the values whose vectors are wanted, given all as they rise.
pub(crate) type Pick<'a> = &'a (dyn Fn(&[f64]) -> Range<usize> + Sync);

/// Some rows of the left or the right vectors. A dry run has no entries.
struct Block<'a, R> {
    rows: Range<usize>,
    is_whole: bool,
    is_left: bool,
    entries: Option<MatrixMut<'a, R>>,
}

/// Gives the values as they rise. Any left and right vectors go to the corners of two matrices, in the order
/// that users expect: a bidiagonal matrix's as the values fall. Those that are not picked are spoilt.
pub(crate) fn solve<T: Element>(
    engine: &Engine,
    matrix: &Diagonals,
    pick: Pick<'_>,
    mut vectors: [Option<&mut Matrix<T>>; 2],
) -> Result<Vec<f64>, Error> {
    let n = matrix.d.len();
    if n <= LEAF {
        return solve_leaf(matrix, vectors);
    }
    // Real vectors are made in the first half of each complex column.
    fn real<T: Scalar, R: Real>(z: &mut Matrix<T>, n: usize) -> MatrixMut<'_, R> {
        let layout =
            Layout::strided(n, n, 1, (z.rows() * size_of::<T>() / size_of::<R>()) as isize);
        MatrixMut::new(bytemuck::cast_slice_mut(z.as_mut_slice()), layout)
            .expect("the vectors have the room")
    }
    let sides = vectors.each_mut().map(Option::as_deref_mut);
    let values = match size_of::<T::Real>() {
        4 => solve_in::<f32>(engine, matrix, pick, sides.map(|z| z.map(|z| real(z, n)))),
        _ => solve_in::<f64>(engine, matrix, pick, sides.map(|z| z.map(|z| real(z, n)))),
    }?;
    for z in vectors.into_iter().flatten().filter(|_| T::IS_COMPLEX) {
        let len = 2 * z.rows();
        for parts in
            bytemuck::cast_slice_mut::<T, T::Real>(z.as_mut_slice()).chunks_exact_mut(len).take(n)
        {
            (0..n)
                .rev()
                .for_each(|i| (parts[2 * i], parts[2 * i + 1]) = (parts[i], Real::narrow(0.0)));
        }
    }
    Ok(values)
}

/// The same for a matrix that needs no tree.
fn solve_leaf<T: Scalar>(
    Diagonals { form, d, e }: &Diagonals,
    mut vectors: [Option<&mut Matrix<T>>; 2],
) -> Result<Vec<f64>, Error> {
    let n = d.len();
    let wanted = vectors.each_ref().map(|z| if z.is_some() { Rows::All } else { Rows::None });
    let mut leaf = Leaf::new([d, &e[..n - 1]], T::Real::epsilon().widen(), wanted);
    match form {
        Form::Tridiagonal => leaf.diagonalise()?,
        Form::Bidiagonal => leaf.decompose(false)?,
    }
    let values = leaf.sorted(*form).enumerate().map(|(place, (value, j))| {
        let place = if *form == Form::Bidiagonal { n - 1 - place } else { place };
        for (z, made) in vectors.iter_mut().zip([&leaf.left, &leaf.right]) {
            if let Some(z) = z {
                made.column(j, n).enumerate().for_each(|(i, x)| z[(i, place)] = T::from_f64(x));
            }
        }
        value
    });
    Ok(values.collect())
}

fn solve_in<R: Real + Element>(
    engine: &Engine,
    matrix: &Diagonals,
    pick: Pick<'_>,
    vectors: [Option<MatrixMut<'_, R>>; 2],
) -> Result<Vec<f64>, Error> {
    let (n, choice, keeps_vectors) =
        (matrix.d.len(), engine.setup.kernels, vectors.iter().any(Option::is_some));
    let solver =
        Solver { matrix, kernels: choice.secular(), epsilon: R::epsilon().widen(), keeps_vectors };
    let sides = vectors.into_iter().zip([true, false]).filter_map(|(z, is_left)| {
        let entries =
            z.map(|z| if matrix.form == Form::Bidiagonal { z.cols_reversed() } else { z });
        entries.is_some().then_some(Block { rows: 0..n, is_whole: true, is_left, entries })
    });
    if engine.is_direct(n) {
        return engine.sharing::<R, _>(n * n * if keeps_vectors { 64 + n } else { 64 }, || {
            let root = Node::of(solver, 0..n)?;
            let (root, wanted) = (&root, pick(root.values()));
            sides.for_each(|block| block.fork(&|block| block.make(choice, root, wanted.clone())));
            Ok(root.values().to_vec())
        })?;
    }
    let mut values = Vec::new();
    engine.on_cores().run(None, |flow| {
        submit(flow, (Some(solver), n), (choice, pick), Vec::from_iter(sides), Some(&mut values));
        Ok(())
    })?;
    Ok(values)
}

/// The same tasks without the matrix, for so many sides.
pub(crate) fn stage<T: Element>(n: usize, sides: usize) -> Stage {
    fn dry<R: Real + Element>(flow: &Graph<'_, '_>, n: usize, sides: usize) {
        let blocks = (0..sides).map(|_| Block::<R> {
            rows: 0..n,
            is_whole: true,
            is_left: false,
            entries: None,
        });
        submit(
            flow,
            (None, n),
            (KernelChoice::best(), &|values| 0..values.len()),
            blocks.collect(),
            None,
        );
    }
    Stage::new("divide and conquer", ROWS, move |flow| {
        if size_of::<T::Real>() == 4 {
            dry::<f32>(flow, n, sides)
        } else {
            dry::<f64>(flow, n, sides)
        }
        Ok(())
    })
}

fn submit<'f, R: Real + Element>(
    flow: &Graph<'f, '_>,
    (solver, n): (Option<Solver<'f>>, usize),
    (choice, pick): (KernelChoice, Pick<'f>),
    mut blocks: Vec<Block<'f, R>>,
    values: Option<&'f mut Vec<f64>>,
) {
    let root = submit_tree(flow, solver, 0..n);
    while let Some(block) = blocks.pop() {
        match block.halves() {
            Ok(halves) => blocks.extend(halves),
            Err(block) => {
                // Without deflation, the top merge has half of n·n terms for a row, and all merges a third more.
                let shape = [block.rows.len(), n, n];
                let task = Task::new("vectors", root.read(), move |root| {
                    block.make(choice, &root, pick(root.values()))
                });
                flow.submit(described::<R>(
                    task,
                    shape,
                    (shape[0] * n) as f64 * n as f64 * 2.0 / 3.0,
                ));
            }
        }
    }
    flow.submit(Task::new("values", root.read(), |root| {
        values.into_iter().for_each(|it| it.extend(root.values()))
    }));
}

/// Each node above the trees of [`ROWS`] is a task, which forks.
fn submit_tree<'f>(
    flow: &Graph<'f, '_>,
    solver: Option<Solver<'f>>,
    rows: Range<usize>,
) -> Data<'f, Node> {
    const RUNS: &str = "a graph that runs has a matrix";
    let (node, n) = (flow.own(Node::default()), rows.len());
    let task = if n <= ROWS {
        Task::fallible("tree", node.write(), move |mut node| {
            *node = Node::of(solver.expect(RUNS), rows).map_err(Error::from)?;
            Ok(())
        })
    } else {
        let [upper, lower] =
            halves(rows.clone()).map(|half| submit_tree(flow, solver, half).write());
        Task::fallible(
            "merge",
            (upper, lower, node.write()),
            move |(mut upper, mut lower, mut node)| {
                let halves = [take(&mut *upper), take(&mut *lower)];
                *node = Node::merged(solver.expect(RUNS), rows, halves).map_err(Error::from)?;
                Ok(())
            },
        )
    };
    // A pair of a root and a pole takes as long as this many multiply-adds.
    let per_pair = if n <= ROWS { 200.0 } else { 60.0 };
    flow.submit(described::<f64>(task, [n, n, 1], per_pair * n as f64 * n as f64));
    node
}

impl<R: Real + Element> Block<'_, R> {
    /// Those of the tree, unless it is small enough for one task. All but the smallest matrices have two.
    fn halves(self) -> Result<[Self; 2], Self> {
        let Self { rows, is_whole, is_left, entries } = self;
        if rows.len() <= if is_whole { ROWS / 8 } else { ROWS } {
            return Err(Self { rows, is_whole, is_left, entries });
        }
        let [first, second] = halves(rows);
        let (upper, lower) = entries.map(|z| z.split_rows(first.len())).unzip();
        Ok([
            Self { rows: first, is_whole: false, is_left, entries: upper },
            Self { rows: second, is_whole: false, is_left, entries: lower },
        ])
    }

    fn fork(self, work: &(dyn Fn(Self) + Sync)) {
        match self.halves() {
            Ok([first, second]) => _ = join(|| first.fork(work), || second.fork(work)),
            Err(block) => work(block),
        }
    }

    fn make(self, choice: KernelChoice, root: &Node, wanted: Range<usize>) {
        let maker =
            Maker { kernels: choice.kernels(), secular: choice.secular(), is_left: self.is_left };
        if let Some(z) = self.entries.filter(|_| !wanted.is_empty()) {
            maker.rows(root, (z, self.rows.start), wanted);
        }
    }
}

/// The first half fills its vectors of poles.
fn halves(Range { start, end }: Range<usize>) -> [Range<usize>; 2] {
    let cut = start + (end - start + PADDING) / (2 * PADDING) * PADDING;
    [start..cut, cut..end]
}

/// Cuts a list into equal parts.
#[inline]
fn lists<const N: usize>(mut all: &mut [f64]) -> [&mut [f64]; N] {
    let len = all.len() / N;
    std::array::from_fn(|_| all.split_off_mut(..len).expect("there are so many parts"))
}
