//! The pool of device memory. A matrix has few sizes of tile, so blocks are reused whole, and the
//! driver is asked for one only when a problem needs more than those before it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::RangeInclusive;

use crate::cuda::Address;
use crate::cuda::api::Result;
use crate::cuda::context::Context;
use crate::cuda::storage::Allocation;

pub(crate) const ALIGNMENT: usize = 256;
/// The driver gives out large blocks in pages of this size.
const PAGE: usize = 2 << 20;
/// Panels shrink, so a workspace takes a block up to this many times its size.
const WORKSPACE_SLACK: usize = 8;
/// What a full device is left for the libraries' own needs, at most.
const HEADROOM: usize = 256 << 20;

/// The two are kept apart. In a full pool each would otherwise be freed for the other at every
/// step, and freeing stalls the device.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Tile,
    Workspace,
}

/// Blocks by size.
#[derive(Default)]
struct FreeList(BTreeMap<usize, Vec<Allocation>>);

impl FreeList {
    fn put(&mut self, block: Allocation) {
        self.0.entry(block.bytes).or_default().push(block);
    }

    fn bytes(&self) -> usize {
        self.0.values().flatten().map(|block| block.bytes).sum()
    }

    /// The smallest block with one of these sizes.
    fn take(&mut self, sizes: RangeInclusive<usize>) -> Option<Allocation> {
        let (&size, blocks) = self.0.range_mut(sizes).next()?;
        if blocks.len() > 1 { blocks.pop() } else { self.0.remove(&size)?.pop() }
    }
}

#[derive(Default)]
pub(crate) struct Pool {
    capacity: usize,
    /// Less than the capacity once the device has proved full in this flow.
    limit: usize,
    held: usize,
    lent: HashMap<Address, (Allocation, Purpose)>,
    /// By purpose.
    idle: [FreeList; 2],
    /// What this flow has not used yet.
    inherited: FreeList,
}

impl Pool {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, limit: capacity, ..Self::default() }
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// A block of at least `bytes`, unless the pool is full.
    pub fn take(
        &mut self,
        context: &Context,
        bytes: usize,
        purpose: Purpose,
    ) -> Result<Option<Address>> {
        let bytes = bytes.max(1).next_multiple_of(if bytes > PAGE / 2 { PAGE } else { ALIGNMENT });
        let slack = if purpose == Purpose::Tile { 1 } else { WORKSPACE_SLACK };
        let snug = bytes..=bytes.saturating_mul(slack);
        let idle = &mut self.idle[purpose as usize];
        let kept = idle.take(snug.clone()).or_else(|| self.inherited.take(snug));
        let kept = kept
            .or_else(|| (self.held + bytes > self.limit).then(|| idle.take(bytes..=usize::MAX))?);
        let block = if kept.is_some() { kept } else { self.grow(context, bytes, purpose)? };
        let Some(block) = block else { return Ok(None) };
        let address = *block.address;
        self.lent.insert(address, (block, purpose));
        Ok(Some(address))
    }

    /// Takes back a block that nothing queued uses.
    pub fn give_back(&mut self, address: Address) {
        if let Some((block, purpose)) = self.lent.remove(&address) {
            self.idle[purpose as usize].put(block);
        }
    }

    /// Takes back all but the `kept` blocks, for the next flow.
    pub fn reclaim(&mut self, kept: &HashSet<Address>) {
        let idle = std::mem::take(&mut self.idle).into_iter().flat_map(|list| list.0.into_values());
        let lent = self.lent.extract_if(|address, _| !kept.contains(address)).map(|it| it.1.0);
        lent.chain(idle.flatten()).for_each(|block| self.inherited.put(block));
        self.limit = self.capacity;
    }

    fn grow(
        &mut self,
        context: &Context,
        bytes: usize,
        purpose: Purpose,
    ) -> Result<Option<Allocation>> {
        let [tiles, workspaces] = &mut self.idle;
        // A tile may take the place of workspaces only while they are over half of the pool.
        let (spared, own, other) = match purpose {
            Purpose::Tile => (workspaces.bytes().min(self.limit / 2), tiles, workspaces),
            Purpose::Workspace => (0, workspaces, tiles),
        };
        let lent: usize = self.lent.values().map(|(block, _)| block.bytes).sum();
        if lent + spared + bytes > self.limit {
            return Ok(None);
        }
        // An earlier problem's blocks make way, so the pool holds what one problem needs.
        for (list, most) in [
            (&mut self.inherited, self.held.min(self.limit)),
            (own, self.limit),
            (other, self.limit),
        ] {
            while self.held + bytes > most {
                let Some(block) = list.take(0..=usize::MAX) else { break };
                self.held -= block.bytes;
            }
        }
        let block = Allocation::new(context, bytes)?;
        if block.is_none() {
            // Others have the rest of the device.
            self.limit = self.held - HEADROOM.min(self.held / 8);
            return self.grow(context, bytes, purpose);
        }
        self.held += bytes;
        Ok(block)
    }
}
