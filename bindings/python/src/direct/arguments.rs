//! The types of a call's arguments and results, by NumPy's rules or SciPy's.

use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyList, PyTuple};

use super::common;
use crate::stack::Stack;
use crate::views::Fresh;

/// From so many entries in a matrix on, the time of the general way's Python does not count.
pub const LARGE: usize = 1 << 14;

/// Whose function a call follows.
#[pyclass(frozen, module = "tilework._native")]
pub struct Manner {
    /// Otherwise it is NumPy's, which computes in double precision.
    pub is_scipy: bool,
    /// Whether what it leaves goes to their function. Then it takes any size, and it leaves a matrix that is
    /// singular but for rounding errors, which they may well refuse.
    pub hands_back: bool,
    /// Whether a result of one matrix is in Fortran's order.
    by_columns: bool,
}

#[pymethods]
impl Manner {
    #[new]
    fn new(is_scipy: bool, hands_back: bool, by_columns: bool) -> Self {
        Self { is_scipy, hands_back, by_columns }
    }
}

/// Arrays of the type of the arithmetic.
pub struct Arguments<'py, const N: usize> {
    pub arrays: [Stack<'py>; N],
    pub results: Results,
}

/// How a call's results are given.
#[derive(Clone, Copy)]
pub struct Results {
    /// In single precision, from arithmetic in double.
    narrows: bool,
}

impl Manner {
    /// For exact arrays, lists and tuples, of LAPACK's types or of integers that a double holds best.
    pub fn arguments<'py, const N: usize>(
        &self,
        given: [&Bound<'py, PyAny>; N],
    ) -> PyResult<Option<Arguments<'py, N>>> {
        let (mut arrays, mut types) = ([const { None }; N], [0; N]);
        for (given, (to, code)) in given.into_iter().zip(arrays.iter_mut().zip(&mut types)) {
            let a = common!(array(given)?);
            let entries = a.shape().iter().rev().take(2).product::<usize>();
            common!(
                (!a.is_empty() && a.ndim() > 0 && (self.hands_back || entries < LARGE))
                    .then_some(())
            );
            (*code, *to) = (a.dtype().char(), Some(a));
        }
        let mut arrays = arrays.map(|a| a.expect("each has been set"));
        let all = |codes: &[u8]| types.iter().all(|code| codes.contains(code));
        common!(all(b"dfDFlqi").then_some(()));
        let (is_single, is_complex) = (all(b"fF"), !all(b"dflqi"));
        let working = ["d", "f", "D", "F"]
            [2 * usize::from(is_complex) + usize::from(is_single && self.is_scipy)];
        for (a, _) in
            arrays.iter_mut().zip(types).filter(|(_, code)| *code != working.as_bytes()[0])
        {
            // The general way converts a long stack in pieces.
            common!((self.hands_back || a.len() < 4 * LARGE).then_some(()));
            *a = converted(a, working)?.cast_into()?;
        }
        Ok(Some(Arguments { arrays, results: Results { narrows: is_single && !self.is_scipy } }))
    }

    /// Whether the matrices of a result that has this stack are in Fortran's order.
    pub fn is_by_columns(&self, stack: &[usize]) -> bool {
        self.by_columns && stack.is_empty()
    }
}

fn array<'py>(given: &Bound<'py, PyAny>) -> PyResult<Option<Stack<'py>>> {
    if given.is_exact_instance_of::<PyUntypedArray>() {
        return Ok(given.clone().cast_into().ok());
    }
    common!(
        (given.is_exact_instance_of::<PyList>() || given.is_exact_instance_of::<PyTuple>())
            .then_some(())
    );
    Ok(as_array(given.py())?.call1((given,))?.cast_into().ok())
}

pub fn as_array(py: Python<'_>) -> PyResult<&Bound<'_, PyAny>> {
    static FUNCTION: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    FUNCTION.import(py, "numpy", "asarray")
}

fn converted<'py>(a: &Bound<'py, PyAny>, code: &str) -> PyResult<Bound<'py, PyAny>> {
    a.call_method1("astype", (code,))
}

impl Results {
    /// An array, or a number if it has no dimension.
    pub fn give<'py, T: numpy::Element + tilework::Scalar>(
        self,
        made: Fresh<'py, T>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (is_number, mut a) = (made.ndim() == 0, made.into_any());
        if self.narrows {
            a = converted(&a, if T::IS_COMPLEX { "F" } else { "f" })?;
        }
        if is_number { a.get_item(()) } else { Ok(a) }
    }
}
