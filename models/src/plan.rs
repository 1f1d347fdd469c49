//! What is computed, and how.

use serde::{Deserialize, Serialize};

use crate::Blocking;

/// How one call runs.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Plan {
    /// The order of a tile.
    #[serde(rename = "nb")]
    pub tile_size: usize,
    /// The threads that work, the caller's included.
    pub cores: usize,
    /// The model names of the GPUs that work.
    pub gpus: Vec<String>,
    /// The name of the scheduling policy.
    pub policy: String,
    /// The name of the CPU kernel set.
    pub kernels: String,
    /// How many trailing updates in a column of tiles are one task, and on a GPU one launch.
    #[serde(default = "one", skip_serializing_if = "is_one")]
    pub batch: usize,
    /// How work on cores is cut and packed.
    #[serde(default, skip_serializing_if = "Blocking::is_default")]
    pub blocking: Blocking,
}

fn one() -> usize {
    1
}

fn is_one(count: &usize) -> bool {
    *count == 1
}

impl Plan {
    /// A plan with no GPUs and no batches.
    #[doc(hidden)]
    pub fn new(nb: usize, cores: usize, policy: &str, kernels: &str) -> Self {
        let (policy, kernels) = (policy.to_owned(), kernels.to_owned());
        Self {
            tile_size: nb,
            cores,
            gpus: Vec::new(),
            policy,
            kernels,
            batch: 1,
            blocking: Blocking::default(),
        }
    }

    /// The same plan, after `change`.
    #[must_use]
    #[doc(hidden)]
    pub fn with(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut plan = self.clone();
        change(&mut plan);
        plan
    }

    /// The same plan with another tile size.
    #[must_use]
    #[doc(hidden)]
    pub fn with_tile_size(&self, nb: usize) -> Self {
        Self { tile_size: nb, ..self.clone() }
    }
}

/// Stands for the fastest kernel set, in a plan for a machine whose sets are not known.
pub const BEST_KERNELS: &str = "best";

/// Gives each of a plan's GPUs the first device of its model that is still free, or else the model
/// that has too few.
pub fn pick_gpus<'a, D>(
    plan: &Plan,
    devices: impl Iterator<Item = (&'a str, D)>,
) -> Result<Vec<D>, &str> {
    let mut free: Vec<_> = devices.collect();
    let picks = plan.gpus.iter().map(|model| {
        let place = free.iter().position(|device| device.0 == model).ok_or(model.as_str())?;
        Ok(free.remove(place).1)
    });
    picks.collect()
}

/// A name that is not one of the choices.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown {what} `{found}`; the choices are {}", choices.join(", "))]
pub struct UnknownName {
    what: &'static str,
    found: String,
    choices: Vec<&'static str>,
}

/// Finds the choice that `text` names, whatever its case and the spaces around it.
pub fn choose_by_name<T: Clone>(
    what: &'static str,
    text: &str,
    choices: &[T],
    name: impl Fn(&T) -> &'static str,
) -> Result<T, UnknownName> {
    let chosen = choices.iter().find(|choice| name(choice).eq_ignore_ascii_case(text.trim()));
    chosen.cloned().ok_or_else(|| UnknownName {
        what,
        found: text.to_owned(),
        choices: choices.iter().map(name).collect(),
    })
}

/// Defines an enum whose variants are written, in files and on command lines, by name.
macro_rules! named {
    ($(#[$doc:meta])* $kind:ident, $what:literal {
        $($(#[$variant_doc:meta])* $variant:ident = $name:literal,)+
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        #[non_exhaustive]
        pub enum $kind {
            $($(#[$variant_doc])* #[serde(rename = $name)] $variant,)+
        }

        impl $kind {
            /// Every choice.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// The name in files and on command lines.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)+
                }
            }
        }

        impl std::fmt::Display for $kind {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }

        impl std::str::FromStr for $kind {
            type Err = UnknownName;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                choose_by_name($what, text, Self::ALL, |choice| choice.name())
            }
        }
    };
}

/// Defines [`Routine`] from each routine's name and its operations for order n, in units of n³.
macro_rules! routines {
    ($($(#[$doc:meta])* $variant:ident = $name:literal, $per_cube:expr;)+) => {
        named! {
            /// A factorisation that has its own tuning.
            Routine, "routine" { $($(#[$doc])* $variant = $name,)+ }
        }

        impl Routine {
            /// The real floating-point operations for a square matrix of order `n`, to leading order.
            pub fn flops(self, precision: Precision, n: usize) -> f64 {
                [$($per_cube),+][self as usize] * (n as f64).powi(3) * flop_weight(precision)
            }
        }
    };
}

routines! {
    /// A = L·Lᴴ.
    Cholesky = "cholesky", 1.0 / 3.0;
    /// A = P·L·U.
    Lu = "lu", 2.0 / 3.0;
    /// A = Q·R.
    Qr = "qr", 4.0 / 3.0;
    /// A = P·L·D·Lᴴ·Pᵀ.
    Ldl = "ldl", 1.0 / 3.0;
    /// A·P = Q·R.
    QrPivoted = "qr-pivoted", 4.0 / 3.0;
    /// A = V·Λ·Vᴴ. Its count is that of LAPACK's `syevd` with vectors, if nothing deflates.
    Eigh = "eigh", 14.0 / 3.0;
    /// A = U·Σ·Vᴴ. Its count is that of LAPACK's `gesdd` with vectors, if nothing deflates.
    Svd = "svd", 28.0 / 3.0;
}

named! {
    /// The type of a matrix's entries.
    Precision, "precision" {
        /// Real, single precision.
        F32 = "f32",
        /// Real, double precision.
        F64 = "f64",
        /// Complex, single precision.
        C32 = "c32",
        /// Complex, double precision.
        C64 = "c64",
    }
}

impl Precision {
    /// The size of one entry.
    pub fn bytes(self) -> usize {
        match self {
            Self::F32 => 4,
            Self::F64 | Self::C32 => 8,
            Self::C64 => 16,
        }
    }
}

/// The order of the square matrix that takes as many operations as one of this shape.
#[inline]
pub fn square_order([rows, cols]: [usize; 2]) -> usize {
    let (long, short) = (rows.max(cols) as f64, rows.min(cols) as f64);
    if rows == cols {
        rows
    } else if long <= 256.0 {
        // A few steps up from a rough root take less time than an exact one.
        let (long, short) = (rows.max(cols) as u32, rows.min(cols) as u32);
        let cube_of_twice = 4 * short * short * (3 * long - short);
        let rough = f32::from_bits((cube_of_twice as f32).to_bits() / 3 + (167 << 22)) as u32;
        (rough..).find(|n| (2 * n + 1).pow(3) > cube_of_twice).unwrap_or(0) as usize
    } else {
        (short * short * (3.0 * long - short) / 2.0).cbrt().round() as usize
    }
}

/// How many real multiply-adds make one multiply-add of this type.
#[inline]
pub fn flop_weight(precision: Precision) -> f64 {
    match precision {
        Precision::F32 | Precision::F64 => 1.0,
        Precision::C32 | Precision::C64 => 4.0,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_small_shape_has_the_order_of_the_exact_root() {
        for (long, short) in (0..=256).flat_map(|long| (0..long).map(move |short| (long, short))) {
            let root = ((short * short * (3 * long - short)) as f64 / 2.0).cbrt();
            assert_eq!(
                super::square_order([long, short]),
                root.round() as usize,
                "{long} × {short}"
            );
        }
    }
}
