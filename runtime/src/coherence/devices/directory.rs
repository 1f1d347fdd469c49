//! The state of a flow's movable data in every memory. Devices are numbered by their place in the
//! flow.

use std::cmp::Reverse;
use std::time::Duration;

use smallvec::SmallVec;

use super::memory::{Memory, TaskOrder};
use crate::coherence::Holders;
use crate::device::{About, Buffer, Demand, Movable, Name, Ticket, Urgency};
use crate::graph::{Mode, Ready, Use};

type Few<T> = SmallVec<[T; 4]>;

/// The host's place among the holders.
pub(super) const HOST: usize = usize::MAX;
/// With this many write-backs under way, a full memory waits for them.
const WRITE_BACKS: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Download {
    /// It is queued on each device that has the data.
    Wanted(Urgency),
    Arriving,
}

/// Data that cannot move has no bytes, and so is always on the host.
#[derive(Clone, Default)]
pub(super) struct Datum {
    bytes: Option<usize>,
    is_result: bool,
    /// Whether a device is its only place.
    is_resident: bool,
    name: Option<Name>,
    /// A device counts from when it is told to fill or write its replica.
    pub holders: Holders,
    pub download: Option<Download>,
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

pub(crate) struct DeviceDirectory {
    data: Vec<Datum>,
    /// Stands for data that is not registered.
    immovable: Datum,
    pub(super) memories: Vec<Memory>,
    /// How many results are not valid on the host.
    results_away: usize,
    wants: u64,
    demand: Demand,
}

fn order_of(task: &Ready) -> TaskOrder {
    (Reverse(task.priority()), task.serial())
}

impl DeviceDirectory {
    pub fn new(devices: &[About]) -> Self {
        let memories = devices.iter().map(|device| Memory::new(device, devices)).collect();
        let immovable = Datum { holders: Holders::only(Some(HOST)), ..Datum::default() };
        let demand = Demand::default();
        Self { data: Vec::new(), immovable, memories, results_away: 0, wants: 0, demand }
    }

    /// Takes the replicas that a device has from earlier flows.
    pub fn inherit(&mut self, device: usize, kept: Vec<(Name, Buffer)>) {
        self.memories[device].inherited = kept.into_iter().map(|it| (it.0.key(), it)).collect();
    }

    pub fn register(&mut self, id: usize, value: &dyn Movable, name: Option<Name>) {
        let (bytes, is_result) = (value.lines().bytes(), value.is_result());
        let mut datum = Datum { bytes: Some(bytes), is_result, name, ..self.immovable.clone() };
        let owner = value.resident().and_then(|(number, buffer)| {
            Some((self.memories.iter().position(|memory| memory.number == number)?, buffer))
        });
        if let Some((device, buffer)) = owner {
            // It takes none of the pool, and a reservation that never ends keeps it from eviction.
            let holders = Holders::only(Some(device));
            datum = Datum { bytes: Some(0), is_resident: true, holders, ..Datum::default() };
            self.memories[device].insert(id, buffer);
            self.memories[device].held(id).reservations = 1;
        } else if value.is_used() {
            self.demand.bytes += bytes;
            self.demand.largest = bytes.max(self.demand.largest);
        }
        if let Some(name) = &datum.name {
            for (device, memory) in self.memories.iter_mut().enumerate() {
                if memory.adopt(id, name, bytes) {
                    datum.holders.add(device);
                }
            }
        }
        self.data.resize(self.data.len().max(id + 1), self.immovable.clone());
        self.data[id] = datum;
    }

    /// What a device should keep for later flows, once this one has ended well.
    pub fn named_replicas(&mut self, device: usize) -> Vec<(Name, Buffer)> {
        let memory = &mut self.memories[device];
        let mut kept: Vec<_> = std::mem::take(&mut memory.inherited).into_values().collect();
        for (id, datum) in self.data.iter().enumerate() {
            let name = datum.name.clone().filter(|_| datum.holders.contains(device));
            kept.extend(name.map(|name| (name, memory.held(id).buffer)));
        }
        kept
    }

