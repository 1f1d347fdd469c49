//! cuSOLVER's factorisations, with the precision as a value.

use std::ptr::null_mut;

use tilework_dense::Triangle;
use tilework_models::Precision;

use super::Address;
use super::api::{Result, call, call_for, int, solver};
use super::blas::View;
use super::handle::Handle;
use super::stream::Stream;

/// What is done to a matrix.
#[derive(Clone, Copy)]
pub enum Factoring {
    Cholesky(Triangle),
    Lu,
    Qr,
}

/// The device memory of a factorisation, other than its matrix.
#[derive(Clone, Copy)]
pub struct Outputs {
    /// LU's pivots, as 32-bit rows from 1, or QR's τ.
    pub vector: Address,
    pub info: Address,
    pub workspace: Address,
    pub workspace_len: usize,
}

/// A handle with one stream.
pub struct Solver(Handle<solver::cusolverDnHandle_t>);

fn fill_mode(triangle: Triangle) -> solver::cublasFillMode_t {
    use solver::cublasFillMode_t::*;
    if triangle == Triangle::Lower { CUBLAS_FILL_MODE_LOWER } else { CUBLAS_FILL_MODE_UPPER }
}

impl Solver {
    pub fn new(stream: &Stream) -> Result<Self> {
        let mut handle = null_mut();
        // SAFETY: the handle is used once it has been made, and its owner drops it before the stream.
        unsafe {
            call!(cusolverDnCreate(&mut handle))?;
            let solver = Self(Handle::new(handle, |it| _ = call!(cusolverDnDestroy(it))));
            call!(cusolverDnSetStream(handle, stream.0.cast())).map(|()| solver)
        }
    }

    /// The entries of workspace that [`Solver::factor`] needs. `a` may be at any address on the device.
    pub fn workspace_len(
        &self,
        p: Precision,
        what: Factoring,
        [m, n]: [usize; 2],
        a: View,
    ) -> Result<usize> {
        let (m, n, mut len) = (int(m)?, int(n)?, 0);
        // SAFETY: a query reads no matrix.
        unsafe {
            match what {
                Factoring::Cholesky(triangle) => call_for!(p, [
                    cusolverDnSpotrf_bufferSize cusolverDnDpotrf_bufferSize cusolverDnCpotrf_bufferSize cusolverDnZpotrf_bufferSize
                ](*self.0, fill_mode(triangle), n, a.at as _, int(a.stride)?, &mut len)),
                Factoring::Lu => call_for!(p, [
                    cusolverDnSgetrf_bufferSize cusolverDnDgetrf_bufferSize cusolverDnCgetrf_bufferSize cusolverDnZgetrf_bufferSize
                ](*self.0, m, n, a.at as _, int(a.stride)?, &mut len)),
                Factoring::Qr => call_for!(p, [
                    cusolverDnSgeqrf_bufferSize cusolverDnDgeqrf_bufferSize cusolverDnCgeqrf_bufferSize cusolverDnZgeqrf_bufferSize
                ](*self.0, m, n, a.at as _, int(a.stride)?, &mut len)),
            }?;
        }
        Ok(len.unsigned_abs() as usize)
    }

    /// # Safety
    /// The memory has these sizes, and no access conflicts until the stream has got this far.
    pub unsafe fn factor(
        &self,
        p: Precision,
        what: Factoring,
        [m, n]: [usize; 2],
        a: View,
        out: Outputs,
    ) -> Result {
        let (m, n, Outputs { vector, info, workspace, workspace_len }) = (int(m)?, int(n)?, out);
        let len = int(workspace_len)?;
        // SAFETY: the caller's promise.
        unsafe {
            match what {
                Factoring::Cholesky(triangle) => {
                    call_for!(p, [cusolverDnSpotrf cusolverDnDpotrf cusolverDnCpotrf cusolverDnZpotrf](
                        *self.0, fill_mode(triangle), n, a.at as _, int(a.stride)?, workspace as _, len, info as _
                    ))
                }
                Factoring::Lu => {
                    call_for!(p, [cusolverDnSgetrf cusolverDnDgetrf cusolverDnCgetrf cusolverDnZgetrf](
                        *self.0, m, n, a.at as _, int(a.stride)?, workspace as _, vector as _, info as _
                    ))
                }
                Factoring::Qr => {
                    call_for!(p, [cusolverDnSgeqrf cusolverDnDgeqrf cusolverDnCgeqrf cusolverDnZgeqrf](
                        *self.0, m, n, a.at as _, int(a.stride)?, vector as _, workspace as _, len, info as _
                    ))
                }
            }
        }
    }
}
