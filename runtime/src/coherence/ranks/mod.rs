//! Replicas on the ranks of a distributed flow.
//!
//! Every rank submits the same tasks. A directory, alike on all of them, says where each task
//! runs and which data must travel first. A rank keeps its own tasks and its own end of each
//! message, and drops the rest. It may skip another's task that moves no data, since that leaves
//! the directory as it is. Nothing here knows MPI: a [`Transport`] carries the messages.

mod directory;
mod mailbox;
mod rank;

pub(crate) use directory::Transfer;
pub(crate) use mailbox::Mailbox;
pub(crate) use rank::Rank;

use self::directory::RankDirectory;
use crate::device::Movable;
use crate::distributed::Owner;
#[cfg(doc)]
use crate::distributed::Transport;
use crate::{Data, Task};

/// Data of any type that can travel, and its size in bytes.
pub(crate) type Travelling<'f> = (Data<'f, dyn Movable + 'f>, usize);

/// What becomes of the tasks and the transfers: one rank does its part, or the simulator does all.
pub(crate) trait Participant<'f> {
    fn transfer(&mut self, transfer: Transfer, data: Travelling<'f>);

    /// Is told of a task after its transfers, and gives it back if it is to be submitted.
    fn assign(&mut self, rank: usize, task: Task<'f>) -> Option<Task<'f>>;

    /// Whether it adds data to the flow, which the tasks that it is given do not use.
    fn has_own_data(&self) -> bool {
        false
    }

    /// Works until its tasks and messages have ended, or the flow is cancelled.
    fn finish(&mut self) {}
}

pub(crate) struct Ranks<'f> {
    directory: RankDirectory,
    /// By number.
    data: Vec<Travelling<'f>>,
    participant: Box<dyn Participant<'f> + 'f>,
}

impl<'f> Ranks<'f> {
    pub fn new(participant: impl Participant<'f> + 'f) -> Self {
        let participant = Box::new(participant);
        Self { directory: RankDirectory::default(), data: Vec::new(), participant }
    }

    /// Every piece of data that tasks use comes here, in the order in which it is made.
    pub fn register(&mut self, data: Travelling<'f>, owner: Owner) {
        let others = data.0.number() - self.data.len();
        assert!(others == 0 || self.participant.has_own_data(), "some data cannot travel");
        // Nothing ever holds those.
        (0..others).for_each(|_| self.directory.register(Owner::Any));
        self.directory.register(owner);
        self.data.resize(data.0.number() + 1, data);
    }

    /// Brings a task's data to the rank that runs it, and gives the task back if that is this one.
    pub fn place(&mut self, task: Task<'f>) -> Option<Task<'f>> {
        let Self { directory, data, participant } = self;
        let uses = task.links.describe();
        let (rank, [row, col]) = directory.rank_of(&uses);
        for &(datum, mode) in &uses {
            directory.acquire((datum, mode), rank, |it| participant.transfer(it, data[datum]));
        }
        // A rank's tiles are a lattice, which would be dealt out to only some of its workers.
        participant.assign(rank, task.home(col, row))
    }

    /// Leaves the only copy of some data with its owner, and tells which rank that is.
    pub fn done(&mut self, datum: usize) -> Option<usize> {
        let Self { directory, data, participant } = self;
        directory.return_to_owner(datum, |it| participant.transfer(it, data[datum]))
    }

    pub fn finish(&mut self) {
        (0..self.data.len()).for_each(|datum| _ = self.done(datum));
        self.participant.finish();
    }
}
