//! cuBLAS, with the precision as a value.

use std::ptr::null_mut;

use tilework_dense::{Diagonal, Op, Scalar, Side, Triangle, c32, c64};
use tilework_models::Precision;

use super::Address;
use super::api::{Result, blas, call, call_for, int};
use super::handle::Handle;
use super::stream::Stream;

/// A matrix on the device, by columns `stride` entries apart, and how it is read.
#[derive(Clone, Copy)]
pub struct View {
    pub at: Address,
    pub stride: usize,
    pub op: Op,
}

impl View {
    pub fn new(at: Address, stride: usize) -> Self {
        Self { at, stride, op: Op::NONE }
    }

    pub fn with(self, op: Op) -> Self {
        Self { op: self.op.then(op), ..self }
    }

    fn operation(self, precision: Precision) -> blas::cublasOperation_t {
        use blas::cublasOperation_t::*;
        match (self.op.transposes, self.op.conjugates && is_complex(precision)) {
            (false, false) => CUBLAS_OP_N,
            (true, false) => CUBLAS_OP_T,
            (true, true) => CUBLAS_OP_C,
            (false, true) => unreachable!("cuBLAS conjugates only what it transposes"),
        }
    }
}

pub fn is_complex(precision: Precision) -> bool {
    matches!(precision, Precision::C32 | Precision::C64)
}

/// A number in any precision, with the alignment of the widest. Its real part comes first.
#[repr(C, align(16))]
struct Number([u8; 16]);

impl Number {
    fn new(precision: Precision, value: c64) -> Self {
        Self(match precision {
            Precision::F32 | Precision::C32 => bytemuck::cast([value.cast::<c32>(); 2]),
            _ => bytemuck::cast(value),
        })
    }

    fn pointer<T>(&self) -> *const T {
        self.0.as_ptr().cast()
    }
}

fn fill_mode(triangle: Triangle) -> blas::cublasFillMode_t {
    use blas::cublasFillMode_t::*;
    if triangle == Triangle::Lower { CUBLAS_FILL_MODE_LOWER } else { CUBLAS_FILL_MODE_UPPER }
}

/// A triangular matrix beside another. `triangle` is the stored one.
#[derive(Clone, Copy)]
pub struct Beside {
    pub side: Side,
    pub a: View,
    pub triangle: Triangle,
    pub diagonal: Diagonal,
}

impl Beside {
    fn modes(self) -> (blas::cublasSideMode_t, blas::cublasFillMode_t, blas::cublasDiagType_t) {
        use blas::{cublasDiagType_t::*, cublasSideMode_t::*};
        let side = if self.side == Side::Left { CUBLAS_SIDE_LEFT } else { CUBLAS_SIDE_RIGHT };
        let diagonal =
            if self.diagonal == Diagonal::Unit { CUBLAS_DIAG_UNIT } else { CUBLAS_DIAG_NON_UNIT };
        (side, fill_mode(self.triangle), diagonal)
    }
}

/// A handle with one stream, and so with a workspace of its own.
pub struct BlasHandle(Handle<blas::cublasHandle_t>);

impl BlasHandle {
    pub fn new(stream: &Stream) -> Result<Self> {
        let mut handle = null_mut();
        // SAFETY: the handle is used once it has been made, and its owner drops it before the stream.
        unsafe {
            call!(cublasCreate_v2(&mut handle))?;
            let blas = Self(Handle::new(handle, |it| _ = call!(cublasDestroy_v2(it))));
            call!(cublasSetStream_v2(handle, stream.0.cast()))?;
            // Every product keeps the digits of its precision: no TF32.
            call!(cublasSetMathMode(handle, blas::cublasMath_t::CUBLAS_DEFAULT_MATH)).map(|()| blas)
        }
    }
}

/// Its routines of one precision.
#[derive(Clone, Copy)]
pub struct Blas<'a>(pub &'a BlasHandle, pub Precision);

