//! One rank's part of a distributed flow: its ends of the messages, and the pace of its submission.
//!
//! # Why the ranks finish
//!
//! Both ends of a message have the same place in the one order of submission, and a rank stops
//! submitting only to wait for something earlier in that order. So the earliest unfinished task or
//! message has been submitted wherever it belongs, and waits for nothing.

use std::sync::Arc;
use std::sync::mpsc::channel;
use std::time::Duration;

use super::mailbox::Message;
use super::{Mailbox, Participant, Transfer, Travelling};
use crate::distributed::{BufferPool, Layout, MessageId, TAGS};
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
    mailbox: Arc<Mailbox<'f>>,
    buffers: BufferPool,
    pub number: usize,
    /// For each rank, the tags of the next messages to it and from it.
    tags: Vec<[u16; 2]>,
    most_tasks: u64,
    most_messages: usize,
    placed: u32,
}

impl<'f, 'env> Rank<'f, 'env> {
    pub fn new(flow: &'f Flow<'f, 'env>, mailbox: &Arc<Mailbox<'f>>, layout: Layout) -> Self {
        let ([rows, cols], messages) = (layout.tiles, mailbox.lock());
        Self {
            flow,
            mailbox: Arc::clone(mailbox),
            buffers: messages.transport.buffers().clone(),
            number: messages.transport.rank(),
            tags: vec![[0; 2]; layout.grid.ranks()],
            most_tasks: layout.window() as u64,
            // Within this span no tag comes twice.
            most_messages: (8 * (rows + cols) + 64).min(usize::from(TAGS) / 2),
            placed: 0,
        }
    }

    fn poll(&self) {
        self.mailbox.lock().poll();
    }

    fn open_messages(&self) -> usize {
        self.mailbox.lock().open.len()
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
        self.work_while(|rank| rank.open_messages() >= rank.most_messages);
        let next = &mut self.tags[peer][direction];
        let tag = std::mem::replace(next, (*next + 1) % TAGS);
        let messages = self.mailbox.lock();
        (messages.oldest + messages.open.len() as MessageId, tag)
    }

    fn send(&mut self, to: usize, (data, bytes): Travelling<'f>) {
        let (id, tag) = self.begin(to, 0);
        let (outbox, buffers) = (self.mailbox.outbox.clone(), self.buffers.clone());
        self.mailbox.lock().open.push_back(Message::Leaving);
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
            let mut messages = self.mailbox.lock();
            messages.open.push_back(Message::Awaited(gate, inbox));
            messages.transport.expect(id, from, tag);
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
        self.work_while(|rank| rank.flow.unfinished() > 0 || rank.open_messages() > 0);
    }
}
