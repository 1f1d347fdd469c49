//! The ranks, and how they come to the same view of a call.
//!
//! Every collective operation starts with the same one, in which ranks compare what they are about
//! to do. Ranks that have gone different ways therefore meet there, and never wait in different
//! operations.

use std::cell::RefCell;
use std::fmt::Display;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::{Rc, Weak};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Duration;

use mpi::Threading;
use mpi::collective::SystemOperation;
use mpi::environment::Universe;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Equivalence, Root};
use tilework::runtime::FlowError;
use tilework_linalg::distributed::{code_of, error_of};

use crate::Error;
use crate::transport::{MpiTransport, may_call_mpi};

/// In place of the hash of a call.
const LEAVING: u64 = 0;
/// MPI counts in 32 bits, and a reduction takes a second buffer.
const CHUNK: usize = 1 << 20;
/// How long a rank that has panicked waits for the others.
const PATIENCE: Duration = Duration::from_secs(10);

thread_local! {
    /// MPI, if we started it.
    static STARTED: RefCell<Weak<Universe>> = const { RefCell::new(Weak::new()) };
}

pub(crate) struct Team {
    /// Our own, so that no message meets the program's. It is there until the end.
    communicator: Option<SimpleCommunicator>,
    /// Present if we started MPI, which then ends with the last team.
    _universe: Option<Rc<Universe>>,
}

/// What went wrong on one rank, from the most telling.
#[derive(PartialEq)]
pub(crate) enum RankError {
    Other(String),
    Numerical([usize; 4]),
    /// Only that another rank failed.
    Cancelled,
}

impl From<tilework::Error> for RankError {
    fn from(error: tilework::Error) -> Self {
        match &error {
            tilework::Error::Flow(flow) if matches!(**flow, FlowError::Cancelled) => {
                Self::Cancelled
            }
            _ => code_of(&error).map_or_else(|| Self::other(error), Self::Numerical),
        }
    }
}

impl RankError {
    pub fn other(cause: impl Display) -> Self {
        Self::Other(cause.to_string())
    }
}

impl Team {
    /// All the ranks of the job. It starts MPI if nothing has.
    pub fn of_job() -> Result<Self, Error> {
        let started = mpi::initialize_with_threading(Threading::Serialized);
        let universe = started.map(|(universe, _)| Rc::new(universe));
        universe.iter().for_each(|universe| STARTED.set(Rc::downgrade(universe)));
        Self::on(&SimpleCommunicator::world())
    }

    pub fn on(communicator: &impl Communicator) -> Result<Self, Error> {
        if !may_call_mpi() {
            let cause =
                "below MPI_THREAD_SERIALIZED, only the thread that started MPI can make one";
            return Err(Error::Argument { name: "world", cause: cause.into() });
        }
        let universe = STARTED.with_borrow(Weak::upgrade);
        Ok(Self { communicator: Some(communicator.duplicate()), _universe: universe })
    }

    fn communicator(&self) -> &SimpleCommunicator {
        self.communicator.as_ref().expect("it is taken only at the end")
    }

    pub fn rank(&self) -> usize {
        self.communicator().rank() as usize
    }

    pub fn size(&self) -> usize {
        self.communicator().size() as usize
    }

    /// How many ranks share this one's memory. Then, of those that give the same `key`, this one's place
    /// and their number. It is for the start, when all are together.
    pub fn on_node(&self, key: impl Hash) -> (usize, [usize; 2]) {
        let (node, mut hasher) = (self.communicator().split_shared(0), DefaultHasher::new());
        key.hash(&mut hasher);
        let (own, mut keys) = (hasher.finish(), vec![0; node.size() as usize]);
        node.all_gather_into(&own, &mut keys[..]);
        let alike = |end: usize| keys[..end].iter().filter(|&&key| key == own).count();
        (keys.len(), [node.rank() as usize, keys.len()].map(alike))
    }

    /// Makes sure that every rank is making this call.
    pub fn enter(&self, call: impl Display) -> Result<(), Error> {
        let (call, mut hasher) = (call.to_string(), DefaultHasher::new());
        call.hash(&mut hasher);
        let hashes = self.of_all([hasher.finish().max(LEAVING + 1)]);
        if let Some(rank) = hashes.iter().position(|&hash| hash == [LEAVING]) {
            return Err(Error::Left { rank });
        }
        let Some(rank) = hashes.iter().position(|&hash| hash != hashes[0]) else { return Ok(()) };
        Err(Error::Mismatch {
            first: self.text_of(0, &call),
            rank,
            other: self.text_of(rank, &call),
        })
    }

