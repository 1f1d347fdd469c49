//! The passes over the double-precision matrix, as chains. In them a complex entry counts as
//! |re| + |im|.

use std::ops::Range;

use num_traits::Float;
use tilework_dense::{Matrix, MatrixMut, MatrixRef, Op, Real, Scalar};
use tilework_grains::{Axis, Block, Chain, Operands, Part};
use tilework_kernels_cpu::{Kernels, Operand, Product, column};

use crate::checks::shape;
use crate::panel::Order;
use crate::tasks::{gemm, hemm};
use crate::tiles::Sweep;
use crate::{Element, Engine, Error, Input, OwnGrain, blas};

/// With more right-hand sides than this, a product is no longer bound by memory.
const MOST_VECTORS: usize = 3;

/// A copy in precision `U`, and the 1-norm of each column.
pub(super) fn converted<T: Element, U: Element>(
    engine: &Engine,
    (a, input): (MatrixRef<'_, T>, Input),
) -> Result<(Matrix<U>, Vec<f64>), Error> {
    let n = a.rows();
    let (mut copy, mut sums) = (Matrix::<U>::try_zeros(n, n)?, Sums::new(n));
    let mut chain = Chain::new(n, n);
    let (a, to) = (chain.lend(a).read(Part::Block), chain.lend_mut(&mut copy).write(Part::Block));
    add(&mut chain, "convert", (a, to), move |block, (a, mut copy)| {
        for_columns(block, (a, input), |j, top, from| {
            let to = &mut column(&mut copy, j)[top..];
            to.iter_mut().zip(from).for_each(|(to, from)| *to = from.cast());
        });
    });
    add_norms(&mut chain, (a, input), &mut sums);
    run(engine, OwnGrain::Conversion, chain, n)?;
    Ok((copy, sums.total()))
}

fn add_norms<'a, T: Element>(
    chain: &mut Chain<'a>,
    (a, input): (tilework_grains::Input<'a, T>, Input),
    sums: &'a mut Sums,
) {
    let own = chain.lend_mut(&mut sums.of_columns).sum(Part::Columns);
    if input == Input::Square {
        return add(chain, "norm", (a, own), move |block, (a, mut own)| {
            for_columns(block, (a, input), |j, _, x| own[(j, 0)] += weighted_sum(x, |_| 1.0));
        });
    }
    let mirrored = chain.lend_mut(&mut sums.of_rows).sum(Part::Rows);
    add(chain, "norm", (a, own, mirrored), move |block, (a, mut own, mut mirrored)| {
        for_columns(block, (a, input), |j, top, x| {
            own[(j, 0)] += weighted_sum(x, |_| 1.0);
            add_sizes(&mut column(&mut mirrored, 0)[top + 1..], &x[1..], 1.0);
        });
    });
}

/// R ← R − A·X. Given weights z, it also gives |A|·z.
pub(super) fn residual<T: Element>(
    engine: &Engine,
    (a, input): (MatrixRef<'_, T>, Input),
    x: MatrixRef<'_, T>,
    mut r: MatrixMut<'_, T>,
    weights: Option<&[f64]>,
) -> Result<Option<Vec<f64>>, Error> {
    let (n, kernels, is_thin) = (a.rows(), engine.kernels::<T>(), x.cols() <= MOST_VECTORS);
    if !is_thin {
        subtract_by_tiles(engine, (a, input), x, r.view_mut())?;
    }
    // What the upper triangle of a Hermitian matrix takes from R.
    let mut mirrored = Matrix::<T>::try_zeros(n, if is_thin { x.cols() } else { 0 })?;
    let mut terms = Sums::new(n);
    let mut chain = Chain::new(n, n);
    let a = chain.lend(a).read(Part::Block);
    if is_thin {
        let x = chain.lend(x).read(Part::All);
        let r = chain.lend_mut(r.view_mut()).sum(Part::Rows);
        let operands = (a, x, r, chain.lend_mut(&mut mirrored).sum(Part::Columns));
        add(&mut chain, "residual", operands, move |block, (a, x, r, mirrored)| match input {
            Input::Definite => subtract_hermitian(kernels, block, a, x, [r, mirrored]),
            _ => subtract(kernels, Operand::new(a), rows(x, block.cols.clone()), r),
        });
    }
    if let Some(z) = weights {
        let down = chain.lend_mut(&mut terms.of_rows).sum(Part::Rows);
        let across = chain.lend_mut(&mut terms.of_columns).sum(Part::Columns);
        add(&mut chain, "terms", (a, down, across), move |block, (a, mut down, mut across)| {
            for_columns(block, (a, input), |j, top, entries| {
                add_sizes(&mut column(&mut down, 0)[top..], entries, z[block.cols.start + j]);
                if input == Input::Definite {
                    across[(j, 0)] += weighted_sum(&entries[1..], |i| z[top + 1 + i]);
                }
            });
        });
    }
    run(engine, OwnGrain::Residual, chain, n)?;
    if is_thin && input == Input::Definite {
        r.update(|i, j, r| r + mirrored[(i, j)]);
    }
    Ok(weights.map(|_| terms.total()))
}

/// Adds an operation on blocks of whole columns.
fn add<'a, O: Operands<'a>>(
    chain: &mut Chain<'a>,
    name: &'static str,
    operands: O,
    body: impl for<'block> Fn(&Block, O::Views<'block>) + Send + Sync + 'a,
) {
    chain.add_along(Axis::Columns, name, operands, body).expect("the shapes have been checked");
}

/// Runs a chain over a matrix of order `n`.
fn run(engine: &Engine, own: OwnGrain, mut chain: Chain<'_>, n: usize) -> Result<(), Error> {
    let engine = Engine { is_alone: engine.is_direct(n), ..engine.on_cores() };
    engine.run(None, |flow| {
        flow.submit_chain(own, &mut chain);
        Ok(())
    })
}

/// A Hermitian matrix's stored entries count both for their row and for their column.
struct Sums {
    of_rows: Vec<f64>,
    of_columns: Vec<f64>,
}

impl Sums {
    fn new(n: usize) -> Self {
        Self { of_rows: vec![0.0; n], of_columns: vec![0.0; n] }
    }

    fn total(self) -> Vec<f64> {
        self.of_rows.iter().zip(&self.of_columns).map(|(a, b)| a + b).collect()
    }
}

/// Visits each column of a block: its number there, and the first row and the entries that count.
fn for_columns<T: Scalar>(
    block: &Block,
    (a, input): (MatrixRef<'_, T>, Input),
    mut visit: impl FnMut(usize, usize, &[T]),
) {
    for j in 0..a.cols() {
        let top = if input == Input::Square { 0 } else { block.cols.start + j };
        let stored = a.block(top..a.rows(), j..j + 1);
        match stored.column(0) {
            Some(entries) => visit(j, top, entries),
            None => visit(j, top, stored.to_matrix().as_slice()),
        }
    }
}

fn add_sizes<T: Scalar>(sums: &mut [f64], x: &[T], weight: f64) {
    sums.iter_mut().zip(x).for_each(|(sum, &x)| *sum += size(x) * weight);
}

fn rows<T: Scalar>(x: MatrixRef<'_, T>, rows: Range<usize>) -> MatrixRef<'_, T> {
    x.block(rows, 0..x.cols())
}

fn subtract<T: Scalar>(
    kernels: &dyn Kernels<T>,
    a: Operand<'_, T>,
    x: MatrixRef<'_, T>,
    r: MatrixMut<'_, T>,
) {
    kernels.gemm(Product::subtract(a, Operand::of(Op::TRANSPOSE, x)), r);
}

/// Takes from `r` what some columns of the lower triangle make of X, and from `mirrored` what their
/// mirror images do.
fn subtract_hermitian<T: Scalar>(
    kernels: &dyn Kernels<T>,
    Block { cols, .. }: &Block,
    a: MatrixRef<'_, T>,
    x: MatrixRef<'_, T>,
    [mut r, mut mirrored]: [MatrixMut<'_, T>; 2],
) {
    let (below, count) = (cols.end..a.rows(), x.cols());
    let rectangle = rows(a, below.clone());
    let lower = r.view_mut().block(below.clone(), 0..count);
    subtract(kernels, Operand::new(rectangle), rows(x, cols.clone()), lower);
    subtract(kernels, Operand::of(Op::ADJOINT, rectangle), rows(x, below), mirrored.view_mut());
    for (k, (j, own)) in (0..count).flat_map(|k| cols.clone().enumerate().map(move |at| (k, at))) {
        r[(own, k)] -= x[(own, k)].scaled(a[(own, j)].re());
        for i in own + 1..cols.end {
            r[(i, k)] -= a[(i, j)] * x[(own, k)];
            mirrored[(j, k)] -= a[(i, j)].conjugate() * x[(i, k)];
        }
    }
}

#[inline]
pub(super) fn size<T: Scalar>(x: T) -> f64 {
    if T::IS_COMPLEX { x.re().abs().widen() + x.im().abs().widen() } else { x.re().abs().widen() }
}

/// Several sums at once keep the adder busy.
#[inline]
fn weighted_sum<T: Scalar>(x: &[T], weight: impl Fn(usize) -> f64) -> f64 {
    let (chunks, rest) = x.as_chunks::<8>();
    let mut sums = [0.0; 8];
    for (index, chunk) in chunks.iter().enumerate() {
        (0..8).for_each(|k| sums[k] += size(chunk[k]) * weight(8 * index + k));
    }
    rest.iter().enumerate().for_each(|(k, &x)| sums[k] += size(x) * weight(8 * chunks.len() + k));
    sums.iter().sum()
}

/// R ← R − A·X.
fn subtract_by_tiles<T: Element>(
    engine: &Engine,
    (a, input): (MatrixRef<'_, T>, Input),
    x: MatrixRef<'_, T>,
    r: MatrixMut<'_, T>,
) -> Result<(), Error> {
    if input == Input::Square {
        return blas::gemm(engine, [-T::one(), T::one()], [(a, Op::NONE), (x, Op::NONE)], r);
    }
    let engine = Engine { is_alone: engine.is_direct(a.rows().max(x.cols())), ..engine.clone() };
    engine.run_for::<T, _>(shape(x), |flow| {
        let (a, x, r) = (flow.tiles(a)?, flow.tiles(x)?, flow.tiles_mut(r)?);
        let step = flow.step(Sweep::Product(Order::Forwards), 0);
        for (k, j) in (0..r.tile_cols()).flat_map(|j| (0..a.tile_cols()).map(move |k| (k, j))) {
            for i in 0..a.tile_rows() {
                let (stored, x, r) =
                    (a.read(i.max(k), i.min(k)).reused(false), x.read(k, j), r.write(i, j));
                if i == k {
                    step.submit(hemm(stored, x, r));
                } else {
                    step.submit(gemm(if i > k { stored } else { stored.adjoint() }, x, r));
                }
            }
            flow.done(x.read(k, j));
        }
        Ok(())
    })
}
