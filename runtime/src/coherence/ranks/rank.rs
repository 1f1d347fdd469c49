//! One rank's part of a distributed flow: its ends of the messages, and the pace of its submission.
//!
//! # Why the ranks finish
//!
//! Both ends of a message have the same place in the one order of submission, and a rank stops
//! submitting only to wait for something earlier in that order. So the earliest unfinished task or
//! message has been submitted wherever it belongs, and waits for nothing.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use super::{Participant, Transfer, Travelling};
use crate::distributed::{Layout, MessageId, Payload, Progress, TAGS, Transport};
use crate::flow::Gate;
use crate::{Flow, Task};

/// So many tasks are placed between two looks at the transport.
const TASKS_A_POLL: u32 = 128;
/// After so many looks in vain, a rank naps between them, in case others share its core.
const EAGER_POLLS: u32 = 2000;
const NAP: Duration = Duration::from_micros(30);
/// A transfer's task is short, and another rank or the memory waits for it.
const PRIORITY: i64 = i64::MAX;

pub(crate) struct Rank<'f, 'env> {
    flow: &'f Flow<'f, 'env>,
    transport: &'f mut dyn Transport,
    number: usize,
    /// From the oldest that has not ended, whose number is `oldest`.
    messages: VecDeque<Message<'f>>,
    oldest: MessageId,
    /// For each rank, the tags of the next messages to it and from it.
    tags: Vec<[u16; 2]>,
    outbox: (Sender<Outgoing>, Receiver<Outgoing>),
    most_tasks: u64,
    most_messages: usize,
    placed: u32,
}

enum Message<'f> {
    Leaving,
    Awaited(Gate<'f>, Sender<Payload>),
    Ended,
}

type Outgoing = (MessageId, usize, u16, Payload);

impl<'f, 'env> Rank<'f, 'env> {
    pub fn new(flow: &'f Flow<'f, 'env>, transport: &'f mut dyn Transport, layout: Layout) -> Self {
        let [rows, cols] = layout.tiles;
        Self {
            flow,
            number: transport.rank(),
            transport,
            messages: VecDeque::new(),
            oldest: 0,
            tags: vec![[0; 2]; layout.grid.ranks()],
            outbox: channel(),
            most_tasks: layout.window() as u64,
            // Within this span no tag comes twice.
            most_messages: (8 * (rows + cols) + 64).min(usize::from(TAGS) / 2),
            placed: 0,
        }
    }

    fn poll(&mut self) {
        let Self { flow, transport, messages, oldest, outbox, .. } = self;
        for (id, to, tag, payload) in outbox.1.try_iter() {
            transport.send(id, to, tag, payload);
        }
        transport.poll(&mut |progress| {
            let (id, payload) = match progress {
                Progress::Sent(id) => (id, None),
                Progress::Arrived(id, payload) => (id, Some(payload)),
                Progress::Abandoned => return flow.cancel(),
            };
            let message = &mut messages[(id - *oldest) as usize];
            if let Message::Awaited(gate, inbox) = std::mem::replace(message, Message::Ended)
                && let Some(payload) = payload
            {
                _ = inbox.send(payload);
                flow.open(gate);
            }
        });
        while let Some(Message::Ended) = messages.front() {
            messages.pop_front();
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

    /// The number and the tag of a new message, once there is room for it.
    fn begin(&mut self, peer: usize, direction: usize) -> (MessageId, u16) {
        self.work_while(|rank| rank.messages.len() >= rank.most_messages);
        let next = &mut self.tags[peer][direction];
        let tag = std::mem::replace(next, (*next + 1) % TAGS);
        (self.oldest + self.messages.len() as MessageId, tag)
    }

    fn send(&mut self, to: usize, (data, bytes): Travelling<'f>) {
        let (id, tag) = self.begin(to, 0);
        let (outbox, buffers) = (self.outbox.0.clone(), self.transport.buffers().clone());
        self.messages.push_back(Message::Leaving);
        let task = Task::new("send", data.read(), move |value| {
            let mut payload = buffers.payload(bytes.div_ceil(size_of::<u64>()));
            let into = &mut bytemuck::cast_slice_mut(&mut payload)[..bytes];
            value.gather(0..value.lines().count, into);
            _ = outbox.send((id, to, tag, payload));
        });
        self.flow.submit(task.priority(PRIORITY));
    }

    fn receive(&mut self, from: usize, (data, _): Travelling<'f>) {
        let ((id, tag), (inbox, payload)) = (self.begin(from, 1), channel());
        let task = Task::new("receive", data.write(), move |mut value| {
            value.arrive(payload.try_recv().expect("its gate opens once it is here"));
        });
        if let Some(gate) = self.flow.submit_gated(task.priority(PRIORITY)) {
            self.messages.push_back(Message::Awaited(gate, inbox));
            self.transport.expect(id, from, tag);
        }
    }
}

impl<'f> Participant<'f> for Rank<'f, '_> {
    fn transfer(&mut self, transfer: Transfer, travelling @ (data, _): Travelling<'f>) {
        let task = match transfer {
            Transfer::Copy { from, to } if from == self.number => return self.send(to, travelling),
            Transfer::Copy { from, to } if to == self.number => {
                return self.receive(from, travelling);
            }
            Transfer::Create { rank } if rank == self.number => {
                Task::new("create", data.write(), |mut value| value.allocate())
            }
            Transfer::Free { rank } if rank == self.number => {
                Task::new("free", data.write(), |mut value| value.free())
            }
            _ => return,
        };
        self.flow.submit(task.priority(PRIORITY));
    }

    fn assign(&mut self, rank: usize, task: Task<'f>) -> Option<Task<'f>> {
        self.placed = self.placed.wrapping_add(1);
        if self.placed.is_multiple_of(TASKS_A_POLL) && !self.flow.is_cancelled() {
            self.poll();
        }
        (rank == self.number).then(|| {
            self.work_while(|rank| rank.flow.unfinished() >= rank.most_tasks);
            task
        })
    }

    fn finish(&mut self) {
        self.work_while(|rank| rank.flow.unfinished() > 0 || !rank.messages.is_empty());
    }
}
