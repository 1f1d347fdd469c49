//! What a kernel set computes.
//!
//! There is one form of each operation. The others follow from it by transposing views.

use std::ops::Range;

use num_traits::{Float, Zero};
use tilework_dense::{Diagonal, MatrixMut, MatrixRef, Op, Scalar, Triangle, Triangular};

use crate::band::Band;
use crate::bunch_kaufman::Step;
use crate::reductions::ReductionKernels;
use crate::small::SmallKernels;

/// The most columns that [`Kernels::narrow_lu`] and [`Kernels::narrow_qr`] take.
pub const NARROW: usize = 8;

/// The kernels of one set, in one precision. Each runs on the calling thread, but for what it gives
/// to a [`Join`].
///
/// A set may have a *packed* form of a matrix, which its products read faster. A caller that uses
/// a matrix many times packs it once; otherwise each kernel packs for itself, with the same result
/// to the last bit.
///
/// # Panics
/// Every kernel panics if shapes, or the lengths of packed forms, do not match.
pub trait Kernels<T: Scalar>: Send + Sync {
    /// C ← C + α·A·Bᵀ, or as `product` says otherwise.
    fn gemm(&self, product: Product<'_, T>, c: MatrixMut<'_, T>);

    /// The same product, where A is triangular or a trapezoid, and all of C is written. Nothing
    /// outside the triangle is read, nor is a unit diagonal.
    fn trmm(&self, product: Product<'_, T>, shape: (Triangle, Diagonal), c: MatrixMut<'_, T>);

