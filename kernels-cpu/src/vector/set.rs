//! The kernel set of one instruction set.

use tilework_dense::{Diagonal, MatrixMut, MatrixRef, Op, Scalar, Triangle, Triangular};

use super::gemv::Start;
use super::packing::{Packing, pack};
use super::passes::{self, Vectors, pass};
use super::simd::{self, Simd, SimdOf};
use super::{dots, gemm, gemv, interleaved, level1, lines, narrow, packing, reflectors};
use super::{small, substitution, sweeps, thin, triangular, unpacked};
use crate::bunch_kaufman::{Step, Storage};
use crate::fallback;
use crate::kernels::{
    Breakdown, Join, Kernels, Operand, Order, Product, has_safe_reciprocals, order,
};
use crate::parameters::Parameters;
use crate::reductions::{ReductionKernels, Sweeps, Term};
use crate::small::SmallKernels;
use crate::strides::{has_contiguous_columns, has_contiguous_rows, has_lines};
use crate::summation::pairwise;

pub struct Vectorised<S>(pub(super) S, Parameters);

impl<S: Simd> Vectorised<S> {
    /// Does not compile for an instruction set that the kernels cannot work with.
    pub fn new(s: S, parameters: Parameters) -> Self {
        const { simd::check::<S>() };
        Self(s, parameters)
    }
}

impl<S: SimdOf<T>, T: Scalar> Kernels<T> for Vectorised<S> {
    fn gemm(&self, product: Product<'_, T>, c: MatrixMut<'_, T>) {
        pairwise(product, c, |product, c| gemm::gemm(self.0, &self.1, product, c));
    }

    fn trmm(&self, product: Product<'_, T>, shape: (Triangle, Diagonal), c: MatrixMut<'_, T>) {
        if has_contiguous_columns(c.view()) && has_contiguous_rows(product.b.view) && c.cols() > 0 {
            gemm::trmm(self.0, product, shape, c);
        } else {
            fallback::trmm(self, product, shape, c);
        }
    }

    fn narrow_lu(&self, a: MatrixMut<'_, T>, swaps: &mut [usize], join: Join) {
        narrow::lu::lu(self.0, a, swaps, join);
    }

