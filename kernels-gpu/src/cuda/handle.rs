//! The one owner of whatever the libraries make.

use std::ops::Deref;

/// A handle or an address, which is given back to its library when this is dropped.
pub struct Handle<H: Copy> {
    raw: H,
    destroy: fn(H),
}

// SAFETY: one thread at a time may use any of them, if their context is current on it.
unsafe impl<H: Copy> Send for Handle<H> {}

impl<H: Copy> Handle<H> {
    /// # Safety
    /// A library has just made `raw`, nothing else owns it, and `destroy` is that library's undoing.
    pub unsafe fn new(raw: H, destroy: fn(H)) -> Self {
        Self { raw, destroy }
    }
}

impl<H: Copy> Deref for Handle<H> {
    type Target = H;

    fn deref(&self) -> &H {
        &self.raw
    }
}

impl<H: Copy> Drop for Handle<H> {
    fn drop(&mut self) {
        (self.destroy)(self.raw);
    }
}
