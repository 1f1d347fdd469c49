//! The state of a flow's movable data in every memory. Devices are numbered by their place in the
//! flow.

use std::cmp::Reverse;
use std::time::Duration;

use smallvec::SmallVec;

use super::Use;
use super::memory::{Memory, Rank};
use crate::device::{About, Buffer, Ticket};
use crate::graph::{Mode, Ready, Retirement};

type Few<T> = SmallVec<[T; 4]>;

/// With this many write-backs under way, a full memory waits for them.
const WRITE_BACKS: usize = 4;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Home {
    #[default]
    Valid,
    Stale,
    /// Stale, and queued for a download on each device that has it.
    Wanted(Haste),
    Arriving,
}

/// Why the host wants data.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Haste {
    /// A core has a task that waits for it.
    Now,
    Later,
}

/// Data that cannot move has no bytes, and so is always at home.
#[derive(Clone, Copy, Default)]
pub(super) struct Datum {
    bytes: Option<usize>,
    is_result: bool,
    pub home: Home,
    /// When the kernel that writes it should be complete, while there is one.
    pub computed_at: Duration,
    /// The uploads that are not complete.
    uploads: usize,
    is_changing: bool,
}

/// Where a replica's value comes from.
#[derive(Clone, Copy)]
pub(super) enum Source {
    Host,
    Peer(usize, Buffer),
}

/// The answer to a need for memory.
pub(super) enum Room {
    Evicted(Buffer),
    /// Operations that are under way or queued will leave something to evict.
    Later,
    Never,
}

pub(crate) struct Directory {
    data: Vec<Datum>,
    pub(super) memories: Vec<Memory>,
    /// How many results are not valid at home.
    results_away: usize,
    wants: u64,
}

fn rank(task: &Ready) -> Rank {
    (Reverse(task.priority()), task.serial())
}

impl Directory {
    pub fn new(devices: &[About]) -> Self {
        let memories = devices.iter().map(|device| Memory::new(device, devices)).collect();
        Self { data: Vec::new(), memories, results_away: 0, wants: 0 }
    }

    pub fn register(&mut self, id: usize, bytes: usize, is_result: bool) {
        self.data.resize(self.data.len().max(id + 1), Datum::default());
        self.data[id] = Datum { bytes: Some(bytes), is_result, ..Datum::default() };
    }

    /// The size of data that can move.
    pub fn bytes(&self, id: usize) -> Option<usize> {
        self.datum(id).bytes
    }

    /// Notes that a ready task will probably run on `device`, or else on the host.
    pub fn prefetch(&mut self, task: &Ready, uses: &[Use], device: Option<usize>) {
        let ids = uses.iter().map(|&(id, _)| id);
        match device {
            Some(device) => {
                _ = self.memories[device].wishes.insert(rank(task), ids.rev().collect())
            }
            None => ids.for_each(|id| self.want_home(id, Haste::Later)),
        }
    }

    /// Ends a task's prefetches, now that a worker has it. A wish thus never outlives the task's
    /// right to the data.
    pub fn taken(&mut self, task: &Ready) {
        self.memories.iter_mut().for_each(|memory| _ = memory.wishes.remove(&rank(task)));
    }

    /// Whether a core can run a task now. If so its writes take effect, and if not its data is
    /// sent for.
    pub fn acquire_on_host(&mut self, uses: &[Use]) -> bool {
        let mut is_ready = true;
        for &(id, mode) in uses {
            let Datum { home, uploads, .. } = self.datum(id);
            self.want_home(id, Haste::Now);
            is_ready &= home == Home::Valid && (mode == Mode::Read || uploads == 0);
        }
        for &(id, _) in uses.iter().filter(|&&(_, mode)| is_ready && mode == Mode::Write) {
            self.memories.iter_mut().for_each(|memory| memory.invalidate(id));
        }
        is_ready
    }

    /// Writes a result back if it is final. Its replicas stay until their memory is needed.
    pub fn retire(&mut self, id: usize, retirement: Retirement) {
        self.memories.iter_mut().for_each(|memory| memory.demote(id));
        if retirement == Retirement::Final && self.datum(id).is_result {
            self.want_home(id, Haste::Later);
        }
    }

