//! A and B from their files, within the memory that there is.

use std::path::Path;

use crate::Failure;
use tilework::{Matrix, Routine, c64};
use tilework_dense::Cyclic;
use tilework_formats::{AnyMatrix, Bytes, Cause, Dimensions, Layout, Note, Reading};

use super::{Coefficients, Entry, Keeper};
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
        let Reading { matrix: a, shape, notes, has_semicolons, .. } =
            read(a_input, keeper.share(a_input, routine)?, budget, COPIES_TO_FACTOR)?;
        let Some(b_input) = b_input else {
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
        let growth = if matches!(a, AnyMatrix::Complex(_)) { 2.0 } else { 1.0 };
        let b = read(b_input, [Cyclic::ALL; 2], budget, growth * COPIES_OF_B)?;
        if (has_semicolons || notes.contains(&Note::DecimalCommas)) && b.may_be_one_column {
            return Err(Failure::data(format!(
                "{} has semicolons or decimal commas, so each row of {} may be one number or two",
                a_path.display(),
                b_input.path.display()
            ))
            .help("give --layout-b decimal-comma for one, or --layout-b decimal-point for two"));
        }
        let (dimensions, b, b_path) = (b.dimensions, b.matrix, b_input.path);

        let ((rows, cols), (b_rows, b_cols)) = (shape, b.shape());
        if b_rows != rows {
            let (a_path, b_path) = (a_path.display(), b_path.display());
            return Err(Failure::data(format!(
                "the numbers of rows differ: {a_path} is {rows} × {cols}, \
                 and {b_path} is {b_rows} × {b_cols}"
            ))
            .help(mismatch_cure(rows, b_rows, b_cols)));
        }
        let system = match (a, b) {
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

/// Reads a matrix of which the run will hold `copies`, and says what was skipped.
fn read(
    input: Input,
    share: [Cyclic; 2],
    budget: &mut Budget,
    copies: f64,
) -> Result<Reading, Failure> {
    let Input { path, layout, flag } = input;
    let reading =
        tilework_formats::read_share(path, budget.limit(copies), layout.unwrap_or_default(), share);
    let reading = reading.map_err(|error| match &error.cause {
        Cause::TooLarge { .. } | Cause::LongTable { .. } => {
            Failure::data(error).help(budget.explain(copies))
        }
        cause if cause.names_layout() => {
            Failure::data(error).help(format!("a layout is given as {flag} WORD[,WORD…]"))
        }
        _ => Failure::data(error),
    })?;
    for note in &reading.notes {
        crate::note(format_args!("{}: {note}", path.display()));
    }
    let bytes = match &reading.matrix {
        AnyMatrix::Real(a) => size_of_val(a.as_slice()),
        AnyMatrix::Complex(a) => size_of_val(a.as_slice()),
    };
    budget.spend(copies, Bytes(bytes as u64));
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
