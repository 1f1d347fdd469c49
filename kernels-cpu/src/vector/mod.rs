//! Our own kernels, written once for every instruction set and precision.
//!
//! `gemm` and `triangular` choose blocks and layouts in safe code. The modules that follow pointers
//! check the shapes they are given.

mod corner;
#[allow(unsafe_code)]
mod dots;
mod gemm;
#[allow(unsafe_code)]
mod leaves;
#[allow(unsafe_code)]
mod reflect;
#[allow(unsafe_code)]
mod simd;
#[allow(unsafe_code)]
mod slivers;
#[allow(unsafe_code)]
mod substitute;
#[allow(unsafe_code)]
mod sums;
#[allow(unsafe_code)]
mod thin;
mod triangular;
#[allow(unsafe_code)]
mod update;

use simd::Simd;
pub use simd::portable::Portable;
#[cfg(target_arch = "x86_64")]
pub use simd::{avx2::Avx2, avx512::Avx512};
use tilework_dense::{Diagonal, MatrixMut, MatrixRef, Scalar, Triangle, Triangular};

use crate::band::Band;
use crate::sharing::rewrite_shared;
use crate::strides::has_contiguous_columns;
use crate::summation::pairwise;
use crate::{Breakdown, Kernels, Operand, Product, level1, plain, with_scratch};

/// Nearly equal parts of `0..len`, of at most `most`, that start on multiples of `step`.
fn parts(len: usize, most: usize, step: usize) -> impl Iterator<Item = std::ops::Range<usize>> {
    let size =
        if len <= most { len } else { len.div_ceil(len.div_ceil(most)).next_multiple_of(step) };
    (0..len).step_by(size).map(move |start| start..len.min(start + size))
}

/// The kernel set of one instruction set. With `STREAMS`, what other cores read is written past the
/// caches.
pub struct Vectorised<S, const STREAMS: bool = false>(pub S);

impl<S: Simd, T: Scalar<Real = S::Real>, const STREAMS: bool> Kernels<T>
    for Vectorised<S, STREAMS>
{
    fn gemm(&self, product: Product<'_, T>, c: MatrixMut<'_, T>) {
        pairwise(product, c, |product, c| gemm::gemm(self.0, product, c));
    }

    fn trmm(&self, product: Product<'_, T>, shape: (Triangle, Diagonal), c: MatrixMut<'_, T>) {
        if has_contiguous_columns(c.view())
            && has_contiguous_columns(product.b.view.transposed())
            && c.cols() > 0
        {
            gemm::trmm(self.0, product, shape, c);
        } else {
            plain::trmm(self, product, shape, c);
        }
    }

    fn narrow_lu(&self, a: MatrixMut<'_, T>, swaps: &mut [usize]) {
        leaves::lu(self.0, a, swaps);
    }

    fn narrow_qr(&self, a: MatrixMut<'_, T>, r: MatrixMut<'_, T>, t: MatrixMut<'_, T>) {
        leaves::qr(self.0, a, r, t);
    }

    fn narrow_reflect(&self, v: MatrixRef<'_, T>, t: MatrixRef<'_, T>, c: MatrixMut<'_, T>) {
        reflect::reflect(self.0, v, t, c);
    }

    fn trsm(&self, l: Triangular<Operand<'_, T>>, x: MatrixMut<'_, T>, keep: Option<&mut [T]>) {
        triangular::trsm(self.0, l, x, keep, STREAMS);
    }

    fn potrf(&self, a: MatrixMut<'_, T>, keep: Option<&mut [T]>) -> Result<(), Breakdown> {
        triangular::potrf(self.0, a, keep, STREAMS)
    }

    fn add_columns(&self, a: MatrixRef<'_, T>, x: &[T], y: &mut [T]) {
        thin::add_columns(self.0, a, x, y);
    }

    fn dot_columns(&self, a: MatrixRef<'_, T>, x: &[T], y: &mut [T]) {
        let (a, x) =
            (Operand::new(a.transposed()), Operand::new(MatrixRef::from_column(x).transposed()));
        let product = Product::assign(T::one(), a.conjugated(), x);
        pairwise(product, MatrixMut::from_column(y), |product, y| dots::dots(self.0, product, y));
    }

    fn largest(&self, x: &[T]) -> usize {
        self.0.run(
            #[inline(always)]
            || level1::largest(x),
        )
    }

    fn scale(&self, alpha: T, x: &mut [T]) {
        self.0.run(
            #[inline(always)]
            || level1::scale(alpha, x),
        );
    }

    fn rotate(&self, cosine: T::Real, sine: T, x: &mut [T], y: &mut [T]) {
        self.0.run(
            #[inline(always)]
            || level1::rotate(cosine, sine, x, y),
        );
    }

    fn norm(&self, x: &[T]) -> T::Real {
        self.0.run(
            #[inline(always)]
            || level1::norm(x),
        )
    }

    fn permute(&self, a: MatrixMut<'_, T>, sources: &[usize]) {
        if STREAMS {
            rewrite_shared(a, |old, new| plain::gather(old, sources, new))
        } else {
            plain::permute(a, sources)
        }
    }

    fn packed_len(&self, rows: usize, cols: usize) -> Option<usize> {
        Some(slivers::packed_len::<S, T>(rows, cols))
    }

    fn pack(&self, a: MatrixRef<'_, T>, into: &mut [T]) {
        if STREAMS {
            slivers::pack_shared(self.0, a, into)
        } else {
            _ = slivers::pack(self.0, a, Band::ALL, into)
        }
    }

    fn packed_triangular_len(&self, order: usize) -> Option<usize> {
        Some(substitute::triangular_len::<S, T>(order))
    }

    fn pack_triangular(&self, l: Triangular<Operand<'_, T>>, into: &mut [T]) {
        if !STREAMS {
            return triangular::pack_triangular(self.0, l, into);
        }
        with_scratch(into.len(), |own| {
            triangular::pack_triangular(self.0, l, own);
            triangular::share_triangular::<S, T>(own, l.square.view.rows(), into);
        });
    }
}
