//! The kernels of reductions that make one reflector at a time.

use tilework_dense::{MatrixMut, Scalar};

use crate::Product;

/// The widest band whose [`Sweeps`] can be applied.
pub const WIDEST_BAND: usize = 64;

/// The matrix u·vᴴ, as `[u, v]`.
pub type Term<'a, T> = [&'a [T]; 2];

/// Each goes through a matrix once, so a reduction does as much as it can in one call. The columns of every
/// matrix are contiguous, and no entry is NaN or infinite.
pub trait ReductionKernels<T: Scalar>: Sync {
    /// xᴴ·y.
    fn dot(&self, x: &[T], y: &[T]) -> T;

    /// y ← α·x + β·y.
    fn axpby(&self, alpha: T, x: &[T], beta: T, y: &mut [T]);

    /// y ← A·x.
    fn multiply(&self, a: MatrixMut<'_, T>, x: &[T], y: &mut [T]);

    /// Subtracts up to two terms from A. Then, given z and y, y ← Aᴴ·z.
    fn update(&self, a: MatrixMut<'_, T>, terms: &[Term<'_, T>], z_y: Option<(&[T], &mut [T])>);

    /// For the Hermitian matrix in the lower triangle of `a` from row and column `first` on: subtracts v·wᴴ +
    /// w·vᴴ, if those are given. Then, given x, sets two vectors whose sum is A·x. All are as long as `a`.
    fn update_hermitian(
        &self,
        a_first: (MatrixMut<'_, T>, usize),
        v_w: Option<Term<'_, T>>,
        x_parts: Option<(&[T], [&mut [T]; 2])>,
    );

    /// A [`gemm`](crate::Kernels::gemm) of few rows, whose second operand is not in cache. Nothing is packed, and
    /// it writes all of C.
    fn thin_product(&self, product: Product<'_, T>, c: MatrixMut<'_, T>);

    /// Z ← Q·Z, where Q is the product of all the reflectors, the first sweep's on the left. It calls
    /// `checkpoint` now and then.
    fn apply_sweeps(&self, sweeps: Sweeps<'_, T>, z: MatrixMut<'_, T>, checkpoint: fn());
}

/// The reflectors that chase the bulges out of a band matrix of order n.
///
/// Sweep s has an entry for each row after row s, and the sweeps lie end to end. Each is cut into reflectors
/// as long as the band is wide. A reflector has τ in place of its leading 1.
#[derive(Clone, Copy)]
pub struct Sweeps<'a, T> {
    /// All n·(n − 1)/2 of them.
    pub entries: &'a [T],
    /// The width of the band.
    pub band: usize,
}

/// Where a sweep starts among the [`Sweeps`] of a matrix of order `n`.
#[inline]
pub fn sweep_start(n: usize, sweep: usize) -> usize {
    sweep * (2 * n - sweep).saturating_sub(1) / 2
}
