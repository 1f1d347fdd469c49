//! The factorisations, and what is done with their factors.

use std::cell::OnceCell;
use std::fmt;

use tilework::{Element, Matrix, MatrixRef, Op, Real, Routine};
use tilework_linalg::distributed::{self, ErrorModel, Evidence, Pivots, Rank, Share};
use tilework_linalg::{Description, Form, Operators, Refusal, Trust};

use crate::matrix::Frame;
use crate::{DistributedMatrix, Error};

/// The factors of a matrix, in its place.
pub struct Factor<'a, T> {
    frame: Frame<'a>,
    form: &'static Form,
    local: MatrixRef<'a, T>,
    /// Its swaps and scalars are whole on every rank.
    pivots: Pivots<T>,
    /// That of L, U or R.
    diagonal: Vec<T>,
    /// Whether it can be solved with, once a solve has asked.
    verdict: OnceCell<Result<Trust, tilework::Error>>,
    checks_pivots: bool,
}

/// Replaces the lower triangle of A = L·Lᴴ with L, and touches nothing above it. On cores the bits are
/// those that one process gets with this tile size.
pub fn cholesky<'a, T: Element>(
    a: &'a mut DistributedMatrix<'_, T>,
) -> Result<Factor<'a, T>, Error> {
    factor(Routine::Cholesky, a)
}

/// Replaces A = P·L·U with L and U, in the layout of `pdgetrf`. A singular A is no failure until a solve.
///
/// On a grid of several rows, a tournament among them chooses the pivots, so entries of L may exceed 1. If that
/// goes wrong, this call or a solve gives [`tilework::Error::PivotGrowth`].
pub fn lu<'a, T: Element>(a: &'a mut DistributedMatrix<'_, T>) -> Result<Factor<'a, T>, Error> {
    factor(Routine::Lu, a)
}

/// Replaces A = Q·R with R and the reflectors of Q, as `pdgeqrf` does.
pub fn qr<'a, T: Element>(a: &'a mut DistributedMatrix<'_, T>) -> Result<Factor<'a, T>, Error> {
    factor(Routine::Qr, a)
}

/// Any of [`cholesky`], [`lu`] and [`qr`]. A routine that does not run on ranks is an error.
pub fn factor<'a, T: Element>(
    routine: Routine,
    a: &'a mut DistributedMatrix<'_, T>,
) -> Result<Factor<'a, T>, Error> {
    let (frame @ Frame { world, shape, .. }, description) = (a.frame, Description::of(routine));
    world.team.enter(format_args!("{routine} of {}", frame.described::<T>()))?;
    description.check_distributed()?;
    let form = description.form();
    if form.kind.part.is_some() {
        distributed::check_square(shape)?;
    }
    let uses_tree = form.errors == ErrorModel::Reflection && frame.distribution.grid.rows() > 1;
    let add_up = |values: &mut [f64]| world.team.add_up(values);
    let is_uneven =
        uses_tree && distributed::has_uneven_rows((a.local(), shape), frame.share(), &add_up)?;
    let mut pivots = frame.run::<T, _>((routine.name(), routine), |rank| {
        rank.factor(form, Share { shape, local: a.local_mut() }, is_uneven)
    })?;
    world.team.merge(&mut pivots.swaps)?;
    world.team.merge(&mut pivots.scalars)?;
    let (local, diagonal) = (a.local(), a.diagonal()?);
    if frame.has_tournament(form) {
        distributed::check_zero_pivots((local, &diagonal), frame.share(), &add_up)?;
    }
    let verdict = OnceCell::new();
    Ok(Factor { frame, form, local, pivots, diagonal, verdict, checks_pivots: true })
}

impl Frame<'_> {
    fn has_tournament(self, form: &Form) -> bool {
        form.errors == ErrorModel::Elimination && self.distribution.grid.rows() > 1
    }

    /// Runs a flow on every rank, by its plan for `routine`.
    fn run<T: Element, V>(
        self,
        (call, routine): (&str, Routine),
        work: impl FnOnce(Rank<'_>) -> Result<V, tilework::Error>,
    ) -> Result<V, Error> {
        let Self { world, distribution, shape } = self;
        world.team.exchange(format_args!("{call} of {}", self.described::<T>()), |transport| {
            let engine = tilework::internal::engine(world.context(), routine, T::PRECISION, shape)?;
            Ok(work(Rank { engine, distribution, transport })?)
        })
    }
}

