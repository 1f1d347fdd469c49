//! Copies of data in another form.

use smallvec::SmallVec;

use super::pool::{Block, ReplicaPool};
use crate::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use crate::sync::{Mutex, lock};

/// Tells the replicas of one piece of data apart. Its meaning is the kernels' own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PackedAs(pub u64);

/// The replicas that start with one piece of data.
///
/// A replica may be made from several. It is freed when the first is written, and carries the
/// versions of the others, so a write to any of those makes it stale.
#[derive(Default)]
pub(super) struct Replicas {
    /// Whether any has been made from the current value. It spares other writers the lock and the
    /// count. The order of accesses orders both atomics.
    is_source: AtomicBool,
    /// Counts the writes that have ended such a value.
    version: AtomicU64,
    list: Mutex<SmallVec<[PackedReplica; 1]>>,
}

struct PackedReplica {
    /// Its form and its bytes.
    key: (PackedAs, usize),
    /// The number and the version of each later source.
    others: Vec<(usize, u64)>,
    block: Block,
    is_filled: bool,
}

impl Replicas {
    /// The replica of this data and the `others`, made with `fill` if there is no valid one and the
    /// pool has room.
    ///
    /// # Safety
    /// The result is not used after the next `clear` of any source, or the pool's `release`.
    pub unsafe fn get_or_fill<'a, 's>(
        &self,
        pool: &ReplicaPool,
        key @ (_, bytes): (PackedAs, usize),
        others: impl Iterator<Item = (usize, &'s Self)> + Clone,
        fill: impl FnOnce(&mut [u8]),
    ) -> Option<&'a [u8]> {
        let versions = || others.clone().map(|(id, other)| (id, other.version.load(Relaxed)));
        let is_it = |replica: &PackedReplica| {
            let ids = replica.others.iter().map(|other| other.0);
            replica.key == key && ids.eq(others.clone().map(|other| other.0))
        };
        let mut list = lock(&self.list);
        let index = list.iter().position(is_it).unwrap_or(list.len());
        let block = match list.get(index) {
            Some(replica) if replica.others.iter().copied().eq(versions()) => {
                replica.is_filled.then_some(replica.block)?
            }
            stale => {
                // The readers of a stale one ended before the write that made it so.
                let block = stale.map(|stale| stale.block).or_else(|| pool.take(bytes))?;
                let replica =
                    PackedReplica { key, others: versions().collect(), block, is_filled: false };
                match list.get_mut(index) {
                    Some(stale) => *stale = replica,
                    None => list.push(replica),
                }
                drop(list);
                self.is_source.store(true, Relaxed);
                others.for_each(|(_, other)| other.is_source.store(true, Relaxed));
                // SAFETY: mapped memory is initialised, and the block is ours until it is filled.
                fill(unsafe { std::slice::from_raw_parts_mut(block.start.as_ptr(), bytes) });
                lock(&self.list)[index].is_filled = true;
                block
            }
        };
        // SAFETY: nothing writes a filled block before a source is cleared.
        Some(unsafe { std::slice::from_raw_parts(block.start.as_ptr(), bytes) })
    }

    /// Ends every replica that was made from the data.
    #[inline]
    pub fn clear(&self, pool: &ReplicaPool) {
        if self.is_source.load(Relaxed) {
            self.is_source.store(false, Relaxed);
            self.version.store(self.version.load(Relaxed) + 1, Relaxed);
            let replicas = std::mem::take(&mut *lock(&self.list));
            replicas.iter().for_each(|replica| pool.give_back(replica.block));
        }
    }
}
