//! A and B from their files, within the memory that there is.

use tilework::{Matrix, c64};
use tilework_dense::Cyclic;
use tilework_formats::{AnyMatrix, Bytes, Cause, Error, Reading};

use super::meaning::{self, Input, Table};
use super::{Entry, names};
use crate::Failure;
use crate::memory::{Budget, COPIES_TO_FACTOR};

/// B, X, a refined X and its residual.
const COPIES_OF_B: f64 = 4.0;

/// A share of A, and all of B if there is one, with its rows in the order of A's.
pub fn read_system(
    (a_input, share): (Input, [Cyclic; 2]),
    b_input: Option<Input>,
    budget: &mut Budget,
) -> Result<(Reading, Option<Reading>), Failure> {
    let (a_path, mut for_a) = (a_input.path.display(), budget.clone());
    let mut a = read(a_input, share, budget, COPIES_TO_FACTOR)?;
    let Some(b_input) = b_input else {
        settle_alone(a_input, &a)?;
        // A matrix of no columns takes no memory, however many rows it has.
        let b = Bytes::of_matrix::<c64>(a.shape.0, COPIES_OF_B as usize);
        let refusal = |why| Failure::data(format!("{a_path}: b = A·1 {why}"));
        budget.check(b).map_err(refusal)?;
        budget.spend(1.0, b);
        return Ok((a, None));
    };
    // Beside a complex A, a real B doubles in size.
    let copies = COPIES_OF_B * if matches!(a.matrix, AnyMatrix::Complex(_)) { 2.0 } else { 1.0 };
    let mut for_b = budget.clone();
    let mut b =
        read(b_input, [Cyclic::ALL; 2], budget, copies).inspect_err(|_| tell(a_input, &a))?;
    let tables = [Table { input: a_input, reading: &a }, Table { input: b_input, reading: &b }];
    if meaning::has_header(tables[0], tables[1])? {
        drop(a);
        a = read(a_input.with_header(), share, &mut for_a, COPIES_TO_FACTOR)?;
    } else if meaning::has_header(tables[1], tables[0])? {
        b = read(b_input.with_header(), [Cyclic::ALL; 2], &mut for_b, copies)?;
    }
    tell(a_input, &a);
    tell(b_input, &b);

    let ((rows, cols), (b_rows, b_cols), b_path) = (a.shape, b.shape, b_input.path.display());
    if b_rows != rows {
        return Err(Failure::data(format!(
            "the numbers of rows differ: {a_path} is {rows} × {cols}, \
             and {b_path} is {b_rows} × {b_cols}"
        ))
        .help(mismatch_cure(rows, b_rows, b_cols)));
    }
    let tables = [Table { input: a_input, reading: &a }, Table { input: b_input, reading: &b }];
    meaning::check(tables[0], tables[1])?;
    if let Some(order) = names::order(tables[0], tables[1])? {
        crate::note(format_args!("{b_path}: put the rows in the order of {a_path}, by name"));
        b.matrix = match &b.matrix {
            AnyMatrix::Real(b) => AnyMatrix::Real(permuted(b, &order)),
            AnyMatrix::Complex(b) => AnyMatrix::Complex(permuted(b, &order)),
        };
    }
    Ok((a, Some(b)))
}

/// All of a matrix that has no right-hand side.
pub fn read_alone(input: Input, budget: &mut Budget) -> Result<Reading, Failure> {
    read_alone_or(input, budget, |error| input.failure(error))
}

/// The same, for a caller that has its own advice on a faulty file.
pub(super) fn read_alone_or(
    input: Input,
    budget: &mut Budget,
    explain: impl FnOnce(Error) -> Failure,
) -> Result<Reading, Failure> {
    let a = read_or(input, [Cyclic::ALL; 2], budget, COPIES_TO_FACTOR, explain)?;
    settle_alone(input, &a).map(|()| a)
}

/// Without a second file, nothing tells whether a first row of numbers is a header.
fn settle_alone(input: Input, a: &Reading) -> Result<(), Failure> {
    tell(input, a);
    a.may_have_header
        .as_ref()
        .map_or(Ok(()), |question| Err(input.failure(question.error(input.path))))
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
    read_or(input, share, budget, copies, |error| input.failure(error))
}

fn read_or(
    input: Input,
    share: [Cyclic; 2],
    budget: &mut Budget,
    copies: f64,
    explain: impl FnOnce(Error) -> Failure,
) -> Result<Reading, Failure> {
    let Input { path, layout, .. } = input;
    let reading =
        tilework_formats::read_share(path, budget.limit(copies), layout.unwrap_or_default(), share);
    let reading = reading.map_err(|error| match &error.cause {
        Cause::TooLarge { .. } | Cause::LongTable { .. } => {
            Failure::data(error).help(budget.explain(copies))
        }
        _ => explain(error),
    })?;
    let bytes = match &reading.matrix {
        AnyMatrix::Real(a) => size_of_val(a.as_slice()),
        AnyMatrix::Complex(a) => size_of_val(a.as_slice()),
    };
    budget.spend(copies, Bytes(bytes as u64));
    budget.spend(1.0, Bytes(reading.row_names.len() as u64));
    Ok(reading)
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
