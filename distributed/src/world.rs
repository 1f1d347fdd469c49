//! The ranks that work together, each with its cores and GPUs.

use std::fmt;
use std::fs::File;
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Read};
use std::path::Path;

use mpi::Threading;
use mpi::environment::{is_finalized, threading_support};
use mpi::traits::Communicator;
use tilework::cluster::{Distribution, Grid};
use tilework::internal::{self, Machine};
use tilework::tuning::Source;
use tilework::{Context, ContextBuilder, Precision, Routine};
use tilework_dense::Cyclic;
use tilework_models::{first_tile, square_order};

use crate::Error;
use crate::team::{RankError, Team};

/// The ranks that share matrices, and this rank's [`Context`].
///
/// It calls MPI only during your calls to it: on their thread, and on one more if MPI's thread level allows.
///
/// Dropping it is collective too: a rank that returns early
/// or panics waits there, and the others get [`Error::Left`] from their next call. After
/// a panic it waits ten seconds at most, and then ends the process.
pub struct World {
    context: Context,
    on_node: usize,
    pub(crate) team: Team,
}

impl World {
    /// All the ranks of the job. Unless you have started MPI, it does, and the last world ends it.
    pub fn start() -> Result<Self, Error> {
        Self::start_with(Context::builder())
    }

    /// The same, with each rank's own options. Unless they say otherwise, the ranks of a node divide
    /// its cores. Those that see and name the same GPUs divide these too.
    pub fn start_with(options: ContextBuilder) -> Result<Self, Error> {
        if is_finalized() {
            let cause = "MPI has ended, and cannot start again".into();
            return Err(Error::Argument { name: "world", cause });
        }
        Self::new(Team::of_job()?, options)
    }

    /// The ranks of a communicator of yours, which it copies.
    pub fn on(communicator: &impl Communicator, options: ContextBuilder) -> Result<Self, Error> {
        Self::new(Team::on(communicator)?, options)
    }

    fn new(team: Team, options: ContextBuilder) -> Result<Self, Error> {
        let (on_node, gpu_share) = team.on_node(internal::gpu_settings(options.clone()));
        // At that level the program has promised MPI to have one thread.
        let is_single = threading_support() == Threading::Single;
        let cores = if is_single { 1 } else { (Machine::detect().cores() / on_node).max(1) };
        let options = internal::for_rank(options, team.rank(), cores);
        let options = internal::sharing_gpus(options, gpu_share);
        let context = team.each("the start", || options.build().map_err(RankError::other))?;
        Ok(Self { context, on_node, team })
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
        self.distribution_for_shape(routine, precision, [n, n])
    }

    /// The same for a matrix of any shape. A tall one gets a grid of one column, so that every rank
    /// works on every panel.
    pub fn distribution_for_shape(
        &self,
        routine: Routine,
        precision: Precision,
        shape: [usize; 2],
    ) -> Result<Distribution, Error> {
        self.choice((routine, precision, shape)).map(|(distribution, _)| distribution)
    }

    /// What this rank's tuning and settings give.
    fn own_choice(
        &self,
        (routine, precision, [rows, cols]): (Routine, Precision, [usize; 2]),
    ) -> (Distribution, Source) {
        /// Smaller squares have narrow tiles to share their columns evenly, which one column of ranks need not.
        const LEAST_ORDER: usize = 4000;
        let square =
            |n| internal::distribution(&self.context, (routine, precision, n), self.ranks());
        if rows / self.ranks() / 4 < cols.max(1) {
            return square(square_order([rows, cols]));
        }
        let (Distribution { tile_size, .. }, source) = square(cols.max(LEAST_ORDER));
        let grid = Grid::new(self.ranks(), 1);
        if source == Source::Override {
            return (Distribution::new(grid, tile_size), source);
        }
        // A panel's time grows with the square of its width, so they are of one width.
        let even = cols.div_ceil(cols.div_ceil(tile_size).max(1)).max(96).next_multiple_of(24);
        (Distribution::new(grid, even.min(tile_size)), Source::Default)
    }
}

/// What `tilework-mpi` needs. It is no part of the public surface.
#[doc(hidden)]
impl World {
    /// Refuses a distribution that the ranks do not share, or that does not suit them.
    pub fn check(&self, distribution: Distribution) -> Result<(), Error> {
        self.team.enter(distribution)?;
        let most = Distribution::MAX_TILE_SIZE;
        let (Distribution { grid, tile_size, .. }, ranks) = (distribution, self.ranks());
        if grid.ranks() != ranks {
            let cause = format!("{grid} has {} ranks, and there are {ranks}", grid.ranks());
            return Err(Error::Argument { name: "grid", cause });
        } else if !(1..=most).contains(&tile_size) {
            let cause = format!("it is {tile_size}, and must be from 1 to {most}");
            return Err(Error::Argument { name: "tile size", cause });
        }
        Ok(())
    }

    /// This rank's rows and columns, in a distribution that has been checked.
    pub fn share(&self, Distribution { grid, tile_size, .. }: Distribution) -> [Cyclic; 2] {
        let [row, col] = first_tile(grid, self.rank());
        [Cyclic::new(tile_size, grid.rows(), row), Cyclic::new(tile_size, grid.cols(), col)]
    }

    pub fn choice(
        &self,
        problem: (Routine, Precision, [usize; 2]),
    ) -> Result<(Distribution, Source), Error> {
        let (routine, precision, [m, n]) = problem;
        self.team
            .enter(format_args!("the distribution of {routine} in {precision} at {m} × {n}"))?;
        let (Distribution { grid, tile_size, .. }, source) = self.own_choice(problem);
        let first =
            self.team.of_all([grid.rows(), grid.cols(), tile_size].map(|number| number as u64))[0];
        let [rows, cols, tile_size] = first.map(|number| number as usize);
        Ok((Distribution::new(Grid::new(rows, cols), tile_size), source))
    }

    /// Makes sure that every rank has come to this call.
    pub fn meet(&self, call: &str) -> Result<(), Error> {
        self.team.enter(call)
    }

    /// Makes sure that every rank can read the file by itself, and finds the same bytes in it.
    pub fn check_file(&self, path: &Path) -> Result<(), Error> {
        let refusal =
            |cause: &dyn fmt::Display| RankError::Other(format!("{}: {cause}", path.display()));
        let (len, hash) = self.team.each("a file", || match path.metadata() {
            Ok(file) if file.is_file() => {
                Ok((file.len(), hash(path).map_err(|error| refusal(&error))?))
            }
            Ok(_) => Err(refusal(&"every rank reads it, so it cannot be a pipe or a folder")),
            Err(error) => Err(refusal(&error)),
        })?;
        let name = path.file_name().unwrap_or_default().display();
        self.team.enter(format_args!("{name} with {len} bytes and the hash {hash:016x}"))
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

fn hash(path: &Path) -> io::Result<u64> {
    const BLOCK: u64 = 1 << 20;
    let (file, mut hasher, mut block) = (File::open(path)?, DefaultHasher::new(), Vec::new());
    while (&file).take(BLOCK).read_to_end(&mut block)? > 0 {
        hasher.write(&block);
        block.clear();
    }
    Ok(hasher.finish())
}

impl fmt::Debug for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rank {} of {}", self.rank(), self.ranks())
    }
}