    pub fn retire_all(&mut self) {
        (0..self.data.len()).for_each(|id| self.retire(id, Retirement::Final));
    }

    /// How many downloads have been asked for.
    pub fn wants(&self) -> u64 {
        self.wants
    }

    pub fn are_results_home(&self) -> bool {
        self.results_away == 0
    }

    #[inline]
    pub(super) fn datum(&self, id: usize) -> Datum {
        self.data.get(id).copied().unwrap_or_default()
    }

    fn want_home(&mut self, id: usize, haste: Haste) {
        let home = self.datum(id).home;
        if home == Home::Stale || (home, haste) == (Home::Wanted(Haste::Later), Haste::Now) {
            self.queue_download(id, haste);
        }
    }

    fn queue_download(&mut self, id: usize, haste: Haste) {
        (self.data[id].home, self.wants) = (Home::Wanted(haste), self.wants + 1);
        let holders = self.memories.iter_mut().filter(|memory| memory.has_valid(id));
        holders.for_each(|memory| memory.homeward[haste as usize].push_back(id));
    }
}

/// What a driver asks and tells.
impl Directory {
    pub(super) fn memory(&mut self, device: usize) -> &mut Memory {
        &mut self.memories[device]
    }

    /// Evicts the least recently used replica that is idle and not the only one.
    pub(super) fn make_room(&mut self, device: usize) -> Room {
        let (mut victim, mut dirty, mut is_busy) = (None, Vec::new(), false);
        for (id, replica) in self.memories[device].oldest_first() {
            let is_elsewhere =
                |(other, memory): (usize, &Memory)| other != device && memory.has_valid(id);
            if replica.is_in_flight() || replica.reservations > 0 {
                is_busy |= replica.is_in_flight();
            } else if !replica.is_valid
                || self.data[id].home == Home::Valid
                || self.memories.iter().enumerate().any(is_elsewhere)
            {
                victim = Some(id);
            } else {
                dirty.push(id);
            }
            if victim.is_some() || dirty.len() == WRITE_BACKS {
                break;
            }
        }
        dirty.iter().for_each(|&id| self.want_home(id, Haste::Later));
        // The other holders may have got theirs after it was queued.
        if let Some((id, Home::Wanted(haste))) = victim.map(|id| (id, self.data[id].home)) {
            self.queue_download(id, haste);
        }
        match victim.and_then(|id| self.memories[device].remove(id)) {
            Some(buffer) => Room::Evicted(buffer),
            None if is_busy || !dirty.is_empty() => Room::Later,
            None => Room::Never,
        }
    }

    /// Starts to fill a replica that is not valid, if that can be done now, as operation `ticket`.
    pub(super) fn begin_fill(
        &mut self,
        device: usize,
        id: usize,
        ticket: Ticket,
    ) -> Option<(Source, Buffer)> {
        if self.memories[device].held(id).is_in_flight() || self.data[id].is_changing {
            return None;
        }
        let peers = &self.memories[device].peers;
        let holds =
            |&peer: &usize| self.memories[peer].get(id).is_some_and(|replica| replica.is_settled());
        let source = if let Some(peer) = peers.iter().copied().find(holds) {
            let replica = self.memories[peer].held(id);
            replica.exports += 1;
            Source::Peer(peer, replica.buffer)
        } else if self.data[id].home == Home::Valid {
            self.data[id].uploads += 1;
            Source::Host
        } else {
            if !peers.iter().any(|&peer| self.memories[peer].has_valid(id)) {
                self.want_home(id, Haste::Later);
            }
            return None;
        };
        self.memories[device].touch(id);
        let replica = self.memories[device].held(id);
        (replica.is_valid, replica.writer) = (true, Some(ticket));
        Some((source, replica.buffer))
    }