    /// LU with partial pivoting of at most [`NARROW`] contiguous columns, and no
    /// fewer rows. Sets a swap for each. A zero pivot leaves its column as it is.
    fn narrow_lu(&self, a: MatrixMut<'_, T>, swaps: &mut [usize], join: Join);

    /// QR of such a matrix. Replaces it with V, ones and zeros included, and sets the upper
    /// triangles of R and of the T of Q = I − V·T·Vᴴ.
    fn narrow_qr(&self, a_r_t: [MatrixMut<'_, T>; 3], join: Join);

    /// C ← Qᴴ·C, with the V and T that [`Kernels::narrow_qr`] gives for its most columns. T has
    /// zeros below its diagonal, and all columns are contiguous.
    fn narrow_reflect(&self, v: MatrixRef<'_, T>, t: MatrixRef<'_, T>, c: MatrixMut<'_, T>);

    /// X ← X·L⁻ᵀ, for a triangular matrix L. For a lower one, also packs the result into `keep`.
    fn trsm(&self, l: Triangular<Operand<'_, T>>, x: MatrixMut<'_, T>, keep: Option<&mut [T]>);

    /// Replaces the lower triangle of A = L·Lᴴ with L. Also packs the triangular conjugate of L,
    /// which solves X·L⁻ᴴ, into `keep`. A failure leaves the factor of the block before its
    /// column, and any values in the rest of the triangle.
    fn potrf(&self, a: MatrixMut<'_, T>, keep: Option<&mut [T]>) -> Result<(), Breakdown>;

    /// C ← Q·C, or Qᴴ·C if `op` transposes, for the reflectors below the diagonal of V and their scalars.
    /// The columns of V are contiguous, and its sums are not cut into blocks.
    fn reflect_each(&self, v: MatrixRef<'_, T>, tau: &[T], op: Op, c: MatrixMut<'_, T>);

    /// x ← L⁻¹·x going forwards, and x ← L⁻ᵀ·x going backwards, for a unit lower L with swaps between its
    /// columns. Only the second may be conjugated. The rows of both lie side by side, and the same way.
    fn solve_interleaved(&self, l: (Operand<'_, T>, &[Step]), order: Order, x: MatrixMut<'_, T>);

    /// Exchanges each contiguous column `j` with column `swaps[j] − start`.
    fn swap_columns(&self, a: MatrixMut<'_, T>, swaps_start: (&[usize], usize), order: Order);

    /// The largest |re| or |im| in contiguous columns, or NaN if they have one.
    fn largest_part(&self, a: MatrixRef<'_, T>) -> T::Real;

    /// Copies a matrix, quickly also if the lines of the two run different ways.
    fn copy(&self, from: MatrixRef<'_, T>, to: MatrixMut<'_, T>);

    /// y ← y + A·x, where the columns of A are contiguous.
    fn add_columns(&self, a: MatrixRef<'_, T>, x: &[T], y: &mut [T]);

    /// y ← A·x, likewise.
    fn combine_columns(&self, a: MatrixRef<'_, T>, x: &[T], y: &mut [T]);

    /// y ← Aᴴ·x, where the columns of A are contiguous.
    fn dot_columns(&self, a: MatrixRef<'_, T>, x: &[T], y: &mut [T]);

    /// The index of the first entry with the largest |re| + |im|. NaN is the largest of all.
    fn largest(&self, x: &[T]) -> usize;

    /// x ← α·x.
    fn scale(&self, alpha: T, x: &mut [T]);

    /// (x, y) ← (c·x + s̄·y, c·y − s·x), for the cosine c and the sine s.
    fn rotate(&self, cosine: T::Real, sine: T, x: &mut [T], y: &mut [T]);

    /// The Euclidean norm, with no overflow or underflow on the way.
    fn norm(&self, x: &[T]) -> T::Real;

    /// Row `i` of a matrix with contiguous columns becomes what row `sources[i]` was.
    fn permute(&self, a: MatrixMut<'_, T>, sources: &[usize]);

    /// The length of the packed form of an operand, if this set has one.
    fn packed_len(&self, _rows: usize, _cols: usize) -> Option<usize> {
        None
    }

    /// Packs an operand.
    fn pack(&self, _a: MatrixRef<'_, T>, _into: &mut [T]) {}

    /// The length of the packed form of a triangular matrix, if this set has one.
    fn packed_triangular_len(&self, _order: usize) -> Option<usize> {
        None
    }

    /// Packs a triangular matrix, with its conjugation and its kind of diagonal.
    fn pack_triangular(&self, _l: Triangular<Operand<'_, T>>, _into: &mut [T]) {}

    /// Its kernels for reductions to tridiagonal and bidiagonal form, and for pivoted QR.
    fn reductions(&self) -> &dyn ReductionKernels<T>;

    /// Its kernels for small matrices, if it has any.
    fn small(&self) -> Option<&dyn SmallKernels<T>> {
        None
    }
}

/// Runs two closures, perhaps at once.
pub type Join = fn(&mut (dyn FnMut() + Send), &mut (dyn FnMut() + Send));

/// The order in which a list of swaps or rotations is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// As the factorisation made them.
    Forwards,
    /// Which undoes that.
    Backwards,
}

impl Order {
    /// Those of a list of this length.
    #[inline(always)]
    pub fn indices(self, len: usize) -> impl Iterator<Item = usize> {
        (0..len).map(move |i| if self == Self::Forwards { i } else { len - 1 - i })
    }
}

/// A matrix that a kernel reads.
#[derive(Clone, Copy)]
pub struct Operand<'a, T> {
    pub(crate) view: MatrixRef<'a, T>,
    pub(crate) is_conjugated: bool,
    pub(crate) packed: Option<&'a [T]>,
    /// Whether the view only gives the shape.
    pub(crate) is_only_packed: bool,
}

impl<'a, T: Scalar> Operand<'a, T> {
    /// What `op` makes of `a`.
    #[inline]
    pub fn of(op: Op, a: MatrixRef<'a, T>) -> Self {
        let operand = Self::new(if op.transposes { a.transposed() } else { a });
        if op.conjugates { operand.conjugated() } else { operand }
    }

    /// These entries.
    #[inline]
    pub fn new(view: MatrixRef<'a, T>) -> Self {
        Self { view, is_conjugated: false, packed: None, is_only_packed: false }
    }

    /// These entries, as one row.
    pub(crate) fn row(x: &'a [T]) -> Self {
        Self::new(MatrixRef::from_column(x).transposed())
    }

    /// The complex conjugate.
    #[inline]
    #[must_use]
    pub fn conjugated(self) -> Self {
        Self { is_conjugated: T::IS_COMPLEX && !self.is_conjugated, ..self }
    }

    /// The same operand, with its packed form if there is one.
    #[inline]
    #[must_use]
    pub fn packed(self, packed: Option<&'a [T]>) -> Self {
        Self { packed, ..self }
    }

    /// The entries, before any conjugation.
    #[inline]
    pub fn view(&self) -> MatrixRef<'a, T> {
        self.view
    }

    /// The same conjugation of other entries.
    #[inline]
    #[must_use]
    pub fn map(self, change: impl FnOnce(MatrixRef<'a, T>) -> MatrixRef<'a, T>) -> Self {
        Self { view: change(self.view), packed: None, ..self }
    }

    /// Entry `(i, j)`.
    #[inline]
    pub fn at(&self, i: usize, j: usize) -> T {
        if self.is_conjugated { self.view[(i, j)].conjugate() } else { self.view[(i, j)] }
    }
}

/// Which operands of a product are conjugated.
#[derive(Clone, Copy)]
pub(crate) struct Conjugation {
    pub a: bool,
    pub b: bool,
}

/// α·A·Bᵀ, and what becomes of it. A and B have the same number of columns.
#[derive(Clone, Copy)]
pub struct Product<'a, T> {
    pub(crate) alpha: T,
    pub(crate) a: Operand<'a, T>,
    pub(crate) b: Operand<'a, T>,
    pub(crate) overwrites: bool,
    pub(crate) triangle: Option<Triangle>,
}

impl<'a, T: Scalar> Product<'a, T> {
    /// C ← C + α·A·Bᵀ.
    #[inline]
    pub fn add(alpha: T, a: Operand<'a, T>, b: Operand<'a, T>) -> Self {
        Self { alpha, a, b, overwrites: false, triangle: None }
    }

    /// C ← C − A·Bᵀ.
    #[inline]
    pub fn subtract(a: Operand<'a, T>, b: Operand<'a, T>) -> Self {
        Self::add(-T::one(), a, b)
    }

    /// C ← α·A·Bᵀ, whatever C holds.
    #[inline]
    pub fn assign(alpha: T, a: Operand<'a, T>, b: Operand<'a, T>) -> Self {
        Self { overwrites: true, ..Self::add(alpha, a, b) }
    }

    /// The same, on one triangle of a square C. The other is neither read nor written.
    #[inline]
    #[must_use]
    pub fn within(self, triangle: Triangle) -> Self {
        Self { triangle: Some(triangle), ..self }
    }

    /// The terms of each sum.
    #[inline]
    pub fn depth(&self) -> usize {
        self.a.view.cols()
    }

    /// The triangle that it keeps within.
    #[inline]
    pub fn triangle(&self) -> Option<Triangle> {
        self.triangle
    }

    /// What it does to a block of C, which is on the diagonal or wholly inside any triangle.
    #[inline]
    #[must_use]
    pub fn block(self, rows: Range<usize>, cols: Range<usize>) -> Self {
        let triangle = self.triangle.filter(|_| rows == cols);
        let [a, b] = [(self.a, rows), (self.b, cols)]
            .map(|(it, rows)| it.map(|it| it.block(rows, 0..it.cols())));
        Self { a, b, triangle, ..self }
    }

    /// What does the same to the transpose of C.
    pub(crate) fn transposed(self) -> Self {
        Self { a: self.b, b: self.a, triangle: self.triangle.map(Triangle::transposed), ..self }
    }

    /// What it does if its sums have no terms.
    pub(crate) fn without_terms(self, mut c: MatrixMut<'_, T>) {
        if self.overwrites {
            Band::of(self.triangle).entries(c.rows(), c.cols()).for_each(|at| c[at] = T::zero());
        }
    }

    /// The rows and columns of C, and the number of terms in each sum.
    #[inline]
    #[track_caller]
    pub(crate) fn shape(&self, c: &MatrixMut<'_, T>) -> [usize; 3] {
        let (a, b) = (self.a.view, self.b.view);
        assert_eq!((a.rows(), b.rows(), a.cols()), (c.rows(), c.cols(), b.cols()), "shapes differ");
        assert!(self.triangle.is_none() || c.rows() == c.cols(), "a triangle is of a square");
        [c.rows(), c.cols(), a.cols()]
    }
}

/// The order of `l`, which is the number of columns of `x`.
#[inline]
#[track_caller]
pub(crate) fn order<T: Scalar>(l: Triangular<Operand<'_, T>>, x: &MatrixMut<'_, T>) -> usize {
    let square = l.square.view;
    assert_eq!((square.rows(), square.cols()), (x.cols(), x.cols()), "shapes differ");
    x.cols()
}

/// Whether its reciprocal is a normal number, and so as good as a division.
#[inline(always)]
fn is_safe<T: Scalar>(pivot: T) -> bool {
    let least = T::Real::min_positive_value();
    (least..=least.recip()).contains(&pivot.re().abs().max(pivot.im().abs()))
}

/// That of a pivot, if it is safe.
#[inline(always)]
pub(crate) fn reciprocal<T: Scalar>(pivot: T) -> Option<T> {
    let (square, least) =
        (pivot.modulus_squared(), T::Real::min_positive_value() / T::Real::epsilon());
    if !T::IS_COMPLEX {
        if is_safe(pivot) { Some(T::from_real(pivot.re().recip())) } else { None }
    } else if !(square >= least && square <= least.recip()) {
        far_reciprocal(pivot)
    } else if pivot.im().is_zero() {
        Some(T::from_real(pivot.re().recip()))
    } else {
        Some(pivot.conjugate().scaled(square.recip()))
    }
}

/// For a complex pivot whose square is near an end of the range.
#[cold]
#[inline(never)]
fn far_reciprocal<T: Scalar>(pivot: T) -> Option<T> {
    is_safe(pivot).then(|| T::one().divided(pivot))
}

pub(crate) fn has_safe_reciprocals<T: Scalar>(l: Triangular<Operand<'_, T>>) -> bool {
    l.diagonal == Diagonal::Unit
        || (0..l.square.view.rows()).all(|j| is_safe(l.square.view[(j, j)]))
}

/// The pivot at which a Cholesky factorisation stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Breakdown {
    /// Its column, from 0.
    pub column: usize,
    /// Whether it is finite, and so zero or negative.
    pub is_finite: bool,
}

impl Breakdown {
    /// The square root of a pivot, if the factorisation can go on from it.
    #[inline(always)]
    pub(crate) fn root<T: Scalar>(pivot: T, column: usize) -> Result<T::Real, Self> {
        let is_finite = pivot.all_finite();
        if is_finite && pivot.re() > T::Real::zero() {
            Ok(pivot.re().sqrt())
        } else {
            Err(Self { column, is_finite })
        }
    }
}
