//! NumPy's arrays as lists of matrices.
//!
//! The `numpy` crate's borrow flags go unused. They refuse arrays that interleave, such as the blocks
//! of one matrix that several threads solve for, and they never see what Python itself writes.

#![allow(unsafe_code)]

use numpy::ndarray::{ArrayBase, ArrayViewD, ArrayViewMutD, Ix2, IxDyn, RawData};
use numpy::{PyArrayDyn, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;
use tilework::{MatrixMut, MatrixRef};

use crate::errors::invalid;
use crate::stack::Entry;

pub fn matrices<'a, T: Entry>(a: &'a Bound<'_, PyArrayDyn<T>>) -> PyResult<Vec<MatrixRef<'a, T>>> {
    check_alignment(a)?;
    // SAFETY: `a` keeps the entries alive, and they are aligned. The package copies an argument that
    // overlaps one to be overwritten. As in NumPy, threads must not write what a running call uses.
    Ok(flatten(unsafe { a.as_array() }, ArrayViewD::into_outer_iter))
}

pub fn matrices_mut<'a, T: Entry>(
    a: &'a Bound<'_, PyArrayDyn<T>>,
) -> PyResult<Vec<MatrixMut<'a, T>>> {
    check_alignment(a)?;
    if !a.getattr("flags")?.getattr("writeable")?.is_truthy()? {
        return Err(invalid("an array to overwrite is read-only"));
    }
    // SAFETY: as in `matrices`. The package overwrites only arrays whose entries are distinct.
    Ok(flatten(unsafe { a.as_array_mut() }, ArrayViewMutD::into_outer_iter_mut))
}

fn check_alignment<T: Entry>(a: &Bound<'_, PyArrayDyn<T>>) -> PyResult<()> {
    let is_whole = |(&len, stride): (&usize, &isize)| {
        len <= 1 || stride.unsigned_abs().is_multiple_of(size_of::<T>())
    };
    if a.is_empty() || a.data().is_aligned() && a.shape().iter().zip(a.strides()).all(is_whole) {
        Ok(())
    } else {
        Err(invalid("an array's entries are not aligned"))
    }
}

fn flatten<S: RawData, M: From<ArrayBase<S, Ix2>>, I: Iterator<Item = ArrayBase<S, IxDyn>>>(
    stack: ArrayBase<S, IxDyn>,
    layers: fn(ArrayBase<S, IxDyn>) -> I,
) -> Vec<M> {
    let matrix =
        |a: ArrayBase<S, IxDyn>| a.into_dimensionality().expect("it has two dimensions").into();
    match stack.ndim() {
        2 => vec![matrix(stack)],
        3 => layers(stack).map(matrix).collect(),
        _ => layers(stack).flat_map(|layer| flatten(layer, layers)).collect(),
    }
}
