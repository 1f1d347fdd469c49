//! The system's OpenBLAS as a kernel set.
//!
//! Using it sets OpenBLAS to one thread for the whole process, since our workers are the threads.

use std::ffi::{c_int, c_void};

use tilework_dense::{Diagonal, MatrixMut, MatrixRef, Op, Scalar, Triangle, Triangular};

use crate::band::Band;
use crate::bunch_kaufman::Step;
use crate::fallback;
use crate::kernels::{
    Breakdown, Join, Kernels, Operand, Order, Product, has_safe_reciprocals, order,
};
use crate::reductions::ReductionKernels;
use crate::scratch::with_matrix;
use crate::strides::in_copy;

/// Products and solves are OpenBLAS's. Work on a few columns is left to the set that this holds.
pub struct OpenBlas<K>(pub K);

type In = *const c_void;
type Out = *mut c_void;
type Int<'a> = &'a c_int;

macro_rules! routines {
    ($($gemm:ident $trsm:ident),+) => {
        #[link(name = "openblas")]
        unsafe extern "C" {
            safe fn openblas_get_num_threads() -> c_int;
            safe fn openblas_set_num_threads(threads: c_int);
            $(
                fn $gemm(op_a: &u8, op_b: &u8, m: Int, n: Int, k: Int, alpha: In, a: In, lda: Int,
                    b: In, ldb: Int, beta: In, c: Out, ldc: Int);
                fn $trsm(side: &u8, triangle: &u8, op: &u8, diagonal: &u8, m: Int, n: Int,
                    alpha: In, a: In, lda: Int, b: Out, ldb: Int);
            )+
        }
    };
}
routines!(sgemm_ strsm_, dgemm_ dtrsm_, cgemm_ ctrsm_, zgemm_ ztrsm_);

/// The routine for `T`, of four in LAPACK's order. Before Rust 1.95, their array must have a `let` of its own.
fn routine<T: Scalar, F: Copy>(routines: [F; 4]) -> F {
    if openblas_get_num_threads() != 1 {
        openblas_set_num_threads(1);
    }
    routines[2 * usize::from(T::IS_COMPLEX) + size_of::<T::Real>() / 8]
}

fn int(size: usize) -> c_int {
    c_int::try_from(size).expect("a tile has fewer than 2³¹ rows and columns")
}

/// The leading dimension, if BLAS can take the matrix as it is.
fn leading<T: Scalar>(a: MatrixRef<'_, T>) -> Option<c_int> {
    let stride = if a.cols() == 1 { a.rows() as isize } else { a.col_stride() };
    let fits = (a.row_stride() == 1 || a.rows() == 1) && stride >= a.rows() as isize;
    c_int::try_from(stride).ok().filter(|_| fits)
}

/// An operand as BLAS takes it.
struct Passed {
    entries: In,
    ld: c_int,
    /// What makes the operand of the matrix in memory.
    op: Op,
}

impl Passed {
    /// Lends `work` the entries of `a` in `band`, in a copy if BLAS cannot take its strides.
    fn lend<T: Scalar>(a: Operand<'_, T>, band: Band, work: impl FnOnce(Self)) {
        let (view, conjugates) = (a.view, a.is_conjugated);
        let passed = |entries: *const T, ld, transposes| {
            work(Self { entries: entries.cast(), ld, op: Op { transposes, conjugates } })
        };
        match (leading(view), leading(view.transposed())) {
            (Some(ld), _) => passed(view.as_ptr(), ld, false),
            (_, Some(ld)) => passed(view.as_ptr(), ld, true),
            _ => with_matrix(view.rows(), view.cols(), |mut copy| {
                band.entries(view.rows(), view.cols()).for_each(|at| copy[at] = view[at]);
                passed(copy.view().as_ptr(), int(view.rows()), false);
            }),
        }
    }
}

/// `R` is OpenBLAS's own.
fn letter(op: Op) -> &'static u8 {
    &b"NTRC"[usize::from(op.transposes) + 2 * usize::from(op.conjugates)]
}

