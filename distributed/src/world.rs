//! The ranks that work together, each with its cores and GPUs.

use std::fmt;
use std::marker::PhantomData;

use mpi::Threading;
use mpi::environment::{Universe, is_finalized, is_initialized};
use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;
use tilework::runtime::Machine;
use tilework::tuning::Source;
use tilework::{Context, ContextBuilder, Distribution, Grid, Precision, Routine};

use crate::Error;
use crate::team::{Team, Trouble};

/// The ranks that share matrices, and this rank's [`Context`].
///
/// Only the thread that makes it calls MPI. Dropping it is collective too: a rank that returns early
/// or panics waits there, and the others get [`Error::Left`] from their next call.
pub struct World {
    context: Context,
    on_node: usize,
    pub(crate) team: Team,
    one_thread: PhantomData<*const ()>,
}

impl World {
    /// All the ranks of the job. It starts MPI, and ends it when dropped, unless you have started it.
    pub fn start() -> Result<Self, Error> {
        Self::start_with(Context::builder())
    }

    /// The same, with each rank's own options. Unless they say otherwise, the ranks of a node divide
    /// its cores.
    pub fn start_with(options: ContextBuilder) -> Result<Self, Error> {
        if is_finalized() {
            return Err(Error::Argument {
                name: "world",
                cause: "MPI has ended, and cannot start again".into(),
            });
        }
        let start =
            || mpi::initialize_with_threading(Threading::Funneled).map(|(universe, _)| universe);
        let universe = if is_initialized() { None } else { start() };
        Self::new(&SimpleCommunicator::world(), universe, options)
    }

    /// The ranks of a communicator of yours, which it copies.
    pub fn on(communicator: &impl Communicator, options: ContextBuilder) -> Result<Self, Error> {
        Self::new(communicator, None, options)
    }

    fn new(
        communicator: &impl Communicator,
        universe: Option<Universe>,
        options: ContextBuilder,
    ) -> Result<Self, Error> {
        let team = Team::new(communicator, universe);
        let on_node = team.on_node();
        let options = options.for_rank(team.rank(), (Machine::detect().cores() / on_node).max(1));
        let context = team.each("the start", || options.build().map_err(Trouble::other))?;
        Ok(Self { context, on_node, team, one_thread: PhantomData })
    }

    /// This rank's number.
    pub fn rank(&self) -> usize {
        self.team.rank()
    }

    /// How many ranks there are.
    pub fn ranks(&self) -> usize {
        self.team.size()
    }

    /// What this rank computes with.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The tuned distribution for a matrix of order `n` over these ranks, or else a sound one. The
    /// tuning and the settings are those of rank 0.
    pub fn distribution(
        &self,
        routine: Routine,
        precision: Precision,
        n: usize,
    ) -> Result<Distribution, Error> {
        self.choice((routine, precision, n)).map(|(distribution, _)| distribution)
    }
}

/// What `tilework-mpi` needs. It is no part of the public surface.
#[doc(hidden)]
impl World {
    pub fn choice(
        &self,
        problem: (Routine, Precision, usize),
    ) -> Result<(Distribution, Source), Error> {
        let (routine, precision, n) = problem;
        self.team.enter(format_args!("the distribution of {routine} in {precision} at n = {n}"))?;
        let (Distribution { grid, tile_size, .. }, source) =
            self.context.distribution(problem, self.ranks());
        let first =
            self.team.of_all([grid.rows(), grid.cols(), tile_size].map(|number| number as u64))[0];
        let [rows, cols, tile_size] = first.map(|number| number as usize);
        Ok((Distribution::new(Grid::new(rows, cols), tile_size), source))
    }

    pub fn ranks_on_node(&self) -> usize {
        self.on_node
    }

    pub fn add_up(&self, values: &mut [f64]) -> Result<(), Error> {
        self.team.add_up(values)
    }

    /// Waits until every rank has come here, and gives the words of the one that came first with any.
    /// Until then the others' calls fail, for no reason of their own.
    pub fn last_words(&self, own: Option<&str>) -> Result<Option<String>, Error> {
        let mut waits = 0;
        while let Err(error) = self.team.enter("the end") {
            if matches!(error, Error::Left { .. }) {
                return Err(error);
            }
            waits += 1;
        }
        let claims = self.team.of_all([own.map_or(0, |_| waits + 1)]).into_iter().enumerate();
        let first = claims.rev().filter(|(_, claim)| *claim != [0]).max_by_key(|(_, claim)| *claim);
        Ok(first.map(|(rank, _)| self.team.text_of(rank, own.unwrap_or_default())))
    }
}

impl fmt::Debug for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rank {} of {}", self.rank(), self.ranks())
    }
}
