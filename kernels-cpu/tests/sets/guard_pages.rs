//! Every kernel on operands that start or end beside a page that cannot be touched. A vector that
//! reaches past an edge then ends the process, even if what it reads is never used.

use std::ptr::NonNull;

use tilework_dense::{
    Diagonal, Layout, Matrix, MatrixMut, MatrixRef, Op, Scalar, Triangle, Triangular, c32, c64,
};
use tilework_kernels_cpu::bunch_kaufman::{Step, Storage};
use tilework_kernels_cpu::{HasKernels, Kernels, NARROW, Operand, Order, Product};
use tilework_testing::{dominant, random, same_bits};

use crate::{in_every_precision, in_turn, size, trials};

/// No system has larger pages.
const PAGE: usize = 64 << 10;

/// Memory between two guard pages.
struct Fenced {
    start: NonNull<u8>,
    len: usize,
}

impl Fenced {
    fn new(bytes: usize) -> Self {
        let (len, flags) = (bytes.next_multiple_of(PAGE), libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new mapping, whose middle is then opened.
        unsafe {
            let map =
                libc::mmap(std::ptr::null_mut(), len + 2 * PAGE, libc::PROT_NONE, flags, -1, 0);
            assert_ne!(map, libc::MAP_FAILED);
            let start = map.byte_add(PAGE);
            // QEMU refuses a length of zero.
            if len > 0 {
                assert_eq!(libc::mprotect(start, len, libc::PROT_READ | libc::PROT_WRITE), 0);
            }
            Self { start: NonNull::new(start.cast()).unwrap(), len }
        }
    }

    fn elements<T: Scalar>(&mut self) -> &mut [T] {
        // SAFETY: these bytes are ours, and were zero at first.
        bytemuck::cast_slice_mut(unsafe {
            NonNull::slice_from_raw_parts(self.start, self.len).as_mut()
        })
    }
}

impl Drop for Fenced {
    fn drop(&mut self) {
        // SAFETY: it is the mapping of `new`, and nothing borrows it.
        unsafe { libc::munmap(self.start.as_ptr().sub(PAGE).cast(), self.len + 2 * PAGE) };
    }
}

/// A matrix with no gaps, whose last or first entry is beside a guard page.
pub struct Edge<T> {
    memory: Fenced,
    is_last: bool,
    layout: Layout,
    entries: Matrix<T>,
}

impl<T: Scalar> Edge<T> {
    pub fn new(entries: Matrix<T>, is_last: bool, is_by_rows: bool) -> Self {
        let layout = if is_by_rows { Layout::row_major } else { Layout::column_major };
        let (layout, source) = (layout(entries.rows(), entries.cols()), entries.clone());
        let memory = Fenced::new(size_of_val(entries.as_slice()));
        let mut edge = Self { memory, is_last, layout, entries };
        edge.view_mut().copy_from(source.view());
        edge
    }

    pub fn slice(&mut self) -> &mut [T] {
        let (all, len) = (self.memory.elements(), self.entries.as_slice().len());
        let start = if self.is_last { all.len() - len } else { 0 };
        &mut all[start..start + len]
    }

    pub fn view_mut(&mut self) -> MatrixMut<'_, T> {
        let layout = self.layout;
        MatrixMut::new(self.slice(), layout).unwrap()
    }

    pub fn view(&mut self) -> MatrixRef<'_, T> {
        let layout = self.layout;
        MatrixRef::new(self.slice(), layout).unwrap()
    }
}