    pub(super) fn end_fill(&mut self, id: usize, source: Source) {
        match source {
            Source::Host => self.data[id].uploads -= 1,
            Source::Peer(peer, _) => self.memories[peer].held(id).exports -= 1,
        }
    }

    /// The most urgent data that the host wants and `device` can send now.
    pub(super) fn begin_download(&mut self, device: usize) -> Option<(usize, Buffer)> {
        let id = self
            .next_download(device, Haste::Now)
            .or_else(|| self.next_download(device, Haste::Later))?;
        self.data[id].home = Home::Arriving;
        let replica = self.memories[device].held(id);
        replica.exports += 1;
        Some((id, replica.buffer))
    }

    fn next_download(&mut self, device: usize, haste: Haste) -> Option<usize> {
        let (memory, mut index) = (&mut self.memories[device], 0);
        loop {
            let id = *memory.homeward[haste as usize].get(index)?;
            let Datum { home, uploads, is_changing, .. } = self.data[id];
            if home != Home::Wanted(haste) || !memory.has_valid(id) {
                memory.homeward[haste as usize].remove(index);
            // An upload of an older value may still be reading the host's copy.
            } else if uploads == 0 && !is_changing && memory.held(id).is_settled() {
                return memory.homeward[haste as usize].remove(index);
            } else {
                index += 1;
            }
        }
    }

    pub(super) fn end_download(&mut self, device: usize, id: usize) {
        self.memories[device].held(id).exports -= 1;
        self.data[id].home = Home::Valid;
        self.results_away -= usize::from(self.data[id].is_result);
    }

    /// The buffers of a task whose replicas are reserved, and the operations that it must follow,
    /// if it can be launched now.
    pub(super) fn launchable(
        &mut self,
        device: usize,
        uses: &[Use],
    ) -> Option<(Few<Buffer>, Few<Ticket>)> {
        let (mut buffers, mut after) = (Few::new(), Few::new());
        for &(id, mode) in uses {
            let replica = self.memories[device].held(id);
            let is_leaving = replica.exports > 0 || self.data[id].home == Home::Arriving;
            if !replica.is_valid || (mode == Mode::Write && is_leaving) {
                return None;
            }
            buffers.push(replica.buffer);
            after.extend(replica.writer);
            after.extend(replica.readers.iter().copied().filter(|_| mode == Mode::Write));
        }
        after.sort_unstable();
        after.dedup();
        Some((buffers, after))
    }

    /// Keeps copies of what a task writes from starting, or lets them again. The directory is not
    /// locked while a kernel is launched.
    pub(super) fn set_changing(&mut self, uses: &[Use], is_changing: bool) {
        let written = uses.iter().filter(|&&(_, mode)| mode == Mode::Write);
        written.for_each(|&(id, _)| self.data[id].is_changing = is_changing);
    }

    pub(super) fn launched(&mut self, device: usize, uses: &[Use], ticket: Ticket) {
        for &(id, mode) in uses {
            self.memories[device].touch(id);
            let replica = self.memories[device].held(id);
            replica.reservations -= 1;
            if mode == Mode::Read {
                replica.readers.push(ticket);
                continue;
            }
            // Whatever follows this kernel follows those too.
            replica.readers.clear();
            replica.writer = Some(ticket);
            let others = self.memories.iter_mut().enumerate().filter(|&(other, _)| other != device);
            others.for_each(|(_, memory)| memory.invalidate(id));
            let datum = &mut self.data[id];
            self.results_away += usize::from(datum.is_result && datum.home == Home::Valid);
            (datum.home, datum.computed_at) = (Home::Stale, self.memories[device].busy_until);
        }
    }

    /// Forgets an operation that read or wrote a replica.
    pub(super) fn complete(&mut self, device: usize, id: usize, ticket: Ticket) {
        // A later writer may have been reported first, and the replica evicted since.
        if let Some(replica) = self.memories[device].get_mut(id) {
            if replica.writer.take_if(|writer| *writer == ticket).is_some() {
                self.data[id].computed_at = Duration::ZERO;
            }
            replica.readers.retain(|reader| *reader != ticket);
        }
    }
}
