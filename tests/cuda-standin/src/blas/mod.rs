//! The entry points of cuBLAS. Scalars are on the host, and are read during the call.

mod entrywise;
mod product;
mod triangular;

pub use entrywise::*;
pub use product::*;
pub use triangular::*;

use crate::handle::BLAS;
use crate::model::{Job, Mode, Span, View};
use crate::{Handle, Out, Status};

/// Declares an input of a routine that can work in place: it is the very output, or apart from it.
fn source(job: &mut Job, input: Span, output: View) -> View {
    if input == output.span { output } else { job.device(input, Mode::Read) }
}

/// Gives a part of the version, which is that of its CUDA.
#[unsafe(no_mangle)]
pub extern "C" fn cublasGetProperty(property: u32, value: Out<i32>) -> Status {
    BLAS.property("cublasGetProperty", property, value)
}

/// Makes a handle in the current context.
#[unsafe(no_mangle)]
pub extern "C" fn cublasCreate_v2(out: Out<Handle>) -> Status {
    BLAS.create("cublasCreate_v2", out)
}

/// Waits for the whole device.
#[unsafe(no_mangle)]
pub extern "C" fn cublasDestroy_v2(handle: Handle) -> Status {
    BLAS.destroy("cublasDestroy_v2", handle)
}

/// Ties the handle to a stream for good.
#[unsafe(no_mangle)]
pub extern "C" fn cublasSetStream_v2(handle: Handle, stream: Handle) -> Status {
    BLAS.set_stream("cublasSetStream_v2", handle, stream)
}

/// Takes only the default mode.
#[unsafe(no_mangle)]
pub extern "C" fn cublasSetMathMode(handle: Handle, mode: u32) -> Status {
    BLAS.with("cublasSetMathMode", handle, |_, _| {
        require!(mode == 0, "the math mode {mode} is not CUBLAS_DEFAULT_MATH");
        Ok(())
    })
}
