//! NumPy's arrays as sequences of matrices.
//!
//! The `numpy` crate's borrow flags go unused. They refuse arrays that interleave, such as the blocks
//! of one matrix that several threads solve for, and they never see what Python itself writes.

#![allow(unsafe_code)]

use numpy::{Element, PyArrayDyn, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;
use tilework::{Layout, MatrixMut, MatrixRef};

use crate::errors::invalid;

pub fn matrices<'a, T: Element + Copy>(
    a: &'a Bound<'_, PyArrayDyn<T>>,
) -> PyResult<impl Iterator<Item = MatrixRef<'a, T>> + Send + use<'a, T>> {
    // SAFETY: `a` keeps the entries alive, and they are aligned. The package copies an argument that
    // overlaps one to be overwritten. As in NumPy, threads must not write what a running call uses.
    Ok(Origins::of(a)?.map(|(origin, layout)| unsafe { MatrixRef::from_raw_parts(origin, layout) }))
}

pub fn matrices_mut<'a, T: Element + Copy>(
    a: &'a Bound<'_, PyArrayDyn<T>>,
) -> PyResult<impl Iterator<Item = MatrixMut<'a, T>> + Send + use<'a, T>> {
    if !a.getattr("flags")?.getattr("writeable")?.is_truthy()? {
        return Err(invalid("an array to overwrite is read-only"));
    }
    // SAFETY: as in `matrices`. The package overwrites only arrays whose entries are distinct.
    Ok(Origins::of(a)?.map(|(origin, layout)| unsafe { MatrixMut::from_raw_parts(origin, layout) }))
}

/// Where each matrix of a stack starts, in C's order. It takes no memory for each.
struct Origins<T> {
    next: *mut T,
    layout: Layout,
    /// The stack's axes, from the last to the first.
    axes: Vec<Axis>,
    left: usize,
}

struct Axis {
    len: usize,
    stride: isize,
    index: usize,
}

// SAFETY: it only computes addresses, and never follows one.
unsafe impl<T> Send for Origins<T> {}

impl<T: Element> Origins<T> {
    /// The array has at least two dimensions.
    fn of(a: &Bound<'_, PyArrayDyn<T>>) -> PyResult<Self> {
        let size = size_of::<T>() as isize;
        let axes = || a.shape().iter().zip(a.strides());
        let is_whole = |(&len, stride): (&usize, &isize)| len <= 1 || stride % size == 0;
        if !(a.is_empty() || a.data().is_aligned() && axes().all(is_whole)) {
            return Err(invalid("an array's entries are not aligned"));
        }
        let mut axes = axes().rev().map(|(&len, stride)| match a.is_empty() {
            true => Axis { len, stride: 0, index: 0 },
            false => Axis { len, stride: stride / size, index: 0 },
        });
        let (cols, rows) = axes.next().zip(axes.next()).expect("it has two dimensions");
        // NumPy gives an axis of one entry any stride.
        let down = if rows.len <= 1 || a.is_empty() { 1 } else { rows.stride };
        let across = if cols.len <= 1 { rows.len.max(1) as isize * down } else { cols.stride };
        let (layout, axes) =
            (Layout::strided(rows.len, cols.len, down, across), Vec::from_iter(axes));
        let next = if a.is_empty() { std::ptr::dangling_mut() } else { a.data() };
        Ok(Self { next, layout, left: axes.iter().map(|axis| axis.len).product(), axes })
    }
}

impl<T> Iterator for Origins<T> {
    type Item = (*mut T, Layout);

    fn next(&mut self) -> Option<Self::Item> {
        self.left = self.left.checked_sub(1)?;
        let origin = self.next;
        for Axis { len, stride, index } in &mut self.axes {
            *index += 1;
            if index < len {
                self.next = self.next.wrapping_offset(*stride);
                break;
            }
            (self.next, *index) = (self.next.wrapping_offset(-*stride * (*len as isize - 1)), 0);
        }
        Some((origin, self.layout))
    }
}