/// Writes the methods that the inner set serves.
macro_rules! forward {
    ($($name:ident($($argument:ident: $kind:ty),+) $(-> $result:ty)?;)+) => {$(
        fn $name(&self, $($argument: $kind),+) $(-> $result)? {
            self.0.$name($($argument),+)
        }
    )+};
}

impl<T: Scalar, K: Kernels<T>> Kernels<T> for OpenBlas<K> {
    fn gemm(&self, product: Product<'_, T>, mut c: MatrixMut<'_, T>) {
        let [m, n, k] = product.shape(&c);
        if m == 0 || n == 0 || k == 0 {
            return product.without_terms(c);
        } else if let Some(triangle) = product.triangle {
            // BLAS has such a product only for equal operands.
            return triangle_product(self, product, triangle, c);
        }
        let Some(ldc) = leading(c.view()) else {
            return match leading(c.view().transposed()) {
                Some(_) => self.gemm(product.transposed(), c.transposed()),
                None => in_copy(c, Band::ALL, |c| self.gemm(product, c)),
            };
        };
        let routines = [sgemm_, dgemm_, cgemm_, zgemm_];
        let gemm = routine::<T, _>(routines);
        let (alpha, beta) = (product.alpha, if product.overwrites { T::zero() } else { T::one() });
        let (alpha, beta) = ((&raw const alpha).cast(), (&raw const beta).cast());
        let (m, n, k, c) = (&int(m), &int(n), &int(k), c.as_mut_ptr().cast());
        Passed::lend(product.a, Band::ALL, |Passed { entries: a, ld: lda, op }| {
            Passed::lend(product.b, Band::ALL, |Passed { entries: b, ld: ldb, op: op_b }| {
                let (op_a, op_b) = (letter(op), letter(op_b.then(Op::TRANSPOSE)));
                // SAFETY: the arguments describe the three views, whose shapes were checked.
                unsafe { gemm(op_a, op_b, m, n, k, alpha, a, &lda, b, &ldb, beta, c, &ldc) };
            });
        });
    }

    fn trmm(&self, product: Product<'_, T>, shape: (Triangle, Diagonal), c: MatrixMut<'_, T>) {
        fallback::trmm(self, product, shape, c);
    }

    fn narrow_reflect(&self, v: MatrixRef<'_, T>, t: MatrixRef<'_, T>, c: MatrixMut<'_, T>) {
        fallback::reflect(self, [v, t], c);
    }

    fn trsm(&self, l: Triangular<Operand<'_, T>>, mut x: MatrixMut<'_, T>, _: Option<&mut [T]>) {
        if order(l, &x) == 0 || x.rows() == 0 || !has_safe_reciprocals(l) {
            return fallback::trsm(self, l, x);
        }
        // X·L⁻ᵀ is the transpose of L⁻¹·Xᵀ.
        let (side, op, [m, n], ldx) = match (leading(x.view()), leading(x.view().transposed())) {
            (Some(ldx), _) => (&b'R', Op::TRANSPOSE, [x.rows(), x.cols()], ldx),
            (_, Some(ldx)) => (&b'L', Op::NONE, [x.cols(), x.rows()], ldx),
            _ => return in_copy(x, Band::ALL, |x| self.trsm(l, x, None)),
        };
        let routines = [strsm_, dtrsm_, ctrsm_, ztrsm_];
        let (trsm, one) = (routine::<T, _>(routines), T::one());
        let (m, n, one, x) = (&int(m), &int(n), (&raw const one).cast(), x.as_mut_ptr().cast());
        let diagonal = if l.diagonal == Diagonal::Unit { &b'U' } else { &b'N' };
        Passed::lend(l.square, Band::of(Some(l.triangle)), |a| {
            let is_lower = (l.triangle == Triangle::Lower) != a.op.transposes;
            let (triangle, op) = (if is_lower { &b'L' } else { &b'U' }, letter(a.op.then(op)));
            // SAFETY: the arguments describe the two views, whose shapes were checked.
            unsafe { trsm(side, triangle, op, diagonal, m, n, one, a.entries, &a.ld, x, &ldx) };
        });
    }

