//! The pool of device memory: a few slabs, and what is lent of them.
//!
//! A flow says how much data it has, and gets one slab for that and a margin. Tiles are taken from
//! the low end of a slab and workspaces from the high end, so that neither scatters the other. The
//! margin is kept from tiles, and workspaces wait for each other within it.

use std::collections::{BTreeMap, HashMap, HashSet};

use tilework_runtime::device::{Demand, Need};

use crate::cuda::Address;
use crate::cuda::api::Result;
use crate::cuda::context::Context;
use crate::cuda::storage::Allocation;

pub(crate) const ALIGNMENT: usize = 256;
/// The part of the free memory that the pool may take. The rest is for the libraries' own needs, and
/// for the GPU's other users.
const SHARE: f64 = 0.85;
/// The margin, in panels of a square matrix: two or three for a panel, and one for each update.
const PANELS: f64 = 6.0;

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Tile,
    Workspace,
}

/// The answer to a need for a workspace.
pub(crate) enum Workspace {
    At(Address),
    /// Another must be given back first.
    Later,
    /// A tile must be.
    NoRoom,
}

struct Slab {
    memory: Allocation,
    /// The length of each hole, by its address. No two touch.
    holes: BTreeMap<Address, usize>,
}

impl Slab {
    fn new(memory: Allocation) -> Self {
        Self { holes: [(*memory.address, memory.bytes)].into(), memory }
    }

    fn is_empty(&self) -> bool {
        self.holes.get(&self.memory.address) == Some(&self.memory.bytes)
    }

    fn take(&mut self, bytes: usize, purpose: Purpose) -> Option<Address> {
        let mut fitting = self.holes.iter().filter(|&(_, &len)| len >= bytes);
        let hole = if purpose == Purpose::Tile { fitting.next() } else { fitting.next_back() };
        let (start, left) = hole.map(|(&start, &len)| (start, len - bytes))?;
        let (taken, rest) = match purpose {
            Purpose::Tile => (start, start + bytes as Address),
            Purpose::Workspace => (start + left as Address, start),
        };
        self.holes.remove(&start);
        self.holes.extend((left > 0).then_some((rest, left)));
        Some(taken)
    }

    fn give_back(&mut self, start: Address, bytes: usize) {
        let len = bytes + self.holes.remove(&(start + bytes as Address)).unwrap_or(0);
        match self.holes.range_mut(..start).next_back() {
            Some((&before, hole)) if before + *hole as Address == start => *hole += len,
            _ => _ = self.holes.insert(start, len),
        }
    }
}

#[derive(Default)]
pub(crate) struct Pool {
    slabs: Vec<Slab>,
    lent: HashMap<Address, (usize, Purpose)>,
    /// The sum of those, by purpose.
    used: [usize; 2],
    /// The most that this flow may hold.
    limit: usize,
    /// The bytes of its data, and its margin.
    demand: usize,
    margin: usize,
}

impl Pool {
    /// Starts a flow that may hold `cap` bytes. False if that has cost what earlier ones kept.
    pub fn begin(&mut self, context: &Context, cap: Option<usize>) -> Result<bool> {
        let fits = cap.is_none_or(|cap| self.held() <= cap);
        if !fits {
            *self = Self::default();
        }
        let room = (SHARE * (context.free_bytes()? + self.held()) as f64) as usize;
        let limit = room.max(self.held()).min(cap.unwrap_or(usize::MAX));
        (self.limit, self.demand, self.margin) = (limit / ALIGNMENT * ALIGNMENT, self.used[0], 0);
        Ok(fits)
    }

    pub fn capacity(&self) -> usize {
        self.limit
    }

    pub fn reserve(&mut self, context: &Context, Demand { bytes, largest }: Demand) -> Result {
        let panels = PANELS * (bytes as f64 * largest as f64).sqrt();
        self.demand = bytes;
        self.widen(context, (panels as usize).min(bytes / 2))
    }

    /// A block for a tile, unless another must be evicted.
    pub fn tile(&mut self, context: &Context, bytes: usize, need: Need) -> Result<Option<Address>> {
        let bytes = bytes.max(1).next_multiple_of(ALIGNMENT);
        if need == Need::Usual && self.used[0] + bytes + self.margin > self.limit {
            return Ok(None);
        } else if need == Need::Pressing && self.lent.is_empty() && self.slabs.len() > 1 {
            self.grow(context, 0..=0)?;
        }
        self.take(context, bytes, Purpose::Tile)
    }

