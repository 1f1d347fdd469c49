//! NumPy's arrays as lists of matrices.

use numpy::ndarray::{ArrayBase, ArrayViewD, ArrayViewMutD, Ix2, IxDyn, RawData};
use numpy::{PyReadonlyArrayDyn, PyReadwriteArrayDyn, PyUntypedArray};
use pyo3::Bound;
use tilework::{MatrixMut, MatrixRef, Triangle};

/// Matrices in its last two dimensions.
pub type Stack<'py> = Bound<'py, PyUntypedArray>;

pub trait Entry: tilework::Element + numpy::Element {}
impl<T: tilework::Element + numpy::Element> Entry for T {}

/// Runs the block with `T` as the type of the stack's entries.
macro_rules! typed {
    ($stack:expr, $block:block) => {{
        use numpy::{PyArrayDescrMethods, PyUntypedArrayMethods};
        match $stack.dtype().char() {
            b'f' => $crate::stack::typed!(@ f32, $block),
            b'F' => $crate::stack::typed!(@ tilework::c32, $block),
            b'D' => $crate::stack::typed!(@ tilework::c64, $block),
            // Borrowing an array checks its type.
            _ => $crate::stack::typed!(@ f64, $block),
        }
    }};
    (@ $entry:ty, $block:block) => {{
        type T = $entry;
        $block
    }};
}
pub(crate) use typed;

pub fn triangle(is_lower: bool) -> Triangle {
    if is_lower { Triangle::Lower } else { Triangle::Upper }
}

pub fn matrices<'a, T: Entry>(stack: &'a PyReadonlyArrayDyn<'_, T>) -> Vec<MatrixRef<'a, T>> {
    flatten(stack.as_array(), ArrayViewD::into_outer_iter)
}

pub fn matrices_mut<'a, T: Entry>(
    stack: &'a mut PyReadwriteArrayDyn<'_, T>,
) -> Vec<MatrixMut<'a, T>> {
    flatten(stack.as_array_mut(), ArrayViewMutD::into_outer_iter_mut)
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
