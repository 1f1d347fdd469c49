//! One step of a sweep: reflectors that push a bulge one block further down the band.
//!
//! Step k of sweep s works in the b columns from s + 1 + k·b on, and in no others. It gets a reflector from the
//! step before, with τ in place of its leading 1, and leaves one for the step after.

use std::mem::replace;

use tilework_dense::{Layout, MatrixMut, Scalar};
use tilework_kernels_cpu::ReductionKernels;

use super::Band;
use crate::panel::column;
use crate::spectral::{Form, reflector};

/// The steps that one task makes.
pub(super) struct Chaser<'a, T> {
    pub kernels: &'a dyn ReductionKernels<T>,
    pub band: Band,
    /// The columns of the band from `first` on.
    pub entries: &'a mut [T],
    pub first: usize,
    /// Each is as long as the band is wide.
    pub room: [&'a mut [T]; 4],
}

impl<T: Scalar> Chaser<'_, T> {
    /// `records` are those of the sweep's reflectors on the left and on the right. One that is empty is not kept.
    pub fn step(&mut self, [sweep, k]: [usize; 2], carried: &mut [T], records: [&mut [T]; 2]) {
        let (kernels, Band { form, n, width: b }) = (self.kernels, self.band);
        let (start, [other, x, y, z]) = (sweep + 1 + k * b, &mut self.room);
        let len = b.min(n - start);
        let keep = |record: &mut [T], v: &[T], tau: T| {
            if let Some(record) = record.get_mut(k * b..k * b + len) {
                record.copy_from_slice(v);
                record[0] = tau;
            }
        };
        let (stride, [left_record, right_record]) = (self.band.stride(), records);
        let at = |i: usize, j: usize| self.band.place(i, j) - self.first * (stride + 1);
        let layout = |rows: usize| Layout::strided(rows, len, 1, stride as isize);
        const FITS: &str = "a task has the columns of its steps";

        if form == Form::Tridiagonal {
            let v = &mut carried[..len];
            let tau = match k {
                0 => annihilate(kernels, &mut self.entries[at(start, sweep)..][..len], v),
                _ => replace(&mut v[0], T::one()),
            };
            keep(left_record, v, tau);
            let below = b.min(n - start - len);
            let both = MatrixMut::new(&mut self.entries[at(start, start)..], layout(len + below));
            let (mut diagonal, bulge) = both.expect(FITS).split_rows(len);
            let (w, rest) = (&mut x[..len], &mut y[..len]);
            kernels.update_hermitian((diagonal.view_mut(), 0), None, Some((v, [w, rest])));
            reflector::for_both_sides(kernels, (v, tau), w, rest);
            kernels.update_hermitian((diagonal, 0), Some([v, w]), None);
            if below > 0 {
                other[0] =
                    right_then_left(kernels, bulge, (v, tau), &mut other[..below], [x, y, z]);
                carried[..below].copy_from_slice(&other[..below]);
            }
        } else {
            // The first step has the sweep's own row in place of a bulge.
            let (above, v) = (if k == 0 { 1 } else { b }, &mut other[..len]);
            let carried_tau = replace(&mut carried[0], T::one());
            let u = (&carried[..above], if k == 0 { T::zero() } else { carried_tau });
            let both =
                MatrixMut::new(&mut self.entries[at(start - above, start)..], layout(above + len));
            let (bulge, diagonal) = both.expect(FITS).split_rows(above);
            let right_tau = left_then_right(kernels, bulge, u, v, [x, y, z]);
            keep(right_record, v, right_tau);
            let u = &mut carried[..len];
            let left_tau = right_then_left(kernels, diagonal, (v, right_tau), u, [x, y, z]);
            keep(left_record, u, left_tau);
            u[0] = left_tau;
        }
    }
}

/// x ← Hᴴ·x = (β, 0, …). Sets v, and gives τ.
fn annihilate<T: Scalar>(kernels: &dyn ReductionKernels<T>, x: &mut [T], v: &mut [T]) -> T {
    let (beta, tau) = reflector::make(kernels, x, v);
    x.fill(T::zero());
    x[0] = T::from_real(beta);
    tau
}

/// A ← Gᴴ·A·H for a given H, where G clears the first column. Sets its u, and gives its τ.
fn right_then_left<T: Scalar>(
    kernels: &dyn ReductionKernels<T>,
    mut a: MatrixMut<'_, T>,
    (v, right_tau): (&[T], T),
    u: &mut [T],
    [scaled, y, f]: [&mut [T]; 3],
) -> T {
    let (m, n) = (a.rows(), a.cols());
    let (scaled, y, f) = (&mut scaled[..n], &mut y[..m], &mut f[1..n]);
    // A·H = A − y·vᴴ
    kernels.axpby(right_tau, v, T::zero(), scaled);
    kernels.multiply(a.view_mut(), scaled, y);
    let (mut first, mut rest) = a.split_cols(1);
    kernels.axpby(-T::one(), y, T::one(), column(&mut first, 0));
    let tau = annihilate(kernels, column(&mut first, 0), u);
    // Gᴴ·A·H = A − y·vᴴ − u·fᴴ
    kernels.update(rest.view_mut(), &[], Some((u, f)));
    kernels.axpby(-tau * kernels.dot(y, u), &v[1..], tau, f);
    kernels.update(rest, &[[y, &v[1..]], [u, f]], None);
    tau
}

/// A ← Gᴴ·A·H for a given G, where H clears the first row. Sets its v, and gives its τ.
fn left_then_right<T: Scalar>(
    kernels: &dyn ReductionKernels<T>,
    mut a: MatrixMut<'_, T>,
    (u, left_tau): (&[T], T),
    v: &mut [T],
    [row, y, f]: [&mut [T]; 3],
) -> T {
    let (m, n) = (a.rows(), a.cols());
    let (row, y, f) = (&mut row[..n], &mut y[..m], &mut f[..n]);
    // Gᴴ·A = A − u·fᴴ
    kernels.axpby(left_tau, u, T::zero(), y);
    kernels.update(a.view_mut(), &[], Some((y, f)));
    row.iter_mut().zip(&*f).enumerate().for_each(|(j, (x, &f))| *x = a[(0, j)].conjugate() - f);
    let (beta, tau) = reflector::make(kernels, row, v);
    // Gᴴ·A·H = A − u·fᴴ − y·vᴴ
    kernels.multiply(a.view_mut(), v, y);
    kernels.axpby(-tau * kernels.dot(f, v), u, tau, y);
    kernels.update(a.view_mut(), &[[u, f], [y, v]], None);
    (0..n).for_each(|j| a[(0, j)] = T::zero());
    a[(0, 0)] = T::from_real(beta);
    tau
}
