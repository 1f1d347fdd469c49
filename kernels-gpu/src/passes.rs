//! Passes over a matrix on a GPU that need no flow. Each waits for the GPU, and then for its work.

use std::sync::Arc;

use tilework_dense::{Matrix, MatrixRef, Op, Scalar, Triangle};

use crate::cuda::Address;
use crate::cuda::api::Result;
use crate::cuda::custom::Function;
use crate::cuda::stream::{download_now, upload_now};
use crate::matrix::{GpuMatrix, GpuView};
use crate::memory::Workspace;
use crate::session::{Session, URGENT};
use crate::turn::{LeaseGuard, Turn};
use crate::{Gpu, GpuError};

/// The most that passes through a workspace at once, unless a column has more.
const STRIP_BYTES: usize = 16 << 20;

/// Why a flow that needs this GPU did not get it.
pub fn unavailable(gpu: &Gpu) -> GpuError {
    gpu.fault().unwrap_or(GpuError::Busy)
}

/// TO ← FROM or its conjugate, or one triangle of that and zeros. Without a FROM, it is TO itself.
///
/// # Panics
/// Here and below: if the shapes differ, or the GPUs.
pub fn copy<T: Scalar>(
    from: Option<GpuView<'_, T>>,
    to: &mut GpuMatrix<'_, T>,
    (op, part): (Op, Option<Triangle>),
) -> Result {
    let source = from.unwrap_or(to.view);
    // SAFETY: `to` is exclusive, so the source is apart from it or is it.
    with_session(to.gpu(), |session| unsafe { copy_in(session, source, to.view, op, part) })
}

/// Sets every entry.
pub fn fill<T: Scalar>(to: &mut GpuMatrix<'_, T>, value: T) -> Result {
    with_session(to.gpu(), |session| {
        let mut one = to.view.like(workspace(session, size_of::<T>())?);
        one.strides = [0; 2];
        // SAFETY: the workspace is ours, and `to` is exclusive.
        unsafe {
            upload_now(&session.context, bytemuck::bytes_of(&value), one.origin)?;
            copy_in(session, one, to.view, Op::NONE, None)
        }
    })
}

/// Sets a small matrix from the host.
pub fn upload<T: Scalar>(from: MatrixRef<'_, T>, to: &mut GpuMatrix<'_, T>) -> Result {
    assert_eq!([from.rows(), from.cols()], to.view.shape);
    let from = from.to_matrix();
    with_session(to.gpu(), |session| {
        let bytes = bytemuck::cast_slice(from.as_slice());
        let copy = to.view.like(workspace(session, bytes.len())?);
        // SAFETY: the workspace is ours, and `to` is exclusive.
        unsafe {
            if !bytes.is_empty() {
                upload_now(&session.context, bytes, copy.origin)?;
            }
            copy_in(session, copy, to.view, Op::NONE, None)
        }
    })
}

/// Sets a matrix of the same shape on the host from a part of one on `gpu`.
pub fn download<T: Scalar>(gpu: &Arc<Gpu>, from: GpuView<'_, T>, to: &mut Matrix<T>) -> Result {
    let ([rows, cols], entries) = (from.shape, to.as_mut_slice());
    assert!(entries.len() == rows * cols && from.number == gpu.number());
    let width = (STRIP_BYTES / size_of::<T>() / rows.max(1)).clamp(1, cols.max(1));
    with_session(gpu, |session| {
        let at = workspace(session, rows * width * size_of::<T>())?;
        for (index, strip) in entries.chunks_mut(rows.max(1) * width).enumerate() {
            let from = from.block(0..rows, index * width..index * width + strip.len() / rows);
            // SAFETY: the workspace is ours, and has the room for a strip.
            unsafe {
                copy_in(session, from, from.like(at), Op::NONE, None)?;
                download_now(&session.context, at, bytemuck::cast_slice_mut(strip))?;
            }
        }
        Ok(())
    })
}

