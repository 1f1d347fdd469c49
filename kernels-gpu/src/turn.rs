//! One GPU between flows. All the flows of a process take turns with it, since two at once would
//! each run half as fast in half the memory.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use tilework_runtime::device::About;

use crate::cuda::context::Context;
use crate::session::Session;
use crate::{Gpu, GpuError};

/// What every context of the process shares of one GPU.
#[derive(Default)]
pub(crate) struct Shared {
    state: Mutex<State>,
    returned: Condvar,
}

#[derive(Default)]
pub(crate) struct State {
    /// How many `Gpu`s stand for it. The last one closes the session.
    pub users: usize,
    is_lent: bool,
    session: Option<Box<Session>>,
    pub fault: Option<GpuError>,
    /// That of its self-test.
    pub outcome: Option<Result<(), GpuError>>,
}

/// How many GPUs have a session. Every plan asks, also in a forked child, so it takes no lock.
static STARTED: AtomicUsize = AtomicUsize::new(0);

impl Shared {
    pub fn of(number: usize) -> &'static Self {
        static ALL: Mutex<BTreeMap<usize, &Shared>> = Mutex::new(BTreeMap::new());
        let mut all = ALL.lock().unwrap_or_else(PoisonError::into_inner);
        all.entry(number).or_insert_with(|| Box::leak(Box::default()))
    }

    pub fn is_any_started() -> bool {
        STARTED.load(Relaxed) > 0
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn when_free(&self) -> MutexGuard<'_, State> {
        let waited = self.returned.wait_while(self.state(), |state| state.is_lent);
        waited.unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    pub fn close(&mut self) {
        if let Some(session) = self.session.take() {
            STARTED.fetch_sub(1, Relaxed);
            session.close();
        }
    }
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

/// Frees all that a GPU holds, unless this thread has it.
pub(crate) fn close(gpu: &Gpu) -> Option<MutexGuard<'_, State>> {
    let mut state = (!IS_HOLDING.get()).then(|| gpu.shared.when_free())?;
    state.close();
    Some(state)
}

/// The same. One that has failed gets another try, unless CUDA repeats its error
/// at every call, as it does after a bad address.
pub(crate) fn release(gpu: &Gpu) {
    let Some(mut state) = close(gpu) else { return };
    let answer = || {
        let context = Context::retain(gpu.driver, &gpu.properties)?;
        context.borrow_thread().and_then(|_bound| context.free_bytes())
    };
    state.fault = state.fault.take().filter(|_| answer().is_err()).map(|fault| match fault {
        GpuError::Call { function, status } => GpuError::Lost { function, status },
        other => other,
    });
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
    /// Waits for a GPU, and starts it if need be. Nothing, if it has failed or is not known to
    /// compute right.
    pub fn take(gpu: &Arc<Gpu>) -> Result<Option<Self>, GpuError> {
        let mut state = gpu.shared.when_free();
        if state.fault.is_some() || !(gpu.is_under_test || state.outcome == Some(Ok(()))) {
            return Ok(None);
        }
        state.is_lent = true;
        let mut turn = Self { gpu: Arc::clone(gpu), session: state.session.take(), fault: None };
        drop(state);
        match turn.start() {
            Ok(()) => Ok(Some(turn)),
            // Another library may hold the memory only for now.
            Err(GpuError::Call { status, .. })
                if turn.session.is_none()
                    && (status.ends_with("OUT_OF_MEMORY") || status.ends_with("ALLOC_FAILED")) =>
            {
                Err(GpuError::Full)
            }
            Err(error) => Err(turn.fault.insert(error).clone()),
        }
    }

    pub fn about(&self, peers: Vec<usize>) -> About {
        let (Gpu { number, kind, .. }, properties) = (&*self.gpu, &self.gpu.properties);
        let (model, flops_per_second) = (properties.name.clone(), properties.flops_per_second);
        About {
            number: *number,
            model,
            kind: *kind,
            capacity: self.pool.capacity(),
            peers,
            flops_per_second,
        }
    }

    fn start(&mut self) -> Result<(), GpuError> {
        if self.session.is_none() {
            self.session = Some(Session::open(self.gpu.driver, &self.gpu.properties)?);
            STARTED.fetch_add(1, Relaxed);
        }
        let cap = self.gpu.most_bytes;
        self.begin(cap)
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
        let mut state = self.gpu.shared.state();
        (state.is_lent, state.session, state.fault) =
            (false, self.session.take(), self.fault.take());
        if state.fault.is_some() {
            state.close();
        }
        self.gpu.shared.returned.notify_all();
    }
}
