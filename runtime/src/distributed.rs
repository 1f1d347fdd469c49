//! What a flow on several ranks needs of its caller: the owners of its data, and a way to send it.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tilework_models::Grid;

/// The rank that data belongs to.
#[derive(Clone, Copy)]
pub enum Owner {
    /// Tasks come to the data.
    Fixed {
        /// The owner.
        rank: usize,
        /// Its row and column among the owner's tiles.
        tile: [usize; 2],
    },
    /// The data goes to the tasks, being much smaller than their other operands.
    Migrating {
        /// The owner.
        rank: usize,
        /// Its row and column among the owner's tiles.
        tile: [usize; 2],
    },
    /// Any rank can make it, until it is written and once the algorithm is done with it.
    Any,
}

impl Owner {
    /// The rank, if it is a certain one.
    pub fn rank(self) -> Option<usize> {
        match self {
            Self::Fixed { rank, .. } | Self::Migrating { rank, .. } => Some(rank),
            Self::Any => None,
        }
    }
}

/// The ranks of one flow.
#[derive(Clone, Copy)]
pub struct Layout {
    /// Their arrangement.
    pub grid: Grid,
    /// The rows and columns of tiles in the flow's largest matrix.
    pub tiles: [usize; 2],
}

impl Layout {
    /// A rank's unfinished tasks. The look-ahead needs a few steps to be submitted at once.
    pub(crate) fn window(self) -> usize {
        4 * self.tiles[0] * self.tiles[1] / self.grid.ranks() + 4096
    }
}

/// A rank's own number for one end of a message.
pub type MessageId = u64;

/// Tags are below this, which is the largest that every MPI has.
pub const TAGS: u16 = i16::MAX as u16;

/// Messages that never block. One thread uses them at a time.
pub trait Transport: Send {
    /// Whether that may be another than the one that started the flow.
    fn allows_threads(&self) -> bool;

    /// The number of this rank.
    fn rank(&self) -> usize;

    /// The source of its payloads, and of those that it is given.
    fn buffers(&self) -> &BufferPool;

    /// Starts to send. No other message to that rank with this tag is under way.
    fn send(&mut self, id: MessageId, to: usize, tag: u16, payload: Payload);

    /// Lets a message in. Its memory need not be taken before it has been sent.
    fn expect(&mut self, id: MessageId, from: usize, tag: u16);

    /// Makes progress, and tells what has happened.
    fn poll(&mut self, report: &mut dyn FnMut(Progress));
}

/// What a [`Transport`] reports.
pub enum Progress {
    /// A message has been sent, and let in at its other end.
    Sent(MessageId),
    /// A message that was expected is here.
    Arrived(MessageId, Payload),
    /// Another rank has failed.
    Abandoned,
}

/// The memory of messages. Fresh pages cost more than the copy into them, so it is used again.
#[derive(Clone, Default)]
pub struct BufferPool(Arc<Mutex<Vec<Box<[u64]>>>>);

/// The bytes of a message, aligned for any precision.
pub struct Payload {
    words: Box<[u64]>,
    pool: BufferPool,
}

impl BufferPool {
    /// A payload of `len` words, with whatever its last user left in them.
    pub fn payload(&self, len: usize) -> Payload {
        let spare = {
            let mut spares = self.spares();
            spares.iter().rposition(|words| words.len() == len).map(|at| spares.swap_remove(at))
        };
        Payload { words: spare.unwrap_or_else(|| vec![0; len].into()), pool: self.clone() }
    }

    fn spares(&self) -> MutexGuard<'_, Vec<Box<[u64]>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Payload {
    fn drop(&mut self) {
        self.pool.spares().push(std::mem::take(&mut self.words));
    }
}

impl Deref for Payload {
    type Target = [u64];

    fn deref(&self) -> &[u64] {
        &self.words
    }
}

impl DerefMut for Payload {
    fn deref_mut(&mut self) -> &mut [u64] {
        &mut self.words
    }
}
