//! The host's memory, whose bandwidth all the cores share.
//!
//! A kernel's time includes its traffic while the memory keeps up. So a task is delayed only by
//! what earlier ones have asked of the memory and not got yet.

use std::time::Duration;

use tilework_models::platform::HostMemory;

use crate::Description;
use crate::graph::{Mode, Use};
use crate::sync::duration;

pub(super) struct Traffic {
    memory: HostMemory,
    data: Vec<Datum>,
    /// The bytes that have come into the cache. It drops what came first.
    loaded: u64,
    /// When the memory will have served all that has been asked of it.
    free_at: Duration,
}

#[derive(Clone, Copy, Default)]
struct Datum {
    bytes: u64,
    /// It is in the cache until so many bytes have been loaded.
    cached_until: u64,
    is_dirty: bool,
}

impl Traffic {
    pub fn new(memory: HostMemory) -> Self {
        Self { memory, data: Vec::new(), loaded: 0, free_at: Duration::ZERO }
    }

    pub fn register(&mut self, datum: usize, bytes: usize) {
        self.data.resize(self.data.len().max(datum + 1), Datum::default());
        self.data[datum] = Datum { bytes: bytes as u64, ..Datum::default() };
    }

    /// Adds the traffic of a task that starts `now`, and gives the time before which it cannot end.
    pub fn add(&mut self, task: &Description, uses: &[Use], now: Duration) -> Duration {
        let (earliest, mut moved) = (self.free_at.max(now), 0);
        let bytes = uses.iter().filter_map(|it| self.data.get(it.0)).map(|it| it.bytes).sum();
        if is_sparse(task, bytes) {
            return now;
        }
        for &(datum, mode) in uses {
            let Some(datum) = self.data.get_mut(datum) else { continue };
            if datum.cached_until <= self.loaded {
                (datum.cached_until, datum.is_dirty) =
                    (self.loaded + self.memory.cache_bytes, false);
                self.loaded += datum.bytes;
                moved += datum.bytes;
            }
            if mode == Mode::Write && !std::mem::replace(&mut datum.is_dirty, true) {
                moved += datum.bytes;
            }
        }
        self.free_at = earliest + duration(moved as f64 / self.memory.bytes_per_second);
        earliest
    }
}

/// Whether a task touches only a little of its data, as one that swaps rows does.
fn is_sparse(task: &Description, bytes: u64) -> bool {
    let [m, n, k] = task.shape.map(|size| size as f64);
    let entries = m * n + m * k + n * k;
    task.precision.is_some_and(|it| bytes as f64 > 2.0 * entries * it.bytes() as f64)
}
