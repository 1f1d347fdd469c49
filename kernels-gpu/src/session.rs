//! What a GPU keeps from one flow to the next, because it is slow to make.

use std::collections::HashSet;
use std::sync::Arc;

use tilework_models::Precision;
use tilework_runtime::device::{Buffer, Name};

use crate::Operation;
use crate::cuda::api::Result;
use crate::cuda::blas::BlasHandle;
use crate::cuda::context::Context;
use crate::cuda::custom::Module;
use crate::cuda::libraries::{Driver, Properties};
use crate::cuda::solver::Solver;
use crate::cuda::storage::Pinned;
use crate::cuda::stream::{Event, Stream};
use crate::memory::Pool;
use crate::transfers::Ring;

/// The streams, by number. Kernels have the first `KERNEL_LANES`, of which the first is urgent.
pub(crate) const URGENT: usize = 0;
pub(crate) const KERNEL_LANES: usize = 4;
pub(crate) const UPLOADS: usize = 4;
pub(crate) const DOWNLOADS: usize = 5;
pub(crate) const FETCHES: usize = 6;
pub(crate) const LANES: usize = 7;

/// Of the memory that is free when a GPU is started, the pool may take this part. The rest is for
/// the libraries' own needs, and for the GPU's other users.
const SHARE: f64 = 0.85;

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
    pub spare_events: Vec<Event>,
    pub spare_statuses: Vec<Pinned>,
    /// What has run before, and so is loaded.
    pub warm: HashSet<(Precision, Operation)>,
    pub streams: Vec<Stream>,
    pub context: Arc<Context>,
}

impl Session {
    pub fn open(
        driver: Driver,
        device: &Properties,
        most_bytes: Option<usize>,
    ) -> Result<Box<Self>> {
        let context = Arc::new(Context::retain(driver, device)?);
        let _bound = context.borrow_thread()?;
        let [usual, urgent] = context.priorities()?;
        let stream = |lane| Stream::new(&context, if lane == URGENT { urgent } else { usual });
        let streams = (0..LANES).map(stream).collect::<Result<Vec<_>>>()?;
        let blas = streams[..KERNEL_LANES].iter().map(BlasHandle::new).collect::<Result<_>>()?;
        let solver = Solver::new(&streams[URGENT])?;
        let module = Module::load(&context, device.architecture)?;
        let room = (SHARE * context.free_bytes()? as f64) as usize;
        Ok(Box::new(Self {
            solver,
            blas,
            module,
            pool: Pool::new(most_bytes.unwrap_or(room).min(room)),
            kept: Vec::new(),
            up: Ring::default(),
            down: Ring::default(),
            spare_events: Vec::new(),
            spare_statuses: Vec::new(),
            warm: HashSet::new(),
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

    pub fn status(&mut self, bytes: usize) -> Result<Pinned> {
        self.spare_statuses.pop().map_or_else(|| Pinned::new(&self.context, bytes), Ok)
    }

    pub fn event(&mut self) -> Result<Event> {
        self.spare_events.pop().map_or_else(|| Event::new(&self.context), Ok)
    }
}
