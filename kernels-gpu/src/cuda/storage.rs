//! Memory on a device, and pinned memory on the host. Whoever queues work on either keeps it until
//! that is over.

use std::ops::Range;
use std::ptr::{NonNull, null_mut};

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

    /// Some of its bytes. It starts on a page.
    pub fn part(&self, bytes: Range<usize>) -> NonNull<[u8]> {
        assert!(bytes.start <= bytes.end && bytes.end <= self.len);
        let start = NonNull::new(self.start.wrapping_add(bytes.start)).expect("it is allocated");
        NonNull::slice_from_raw_parts(start, bytes.len())
    }
}
