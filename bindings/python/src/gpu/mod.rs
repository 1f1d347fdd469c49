//! Arrays that live on a GPU: other libraries', which are borrowed, and our own results.

mod dlpack;

use std::any::Any;
use std::sync::Arc;

use pyo3::exceptions::{PyBufferError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use tilework::gpu::{Gpu, GpuMatrix};
use tilework::{Element, Error, Layout, MatrixRef, Op, c32, c64, internal};
use tilework_kernels_gpu::matrix::{allocate, from_raw_parts, part, view, wait_for_default_stream};
use tilework_kernels_gpu::passes;
use tilework_linalg::resident::{ResidentFactor, by_columns, download, on};
use tilework_linalg::{Form, Refusal};

use self::dlpack::Description;
use crate::call::Context;
use crate::errors::{invalid, plain};
use crate::factor::op_of;
use crate::signals::detached;
use crate::stack::triangle;

/// DLPack's codes and bits of the types that are known here, with NumPy's names.
const TYPES: [([u8; 2], &str); 6] = [
    ([2, 32], "float32"),
    ([2, 64], "float64"),
    ([5, 64], "complex64"),
    ([5, 128], "complex128"),
    ([0, 32], "int32"),
    ([0, 64], "int64"),
];

/// A vector or a matrix on a GPU, which any library's `from_dlpack` takes without a copy.
#[pyclass(frozen, module = "tilework._native.gpu")]
pub struct Array {
    about: Description,
    gpu: Arc<Gpu>,
    /// A capsule, or a matrix of our own.
    memory: Arc<dyn Any + Send + Sync>,
}

/// Runs the block with `T` as a type of the entries' size, which is theirs unless they are integers.
macro_rules! typed {
    ($array:expr, $block:block) => {
        match $array.about.kind {
            [5, 64] => crate::stack::typed!(@ c32, $block),
            [_, 32] => crate::stack::typed!(@ f32, $block),
            [_, 64] => crate::stack::typed!(@ f64, $block),
            _ => crate::stack::typed!(@ c64, $block),
        }
    };
}

#[pymethods]
impl Array {
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, pyo3::types::PyTuple>> {
        pyo3::types::PyTuple::new(py, &self.about.shape)
    }

    /// NumPy's name for the type of its entries.
    #[getter]
    fn dtype(&self) -> &'static str {
        TYPES.iter().find(|known| known.0 == self.about.kind).map_or("", |known| known.1)
    }

    /// Whether its entries are distinct, and its library lets them be changed.
    #[getter]
    fn is_writable(&self) -> bool {
        let ([rows, cols], [down, across]) = self.layout();
        !self.about.is_read_only
            && Layout::strided(rows, cols, down, across).of_exclusive(usize::MAX).is_ok()
    }

    /// Whether any of its memory may be the other's too.
    fn overlaps(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|it| {
            let (Description { origin, kind: [_, bits], shape, strides, .. }, mut ends) =
                (&it.about, [0, 1]);
            shape
                .iter()
                .zip(strides)
                .for_each(|(len, step)| ends[usize::from(*step > 0)] += (len - 1) * step);
            ends.map(|end| origin.wrapping_add_signed(end * i64::from(bits / 8)))
        });
        own[0] < others[1] && others[0] < own[1]
    }

    fn __dlpack_device__(&self) -> (i32, usize) {
        (2, self.about.gpu)
    }

    /// Our work on it is over, so no stream need wait.
    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<Bound<'py, PyAny>>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, usize)>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        drop(stream);
        if copy == Some(true) || dl_device.is_some_and(|device| device != self.__dlpack_device__())
        {
            return Err(PyBufferError::new_err("it is lent only where it is, with no copy"));
        }
        let owner = (self.about.clone(), Box::new(Arc::clone(&self.memory)) as _);
        dlpack::lend(py, owner, max_version.is_some_and(|(major, _)| major >= 1))
    }
}

impl Array {
    /// A vector is one column.
    fn layout(&self) -> ([usize; 2], [isize; 2]) {
        let at = |list: &[i64], axis: usize| list.get(axis).copied().unwrap_or(1);
        let Description { shape, strides, .. } = &self.about;
        ([0, 1].map(|axis| at(shape, axis) as usize), [0, 1].map(|axis| at(strides, axis) as isize))
    }

