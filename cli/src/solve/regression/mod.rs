//! `solve --response`: one column of a table, fitted to the others.

mod columns;
mod estimate;
mod summary;

use std::collections::HashSet;

use tilework::{Context, Matrix, Routine};
use tilework_formats::{AnyMatrix, Bytes, Cause, Dimensions, Error, Reading, excerpt};

use super::{Input, Options, inputs};
use crate::memory::{self, Budget};
use crate::report::Report;
use crate::{Failure, warn};
use columns::Columns;
use estimate::Estimate;

const INTERCEPT: &str = "(intercept)";

/// Which columns of a table are fitted to which.
#[derive(clap::Args)]
pub struct Model {
    /// Fit this column of A to the others: its name, or its number from 1
    #[arg(long, value_name = "COLUMN", conflicts_with_all = ["b", "layout_b"])]
    response: Option<String>,
    /// Fit the response to these columns only
    #[arg(long, value_name = "LIST", value_delimiter = ',', requires = "response")]
    #[arg(conflicts_with = "b")]
    predictors: Option<Vec<String>>,
    /// Fit the response without a constant term
    #[arg(long, requires = "response", conflicts_with = "b")]
    no_intercept: bool,
}

/// The system that a model makes of a table.
struct Design {
    response: String,
    /// The name of each column of `a`.
    terms: Vec<String>,
    has_intercept: bool,
    a: Matrix<f64>,
    b: Matrix<f64>,
}

impl Model {
    /// The fit, if a response is named.
    pub fn run(&self, options: &Options) -> Option<Result<Report, Failure>> {
        self.response.as_deref().map(|response| self.fit(response, options))
    }

    fn fit(&self, response: &str, options: &Options) -> Result<Report, Failure> {
        if let Some(routine) = options.method.0.filter(|&routine| routine != Routine::Qr) {
            let message =
                format!("--response fits by qr, so it cannot take --method {}", routine.name());
            return Err(Failure::usage(message));
        }
        let (context, mut budget) = (Context::builder().build()?, Budget::available());
        options.output.as_ref().map(tilework_formats::check_writable).transpose()?;
        let input = Input { path: &options.a, layout: options.layout_a, flag: "--layout-a" };
        let table = inputs::read_alone_or(input, &mut budget, |error| explain(input, error))?;
        let design = self.design(response, (input, table), &budget)?;
        let estimate =
            Estimate::of(&context, design.a.view(), &design.b).map_err(|error| match error {
                tilework::Error::NotFinite { .. } => refusal(input, "the fit overflows an f64")
                    .help("give the largest and the smallest columns other units"),
                error => error.into(),
            })?;
        let estimate =
            estimate.ok_or_else(|| refusal(input, "every predictor is zero in all rows"))?;
        let mut report = summary::report(&design, &estimate);
        if let Some(output) = &options.output {
            let x = Matrix::from_fn(design.terms.len(), 1, |j, _| {
                estimate.coefficients[j].map_or(0.0, |coefficient| coefficient.value)
            });
            tilework_formats::write_with(output, x.view(), Dimensions::Two)?;
            report.field("output", output.display().to_string());
        }
        summary::list_coefficients(&design, &estimate, &mut report);
        Ok(report)
    }

    /// It gives the table up, so that the fit has its memory.
    fn design(
        &self,
        response: &str,
        (input, table): (Input, Reading),
        budget: &Budget,
    ) -> Result<Design, Failure> {
        let AnyMatrix::Real(numbers) = &table.matrix else {
            return Err(refusal(input, "--response needs real numbers, and these are complex")
                .help("give the predictors as A and the response as B"));
        };
        let columns = Columns::new(input, &table);
        let response = columns.find("--response", response)?;
        let predictors = match &self.predictors {
            Some(list) => columns.find_all("--predictors", list, response)?,
            None => columns.others(response)?,
        };
        warn_of_categories(input, &table);

        let has_intercept = !self.no_intercept;
        let sources =
            has_intercept.then_some(None).into_iter().chain(predictors.into_iter().map(Some));
        let sources = Vec::from_iter(sources);
        let (rows, cols) = (numbers.rows(), sources.len());
        if cols == 0 {
            return Err(refusal(
                input,
                "there is no predictor and no intercept to fit the response to",
            ));
        }
        if rows < cols {
            return Err(refusal(
                input,
                format!("{cols} coefficients need as many rows, and there are {rows}"),
            )
            .help("choose fewer columns with --predictors"));
        }
        // B and the intercept, each with its copy in the factors.
        let vectors = Bytes::of_matrix::<f64>(rows, 4).0;
        let more = memory::more_for_least_squares::<f64>(rows, cols, 1).0.saturating_add(vectors);
        budget.check(Bytes(more)).map_err(|why| refusal(input, format!("least squares {why}")))?;
        let mut a = Matrix::try_zeros(rows, cols)?;
        a.view_mut().update(|i, j, _| sources[j].map_or(1.0, |source| numbers[(i, source)]));
        let name =
            |source: &Option<usize>| source.map_or(INTERCEPT.to_owned(), |j| columns.name(j));
        Ok(Design {
            response: columns.name(response),
            terms: sources.iter().map(name).collect(),
            has_intercept,
            a,
            b: Matrix::try_from_view(numbers.view().block(0..rows, response..response + 1))?,
        })
    }
}

fn refusal(input: Input, why: impl std::fmt::Display) -> Failure {
    Failure::data(format!("{}: {why}", input.path.display()))
}

/// Tables of observations have gaps and columns of text, which no layout cures.
fn explain(input: Input, error: Error) -> Failure {
    use Cause::{Cell, EmptyCell, NoNumbers, NotFinite, Ragged};
    let lacks_number = matches!(
        error.cause,
        Cell { .. } | EmptyCell { .. } | NoNumbers { .. } | NotFinite { .. } | Ragged { .. }
    );
    if !lacks_number {
        return input.failure(error);
    }
    let layout = if error.cause.names_layout() {
        "; a layout is given as --layout-a WORD[,WORD…]"
    } else {
        ""
    };
    Failure::data(error).help(format!(
        "a fit needs a number in every cell beside the row names: fill in or delete a row with a \
         missing value, and delete a column of text or code it as columns of 0 and 1{layout}"
    ))
}

/// A first column of text is skipped as row names, but one that repeats is more likely a variable.
fn warn_of_categories(input: Input, table: &Reading) {
    let mut seen = HashSet::new();
    let is_declared = input.layout.is_some_and(|layout| layout.row_names.is_some());
    if let Some(name) = table.row_names.lines().find(|&name| !is_declared && !seen.insert(name)) {
        warn(format_args!(
            "{}: the first column is not in the fit, though `{}` repeats in it as a category would; \
             to fit it, code it as columns of 0 and 1",
            input.path.display(),
            excerpt(name)
        ));
    }
}
