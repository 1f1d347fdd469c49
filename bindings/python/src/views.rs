//! NumPy's arrays as sequences of matrices.
//!
//! The `numpy` crate's borrow flags go unused. They refuse arrays that interleave, such as the blocks
//! of one matrix that several threads solve for, and they never see what Python itself writes.

#![allow(unsafe_code)]

use std::marker::PhantomData;

use numpy::npyffi::{PY_ARRAY_API, npy_intp};
use numpy::{
    Element, PyArrayDescrMethods, PyArrayDyn, PyArrayMethods, PyUntypedArray, PyUntypedArrayMethods,
};
use pyo3::prelude::*;
use tilework::{Layout, MatrixMut, MatrixRef};
use tilework_linalg::Short;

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

/// A stack whose matrices are evenly spaced, so that any thread can find any of them.
pub struct Even<'a, T> {
    first: *const T,
    layout: Layout,
    spacing: isize,
    count: usize,
    /// A copy, since setting the array's `shape` frees its own.
    dims: Short<usize>,
    entries: PhantomData<&'a T>,
}

// SAFETY: it only lends the entries to be read.
unsafe impl<T: Sync> Sync for Even<'_, T> {}

impl<'a, T: Element + Copy + 'a> Even<'a, T> {
    /// Of an aligned array of that type that is not empty. A vector is one column.
    #[inline]
    pub fn columns(a: &'a Bound<'_, PyUntypedArray>) -> Option<Self> {
        let (a, size) = (a.cast::<PyArrayDyn<T>>().ok()?, size_of::<T>() as isize);
        let (dims, strides) = (a.shape(), a.strides());
        let is_aligned = a.data().is_aligned() && strides.iter().all(|stride| stride % size == 0);
        (is_aligned && !a.is_empty()).then_some(())?;
        let axes = dims.iter().zip(strides).map(|(&len, stride)| (len, stride / size));
        let (mut axes, one) = (axes.rev(), (1, 0));
        let (cols, rows) =
            if dims.len() == 1 { (one, axes.next()?) } else { (axes.next()?, axes.next()?) };
        let (count, spacing) =
            axes.filter(|axis| axis.0 > 1).try_fold(one, |(count, spacing), (len, stride)| {
                let spacing = if count == 1 { stride } else { spacing };
                (stride == spacing * count as isize).then_some((count * len, spacing))
            })?;
        Some(Self {
            first: a.data(),
            layout: layout(rows, cols),
            spacing,
            count,
            dims: dims.into(),
            entries: PhantomData,
        })
    }

    /// The same, but not of a vector.
    #[inline]
    pub fn of(a: &'a Bound<'_, PyUntypedArray>) -> Option<Self> {
        Self::columns(a).filter(|it| it.dims.len() > 1)
    }

    #[inline]
    pub fn square(a: &'a Bound<'_, PyUntypedArray>) -> Option<Self> {
        Self::of(a).filter(|it| it.shape()[0] == it.shape()[1])
    }

    #[inline]
    pub fn get(&self, k: usize) -> MatrixRef<'a, T> {
        assert!(k < self.count);
        // SAFETY: as in `matrices`.
        unsafe {
            MatrixRef::from_raw_parts(
                self.first.offset(k as isize * self.spacing).cast_mut(),
                self.layout,
            )
        }
    }

    /// That of one matrix.
    #[inline]
    pub fn shape(&self) -> [usize; 2] {
        [self.get(0).rows(), self.get(0).cols()]
    }

    /// Those of the array.
    pub fn dims(&self) -> &[usize] {
        &self.dims
    }

    pub fn stack(&self) -> &[usize] {
        &self.dims[..self.dims.len().saturating_sub(2)]
    }

    pub fn count(&self) -> usize {
        self.count
    }
}

/// A new array, which Python has not seen yet.
pub struct Fresh<'py, T>(Bound<'py, PyArrayDyn<T>>);

impl<'py, T: Element> Fresh<'py, T> {
    /// Its dimensions are two lists, end to end.
    #[inline]
    pub fn zeros(py: Python<'py>, dims: [&[usize]; 2], is_fortran: bool) -> PyResult<Self> {
        let mut dims = Short::from_iter(dims.into_iter().flatten().map(|&len| len as npy_intp));
        // SAFETY: NumPy takes over the reference to the type, and gives a new array of it or sets an error.
        unsafe {
            let dtype = T::get_dtype(py).into_dtype_ptr();
            let made = PY_ARRAY_API.PyArray_Zeros(
                py,
                dims.len() as _,
                dims.as_mut_ptr(),
                dtype,
                is_fortran.into(),
            );
            Ok(Self(Bound::from_owned_ptr_or_err(py, made)?.cast_into_unchecked()))
        }
    }

    /// In the order of memory.
    #[inline]
    pub fn entries(&mut self) -> &mut [T] {
        // SAFETY: nothing else refers to the array.
        unsafe { self.0.as_slice_mut() }.expect("it is contiguous")
    }

    pub fn ndim(&self) -> usize {
        self.0.ndim()
    }

    pub fn into_any(self) -> Bound<'py, PyAny> {
        self.0.into_any()
    }
}

/// From the length and the stride of each axis. NumPy gives an axis of one entry any stride.
#[inline]
fn layout((rows, down): (usize, isize), (cols, across): (usize, isize)) -> Layout {
    let down = if rows <= 1 { 1 } else { down };
    Layout::strided(rows, cols, down, if cols <= 1 { rows.max(1) as isize * down } else { across })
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
        let (layout, axes) = (
            layout((rows.len, if a.is_empty() { 1 } else { rows.stride }), (cols.len, cols.stride)),
            Vec::from_iter(axes),
        );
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
