//! The block-cyclic distribution of ScaLAPACK, along one dimension.

/// Every `period`-th block of indices, from block number `place` on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cyclic {
    block: usize,
    period: usize,
    place: usize,
}

impl Cyclic {
    /// Every index.
    pub const ALL: Self = Self { block: 1, period: 1, place: 0 };

    /// # Panics
    /// If blocks are empty, or `place` is not below `period`.
    pub fn new(block: usize, period: usize, place: usize) -> Self {
        assert!(block > 0 && place < period, "there is no such share");
        Self { block, period, place }
    }

    /// How many of the first `len` indices it has.
    pub fn count(self, len: usize) -> usize {
        let blocks = len / self.block;
        let last = match self.place.cmp(&(blocks % self.period)) {
            std::cmp::Ordering::Less => self.block,
            std::cmp::Ordering::Equal => len % self.block,
            std::cmp::Ordering::Greater => 0,
        };
        blocks / self.period * self.block + last
    }

    /// The place of an index among those that it has, if it has that one.
    #[inline]
    pub fn local(self, index: usize) -> Option<usize> {
        if self.period == 1 {
            return Some(index);
        }
        let block = index / self.block;
        (block % self.period == self.place)
            .then(|| block / self.period * self.block + index % self.block)
    }

    /// The index that has this place.
    #[inline]
    pub fn global(self, local: usize) -> usize {
        (local / self.block * self.period + self.place) * self.block + local % self.block
    }
}

#[cfg(test)]
mod tests {
    use super::Cyclic;

    #[test]
    fn the_three_views_agree_with_dealing_by_hand() {
        for (block, period, len) in (0..600).map(|k| (1 + k % 4, 1 + k / 4 % 5, k / 20)) {
            for place in 0..period {
                let share = Cyclic::new(block, period, place);
                let dealt = Vec::from_iter((0..len).filter(|i| i / block % period == place));
                assert!((0..share.count(len)).map(|i| share.global(i)).eq(dealt.iter().copied()));
                assert!((0..len).all(|i| share.local(i) == dealt.iter().position(|&it| it == i)));
            }
        }
    }
}
