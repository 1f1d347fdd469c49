//! Fits whose rows differ widely in size, as when a constraint is given a huge weight.
//!
//! QR errs in proportion to the longest rows, which wipes the others out. Weights do not change which
//! columns are independent, so that is judged with the rows scaled to one size.
//!
//! The fit with those columns takes the rows in classes of like size, from the heaviest down. A class
//! settles as many more unknowns as it has rank for. Multiples of their columns are then taken from the
//! other columns, which leaves the class with exact zeros there, so that none of its rounding errors
//! reaches an unknown that lighter rows settle. Plain QR solves the staircase that results, with the
//! rows that settle each unknown on its diagonal (compare Hough and Vavasis, 1997).

use num_traits::Float;
use tilework_dense::{Matrix, Op, Real, Side, Triangular};

use super::columns::{Columns, in_original_order};
use super::matrices::{self, add_product, filled, joined, lengths, rows_of, scale_rows};
use super::pivoted::Column;
use super::reduced::{Problem, Reduced};
use super::rows::Sizes;
use super::solution::{Found, ScaledTriangle};
use crate::factors::identity;
use crate::panel::column;
use crate::{Element, Engine, Error, Factors, blas, checks};

/// The sizes of the rows in a class differ by no more than this factor.
const CLASS_SPAN: f64 = 16.0;
/// Allowing for more error in a class's coefficients would drop real entries of lighter rows.
const MOST_AMPLIFICATION: f64 = 8.0;

/// The shortest solution, unless scaling the rows leaves less than `least_rank`.
pub(super) fn fit<T: Element>(
    engine: &Engine,
    problem @ Problem { a, .. }: Problem<'_, T>,
    sizes: &Sizes,
    tolerance: Option<f64>,
    least_rank: usize,
) -> Result<Option<Found<T>>, Error> {
    let mut even = Matrix::try_from_view(a)?;
    sizes.level(&mut even, 1.0);
    let mut basis = Columns::of(engine, even.view(), tolerance, &[])?;
    drop(even);
    basis.choose_basis()?;
    if basis.rank < least_rank {
        return Ok(None);
    }

    let order = sizes.falling_order();
    let mut staircase = Staircase::new(engine, problem, &order, sizes, &basis)?;
    let weights =
        Vec::from_iter(order.iter().map(|&i| sizes.rows[i]).take_while(|&size| size > 0.0));
    while staircase.settled < basis.rank && staircase.taken < weights.len() {
        let rest = &weights[staircase.taken..];
        let count = rest.partition_point(|size| size * CLASS_SPAN >= rest[0]);
        staircase.take(&rest[..count], count == rest.len())?;
    }
    if staircase.settled < basis.rank { Ok(None) } else { staircase.solve(&basis) }
}

/// Whether the `plain` solution fits better than the staircase's, and has lost no light row for it.
///
/// A class drops what it cannot tell from rounding. Where the columns are nearly dependent whatever the
/// weights, as high powers are, that may cost more than plain QR loses.
pub(super) fn is_outdone<T: Element>(
    engine: &Engine,
    problem @ Problem { a, b }: Problem<'_, T>,
    sizes: &Sizes,
    [stepped, plain]: [&Matrix<T>; 2],
) -> Result<bool, Error> {
    let missed = |x: &Matrix<T>| -> Result<[Vec<f64>; 2], Error> {
        let mut residual = problem.residual(engine, x)?;
        let as_given = lengths(engine, residual.view());
        sizes.level(&mut residual, 0.0);
        Ok([as_given, lengths(engine, residual.view())])
    };
    // Within the rounding errors of the heaviest rows, either may win by chance.
    let of_columns = lengths(engine, a);
    let chance = |j| 2.0 * T::Real::epsilon().widen() * matrices::terms(&of_columns, stepped, j);
    let ([stepped, stepped_even], [plain, plain_even]) = (missed(stepped)?, missed(plain)?);
    Ok((0..b.cols()).any(|j| plain[j] + chance(j) < stepped[j])
        && (0..b.cols()).all(|j| plain_even[j] <= 1.1 * stepped_even[j]))
}

