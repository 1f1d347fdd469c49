//! The replicas in one device's memory, and the work that it has.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use smallvec::SmallVec;

use crate::device::{About, Buffer, Demand, Name, Ticket};

pub(super) struct Replica {
    pub buffer: Buffer,
    /// The tasks that will be launched on it.
    pub reservations: usize,
    /// The last operation that writes it and the kernels since, while they are not complete.
    pub writer: Option<Ticket>,
    pub readers: SmallVec<[Ticket; 4]>,
    /// The copies from it, to the host or to a peer, that are not complete.
    pub exports: usize,
    last_use: u64,
}

impl Replica {
    pub fn is_in_flight(&self) -> bool {
        self.writer.is_some() || !self.readers.is_empty() || self.exports > 0
    }
}

/// The more urgent task first, then the earlier.
pub(super) type TaskOrder = (Reverse<i64>, u64);

#[derive(Default)]
pub(super) struct Memory {
    /// The device's.
    pub number: usize,
    pub capacity: usize,
    /// The places of the devices that it can fetch from.
    pub peers: Vec<usize>,
    /// When its launched kernels should be complete, and the time of the tasks that are to follow.
    pub busy_until: Duration,
    pub admitted: Duration,
    replicas: Vec<Option<Box<Replica>>>,
    count: usize,
    /// The replicas from earlier flows that this one has not asked for.
    pub inherited: BTreeMap<(usize, usize), (Name, Buffer)>,
    /// The data in the order of eviction. An entry counts if it has its replica's `last_use`.
    by_age: VecDeque<(u64, usize)>,
    uses: u64,
    /// What the host wants of it, by urgency, among some that it no longer wants.
    pub downloads: [VecDeque<usize>; 2],
    /// What tasks that are bound here, and not yet taken, still lack.
    pub prefetches: BTreeMap<TaskOrder, SmallVec<[usize; 4]>>,
    /// The demand that it was last told of.
    pub reserved: Demand,
}

impl Memory {
    pub fn new(device: &About, all: &[About]) -> Self {
        let peers =
            (0..all.len()).filter(|&other| device.peers.contains(&all[other].number)).collect();
        Self { number: device.number, capacity: device.capacity, peers, ..Self::default() }
    }

    #[inline]
    pub fn get(&self, datum: usize) -> Option<&Replica> {
        self.replicas.get(datum)?.as_deref()
    }

    #[inline]
    pub fn get_mut(&mut self, datum: usize) -> Option<&mut Replica> {
        self.replicas.get_mut(datum)?.as_deref_mut()
    }

    /// A replica that a reservation or an operation keeps here.
    pub fn held(&mut self, datum: usize) -> &mut Replica {
        self.get_mut(datum).expect("only idle replicas are evicted")
    }

    /// Makes a buffer from an earlier flow the replica of `datum`, if there is one of this name.
    pub fn adopt(&mut self, datum: usize, name: &Name, bytes: usize) -> bool {
        let fits = self.inherited.get(&name.key()).is_some_and(|kept| kept.1.bytes == bytes);
        let kept = fits.then(|| self.inherited.remove(&name.key())).flatten();
        kept.map(|(_, buffer)| self.insert(datum, buffer)).is_some()
    }

    pub fn insert(&mut self, datum: usize, buffer: Buffer) {
        let readers = SmallVec::new();
        let replica =
            Replica { buffer, reservations: 0, writer: None, readers, exports: 0, last_use: 0 };
        self.replicas.resize_with(self.replicas.len().max(datum + 1), || None);
        (self.replicas[datum], self.count) = (Some(Box::new(replica)), self.count + 1);
        self.touch(datum);
    }

    pub fn remove(&mut self, datum: usize) -> Option<Buffer> {
        let replica = self.replicas.get_mut(datum)?.take()?;
        self.count -= 1;
        while self.by_age.front().is_some_and(|&entry| self.current(entry).is_none()) {
            self.by_age.pop_front();
        }
        Some(replica.buffer)
    }

    pub fn touch(&mut self, datum: usize) {
        self.stamp(datum).into_iter().for_each(|entry| self.by_age.push_back(entry));
    }

    /// Makes a replica the first to be evicted.
    pub fn demote(&mut self, datum: usize) {
        self.stamp(datum).into_iter().for_each(|entry| self.by_age.push_front(entry));
    }

    /// The data that the most urgent task lacks next.
    pub fn next_prefetch(&mut self, is_here: impl Fn(usize) -> bool) -> Option<usize> {
        loop {
            match self.prefetches.first_key_value()?.1.last().copied() {
                Some(datum) if is_here(datum) => _ = self.withdraw_prefetch(datum),
                Some(datum) => return Some(datum),
                None => _ = self.prefetches.pop_first(),
            }
        }
    }

    /// False if this is no longer the next prefetch.
    pub fn withdraw_prefetch(&mut self, datum: usize) -> bool {
        let first =
            self.prefetches.values_mut().next().filter(|lacking| lacking.last() == Some(&datum));
        first.and_then(SmallVec::pop).is_some()
    }

    pub fn oldest_first(&self) -> impl Iterator<Item = (usize, &Replica)> {
        self.by_age.iter().filter_map(|&entry| Some((entry.1, self.current(entry)?)))
    }

    fn current(&self, (last_use, datum): (u64, usize)) -> Option<&Replica> {
        self.get(datum).filter(|replica| replica.last_use == last_use)
    }

    /// A new entry for a replica, which outdates its old one.
    fn stamp(&mut self, datum: usize) -> Option<(u64, usize)> {
        if self.by_age.len() > 4 * self.count {
            let mut by_age = std::mem::take(&mut self.by_age);
            by_age.retain(|&entry| self.current(entry).is_some());
            self.by_age = by_age;
        }
        self.uses += 1;
        self.get_mut(datum)?.last_use = self.uses;
        Some((self.uses, datum))
    }
}
