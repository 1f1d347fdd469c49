//! A flow's devices: what their drivers and its cores share.
//!
//! The policy's workers are the cores that compute, then the devices. A flow with devices seats
//! every thread of the pool all the same, to help with copies and to run the tasks that no device
//! can, which the policy never sees.

use std::ptr::NonNull;
use std::sync::OnceLock;
use std::thread::Thread;
use std::time::Duration;

use crate::coherence::Directory;
use crate::device::{About, Device, Movable};
use crate::policy::PriorityQueue;
use crate::sync::atomic::{AtomicBool, AtomicU64};
use crate::sync::{Mutex, lock};

/// What [`FlowBuilder::devices`](crate::FlowBuilder::devices) is given.
pub(crate) struct Leased {
    pub devices: Vec<Box<dyn Device>>,
    pub cores: usize,
    pub is_urgent: fn(i64) -> bool,
}

/// Movable data that the flow's graph owns.
#[derive(Clone, Copy)]
pub(crate) struct Value(pub NonNull<dyn Movable>);

// SAFETY: the data is `Send` and `Sync`, and the directory orders its uses.
unsafe impl Send for Value {}

pub(super) struct Devices {
    pub cores: usize,
    pub is_urgent: fn(i64) -> bool,
    pub each: Vec<About>,
    pub drivers: Vec<OnceLock<Thread>>,
    pub directory: Mutex<Directory>,
    values: Mutex<Vec<Option<Value>>>,
    pub host_only: PriorityQueue,
    /// Counts the drivers' moves, so that a core that waits for data need not take the lock.
    pub moves: AtomicU64,
    pub is_finishing: AtomicBool,
}

impl Devices {
    /// How long a thread that waits for a device sleeps between looks. Nothing wakes it when an
    /// operation ends.
    pub const NAP: Duration = Duration::from_micros(50);

    pub fn new(Leased { devices, cores, is_urgent }: &Leased) -> Self {
        let each: Vec<About> = devices.iter().map(|device| device.about()).collect();
        Self {
            cores: *cores,
            is_urgent: *is_urgent,
            drivers: each.iter().map(|_| OnceLock::new()).collect(),
            directory: Directory::new(&each).into(),
            each,
            values: Mutex::default(),
            host_only: PriorityQueue::default(),
            moves: 0.into(),
            is_finishing: false.into(),
        }
    }

    /// # Safety
    /// The value stays where it is until the drivers have ended, and no task has it yet.
    pub unsafe fn register(&self, datum: usize, value: Value) {
        // SAFETY: the caller's promise.
        let data = unsafe { value.0.as_ref() };
        lock(&self.directory).register(datum, data.lines().bytes(), data.is_result());
        let values = &mut *lock(&self.values);
        values.resize(values.len().max(datum + 1), None);
        values[datum] = Some(value);
    }

    pub fn value(&self, datum: usize) -> Value {
        lock(&self.values)[datum].expect("only movable data is copied")
    }

    pub fn wake_drivers(&self) {
        self.drivers.iter().filter_map(OnceLock::get).for_each(Thread::unpark);
    }
}
