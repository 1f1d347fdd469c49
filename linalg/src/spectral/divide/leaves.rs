//! The leaves of the tree: a few rows each, solved by implicit QR steps.

use super::Diverged;
use crate::spectral::Form;
use crate::unit::Unit;

/// The most rows of a leaf.
pub(super) const LEAF: usize = 12;

const ROUNDOFF: f64 = f64::EPSILON / 2.0;
/// A value takes about two steps. After so many, an entry need only be small beside the whole leaf, and not
/// beside its neighbours, which a leaf that is graded the wrong way may never reach. Each further step allows one
/// more rounding error, since no shift can tell apart two singular values that are as close as that.
const PATIENCE: usize = 10;
const MOST_STEPS: usize = 40;
/// In a leaf whose largest entry is near 1, products of entries under this would underflow.
const NEGLIGIBLE: f64 = 1e-150;

/// A leaf's matrix in its own unit, and the product of the rotations of each side so far.
pub(super) struct Leaf {
    len: usize,
    unit: Unit,
    /// An entry of `e` that is no more than this part of its neighbours counts as zero.
    tolerance: f64,
    d: [f64; LEAF],
    e: [f64; LEAF],
    pub left: Rotations,
    pub right: Rotations,
}

/// The cosine c, the sine s and the r for which c·f + s·g = r and c·g = s·f.
#[inline(always)]
fn givens(f: f64, g: f64) -> (f64, f64, f64) {
    let square = f * f + g * g;
    if square < 1e-290 {
        return tiny_givens(f, g);
    }
    // The root and the quotient do not wait for each other.
    let (r, inverse) = (square.sqrt(), square.recip());
    (f * inverse * r, g * inverse * r, r)
}

#[cold]
fn tiny_givens(f: f64, g: f64) -> (f64, f64, f64) {
    if g == 0.0 {
        return (1.0, 0.0, f);
    }
    let unit = Unit::near(f.abs().max(g.abs()));
    let (c, s, r) = givens(unit.divide(f), unit.divide(g));
    (c, s, unit.multiply(r))
}

/// Wilkinson's shift: the eigenvalue of a symmetric 2 × 2 matrix that is nearer to its last entry.
#[inline(always)]
fn nearer_eigenvalue([upper, lower]: [f64; 2], beside: f64) -> f64 {
    let half = 0.5 * (upper - lower);
    let root = (half * half + beside * beside + f64::MIN_POSITIVE).sqrt();
    lower - beside * (beside / (half + root.copysign(half)))
}

/// The rows that are wanted of one side's vectors.
#[derive(Clone, Copy)]
pub(super) enum Rows {
    None,
    /// The first and the last.
    Ends,
    All,
}

/// The first `rows` of a small orthogonal matrix whose last row has been moved to the front.
pub(super) struct Rotations {
    columns: [[f64; LEAF]; LEAF],
    rows: usize,
}

impl Rotations {
    #[inline(always)]
    fn identity(len: usize, wanted: Rows) -> Self {
        let rows = match wanted {
            Rows::None => 0,
            Rows::Ends => 2,
            Rows::All => len,
        };
        let mut columns = [[0.0; LEAF]; LEAF];
        (1..len).for_each(|i| columns[i - 1][i] = 1.0);
        columns[len - 1][0] = 1.0;
        Self { columns, rows }
    }

    /// Column j of a matrix of so many rows, in their own order.
    #[inline]
    pub fn column(&self, j: usize, len: usize) -> impl Iterator<Item = f64> {
        self.columns[j][1..len].iter().chain(&self.columns[j][..1]).copied()
    }

    /// Its first entry and its last.
    pub fn ends(&self, j: usize, len: usize) -> (f64, f64) {
        (self.columns[j][1 % len], self.columns[j][0])
    }

    /// (x, y) ← (c·x + s·y, c·y − s·x), for columns `i` and `j`.
    #[inline(always)]
    fn rotate(&mut self, [i, j]: [usize; 2], c: f64, s: f64) {
        const PART: usize = 4;
        for top in (0..LEAF).step_by(PART).take_while(|&top| top < self.rows) {
            let [x, y]: [[f64; PART]; 2] =
                [i, j].map(|j| std::array::from_fn(|k| self.columns[j][top + k]));
            (0..PART).for_each(|k| self.columns[i][top + k] = c * x[k] + s * y[k]);
            (0..PART).for_each(|k| self.columns[j][top + k] = c * y[k] - s * x[k]);
        }
    }
}