    fn matrix<T: Element>(&self) -> Result<GpuMatrix<'_, T>, Error> {
        let (shape, strides) = self.layout();
        assert_eq!(usize::from(self.about.kind[1]), 8 * size_of::<T>());
        // SAFETY: DLPack promises these entries while the loan lasts. As with NumPy's arrays, no other
        // thread may change them meanwhile, and only an array that `is_writable` is written.
        unsafe { from_raw_parts(&self.gpu, self.about.origin, shape, strides) }
            .map_err(|refusal| internal::refused_on_gpu(&self.gpu, refusal))
    }

    /// A result with so many dimensions. It is the transpose of `matrix` if it is `by_rows`.
    fn owning<T: Element>(
        matrix: GpuMatrix<'static, T>,
        kind: [u8; 2],
        ndim: usize,
        by_rows: bool,
    ) -> Self {
        let (gpu, origin, rows) =
            (Arc::clone(matrix.gpu()), view(&matrix).origin(), matrix.rows() as i64);
        let (mut shape, mut strides) = (vec![rows, matrix.cols() as i64], vec![1, rows]);
        if by_rows {
            shape.reverse();
            strides.reverse();
        }
        shape.truncate(ndim);
        strides.truncate(ndim);
        let about =
            Description { gpu: gpu.number(), origin, kind, shape, strides, is_read_only: false };
        Self { about, gpu, memory: Arc::new(matrix) }
    }

    /// A vector on the same GPU, with the bits of these values.
    fn vector<T: Element>(&self, values: &[T], kind: [u8; 2]) -> Result<Self, Error> {
        let mut vector = on(&self.gpu, allocate(&self.gpu, [values.len(), 1]))?;
        on(&self.gpu, passes::upload(MatrixRef::from_column(values), &mut vector))?;
        Ok(Self::owning(vector, kind, 1, false))
    }

    fn check_writable(&self) -> PyResult<()> {
        if self.is_writable() { Ok(()) } else { Err(invalid("the array cannot be written")) }
    }
}

fn run<R: Send>(py: Python<'_>, work: impl FnOnce() -> Result<R, Error> + Send) -> PyResult<R> {
    detached(py, work)?.map_err(plain)
}

fn form_named(name: &str) -> PyResult<&'static Form> {
    Form::named(name).ok_or_else(|| invalid(format!("no factors are called {name}")))
}

/// The array of a capsule that was asked for on the default stream, once that has got so far.
#[pyfunction]
pub fn borrow(context: &Context, capsule: Bound<'_, PyCapsule>) -> PyResult<Array> {
    let about = dlpack::describe(&capsule)?;
    if TYPES.iter().all(|known| known.0 != about.kind) {
        return Err(PyTypeError::new_err("an array on a GPU must have single or double precision"));
    }
    let gpu = run(capsule.py(), || {
        let gpu = internal::verified_gpu(&context.0, about.gpu)?;
        on(gpu, wait_for_default_stream(gpu)).map(|()| Arc::clone(gpu))
    })?;
    Ok(Array { about, gpu, memory: Arc::new(capsule.unbind()) })
}

/// A copy of the first `rows`, which lies by columns or `by_rows`.
#[pyfunction]
pub fn copy(py: Python<'_>, a: &Array, rows: usize, by_rows: bool) -> PyResult<Array> {
    run(py, || {
        typed!(a, {
            let matrix = a.matrix::<T>()?;
            let top = view(&matrix).block(0..rows.min(matrix.rows()), 0..matrix.cols());
            let copy = by_columns(&a.gpu, if by_rows { top.transposed() } else { top }, None)?;
            Ok(Array::owning(copy, a.about.kind, a.about.shape.len(), by_rows))
        })
    })
}

/// Sets all but one triangle to zero.
#[pyfunction]
pub fn clear_outside(py: Python<'_>, a: &Array, lower: bool) -> PyResult<()> {
    a.check_writable()?;
    let how = (Op::NONE, Some(triangle(lower)));
    run(py, || typed!(a, { on(&a.gpu, passes::copy(None, &mut a.matrix::<T>()?, how)) }))
}

