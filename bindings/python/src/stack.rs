//! NumPy's arrays, and the types of their entries.

use numpy::PyUntypedArray;
use pyo3::Bound;
use tilework::Triangle;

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
            // Viewing an array checks its type.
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
