//! Indices that are dealt out in runs, as ScaLAPACK deals rows and columns.

/// Every `period`-th run of indices, from run number `place` on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cyclic {
    run: usize,
    period: usize,
    place: usize,
}

impl Cyclic {
    /// Every index.
    pub const ALL: Self = Self { run: 1, period: 1, place: 0 };

    /// # Panics
    /// If runs are empty, or `place` is not below `period`.
    pub fn new(run: usize, period: usize, place: usize) -> Self {
        assert!(run > 0 && place < period, "there is no such share");
        Self { run, period, place }
    }

    /// How many of the first `len` indices it has.
    pub fn count(self, len: usize) -> usize {
        let runs = len / self.run;
        let last = match self.place.cmp(&(runs % self.period)) {
            std::cmp::Ordering::Less => self.run,
            std::cmp::Ordering::Equal => len % self.run,
            std::cmp::Ordering::Greater => 0,
        };
        runs / self.period * self.run + last
    }

    /// The place of an index among those that it has, if it has that one.
    #[inline]
    pub fn local(self, index: usize) -> Option<usize> {
        if self.period == 1 {
            return Some(index);
        }
        let run = index / self.run;
        (run % self.period == self.place).then(|| run / self.period * self.run + index % self.run)
    }

    /// The index that has this place.
    #[inline]
    pub fn global(self, local: usize) -> usize {
        (local / self.run * self.period + self.place) * self.run + local % self.run
    }
}

#[cfg(test)]
mod tests {
    use super::Cyclic;

    #[test]
    fn the_three_views_agree_with_dealing_by_hand() {
        for (run, period, len) in (0..600).map(|k| (1 + k % 4, 1 + k / 4 % 5, k / 20)) {
            for place in 0..period {
                let share = Cyclic::new(run, period, place);
                let dealt = Vec::from_iter((0..len).filter(|i| i / run % period == place));
                assert!((0..share.count(len)).map(|i| share.global(i)).eq(dealt.iter().copied()));
                assert!((0..len).all(|i| share.local(i) == dealt.iter().position(|&it| it == i)));
            }
        }
    }
}
