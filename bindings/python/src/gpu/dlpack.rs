//! DLPack, by which array libraries lend each other their memory: version 1, and the unversioned form.

use std::any::Any;
use std::ffi::{CStr, c_void};
use std::ptr::NonNull;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::errors::invalid;

const CUDA: i32 = 2;
const CUDA_MANAGED: i32 = 13;
const READ_ONLY: u64 = 1;

/// An array on a GPU.
#[derive(Clone)]
pub struct Description {
    pub gpu: usize,
    /// The address of its first entry.
    pub origin: u64,
    /// The code of its type, and the bits of an entry.
    pub kind: [u8; 2],
    pub shape: Vec<i64>,
    /// In entries.
    pub strides: Vec<i64>,
    pub is_read_only: bool,
}

#[repr(C)]
struct Tensor {
    data: *mut c_void,
    device: [i32; 2],
    ndim: i32,
    kind: [u8; 2],
    lanes: u16,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

#[repr(C)]
struct Unversioned {
    tensor: Tensor,
    owner: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
}

#[repr(C)]
struct Versioned {
    version: [u32; 2],
    owner: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
    flags: u64,
    tensor: Tensor,
}

/// Either form of a loan.
trait Managed: Sized {
    const NAME: &CStr;

    fn new(tensor: Tensor, owner: *mut c_void) -> Self;
    fn owner(&self) -> *mut c_void;
}

impl Managed for Unversioned {
    const NAME: &CStr = c"dltensor";

    fn new(tensor: Tensor, owner: *mut c_void) -> Self {
        Self { tensor, owner, deleter: Some(delete::<Self>) }
    }

    fn owner(&self) -> *mut c_void {
        self.owner
    }
}

impl Managed for Versioned {
    const NAME: &CStr = c"dltensor_versioned";

    fn new(tensor: Tensor, owner: *mut c_void) -> Self {
        Self { version: [1, 0], owner, deleter: Some(delete::<Self>), flags: 0, tensor }
    }

    fn owner(&self) -> *mut c_void {
        self.owner
    }
}

/// What a capsule lends. The capsule is not consumed, so the loan lasts as long as it does.
pub fn describe(capsule: &Bound<'_, PyCapsule>) -> PyResult<Description> {
    // SAFETY: a capsule of one of these names holds that struct, whose lists have `ndim` entries.
    unsafe {
        let (tensor, flags) = match capsule.pointer_checked(Some(Versioned::NAME)) {
            Ok(pointer) if pointer.cast::<[u32; 2]>().read()[0] != 1 => {
                return Err(invalid("the array's DLPack is not of version 1"));
            }
            Ok(pointer) => (
                &pointer.cast::<Versioned>().as_ref().tensor,
                pointer.cast::<Versioned>().as_ref().flags,
            ),
            Err(_) => {
                let pointer = capsule.pointer_checked(Some(Unversioned::NAME))?;
                (&pointer.cast::<Unversioned>().as_ref().tensor, 0)
            }
        };
        let ([CUDA | CUDA_MANAGED, gpu], 1, 1..=2) = (tensor.device, tensor.lanes, tensor.ndim)
        else {
            let cause = format!(
                "an array on a GPU must be a vector or one matrix, and has {} dimensions",
                tensor.ndim
            );
            return Err(invalid(cause));
        };
        let list =
            |start: *const i64| std::slice::from_raw_parts(start, tensor.ndim as usize).to_vec();
        let shape = list(tensor.shape);
        let by_rows = || shape[1..].iter().copied().chain([1]).collect();
        Ok(Description {
            gpu: gpu as usize,
            origin: tensor.data.addr() as u64 + tensor.byte_offset,
            kind: tensor.kind,
            strides: if tensor.strides.is_null() { by_rows() } else { list(tensor.strides) },
            shape,
            is_read_only: flags & READ_ONLY != 0,
        })
    }
}

/// What a loan of ours keeps. Its borrower may end it on any thread, without the interpreter.
type Owner = (Description, Box<dyn Any + Send>);

/// Lends an array, whose `memory` is kept until the borrower has done with it.
pub fn lend<'py>(
    py: Python<'py>,
    owner: (Description, Box<dyn Any + Send>),
    is_versioned: bool,
) -> PyResult<Bound<'py, PyAny>> {
    if is_versioned { capsule::<Versioned>(py, owner) } else { capsule::<Unversioned>(py, owner) }
}

fn capsule<M: Managed>(py: Python<'_>, owner: Owner) -> PyResult<Bound<'_, PyAny>> {
    let array = &owner.0;
    let tensor = Tensor {
        data: std::ptr::without_provenance_mut(array.origin as usize),
        device: [CUDA, array.gpu as i32],
        ndim: array.shape.len() as i32,
        kind: array.kind,
        lanes: 1,
        shape: array.shape.as_ptr(),
        strides: array.strides.as_ptr(),
        byte_offset: 0,
    };
    let managed =
        NonNull::from(Box::leak(Box::new(M::new(tensor, Box::into_raw(Box::new(owner)).cast()))));
    // SAFETY: the name is static, and the result is a new reference or else null with an exception.
    unsafe {
        let capsule =
            ffi::PyCapsule_New(managed.as_ptr().cast(), M::NAME.as_ptr(), Some(unclaimed::<M>));
        Bound::from_owned_ptr_or_err(py, capsule).inspect_err(|_| delete(managed.as_ptr()))
    }
}

/// # Safety
/// `capsule` has made the loan, and this is its one end.
unsafe extern "C" fn delete<M: Managed>(managed: *mut M) {
    // SAFETY: the caller's promise.
    unsafe { drop(Box::from_raw(Box::from_raw(managed).owner().cast::<Owner>())) };
}

/// A borrower renames the capsule, and then ends the loan itself.
unsafe extern "C" fn unclaimed<M: Managed>(capsule: *mut ffi::PyObject) {
    // SAFETY: Python calls this once, with a capsule of ours.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, M::NAME.as_ptr()) == 1 {
            delete(ffi::PyCapsule_GetPointer(capsule, M::NAME.as_ptr()).cast::<M>());
        }
    }
}