    pub fn workspace(&mut self, context: &Context, bytes: usize) -> Result<Workspace> {
        let bytes = bytes.next_multiple_of(ALIGNMENT);
        if self.used[1] > 0 {
            let room = self.held().saturating_sub(self.demand).max(self.margin);
            let found =
                (self.used[1] + bytes <= room).then(|| self.find(bytes, Purpose::Workspace));
            return Ok(found.flatten().map_or(Workspace::Later, Workspace::At));
        } else if bytes > self.margin {
            self.widen(context, 2 * bytes)?;
        }
        Ok(self.take(context, bytes, Purpose::Workspace)?.map_or(Workspace::NoRoom, Workspace::At))
    }

    /// Takes back a block that nothing queued uses.
    pub fn give_back(&mut self, address: Address) {
        let Some((bytes, purpose)) = self.lent.remove(&address) else { return };
        self.used[purpose as usize] -= bytes;
        let has_it = |slab: &&mut Slab| {
            address
                .checked_sub(*slab.memory.address)
                .is_some_and(|at| at < slab.memory.bytes as u64)
        };
        self.slabs.iter_mut().find(has_it).expect("it was lent").give_back(address, bytes);
    }

    /// Takes back all but the `kept` blocks, for the next flow.
    pub fn reclaim(&mut self, kept: &HashSet<Address>) {
        let others = Vec::from_iter(self.lent.keys().copied().filter(|it| !kept.contains(it)));
        others.into_iter().for_each(|address| self.give_back(address));
    }

    fn held(&self) -> usize {
        self.slabs.iter().map(|slab| slab.memory.bytes).sum()
    }

    /// Raises the margin, and holds enough for that and the demand.
    fn widen(&mut self, context: &Context, margin: usize) -> Result {
        self.margin = margin.min(self.limit / 2).max(self.margin);
        match (self.demand + self.margin).min(self.limit).saturating_sub(self.held()) {
            0 => Ok(()),
            lacking => self.grow(context, 1..=lacking),
        }
    }

    fn find(&mut self, bytes: usize, purpose: Purpose) -> Option<Address> {
        let address = self.slabs.iter_mut().find_map(|slab| slab.take(bytes, purpose))?;
        self.lent.insert(address, (bytes, purpose));
        self.used[purpose as usize] += bytes;
        Some(address)
    }

    fn take(
        &mut self,
        context: &Context,
        bytes: usize,
        purpose: Purpose,
    ) -> Result<Option<Address>> {
        if let found @ Some(_) = self.find(bytes, purpose) {
            return Ok(found);
        }
        self.grow(context, bytes..=bytes.max(self.held() / 4))?;
        Ok(self.find(bytes, purpose))
    }

    /// Replaces the empty slabs with one that is larger by the end of `more`, or by what the limit
    /// allows. It does nothing if that one could not hold the start of `more`.
    fn grow(&mut self, context: &Context, more: std::ops::RangeInclusive<usize>) -> Result {
        let empty = self.slabs.iter().filter(|slab| slab.is_empty()).map(|slab| slab.memory.bytes);
        let empty: usize = empty.sum();
        let mut bytes = (empty + more.end()).next_multiple_of(ALIGNMENT);
        loop {
            let in_use: usize =
                self.slabs.iter().filter(|it| !it.is_empty()).map(|it| it.memory.bytes).sum();
            bytes = bytes.min(self.limit.saturating_sub(in_use)) / ALIGNMENT * ALIGNMENT;
            if bytes < *more.start().max(&1) {
                return Ok(());
            }
            self.slabs.retain(|slab| !slab.is_empty());
            if let Some(memory) = Allocation::new(context, bytes)? {
                self.slabs.push(Slab::new(memory));
                return Ok(());
            }
            // Others have taken memory since the flow began.
            self.limit = in_use + ((SHARE * context.free_bytes()? as f64) as usize).min(bytes / 2);
            self.margin = self.margin.min(self.limit / 2);
        }
    }
}
