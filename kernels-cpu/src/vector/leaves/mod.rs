//! LU and QR of a few columns. One pass down the rows finishes a column, updates the later ones, and
//! finds the pivot or the norm of the next.

use tilework_dense::{MatrixMut, Scalar};

use crate::narrow::NARROW;
use crate::strides::has_contiguous_columns;

/// Runs a block on the vectors that hold some rows, counted from row 0 so that each pass meets the
/// vectors of the last.
macro_rules! for_rows {
    ($top:ident, $some:ident in $rows:expr, $lanes:expr => $body:block) => {{
        let (std::ops::Range { start, end }, lanes) = ($rows, $lanes);
        let mut $top = start / lanes * lanes;
        while $top < end {
            if $top >= start {
                while $top + lanes <= end {
                    let $some = 0..lanes;
                    $body
                    $top += lanes;
                }
            }
            if $top < end {
                let $some = start.saturating_sub($top)..lanes.min(end - $top);
                $body
                $top += lanes;
            }
        }
    }};
}

/// Calls a generic function with a count of up to seven as its last parameter.
macro_rules! with_count {
    ($count:expr, $function:ident::<$s:ty, $t:ty> $arguments:tt) => {
        with_count!($count, $function::<$s, $t> $arguments, 1 2 3 4 5 6 7)
    };
    ($count:expr, $function:ident::<$s:ty, $t:ty> $arguments:tt, $($value:literal)+) => {
        match $count {
            $($value => $function::<$s, $t, $value> $arguments,)+
            _ => $function::<$s, $t, 0> $arguments,
        }
    };
}

mod lu;
mod qr;
mod short_lu;

pub use lu::lu;
pub use qr::qr;

/// A matrix of contiguous columns, from one of them on.
#[derive(Clone, Copy)]
struct Columns<T> {
    first: *mut T,
    stride: isize,
    rows: usize,
}

impl<T: Scalar> Columns<T> {
    #[inline(always)]
    fn of(a: &mut MatrixMut<'_, T>, first: usize) -> Self {
        let (stride, rows) = (a.view().col_stride(), a.rows());
        Self { first: a.as_mut_ptr().wrapping_offset(first as isize * stride), stride, rows }
    }

    #[inline(always)]
    fn at(self, i: usize, j: usize) -> *mut T {
        self.first.wrapping_offset(j as isize * self.stride).wrapping_add(i)
    }
}

fn check<T: Scalar>(a: &MatrixMut<'_, T>) {
    assert!(a.cols() <= NARROW.min(a.rows()) && has_contiguous_columns(a.view()));
}
