//! Factorisations of small matrices, one column at a time, in a copy whose columns are whole vectors.
//!
//! A vector that is loaded soon after one of its entries was stored waits for that store to reach the
//! cache. So pivoting moves nothing: a row stays where it is until the result is copied back.

/// Calls a method for each run of up to four vectors, with its length as a constant and its first vector.
macro_rules! in_runs {
    ($vectors:expr, $this:ident.$method:ident($($argument:expr),+)) => {{
        let std::ops::Range { mut start, end } = $vectors;
        while start < end {
            match end - start {
                1 => $this.$method::<1>(start, $($argument),+),
                2 => $this.$method::<2>(start, $($argument),+),
                3 => $this.$method::<3>(start, $($argument),+),
                _ => $this.$method::<4>(start, $($argument),+),
            }
            start += 4;
        }
    }};
}

mod block;
pub mod lu;
mod pivoting;
pub mod qr;
pub mod symmetric;
