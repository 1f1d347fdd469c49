//! A device's primary context, which other libraries in the process share.

use std::marker::PhantomData;
use std::ptr::null_mut;

use super::api::{self, Result, call, driver};
use super::devices::{Driver, Properties};
use super::handle::Handle;

pub struct Context {
    _retained: Handle<driver::CUdevice>,
    id: ContextId,
}

/// Names a context to its peers, for as long as it lives.
#[derive(Clone, Copy)]
pub struct ContextId(pub(super) driver::CUcontext);

// SAFETY: any thread may use a context.
unsafe impl Send for ContextId {}
// SAFETY: as above.
unsafe impl Sync for ContextId {}

/// Gives the thread its earlier context back.
pub struct Bound(driver::CUcontext, PhantomData<*const ()>);

impl Context {
    pub fn retain(_: Driver, device: &Properties) -> Result<Self> {
        let mut context = null_mut();
        // SAFETY: the driver is started, the handle is its own, and the release undoes our retain.
        unsafe {
            call!(cuDevicePrimaryCtxRetain(&mut context, device.handle))?;
            let release = |it| _ = api::cuDevicePrimaryCtxRelease_v2(it);
            Ok(Self { _retained: Handle::new(device.handle, release), id: ContextId(context) })
        }
    }

    pub fn id(&self) -> ContextId {
        self.id
    }

    pub fn is(&self, other: driver::CUcontext) -> bool {
        self.id.0 == other
    }

    /// Makes it current on a thread of our own.
    pub fn bind(&self) -> Result {
        // SAFETY: the context is retained.
        unsafe { call!(cuCtxSetCurrent(self.id.0)) }
    }

    /// Makes it current on a user's thread, for a while.
    pub fn borrow_thread(&self) -> Result<Bound> {
        let mut earlier = null_mut();
        // SAFETY: the driver is started.
        unsafe { call!(cuCtxGetCurrent(&mut earlier)) }?;
        self.bind().map(|()| Bound(earlier, PhantomData))
    }

    /// Here and below, the context is current.
    pub fn free_bytes(&self) -> Result<usize> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: the call only writes these two.
        unsafe { call!(cuMemGetInfo_v2(&mut free, &mut total)) }.map(|()| free)
    }

    /// The least and the most urgent priority of a stream.
    pub fn priorities(&self) -> Result<[i32; 2]> {
        let (mut least, mut most) = (0, 0);
        // SAFETY: the call only writes these two.
        unsafe { call!(cuCtxGetStreamPriorityRange(&mut least, &mut most)) }.map(|()| [least, most])
    }

    /// Lets this context reach a peer's memory. False if the hardware has no room for another.
    pub fn reach(&self, peer: &Self) -> Result<bool> {
        use driver::CUresult::*;
        // SAFETY: both contexts are retained.
        match unsafe { api::cuCtxEnablePeerAccess(peer.id.0, 0) } {
            CUDA_SUCCESS | CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED => Ok(true),
            CUDA_ERROR_TOO_MANY_PEERS | CUDA_ERROR_PEER_ACCESS_UNSUPPORTED => Ok(false),
            status => api::checked("cuCtxEnablePeerAccess", status as u32, status).map(|()| false),
        }
    }
}

impl Drop for Bound {
    fn drop(&mut self) {
        // SAFETY: the context, or none, was current on this thread before.
        unsafe { api::cuCtxSetCurrent(self.0) };
    }
}