/// The entries of a vector of integers.
#[pyfunction]
pub fn integers(py: Python<'_>, a: &Array) -> PyResult<Vec<i64>> {
    run(py, || match a.about.kind[1] {
        32 => {
            let bits = download(&a.gpu, view(&a.matrix::<f32>()?))?.into_vec();
            Ok(bits.into_iter().map(|bits| i64::from(bits.to_bits().cast_signed())).collect())
        }
        _ => {
            let bits = download(&a.gpu, view(&a.matrix::<f64>()?))?.into_vec();
            Ok(bits.into_iter().map(|bits| bits.to_bits().cast_signed()).collect())
        }
    })
}

/// Replaces A with its factors, and with those B, if it is given, with op(A)⁻¹·B. Gives the pivots
/// or the scalars, and after QR so many `columns` of Q.
#[pyfunction]
pub fn factor(
    py: Python<'_>,
    context: &Context,
    a: &Array,
    form: &str,
    b: Option<(PyRef<'_, Array>, usize)>,
    columns: Option<usize>,
) -> PyResult<(Array, Option<Array>)> {
    let form = form_named(form)?;
    let b = b.as_ref().map(|(b, trans)| b.check_writable().and(op_of(*trans)).map(|op| (&**b, op)));
    let b = b.transpose()?;
    a.check_writable()?;
    run(py, || {
        typed!(a, {
            let matrix = a.matrix::<T>()?;
            let engine = internal::resident_engine(&context.0, form.routine, &matrix)?;
            let factor = ResidentFactor::new(engine, form, matrix)?;
            b.iter().try_for_each(|&(b, op)| factor.solve(op, &mut b.matrix()?))?;
            let pivots =
                Vec::from_iter(factor.swaps().iter().map(|&row| f32::from_bits(row as u32)));
            let vector = match form.kind.has_scalars {
                true => a.vector(&factor.scalars()?, a.about.kind)?,
                false => a.vector(&pivots, [0, 32])?,
            };
            let q =
                columns.filter(|_| form.kind.has_scalars).map(|count| factor.columns_of_q(count));
            Ok((vector, q.transpose()?.map(|q| Array::owning(q, a.about.kind, 2, false))))
        })
    })
}

/// Raises if the leading square of LU's factors has a zero pivot or growth, as on the host.
#[pyfunction]
pub fn judge(py: Python<'_>, context: &Context, lu: &Array) -> PyResult<()> {
    let form = form_named("lu")?;
    run(py, || {
        typed!(lu, {
            let mut matrix = lu.matrix::<T>()?;
            let n = matrix.rows().min(matrix.cols());
            let square = part(&mut matrix, |all| all.block(0..n, 0..n));
            let engine = internal::resident_engine(&context.0, form.routine, &square)?;
            let factor = ResidentFactor::from_parts(engine, form, square, (0..n).collect())?;
            factor.judge(Refusal::like_lapack(n)).map(drop)
        })
    })
}

/// Frees what GPUs hold, and gives those that have failed another try.
#[pyfunction]
pub fn release(py: Python<'_>, context: &Context) -> PyResult<()> {
    detached(py, || context.0.release_gpus())
}

/// B ← op(A)⁻¹·B, from a triangle, or from factors of Cholesky or LU with their pivots.
#[pyfunction]
pub fn solve(
    py: Python<'_>,
    context: &Context,
    a: &Array,
    form: &str,
    pivots: Vec<usize>,
    b: &Array,
    trans: usize,
) -> PyResult<()> {
    let (form, op) = (form_named(form)?, op_of(trans)?);
    b.check_writable()?;
    run(py, || {
        typed!(a, {
            let matrix = a.matrix::<T>()?;
            let engine = internal::resident_engine(&context.0, form.routine, &matrix)?;
            let mut factor = ResidentFactor::from_parts(engine, form, matrix, pivots)?;
            factor.skip_pivot_check()?;
            factor.solve(op, &mut b.matrix()?)
        })
    })
}
