//! A fit, as its reader sees it.

use serde_json::json;
use tilework::Routine;
use tilework_formats::excerpt;

use super::Design;
use super::estimate::Estimate;
use crate::report::Report;
use crate::solve::preview::exact;
use crate::warn;

/// The fields on the fit as a whole. It warns of what the data leave open.
pub(super) fn report(design: &Design, estimate: &Estimate) -> Report {
    let &Estimate { rank, rcond, residual_norm, .. } = estimate;
    let (rows, mut report) = (design.a.rows(), Report::default());
    report.field("rows", rows);
    report.field("cols", design.a.cols());
    report.field("method", Routine::Qr.name());
    report.field_as("response", design.response.as_str(), excerpt(&design.response));
    report.figure("rcond", rcond);
    report.field("rank", rank);
    report.field_as("residual_norm", residual_norm, exact(residual_norm));
    if rows > rank {
        let deviation = residual_norm / ((rows - rank) as f64).sqrt();
        report.field_as("residual_sd", deviation, rounded(deviation));
    } else {
        warn(
            "there are as many coefficients as rows, so the fit is exact and has no standard errors",
        );
    }
    if let Some(spread) = Some(spread(design)).filter(|spread| spread.is_normal()) {
        let r_squared = (1.0 - (residual_norm / spread).powi(2)).max(0.0);
        report.field_as("r_squared", r_squared, rounded(r_squared));
    }
    for j in (0..design.terms.len()).filter(|&j| estimate.coefficients[j].is_none()) {
        let (name, first) = (excerpt(&design.terms[j]), design.a[(0, j)]);
        let why = match (1..rows).all(|i| design.a[(i, j)] == first) {
            true if first == 0.0 => "it is zero in every row",
            true if design.has_intercept => {
                "it is constant, as the intercept is (--no-intercept keeps it)"
            }
            _ => "it is a linear combination of the terms before it",
        };
        warn(format_args!("`{name}` is left out of the fit: {why}"));
    }
    report
}

/// The length of the response about its mean, or about zero without an intercept.
fn spread(design: &Design) -> f64 {
    let b = design.b.as_slice();
    // The mean of a constant response comes out exact this way.
    let mean = b[0] + b.iter().map(|y| (y - b[0]) / b.len() as f64).sum::<f64>();
    let centre = if design.has_intercept { mean } else { 0.0 };
    b.iter().fold(0.0, |length, y| (y - centre).hypot(length))
}

pub(super) fn list_coefficients(design: &Design, estimate: &Estimate, report: &mut Report) {
    let mut cells = vec![["term", "estimate", "standard_error"].map(str::to_owned)];
    let mut records = Vec::new();
    for (name, coefficient) in design.terms.iter().zip(&estimate.coefficients) {
        let value = coefficient.map(|coefficient| coefficient.value);
        let error = coefficient.and_then(|coefficient| coefficient.standard_error);
        records.push(json!({"name": name, "estimate": value, "standard_error": error}));
        let text = |number: Option<f64>| number.map_or("none".to_owned(), rounded);
        cells.push([excerpt(name), text(value), text(error)]);
    }
    let [names, values, errors] =
        [0, 1, 2].map(|j| cells.iter().map(|row| row[j].chars().count()).max().unwrap_or(0));
    let line = |[name, value, error]: &[String; 3]| {
        format!("{name:<names$}  {value:>values$}  {error:>errors$}")
    };
    report.table("coefficients", records, Vec::from_iter(cells.iter().map(line)).join("\n"));
}

/// Seven digits.
fn rounded(x: f64) -> String {
    match x.abs() {
        0.0 => "0".to_owned(),
        size @ 1e-4..1e7 => format!("{x:.*}", (6.0 - size.log10().floor()) as usize),
        _ => format!("{x:.6e}"),
    }
}
