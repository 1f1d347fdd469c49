//! One GPU between flows. Flows take turns with it, since two at once would each run half as fast
//! in half the memory.

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use tilework_models::DeviceKind;
use tilework_runtime::device::About;

use crate::GpuError;
use crate::cuda::libraries::{Driver, Properties};
use crate::fork::is_forked;
use crate::session::Session;

/// One CUDA device.
pub struct Gpu {
    pub(crate) driver: Driver,
    pub(crate) properties: Properties,
    number: usize,
    kind: DeviceKind,
    /// The numbers of those whose memory it can reach.
    peers: Vec<usize>,
    most_bytes: Option<usize>,
    state: Mutex<State>,
    returned: Condvar,
}

#[derive(Default)]
struct State {
    is_lent: bool,
    session: Option<Box<Session>>,
    fault: Option<GpuError>,
}

thread_local! {
    static IS_HOLDING: Cell<bool> = const { Cell::new(false) };
}

/// Marks the thread of a flow that has GPUs. A flow inside that one gets none, since it would wait
/// for them for ever.
pub struct LeaseGuard(PhantomData<*const ()>);

impl LeaseGuard {
    /// Nothing, if the thread is marked already.
    pub(crate) fn new() -> Option<Self> {
        (!IS_HOLDING.replace(true)).then(|| Self(PhantomData))
    }
}

impl Drop for LeaseGuard {
    fn drop(&mut self) {
        IS_HOLDING.set(false);
    }
}

/// A flow's turn with a GPU, which ends when this is dropped.
pub(crate) struct Turn {
    pub gpu: Arc<Gpu>,
    /// Absent only if it cannot be opened.
    session: Option<Box<Session>>,
    /// After this, nothing of the session can be trusted.
    pub fault: Option<GpuError>,
}

impl Turn {
    /// Waits for a GPU, unless it has failed, and starts it if need be.
    pub fn take(gpu: &Arc<Gpu>) -> Result<Option<Self>, GpuError> {
        let mut state = gpu.when_free();
        if state.fault.is_some() {
            return Ok(None);
        }
        state.is_lent = true;
        let mut turn = Self { gpu: Arc::clone(gpu), session: state.session.take(), fault: None };
        drop(state);
        if turn.session.is_none() {
            let session = Session::open(gpu.driver, &gpu.properties, gpu.most_bytes);
            turn.session = Some(session.inspect_err(|error| turn.fault = Some(error.clone()))?);
        }
        // A factor may have been dropped since the last flow.
        turn.reclaim();
        Ok(Some(turn))
    }

    pub fn about(&self, peers: Vec<usize>) -> About {
        let Gpu { number, kind, properties: Properties { flops_per_second, .. }, .. } = *self.gpu;
        let (model, capacity) = (self.gpu.name().to_owned(), self.pool.capacity());
        About { number, model, kind, capacity, peers, flops_per_second }
    }
}

impl Deref for Turn {
    type Target = Session;

    fn deref(&self) -> &Session {
        self.session.as_ref().expect("it has been opened")
    }
}

impl DerefMut for Turn {
    fn deref_mut(&mut self) -> &mut Session {
        self.session.as_mut().expect("it has been opened")
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.session.iter_mut().for_each(|session| session.reclaim());
        let mut state = self.gpu.state();
        *state = State { is_lent: false, session: self.session.take(), fault: self.fault.take() };
        if state.fault.is_some() {
            state.session.take().into_iter().for_each(Session::close);
        }
        self.gpu.returned.notify_all();
    }
}

/// Its operations a second in single precision, by its clock and its cores.
pub fn nominal_rate(gpu: &Gpu) -> f64 {
    gpu.properties.flops_per_second[0]
}

impl Gpu {
    pub(crate) fn new(
        driver: Driver,
        all: &[Properties],
        number: usize,
        most_bytes: Option<usize>,
    ) -> Result<Self, GpuError> {
        let (properties, mut peers) = (all[number].clone(), Vec::new());
        for other in (0..all.len()).filter(|&other| other != number) {
            peers.extend(driver.can_access(&properties, &all[other])?.then_some(other));
        }
        let first_alike = all.iter().position(|other| other.name == properties.name);
        let kind = DeviceKind::Gpu(first_alike.unwrap_or(number));
        let (state, returned) = Default::default();
        Ok(Self { driver, properties, number, kind, peers, most_bytes, state, returned })
    }

    /// Its number, as the driver counts.
    pub fn number(&self) -> usize {
        self.number
    }

    /// Its model.
    pub fn name(&self) -> &str {
        &self.properties.name
    }

    /// The size of its memory.
    pub fn bytes(&self) -> usize {
        self.properties.bytes
    }

    /// Its compute capability, as in `sm_90`.
    pub fn architecture(&self) -> u32 {
        self.properties.architecture.unsigned_abs()
    }

    /// The numbers of the GPUs that it copies from directly.
    pub fn peers(&self) -> &[usize] {
        &self.peers
    }

    /// Why it is no longer used, if it has failed.
    pub fn fault(&self) -> Option<GpuError> {
        if is_forked() { Some(GpuError::Forked) } else { self.state().fault.clone() }
    }

    pub(crate) fn release(&self) {
        if !IS_HOLDING.get() {
            let mut state = self.when_free();
            state.fault = None;
            state.session.take().into_iter().for_each(Session::close);
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn when_free(&self) -> MutexGuard<'_, State> {
        self.returned
            .wait_while(self.state(), |state| state.is_lent)
            .unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        let session = self.state.get_mut().unwrap_or_else(PoisonError::into_inner).session.take();
        if is_forked() {
            std::mem::forget(session)
        } else {
            session.into_iter().for_each(Session::close)
        }
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GPU {} ({})", self.number, self.name())
    }
}