impl Leaf {
    /// `e` is one shorter than `d`. `wanted` is of the left vectors and of the right ones.
    #[inline(always)]
    pub fn new([d, e]: [&[f64]; 2], epsilon: f64, wanted: [Rows; 2]) -> Self {
        let unit = Unit::near(d.iter().chain(e).fold(0.0, |most, x| x.abs().max(most)));
        let scaled =
            |list: &[f64]| std::array::from_fn(|i| list.get(i).map_or(0.0, |&x| unit.divide(x)));
        let start = |side: usize| Rotations::identity(d.len(), wanted[side]);
        Self {
            len: d.len(),
            unit,
            tolerance: epsilon / 2.0,
            d: scaled(d),
            e: scaled(e),
            left: start(0),
            right: start(1),
        }
    }

    /// Goes on with `step` on the last block that is not yet diagonal, among the first `len` rows.
    #[inline(always)]
    fn iterate(
        &mut self,
        len: usize,
        step: impl Fn(&mut Self, usize, usize),
    ) -> Result<(), Diverged> {
        for last in (1..len).rev() {
            for steps in 0.. {
                let Self { d, e, tolerance, .. } = self;
                let floor =
                    (NEGLIGIBLE + ROUNDOFF * usize::saturating_sub(steps, PATIENCE) as f64).powi(2);
                let splits = |i: &usize| {
                    e[i - 1] * e[i - 1]
                        <= *tolerance * *tolerance * (d[i - 1] * d[*i]).abs() + floor
                };
                let first =
                    (1..=last).rev().find(splits).inspect(|&i| self.e[i - 1] = 0.0).unwrap_or(0);
                match steps {
                    _ if first == last => break,
                    MOST_STEPS => return Err(Diverged),
                    _ => step(self, first, last),
                }
            }
        }
        Ok(())
    }

    /// As a symmetric tridiagonal matrix, with Wilkinson's shift.
    pub fn diagonalise(&mut self) -> Result<(), Diverged> {
        self.iterate(self.len, |Self { d, e, right, .. }, first, last| {
            let shift = nearer_eigenvalue([d[last - 1], d[last]], e[last - 1]);
            let (mut g, mut c, mut s, mut moved) = (d[first] - shift, 1.0, 1.0, 0.0);
            for i in first..last {
                let (bulge, kept, own) = (s * e[i], c * e[i], d[i] - moved);
                let r;
                (c, s, r) = givens(g, bulge);
                if i > first {
                    e[i - 1] = r;
                }
                let t = (d[i + 1] - own) * s + 2.0 * kept * c;
                moved = s * t;
                (d[i], g) = (own + moved, c * t - kept);
                right.rotate([i, i + 1], c, s);
            }
            (d[last], e[last - 1]) = (d[last] - moved, g);
        })
    }

    /// As an upper bidiagonal matrix. If it `has_null_row`, its last row is zero, and no rotation mixes that in.
    pub fn decompose(&mut self, has_null_row: bool) -> Result<(), Diverged> {
        let len = self.len - usize::from(has_null_row);
        if has_null_row && len > 0 {
            // The last column's one entry is chased up and out.
            let mut bulge = std::mem::take(&mut self.e[len - 1]);
            for i in (0..len).rev() {
                let (c, s, r) = givens(self.d[i], bulge);
                self.d[i] = r;
                self.right.rotate([i, len], c, s);
                if i > 0 {
                    (bulge, self.e[i - 1]) = (-s * self.e[i - 1], c * self.e[i - 1]);
                }
            }
        }
        self.iterate(len, |this, first, last| {
            let least = this.d[first..=last].iter().fold(f64::MAX, |least, x| x.abs().min(least));
            let most = this.d[first..=last]
                .iter()
                .chain(&this.e[first..last])
                .fold(0.0, |most, x| x.abs().max(most));
            match least <= ROUNDOFF * most {
                true => this.step_without_shift(first, last),
                false => this.step_with_shift(first, last, most),
            }
        })?;
        for (d, column) in
            self.d.iter_mut().zip(&mut self.right.columns).filter(|(d, _)| d.is_sign_negative())
        {
            (*d, *column) = (-*d, column.map(|x| -x));
        }
        Ok(())
    }