    /// By halves, since OpenBLAS's own lets NaN through.
    fn potrf(&self, a: MatrixMut<'_, T>, _: Option<&mut [T]>) -> Result<(), Breakdown> {
        const LEAF: usize = 16;
        if a.cols() <= LEAF {
            return self.0.potrf(a, None);
        }
        let half = (a.cols() / 2).next_multiple_of(LEAF);
        let (left, right) = a.split_cols(half);
        let ((mut first, mut below), (_, mut rest)) =
            (left.split_rows(half), right.split_rows(half));
        self.potrf(first.view_mut(), None)?;
        self.trsm(
            Triangular::lower(Operand::new(first.view()).conjugated()),
            below.view_mut(),
            None,
        );
        let below = Operand::new(below.view());
        self.gemm(
            Product::subtract(below, below.conjugated()).within(Triangle::Lower),
            rest.view_mut(),
        );
        self.potrf(rest, None).map_err(|at| Breakdown { column: half + at.column, ..at })
    }

    fn reductions(&self) -> &dyn ReductionKernels<T> {
        self.0.reductions()
    }

    forward! {
        narrow_lu(a: MatrixMut<'_, T>, swaps: &mut [usize], join: Join);
        narrow_qr(a_r_t: [MatrixMut<'_, T>; 3], join: Join);
        solve_interleaved(l: (Operand<'_, T>, &[Step]), order: Order, x: MatrixMut<'_, T>);
        swap_columns(a: MatrixMut<'_, T>, swaps_start: (&[usize], usize), order: Order);
        largest_part(a: MatrixRef<'_, T>) -> T::Real;
        add_columns(a: MatrixRef<'_, T>, x: &[T], y: &mut [T]);
        combine_columns(a: MatrixRef<'_, T>, x: &[T], y: &mut [T]);
        reflect_each(v: MatrixRef<'_, T>, tau: &[T], op: Op, c: MatrixMut<'_, T>);
        copy(from: MatrixRef<'_, T>, to: MatrixMut<'_, T>);
        dot_columns(a: MatrixRef<'_, T>, x: &[T], y: &mut [T]);
        largest(x: &[T]) -> usize;
        scale(alpha: T, x: &mut [T]);
        rotate(cosine: T::Real, sine: T, x: &mut [T], y: &mut [T]);
        norm(x: &[T]) -> T::Real;
        permute(a: MatrixMut<'_, T>, sources: &[usize]);
    }
}

/// A product within a triangle, in strips of columns.
fn triangle_product<T: Scalar>(
    set: &dyn Kernels<T>,
    product: Product<'_, T>,
    triangle: Triangle,
    mut c: MatrixMut<'_, T>,
) {
    const STRIP: usize = 48;
    if triangle == Triangle::Upper {
        return triangle_product(set, product.transposed(), Triangle::Lower, c.transposed());
    }
    let [n, _, depth] = product.shape(&c);
    let part = |rows: std::ops::Range<usize>, cols: std::ops::Range<usize>| Product {
        a: product.a.map(|a| a.block(rows, 0..depth)),
        b: product.b.map(|b| b.block(cols, 0..depth)),
        triangle: None,
        ..product
    };
    for left in (0..n).step_by(STRIP) {
        let strip = left..n.min(left + STRIP);
        let (below, width) = (strip.end..n, strip.len());
        set.gemm(part(below.clone(), strip.clone()), c.view_mut().block(below, strip.clone()));
        with_matrix(width, width, |mut square| {
            set.gemm(Product { overwrites: true, ..part(strip.clone(), strip) }, square.view_mut());
            for (i, j) in Band::LOWER.entries(width, width) {
                let entry = &mut c[(left + i, left + j)];
                *entry = if product.overwrites { square[(i, j)] } else { *entry + square[(i, j)] };
            }
        });
    }
}
