//! The coefficients that the data determine, and their standard errors.

use std::ops::Range;

use tilework::{Context, Error, Matrix, MatrixRef};

#[derive(Clone, Copy)]
pub(super) struct Coefficient {
    pub value: f64,
    /// There is none if the fit has as many coefficients as rows.
    pub standard_error: Option<f64>,
}

pub(super) struct Estimate {
    /// A column that depends on those before it has none.
    pub coefficients: Vec<Option<Coefficient>>,
    pub rank: usize,
    pub rcond: f64,
    pub residual_norm: f64,
}

impl Estimate {
    /// Fits b to the columns of A, which has at least as many rows. There is none if A is zero.
    ///
    /// The shortest solution would share one effect among dependent columns, by their units. So each
    /// that depends on earlier ones is left out, as in R's `lm`, and the others keep their meaning.
    pub fn of(
        context: &Context,
        a: MatrixRef<'_, f64>,
        b: &Matrix<f64>,
    ) -> Result<Option<Self>, Error> {
        let (mut kept, mut narrowed) = (Vec::from_iter(0..a.cols()), None::<Matrix<f64>>);
        let fit = loop {
            let columns = narrowed.as_ref().map_or(a, Matrix::view);
            let fit = context.least_squares(columns, b)?;
            let rank = fit.rank();
            if rank == kept.len() {
                break fit;
            }
            drop(fit);
            let mut is_dependent = vec![false; kept.len()];
            let rank_of_first =
                |count| Ok(context.least_squares(columns.block(0..a.rows(), 0..count), b)?.rank());
            mark_dependent(0..kept.len(), [0, rank], &rank_of_first, &mut is_dependent)?;
            kept = kept
                .into_iter()
                .zip(is_dependent)
                .filter_map(|(j, is_out)| (!is_out).then_some(j))
                .collect();
            if kept.is_empty() {
                return Ok(None);
            }
            let fewer = narrowed.insert(Matrix::try_zeros(a.rows(), kept.len())?);
            fewer.view_mut().update(|i, j, _| a[(i, kept[j])]);
        };
        let errors = (a.rows() > kept.len()).then(|| fit.standard_errors()).transpose()?;
        let mut coefficients = vec![None; a.cols()];
        for (k, &j) in kept.iter().enumerate() {
            let standard_error = errors.as_ref().map(|errors| errors[(k, 0)]);
            coefficients[j] = Some(Coefficient { value: fit.solution()[(k, 0)], standard_error });
        }
        let (rank, rcond, residual_norm) = (fit.rank(), fit.rcond(), fit.residual_norms()[0]);
        Ok(Some(Self { coefficients, rank, rcond, residual_norm }))
    }
}

/// Marks, by bisection, the columns of a range that add nothing to the rank of those before them.
/// The two ranks are those of the columns up to its start and up to its end.
fn mark_dependent(
    range: Range<usize>,
    [before, after]: [usize; 2],
    rank_of_first: &dyn Fn(usize) -> Result<usize, Error>,
    is_dependent: &mut [bool],
) -> Result<(), Error> {
    if after <= before {
        is_dependent[range].fill(true);
    } else if after - before < range.len() {
        let middle = range.start.midpoint(range.end);
        // Near the tolerance, rounding may give a rank that the two ends rule out.
        let least = after.saturating_sub(range.end - middle).max(before);
        let rank = rank_of_first(middle)?.clamp(least, after.min(before + middle - range.start));
        mark_dependent(range.start..middle, [before, rank], rank_of_first, is_dependent)?;
        mark_dependent(middle..range.end, [rank, after], rank_of_first, is_dependent)?;
    }
    Ok(())
}
