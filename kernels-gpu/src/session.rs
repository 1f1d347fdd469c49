//! What a GPU keeps from one flow to the next, because it is slow to make.

use std::collections::HashMap;
use std::sync::Arc;

use tilework_models::Precision;
use tilework_runtime::device::{Buffer, Direction, Name};

use crate::cuda::api::Result;
use crate::cuda::blas::BlasHandle;
use crate::cuda::context::Context;
use crate::cuda::custom::Module;
use crate::cuda::devices::{Driver, Properties};
use crate::cuda::solver::Solver;
use crate::cuda::storage::Pinned;
use crate::cuda::stream::{Event, Stream, Timing};
use crate::memory::Pool;
use crate::routines::STATUS_BYTES;
use crate::transfers::Ring;
use crate::{Kernel, Operation};

/// The streams, by number. Kernels have the first `KERNEL_LANES`, of which the first is urgent.
pub(crate) const URGENT: usize = 0;
pub(crate) const KERNEL_LANES: usize = 4;
pub(crate) const UPLOADS: usize = 4;
pub(crate) const DOWNLOADS: usize = 5;
pub(crate) const FETCHES: usize = 6;
pub(crate) const LANES: usize = 7;

/// How many panels may be in flight.
pub(crate) const STATUSES: usize = 256;

/// The fields are dropped in this order: what uses a stream before it, and the context last.
pub(crate) struct Session {
    pub solver: Solver,
    /// One for each lane of kernels.
    pub blas: Vec<BlasHandle>,
    pub module: Module,
    pub pool: Pool,
    /// The tiles that outlive their flow, in blocks of the pool.
    pub kept: Vec<(Name, Buffer)>,
    pub up: Ring,
    pub down: Ring,
    /// By their timing.
    pub spare_events: [Vec<Event>; 2],
    /// Where the status of each panel in flight arrives.
    pub statuses: Pinned,
    /// How often each kernel has run.
    runs: HashMap<(Precision, Operation), u32>,
    pub streams: Vec<Stream>,
    pub context: Arc<Context>,
}

impl Session {
    pub fn open(driver: Driver, device: &Properties) -> Result<Box<Self>> {
        let context = Arc::new(Context::retain(driver, device)?);
        let _bound = context.borrow_thread()?;
        let [usual, urgent] = context.priorities()?;
        let stream = |lane| Stream::new(&context, if lane == URGENT { urgent } else { usual });
        let streams = (0..LANES).map(stream).collect::<Result<Vec<_>>>()?;
        let blas = streams[..KERNEL_LANES].iter().map(BlasHandle::new).collect::<Result<_>>()?;
        let solver = Solver::new(&streams[URGENT])?;
        let module = Module::load(&context, device.architecture)?;
        Ok(Box::new(Self {
            solver,
            blas,
            module,
            pool: Pool::default(),
            kept: Vec::new(),
            up: Ring::new(&context, Direction::Up)?,
            down: Ring::new(&context, Direction::Down)?,
            spare_events: Default::default(),
            statuses: Pinned::new(&context, STATUSES * STATUS_BYTES)?,
            runs: HashMap::new(),
            streams,
            context: Arc::clone(&context),
        }))
    }

    /// Frees everything, on any thread. Nothing may be queued.
    #[allow(clippy::boxed_local)]
    pub fn close(self: Box<Self>) {
        let context = Arc::clone(&self.context);
        // If the context is lost, so is everything in it, and freeing that does no harm.
        let _bound = context.borrow_thread();
        drop(self);
    }

    /// Frees, for the next flow, every block but those of tiles that one may ask for.
    pub fn reclaim(&mut self) {
        self.kept.retain(|(name, _)| name.is_alive());
        self.pool.reclaim(&self.kept.iter().map(|(_, buffer)| buffer.address).collect());
    }

    /// Starts a flow that may hold `cap` bytes, on any thread.
    pub fn begin(&mut self, cap: Option<usize>) -> Result {
        // A factor may have been dropped since the last flow.
        self.reclaim();
        let _bound = self.context.borrow_thread()?;
        if !self.pool.begin(&self.context, cap)? {
            self.kept.clear();
        }
        Ok(())
    }

    pub fn event(&mut self, timing: Timing) -> Result<Event> {
        self.spare_events[timing as usize]
            .pop()
            .map_or_else(|| Event::new(&self.context, timing), Ok)
    }

    /// Counts a run of a kernel, and gives the number of those before it.
    pub fn count_run(&mut self, kernel: &Kernel) -> u32 {
        /// A program that meets ever new shapes starts afresh at so many.
        const MOST_KERNELS: usize = 1 << 14;
        if self.runs.len() > MOST_KERNELS {
            self.runs.clear();
        }
        let runs = self.runs.entry(kernel.variant()).or_default();
        std::mem::replace(runs, runs.wrapping_add(1))
    }
}