    fn narrow_qr(&self, a_r_t: [MatrixMut<'_, T>; 3], join: Join) {
        narrow::qr::qr(self.0, self, a_r_t, join);
    }

    fn narrow_reflect(&self, v: MatrixRef<'_, T>, t: MatrixRef<'_, T>, c: MatrixMut<'_, T>) {
        if narrow::reflect::stays_in_cache(v) {
            narrow::reflect::reflect(self.0, [v, t], c);
        } else {
            fallback::reflect(self, [v, t], c);
        }
    }

    fn trsm(&self, l: Triangular<Operand<'_, T>>, mut x: MatrixMut<'_, T>, keep: Option<&mut [T]>) {
        assert!(keep.is_none() || l.triangle == Triangle::Lower, "only a lower solve keeps X");
        let (n, is_packed) = (order(l, &x), keep.is_some() || l.square.packed.is_some());
        if n > 0 && x.rows() > gemm::FEW_VECTORS {
            if const { S::HAS_MASKS } && n <= unpacked::solve::ORDER && !is_packed {
                if triangular::trsm_unpacked(self.0, l, x.view_mut()).is_some() {
                    return;
                }
            } else if has_safe_reciprocals(l) {
                return triangular::trsm(self.0, l, x, keep, self.1.stores);
            }
        }
        if x.rows() <= gemm::FEW_VECTORS && has_lines(l.square.view) {
            triangular::by_vectors(self.0, l, x.view_mut());
        } else {
            fallback::trsm(self, l, x.view_mut());
        }
        keep.map(|keep| pack(self.0, x.view(), Packing::Whole, keep));
    }

    fn potrf(&self, a: MatrixMut<'_, T>, keep: Option<&mut [T]>) -> Result<(), Breakdown> {
        triangular::potrf(self.0, a, keep, self.1.stores)
    }

    fn solve_interleaved(&self, l: (Operand<'_, T>, &[Step]), order: Order, x: MatrixMut<'_, T>) {
        interleaved::solve(self.0, l, order, x);
    }

    fn swap_columns(&self, a: MatrixMut<'_, T>, swaps_start: (&[usize], usize), order: Order) {
        lines::swap_columns(self.0, a, swaps_start, order);
    }

    fn largest_part(&self, a: MatrixRef<'_, T>) -> T::Real {
        lines::largest_part(self.0, a)
    }

    fn reflect_each(&self, v: MatrixRef<'_, T>, tau: &[T], op: Op, c: MatrixMut<'_, T>) {
        reflectors::reflect_each(self.0, v, tau, op, c);
    }

    fn copy(&self, from: MatrixRef<'_, T>, to: MatrixMut<'_, T>) {
        packing::copy(self.0, from, to);
    }

    fn add_columns(&self, a: MatrixRef<'_, T>, x: &[T], y: &mut [T]) {
        gemv::gemv(self.0, &self.1, a, x, y, Start::Kept);
    }

    fn combine_columns(&self, a: MatrixRef<'_, T>, x: &[T], y: &mut [T]) {
        gemv::gemv(self.0, &self.1, a, x, y, Start::Zero);
    }

    fn dot_columns(&self, a: MatrixRef<'_, T>, x: &[T], y: &mut [T]) {
        let product = Product::assign(T::one(), Operand::of(Op::ADJOINT, a), Operand::row(x));
        pairwise(product, MatrixMut::from_column(y), |product, y| dots::dots(self.0, product, y));
    }

    fn largest(&self, x: &[T]) -> usize {
        level1::largest(self.0, x)
    }

    fn scale(&self, alpha: T, x: &mut [T]) {
        level1::scale(self.0, alpha, x);
    }

    fn rotate(&self, cosine: T::Real, sine: T, x: &mut [T], y: &mut [T]) {
        level1::rotate(self.0, cosine, sine, x, y);
    }

    fn norm(&self, x: &[T]) -> T::Real {
        level1::norm(self.0, x)
    }

    fn permute(&self, a: MatrixMut<'_, T>, sources: &[usize]) {
        level1::permute(a, sources, self.1.stores);
    }

    fn packed_len(&self, rows: usize, cols: usize) -> Option<usize> {
        Some(S::packed_len(rows, cols))
    }

    fn pack(&self, a: MatrixRef<'_, T>, into: &mut [T]) {
        let packing =
            if self.1.stores.stream_to(into) { Packing::Streamed } else { Packing::Whole };
        pack(self.0, a, packing, into);
    }

    fn packed_triangular_len(&self, order: usize) -> Option<usize> {
        Some(substitution::triangular_len::<S, T>(order))
    }

    fn pack_triangular(&self, l: Triangular<Operand<'_, T>>, into: &mut [T]) {
        triangular::pack_triangular(self.0, l, into, self.1.stores);
    }

    fn reductions(&self) -> &dyn ReductionKernels<T> {
        self
    }

    fn small(&self) -> Option<&dyn SmallKernels<T>> {
        if const { S::HAS_MASKS } { Some(self) } else { None }
    }
}

impl<S: SimdOf<T>, T: Scalar> SmallKernels<T> for Vectorised<S> {
    fn lu(&self, a: MatrixMut<'_, T>, swaps: &mut [usize]) -> Option<()> {
        small::lu::lu(self.0, a, swaps)
    }

    fn qr(&self, a: MatrixMut<'_, T>, tau: &mut [T]) -> Option<()> {
        small::qr::qr(self.0, a, tau)
    }

    fn form_q(&self, a: MatrixMut<'_, T>, tau: &[T]) -> Option<()> {
        small::qr::form_q(self.0, a, tau)
    }

    fn ldl(
        &self,
        a: MatrixMut<'_, T>,
        how: (Op, Storage),
        swaps: &mut [usize],
        below: &mut [T],
    ) -> Option<()> {
        small::symmetric::ldl(self.0, a, how, swaps, below)
    }

    fn pivoted_cholesky(
        &self,
        a: MatrixMut<'_, T>,
        tolerance: f64,
        order: &mut [usize],
    ) -> Option<usize> {
        small::symmetric::pivoted_cholesky(self.0, a, tolerance, order)
    }
}

impl<S: SimdOf<T>, T: Scalar> ReductionKernels<T> for Vectorised<S> {
    fn dot(&self, x: &[T], y: &[T]) -> T {
        passes::dot(self.0, x, y)
    }

    fn axpby(&self, alpha: T, x: &[T], beta: T, y: &mut [T]) {
        passes::axpby(self.0, alpha, x, beta, y);
    }

    fn multiply(&self, a: MatrixMut<'_, T>, x: &[T], y: &mut [T]) {
        pass::<S, T, 0, true, false, false>(self.0, (a, 0), Vectors { x, y, ..Vectors::none() });
    }

    fn update(&self, a: MatrixMut<'_, T>, terms: &[Term<'_, T>], z_y: Option<(&[T], &mut [T])>) {
        let (s, a, has_dots) = (self.0, (a, 0), z_y.is_some());
        let (z, dots) = z_y.unwrap_or_default();
        let vectors = Vectors { terms, z, dots, ..Vectors::none() };
        match (terms.len(), has_dots) {
            (0, false) => {}
            (0, true) => pass::<S, T, 0, false, true, false>(s, a, vectors),
            (1, false) => pass::<S, T, 1, false, false, false>(s, a, vectors),
            (1, true) => pass::<S, T, 1, false, true, false>(s, a, vectors),
            (_, false) => pass::<S, T, 2, false, false, false>(s, a, vectors),
            (_, true) => pass::<S, T, 2, false, true, false>(s, a, vectors),
        }
    }

    fn update_hermitian(
        &self,
        a: (MatrixMut<'_, T>, usize),
        v_w: Option<Term<'_, T>>,
        x_parts: Option<(&[T], [&mut [T]; 2])>,
    ) {
        let (s, has_product, [v, w]) = (self.0, x_parts.is_some(), v_w.unwrap_or_default());
        let (x, [y, dots]) = x_parts.unwrap_or_default();
        let vectors = Vectors { terms: &[[v, w], [w, v]], x, y, z: x, dots };
        match (v_w.is_some(), has_product) {
            (false, false) => {}
            (false, true) => {
                pass::<S, T, 0, true, true, true>(s, a, Vectors { terms: &[], ..vectors })
            }
            (true, false) => pass::<S, T, 2, false, false, true>(s, a, vectors),
            (true, true) => pass::<S, T, 2, true, true, true>(s, a, vectors),
        }
    }

    fn thin_product(&self, product: Product<'_, T>, c: MatrixMut<'_, T>) {
        let [m, n, _] = product.shape(&c);
        let whole = n / S::WIDTH * S::WIDTH;
        let (own, (left, right)) = (product.block(0..m, 0..whole), c.split_cols(whole));
        if thin::suits::<S, T>(&own, &left) {
            thin::product(self.0, own, left)
        } else {
            self.gemm(own, left)
        }
        self.gemm(product.block(0..m, whole..n), right);
    }

    fn apply_sweeps(&self, sweeps: Sweeps<'_, T>, z: MatrixMut<'_, T>, checkpoint: fn()) {
        sweeps::apply(self.0, sweeps, z, checkpoint);
    }
}
