//! A and B from their files, within the memory that there is.

use std::path::Path;

use crate::Failure;
use tilework::{Matrix, Routine, c64};
use tilework_dense::Cyclic;
use tilework_formats::{AnyMatrix, Bytes, Cause, Dimensions, Error, Layout, Reading};

use super::meaning::{self, Table};
use super::{Coefficients, Entry, Keeper, names};
use crate::memory::{Budget, COPIES_TO_FACTOR};

/// B, X, a refined X and its residual.
const COPIES_OF_B: f64 = 4.0;

/// A file, and what the command line says of it.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub path: &'a Path,
    pub layout: Option<Layout>,
    /// The option that gives `layout`.
    pub flag: &'static str,
}

impl Input<'_> {
    /// A fault of this file, with the option for any layout that it names.
    pub(super) fn failure(self, error: Error) -> Failure {
        if !error.cause.names_layout() {
            return Failure::data(error);
        }
        Failure::data(error).help(format!("a layout is given as {} WORD[,WORD…]", self.flag))
    }

    fn with_header(self) -> Self {
        let mut layout = self.layout.unwrap_or_default();
        layout.header = Some(true);
        Self { layout: Some(layout), ..self }
    }
}

/// A·X = B in the arithmetic of A.
pub enum System<K: Keeper> {
    Real {
        a: K::Kept<f64>,
        b: Matrix<f64>,
    },
    Complex {
        a: K::Kept<c64>,
        b: Matrix<c64>,
    },
    /// A real A acts on the real and imaginary parts of B separately. They alternate in `parts`.
    Split {
        a: K::Kept<f64>,
        parts: Matrix<f64>,
    },
}

impl<K: Keeper> System<K> {
    /// The system, and the dimensions of B in its file.
    pub fn read(
        keeper: &K,
        (a_input, routine): (Input, Routine),
        b_input: Option<Input>,
        budget: &mut Budget,
    ) -> Result<(Self, Dimensions), Failure> {
        let a_path = a_input.path;
        let (share, for_a) = (keeper.share(a_input, routine)?, budget.clone());
        let mut a = read(a_input, share, budget, COPIES_TO_FACTOR)?;
        let Some(b_input) = b_input else {
            tell(a_input, &a);
            if let Some(question) = &a.may_have_header {
                return Err(a_input.failure(question.error(a_path)));
            }
            let Reading { matrix: a, shape, .. } = a;
            // A matrix of no columns takes no memory, however many rows it has.
            let b = Bytes::of_matrix::<c64>(shape.0, COPIES_OF_B as usize);
            let refusal = |why| Failure::data(format!("{}: b = A·1 {why}", a_path.display()));
            budget.check(b).map_err(refusal)?;
            budget.spend(1.0, b);
            let system = match a {
                AnyMatrix::Real(a) => {
                    let a = keeper.keep(a, shape)?;
                    Self::Real { b: row_sums(a_path, &a)?, a }
                }
                AnyMatrix::Complex(a) => {
                    let a = keeper.keep(a, shape)?;
                    Self::Complex { b: row_sums(a_path, &a)?, a }
                }
            };
            return Ok((system, Dimensions::Two));
        };
        // Beside a complex A, a real B doubles in size.
        let copies =
            COPIES_OF_B * if matches!(a.matrix, AnyMatrix::Complex(_)) { 2.0 } else { 1.0 };
        let mut for_b = budget.clone();
        let mut b =
            read(b_input, [Cyclic::ALL; 2], budget, copies).inspect_err(|_| tell(a_input, &a))?;
        let tables = [Table { input: a_input, reading: &a }, Table { input: b_input, reading: &b }];
        if meaning::has_header(tables[0], tables[1])? {
            drop(a);
            a = read(a_input.with_header(), share, &mut { for_a }, COPIES_TO_FACTOR)?;
        } else if meaning::has_header(tables[1], tables[0])? {
            b = read(b_input.with_header(), [Cyclic::ALL; 2], &mut for_b, copies)?;
        }
        tell(a_input, &a);
        tell(b_input, &b);

        let (shape @ (rows, cols), (b_rows, b_cols), b_path) = (a.shape, b.shape, b_input.path);
        if b_rows != rows {
            let (a_path, b_path) = (a_path.display(), b_path.display());
            return Err(Failure::data(format!(
                "the numbers of rows differ: {a_path} is {rows} × {cols}, \
                 and {b_path} is {b_rows} × {b_cols}"
            ))
            .help(mismatch_cure(rows, b_rows, b_cols)));
        }
        let tables = [Table { input: a_input, reading: &a }, Table { input: b_input, reading: &b }];
        meaning::check(tables[0], tables[1])?;
        if let Some(order) = names::order(tables[0], tables[1])? {
            let (a_path, b_path) = (a_path.display(), b_path.display());
            crate::note(format_args!("{b_path}: put the rows in the order of {a_path}, by name"));
            b.matrix = match &b.matrix {
                AnyMatrix::Real(b) => AnyMatrix::Real(permuted(b, &order)),
                AnyMatrix::Complex(b) => AnyMatrix::Complex(permuted(b, &order)),
            };
        }
        let dimensions = b.dimensions;
        let system = match (a.matrix, b.matrix) {
            (AnyMatrix::Real(a), AnyMatrix::Real(b)) => Self::Real { a: keeper.keep(a, shape)?, b },
            (AnyMatrix::Real(a), AnyMatrix::Complex(b)) => {
                Self::Split { a: keeper.keep(a, shape)?, parts: split(&b) }
            }
            (AnyMatrix::Complex(a), b) => {
                Self::Complex { a: keeper.keep(a, shape)?, b: b.into_complex() }
            }
        };
        Ok((system, dimensions))
    }
}

