//! Copies of data in another form, and the bounded memory that holds them.

use std::ptr::NonNull;
use std::sync::Arc;

use memmap2::{MmapMut, MmapRaw};
use smallvec::SmallVec;
use tilework_dense::memory;

use crate::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use crate::sync::{Mutex, lock};

/// Tells the replicas of one piece of data apart. Its meaning is the kernels' own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PackedAs(pub u64);

/// Address space for replicas, in huge pages where the system has them. Pages cost memory only
/// once they are used.
pub(crate) struct Region {
    map: MmapRaw,
    /// How far into the region blocks have ever reached.
    touched: usize,
}

impl Region {
    const HUGE_PAGE: usize = 2 << 20;
    /// The most that stays mapped between flows, to spare the next one its page faults.
    const KEPT: usize = 32 << 20;

    fn new(bytes: usize) -> Option<Self> {
        let map = MmapMut::map_anon(bytes.max(Self::KEPT).checked_add(Self::HUGE_PAGE)?).ok()?;
        // Tasks can do without replicas, but not without their own working space.
        memory::check_room(Self::KEPT).ok()?;
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Some(Self { map: map.into(), touched: 0 })
    }

    fn len(&self) -> usize {
        self.map.len() - Self::HUGE_PAGE
    }

    fn at(&self, offset: usize) -> Option<NonNull<u8>> {
        let start = self.map.as_mut_ptr();
        let padding = start.addr().next_multiple_of(Self::HUGE_PAGE) - start.addr();
        NonNull::new(start.wrapping_add(padding + offset))
    }
}

/// A part of a region that has one owner.
#[derive(Clone, Copy)]
struct Block {
    start: NonNull<u8>,
    len: usize,
}

// SAFETY: a block is plain memory, and `Replicas` orders its uses.
unsafe impl Send for Block {}

/// One flow's memory for replicas.
pub struct ReplicaPool {
    capacity: usize,
    /// Where a region waits between flows.
    spare: Arc<Mutex<Option<Region>>>,
    blocks: Mutex<Blocks>,
}

#[derive(Default)]
struct Blocks {
    region: Option<Region>,
    used: usize,
    free: Vec<Block>,
}

impl ReplicaPool {
    const ALIGNMENT: usize = 128;

    pub(crate) fn new(capacity: usize, spare: Arc<Mutex<Option<Region>>>) -> Self {
        Self { capacity, spare, blocks: Mutex::default() }
    }

    fn take(&self, bytes: usize) -> Option<Block> {
        let len = bytes.checked_next_multiple_of(Self::ALIGNMENT)?;
        let Blocks { region, used, free } = &mut *lock(&self.blocks);
        // The block freed last is the likeliest to be in cache.
        let is_full = len > self.capacity - *used;
        let suits = |block: &Block| block.len >= len && (is_full || block.len / 2 <= len);
        if let Some(index) = free.iter().rposition(suits) {
            return Some(free.remove(index));
        }
        if is_full {
            return None;
        }
        if region.is_none() {
            let spare = lock(&self.spare).take_if(|region| region.len() >= self.capacity);
            *region = spare.or_else(|| Region::new(self.capacity));
        }
        let region = region.as_mut()?;
        let start = region.at(*used)?;
        *used += len;
        region.touched = region.touched.max(*used);
        Some(Block { start, len })
    }

    /// Hands the region on to the next flow, or back to the system.
    ///
    /// # Safety
    /// No task of the flow runs, or will.
    pub(super) unsafe fn release(&self) {
        let Blocks { region, .. } = std::mem::take(&mut *lock(&self.blocks));
        if let Some(region) = region.filter(|region| region.touched <= Region::KEPT) {
            *lock(&self.spare) = Some(region);
        }
    }
}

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
            if !replicas.is_empty() {
                lock(&pool.blocks).free.extend(replicas.iter().map(|replica| replica.block));
            }
        }
    }
}