    /// The size of data that can move.
    pub fn bytes(&self, id: usize) -> Option<usize> {
        self.datum(id).bytes
    }

    /// The device that is the only place of some of this data.
    pub fn owner(&self, uses: &[Use]) -> Option<usize> {
        let resident = uses.iter().map(|&(id, _)| self.datum(id)).find(|it| it.is_resident);
        resident.map(|datum| datum.holders.as_slice()[0])
    }

    /// Notes that a ready task will probably run on `device`, or else on the host.
    pub fn prefetch(&mut self, task: &Ready, uses: &[Use], device: Option<usize>) {
        let ids = uses.iter().map(|&(id, _)| id);
        match device {
            Some(device) => {
                _ = self.memories[device].prefetches.insert(order_of(task), ids.rev().collect())
            }
            None => ids.for_each(|id| self.want_on_host(id, Urgency::Normal)),
        }
    }

    /// Ends a task's prefetches, now that a worker has it. A prefetch thus never outlives the task's
    /// right to the data.
    pub fn taken(&mut self, task: &Ready) {
        self.memories.iter_mut().for_each(|memory| _ = memory.prefetches.remove(&order_of(task)));
    }

    /// Whether a core can run a task now. If so its writes take effect, and if not its data is
    /// sent for.
    pub fn acquire_on_host(&mut self, uses: &[Use]) -> bool {
        let mut is_ready = true;
        for &(id, mode) in uses {
            self.want_on_host(id, Urgency::Critical);
            is_ready &= self.is_on(HOST, id) && (mode == Mode::Read || self.datum(id).uploads == 0);
        }
        for &(id, _) in uses.iter().filter(|&&(_, mode)| is_ready && mode == Mode::Write) {
            self.written(id, HOST);
        }
        is_ready
    }

    /// Writes a result back if it `is_final`. A retirement that writes also makes its replicas the
    /// first to go when memory is needed.
    pub fn retire(&mut self, (id, mode): Use, is_final: bool) {
        if mode == Mode::Write {
            self.memories.iter_mut().for_each(|memory| memory.demote(id));
        }
        if is_final && self.datum(id).is_result {
            self.want_on_host(id, Urgency::Normal);
        }
    }

    pub fn retire_all(&mut self) {
        (0..self.data.len()).for_each(|id| self.retire((id, Mode::Write), true));
    }

    /// How many downloads have been asked for.
    pub fn wants(&self) -> u64 {
        self.wants
    }

    pub fn are_results_on_host(&self) -> bool {
        self.results_away == 0
    }

    #[inline]
    pub(super) fn datum(&self, id: usize) -> &Datum {
        self.data.get(id).unwrap_or(&self.immovable)
    }

    /// Whether a device, or the host, has the data's value.
    #[inline]
    pub(super) fn is_on(&self, place: usize, id: usize) -> bool {
        self.datum(id).holders.contains(place)
    }

    /// Whether others can copy a device's replica now.
    fn is_settled(&self, device: usize, id: usize) -> bool {
        self.is_on(device, id)
            && self.memories[device].get(id).is_some_and(|it| it.writer.is_none())
    }

    fn written(&mut self, id: usize, place: usize) {
        let Some(datum) = self.data.get_mut(id) else { return };
        datum.download = None;
        for stale in datum.holders.keep_only(Some(place)) {
            match stale {
                HOST => self.results_away += usize::from(datum.is_result),
                device => self.memories[device].demote(id),
            }
        }
    }

    fn want_on_host(&mut self, id: usize, urgency: Urgency) {
        let is_news = match self.datum(id).download {
            None => !self.is_on(HOST, id),
            Some(Download::Wanted(before)) => urgency < before,
            Some(Download::Arriving) => false,
        };
        if is_news {
            self.queue_download(id, urgency);
        }
    }

    fn queue_download(&mut self, id: usize, urgency: Urgency) {
        (self.data[id].download, self.wants) = (Some(Download::Wanted(urgency)), self.wants + 1);
        for &device in self.data[id].holders.as_slice() {
            self.memories[device].downloads[urgency as usize].push_back(id);
        }
    }
}

/// What a driver asks and tells.
impl DeviceDirectory {
    pub(super) fn memory(&mut self, device: usize) -> &mut Memory {
        &mut self.memories[device]
    }