    /// Golub and Kahan's step, with Wilkinson's shift for Bᵀ·B. The block's entries are of about this `size`.
    fn step_with_shift(&mut self, first: usize, last: usize, size: f64) {
        let Self { d, e, left, right, .. } = self;
        let (above, scale) = (if last - first > 1 { e[last - 2] } else { 0.0 }, size.recip());
        let [above, upper, beside, lower, head, next] =
            [above, d[last - 1], e[last - 1], d[last], d[first], e[first]].map(|x| x * scale);
        let shift = nearer_eigenvalue(
            [above * above + upper * upper, beside * beside + lower * lower],
            upper * beside,
        );
        let (mut f, mut g) = (head * head - shift, head * next);
        for i in first..last {
            let (c, s, r) = givens(f, g);
            if i > first {
                e[i - 1] = r;
            }
            let (beside, lower) = (c * e[i] - s * d[i], c * d[i + 1]);
            right.rotate([i, i + 1], c, s);
            let (c, s, r) = givens(c * d[i] + s * e[i], s * d[i + 1]);
            (d[i], f, d[i + 1]) = (r, c * beside + s * lower, c * lower - s * beside);
            if i + 1 < last {
                (g, e[i + 1]) = (s * e[i + 1], c * e[i + 1]);
            }
            left.rotate([i, i + 1], c, s);
        }
        e[last - 1] = f;
    }

    /// Demmel and Kahan's step, which subtracts nothing, and moves a zero on the diagonal to the end.
    fn step_without_shift(&mut self, first: usize, last: usize) {
        let Self { d, e, left, right, .. } = self;
        let (mut right_c, mut left_c, mut left_s) = (1.0, 1.0, 0.0);
        for i in first..last {
            let (c, s, r) = givens(right_c * d[i], e[i]);
            if i > first {
                e[i - 1] = left_s * r;
            }
            right_c = c;
            (left_c, left_s, d[i]) = givens(left_c * r, s * d[i + 1]);
            right.rotate([i, i + 1], c, s);
            left.rotate([i, i + 1], left_c, left_s);
        }
        let rest = right_c * d[last];
        (d[last], e[last - 1]) = (left_c * rest, left_s * rest);
    }

    /// The values as they rise, each with its column. Equal ones keep their order for the user, who
    /// gets singular values in reverse. That also puts a null row first, where it must be.
    pub fn sorted(&self, form: Form) -> impl Iterator<Item = (f64, usize)> {
        let mut order = [0; LEAF];
        for (j, &own) in self.d[..self.len].iter().enumerate() {
            let is_before = |&(i, &other): &(usize, &f64)| {
                other < own
                    || (other == own && if form == Form::Bidiagonal { i > j } else { i < j })
            };
            order[self.d[..self.len].iter().enumerate().filter(is_before).count()] = j;
        }
        order.into_iter().take(self.len).map(|j| (self.unit.multiply(self.d[j]), j))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wild_leaves_converge_and_keep_their_norms() {
        let mut rng = fastrand::Rng::with_seed(1);
        for trial in 0..60_000 {
            let mut entry = || {
                let (x, y) = (rng.f64(), rng.f64());
                let sizes = [
                    1e-32_f64.powf(x),
                    1e-200_f64.powf(x),
                    (3.0 * x).floor(),
                    1.0 + 1e-14 * x,
                    1.0,
                ];
                let size =
                    if trial % 5 >= 3 && y < 0.4 { 1e-17_f64.powf(x) } else { sizes[trial % 5] };
                size.copysign(rng.f64() - 0.5)
            };
            let (len, has_null_row) = (2 + trial % (LEAF - 1), trial % 2 == 0);
            let [mut d, e] = [len, len - 1].map(|len| Vec::from_iter((0..len).map(|_| entry())));
            d[len - 1] *= f64::from(!has_null_row);
            let [mut symmetric, mut upper] =
                [(); 2].map(|()| Leaf::new([&d, &e], f64::EPSILON, [Rows::All; 2]));
            assert!(
                symmetric.diagonalise().is_ok() && upper.decompose(has_null_row).is_ok(),
                "{d:?} {e:?}"
            );
            let norm = |list: &mut dyn Iterator<Item = f64>| list.fold(0.0, f64::hypot);
            for (leaf, copies) in [(symmetric, 2), (upper, 1)] {
                let expected = norm(&mut d.iter().chain(&e.repeat(copies)).copied());
                let found = norm(&mut leaf.sorted(Form::Bidiagonal).map(|value| value.0));
                assert!((found - expected).abs() <= 1e-14 * expected, "{d:?} {e:?}");
            }
        }
    }
}