/// A fit on its way to a staircase. Its unknowns are Y = M·X, for a unit upper triangular M.
struct Staircase<'a, T> {
    engine: &'a Engine,
    /// The independent columns over their units, with the rows in order of falling size.
    a: Matrix<T>,
    b: Matrix<T>,
    /// Their origins are places among the independent columns.
    columns: Vec<Column>,
    m: Matrix<T>,
    /// How large each entry of M could have been. Its rounding error is ε of that.
    bounds: Matrix<T>,
    /// The columns whose unknowns are settled, and the rows in the classes so far.
    settled: usize,
    taken: usize,
    /// The row that settles each of those unknowns.
    pivot_rows: Vec<usize>,
    /// The length of the part of each right-hand side that the classes have left out.
    unreached: Vec<f64>,
}

impl<'a, T: Element> Staircase<'a, T> {
    fn new(
        engine: &'a Engine,
        Problem { a, b }: Problem<'_, T>,
        order: &[usize],
        sizes: &Sizes,
        basis: &Columns<'_, T>,
    ) -> Result<Self, Error> {
        let (n, origin) = (basis.rank, |j: usize| basis.columns[j].origin);
        let column =
            |j| Column { origin: j, scale: sizes.units[origin(j)].recip(), tolerance: 0.0 };
        let columns: Vec<Column> = (0..n).map(column).collect();
        let entry =
            |i: usize, j: usize| a[(order[i], origin(j))].scaled(Real::narrow(columns[j].scale));
        Ok(Self {
            engine,
            a: filled([a.rows(), n], entry)?,
            b: rows_of(b, order)?,
            columns,
            m: identity(n, n)?,
            bounds: Matrix::try_zeros(n, n)?,
            settled: 0,
            taken: 0,
            pivot_rows: Vec::new(),
            unreached: vec![0.0; b.cols()],
        })
    }

    /// Takes the next rows, which have these `weights`. The last class has to settle all that is left.
    fn take(&mut self, weights: &[f64], is_last: bool) -> Result<(), Error> {
        let count = weights.len();
        let (n, old, rows) = (self.a.cols(), self.settled, self.taken..self.taken + count);
        let new = if is_last { (n - old).min(count) } else { self.separate(weights)? };

        // With the new columns in front, the first rows of the class's R settle them.
        let (width, place) = (old + new, |j: usize| if j < new { old + j } else { j - new });
        let class = filled([count, width], |i, j| self.a[(rows.start + i, place(j))])?;
        let sides = self.b.view().block(rows.clone(), 0..self.b.cols());
        let (r, c, missed) = Reduced::of(self.engine, class, sides)?.into_parts();
        self.unreached = joined(&self.unreached, &missed);
        let mut class = self.a.view_mut().block(rows.clone(), 0..n);
        class.fill(T::zero());
        (0..width).for_each(|j| (0..r.rows()).for_each(|i| class[(i, place(j))] = r[(i, j)]));
        let mut sides = self.b.view_mut().block(rows.clone(), 0..c.cols());
        sides.update(|i, j, _| if i < c.rows() { c[(i, j)] } else { T::zero() });

        self.pivot_rows.extend(rows.start..rows.start + new);
        (self.settled, self.taken) = (width, rows.end);
        Ok(())
    }