    /// What the flow would take of a device, if that has grown since it was last asked.
    pub(super) fn new_demand(&mut self, device: usize) -> Option<Demand> {
        let (memory, own) = (&mut self.memories[device], self.demand);
        (std::mem::replace(&mut memory.reserved, own) != own).then(|| {
            let inherited: usize = memory.inherited.values().map(|kept| kept.1.bytes).sum();
            Demand { bytes: own.bytes + inherited, ..own }
        })
    }

    /// The data that the most urgent task that is bound for a device lacks next.
    pub(super) fn next_prefetch(&mut self, device: usize) -> Option<usize> {
        self.memories[device].next_prefetch(|id| self.data[id].holders.contains(device))
    }

    /// Evicts a replica that this flow has no use for, or else the least recently used that is idle
    /// and not the only one.
    pub(super) fn make_room(&mut self, device: usize) -> Room {
        if let Some((_, (_, buffer))) = self.memories[device].inherited.pop_first() {
            return Room::Evicted(buffer);
        }
        let (mut victim, mut dirty, mut is_busy) = (None, Vec::new(), false);
        for (id, replica) in self.memories[device].oldest_first() {
            if replica.is_in_flight() || replica.reservations > 0 {
                is_busy |= replica.is_in_flight();
            } else if self.data[id].holders.as_slice() != [device] {
                victim = Some(id);
            } else {
                dirty.push(id);
            }
            if victim.is_some() || dirty.len() == WRITE_BACKS {
                break;
            }
        }
        dirty.iter().for_each(|&id| self.want_on_host(id, Urgency::Normal));
        if let Some(id) = victim {
            self.data[id].holders.evict(device);
            // The other holders may have got theirs after it was queued.
            if let Some(Download::Wanted(urgency)) = self.data[id].download {
                self.queue_download(id, urgency);
            }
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
        let source =
            if let Some(peer) = peers.iter().copied().find(|&peer| self.is_settled(peer, id)) {
                let replica = self.memories[peer].held(id);
                replica.exports += 1;
                Source::Peer(peer, replica.buffer)
            } else if self.is_on(HOST, id) {
                self.data[id].uploads += 1;
                Source::Host
            } else {
                if !peers.iter().any(|&peer| self.is_on(peer, id)) {
                    self.want_on_host(id, Urgency::Normal);
                }
                return None;
            };
        self.memories[device].touch(id);
        let replica = self.memories[device].held(id);
        replica.writer = Some(ticket);
        self.data[id].holders.add(device);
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
            .next_download(device, Urgency::Critical)
            .or_else(|| self.next_download(device, Urgency::Normal))?;
        self.data[id].download = Some(Download::Arriving);
        let replica = self.memories[device].held(id);
        replica.exports += 1;
        Some((id, replica.buffer))
    }

    fn next_download(&mut self, device: usize, urgency: Urgency) -> Option<usize> {
        let (queue, mut index) = (urgency as usize, 0);
        loop {
            let id = *self.memories[device].downloads[queue].get(index)?;
            let Datum { download, uploads, is_changing, .. } = self.data[id];
            if download != Some(Download::Wanted(urgency)) || !self.is_on(device, id) {
                self.memories[device].downloads[queue].remove(index);
            // An upload of an older value may still be reading the host's copy.
            } else if uploads == 0 && !is_changing && self.is_settled(device, id) {
                return self.memories[device].downloads[queue].remove(index);
            } else {
                index += 1;
            }
        }
    }

    pub(super) fn end_download(&mut self, device: usize, id: usize) {
        self.memories[device].held(id).exports -= 1;
        self.data[id].download = None;
        self.data[id].holders.add(HOST);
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
            let Datum { holders, download, .. } = &self.data[id];
            let is_leaving = replica.exports > 0 || *download == Some(Download::Arriving);
            if !holders.contains(device) || (mode == Mode::Write && is_leaving) {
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
            self.written(id, device);
            self.data[id].computed_at = self.memories[device].busy_until;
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
