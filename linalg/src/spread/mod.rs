//! The tile algorithms on a matrix that is spread over ranks.
//!
//! Every rank submits the same tasks. A directory, alike on all of them, says where each task
//! runs and which tiles must travel first. A rank keeps its own tasks and its own end of each
//! message, and drops the rest. Nothing here knows MPI: a [`Network`] carries the messages.

mod cargo;
mod directory;
mod failures;
mod model;
mod network;
mod parcel;
mod rank;
mod routines;

use std::cell::RefCell;

pub use failures::{check_finite, check_size, check_square, code_of, error_of, singular};
pub use model::{ClusterSimulation, MAX_TILES_A_SIDE, simulate};
pub use network::{Event, Network, Ticket};
pub use parcel::{Depot, Parcel};
pub use routines::{Factors, Share, Site};
use tilework_models::Grid;
use tilework_runtime::{Data, Task};

use self::cargo::Cargo;
pub(crate) use self::cargo::Travels;
pub(crate) use self::directory::Residence;
use self::directory::{Directory, Move};
pub use crate::factors::{Action, Steps, estimate_rcond};
pub use crate::verdict::{Evidence, Kind, Refusal, Trust, has_short_entries};

/// What becomes of the tasks and the moves: one rank does its part, or a model does all.
pub(crate) trait Ranks<'f> {
    /// The rank whose tiles are here.
    fn own(&self) -> Option<usize>;

    fn carry(&mut self, step: Move, cargo: &Cargo<'f>);

    /// Is told of a task after its moves.
    fn note(&mut self, rank: usize, task: &Task<'f>);

    /// Works until its tasks and messages have ended, or the flow is cancelled.
    fn finish(&mut self);
}

/// Stands between an algorithm and its flow.
pub(crate) struct Spread<'f> {
    pub grid: Grid,
    state: RefCell<State<'f>>,
}

struct State<'f> {
    directory: Directory,
    cargoes: Vec<Cargo<'f>>,
    ranks: Box<dyn Ranks<'f> + 'f>,
}

impl<'f> Spread<'f> {
    fn new(grid: Grid, ranks: impl Ranks<'f> + 'f) -> Self {
        let state =
            State { directory: Directory::default(), cargoes: vec![], ranks: Box::new(ranks) };
        Self { grid, state: state.into() }
    }

    pub fn own_rank(&self) -> Option<usize> {
        self.state.borrow().ranks.own()
    }

    /// Every piece of the flow's data comes here, in the order in which it is made.
    pub fn register<V: Travels + 'f>(&self, data: Data<'f, V>, bytes: usize, residence: Residence) {
        let State { directory, cargoes, .. } = &mut *self.state.borrow_mut();
        assert_eq!(data.number(), cargoes.len(), "some data cannot travel");
        directory.register(residence);
        cargoes.push(Cargo::new(data, bytes));
    }

    /// Brings a task's data to the rank that runs it, and gives the task back if that is this one.
    pub fn place(&self, task: Task<'f>) -> Option<Task<'f>> {
        let State { directory, cargoes, ranks } = &mut *self.state.borrow_mut();
        let (rank, [row, col]) = directory.host_of(task.uses());
        for (datum, writes) in task.uses() {
            directory.acquire(datum, writes, rank, |step| ranks.carry(step, &cargoes[datum]));
        }
        ranks.note(rank, &task);
        // A rank's tiles are a lattice, which would be dealt out to only some of its workers.
        (ranks.own() == Some(rank)).then(|| task.home(col, row))
    }

    /// Brings data home and frees its other copies. Tells whether its home is here.
    pub fn recall(&self, datum: usize) -> bool {
        let State { directory, cargoes, ranks } = &mut *self.state.borrow_mut();
        let home = directory.recall(datum, |step| ranks.carry(step, &cargoes[datum]));
        home.is_some() && home == ranks.own()
    }

    fn finish(&self) {
        let count = self.state.borrow().cargoes.len();
        (0..count).for_each(|datum| _ = self.recall(datum));
        self.state.borrow_mut().ranks.finish();
    }
}
