//! The kernel sets, and which of them can run here.

use std::fmt;
use std::str::FromStr;

use once_cell::race::OnceBox;
use tilework_dense::{Scalar, c32, c64};

use crate::kernels::Kernels;
#[cfg(feature = "openblas")]
use crate::openblas::OpenBlas;
use crate::parameters::Parameters;
use crate::secular::SecularKernels;
use crate::streaming::Stores;
use crate::vector::set::Vectorised;
use crate::vector::simd::Simd;
use crate::vector::simd::portable::Portable;

/// A set's kernels in each precision.
#[derive(Clone, Copy)]
struct Set {
    f32: &'static dyn Kernels<f32>,
    f64: &'static dyn Kernels<f64>,
    c32: &'static dyn Kernels<c32>,
    c64: &'static dyn Kernels<c64>,
    secular: &'static dyn SecularKernels,
}

/// The kernels for real and complex numbers of one size.
trait Pair<R: Scalar, C: Scalar>: Kernels<R> + Kernels<C> {}
impl<R: Scalar, C: Scalar, K: Kernels<R> + Kernels<C>> Pair<R, C> for K {}

/// What a [`Set`] points to. If two threads make one at once, the loser's is dropped.
struct Parts {
    single: Box<dyn Pair<f32, c32>>,
    double: Box<dyn Pair<f64, c64>>,
    secular: Box<dyn SecularKernels>,
}

impl Parts {
    fn new(
        single: impl Pair<f32, c32> + 'static,
        double: impl Pair<f64, c64> + 'static,
        secular: impl SecularKernels + 'static,
    ) -> Option<Self> {
        Some(Self {
            single: Box::new(single),
            double: Box::new(double),
            secular: Box::new(secular),
        })
    }

    fn set(&'static self) -> Set {
        let (single, double) = (&*self.single, &*self.double);
        Set { f32: single, f64: double, c32: single, c64: double, secular: &*self.secular }
    }
}

/// A set's name, what it needs, and the set if that is here.
type Entry = (&'static str, &'static str, fn(Parameters) -> Option<Parts>);

/// Opens the set of an instruction set, which only one architecture has.
macro_rules! simd {
    ($architecture:literal, $module:ident::$simd:ident) => {
        |_parameters| {
            #[cfg(target_arch = $architecture)]
            {
                use crate::vector::simd::$module::$simd;
                let (single, double) = ($simd::<f32>::detect()?, $simd::<f64>::detect()?);
                Parts::new(
                    Vectorised::new(single, _parameters),
                    Vectorised::new(double, _parameters),
                    Vectorised::new(double, _parameters),
                )
            }
            #[cfg(not(target_arch = $architecture))]
            None
        }
    };
}

fn portable<R>(parameters: Parameters) -> Vectorised<Portable<R>>
where
    Portable<R>: Simd,
{
    Vectorised::new(Portable::NEW, Parameters { stores: Stores::Cached, ..parameters })
}

fn portable_set(it: Parameters) -> Option<Parts> {
    Parts::new(portable::<f32>(it), portable::<f64>(it), portable::<f64>(it))
}

/// The sets that have been made, which last as long as the process. There is one for each name and each of the
/// few parameters that plans have. Adding one takes no lock, which a forked child could find held.
struct Made {
    key: (&'static str, Parameters),
    parts: Option<Parts>,
    next: OnceBox<Made>,
}

fn made(&(name, _, make): &Entry, parameters: Parameters) -> Option<Set> {
    static FIRST: OnceBox<Made> = OnceBox::new();
    let (key, mut place) = ((name, parameters), &FIRST);
    loop {
        let made = place
            .get_or_init(|| Made { key, parts: make(parameters), next: OnceBox::new() }.into());
        if made.key == key {
            return made.parts.as_ref().map(Parts::set);
        }
        place = &made.next;
    }
}

/// The fastest first. `portable` runs everywhere, so what follows it is used only by name.
const SETS: &[Entry] = &[
    ("avx512", "a processor with AVX-512", simd!("x86_64", avx512::Avx512)),
    ("avx2", "a processor with AVX2 and FMA", simd!("x86_64", avx2::Avx2)),
    ("neon", "a 64-bit Arm processor", simd!("aarch64", neon::Neon)),
    ("portable", "nothing", portable_set),
    ("openblas", "a build with the feature `openblas`", |_it| {
        #[cfg(feature = "openblas")]
        return Parts::new(
            OpenBlas(portable::<f32>(_it)),
            OpenBlas(portable::<f64>(_it)),
            portable::<f64>(_it),
        );
        #[cfg(not(feature = "openblas"))]
        None
    }),
];

/// Further names, which are taken but not listed.
const ALIASES: [Entry; 1] = [("faer", "nothing", portable_set)];

/// A kernel set that can run here: `avx512`, `avx2`, `neon`, `portable` or `openblas`. Parse one from its name.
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
    #[error("unknown kernel set `{0}`; the choices are {names}", names = Vec::from_iter(SETS.iter().map(|set| set.0)).join(", "))]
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

    /// The same set, with other parameters.
    #[must_use]
    pub fn with(self, parameters: Parameters) -> Self {
        let entry = SETS.iter().chain(&ALIASES).find(|entry| entry.0 == self.name);
        Self { set: entry.and_then(|entry| made(entry, parameters)).unwrap_or(self.set), ..self }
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

    /// Its kernels for the secular equation.
    #[doc(hidden)]
    #[inline]
    pub fn secular(&self) -> &'static dyn SecularKernels {
        self.set.secular
    }

    fn open(entry @ &(name, needs, _): &Entry) -> Result<Self, KernelChoiceError> {
        made(entry, Parameters::for_cache(None))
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
