//! The tile routines, as calls of the libraries on one stream.

mod panels;
mod products;
mod swaps;

use std::ptr::NonNull;

use tilework_dense::c64;
use tilework_models::Precision;
use tilework_runtime::device::Buffer;

pub(crate) use panels::{STATUS_BYTES, verdict};

use crate::cuda::Address;
use crate::cuda::api::Result;
use crate::cuda::blas::{Blas, View, is_complex};
use crate::cuda::custom::{Function, Module};
use crate::cuda::solver::Solver;
use crate::cuda::stream::Stream;
use crate::memory::ALIGNMENT;
use crate::session::Session;
use crate::{Kernel, Operation};

/// A piece of the device memory that a routine needs besides its data.
#[derive(Clone, Copy)]
struct Piece {
    at: Address,
    bytes: usize,
}

/// The size of each such piece. Each routine's function for them says what they are.
pub(crate) fn workspace(kernel: &Kernel, solver: &Solver, first: Buffer) -> Result<Vec<usize>> {
    match &kernel.operation {
        Operation::Swap { counts, a, .. } => Ok(swaps::workspace(kernel.precision, counts, *a)),
        _ if kernel.is_panel() => panels::workspace(kernel, solver, first),
        _ => Ok(products::workspace(kernel)),
    }
}

/// The room that pieces of these sizes take.
pub(crate) fn room(sizes: &[usize]) -> usize {
    sizes.iter().map(|size| size.next_multiple_of(ALIGNMENT)).sum()
}

/// What a routine calls. All its methods have the contract of [`queue`].
struct Lane<'a> {
    p: Precision,
    stream: &'a Stream,
    blas: Blas<'a>,
    solver: &'a Solver,
    module: &'a Module,
}

/// # Safety
/// `data` has the kernel's sizes, `block` has room for its workspace of these `sizes`, and a panel has
/// the solver's lane and a pinned status. No access conflicts with them until the stream has got this far.
pub(crate) unsafe fn queue(
    session: &Session,
    lane: usize,
    kernel: &Kernel,
    data: &[Buffer],
    (block, sizes): (Address, &[usize]),
    status: Option<NonNull<[u8]>>,
) -> Result {
    let Session { streams, blas, solver, module, .. } = session;
    let p = kernel.precision;
    let lane = Lane { p, stream: &streams[lane], blas: Blas(&blas[lane], p), solver, module };
    let pieces = Vec::from_iter(sizes.iter().scan(block, |next, &bytes| {
        let at = *next;
        *next += room(&[bytes]) as Address;
        Some(Piece { at, bytes })
    }));
    // SAFETY: the caller's promise.
    unsafe {
        match (&kernel.operation, status) {
            (&Operation::Swap { ref counts, a, start, is_backwards }, _) => {
                lane.swap(counts, a, start, is_backwards, data, &pieces)
            }
            (routine, Some(status)) => lane.panel(routine, data, &pieces, status),
            (routine, None) => lane.product(routine, kernel.alpha, data, &pieces),
        }
    }
}

/// The 32-bit words of an entry, and of its real part.
pub(crate) fn words(p: Precision) -> [u64; 2] {
    let words = p.bytes() as u64 / 4;
    [words, if is_complex(p) { words / 2 } else { words }]
}

/// A tile of so many rows.
fn tile(p: Precision, buffer: Buffer, rows: usize) -> View {
    View::new(buffer.address, buffer.pitch.map_or(rows, |pitch| pitch / p.bytes()))
}

impl Lane<'_> {
    unsafe fn copy(&self, shape: [usize; 2], from: View, to: View) -> Result {
        // SAFETY: the caller's promise.
        unsafe { self.blas.assign(shape, c64::ONE, from, to) }
    }

    /// Writes out the ones and zeros of reflectors, over what is stored there.
    unsafe fn make_unit_lower(&self, v: View, order: usize) -> Result {
        let [words, real_words] = words(self.p);
        let arguments = [v.at, v.stride as u64, order as u64, words, real_words];
        // SAFETY: the caller's promise.
        unsafe { self.launch(Function::UnitLower, order * order, &arguments) }
    }

    unsafe fn launch(&self, function: Function, items: usize, arguments: &[u64]) -> Result {
        // SAFETY: the caller's promise.
        unsafe { self.module.launch(self.stream, function, items, None, arguments) }
    }
}
