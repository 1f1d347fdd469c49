//! Keeping factors on GPUs for a caller that has only their arrays between calls.

use once_cell::race::OnceBox;
use tilework_runtime::device::Residence;

use super::Factors;
use crate::Engine;

/// Stands for one value of a matrix of factors, whose tiles stay on GPUs while this lasts.
#[derive(Debug, Default)]
pub struct Kept(OnceBox<(usize, Residence)>);

impl Kept {
    /// What names the tiles that `engine` cuts, unless others were cut first.
    pub(super) fn residence(&self, engine: &Engine, first: &Residence) -> Residence {
        let (tile_size, kept) = self.0.get_or_init(|| (engine.tile_size, first.clone()).into());
        if *tile_size == engine.tile_size { kept } else { first }.clone()
    }
}

impl<T> Factors<'_, T> {
    /// What keeps them there, if they were made on GPUs.
    pub fn kept(&self) -> Option<Kept> {
        let kept = Kept::default();
        self.residence.map(|both| kept.residence(self.engine, &both[0])).map(|_| kept)
    }
}
