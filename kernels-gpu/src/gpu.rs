//! One GPU between flows. Flows take turns with it, since two at once would each run half as fast
//! in half the memory.

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use tilework_models::DeviceKind;
use tilework_runtime::device::{About, Device};

use crate::GpuError;
use crate::cuda::libraries::{Driver, Properties};
use crate::device::Lease;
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

impl Drop for LeaseGuard {
    fn drop(&mut self) {
        IS_HOLDING.set(false);
    }
}

/// The GPUs of one flow.
#[derive(Default)]
pub struct Leased {
    /// Each is free for another flow once it is dropped.
    pub devices: Vec<Box<dyn Device>>,
    /// To be kept until they are.
    pub guard: Option<LeaseGuard>,
}

/// Waits for those of `gpus` that have not failed, and starts them if need be.
///
/// # Errors
/// With the number of one that cannot be started. It counts as failed from then on.
pub fn lease(gpus: &[Arc<Gpu>]) -> Result<Leased, (usize, GpuError)> {
    if gpus.is_empty() || is_forked() || IS_HOLDING.replace(true) {
        return Ok(Leased::default());
    }
    let guard = LeaseGuard(PhantomData);
    // Every flow takes them in the same order, so no two wait for each other.
    let mut gpus = gpus.to_vec();
    gpus.sort_by_key(|gpu| gpu.number);
    gpus.dedup_by_key(|gpu| gpu.number);
    let mut leases = Vec::new();
    for gpu in &gpus {
        leases.extend(gpu.take().map_err(|error| (gpu.number, error))?);
    }
    for index in 0..leases.len() {
        let mut lease = leases.remove(index);
        let number = lease.about().number;
        let reachable =
            leases.iter().filter(|other| lease.gpu().peers.contains(&other.about().number));
        let reachable: Vec<&Lease> = reachable.collect();
        lease.meet(&reachable).map_err(|error| (number, error))?;
        leases.insert(index, lease);
    }
    let devices = leases.into_iter().map(|lease| Box::new(lease) as _).collect();
    Ok(Leased { devices, guard: Some(guard) })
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
        let kind = DeviceKind::Gpu(
            all.iter().position(|other| other.name == properties.name).unwrap_or(number),
        );
        Ok(Self {
            driver,
            properties,
            number,
            kind,
            peers,
            most_bytes,
            state: Mutex::default(),
            returned: Condvar::new(),
        })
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
            let mut state = self.turn();
            state.fault = None;
            state.session.take().into_iter().for_each(Session::close);
        }
    }

    /// Ends a lease. After a fault nothing of the session can be trusted.
    pub(crate) fn take_back(&self, session: Option<Box<Session>>, fault: Option<GpuError>) {
        let mut state = self.state();
        (state.is_lent, state.session, state.fault) = (false, session, fault);
        if state.fault.is_some() {
            state.session.take().into_iter().for_each(Session::close);
        }
        self.returned.notify_all();
    }

    fn take(self: &Arc<Self>) -> Result<Option<Lease>, GpuError> {
        let mut state = self.turn();
        if state.fault.is_some() {
            return Ok(None);
        }
        state.is_lent = true;
        let kept = state.session.take();
        drop(state);
        let session =
            kept.map_or_else(|| Session::open(self.driver, &self.properties, self.most_bytes), Ok);
        let session = session.inspect_err(|error| self.take_back(None, Some(error.clone())))?;
        let Self { number, kind, .. } = **self;
        let (capacity, flops_per_second) =
            (session.pool.capacity(), self.properties.flops_per_second);
        let model = self.name().to_owned();
        let about = About { number, model, kind, capacity, peers: Vec::new(), flops_per_second };
        Ok(Some(Lease::new(Arc::clone(self), session, about)))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn turn(&self) -> MutexGuard<'_, State> {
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
