//! Amounts of memory.

use std::fmt;

use tilework_dense::Scalar;

/// An amount of memory. It is displayed in binary units.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bytes(pub u64);

impl Bytes {
    /// What a matrix of `T` takes, or `u64::MAX` if that is less.
    pub fn of_matrix<T: Scalar>(rows: usize, cols: usize) -> Self {
        Self((rows as u64).saturating_mul(cols as u64).saturating_mul(size_of::<T>() as u64))
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const UNITS: [&str; 6] = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
        match self.0 {
            bytes @ ..1024 => write!(f, "{bytes} bytes"),
            u64::MAX => write!(f, "at least 16 EiB"),
            bytes => {
                let power = bytes.ilog(1024);
                let amount = bytes as f64 / 1024u64.pow(power) as f64;
                write!(f, "{amount:.1} {}", UNITS[power as usize - 1])
            }
        }
    }
}