fn mismatch_cure(rows: usize, b_rows: usize, b_cols: usize) -> &'static str {
    if (b_rows, b_cols) == (1, rows) {
        "each right-hand side is a column of B, so save this row as a column"
    } else if b_rows == rows + 1 {
        "each right-hand side is a column of B; if B is a table whose first row is a header, \
         such as the `0` of pandas, give --layout-b header"
    } else {
        "give A first; each right-hand side is a column of B"
    }
}

fn permuted<T: Entry>(b: &Matrix<T>, order: &[usize]) -> Matrix<T> {
    Matrix::from_fn(b.rows(), b.cols(), |i, j| b[(order[i], j)])
}

/// Says what was skipped.
fn tell(input: Input, reading: &Reading) {
    for note in &reading.notes {
        crate::note(format_args!("{}: {note}", input.path.display()));
    }
}

/// Reads a matrix of which the run will hold `copies`.
fn read(
    input: Input,
    share: [Cyclic; 2],
    budget: &mut Budget,
    copies: f64,
) -> Result<Reading, Failure> {
    let Input { path, layout, .. } = input;
    let reading =
        tilework_formats::read_share(path, budget.limit(copies), layout.unwrap_or_default(), share);
    let reading = reading.map_err(|error| match &error.cause {
        Cause::TooLarge { .. } | Cause::LongTable { .. } => {
            Failure::data(error).help(budget.explain(copies))
        }
        _ => input.failure(error),
    })?;
    let bytes = match &reading.matrix {
        AnyMatrix::Real(a) => size_of_val(a.as_slice()),
        AnyMatrix::Complex(a) => size_of_val(a.as_slice()),
    };
    budget.spend(copies, Bytes(bytes as u64));
    budget.spend(1.0, Bytes(reading.row_names.len() as u64));
    Ok(reading)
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

fn split(b: &Matrix<c64>) -> Matrix<f64> {
    Matrix::from_fn(b.rows(), 2 * b.cols(), |i, j| [b[(i, j / 2)].re, b[(i, j / 2)].im][j % 2])
}

/// The complex matrix whose parts alternate in the columns of `parts`.
pub fn join(parts: &Matrix<f64>) -> Matrix<c64> {
    let entry = |i, j| c64::new(parts[(i, 2 * j)], parts[(i, 2 * j + 1)]);
    Matrix::from_fn(parts.rows(), parts.cols() / 2, entry)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_matrix_is_charged_for_every_copy_of_it() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.mtx");
        tilework_formats::write(&path, Matrix::<c64>::identity(10).view()).unwrap();
        let input = Input { path: &path, layout: None, flag: "--layout-a" };
        let mut budget = Budget::new(Bytes(5 * 1600));
        read(input, [Cyclic::ALL; 2], &mut budget, 2.0).unwrap();
        assert!(read(input, [Cyclic::ALL; 2], &mut budget, 3.5).is_err());
        read(input, [Cyclic::ALL; 2], &mut budget, 3.0).unwrap();
        assert!(read(input, [Cyclic::ALL; 2], &mut budget, 1.0).is_err());
    }
}
