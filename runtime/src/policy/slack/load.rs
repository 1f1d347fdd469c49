//! Seconds of work, summed by how urgent they are.

const LEVELS: usize = 256;

/// A Fenwick tree over levels of urgency, the most urgent first.
#[derive(Clone)]
pub(super) struct Load {
    /// The flow's longest path.
    longest: f64,
    sums: [f64; LEVELS],
}

impl Load {
    pub fn new(longest: f64) -> Self {
        Self { longest, sums: [0.0; LEVELS] }
    }

    /// Counts from 1. Levels are finer among short paths, since a factorisation's steps shrink.
    fn level(&self, after: f64) -> usize {
        LEVELS - (((after / self.longest).sqrt() * LEVELS as f64) as usize).min(LEVELS - 1)
    }

    /// Adds the work of a task that has this path after it.
    pub fn add(&mut self, after: f64, seconds: f64) {
        let mut level = self.level(after);
        while level <= LEVELS {
            self.sums[level - 1] += seconds;
            level += level & level.wrapping_neg();
        }
    }

    /// The work that is about as urgent as such a task, or more so.
    pub fn ahead_of(&self, after: f64) -> f64 {
        let (mut level, mut sum) = (self.level(after), 0.0);
        while level > 0 {
            sum += self.sums[level - 1];
            level &= level - 1;
        }
        sum
    }

    pub fn total(&self) -> f64 {
        self.sums[LEVELS - 1]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_work_with_as_long_a_path_is_ahead() {
        let mut load = Load::new(100.0);
        for (after, seconds) in [(100.0, 1.0), (40.0, 2.0), (40.0, 4.0), (0.5, 8.0), (0.0, 16.0)] {
            load.add(after, seconds);
        }
        load.add(40.0, -2.0);
        let ahead = [100.0, 45.0, 40.0, 0.3, 0.0].map(|after| load.ahead_of(after));
        assert_eq!((ahead, load.total()), ([1.0, 1.0, 5.0, 13.0, 29.0], 29.0));
    }
}
