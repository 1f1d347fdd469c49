//! A flow's devices: what their drivers and its cores share.
//!
//! The policy's workers are the cores that compute, then the devices. Every thread of the pool joins
//! a flow with devices all the same, to help with copies and to run the tasks that no device
//! can, which the policy never sees.

use std::sync::OnceLock;
use std::thread::Thread;
use std::time::Duration;

use crate::coherence::devices::DeviceDirectory;
use crate::device::{About, Device, Name};
use crate::flow::Value;
use crate::policy::PriorityQueue;
use crate::sync::atomic::{AtomicBool, AtomicU64};
use crate::sync::{Mutex, lock};

pub(crate) struct Devices {
    pub cores: usize,
    pub each: Vec<About>,
    pub drivers: Vec<OnceLock<Thread>>,
    pub directory: Mutex<DeviceDirectory>,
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

    /// So many `cores` compute beside them.
    pub fn new(devices: &mut [Box<dyn Device>], cores: usize) -> Self {
        let each: Vec<About> = devices.iter().map(|device| device.about()).collect();
        let mut directory = DeviceDirectory::new(&each);
        for (place, device) in devices.iter_mut().enumerate() {
            directory.inherit(place, device.take_kept());
        }
        Self {
            cores,
            drivers: each.iter().map(|_| OnceLock::new()).collect(),
            directory: directory.into(),
            each,
            values: Mutex::default(),
            host_only: PriorityQueue::default(),
            moves: 0.into(),
            is_finishing: false.into(),
        }
    }

    /// # Safety
    /// The value stays where it is until the drivers have ended, and no task has it yet.
    pub unsafe fn register(&self, datum: usize, value: Value, name: Option<Name>) {
        // SAFETY: the caller's promise.
        let data = unsafe { value.0.as_ref() };
        lock(&self.directory).register(datum, data, name);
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
