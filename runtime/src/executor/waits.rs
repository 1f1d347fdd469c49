//! Kernels that only wait for their modelled time, so that a few cores can play many.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use tilework_models::platform::{PlatformModel, Setting};

use super::join;
use crate::Description;
use crate::policy::WorkerId;
use crate::summary::Classes;
use crate::sync::duration;

/// A kernel that forks goes so many times from its serial part to its shared one.
const ROUNDS: u32 = 4;
/// A part that is shorter than this is not forked again.
const LEAF: Duration = Duration::from_micros(200);

pub(crate) struct Waits {
    platform: PlatformModel,
    setting: Option<Setting>,
    /// For each worker: a kernel's time, and the part of it that is forked.
    times: Vec<Mutex<Classes<(Duration, f64)>>>,
    nanoseconds: AtomicU64,
}

impl Waits {
    pub fn new(platform: PlatformModel, setting: Option<Setting>, workers: usize) -> Self {
        let times = (0..workers).map(|_| Mutex::default()).collect();
        Self { platform, setting, times, nanoseconds: 0.into() }
    }

    /// The modelled time of the kernels so far.
    pub fn total(&self) -> Duration {
        Duration::from_nanos(self.nanoseconds.load(Relaxed))
    }

    pub(super) fn wait(&self, task: &Description, worker: WorkerId) {
        let predict = || {
            let time = self.platform.timings.predict(task.work(), self.setting);
            time.map(|it| (duration(it.seconds), it.shared)).expect("a platform knows gemm")
        };
        let times = &self.times[worker.0];
        let (time, shared) =
            *times.lock().unwrap_or_else(PoisonError::into_inner).value(task, predict);
        self.nanoseconds.fetch_add(time.as_nanos() as u64, Relaxed);
        if time.mul_f64(shared) < ROUNDS * LEAF {
            return sleep(time);
        }
        for _ in 0..ROUNDS {
            sleep(time.mul_f64(1.0 - shared) / ROUNDS);
            share(time.mul_f64(shared) / ROUNDS);
        }
    }
}

fn share(time: Duration) {
    if time < LEAF {
        return sleep(time);
    }
    join(|| share(time / 2), || share(time / 2));
}

/// The system wakes a thread late, so a thread's next sleep is shorter by what its last was too long.
fn sleep(time: Duration) {
    thread_local!(static EXCESS: Cell<Duration> = const { Cell::new(Duration::ZERO) });
    let (start, excess) = (Instant::now(), EXCESS.get());
    std::thread::sleep(time.saturating_sub(excess));
    EXCESS.set((excess + start.elapsed()).saturating_sub(time).min(LEAF));
}
