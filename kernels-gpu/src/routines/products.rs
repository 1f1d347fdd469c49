//! Products and triangular solves.
//!
//! cuBLAS writes no transposed result, so such a routine is turned into its own transpose. It also
//! lacks some ways to read an operand, which is then copied first.

use tilework_dense::{Op, Side, Triangle, c64};
use tilework_models::Precision;
use tilework_runtime::device::Buffer;

use super::{Lane, Piece, tile, words};
use crate::cuda::Address;
use crate::cuda::api::Result;
use crate::cuda::blas::{Beside, Blas, View, is_complex};
use crate::cuda::custom::{Function, Tiles};
use crate::{Kernel, Operation, StoredTile};

/// An operand as it goes to cuBLAS, which may be by way of a copy made with some operation.
#[derive(Clone, Copy)]
struct Passed {
    operand: StoredTile,
    by_way_of: Option<Op>,
}

impl Passed {
    /// For a routine that reads operands in every way but the `lacking` ones.
    fn new(p: Precision, operand: StoredTile, lacking: &[Op], by_way_of: Op) -> Self {
        Self {
            operand,
            by_way_of: (is_complex(p) && lacking.contains(&operand.op)).then_some(by_way_of),
        }
    }

    /// Seen from a result that is stored as `result` says.
    fn beside(p: Precision, operand: StoredTile, result: StoredTile) -> Self {
        Self::new(p, operand.with(result.op), &[Op::CONJUGATE], Op::ADJOINT)
    }

    fn in_gram(p: Precision, a: StoredTile, c: StoredTile, is_hermitian: bool) -> Self {
        if !is_hermitian {
            return Self::new(p, a, &[Op::CONJUGATE, Op::ADJOINT], Op::ADJOINT);
        }
        // The transpose of a Hermitian matrix is its conjugate.
        let a = if c.op.transposes { a.with(Op::CONJUGATE) } else { a };
        Self::new(p, a, &[Op::CONJUGATE, Op::TRANSPOSE], Op::TRANSPOSE)
    }

    fn bytes(self, p: Precision) -> usize {
        self.by_way_of.map_or(0, |_| self.operand.stored[0] * self.operand.stored[1] * p.bytes())
    }
}

/// Copies of the operands that need one. For a batch, its addresses, then B and each A. For
/// a sum, its addresses and its terms. For reflectors, V written out and then Vᴴ·C.
pub(super) fn workspace(Kernel { precision: p, operation, .. }: &Kernel) -> Vec<usize> {
    match *operation {
        Operation::Product { a, b, c, .. } => {
            [a, b].map(|x| Passed::beside(*p, x, c).bytes(*p)).into()
        }
        Operation::Products { a, b, c, count, .. } => {
            let [a, b] = [a, b].map(|x| Passed::beside(*p, x, c).bytes(*p));
            [3 * count * size_of::<Address>(), b].into_iter().chain(vec![a; count]).collect()
        }
        Operation::Sum { shape: [m, n, _], count, .. } => {
            vec![3 * count * size_of::<Address>(), count * m * n * p.bytes()]
        }
        Operation::Gram { a, c, is_hermitian } => {
            vec![Passed::in_gram(*p, a, c, is_hermitian).bytes(*p)]
        }
        Operation::Solve { l, x } | Operation::Multiply { l, x } => {
            vec![Passed::beside(*p, l.square, x).bytes(*p)]
        }
        Operation::Reflect { v, c, .. } => {
            [v[0], c[1]].map(|len| len * v[0].min(v[1]) * p.bytes()).into()
        }
        _ => Vec::new(),
    }
}

/// The shape of the product that gives C as it is stored.
fn as_stored([m, n, k]: [usize; 3], c: StoredTile) -> [usize; 3] {
    if c.op.transposes { [n, m, k] } else { [m, n, k] }
}

/// Its operands, where C is the `result`.
fn operands(a: View, b: View, c: StoredTile, result: View) -> [View; 3] {
    if c.op.transposes { [b, a, result] } else { [a, b, result] }
}

