//! A set of workers that any thread can search by reading one cache line for every 64 of them.

use crossbeam_utils::CachePadded;
use smallvec::SmallVec;

use super::atomic::{AtomicU64, Ordering::SeqCst};

/// Among so few workers, a look at each costs less than keeping a set of them.
pub(crate) const FEW_WORKERS: usize = 4;

const BITS: usize = u64::BITS as usize;

/// Some workers, with a bit for each.
pub(crate) type Mask = SmallVec<[u64; 1]>;

pub(crate) fn mask(workers: usize, contains: impl Fn(usize) -> bool) -> Mask {
    let mut mask = Mask::from_elem(0, workers.div_ceil(BITS));
    (0..workers).filter(|&it| contains(it)).for_each(|it| mask[it / BITS] |= 1 << (it % BITS));
    mask
}

pub(crate) struct WorkerSet {
    /// There are none if it always has everyone.
    words: Vec<CachePadded<AtomicU64>>,
    workers: usize,
}

impl WorkerSet {
    pub fn new(workers: usize) -> Self {
        Self { words: (0..workers.div_ceil(BITS)).map(|_| Default::default()).collect(), workers }
    }

    /// A set of those that are worth a look. If they are few, all always are.
    pub fn of_hints(workers: usize) -> Self {
        if workers > FEW_WORKERS { Self::new(workers) } else { Self { words: Vec::new(), workers } }
    }

    #[inline]
    pub fn insert(&self, worker: usize) {
        if let Some(word) = self.words.get(worker / BITS) {
            word.fetch_or(1 << (worker % BITS), SeqCst);
        }
    }

    /// True for the one call that takes it out.
    #[inline]
    pub fn remove(&self, worker: usize) -> bool {
        let bit = 1 << (worker % BITS);
        self.words.get(worker / BITS).is_some_and(|word| word.fetch_and(!bit, SeqCst) & bit != 0)
    }

    /// Asks `try_one` of each member, or each `among` some, from `first` on and round to it, until it answers.
    #[inline]
    pub fn find<R>(
        &self,
        first: usize,
        among: Option<&Mask>,
        mut try_one: impl FnMut(usize) -> Option<R>,
    ) -> Option<R> {
        let (count, first) =
            (self.workers.div_ceil(BITS), if first < self.workers { first } else { 0 });
        let later = u64::MAX << (first % BITS);
        for step in 0..=count {
            let index = first / BITS + step;
            let index = if index < count { index } else { index - count };
            let part = if step == 0 {
                later
            } else if step == count {
                !later
            } else {
                u64::MAX
            };
            let mut bits = part & among.map_or(u64::MAX, |mask| mask[index]);
            if bits != 0 {
                bits &= self
                    .words
                    .get(index)
                    .map_or_else(|| (1 << self.workers) - 1, |it| it.load(SeqCst));
            }
            while bits != 0 {
                if let found @ Some(_) = try_one(index * BITS + bits.trailing_zeros() as usize) {
                    return found;
                }
                bits &= bits - 1;
            }
        }
        None
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    fn members(set: &WorkerSet, first: usize, among: Option<&Mask>) -> Vec<usize> {
        let mut seen = Vec::new();
        set.find(first, among, |worker| {
            seen.push(worker);
            None::<()>
        });
        seen
    }

    #[test]
    fn a_search_goes_round_from_where_it_is_told() {
        let set = WorkerSet::new(192);
        [0, 63, 64, 70, 100, 191].into_iter().for_each(|worker| set.insert(worker));
        assert!(set.remove(100) && !set.remove(100));
        assert_eq!(members(&set, 70, None), [70, 191, 0, 63, 64]);
        assert_eq!(members(&set, 192, Some(&mask(192, |it| it % 2 == 0))), [0, 64, 70]);
        assert_eq!(members(&WorkerSet::of_hints(3), 1, None), [1, 2, 0]);
    }
}
