//! Memory on a device, and pinned memory on the host. Whoever queues work on either keeps it until
//! that is over.

use std::ptr::null_mut;

use super::Address;
use super::api::{self, Result, call, driver};
use super::context::Context;
use super::handle::Handle;

pub struct Allocation {
    pub address: Handle<Address>,
    pub bytes: usize,
}

impl Allocation {
    /// Nothing if the device is full. The address is a multiple of 256.
    pub fn new(_: &Context, bytes: usize) -> Result<Option<Self>> {
        let mut address = 0;
        // SAFETY: the call only writes the address, which is kept if it has succeeded.
        unsafe {
            match api::cuMemAlloc_v2(&mut address, bytes) {
                driver::CUresult::CUDA_ERROR_OUT_OF_MEMORY => return Ok(None),
                status => api::checked("cuMemAlloc", status as u32, status)?,
            }
            Ok(Some(Self { address: Handle::new(address, |it| _ = api::cuMemFree_v2(it)), bytes }))
        }
    }
}

/// Cached like any other memory, since cores read it too.
pub struct Pinned {
    start: Handle<*mut u8>,
    len: usize,
}

impl Pinned {
    pub fn new(_: &Context, len: usize) -> Result<Self> {
        let mut start = null_mut();
        // SAFETY: the call gives `len` bytes, which are cleared before anything reads them.
        unsafe {
            call!(cuMemHostAlloc(&mut start, len, driver::CU_MEMHOSTALLOC_PORTABLE))?;
            let start = Handle::new(start.cast::<u8>(), |it| _ = api::cuMemFreeHost(it.cast()));
            start.write_bytes(0, len);
            Ok(Self { start, len })
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn start(&mut self) -> *mut u8 {
        *self.start
    }

    /// The first `len` bytes, which start on a page.
    pub fn bytes(&mut self, len: usize) -> &mut [u8] {
        // SAFETY: the memory is ours, and whoever queued a copy has waited for it.
        &mut (unsafe { std::slice::from_raw_parts_mut(*self.start, self.len) })[..len]
    }
}
