//! The sizes by which LDLᵀ is judged. It is an LU whose U is D·Lᴴ, so a column of that U is a row
//! of W = L·D.

use num_traits::Float;
use tilework_dense::{MatrixRef, Real, Scalar};
use tilework_runtime::join;

use super::pivots::Pivot;
use crate::error::not_finite;
use crate::factors::Sizes;
use crate::verdict::growth;
use crate::{Element, Engine, Error};

/// The entries that are worth a second core.
const PIECE: usize = 1 << 17;
/// The most that one step of Bunch and Kaufman's lets an entry grow by.
const GROWTH: f64 = 2.57;

struct Rows<'a, T> {
    l: MatrixRef<'a, T>,
    pivots: &'a [(usize, Pivot<T>)],
}

pub(super) fn measure<T: Element>(
    engine: &Engine,
    l: MatrixRef<'_, T>,
    pivots: &[(usize, Pivot<T>)],
) -> Result<Sizes, Error> {
    let (n, rows) = (l.rows(), Rows { l, pivots });
    let mut lengths = vec![0.0; n];
    if n * n / 2 > PIECE {
        engine.forking(n, || rows.add_squares(0, &mut lengths))?;
    } else {
        rows.add_squares(0, &mut lengths);
    }
    for (i, length) in lengths.iter_mut().enumerate() {
        *length = if length.is_normal() { length.sqrt() } else { rows.length(i)? };
    }
    // The first entry of a row that is not zero is one of A's, and the next have had little room to grow.
    let is_cleared = |i: usize| {
        let entries = rows.sizes(i).skip_while(|&size| size == 0.0).take(4);
        let mut bounds = entries.zip(0..).map(|(size, steps)| size / GROWTH.powi(steps));
        bounds.any(|least| lengths[i] <= growth::limit::<T>(n) * least)
    };
    let may_have_grown = (0..n).filter(|&i| lengths[i] > 0.0 && !is_cleared(i)).collect();
    let pivots =
        pivots.iter().flat_map(|(_, it)| std::iter::repeat_n(it.size(), it.order())).collect();
    Ok(Sizes { pivots, lengths, may_have_grown })
}

impl<T: Scalar> Rows<'_, T> {
    /// The entries of W in row `i` and the columns of one pivot. The second is zero if it has one.
    #[inline]
    fn entries(&self, i: usize, (k, pivot): (usize, Pivot<T>)) -> [T; 2] {
        match pivot {
            Pivot::Single(d) => [if i == k { d } else { self.l[(i, k)] * d }, T::zero()],
            Pivot::Pair(pair) if i < k + 2 => pair[i - k],
            Pivot::Pair(pair) => times([self.l[(i, k)], self.l[(i, k + 1)]], pair),
        }
    }

    fn sizes(&self, i: usize) -> impl Iterator<Item = f64> {
        let pivots = self.pivots.iter().take_while(move |pivot| pivot.0 <= i);
        let entries =
            pivots.flat_map(move |&pivot| self.entries(i, pivot).into_iter().take(pivot.1.order()));
        entries.map(|x| if x.all_finite() { x.modulus().widen() } else { f64::NAN })
    }

    /// For a row whose squares leave the range.
    fn length(&self, i: usize) -> Result<f64, Error> {
        let length = self.sizes(i).fold(0.0, f64::hypot);
        if length.is_nan() {
            Err(not_finite(i))
        } else {
            Ok(length.min(T::Real::max_value().widen()))
        }
    }

    /// Adds the squares of each row from `first` on to its sum.
    fn add_squares(&self, first: usize, sums: &mut [f64]) {
        let (end, by_columns) = (first + sums.len(), self.l.row_stride() == 1);
        if sums.len() > 16
            && (!by_columns || sums.len() > 256 && sums.len() * (first + end) / 2 > PIECE)
        {
            let (upper, lower) = sums.split_at_mut(sums.len() / 2);
            let middle = first + upper.len();
            join(|| self.add_squares(middle, lower), || self.add_squares(first, upper));
            return;
        }
        let square = |[x, y]: [T; 2]| wide_square(x) + wide_square(y);
        for &(k, pivot) in self.pivots.iter().take_while(|pivot| pivot.0 < end) {
            let top = if by_columns { (k + pivot.order()).clamp(first, end) } else { end };
            (k.max(first)..top)
                .for_each(|i| sums[i - first] += square(self.entries(i, (k, pivot))));
            let (sums, column) = (&mut sums[top - first..], |j| {
                self.l.column(j).map_or(&[][..], |it| &it[top..end])
            });
            match pivot {
                Pivot::Single(d) => {
                    sums.iter_mut().zip(column(k)).for_each(|(sum, &x)| *sum += wide_square(x * d))
                }
                Pivot::Pair(pair) => {
                    let rows = sums.iter_mut().zip(column(k).iter().zip(column(k + 1)));
                    rows.for_each(|(sum, (&x, &y))| *sum += square(times([x, y], pair)));
                }
            }
        }
    }
}

#[inline]
fn times<T: Scalar>([x, y]: [T; 2], [top, bottom]: [[T; 2]; 2]) -> [T; 2] {
    [x * top[0] + y * bottom[0], x * top[1] + y * bottom[1]]
}

#[inline]
fn wide_square<T: Scalar>(x: T) -> f64 {
    let square = |part: T::Real| part.widen() * part.widen();
    if T::IS_COMPLEX { square(x.re()) + square(x.im()) } else { square(x.re()) }
}
