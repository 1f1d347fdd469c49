//! Streams, events, and the copies that are queued on streams.

use std::ptr::null_mut;
use std::sync::OnceLock;
use std::time::Duration;

use tilework_runtime::device::{Direction, Lines, Pitched};

use super::Address;
use super::api::{self, Result, call, driver};
use super::context::{Context, ContextId};
use super::handle::Handle;

pub struct Stream(pub(super) Handle<driver::CUstream>);
pub struct Event(Handle<driver::CUevent>);

/// Whether an event keeps its time, which makes it slower.
#[derive(Clone, Copy, PartialEq)]
pub enum Timing {
    Untimed,
    Timed,
}

type Elapsed = unsafe extern "C" fn(&mut f32, driver::CUevent, driver::CUevent) -> driver::CUresult;

/// cudarc knows only the name that drivers have had since CUDA 12.8.
///
/// # Safety
/// The driver's library is present.
pub(super) unsafe fn elapsed_function() -> Option<Elapsed> {
    static FOUND: OnceLock<Option<Elapsed>> = OnceLock::new();
    // SAFETY: the caller's promise, and both names have this signature.
    let find =
        |name: &str| unsafe { driver::culib().get::<Elapsed>(name) }.ok().map(|function| *function);
    *FOUND.get_or_init(|| find("cuEventElapsedTime_v2").or_else(|| find("cuEventElapsedTime")))
}

impl Stream {
    /// It does not wait for the default stream, which other libraries use.
    pub fn new(_: &Context, priority: i32) -> Result<Self> {
        let (mut raw, flags) = (null_mut(), driver::CUstream_flags::CU_STREAM_NON_BLOCKING as u32);
        // SAFETY: the call only writes the handle.
        unsafe {
            call!(cuStreamCreateWithPriority(&mut raw, flags, priority))?;
            Ok(Self(Handle::new(raw, |it| _ = api::cuStreamDestroy_v2(it))))
        }
    }

    pub fn record(&self, event: &Event) -> Result {
        // SAFETY: both handles are alive.
        unsafe { call!(cuEventRecord(*event.0, *self.0)) }
    }

    pub fn wait(&self, event: &Event) -> Result {
        // SAFETY: both handles are alive.
        unsafe { call!(cuStreamWaitEvent(*self.0, *event.0, 0)) }
    }

    pub fn synchronise(&self) -> Result {
        // SAFETY: the handle is alive.
        unsafe { call!(cuStreamSynchronize(*self.0)) }
    }

    /// # Safety
    /// Here and below: the memory is there, pinned if it is the host's, and free of conflicting
    /// accesses until the stream has got this far.
    pub unsafe fn copy(
        &self,
        direction: Direction,
        host: *mut u8,
        device: Address,
        bytes: usize,
    ) -> Result {
        // SAFETY: the caller's promise.
        unsafe {
            match direction {
                Direction::Up => call!(cuMemcpyHtoDAsync_v2(device, host.cast(), bytes, *self.0)),
                Direction::Down => call!(cuMemcpyDtoHAsync_v2(host.cast(), device, bytes, *self.0)),
            }
        }
    }

    pub unsafe fn copy_lines(
        &self,
        direction: Direction,
        host: Pitched,
        device: Address,
        lines: Lines,
    ) -> Result {
        use driver::CUmemorytype::*;
        let ends = [
            (CU_MEMORYTYPE_HOST, host.start, 0, host.pitch),
            (CU_MEMORYTYPE_DEVICE, null_mut(), device, lines.len),
        ];
        let [from, to] = if direction == Direction::Up { ends } else { [ends[1], ends[0]] };
        let copy = driver::CUDA_MEMCPY2D {
            srcXInBytes: 0,
            srcY: 0,
            srcMemoryType: from.0,
            srcHost: from.1.cast(),
            srcDevice: from.2,
            srcArray: null_mut(),
            srcPitch: from.3,
            dstXInBytes: 0,
            dstY: 0,
            dstMemoryType: to.0,
            dstHost: to.1.cast(),
            dstDevice: to.2,
            dstArray: null_mut(),
            dstPitch: to.3,
            WidthInBytes: lines.len,
            Height: lines.count,
        };
        // SAFETY: the caller's promise.
        unsafe { call!(cuMemcpy2DAsync_v2(&copy, *self.0)) }
    }

    pub unsafe fn fetch(
        &self,
        from: (ContextId, Address),
        to: (ContextId, Address),
        bytes: usize,
    ) -> Result {
        // SAFETY: the caller's promise.
        unsafe { call!(cuMemcpyPeerAsync(to.1, to.0.0, from.1, from.0.0, bytes, *self.0)) }
    }

    pub unsafe fn fill(&self, at: Address, byte: u8, bytes: usize) -> Result {
        // SAFETY: the caller's promise.
        unsafe { call!(cuMemsetD8Async(at, byte, bytes, *self.0)) }
    }
}

/// Waits for the stream that programs use unless they name another.
pub fn synchronise_default(_: &Context) -> Result {
    const LEGACY: usize = 1;
    // SAFETY: every context has this stream.
    unsafe { call!(cuStreamSynchronize(std::ptr::without_provenance_mut(LEGACY))) }
}

/// Copies any memory of the host's, and returns when that is done.
///
/// # Safety
/// Here and below: the device has as many bytes there, and no access conflicts with the copy.
pub unsafe fn upload_now(context: &Context, from: &[u8], to: Address) -> Result {
    // SAFETY: the caller's promise.
    unsafe { call!(cuMemcpyHtoD_v2(to, from.as_ptr().cast(), from.len())) }?;
    // From pageable memory, the call returns once the bytes are staged.
    synchronise_default(context)
}

pub unsafe fn download_now(_: &Context, from: Address, to: &mut [u8]) -> Result {
    // SAFETY: the caller's promise.
    unsafe { call!(cuMemcpyDtoH_v2(to.as_mut_ptr().cast(), from, to.len())) }
}

impl Event {
    pub fn new(_: &Context, timing: Timing) -> Result<Self> {
        use driver::CUevent_flags::*;
        let flags =
            if timing == Timing::Timed { CU_EVENT_DEFAULT } else { CU_EVENT_DISABLE_TIMING };
        let mut raw = null_mut();
        // SAFETY: the call only writes the handle.
        unsafe {
            call!(cuEventCreate(&mut raw, flags as u32))?;
            Ok(Self(Handle::new(raw, |it| _ = api::cuEventDestroy_v2(it))))
        }
    }

    pub fn is_complete(&self) -> Result<bool> {
        // SAFETY: the handle is alive.
        match unsafe { api::cuEventQuery(*self.0) } {
            driver::CUresult::CUDA_ERROR_NOT_READY => Ok(false),
            status => api::checked("cuEventQuery", status as u32, status).map(|()| true),
        }
    }

    /// For two timed events that are complete.
    pub fn since(&self, start: &Self) -> Result<Duration> {
        let mut milliseconds = 0.0;
        // SAFETY: the handles are alive, so the driver has been loaded and checked.
        let status = unsafe {
            elapsed_function().expect("the driver has it")(&mut milliseconds, *start.0, *self.0)
        };
        api::checked("cuEventElapsedTime", status as u32, status)?;
        Ok(Duration::try_from_secs_f32(milliseconds / 1e3).unwrap_or_default())
    }
}
