//! The command `solve`, wherever its matrix is kept.

mod meaning;
mod method;
mod names;
mod preview;
mod solver;
pub mod symmetry;
mod system;
mod verdict;

use std::path::{Path, PathBuf};

use crate::Failure;
use tilework::internal::output::Kind;
use tilework::{ContextBuilder, Element, Matrix, Routine, c64};
use tilework_formats::{Dimensions, Layout};
use tilework_linalg::Inertia;

use crate::memory::Budget;
use crate::report::Report;
use method::Method;
pub use solver::{Coefficients, Fault, Fit, Keeper, Solution};
pub use system::Input;
use system::System;
use verdict::RightSide;

const MATRIX: Kind =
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
    let (system, dimensions) = System::read(keeper, (a, routine), b, &mut budget)?;
    let (budget, form) = (&budget, keeper.writes().then_some(dimensions));
    match &system {
        System::Real { a, b } => deliver(solve((a, b), options, budget)?, form, options),
        System::Complex { a, b } => deliver(solve((a, b), options, budget)?, form, options),
        System::Split { a, parts } => {
            let (x, report) = solve((a, parts), options, budget)?;
            deliver((system::join(&x), report), form, options)
        }
    }
}

fn solve<T: Entry>(
    system @ (a, _): (&impl Coefficients<T>, &Matrix<T>),
    options: &Options,
    budget: &Budget,
) -> Result<(Matrix<T>, Report), Failure> {
    let (solution, reason) = method::solve(options.method, system, &options.a, budget)?;
    let (rows, cols) = a.shape();
    let mut report = Report::default();
    report.field("rows", rows);
    report.field("cols", cols);
    report.field("method", solution.routine.name());
    if let Some(reason) = reason {
        report.field("reason", reason);
    }
    if let Some(Inertia { positive, negative, .. }) = solution.inertia {
        report.field("positive_eigenvalues", positive);
        report.field("negative_eigenvalues", negative);
    }
    a.describe(solution.routine, &mut report);
    report.figure("seconds", solution.time.as_secs_f64());
    let right_side = if options.b.is_some() { RightSide::File } else { RightSide::RowSums };
    verdict::judge(system, right_side, &solution, &mut report)?;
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