impl Lane<'_> {
    pub(super) unsafe fn product(
        &self,
        operation: &Operation,
        alpha: c64,
        data: &[Buffer],
        pieces: &[Piece],
    ) -> Result {
        let (p, keep) = (self.p, |overwrites| if overwrites { c64::ZERO } else { c64::ONE });
        let stored = |index: usize, [rows, _]: [usize; 2]| tile(p, data[index], rows);
        // SAFETY: the caller's promise, and each shape lies within what is stored.
        unsafe {
            match *operation {
                Operation::Product { a, b, c, shape, overwrites } => {
                    let a = self.pass(Passed::beside(p, a, c), data[0], pieces[0])?;
                    let b = self.pass(Passed::beside(p, b, c), data[1], pieces[1])?;
                    let factors = [alpha, keep(overwrites)];
                    let operands = operands(a, b, c, stored(2, c.stored));
                    self.blas.gemm(as_stored(shape, c), factors, operands)
                }
                Operation::Products { a, b, c, shape, count } => {
                    let b = self.pass(Passed::beside(p, b, c), data[1], pieces[1])?;
                    let mut products = Vec::new();
                    for index in 0..count {
                        let at = if index == 0 { data[0] } else { data[2 * index + 1] };
                        let a = self.pass(Passed::beside(p, a, c), at, pieces[2 + index])?;
                        products.push(operands(a, b, c, stored(2 * index + 2, c.stored)));
                    }
                    self.launch_together(
                        as_stored(shape, c),
                        [alpha, c64::ONE],
                        &products,
                        pieces[0],
                    )
                }
                Operation::Sum { a, b, c, shape: shape @ [m, n, _], overwrites, count } => {
                    let term = |index: usize| {
                        let first = if index == 0 { 0 } else { 2 * index + 1 };
                        let at = pieces[1].at + (index * m * n * p.bytes()) as Address;
                        let (left, right) = (stored(first, a.stored), stored(first + 1, b.stored));
                        [left.with(a.op), right.with(b.op), View::new(at, m)]
                    };
                    let terms = Vec::from_iter((0..count).map(term));
                    self.launch_together(shape, [alpha, c64::ZERO], &terms, pieces[0])?;
                    self.add_up((pieces[1].at, count), [m, n], stored(2, c.stored), overwrites)
                }
                Operation::Gram { a, c, is_hermitian } => {
                    let view =
                        self.pass(Passed::in_gram(p, a, c, is_hermitian), data[0], pieces[0])?;
                    let triangle = if c.op.transposes { Triangle::Upper } else { Triangle::Lower };
                    let c = stored(1, c.stored);
                    self.blas.gram(a.shape(), alpha, [view, c], triangle, is_hermitian)
                }
                Operation::Scale { c } if alpha == c64::ZERO && data[0].pitch.is_none() => {
                    self.stream.fill(data[0].address, 0, c[0] * c[1] * p.bytes())
                }
                Operation::Scale { c } => self.blas.assign(c, alpha, stored(0, c), stored(0, c)),
                Operation::Solve { l, x } | Operation::Multiply { l, x } => {
                    let a = self.pass(Passed::beside(p, l.square, x), data[0], pieces[0])?;
                    let side = if x.op.transposes { Side::Right } else { Side::Left };
                    let triangle = if x.op.transposes == a.op.transposes {
                        l.triangle
                    } else {
                        l.triangle.transposed()
                    };
                    let apply = if matches!(operation, Operation::Solve { .. }) {
                        Blas::trsm
                    } else {
                        Blas::trmm
                    };
                    let l = Beside { side, a, triangle, diagonal: l.diagonal };
                    apply(self.blas, x.stored, l, stored(1, x.stored))
                }
                Operation::Reflect { v, t, c: shape @ [m, n], w, overwrites } => {
                    let k = v[0].min(v[1]);
                    let (whole, sums) = (View::new(pieces[0].at, m), View::new(pieces[1].at, k));
                    let (t, c, w) =
                        (stored(1, t.stored).with(t.op), stored(2, shape), stored(3, w));
                    self.copy([m, k], stored(0, v), whole)?;
                    self.make_unit_lower(whole, k)?;
                    if !overwrites {
                        self.copy([k, n], w, sums)?;
                    }
                    let vh = whole.with(Op::ADJOINT);
                    self.blas.gemm([k, n, m], [c64::ONE, keep(overwrites)], [vh, c, sums])?;
                    self.blas.gemm([k, n, k], [c64::ONE, c64::ZERO], [t, sums, w])?;
                    self.blas.gemm([m, n, k], [-c64::ONE, c64::ONE], [whole, w, c])
                }
                _ => unreachable!("panels and swaps have their own files"),
            }
        }
    }

    unsafe fn add_up(
        &self,
        (terms, count): (Address, usize),
        [m, n]: [usize; 2],
        c: View,
        overwrites: bool,
    ) -> Result {
        let [words, real_words] = words(self.p);
        let [length, stride] = [m, c.stride].map(|entries| entries as u64 * words / real_words);
        let keeps = u64::from(!overwrites);
        let arguments = [terms, count as u64, length, n as u64, real_words, c.at, stride, keeps];
        // SAFETY: the caller's promise.
        unsafe { self.launch(Function::AddUp, length as usize * n, &arguments) }
    }

    /// cuBLAS wants a batch's addresses on the device. As a kernel's arguments they get there in
    /// the stream's order, with no pinned buffer to keep.
    unsafe fn launch_together(
        &self,
        shape: [usize; 3],
        factors: [c64; 2],
        products: &[[View; 3]],
        lists: Piece,
    ) -> Result {
        let (count, strides) = (products.len(), |views: &[View; 3]| views.map(|it| it.stride));
        assert!(products.iter().all(|it| strides(it) == strides(&products[0])), "they lie alike");
        let addresses =
            (0..3).flat_map(|operand| products.iter().map(move |views| views[operand].at));
        let tiles = Some(&Tiles::new([0; 5], &Vec::from_iter(addresses)));
        let list = |operand: usize| View {
            at: lists.at + (operand * count * size_of::<Address>()) as Address,
            ..products[0][operand]
        };
        // SAFETY: the caller's promise, and the piece has room for the three lists.
        unsafe {
            let arguments = [3 * count as u64, lists.at];
            self.module.launch(self.stream, Function::ListTiles, 3 * count, tiles, &arguments)?;
            self.blas.gemm_batched(shape, factors, [0, 1, 2].map(list), count)
        }
    }

    unsafe fn pass(
        &self,
        Passed { operand, by_way_of }: Passed,
        at: Buffer,
        piece: Piece,
    ) -> Result<View> {
        let ([rows, cols], original) = (operand.stored, tile(self.p, at, operand.stored[0]));
        let Some(op) = by_way_of else { return Ok(original.with(operand.op)) };
        let copy = View::new(piece.at, cols);
        // SAFETY: the caller's promise, and the piece is as large as the tile.
        unsafe { self.copy([cols, rows], original.with(op), copy) }
            .map(|()| copy.with(operand.op.then(op)))
    }
}