    /// A call in which each rank works alone.
    pub fn each<V>(
        &self,
        call: impl Display,
        work: impl FnOnce() -> Result<V, RankError>,
    ) -> Result<V, Error> {
        self.enter(call)?;
        self.agree(caught(work))
    }

    /// A call in which ranks send each other tiles.
    pub fn exchange<V>(
        &self,
        call: impl Display,
        work: impl FnOnce(&mut MpiTransport<'_>) -> Result<V, RankError>,
    ) -> Result<V, Error> {
        self.enter(call)?;
        let mut transport = MpiTransport::new(self.communicator());
        let outcome = caught(|| work(&mut transport));
        if outcome.as_ref().is_err_and(|trouble| *trouble != RankError::Cancelled) {
            transport.abandon();
        }
        transport.close();
        self.agree(outcome)
    }

    /// Gives every rank the most telling failure, of the lowest rank that has it.
    fn agree<V>(&self, outcome: Result<V, RankError>) -> Result<V, Error> {
        let (key, message) = match &outcome {
            Err(RankError::Other(message)) => ([0; 5], message.as_str()),
            &Err(RankError::Numerical([a, b, c, d])) => ([1, a, b, c, d], ""),
            Err(RankError::Cancelled) => ([2, 0, 0, 0, 0], "the flow was cancelled"),
            Ok(_) => ([3, 0, 0, 0, 0], ""),
        };
        let keys = self.of_all(key.map(|number| number as u64)).into_iter().zip(0..);
        let ([kind, code @ ..], rank) = keys.min().expect("there is a rank");
        match (kind, &outcome) {
            (1, _) => Err(error_of(code.map(|number| number as usize)).into()),
            (3, _) => Ok(outcome.ok().expect("no rank has failed")),
            _ => Err(Error::Rank { rank, message: self.text_of(rank, message) }),
        }
    }

    /// The numbers of every rank. Here and in the next, the call has been entered.
    pub fn of_all<const N: usize>(&self, own: [u64; N]) -> Vec<[u64; N]> {
        let mut all = vec![[0; N]; self.size()];
        self.communicator().all_gather_into(&own[..], all.as_flattened_mut());
        all
    }

    pub fn text_of(&self, rank: usize, own: &str) -> String {
        let (root, mut bytes) =
            (self.communicator().process_at_rank(rank as i32), own.as_bytes().to_vec());
        let mut len = bytes.len();
        root.broadcast_into(&mut len);
        bytes.resize(len, 0);
        root.broadcast_into(&mut bytes[..]);
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Gives all ranks the values of which each has some, and zero bits for the others.
    pub fn merge<V: bytemuck::Pod>(&self, values: &mut [V]) -> Result<(), Error> {
        self.enter(format_args!("{} bytes", size_of_val(values)))?;
        self.reduce(bytemuck::cast_slice_mut::<V, u32>(values), SystemOperation::bitwise_or());
        Ok(())
    }

    /// Gives all ranks the sums of their values, with the same bits.
    pub fn add_up(&self, values: &mut [f64]) -> Result<(), Error> {
        self.enter(format_args!("{} sums", values.len()))?;
        self.reduce(values, SystemOperation::sum());
        let root = self.communicator().process_at_rank(0);
        values.chunks_mut(CHUNK).for_each(|chunk| root.broadcast_into(chunk));
        Ok(())
    }

    fn reduce<V: Equivalence + Clone>(&self, values: &mut [V], operation: SystemOperation) {
        for chunk in values.chunks_mut(CHUNK) {
            let own = chunk.to_vec();
            self.communicator().all_reduce_into(&own[..], chunk, operation);
        }
    }
}

fn caught<V>(work: impl FnOnce() -> Result<V, RankError>) -> Result<V, RankError> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        Err(RankError::Other(format!("a panic: {}", text.unwrap_or("(no message)"))))
    })
}

impl Drop for Team {
    /// Tells the others, at each call that they still make, that this rank has left.
    fn drop(&mut self) {
        if mpi::environment::is_finalized() {
            return std::mem::forget(self.communicator.take());
        }
        let _alarm = std::thread::panicking().then(alarm);
        while self.of_all([LEAVING]).iter().any(|&hash| hash != [LEAVING]) {}
    }
}

/// Ends the process, and so the job, unless it is dropped in time. The other ranks may be waiting
/// for this one in an operation of the program's own.
fn alarm() -> Sender<()> {
    let (alarm, dropped) = channel();
    _ = std::thread::Builder::new().spawn(move || {
        if dropped.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
            eprintln!("tilework: this rank has panicked, and the others have not come to an end");
            std::process::exit(101);
        }
    });
    alarm
}
