//! The ranges of the numbers in a file.

use std::fmt::Display;
use std::ops::RangeInclusive;

/// The largest order that a file may name.
pub const MAX_ORDER: usize = 1 << 24;
/// The largest tile size that a table may name.
pub const MAX_TILE_SIZE: usize = 1 << 16;
/// The most updates that a plan may merge into one task.
pub const MAX_BATCH: usize = 128;
/// The most cores that a table may name.
pub(crate) const MAX_CORES: usize = 1 << 16;
pub(crate) const MAX_GPUS: usize = 64;

/// Says what is wrong with a number outside its range.
pub(crate) fn within<T: PartialOrd + Display>(
    name: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<(), String> {
    if range.contains(&value) {
        return Ok(());
    }
    Err(format!("{name} is {value}, and must be from {} to {}", range.start(), range.end()))
}
