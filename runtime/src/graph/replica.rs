//! Copies of data in another form, and the bounded memory that holds them.

use std::ptr::NonNull;
use std::sync::Arc;

use memmap2::{MmapMut, MmapRaw};
use smallvec::SmallVec;
use tilework_dense::memory;

use crate::sync::atomic::{AtomicBool, Ordering::Relaxed};
use crate::sync::{Mutex, lock};

/// Tells the replicas of one piece of data apart. Its meaning is the kernels' own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Form(pub u64);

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

/// The valid replicas of one piece of data.
#[derive(Default)]
pub(super) struct Replicas {
    /// Spares writers the lock. The order of accesses orders it too.
    any: AtomicBool,
    list: Mutex<SmallVec<[Replica; 1]>>,
}

struct Replica {
    key: (Form, usize),
    block: Block,
    filled: bool,
}

impl Replicas {
    /// The replica of this form and size, made with `fill` if there is none and the pool has room.
    ///
    /// # Safety
    /// The result is not used after the next `clear`, or the pool's `release`.
    pub unsafe fn get_or_fill<'a>(
        &self,
        pool: &ReplicaPool,
        form: Form,
        bytes: usize,
        fill: impl FnOnce(&mut [u8]),
    ) -> Option<&'a [u8]> {
        let mut list = lock(&self.list);
        let block = match list.iter().find(|replica| replica.key == (form, bytes)) {
            Some(replica) => replica.filled.then_some(replica.block)?,
            None => {
                let (index, block) = (list.len(), pool.take(bytes)?);
                list.push(Replica { key: (form, bytes), block, filled: false });
                self.any.store(true, Relaxed);
                drop(list);
                // SAFETY: mapped memory is initialised, and the block is ours until it is `filled`.
                fill(unsafe { std::slice::from_raw_parts_mut(block.start.as_ptr(), bytes) });
                lock(&self.list)[index].filled = true;
                block
            }
        };
        // SAFETY: nothing writes a filled block before `clear`.
        Some(unsafe { std::slice::from_raw_parts(block.start.as_ptr(), bytes) })
    }

    /// Frees every replica.
    #[inline]
    pub fn clear(&self, pool: &ReplicaPool) {
        if self.any.load(Relaxed) {
            self.any.store(false, Relaxed);
            let replicas = std::mem::take(&mut *lock(&self.list));
            lock(&pool.blocks).free.extend(replicas.iter().map(|replica| replica.block));
        }
    }
}