/// Calls each kernel once with shapes from `rng`, and gives what they wrote.
fn every_kernel<T: Scalar>(
    set: &dyn Kernels<T>,
    mut rng: fastrand::Rng,
    is_last: bool,
) -> Vec<Matrix<T>> {
    let rng = &mut rng;
    let [m, n, k] = [(); 3].map(|()| 1 + size(rng).min(140));
    let by_columns = |rows, cols| Edge::new(random::<T>(rows, cols, 1), is_last, false);
    let room = |len: Option<usize>| len.map(|len| by_columns(len, 1));
    let (triangle, diagonal) = (
        if rng.bool() { Triangle::Lower } else { Triangle::Upper },
        if rng.bool() { Diagonal::Unit } else { Diagonal::Stored },
    );
    let mut any = |a| Edge::new(a, is_last, rng.bool());
    let mut written = Vec::new();

    let [mut a, mut b, mut c, mut square] =
        [(m, k), (n, k), (m, n), (m, m)].map(|(rows, cols)| any(random(rows, cols, 2)));
    let [mut a_packed, mut b_packed] = [&mut a, &mut b].map(|operand| {
        let mut packed = room(set.packed_len(operand.view().rows(), k))?;
        set.pack(operand.view(), packed.slice());
        Some(packed)
    });
    let (a, b) = (Operand::new(a.view()), Operand::new(b.view()));
    let (a_packed, b_packed) = (
        a.packed(a_packed.as_mut().map(|it| &*it.slice())),
        b.packed(b_packed.as_mut().map(|it| &*it.slice())),
    );
    set.trmm(Product::assign(T::one(), a, b), (triangle, diagonal), c.view_mut());
    for (a, b) in [(a, b), (a_packed, b), (a, b_packed), (a_packed, b_packed)] {
        set.gemm(Product::subtract(a, b), c.view_mut());
    }
    set.gemm(Product::subtract(a, a_packed).within(triangle), square.view_mut());

    let (mut l, mut l_packed) = (any(dominant(n, 3)), room(set.packed_triangular_len(n)));
    set.potrf(l.view_mut(), l_packed.as_mut().map(Edge::slice)).unwrap();
    let entries = Operand::new(l.view());
    set.trsm(
        Triangular { square: entries, triangle, diagonal: Diagonal::Stored },
        c.view_mut(),
        None,
    );
    l_packed
        .iter_mut()
        .for_each(|into| set.pack_triangular(Triangular::lower(entries), into.slice()));
    let entries = entries.packed(l_packed.as_mut().map(|it| &*it.slice()));
    set.trsm(
        Triangular::lower(entries),
        c.view_mut(),
        room(set.packed_len(m, n)).as_mut().map(Edge::slice),
    );
    let (mut v, mut vectors) = (by_columns(m, m.min(k)), any(random(1 + k % 3, n, 4)));
    set.reflect_each(v.view(), &vec![T::from_f64(0.01); m.min(k)], Op::ADJOINT, c.view_mut());
    let mut copy = any(Matrix::zeros(m, n));
    set.copy(c.view(), copy.view_mut());
    let triangular = Triangular { square: Operand::new(l.view()), triangle, diagonal };
    set.trsm(triangular, vectors.view_mut(), None);
    let steps = Vec::from_iter((0..n).map(|k| Step { top: k + 1, source: n - 1 - k % (n - k) }));
    let (mut unit, mut x) = (by_columns(n, n), by_columns(n, 1));
    unit.view_mut().update(|_, _, x| x * T::from_f64(0.1));
    for order in [Order::Forwards, Order::Backwards] {
        set.solve_interleaved((Operand::new(unit.view()), &steps), order, x.view_mut());
        let reversed = Operand::new(unit.view().rows_reversed().cols_reversed());
        set.solve_interleaved((reversed, &steps), order, x.view_mut().rows_reversed());
    }
    set.swap_columns(unit.view_mut(), (&[n - 1], 0), Order::Forwards);
    x.view_mut()[(0, 0)] += T::from_real(set.largest_part(unit.view()));
    written.extend([unit, x]);
    if let Some(small) = set.small() {
        let (short, long) = (m.min(k), m.max(k));
        let (mut lu, mut qr, mut tau) =
            (by_columns(m, k), by_columns(long, short), by_columns(short, 1));
        small.lu(lu.view_mut(), &mut vec![0; short]);
        small.qr(qr.view_mut(), tau.slice());
        small.form_q(qr.view_mut(), tau.slice());
        let (mut ldl, mut pivoted, mut below) =
            (any(random(n, n, 5)), any(dominant(n, 6)), by_columns(n, 1));
        small.ldl(ldl.view_mut(), (Op::ADJOINT, Storage::Permuted), &mut vec![0; n], below.slice());
        small.pivoted_cholesky(pivoted.view_mut(), 0.0, &mut vec![0; n]);
        written.extend([lu, qr, tau, ldl, pivoted, below]);
    }
    written.extend([c, square, l, copy, vectors]);

    let width = m.min(1 + n % NARROW);
    let (mut lu, tall) = (by_columns(m, width), m.max(NARROW));
    set.narrow_lu(lu.view_mut(), &mut vec![0; width], in_turn);
    let mut sources = Vec::from_iter(0..m);
    rng.shuffle(&mut sources);
    set.permute(lu.view_mut(), &sources);
    written.push(lu);
    for (rows, width) in [(m, width), (tall, NARROW)] {
        let [mut r, mut t] =
            [(); 2].map(|()| Edge::new(Matrix::zeros(width, width), is_last, false));
        let (mut v, mut c) = (by_columns(rows, width), by_columns(rows, n));
        set.narrow_qr([v.view_mut(), r.view_mut(), t.view_mut()], in_turn);
        if width == NARROW {
            set.narrow_reflect(v.view(), t.view(), c.view_mut());
        }
        written.extend([v, r, t, c]);
    }

    let [mut a, mut x, mut y, mut z] =
        [(m, n), (n, 1), (m, 1), (m, 1)].map(|(rows, cols)| by_columns(rows, cols));
    set.combine_columns(a.view(), x.slice(), z.slice());
    set.add_columns(a.view(), x.slice(), y.slice());
    set.dot_columns(a.view(), y.slice(), x.slice());
    let (largest, norm) = (set.largest(y.slice()), set.norm(x.slice()));
    set.scale(y.slice()[largest], x.slice());
    set.rotate(norm, T::one(), y.slice(), z.slice());
    written.extend([x, y, z]);
    written.iter_mut().map(|edge| edge.view().to_matrix()).collect()
}

/// The two placements differ in their alignment too, which must not change the results.
fn at_both_edges<T: HasKernels>() {
    trials::<T>(100, |set, rng, case| {
        let [first, last] = [false, true].map(|is_last| every_kernel(set, rng.clone(), is_last));
        let agree = |(a, b): (&Matrix<T>, &Matrix<T>)| same_bits(a.view(), b.view());
        assert!(first.iter().zip(&last).all(agree), "{case}");
        assert!(last.iter().flat_map(Matrix::as_slice).all(|x| x.all_finite()), "{case}");
    });
}

in_every_precision!(no_kernel_touches_anything_past_an_edge: at_both_edges);
