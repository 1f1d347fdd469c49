//! Doing without memory.
//!
//! Rust aborts when an ordinary allocation fails. So large ones are made here, where they can fail,
//! and each must leave [`SPARE`] bytes for the small ones around it.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use bytemuck::Zeroable;

/// Enough for a full window of tasks, and for a few thousand tiles.
pub const SPARE: usize = 4 << 20;
/// An allocation under this size is one of the small ones.
const LARGE: usize = 64 << 10;

/// The system refused the memory for a matrix, or for the work on one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is not enough memory for {0}")]
pub struct AllocationError(Wanted);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Wanted {
    Matrix { rows: usize, cols: usize },
    Work { bytes: usize },
}

impl fmt::Display for Wanted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Matrix { rows, cols } => write!(f, "a {rows} × {cols} matrix"),
            Self::Work { bytes } => write!(f, "{} MiB of working space", bytes.div_ceil(1 << 20)),
        }
    }
}

/// Keeps so many bytes from everyone else until the result is dropped. No page is touched.
pub fn reserve(bytes: usize) -> Result<impl Sized, AllocationError> {
    let mut reserved = Vec::<u8>::new();
    reserved.try_reserve_exact(bytes).map_err(|_| AllocationError(Wanted::Work { bytes }))?;
    // The optimiser would take an allocation that nothing uses to succeed.
    Ok(std::hint::black_box(reserved))
}

/// Whether `bytes` can be had now, and the spare ones too.
pub fn check_room(bytes: usize) -> Result<(), AllocationError> {
    reserve(bytes.saturating_add(SPARE)).map(drop)
}

/// The same, unless they are few enough to come out of the spare ones.
pub fn check_if_large(bytes: usize) -> Result<(), AllocationError> {
    if bytes < SPARE / 8 { Ok(()) } else { check_room(bytes) }
}

/// Whether there is room for the ordinary vectors that go with a matrix, such as its columns'
/// lengths or the order of its rows.
pub fn check_vectors(rows: usize, cols: usize) -> Result<(), AllocationError> {
    check_room(rows.saturating_add(cols).saturating_mul(32))
}

pub(crate) fn entries<T: Zeroable>(rows: usize, cols: usize) -> Result<Vec<T>, AllocationError> {
    let zeros = rows.checked_mul(cols).and_then(|len| bytemuck::try_zeroed_vec::<T>(len).ok());
    // A vector is itself what goes with some matrix.
    let check = || if rows.min(cols) > 1 { check_vectors(rows, cols) } else { check_room(0) };
    let zeros = zeros.filter(|zeros| size_of_val(&zeros[..]) < LARGE || check().is_ok());
    zeros.ok_or(AllocationError(Wanted::Matrix { rows, cols }))
}

/// A kernel's working space.
pub fn bytes(bytes: usize) -> Result<Vec<u8>, AllocationError> {
    let zeros =
        bytemuck::try_zeroed_vec(bytes).ok().filter(|_| bytes < LARGE || check_room(0).is_ok());
    let zeros = zeros.inspect(|zeros| crate::pages::prefer_huge(zeros));
    zeros.ok_or(AllocationError(Wanted::Work { bytes: bytes.saturating_add(SPARE) }))
}

/// Gives up, from where there is no way to return an error. It prints nothing, and is taken up by
/// the nearest [`catching`] or by the flow whose task this is.
#[cold]
pub fn give_up<T>(error: AllocationError) -> T {
    resume_unwind(Box::new(error))
}

/// Runs work that may [`give_up`].
#[inline]
pub fn catching<R>(work: impl FnOnce() -> R) -> Result<R, AllocationError> {
    catch_unwind(AssertUnwindSafe(work))
        .map_err(|payload| *payload.downcast().unwrap_or_else(|panic| resume_unwind(panic)))
}
