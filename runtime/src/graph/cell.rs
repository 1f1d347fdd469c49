//! The order of the accesses to one piece of data.
//!
//! Accesses are numbered as they are submitted, and a cell counts those that have finished. A
//! write may start when all earlier accesses have finished; a read, when all up to the last write
//! have. Nothing after a write can finish before it, so one counter serves both tests. Accesses
//! that must wait queue up in submission order, which is also the order of their tickets. The
//! queue runs through the tasks' own links, so it allocates nothing.

use std::cell::Cell as Plain;
use std::ptr::NonNull;

use smallvec::SmallVec;

use super::ReplicaPool;
use super::replica::Replicas;
use super::slot::Slot;
use crate::sync::{Mutex, lock};

/// How a task uses data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// It only reads.
    Read,
    /// It may also write.
    Write,
}

/// A piece of data, by its number in the flow, and how a task uses it.
pub(crate) type Use = (usize, Mode);

/// Those of one task.
pub(crate) type Uses = SmallVec<[Use; 4]>;

/// The runtime's record of one piece of data. Cells do not share cache lines.
#[repr(C, align(64))]
pub struct Cell {
    order: Mutex<Order>,
    pub(super) replicas: Replicas,
    /// The data's number within its flow.
    pub(super) id: usize,
}

#[derive(Default)]
struct Order {
    submitted: u64,
    finished: u64,
    /// The value of `submitted` just after the last write.
    through_last_write: u64,
    /// The serial number of the last task that was linked.
    last_task: u64,
    /// That of the last task to write, retirements apart.
    last_writer: u64,
    /// The first and the last waiting link.
    queue: Option<(NonNull<Link>, NonNull<Link>)>,
}

/// One access of one task.
pub struct Link {
    pub(super) cell: NonNull<Cell>,
    pub(super) mode: Mode,
    /// The access may start when this many have finished. This field and the next two are used
    /// under the cell's lock, then by the one thread that takes the link from the queue.
    ticket: Plain<u64>,
    next: Plain<Option<NonNull<Link>>>,
    task: Plain<NonNull<Slot>>,
}

/// The accesses of one task.
#[derive(Default)]
pub struct Links(pub(super) SmallVec<[Link; 4]>);

/// What an access found when it joined its cell.
pub(super) enum Turn {
    Now,
    Later,
    /// The same task has an access that this one would wait for, for ever.
    Aliased,
}

impl Cell {
    pub(super) fn new(id: usize) -> Self {
        Self { order: Mutex::default(), replicas: Replicas::default(), id }
    }
}

impl Links {
    #[inline]
    pub(super) fn push(&mut self, cell: NonNull<Cell>, mode: Mode) {
        let task = Plain::new(NonNull::dangling());
        self.0.push(Link { cell, mode, ticket: Plain::new(0), next: Plain::new(None), task });
    }

    /// Frees the replicas of what is written. The accesses have been granted.
    #[inline]
    pub(super) fn clear_written(&self, pool: &ReplicaPool) {
        for link in self.0.iter().filter(|link| link.mode == Mode::Write) {
            link.cell().replicas.clear(pool);
        }
    }

    /// The number of each piece of data, and how it is used.
    #[inline]
    pub(crate) fn describe(&self) -> Uses {
        // This is several times as fast as collecting, and policies ask for every task.
        let mut uses = Uses::from_elem((0, Mode::Read), self.0.len());
        uses.iter_mut().zip(&self.0).for_each(|(place, link)| *place = (link.cell().id, link.mode));
        uses
    }
}

impl Link {
    #[inline]
    pub(super) fn cell(&self) -> &Cell {
        // SAFETY: links live in a branded task or in a slot, and the graph outlives both.
        unsafe { self.cell.as_ref() }
    }

    /// Takes the next place in the cell's order, for the task in `slot` numbered `serial` (from 1).
    ///
    /// # Safety
    /// The link lies in `slot`, and stays there until it is granted or the graph is dropped.
    #[inline]
    pub(super) unsafe fn join(
        &self,
        slot: NonNull<Slot>,
        serial: u64,
        is_retirement: bool,
    ) -> Turn {
        let mut order = lock(&self.cell().order);
        let after_write = order.through_last_write == order.submitted;
        if order.last_task == serial && (after_write || self.mode == Mode::Write) {
            return Turn::Aliased;
        }
        order.last_task = serial;
        order.submitted += 1;
        let ticket = match self.mode {
            Mode::Read => order.through_last_write,
            Mode::Write => {
                order.last_writer = if is_retirement { order.last_writer } else { serial };
                order.through_last_write = order.submitted;
                order.submitted - 1
            }
        };
        if order.finished >= ticket {
            return Turn::Now;
        }
        self.ticket.set(ticket);
        self.task.set(slot);
        let this = NonNull::from(self);
        let first = order.queue.map_or(this, |(first, last)| {
            // SAFETY: queued links stay in place, and we hold the lock.
            unsafe { last.as_ref() }.next.set(Some(this));
            first
        });
        order.queue = Some((first, this));
        Turn::Later
    }

    /// Whether no write has been submitted after the task numbered `serial`.
    pub(super) fn is_last_write(&self, serial: u64) -> bool {
        lock(&self.cell().order).last_writer <= serial
    }

    /// Ends this access, and calls `grant` with the task of each access whose turn has come.
    #[inline]
    pub(super) fn finish(&self, mut grant: impl FnMut(NonNull<Slot>)) {
        let mut order = lock(&self.cell().order);
        order.finished += 1;
        let Some((first, last)) = order.queue else { return };
        // SAFETY: a link stays in place until it is granted, and none is used after that.
        let follow = |link: NonNull<Link>| unsafe { link.as_ref() };
        let mut granted = 0;
        let mut waiting = Some(first);
        while let Some(link) =
            waiting.map(follow).filter(|link| link.ticket.get() <= order.finished)
        {
            waiting = link.next.get();
            granted += 1;
        }
        order.queue = waiting.map(|first| (first, last));
        // Granting reaches the policy, which must not run under this lock.
        drop(order);
        let mut cursor = Some(first);
        for _ in 0..granted {
            let Some(link) = cursor.map(follow) else { break };
            cursor = link.next.get();
            grant(link.task.get());
        }
    }
}
