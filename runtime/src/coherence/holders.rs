//! The places that have the current value of one piece of data.

use smallvec::SmallVec;

/// Places by number, in the order in which they got the value.
#[derive(Clone, Default)]
pub(super) struct Holders(SmallVec<[usize; 2]>);

impl Holders {
    pub fn only(place: Option<usize>) -> Self {
        Self(place.into_iter().collect())
    }

    #[inline]
    pub fn contains(&self, place: usize) -> bool {
        self.0.contains(&place)
    }

    pub fn as_slice(&self) -> &[usize] {
        &self.0
    }

    /// Notes a copy to a place that had none.
    pub fn add(&mut self, place: usize) {
        self.0.push(place);
    }

    pub fn evict(&mut self, place: usize) {
        self.0.retain(|holder| *holder != place);
    }

    /// Notes a write at `place`, or the end of all other replicas, and gives those that are stale.
    pub fn keep_only(&mut self, place: Option<usize>) -> impl Iterator<Item = usize> + use<> {
        let before = std::mem::replace(self, Self::only(place));
        before.0.into_iter().filter(move |&holder| Some(holder) != place)
    }
}
