//! The command `solve`, wherever its matrix is kept.

mod inputs;
mod meaning;
mod method;
mod names;
mod preview;
mod regression;
mod solver;
pub mod symmetry;
mod verdict;

use std::path::{Path, PathBuf};

use tilework::internal::output::Kind;
use tilework::{ContextBuilder, Element, Matrix, Routine, c64};
use tilework_formats::{AnyMatrix, Dimensions, Layout};
use tilework_linalg::Inertia;

use crate::Failure;
use crate::memory::Budget;
use crate::report::Report;
pub(crate) use inputs::read_alone;
pub use meaning::Input;
use method::{Method, System};
pub use regression::Model;
pub use solver::{Coefficients, Fault, Fit, Keeper, Solution};
use verdict::RightSide;

pub(crate) const MATRIX: Kind =
    Kind { name: "a matrix of numbers alone", is_in: tilework_formats::holds_only_a_matrix };

#[derive(clap::Args)]
pub struct Options {
    /// The matrix: a Matrix Market, .npy, CSV or TSV file, plain or gzipped
    a: PathBuf,
    /// The right-hand sides, one a column [default: b = A·1, whose solution is all ones]
    b: Option<PathBuf>,
    /// The factorisation
    #[arg(long, value_enum, ignore_case = true, default_value = "auto")]
    method: Method,
    /// Write the solution to this file: .mtx, .npy, .csv or .tsv, and then perhaps .gz
    #[arg(long, short, value_name = "X")]
    output: Option<PathBuf>,
    /// Settle what A's table leaves open: header, no-header, row-names, no-row-names,
    /// ignore-names, decimal-point, decimal-comma, skip=N
    #[arg(long, value_name = "LIST")]
    layout_a: Option<Layout>,
    /// The same for B's table
    #[arg(long, value_name = "LIST", requires = "b")]
    layout_b: Option<Layout>,
}

impl Options {
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        [&self.a].into_iter().chain(&self.b).map(PathBuf::as_path)
    }

    /// Refuses an X that would replace an input, a file of another kind, or the trace of `context`.
    pub fn check_output(&self, context: ContextBuilder) -> Result<(), Failure> {
        let Some(output) = &self.output else { return Ok(()) };
        let others =
            self.inputs().map(Path::to_owned).chain(tilework::internal::trace_file(context)?);
        crate::files::check_output(MATRIX, output, others)
    }
}

/// The types of entry that files hold.
pub trait Entry: Element<Real = f64> {}
impl Entry for f64 {}
impl Entry for c64 {}

pub fn run(keeper: &impl Keeper, options: &Options, mut budget: Budget) -> Result<Report, Failure> {
    if let Some(output) = options.output.as_ref().filter(|_| keeper.writes()) {
        tilework_formats::check_writable(output)?;
    }
    let a = Input { path: &options.a, layout: options.layout_a, flag: "--layout-a" };
    let b = options.b.as_deref();
    let b = b.map(|path| Input { path, layout: options.layout_b, flag: "--layout-b" });
    let routine = options.method.0.unwrap_or(Routine::Lu);
    let (a, b) = inputs::read_system((a, keeper.share(a, routine)?), b, &mut budget)?;
    let form = keeper.writes().then(|| b.as_ref().map_or(Dimensions::Two, |b| b.dimensions));
    let (shape, budget) = (a.shape, &budget);
    match (a.matrix, b.map(|b| b.matrix)) {
        (AnyMatrix::Real(a), None) => {
            deliver(solve(keeper.keep(a, shape)?, None, options, budget)?, form, options)
        }
        (AnyMatrix::Real(a), Some(AnyMatrix::Real(b))) => {
            deliver(solve(keeper.keep(a, shape)?, Some(b), options, budget)?, form, options)
        }
        // A real A acts on the real and the imaginary parts of B separately.
        (AnyMatrix::Real(a), Some(AnyMatrix::Complex(b))) => {
            let (x, report) = solve(keeper.keep(a, shape)?, Some(split(b)), options, budget)?;
            deliver((join(&x), report), form, options)
        }
        (AnyMatrix::Complex(a), b) => {
            let b = b.map(AnyMatrix::into_complex);
            deliver(solve(keeper.keep(a, shape)?, b, options, budget)?, form, options)
        }
    }
}

fn solve<T: Entry>(
    a: impl Coefficients<T>,
    b: Option<Matrix<T>>,
    options: &Options,
    budget: &Budget,
) -> Result<(Matrix<T>, Report), Failure> {
    let (a, path) = (&a, &options.a);
    let (b, right_side) = match b {
        Some(b) => (b, RightSide::File),
        None => (row_sums(path, a)?, RightSide::RowSums),
    };
    let solution = System { a, b: &b, path, budget }.solve(options.method)?;
    let (rows, cols) = a.shape();
    let mut report = Report::default();
    report.field("rows", rows);
    report.field("cols", cols);
    report.field("method", solution.routine.name());
    if let Some(reason) = &solution.reason {
        report.field("reason", reason.as_str());
    }
    if let Some(Inertia { positive, negative, .. }) = solution.inertia {
        report.field("positive_eigenvalues", positive);
        report.field("negative_eigenvalues", negative);
    }
    a.describe(solution.routine, &mut report);
    report.figure("seconds", solution.time.as_secs_f64());
    verdict::judge((a, &b), right_side, &solution, &mut report)?;
    Ok((solution.x, report))
}

fn deliver<T: Entry>(
    (x, mut report): (Matrix<T>, Report),
    form: Option<Dimensions>,
    options: &Options,
) -> Result<Report, Failure> {
    let Some(dimensions) = form else { return Ok(report) };
    match (&options.output, &options.b) {
        (Some(output), _) => {
            tilework_formats::write_with(output, x.view(), dimensions)?;
            report.field("output", output.display().to_string());
        }
        (None, Some(_)) => report.paragraph(preview::of(&x)),
        (None, None) => {
            report.paragraph("No B was given, so b = A·1, and all ones are a solution.")
        }
    }
    Ok(report)
}

/// A·1.
fn row_sums<T: Entry>(path: &Path, a: &impl Coefficients<T>) -> Result<Matrix<T>, Failure> {
    let mut ones = Matrix::try_zeros(a.shape().1, 1)?;
    ones.view_mut().fill(T::one());
    let b = a.times(ones.view())?;
    let Some(i) = b.as_slice().iter().position(|sum| !sum.all_finite()) else { return Ok(b) };
    let message = format!("{}: the sum of row {} is too large for an f64", path.display(), i + 1);
    Err(Failure::data(message).help("give a right-hand side B"))
}

/// The real and imaginary parts, in alternate columns.
fn split(b: Matrix<c64>) -> Matrix<f64> {
    Matrix::from_fn(b.rows(), 2 * b.cols(), |i, j| [b[(i, j / 2)].re, b[(i, j / 2)].im][j % 2])
}

/// The inverse of [`split`].
fn join(parts: &Matrix<f64>) -> Matrix<c64> {
    let entry = |i, j| c64::new(parts[(i, 2 * j)], parts[(i, 2 * j + 1)]);
    Matrix::from_fn(parts.rows(), parts.cols() / 2, entry)
}
