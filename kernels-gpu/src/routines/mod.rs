//! The tile routines, as calls of the libraries on one stream.

mod panels;
mod products;
mod swaps;

use tilework_dense::c64;
use tilework_models::Precision;

pub(crate) use panels::{STATUS_BYTES, verdict};

use crate::cuda::Address;
use crate::cuda::api::Result;
use crate::cuda::blas::{Blas, View, is_complex};
use crate::cuda::custom::{Function, Module};
use crate::cuda::solver::Solver;
use crate::cuda::storage::Pinned;
use crate::cuda::stream::Stream;
use crate::memory::ALIGNMENT;
use crate::session::Session;
use crate::{Kernel, Operation};

/// The pieces of device memory that a routine needs besides its data. Each routine's function for
/// them says what they are.
pub(crate) struct Workspace {
    sizes: Vec<usize>,
}

/// A piece of a workspace.
#[derive(Clone, Copy)]
pub(crate) struct Piece {
    at: Address,
    bytes: usize,
}

impl Workspace {
    pub fn of(kernel: &Kernel, solver: &Solver, first: Address) -> Result<Self> {
        let sizes = match &kernel.operation {
            Operation::Swap { counts, a, .. } => swaps::workspace(kernel.precision, counts, *a),
            _ if kernel.is_panel() => panels::workspace(kernel, solver, first)?,
            _ => products::workspace(kernel),
        };
        Ok(Self { sizes })
    }

    pub fn bytes(&self) -> usize {
        self.sizes.iter().map(|size| size.next_multiple_of(ALIGNMENT)).sum()
    }

    pub fn at(&self, mut next: Address) -> Vec<Piece> {
        let piece = |&bytes: &usize| {
            let at = next;
            next += bytes.next_multiple_of(ALIGNMENT) as Address;
            Piece { at, bytes }
        };
        self.sizes.iter().map(piece).collect()
    }
}

/// What a routine calls. All its methods have the contract of [`queue`].
struct Lane<'a> {
    p: Precision,
    stream: &'a Stream,
    blas: &'a Blas,
    solver: &'a Solver,
    module: &'a Module,
}

/// # Safety
/// `data` has the kernel's sizes, `pieces` is its workspace, and a panel has the solver's lane and
/// a status. No access conflicts with any of them until the stream has got this far.
pub(crate) unsafe fn queue(
    session: &Session,
    lane: usize,
    kernel: &Kernel,
    data: &[Address],
    pieces: Vec<Piece>,
    status: Option<&mut Pinned>,
) -> Result {
    let Session { streams, blas, solver, module, .. } = session;
    let lane =
        Lane { p: kernel.precision, stream: &streams[lane], blas: &blas[lane], solver, module };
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

impl Lane<'_> {
    /// The 32-bit words of an entry, and of its real part.
    fn words(&self) -> [u64; 2] {
        let words = self.p.bytes() as u64 / 4;
        [words, if is_complex(self.p) { words / 2 } else { words }]
    }

    unsafe fn copy(&self, shape: [usize; 2], from: View, to: View) -> Result {
        // SAFETY: the caller's promise.
        unsafe { self.blas.assign(self.p, shape, c64::ONE, from, to) }
    }

    /// Writes out the ones and zeros of reflectors, over what is stored there.
    unsafe fn make_unit_lower(&self, v: View, order: usize) -> Result {
        let [words, real_words] = self.words();
        let arguments = [v.at, v.stride as u64, order as u64, words, real_words];
        // SAFETY: the caller's promise.
        unsafe {
            self.module.launch(self.stream, Function::UnitLower, order * order, None, &arguments)
        }
    }
}
