//! All the ranks of a distributed flow in one simulated flow.
//!
//! The real directory places the tasks and decides the messages. Each rank's replica of a piece of
//! data is data of its own here, so a task waits for what it would wait for on its rank, and a
//! message is a task that reads the sender's replica and writes the receiver's.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use rustc_hash::FxHashMap;
use tilework_models::platform::Link;

use crate::coherence::ranks::{Participant, Transfer, Travelling};
use crate::graph::Use;
use crate::{Data, Flow, Task};

/// The nodes of a simulated machine, each of which is one rank, and the network between them.
pub(super) struct Network {
    link: Link,
    /// The node and the bytes of each piece of the flow's data that is a replica.
    replicas: RefCell<Vec<(usize, usize)>>,
    /// When each node's links are free, outwards and inwards.
    free_at: RefCell<Vec<[Duration; 2]>>,
    /// Whether the task that is being submitted is a message.
    pub is_posting: Cell<bool>,
}

impl Network {
    pub fn new(nodes: usize, link: Link) -> Self {
        let free_at = vec![[Duration::ZERO; 2]; nodes].into();
        Self { link, replicas: RefCell::default(), free_at, is_posting: false.into() }
    }

    /// The node that runs a task, unless it is a message.
    pub fn node_of(&self, uses: &[Use]) -> Option<usize> {
        let node = |it: Option<&Use>| it.map_or(0, |it| self.replicas.borrow()[it.0].0);
        Some(node(uses.first())).filter(|&first| first == node(uses.last()))
    }

    /// Queues a message behind those that its two links have. Gives its arrival, and its bytes.
    pub fn send(&self, message: &[Use], now: Duration) -> (Duration, usize) {
        let [(from, _), (to, bytes)] = [0, 1].map(|end| self.replicas.borrow()[message[end].0]);
        let (free_at, seconds) = (&mut *self.free_at.borrow_mut(), crate::sync::duration);
        let time = seconds(bytes as f64 / self.link.bytes_per_second);
        let start = free_at[from][0].max(now);
        free_at[from][0] = start + time;
        free_at[to][1] = free_at[to][1].max(start) + time;
        (free_at[to][1] + seconds(self.link.latency), bytes)
    }
}

pub(super) struct AllRanks<'f, 'env> {
    pub flow: &'f Flow<'f, 'env>,
    pub network: &'f Network,
    /// By the number of the data, and the rank.
    pub replicas: FxHashMap<(usize, usize), Data<'f, ()>>,
}

impl<'f> AllRanks<'f, '_> {
    fn replica(&mut self, datum: usize, rank: usize) -> Data<'f, ()> {
        *self.replicas.entry((datum, rank)).or_insert_with(|| {
            let (replica, known) = (self.flow.own(()), &mut *self.network.replicas.borrow_mut());
            known.resize(replica.number() + 1, (rank, 0));
            replica
        })
    }
}

impl<'f> Participant<'f> for AllRanks<'f, '_> {
    fn transfer(&mut self, transfer: Transfer, (data, bytes): Travelling<'f>) {
        if let Transfer::Copy { from, to } = transfer {
            let [from, to] = [from, to].map(|rank| self.replica(data.number(), rank));
            self.network.replicas.borrow_mut()[to.number()].1 = bytes;
            self.network.is_posting.set(true);
            self.flow.submit(Task::new("message", (from.read(), to.write()), |_| ()));
            self.network.is_posting.set(false);
        }
    }

    fn has_own_data(&self) -> bool {
        true
    }

    fn assign(&mut self, rank: usize, task: Task<'f>) -> Option<Task<'f>> {
        let mut on_rank = Task::new("", (), |()| ());
        on_rank.description = task.description;
        for (datum, mode) in task.links.describe() {
            self.replica(datum, rank).link(mode, &mut on_rank.links);
        }
        self.flow.submit(on_rank);
        None
    }
}
