//! The kernel set of processors for which we have no vector code.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use faer::linalg::matmul::{matmul, matmul_with_conj};
use faer::linalg::triangular_solve as solve;
use faer::traits::ComplexField;
use faer::{Accum, Conj, MatMut, MatRef, Par};
use tilework_dense::{Diagonal, MatrixMut, Scalar, Triangle, Triangular, fork, memory};

use crate::kernels::{has_safe_reciprocals, order};
use crate::summation::pairwise;
use crate::{Breakdown, Kernels, Operand, Product, plain};

pub struct Faer;

fn read<T: Scalar>(a: Operand<'_, T>) -> (MatRef<'_, T>, Conj) {
    let (view, conj) = (a.view, if a.is_conjugated { Conj::Yes } else { Conj::No });
    let (down, across) = (view.row_stride(), view.col_stride());
    // SAFETY: both views promise that every entry can be read, and that none changes.
    (unsafe { MatRef::from_raw_parts(view.as_ptr(), view.rows(), view.cols(), down, across) }, conj)
}

fn write<T: Scalar>(mut a: MatrixMut<'_, T>) -> MatMut<'_, T> {
    let (down, across) = (a.view().row_stride(), a.view().col_stride());
    // SAFETY: both views promise that the entries are distinct, and reachable through them alone.
    unsafe { MatMut::from_raw_parts_mut(a.as_mut_ptr(), a.rows(), a.cols(), down, across) }
}

/// faer takes a buffer at a thread's first large product, and aborts if it cannot. This has it do
/// so now, if there is room, and otherwise [gives up](memory::give_up).
fn claim_buffer() {
    thread_local!(static HAS_BUFFER: Cell<bool> = const { Cell::new(false) });
    /// The process in which a thread is claiming. Unlike a lock, it holds up no forked child.
    static TURN: AtomicU32 = AtomicU32::new(0);
    if HAS_BUFFER.get() {
        return;
    }
    while TURN.swap(std::process::id(), SeqCst) == std::process::id() {
        std::thread::yield_now();
    }
    let room = memory::check_room(buffer_bytes()).map(|()| {
        let zeros = faer::Mat::<f64>::zeros(32, 32);
        // The first product of a process also looks up the caches, under a lock.
        fork::postponed(|| matmul(zeros.clone(), Accum::Add, &zeros, &zeros, 1.0, Par::Seq));
    });
    TURN.store(0, SeqCst);
    room.unwrap_or_else(memory::give_up);
    HAS_BUFFER.set(true);
}

/// On x86 it is up to twice the L3 cache.
fn buffer_bytes() -> usize {
    const LEAST: usize = 8 << 20;
    #[cfg(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu"))]
    // SAFETY: the call has no preconditions.
    if let Ok(l3) = usize::try_from(unsafe { libc::sysconf(libc::_SC_LEVEL3_CACHE_SIZE) }) {
        return LEAST.max(2 * l3);
    }
    LEAST
}

impl<T: Scalar + ComplexField> Kernels<T> for Faer {
    fn gemm(&self, product: Product<'_, T>, c: MatrixMut<'_, T>) {
        if product.shape(&c).contains(&0) {
            return plain::empty_product(product, c);
        } else if let Some(triangle) = product.triangle {
            // faer's own product within a triangle rewrites entries outside it on AVX2.
            return plain::triangle_product(self, product, triangle, c);
        }
        claim_buffer();
        pairwise(product, c, |Product { alpha, a, b, overwrites, .. }, c| {
            let accum = if overwrites { Accum::Replace } else { Accum::Add };
            let ((a, conj_a), (b, conj_b)) = (read(a), read(b));
            matmul_with_conj(write(c), accum, a, conj_a, b.transpose(), conj_b, alpha, Par::Seq);
        });
    }

    fn trsm(&self, l: Triangular<Operand<'_, T>>, x: MatrixMut<'_, T>, _: Option<&mut [T]>) {
        if order(l, &x) == 0 || x.rows() == 0 || !has_safe_reciprocals(l) {
            return plain::trsm(self, l, x);
        }
        let solve = match (l.triangle, l.diagonal) {
            (Triangle::Lower, Diagonal::Stored) => solve::solve_lower_triangular_in_place_with_conj,
            (Triangle::Upper, Diagonal::Stored) => solve::solve_upper_triangular_in_place_with_conj,
            (Triangle::Lower, Diagonal::Unit) => {
                solve::solve_unit_lower_triangular_in_place_with_conj
            }
            (Triangle::Upper, Diagonal::Unit) => {
                solve::solve_unit_upper_triangular_in_place_with_conj
            }
        };
        claim_buffer();
        let (l, conj) = read(l.square);
        solve(l, conj, write(x.transposed()), Par::Seq);
    }

    fn potrf(&self, a: MatrixMut<'_, T>, _: Option<&mut [T]>) -> Result<(), Breakdown> {
        plain::potrf(self, a)
    }
}
