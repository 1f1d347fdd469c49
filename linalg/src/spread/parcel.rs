//! The memory of messages. Fresh pages cost more than the copy into them, so it is used again.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Where parcels come from, and go back to.
#[derive(Clone, Default)]
pub struct Depot(Arc<Mutex<Vec<Box<[u64]>>>>);

/// The bytes of a tile, aligned for any precision.
pub struct Parcel {
    words: Box<[u64]>,
    depot: Depot,
}

impl Depot {
    /// A parcel of `len` words, with whatever its last user left in them.
    pub fn parcel(&self, len: usize) -> Parcel {
        let spare = {
            let mut spares = self.spares();
            spares.iter().rposition(|words| words.len() == len).map(|at| spares.swap_remove(at))
        };
        Parcel { words: spare.unwrap_or_else(|| vec![0; len].into()), depot: self.clone() }
    }

    fn spares(&self) -> MutexGuard<'_, Vec<Box<[u64]>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Parcel {
    fn drop(&mut self) {
        self.depot.spares().push(std::mem::take(&mut self.words));
    }
}

impl Deref for Parcel {
    type Target = [u64];

    fn deref(&self) -> &[u64] {
        &self.words
    }
}

impl DerefMut for Parcel {
    fn deref_mut(&mut self) -> &mut [u64] {
        &mut self.words
    }
}
