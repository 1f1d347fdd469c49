//! The bounded memory that holds a flow's packed replicas.
//!
//! Each cache domain has runs of pages and a list of free blocks of its own. So a tile is mostly packed into memory
//! of the node that packs it, which that domain's cache has held before, and domains seldom share a lock.

use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::Arc;

use crossbeam_utils::CachePadded;
use memmap2::{MmapMut, MmapRaw};
use tilework_dense::memory;

use crate::sync::{Mutex, lock};

thread_local!(static DOMAIN: Cell<usize> = const { Cell::new(0) });

/// Says which cache domain this thread is tied to.
pub(crate) fn set_domain(domain: usize) {
    DOMAIN.set(domain);
}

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
pub(super) struct Block {
    pub start: NonNull<u8>,
    len: usize,
    domain: usize,
}

// SAFETY: a block is plain memory, and `Replicas` orders its uses.
unsafe impl Send for Block {}

/// One flow's memory for replicas.
pub struct ReplicaPool {
    capacity: usize,
    /// Where a region waits between flows.
    spare: Arc<Mutex<Option<Region>>>,
    /// The region, and how much of it the domains have taken.
    region: Mutex<(Option<Region>, usize)>,
    /// The free blocks of each domain.
    domains: Vec<CachePadded<Mutex<Vec<Block>>>>,
}

/// The block freed last is the likeliest to be in cache.
fn reuse(free: &mut Vec<Block>, suits: impl Fn(&Block) -> bool) -> Option<Block> {
    Some(free.remove(free.iter().rposition(suits)?))
}

impl ReplicaPool {
    const ALIGNMENT: usize = 128;

    pub(crate) fn new(capacity: usize, domains: usize, spare: Arc<Mutex<Option<Region>>>) -> Self {
        let domains =
            (0..if capacity > 0 { domains } else { 0 }).map(|_| Default::default()).collect();
        Self { capacity, spare, region: Mutex::default(), domains }
    }

    /// A pool with no room.
    pub(crate) fn empty() -> Self {
        Self::new(0, 0, Arc::default())
    }

    pub(super) fn take(&self, bytes: usize) -> Option<Block> {
        let len = bytes.checked_next_multiple_of(Self::ALIGNMENT)?;
        let domain = DOMAIN.get().checked_rem(self.domains.len())?;
        let mut own = lock(&self.domains[domain]);
        let snug = reuse(&mut own, |block| block.len >= len && block.len / 2 <= len);
        snug.or_else(|| self.cut(&mut own, len, domain)).or_else(|| {
            drop(own);
            let mut all = self.domains[domain..].iter().chain(&self.domains[..domain]);
            all.find_map(|blocks| reuse(&mut lock(blocks), |block| block.len >= len))
        })
    }

    /// A new block. One of several domains also adds to its `free` ones the next few, which share their pages.
    fn cut(&self, free: &mut Vec<Block>, len: usize, domain: usize) -> Option<Block> {
        const MOST_AT_ONCE: usize = 16;
        let (region, used) = &mut *lock(&self.region);
        let fitting = Some((self.capacity - *used) / len.max(1)).filter(|&count| count > 0)?;
        if region.is_none() {
            let spare = lock(&self.spare).take_if(|region| region.len() >= self.capacity);
            *region = spare.or_else(|| Region::new(self.capacity));
        }
        let wanted =
            if self.domains.len() > 1 { (2 * Region::HUGE_PAGE).div_ceil(len.max(1)) } else { 1 };
        let (region, count) = (region.as_mut()?, wanted.min(MOST_AT_ONCE).min(fitting));
        let block =
            |index: usize| Some(Block { start: region.at(*used + index * len)?, len, domain });
        free.extend((1..count).rev().filter_map(block));
        let first = block(0);
        *used += count * len;
        region.touched = region.touched.max(*used);
        first
    }

    pub(super) fn give_back(&self, block: Block) {
        lock(&self.domains[block.domain]).push(block);
    }

    /// Hands the region on to the next flow, or back to the system.
    ///
    /// # Safety
    /// No task of the flow runs, or will.
    pub(super) unsafe fn release(&self) {
        if let Some(region) = lock(&self.region).0.take().filter(|it| it.touched <= Region::KEPT) {
            *lock(&self.spare) = Some(region);
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn domains_keep_their_pages_apart_until_the_pool_is_full() {
        const PAGE: usize = Region::HUGE_PAGE;
        let pool = ReplicaPool::new(4 * PAGE, 2, Arc::default());
        let take = |domain| {
            set_domain(domain);
            pool.take(PAGE)
        };
        let first = take(0).unwrap();
        let page = |block: Block| (block.start.addr().get() - first.start.addr().get()) / PAGE;
        pool.give_back(first);
        let pages = [1, 0, 1, 1, 0].map(|domain| take(domain).map(page));
        assert_eq!(pages, [Some(2), Some(0), Some(3), Some(1), None]);
    }
}
