//! One rank's part of a spread flow: its ends of the messages, and the pace of its submission.
//!
//! # Why the ranks finish
//!
//! Both ends of a message have the same place in the one order of submission, and a rank stops
//! submitting only to wait for something earlier in that order. So the earliest unfinished task or
//! message has been submitted wherever it belongs, and waits for nothing.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use tilework_runtime::{Flow, Gate, Task};

use super::cargo::{Cargo, Errand};
use super::{Event, Move, Network, Parcel, Ranks, Ticket};

/// So many tasks are placed between two looks at the network.
const TASKS_A_POLL: u32 = 128;
/// After so many looks in vain, a rank naps between them, in case others share its core.
const EAGER_POLLS: u32 = 2000;
const NAP: Duration = Duration::from_micros(30);

pub(super) struct Rank<'f, 'env> {
    flow: &'f Flow<'f, 'env>,
    network: &'f mut dyn Network,
    number: usize,
    /// From the oldest that has not ended, whose ticket is `oldest`.
    transfers: VecDeque<Transfer<'f>>,
    oldest: Ticket,
    /// For each rank, the tags of the next messages to it and from it.
    tags: Vec<[u16; 2]>,
    outbox: (Sender<Packed>, Receiver<Packed>),
    most_tasks: u64,
    most_transfers: usize,
    placed: u32,
}

enum Transfer<'f> {
    Leaving,
    Awaited(Gate<'f>, Sender<Parcel>),
    Ended,
}

type Packed = (Ticket, usize, u16, Parcel);

impl<'f, 'env> Rank<'f, 'env> {
    /// The look-ahead needs a few steps to be submitted at once, of a matrix with so many `tiles`.
    pub fn new(
        flow: &'f Flow<'f, 'env>,
        network: &'f mut dyn Network,
        [number, ranks]: [usize; 2],
        [rows, cols]: [usize; 2],
    ) -> Self {
        Self {
            flow,
            network,
            number,
            transfers: VecDeque::new(),
            oldest: 0,
            tags: vec![[0; 2]; ranks],
            outbox: channel(),
            most_tasks: (4 * rows * cols / ranks + 4096) as u64,
            // Within this span no tag comes twice.
            most_transfers: (8 * (rows + cols) + 64).min(usize::from(Event::TAGS) / 2),
            placed: 0,
        }
    }

    fn poll(&mut self) {
        let Self { flow, network, transfers, oldest, outbox, .. } = self;
        outbox
            .1
            .try_iter()
            .for_each(|(ticket, to, tag, parcel)| network.send(ticket, to, tag, parcel));
        network.poll(&mut |event| {
            let (ticket, parcel) = match event {
                Event::Sent(ticket) => (ticket, None),
                Event::Arrived(ticket, parcel) => (ticket, Some(parcel)),
                Event::Abandoned => return flow.cancel(),
            };
            let transfer = &mut transfers[(ticket - *oldest) as usize];
            if let Transfer::Awaited(gate, inbox) = std::mem::replace(transfer, Transfer::Ended)
                && let Some(parcel) = parcel
            {
                _ = inbox.send(parcel);
                flow.open(gate);
            }
        });
        while let Some(Transfer::Ended) = transfers.front() {
            transfers.pop_front();
            *oldest += 1;
        }
    }

    fn work_while(&mut self, condition: impl Fn(&Self) -> bool) {
        let mut idle = 0;
        while !self.flow.is_cancelled() && condition(self) {
            self.poll();
            idle = if self.flow.help() { 0 } else { idle + 1 };
            match idle {
                0 => {}
                1..EAGER_POLLS => std::thread::yield_now(),
                _ => std::thread::sleep(NAP),
            }
        }
    }

    /// The ticket and the tag of a new message, once there is room for it.
    fn begin(&mut self, peer: usize, direction: usize) -> (Ticket, u16) {
        self.work_while(|rank| rank.transfers.len() >= rank.most_transfers);
        let next = &mut self.tags[peer][direction];
        let tag = std::mem::replace(next, (*next + 1) % Event::TAGS);
        (self.oldest + self.transfers.len() as Ticket, tag)
    }
}

impl<'f> Ranks<'f> for Rank<'f, '_> {
    fn own(&self) -> Option<usize> {
        Some(self.number)
    }

    fn carry(&mut self, step: Move, cargo: &Cargo<'f>) {
        match step {
            Move::Copy { from, to, .. } if from == self.number => {
                let ((ticket, tag), outbox) = (self.begin(to, 0), self.outbox.0.clone());
                let post = move |parcel| _ = outbox.send((ticket, to, tag, parcel));
                self.transfers.push_back(Transfer::Leaving);
                self.flow
                    .submit(cargo.task(Errand::Pack(self.network.depot().clone(), Box::new(post))));
            }
            Move::Copy { from, to, .. } if to == self.number => {
                let ((ticket, tag), (inbox, parcel)) = (self.begin(from, 1), channel());
                if let Some(gate) = self.flow.submit_gated(cargo.task(Errand::Unpack(parcel))) {
                    self.transfers.push_back(Transfer::Awaited(gate, inbox));
                    self.network.expect(ticket, from, tag);
                }
            }
            Move::Create { rank } if rank == self.number => {
                self.flow.submit(cargo.task(Errand::Create))
            }
            Move::Free { rank } if rank == self.number => {
                self.flow.submit(cargo.task(Errand::Free))
            }
            _ => {}
        }
    }

    fn note(&mut self, host: usize, _: &Task<'f>) {
        self.placed = self.placed.wrapping_add(1);
        if self.placed.is_multiple_of(TASKS_A_POLL) && !self.flow.is_cancelled() {
            self.poll();
        }
        if host == self.number {
            self.work_while(|rank| rank.flow.unfinished() >= rank.most_tasks);
        }
    }

    fn finish(&mut self) {
        self.work_while(|rank| rank.flow.unfinished() > 0 || !rank.transfers.is_empty());
    }
}
