//! A task on a simulated core. It goes faster while idle cores take its forks.

use std::time::Duration;

use tilework_models::platform::speed_up;

use crate::sync::duration;

#[derive(Clone, Copy, Default)]
pub(super) struct Running {
    pub start: Duration,
    /// When its work is done, if its help stays as it is.
    done: Duration,
    /// When the memory lets it end.
    earliest: Duration,
    /// The part of its work that it forks.
    shared: f64,
    speed: f64,
}

impl Running {
    pub fn new(start: Duration, (work, shared): (Duration, f64), earliest: Duration) -> Self {
        Self { start, done: start + work, earliest, shared, speed: 1.0 }
    }

    pub fn end(&self) -> Duration {
        self.done.max(self.earliest)
    }

    pub fn forks(&self) -> bool {
        self.shared > 0.0
    }

    /// Gives it so many helpers from `now` on, and tells whether that moves its end.
    pub fn help(&mut self, helpers: f64, now: Duration) -> bool {
        let (from, end, speed) = (now.max(self.start), self.end(), speed_up(self.shared, helpers));
        if speed != self.speed && from < self.done {
            self.done = from + duration((self.done - from).as_secs_f64() * self.speed / speed);
            self.speed = speed;
        }
        self.end() != end
    }
}