/// The Euclidean length of each column, or of its part in the upper triangle. It is not finite if an
/// entry is not.
pub fn column_lengths<T: Scalar>(
    gpu: &Arc<Gpu>,
    a: GpuView<'_, T>,
    is_upper: bool,
) -> Result<Vec<f64>> {
    let ([rows, cols], [down, across]) =
        (a.shape.map(|it| it as u64), a.strides.map(|it| it as u64));
    assert_eq!(a.number, gpu.number());
    let lanes = (a.shape[0] / 256).clamp(1, 32);
    let mut pairs = vec![[0.0_f64; 2]; lanes * a.shape[1]];
    if rows * cols > 0 {
        with_session(gpu, |session| {
            let (at, [words, real]) = (workspace(session, size_of_val(&*pairs))?, words::<T>());
            let arguments = [
                a.origin,
                down,
                across,
                rows,
                cols,
                words,
                real,
                is_upper.into(),
                lanes as u64,
                at,
            ];
            // SAFETY: the matrix is borrowed, and the workspace is ours.
            unsafe {
                run(session, Function::ColumnLengths, pairs.len(), &arguments)?;
                download_now(&session.context, at, bytemuck::cast_slice_mut(&mut pairs))
            }
        })?;
    }
    let length = |lanes: &[[f64; 2]]| {
        lanes.iter().fold(0.0, |all, [most, sum]| (most * sum.sqrt()).hypot(all))
    };
    Ok(pairs.chunks(lanes).map(length).collect())
}

fn words<T: Scalar>() -> [u64; 2] {
    [size_of::<T>(), size_of::<T::Real>()].map(|bytes| bytes as u64 / 4)
}

fn with_session<R>(gpu: &Arc<Gpu>, work: impl FnOnce(&mut Session) -> Result<R>) -> Result<R> {
    let _guard = LeaseGuard::new().filter(|_| gpu.fault().is_none() || gpu.is_under_test);
    let turn = _guard.is_some().then(|| Turn::take(gpu)).transpose()?;
    let mut turn = turn.flatten().ok_or_else(|| unavailable(gpu))?;
    let outcome = turn.context.borrow_thread().and_then(|_bound| {
        // What was queued before a call failed may still be running.
        work(&mut turn).inspect_err(|_| _ = turn.streams[URGENT].synchronise())
    });
    turn.fault = outcome.as_ref().err().filter(|&error| *error != GpuError::Full).cloned();
    outcome
}

/// A block that lasts for the turn. The tiles that factors have kept make way for it.
fn workspace(session: &mut Session, bytes: usize) -> Result<Address> {
    loop {
        match session.pool.workspace(&session.context, bytes.max(1))? {
            Workspace::At(address) => return Ok(address),
            _ if session.kept.is_empty() => return Err(GpuError::Full),
            _ => session.kept.clear(),
        }
        session.reclaim();
    }
}

/// # Safety
/// Nothing else uses `to` or writes `from`, and they are apart or the same.
unsafe fn copy_in<T: Scalar>(
    session: &Session,
    from: GpuView<'_, T>,
    to: GpuView<'_, T>,
    op: Op,
    part: Option<Triangle>,
) -> Result {
    assert!((from.shape, from.number) == (to.shape, to.number) && !op.transposes);
    let [rows, cols] = to.shape;
    let place = |it: GpuView<'_, T>| [it.origin, it.strides[0] as u64, it.strides[1] as u64];
    let part = part.map_or(0, |triangle| if triangle == Triangle::Lower { 1 } else { 2 });
    let how =
        [rows as u64, cols as u64, words::<T>()[0], part, (op.conjugates && T::IS_COMPLEX).into()];
    match rows.next_multiple_of(16) * cols.next_multiple_of(16) {
        0 => Ok(()),
        // SAFETY: the caller's promise.
        items => unsafe {
            run(
                session,
                Function::CopyMatrix,
                items,
                &[&place(from)[..], &place(to), &how].concat(),
            )
        },
    }
}

/// # Safety
/// As for `Module::launch`, until this returns.
unsafe fn run(session: &Session, function: Function, items: usize, arguments: &[u64]) -> Result {
    let stream = &session.streams[URGENT];
    // SAFETY: the caller's promise.
    unsafe { session.module.launch(stream, function, items, None, arguments) }?;
    stream.synchronise()
}
