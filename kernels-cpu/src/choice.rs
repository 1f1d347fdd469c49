//! The kernel sets, and which of them can run here.

use std::fmt;
use std::str::FromStr;

use tilework_dense::{Scalar, c32, c64};

use crate::kernels::Kernels;
#[cfg(feature = "openblas")]
use crate::openblas::OpenBlas;
use crate::streaming::{Stores, streaming_pays};
use crate::vector::set::Vectorised;
use crate::vector::simd::portable::Portable;

/// A set's kernels in each precision.
#[derive(Clone, Copy)]
struct Set {
    f32: &'static dyn Kernels<f32>,
    f64: &'static dyn Kernels<f64>,
    c32: &'static dyn Kernels<c32>,
    c64: &'static dyn Kernels<c64>,
}

impl Set {
    /// The values have no size, so leaking them allocates nothing.
    fn new(
        single: impl Kernels<f32> + Kernels<c32> + 'static,
        double: impl Kernels<f64> + Kernels<c64> + 'static,
    ) -> Option<Self> {
        let (single, double) = (&*Box::leak(Box::new(single)), &*Box::leak(Box::new(double)));
        Some(Self { f32: single, f64: double, c32: single, c64: double })
    }
}

/// A set's name, what it needs, and the set if that is here.
type Entry = (&'static str, &'static str, fn(Stores) -> Option<Set>);

/// Opens the set of one of x86-64's instruction sets.
macro_rules! x86 {
    ($module:ident::$simd:ident) => {
        |_stores| {
            #[cfg(target_arch = "x86_64")]
            {
                use crate::vector::simd::$module::$simd;
                let (single, double) = ($simd::<f32>::detect()?, $simd::<f64>::detect()?);
                if _stores == Stores::Streamed {
                    return Set::new(Vectorised::<_, true>(single), Vectorised::<_, true>(double));
                }
                Set::new(Vectorised::<_>(single), Vectorised::<_>(double))
            }
            #[cfg(not(target_arch = "x86_64"))]
            None
        }
    };
}

const SINGLE: Vectorised<Portable<f32>> = Vectorised(Portable::NEW);
const DOUBLE: Vectorised<Portable<f64>> = Vectorised(Portable::NEW);

/// The fastest first. The third runs everywhere, so the last is used only by name.
const SETS: [Entry; 4] = [
    ("avx512", "a processor with AVX-512", x86!(avx512::Avx512)),
    ("avx2", "a processor with AVX2 and FMA", x86!(avx2::Avx2)),
    ("portable", "nothing", |_| Set::new(SINGLE, DOUBLE)),
    ("openblas", "a build with the feature `openblas`", |_| {
        #[cfg(feature = "openblas")]
        return Set::new(OpenBlas(SINGLE), OpenBlas(DOUBLE));
        #[cfg(not(feature = "openblas"))]
        None
    }),
];

/// Further names, which are taken but not listed.
const ALIASES: [Entry; 1] = [("faer", "nothing", |_| Set::new(SINGLE, DOUBLE))];

/// A kernel set that can run here: `avx512`, `avx2`, `portable` or `openblas`. Parse one from its name.
#[derive(Clone, Copy)]
pub struct KernelChoice {
    name: &'static str,
    set: Set,
}

/// A name that gives no kernel set.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum KernelChoiceError {
    /// There is no such set.
    #[error("unknown kernel set `{0}`; the choices are {names}", names = SETS.map(|set| set.0).join(", "))]
    Unknown(String),
    /// The set cannot run here.
    #[error("the kernel set `{name}` needs {needs}")]
    Unavailable {
        /// The set.
        name: &'static str,
        /// What is missing.
        needs: &'static str,
    },
}

impl KernelChoice {
    /// The fastest set.
    pub fn best() -> Self {
        SETS.iter().find_map(|entry| Self::open(entry).ok()).expect("one set runs everywhere")
    }

    /// Every set that can run here, the fastest first.
    pub fn available() -> Vec<Self> {
        SETS.iter().filter_map(|entry| Self::open(entry).ok()).collect()
    }

    /// The same set, with the same results, for packed forms that other cores will read.
    #[must_use]
    pub fn for_several_cores(self) -> Self {
        if streaming_pays() { self.streaming() } else { self }
    }

    /// What [`Self::for_several_cores`] gives on the processors that gain by it.
    #[must_use]
    pub fn streaming(self) -> Self {
        let entry = SETS.iter().find(|entry| entry.0 == self.name);
        Self { set: entry.and_then(|entry| entry.2(Stores::Streamed)).unwrap_or(self.set), ..self }
    }

    /// The set's name.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Its kernels for `T`.
    #[inline]
    pub fn kernels<T: HasKernels>(&self) -> &'static dyn Kernels<T> {
        T::select(self)
    }

    fn open(&(name, needs, set): &Entry) -> Result<Self, KernelChoiceError> {
        set(Stores::Cached)
            .map(|set| Self { name, set })
            .ok_or(KernelChoiceError::Unavailable { name, needs })
    }
}

impl FromStr for KernelChoice {
    type Err = KernelChoiceError;

    fn from_str(text: &str) -> Result<Self, KernelChoiceError> {
        let entry =
            SETS.iter().chain(&ALIASES).find(|entry| entry.0.eq_ignore_ascii_case(text.trim()));
        Self::open(entry.ok_or_else(|| KernelChoiceError::Unknown(text.to_owned()))?)
    }
}

impl fmt::Debug for KernelChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// The scalars that have kernels, which is all four.
pub trait HasKernels: Scalar {
    /// Those of this set.
    fn select(choice: &KernelChoice) -> &'static dyn Kernels<Self>;
}

macro_rules! has_kernels {
    ($($scalar:ident)+) => {$(
        impl HasKernels for $scalar {
            #[inline]
            fn select(choice: &KernelChoice) -> &'static dyn Kernels<Self> {
                choice.set.$scalar
            }
        }
    )+};
}
has_kernels!(f32 f64 c32 c64);
