//! The grains that a context has tuned since it read the files.

use once_cell::race::OnceBox;
use tilework_models::tuning::TunedGrain;

/// A list that only grows. A lock could be held for ever in a forked child.
#[derive(Debug, Default)]
pub(crate) struct Tuned(OnceBox<(TunedGrain, Tuned)>);

impl Tuned {
    fn all(&self) -> impl Iterator<Item = &(TunedGrain, Self)> {
        std::iter::successors(self.0.get(), |(_, later)| later.0.get())
    }

    pub fn latest(&self, name: &str) -> Option<&TunedGrain> {
        self.all().map(|(grain, _)| grain).filter(|grain| grain.name == name).last()
    }

    pub fn add(&self, grain: TunedGrain) {
        let mut new = Box::new((grain, Self::default()));
        while let Err(back) = self.all().last().map_or(self, |(_, later)| later).0.set(new) {
            new = back;
        }
    }
}
