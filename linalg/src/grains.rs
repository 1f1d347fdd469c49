//! The granularity of our own recursions and chains.

use tilework_grains::Threshold::Height;
use tilework_grains::{CutOff, Grain, Granularity, Leaf, in_flow};

/// Work that `install-tune` tunes by the methods that users have for theirs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OwnGrain {
    /// The tall products in the panels of LU and QR.
    Panel,
    /// Copies between matrices that are stored by rows and by columns.
    Transposition,
    /// The mixed-precision solve's copy of A, and its norms.
    Conversion,
    /// That solve's residual, and the sizes of its terms.
    Residual,
}

impl OwnGrain {
    /// Every one.
    pub const ALL: [Self; 4] = [Self::Panel, Self::Transposition, Self::Conversion, Self::Residual];
    /// What their names start with, and no user's may.
    pub const PREFIX: &str = "tilework.";

    /// The name in the tuning file.
    pub fn name(self) -> &'static str {
        match self {
            Self::Panel => "tilework.panel",
            Self::Transposition => "tilework.transposition",
            Self::Conversion => "tilework.conversion",
            Self::Residual => "tilework.residual",
        }
    }

    /// The one that has this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|own| own.name() == name)
    }

    /// What it has without tuning.
    pub fn untuned(self) -> Granularity {
        match self {
            // A quarter of a million multiply-adds take longer than handing half of them over.
            Self::Panel => CutOff::new(Height(2), Leaf::Loop).into(),
            // Tasks of 256 × 256 entries, in blocks of 64 × 64.
            Self::Transposition => {
                CutOff::new(Height(10), Leaf::Loop).handing_over(Height(6)).into()
            }
            Self::Conversion | Self::Residual => Granularity::default(),
        }
    }
}

/// A grain for each.
#[derive(Clone, Debug)]
pub struct Grains([Grain; OwnGrain::ALL.len()]);

impl Grains {
    /// With what `tuned` has under each name.
    pub fn new(tuned: impl Fn(&str) -> Option<Granularity>) -> Self {
        let granularity = |own: OwnGrain| {
            let tuned = tuned(own.name()).filter(|tuned| *tuned != Granularity::default());
            tuned.unwrap_or_else(|| own.untuned())
        };
        Self(OwnGrain::ALL.map(|own| in_flow(granularity(own))))
    }

    /// The same, but for one.
    #[must_use]
    pub fn with(mut self, own: OwnGrain, grain: Grain) -> Self {
        self.0[own as usize] = grain;
        self
    }

    #[inline]
    pub(crate) fn of(&self, own: OwnGrain) -> &Grain {
        &self.0[own as usize]
    }
}

impl Default for Grains {
    fn default() -> Self {
        Self::new(|_| None)
    }
}