impl<T: Element> Factor<'_, T> {
    /// Replaces B with the X of A·X = B. B has A's distribution.
    ///
    /// After QR, A may have more rows than columns. The first rows of B then get the X that minimises
    /// ‖A·X − B‖, and the others have the norm of that residual.
    ///
    /// It refuses what [`tilework::Lu::solve`] does: a pivot that is zero or only rounding error,
    /// growth, and rows that have drowned.
    pub fn solve_in_place(&self, b: &mut DistributedMatrix<'_, T>) -> Result<(), Error> {
        let [m, n] = self.frame.shape;
        self.check("a solve", b, m)?;
        if self.has_q() {
            self.apply(Operators::OWN.inverse(), m, b)?;
        }
        self.apply(self.square().inverse(), n, b)?;
        check_finite("the solution", b, n)?;
        self.check_solution(b)
    }

    /// Replaces B with the X of Aᴴ·X = B.
    ///
    /// After QR, A may have more rows than columns, and B has as many rows as A. Its first rows hold the
    /// right-hand sides, and X is the shortest solution.
    pub fn solve_adjoint_in_place(&self, b: &mut DistributedMatrix<'_, T>) -> Result<(), Error> {
        let [m, n] = self.frame.shape;
        self.check("an adjoint solve", b, n)?;
        self.apply(self.square().inverse().adjoint(), n, b)?;
        if self.has_q() {
            b.update(|i, _, entry| if i < n { entry } else { T::zero() });
            self.apply(Operators::OWN, m, b)?;
        }
        check_finite("the solution", b, m)
    }

    /// As [`tilework::Lu::without_pivot_check`].
    #[must_use]
    pub fn without_pivot_check(self) -> Self {
        Self { checks_pivots: false, ..self }
    }

    /// ln |det A|, which is −∞ for a singular A. If A is not square, it is that of U's or R's diagonal.
    pub fn log_abs_det(&self) -> f64 {
        let sum: f64 = self.diagonal.iter().map(|x| x.modulus().widen().ln()).sum();
        f64::from(self.power()) * sum
    }

    /// An estimate of 1 / (‖A‖₁·‖A⁻¹‖₁). After QR it is that of R with its columns scaled to one length,
    /// which tells how far A's are from dependent, whatever their units.
    pub fn rcond(&self) -> Result<f64, Error> {
        let Frame { world, shape: [_, n], .. } = self.frame;
        world.team.enter(format_args!("rcond of {self:?}"))?;
        self.check_shape()?;
        if self.diagonal.contains(&T::zero()) {
            return Ok(0.0);
        }
        let lengths = if self.has_q() { self.column_lengths()? } else { vec![1.0; n] };
        let pivots =
            self.diagonal.iter().zip(&lengths).map(|(x, length)| x.modulus().widen() / length);
        let pivot = pivots.fold(0.0, f64::max).powi(self.power());
        // Each side of R takes half of its scale, so that the vectors stay in range.
        let (least, most) =
            lengths.iter().fold((f64::MAX, 0.0), |(least, most), it| (it.min(least), it.max(most)));
        let half = (least.sqrt() * most.sqrt()).sqrt();
        let rescale = |x: &mut [T], by_column: bool, power| {
            for (x, length) in x.iter_mut().zip(&lengths) {
                let scale = if by_column { length / half } else { half };
                *x = x.scaled(Real::narrow(scale.powi(power)));
            }
        };
        distributed::estimate_rcond((self.square(), n), pivot, None, &|operators, x: &mut [T]| {
            let starts_by_column = operators.is_inverse == operators.is_adjoint;
            let power = if operators.is_inverse { 1 } else { -1 };
            rescale(x, starts_by_column, power);
            let product = self.product(operators, MatrixRef::from_column(x))?;
            x.copy_from_slice(product.as_slice());
            rescale(x, !starts_by_column, power);
            Ok(())
        })
    }

    /// After LU: row i was exchanged with row `swaps()[i]`, which is ScaLAPACK's `ipiv` less one, whole
    /// on every rank. It is empty otherwise.
    pub fn swaps(&self) -> &[usize] {
        &self.pivots.swaps
    }

    /// After QR: the scalars of the reflectors, whole on every rank. It is empty otherwise.
    pub fn tau(&self) -> &[T] {
        &self.pivots.scalars
    }

    /// Whether A is Q·R, and so may be tall.
    fn has_q(&self) -> bool {
        self.form.errors == ErrorModel::Reflection
    }

    /// How many times the diagonal counts in a pivot.
    fn power(&self) -> i32 {
        if self.form.errors == ErrorModel::SquareRoot { 2 } else { 1 }
    }

    /// The factors that are in the leading square.
    fn square(&self) -> Operators {
        if self.has_q() { self.form.upper } else { self.form.product }
    }

    fn check_shape(&self) -> Result<(), Error> {
        match self.frame.shape {
            shape if !self.has_q() => Ok(distributed::check_square(shape)?),
            [m, n] if m < n => {
                let cause = format!(
                    "it is {m} × {n}; factor the adjoint of a wide one, and solve with that"
                );
                Err(Error::Argument { name: "matrix", cause })
            }
            _ => Ok(()),
        }
    }

    /// For a right-hand side of which so many `rows` are read.
    fn check(&self, call: &str, b: &DistributedMatrix<'_, T>, rows: usize) -> Result<(), Error> {
        let Frame { world, distribution, shape } = self.frame;
        let unchecked = if self.checks_pivots { "" } else { ", unchecked" };
        world.team.enter(format_args!("{call} with {self:?}{unchecked}, for {b:?}"))?;
        if !std::ptr::eq(world, b.frame.world) || distribution != b.distribution() {
            let cause = format!("it must have the matrix's world, and its {distribution}");
            return Err(Error::Argument { name: "right-hand side", cause });
        }
        self.check_shape()?;
        distributed::check_size("the rows of the right-hand side", b.rows(), shape[0])?;
        if self.checks_pivots {
            if self.verdict.get().is_none() {
                let can_grow = self.form.errors == ErrorModel::Elimination;
                let suspects = Vec::from_iter(0..if can_grow { shape[1] } else { 0 });
                let judge = |evidence: &Evidence<'_, T, Error>| {
                    if self.frame.has_tournament(self.form) {
                        let add_up = |values: &mut [f64]| world.team.add_up(values);
                        distributed::check_multipliers(
                            (self.local, &self.diagonal),
                            self.frame.share(),
                            &add_up,
                        )?;
                    }
                    evidence.judge(&suspects, Refusal::Rounding)
                };
                _ = self.verdict.set(match self.ask(judge) {
                    Err(Error::Routine(fault)) => Err(fault),
                    outcome => Ok(outcome?),
                });
            }
            self.verdict.get().cloned().transpose()?;
        } else if let Some(pivot) = self.diagonal.iter().position(|x| x.is_zero()) {
            return Err(distributed::singular(pivot).into());
        }
        check_finite("the right-hand side", b, rows)
    }

    /// Fails if the solution in the first rows of `x` shows that a row has drowned in the factors.
    fn check_solution(&self, x: &DistributedMatrix<'_, T>) -> Result<(), Error> {
        const STRIP: usize = 256;
        if !self.checks_pivots || !matches!(self.verdict.get(), Some(Ok(Trust::Conditional))) {
            return Ok(());
        }
        self.ask(|evidence| {
            (0..x.cols()).step_by(STRIP).try_for_each(|left| {
                let strip =
                    x.gather_block(0..self.frame.shape[1], left..x.cols().min(left + STRIP))?;
                evidence.check_solution(strip.view())
            })
        })
    }

    /// Every rank works on the same numbers, and so makes the same calls and finds the same.
    fn ask<R>(
        &self,
        question: impl Fn(&Evidence<'_, T, Error>) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let Frame { world, shape: [m, _], .. } = self.frame;
        let &Form { lower, upper, errors, kind, .. } = self.form;
        let multiply =
            |operators, x: &mut Matrix<T>| self.product(operators, x.view()).map(|y| *x = y);
        let reflect = |op: Op, x: &mut Matrix<T>| multiply(Operators::OWN.adjoint_if(op), x);
        let is_exact = || {
            let ([rows, cols], local) = (self.frame.share(), self.local);
            let top = |j| if kind.part.is_none() { 0 } else { rows.count(cols.global(j)) };
            let is_short =
                |j| distributed::has_short_entries(local.block(top(j)..local.rows(), j..j + 1));
            let mut long = [f64::from(!(0..local.cols()).all(is_short))];
            world.team.add_up(&mut long).map(|()| long == [0.0])
        };
        question(&Evidence {
            errors: if self.has_q() { ErrorModel::Triangle } else { errors },
            lower,
            upper,
            pivots: &Vec::from_iter(self.diagonal.iter().map(|x| x.modulus().widen())),
            lengths: &self.column_lengths()?,
            apply: &multiply,
            is_exact: &is_exact,
            swaps: self.swaps(),
            reflectors: self.has_q().then_some((m, &reflect)),
        })
    }

    /// Applies some factors to a matrix that is whole on every rank.
    fn product(&self, operators: Operators, x: MatrixRef<'_, T>) -> Result<Matrix<T>, Error> {
        let (Frame { world, distribution, .. }, rows) = (self.frame, x.rows());
        let mut b =
            DistributedMatrix::from_fn(world, distribution, rows, x.cols(), |i, j| x[(i, j)])?;
        self.apply(operators, rows, &mut b).and_then(|()| b.gather())
    }

    /// Applies some factors to the first rows of B: all of them for Q, and otherwise as many as A has
    /// columns.
    fn apply(
        &self,
        operators: Operators,
        m: usize,
        b: &mut DistributedMatrix<'_, T>,
    ) -> Result<(), Error> {
        let frame = self.frame.top(m);
        let [rows, cols] = frame.local_shape();
        let a = Share { shape: frame.shape, local: self.local.block(0..rows, 0..cols) };
        let b = Share { shape: [m, b.cols()], local: b.local_mut().split_rows(rows).0 };
        frame.run::<T, ()>(("a product", self.form.routine), |rank| {
            rank.apply((self.form, a, &self.pivots), operators, b)
        })
    }

    /// Those of the upper factor: U, R or Lᴴ.
    fn column_lengths(&self) -> Result<Vec<f64>, Error> {
        let ([rows, cols], n) = (self.frame.share(), self.diagonal.len());
        let (upper, rows, cols) = match self.form.kind.part {
            Some(_) => (self.local.transposed(), cols, rows),
            _ => (self.local, rows, cols),
        };
        // A first sum, of the entries' sizes, gives the scale at which their squares stay in range.
        let mut scales = vec![1.0f64; n];
        for power in [1, 2] {
            let mut sums = vec![0.0; n];
            for (local, j) in (0..cols.count(n)).map(|local| (local, cols.global(local))) {
                let scale = if scales[j] > 0.0 { scales[j] } else { 1.0 };
                let term = |i| (upper[(i, local)].modulus().widen() / scale).powi(power);
                sums[j] = (0..rows.count(j + 1)).map(term).sum();
            }
            self.frame.world.team.add_up(&mut sums)?;
            let root = 1.0 / f64::from(power);
            scales.iter_mut().zip(sums).for_each(|(scale, sum)| *scale *= sum.powf(root));
        }
        Ok(scales)
    }
}

fn check_finite<T: Element>(
    what: &'static str,
    b: &DistributedMatrix<'_, T>,
    rows: usize,
) -> Result<(), Error> {
    let [rows, cols] = b.frame.top(rows).local_shape();
    let (top, share) = (b.local().block(0..rows, 0..cols), b.frame.share());
    b.frame.world.team.each(what, || Ok(distributed::check_finite(what, top, share)?))
}

impl<T: Element> fmt::Debug for Factor<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the {} of {}", self.form.routine, self.frame.described::<T>())
    }
}
