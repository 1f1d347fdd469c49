//! Whether other work, or a quota, takes the cores away.
//!
//! A thread that reads the clock in a loop sees a gap whenever it is not running, whatever the cause.

use std::thread;
use std::time::{Duration, Instant};

/// An interrupt takes less than this, and another process's turn more.
const GAP: Duration = Duration::from_micros(200);
/// A glance, and then a look that spans a whole period of a container's quota.
const PROBES: [Duration; 2] = [Duration::from_millis(15), Duration::from_millis(100)];
/// The part of its time that a thread may lose on an idle machine.
const MOST_LOST: f64 = 0.15;

/// Whether any of so many threads is kept from running.
pub(super) fn is_busy(threads: usize) -> bool {
    PROBES.into_iter().all(|length| most_lost(threads, length) > MOST_LOST)
}

fn most_lost(threads: usize, length: Duration) -> f64 {
    let start = Instant::now();
    let lost = move || {
        let (mut last, mut lost) = (start, Duration::ZERO);
        while last - start < length {
            let now = Instant::now();
            lost += Some(now - last).filter(|&gap| gap > GAP).unwrap_or_default();
            last = now;
        }
        lost.div_duration_f64(length)
    };
    thread::scope(|scope| {
        // A thread that the system refuses is missing from the calls too.
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, lost).ok();
        let others = Vec::from_iter((1..threads).filter_map(spawn));
        let own = lost();
        others.into_iter().filter_map(|other| other.join().ok()).fold(own, f64::max)
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn more_threads_than_the_machine_has_find_it_busy() {
        assert!(super::is_busy(3 * std::thread::available_parallelism().unwrap().get()));
    }
}