    /// Puts first the open columns that the next rows have rank for, clears the others, and gives that rank.
    fn separate(&mut self, weights: &[f64]) -> Result<usize, Error> {
        let (engine, [m, n], old) = (self.engine, checks::shape(self.a.view()), self.settled);
        let rows = self.taken..self.taken + weights.len();
        // With their weights, the lighter rows of the class would get the errors of its heavier ones.
        let even =
            |i: usize, j| self.a[(rows.start + i, j)].scaled(Real::narrow(weights[i].recip()));
        let open = filled([rows.len(), n - old], |i, j| even(i, old + j))?;
        // What has been taken from a column has left its rounding errors there.
        let taken = lengths(engine, filled([rows.len(), old], even)?.view());
        let term = |i: usize, j| taken[i] * self.bounds[(i, j)].re().widen();
        let terms = |j| 2.0 * (0..old).map(|i| term(i, j)).fold(0.0, f64::hypot);
        let terms = Vec::from_iter((old..n).filter(|_| old > 0).map(terms));
        let mut found = Columns::of(engine, open.view(), None, &terms)?;
        found.choose_basis()?;
        let (new, coefficients) = (found.rank, found.unscaled_coefficients()?);

        let sources = Vec::from_iter(found.columns.iter().map(|column| column.origin));
        for mut a in [
            self.a.view_mut().block(rows.start..m, old..n),
            self.m.view_mut().block(0..old, old..n),
            self.bounds.view_mut().block(0..old, old..n),
        ] {
            let copy = filled(checks::shape(a.view()), |i, j| a[(i, sources[j])])?;
            a.copy_from(copy.view());
        }
        let columns = Vec::from_iter(sources.iter().map(|&source| self.columns[old + source]));
        self.columns[old..].copy_from_slice(&columns);

        self.m.view_mut().block(old..old + new, old + new..n).copy_from(coefficients.view());
        // A row gets the errors of all those that repeat another.
        let amplification = found.rcond.recip().min(MOST_AMPLIFICATION);
        self.bounds.view_mut().block(old..old + new, old + new..n).update(|i, j, zero| {
            let size = coefficients[(i, j)].modulus().widen();
            let usual = found.columns[i].scale / found.columns[new + j].scale;
            if size == 0.0 { zero } else { T::from_f64(size.max(usual) * amplification) }
        });
        self.pass_errors_on(&coefficients);
        let (settling, rest) = self.a.view_mut().block(rows.end..m, old..n).split_cols(new);
        add_product(engine, -T::one(), [settling.view(), coefficients.view()], rest).map(|()| new)
    }

    /// A multiple of a column brings the rounding errors that earlier classes have left in it.
    fn pass_errors_on(&mut self, coefficients: &Matrix<T>) {
        let (old, new) = (self.settled, coefficients.rows());
        let (from, mut to) = self.bounds.view_mut().split_rows(old).0.split_cols(old + new);
        for (k, j) in (0..to.cols()).flat_map(|j| (0..new).map(move |k| (k, j))) {
            let multiple = coefficients[(k, j)].modulus();
            let pairs = column(&mut to, j)
                .iter_mut()
                .zip(from.view().column(old + k).expect("of a Matrix"));
            pairs.for_each(|(to, from)| *to = T::from_real(to.re().max(multiple * from.re())));
        }
    }

    /// The shortest solution, unless a pivot has vanished.
    fn solve(self, basis: &Columns<'_, T>) -> Result<Option<Found<T>>, Error> {
        let Self { engine, a, b, mut columns, m, pivot_rows: mut order, unreached, .. } = self;
        let (n, mut is_pivot) = (a.cols(), vec![false; a.rows()]);
        order.iter().for_each(|&i| is_pivot[i] = true);
        order.extend((0..a.rows()).filter(|&i| !is_pivot[i]));
        let [a, b] = [a, b].map(|a| rows_of(a.view(), &order));
        let (of_y, mut y, missed) = Reduced::of(engine, a?, b?.view())?.into_parts();
        if checks::first_zero(of_y.view()).is_some() {
            return Ok(None);
        }
        Factors::upper(engine, of_y.view()).solve(Op::NONE, y.view_mut())?;
        let unit = Triangular::upper(m.view()).unit();
        blas::trsm(engine, Side::Left, T::one(), (unit, Op::NONE), y.view_mut())?;
        scale_rows(&mut y, |i| columns[i].scale);
        let x = basis.shortest(in_original_order(y.view(), &columns)?.view())?;

        let mut r = Matrix::try_zeros(n, n)?;
        add_product(engine, T::one(), [of_y.view(), m.view()], r.view_mut())?;
        columns.iter_mut().for_each(|column| column.origin = basis.columns[column.origin].origin);
        let residual_norms = joined(&missed, &unreached);
        let triangle = (n == x.rows()).then_some(ScaledTriangle { r, columns });
        Ok(Some(Found { x, residual_norms, rank: n, rcond: basis.rcond, evenness: 0.0, triangle }))
    }
}
