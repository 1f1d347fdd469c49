//! Fits the last column of a CSV file to a constant and the other columns, by least squares.
//!
//!     cargo run --example fit -- examples/heating.csv
//!
//! It reads with the reader of our programs, whose interface any release may change.

use std::error::Error;
use std::process::ExitCode;

use tilework::Matrix;
use tilework_formats::{AnyMatrix, Bytes, Layout};

fn fit() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).ok_or("name a CSV file, such as examples/heating.csv")?;
    let reading = tilework_formats::read_with(path, Bytes(4 << 30), Layout::default())?;
    reading.notes.iter().for_each(|note| eprintln!("note: {note}"));
    let (table, last) = match reading.matrix {
        AnyMatrix::Real(table) if table.cols() > 1 => {
            let last = table.cols() - 1;
            (table, last)
        }
        _ => return Err("the file must have two or more columns of real numbers".into()),
    };

    let rows = table.rows();
    let a = Matrix::from_fn(rows, last + 1, |i, j| if j == 0 { 1.0 } else { table[(i, j - 1)] });
    let fit = tilework::least_squares(&a, table.view().block(0..rows, last..last + 1))?;
    let (x, errors) = (fit.solution(), fit.standard_errors()?);
    println!("{:10}{:>14}{:>16}", "", "coefficient", "standard error");
    for j in 0..=last {
        let name = if j == 0 { "constant".into() } else { format!("column {j}") };
        println!("{name:10}{:>14.6e}{:>16.2e}", x[(j, 0)], errors[(j, 0)]);
    }
    let deviation = fit.residual_norms()[0] / ((rows - a.cols()) as f64).sqrt();
    println!("{rows} rows; the residuals' standard deviation is {deviation:.4e}");
    Ok(())
}

fn main() -> ExitCode {
    fit()
        .map_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