/// # Safety
/// In every routine, the matrices have these shapes, and no access conflicts with theirs until the
/// stream has got this far. What is written is not transposed.
impl Blas<'_> {
    /// C ← α·A·B + β·C.
    pub unsafe fn gemm(self, [m, n, k]: [usize; 3], factors: [c64; 2], abc: [View; 3]) -> Result {
        let (Self(handle, p), [a, b, c]) = (self, abc);
        let [alpha, beta] = factors.map(|factor| Number::new(p, factor));
        // SAFETY: the caller's promise.
        unsafe {
            call_for!(p, [cublasSgemm_v2 cublasDgemm_v2 cublasCgemm_v2 cublasZgemm_v2](
                *handle.0, a.operation(p), b.operation(p), int(m)?, int(n)?, int(k)?, alpha.pointer(),
                a.at as _, int(a.stride)?, b.at as _, int(b.stride)?, beta.pointer(), c.at as _, int(c.stride)?
            ))
        }
    }

    /// C ← α·A·B + β·C, `count` times. Each view is at a list of its matrices' addresses.
    pub unsafe fn gemm_batched(
        self,
        [m, n, k]: [usize; 3],
        factors: [c64; 2],
        [a, b, c]: [View; 3],
        count: usize,
    ) -> Result {
        let Self(handle, p) = self;
        let [alpha, beta] = factors.map(|factor| Number::new(p, factor));
        // SAFETY: the caller's promise.
        unsafe {
            call_for!(p, [cublasSgemmBatched cublasDgemmBatched cublasCgemmBatched cublasZgemmBatched](
                *handle.0, a.operation(p), b.operation(p), int(m)?, int(n)?, int(k)?, alpha.pointer(),
                a.at as _, int(a.stride)?, b.at as _, int(b.stride)?, beta.pointer(), c.at as _, int(c.stride)?,
                int(count)?
            ))
        }
    }

    /// C ← C + α·A·Aᴴ, or Aᵀ, in one triangle. A is n × k, and is stored so or mirrored.
    pub unsafe fn gram(
        self,
        [n, k]: [usize; 2],
        alpha: c64,
        [a, c]: [View; 2],
        triangle: Triangle,
        is_hermitian: bool,
    ) -> Result {
        let Self(handle, p) = self;
        let ([alpha, beta], mode) =
            ([alpha, c64::ONE].map(|factor| Number::new(p, factor)), fill_mode(triangle));
        macro_rules! update {
            ($($function:ident)+) => {
                // SAFETY: the caller's promise.
                unsafe {
                    call_for!(p, [$($function)+](
                        *handle.0, mode, a.operation(p), int(n)?, int(k)?, alpha.pointer(),
                        a.at as _, int(a.stride)?, beta.pointer(), c.at as _, int(c.stride)?
                    ))
                }
            };
        }
        if is_hermitian {
            update!(cublasSsyrk_v2 cublasDsyrk_v2 cublasCherk_v2 cublasZherk_v2)
        } else {
            update!(cublasSsyrk_v2 cublasDsyrk_v2 cublasCsyrk_v2 cublasZsyrk_v2)
        }
    }

    /// X ← A⁻¹·X or X·A⁻¹.
    pub unsafe fn trsm(self, [m, n]: [usize; 2], l: Beside, x: View) -> Result {
        let Self(handle, p) = self;
        let ((side, mode, diagonal), one) = (l.modes(), Number::new(p, c64::ONE));
        // SAFETY: the caller's promise.
        unsafe {
            call_for!(p, [cublasStrsm_v2 cublasDtrsm_v2 cublasCtrsm_v2 cublasZtrsm_v2](
                *handle.0, side, mode, l.a.operation(p), diagonal, int(m)?, int(n)?, one.pointer(),
                l.a.at as _, int(l.a.stride)?, x.at as _, int(x.stride)?
            ))
        }
    }

    /// X ← A·X or X·A.
    pub unsafe fn trmm(self, [m, n]: [usize; 2], l: Beside, x: View) -> Result {
        let Self(handle, p) = self;
        let ((side, mode, diagonal), one) = (l.modes(), Number::new(p, c64::ONE));
        // SAFETY: the caller's promise. Giving X as the result too is the documented way to work
        // in place.
        unsafe {
            call_for!(p, [cublasStrmm_v2 cublasDtrmm_v2 cublasCtrmm_v2 cublasZtrmm_v2](
                *handle.0, side, mode, l.a.operation(p), diagonal, int(m)?, int(n)?, one.pointer(),
                l.a.at as _, int(l.a.stride)?, x.at as _, int(x.stride)?, x.at as _, int(x.stride)?
            ))
        }
    }

    /// C ← α·A, where A is apart from C or is C itself.
    pub unsafe fn assign(self, [m, n]: [usize; 2], alpha: c64, a: View, c: View) -> Result {
        let Self(handle, p) = self;
        let [alpha, zero] = [alpha, c64::ZERO].map(|factor| Number::new(p, factor));
        // SAFETY: the caller's promise. With β = 0, the second term is not read.
        unsafe {
            call_for!(p, [cublasSgeam cublasDgeam cublasCgeam cublasZgeam](
                *handle.0, a.operation(p), c.operation(p), int(m)?, int(n)?, alpha.pointer(), a.at as _, int(a.stride)?,
                zero.pointer(), c.at as _, int(c.stride)?, c.at as _, int(c.stride)?
            ))
        }
    }

    /// C ← diag(x)·C.
    pub unsafe fn scale_rows(self, [m, n]: [usize; 2], x: Address, c: View) -> Result {
        let Self(handle, p) = self;
        // SAFETY: the caller's promise. It works in place when the strides are equal.
        unsafe {
            call_for!(p, [cublasSdgmm cublasDdgmm cublasCdgmm cublasZdgmm](
                *handle.0, blas::cublasSideMode_t::CUBLAS_SIDE_LEFT, int(m)?, int(n)?,
                c.at as _, int(c.stride)?, x as _, 1, c.at as _, int(c.stride)?
            ))
        }
    }
}
