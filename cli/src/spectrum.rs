//! The commands `eigh` and `svd`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use tilework::{Context, Matrix, MatrixRef, Routine, Subset, Triangle, Vectors};
use tilework_formats::{AnyMatrix, Bytes, Dimensions, Layout};
use tilework_linalg::Symmetry;
use tilework_linalg::svd::CutOff;
use tilework_models::square_order;
use tilework_testing::{RESIDUAL_BOUND, eigenpairs_residual, svd_residual};

use crate::Failure;
use crate::memory::Budget;
use crate::report::Report;
use crate::solve::{Entry, Input, MATRIX, read_alone, symmetry};

/// People see so many values at each end of a long list.
const SHOWN: usize = 5;

#[derive(clap::Args)]
struct Common {
    /// The matrix: a Matrix Market, .npy, CSV or TSV file, plain or gzipped
    file: PathBuf,
    /// Write the values to this file: .mtx, .npy, .csv or .tsv, and then perhaps .gz
    #[arg(long, value_name = "FILE")]
    values: Option<PathBuf>,
    /// Settle what the table leaves open: header, no-header, row-names, no-row-names, ignore-names,
    /// decimal-point, decimal-comma, skip=N
    #[arg(long, value_name = "LIST")]
    layout: Option<Layout>,
}

#[derive(clap::Args)]
pub struct EighOptions {
    #[command(flatten)]
    common: Common,
    /// Write the eigenvectors to this file, one a column
    #[arg(long, value_name = "FILE")]
    vectors: Option<PathBuf>,
    /// Read only this triangle, and take the other for its mirror image
    #[arg(long, value_parser = ["lower", "upper"], ignore_case = true)]
    triangle: Option<String>,
    /// Only the K smallest eigenvalues
    #[arg(long, value_name = "K", conflicts_with = "largest", value_parser = count)]
    smallest: Option<usize>,
    /// Only the K largest
    #[arg(long, value_name = "K", value_parser = count)]
    largest: Option<usize>,
}

fn count(text: &str) -> Result<usize, &'static str> {
    text.parse().ok().filter(|&count| count > 0).ok_or("it must be a whole number from 1 up")
}

#[derive(clap::Args)]
pub struct SvdOptions {
    #[command(flatten)]
    common: Common,
    /// Write the left singular vectors U to this file, one a column
    #[arg(long, value_name = "FILE")]
    left: Option<PathBuf>,
    /// The same for the right ones: V, and not its transpose
    #[arg(long, value_name = "FILE")]
    right: Option<PathBuf>,
}

impl Common {
    /// Reads the matrix, once no output would replace it, another output, or a file of another kind.
    fn read(&self, vectors: &[(&str, &Option<PathBuf>)]) -> Result<(AnyMatrix, Budget), Failure> {
        let mut others = vec![self.file.clone()];
        others.extend(tilework::internal::trace_file(Context::builder())?);
        for &(option, path) in [("--values", &self.values)].iter().chain(vectors) {
            let Some(path) = path else { continue };
            crate::files::check_output_of(option, MATRIX, path, others.clone())?;
            tilework_formats::check_writable(path)?;
            others.push(path.clone());
        }
        let (input, mut budget) = (
            Input { path: &self.file, layout: self.layout, flag: "--layout" },
            Budget::available(),
        );
        Ok((read_alone(input, &mut budget)?.matrix, budget))
    }

    fn refusal(&self, why: impl std::fmt::Display) -> Failure {
        Failure::data(format!("{}: {why}", self.file.display()))
    }

    /// Runs a routine on a copy, if there is the room for so many more entries, and starts its report.
    fn timed<T: Entry, R>(
        &self,
        (a, routine): (&Matrix<T>, Routine),
        (budget, more): (&Budget, usize),
        call: impl FnOnce(&Context, Matrix<T>) -> Result<R, tilework::Error>,
    ) -> Result<(R, Report), Failure> {
        budget
            .check(Bytes::of_matrix::<T>(more, 1))
            .map_err(|why| self.refusal(format!("finding the vectors {why}")))?;
        let (context, copy) = (Context::builder().build()?, Matrix::try_from_view(a.view())?);
        let start = Instant::now();
        let found = call(&context, copy).map_err(|error| self.refusal(error))?;
        let (seconds, mut report) = (start.elapsed().as_secs_f64(), Report::default());
        report.field("rows", a.rows());
        report.field("cols", a.cols());
        report.field(
            "nb",
            context.plan(routine, T::PRECISION, square_order([a.rows(), a.cols()])).plan.tile_size,
        );
        report.figure("seconds", seconds);
        Ok((found, report))
    }

    /// Adds the values, and writes them and the vectors, unless the residual shows that those are wrong.
    fn finish<T: Entry>(
        &self,
        (a, values, residual): (&Matrix<T>, &[f64], Option<f64>),
        vectors: &[(&Option<PathBuf>, &Matrix<T>)],
        mut report: Report,
    ) -> Result<Report, Failure> {
        // Subnormal values have fewer digits to be right in.
        let most = a.as_slice().iter().map(|x| x.modulus()).fold(0.0, f64::max);
        match residual.map(|residual| residual * (most / f64::MIN_POSITIVE).min(1.0)) {
            Some(residual) if residual < RESIDUAL_BOUND => report.figure("residual", residual),
            Some(residual) => {
                return Err(self.refusal(format!(
                    "the result is wrong: its scaled residual is {residual:.2e}"
                )));
            }
            None => {}
        }
        let mut lines = Vec::from_iter(values.iter().map(|value| format!("{value:?}")));
        if let Some(hidden) =
            values.len().checked_sub(2 * SHOWN).filter(|&hidden| hidden > 2 * SHOWN)
        {
            lines.splice(
                SHOWN..SHOWN + hidden,
                [format!("… {hidden} more; --values FILE writes them all")],
            );
        }
        report.field_as("values", values, lines.join(&format!("\n{:16}", "")));
        let mut written: Vec<&Path> = Vec::new();
        if let Some(path) = &self.values {
            tilework_formats::write_with(path, MatrixRef::from_column(values), Dimensions::One)?;
            written.push(path);
        }
        for (path, vectors) in
            vectors.iter().filter_map(|&(path, vectors)| Some((path.as_ref()?, vectors)))
        {
            tilework_formats::write(path, vectors.view())?;
            written.push(path);
        }
        if !written.is_empty() {
            report.list(
                "outputs",
                &Vec::from_iter(written.iter().map(|path| path.display().to_string())),
            );
        }
        Ok(report)
    }
}

impl EighOptions {
    pub fn run(&self) -> Result<Report, Failure> {
        match self.common.read(&[("--vectors", &self.vectors)])? {
            (AnyMatrix::Real(a), budget) => self.solve(&self.mirrored(a), &budget),
            (AnyMatrix::Complex(a), budget) => self.solve(&self.mirrored(a), &budget),
        }
    }

    fn mirrored<T: Entry>(&self, mut a: Matrix<T>) -> Matrix<T> {
        if let Some(triangle) = self.triangle.as_ref().filter(|_| a.rows() == a.cols()) {
            let is_lower = triangle.eq_ignore_ascii_case("lower");
            let mut lower = if is_lower { a.view_mut() } else { a.view_mut().transposed() };
            for j in 0..lower.cols() {
                lower[(j, j)] = T::from_real(lower[(j, j)].re());
                (0..j).for_each(|i| lower[(i, j)] = lower[(j, i)].conjugate());
            }
        }
        a
    }

    fn solve<T: Entry>(&self, a: &Matrix<T>, budget: &Budget) -> Result<Report, Failure> {
        let (n, common, has_vectors) = (a.rows(), &self.common, self.vectors.is_some());
        let diagonal = Vec::from_iter((0..n.min(a.cols())).map(|i| a[(i, i)]));
        let unsuited = match a.cols() {
            cols if cols != n => Some(format!("the matrix is not square: it is {n} × {cols}")),
            _ => symmetry::fault((Symmetry::Hermitian, &diagonal), 0, [a.view(); 2]),
        };
        if let Some(why) = unsuited {
            let help = "`tilework svd` takes any matrix; if this one is symmetric but for rounding, \
                as in single precision, give `--triangle lower`";
            return Err(common.refusal(why).help(help));
        }
        let count = self.smallest.or(self.largest).unwrap_or(n);
        if count > n {
            return Err(common
                .refusal(format!("the matrix has {n} eigenvalues, and {count} are asked for")));
        }
        let subset = Subset::Indices(if self.largest.is_some() { n - count..n } else { 0..count });
        let more = if has_vectors { 2 * n * n } else { 0 };
        let ((values, vectors), mut report) = common.timed(
            (a, Routine::Eigh),
            (budget, more),
            |context, copy| match has_vectors {
                true => {
                    context.eigh_with(copy, Triangle::Lower, subset).map(tilework::Eigh::into_parts)
                }
                false => Ok((
                    context.eigenvalues_with(copy, Triangle::Lower, subset)?,
                    Matrix::zeros(0, 0),
                )),
            },
        )?;
        if count == n {
            let signs = Vec::from_iter(
                CutOff::new::<T>([n; 2], None)?.places(&values).map(|k| values[k] > 0.0),
            );
            let positive = signs.iter().filter(|&&is_positive| is_positive).count();
            report.field("positive", positive);
            report.field("negative", signs.len() - positive);
            report.field("near_zero", n - signs.len());
        }
        let residual = has_vectors.then(|| eigenpairs_residual(a.view(), &values, vectors.view()));
        common.finish((a, &values, residual), &[(&self.vectors, &vectors)], report)
    }
}

impl SvdOptions {
    pub fn run(&self) -> Result<Report, Failure> {
        match self.common.read(&[("--left", &self.left), ("--right", &self.right)])? {
            (AnyMatrix::Real(a), budget) => self.decompose(&a, &budget),
            (AnyMatrix::Complex(a), budget) => self.decompose(&a, &budget),
        }
    }

    fn decompose<T: Entry>(&self, a: &Matrix<T>, budget: &Budget) -> Result<Report, Failure> {
        // The residual needs both sides.
        let (shape @ [m, n], has_vectors) =
            ([a.rows(), a.cols()], self.left.is_some() || self.right.is_some());
        let (side, more) = if has_vectors {
            (Vectors::Thin, m.min(n) * (m + n + 2 * m.min(n)))
        } else {
            (Vectors::None, 0)
        };
        let (found, mut report) =
            self.common.timed((a, Routine::Svd), (budget, more), |context, copy| {
                context.svd_with(copy, side, side)
            })?;
        let (values, u, v) = (found.values(), found.u(), found.v());
        report.field("rank", CutOff::new::<T>(shape, None)?.places(values).count());
        if let Some((&most, &least)) = values.first().zip(values.last()) {
            report.figure("norm", most);
            report.figure("condition", if least > 0.0 { most / least } else { f64::INFINITY });
        }
        let residual = has_vectors.then(|| svd_residual(a.view(), values, [u.view(), v.view()]));
        self.common.finish((a, values, residual), &[(&self.left, u), (&self.right, v)], report)
    }
}
