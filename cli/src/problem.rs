//! The options that name a call.

use tilework::{Precision, Routine};

use crate::report::Report;

/// A call, as far as its plan depends on it.
#[derive(clap::Args, Clone, Copy)]
pub struct Problem {
    /// The order of the matrix
    #[arg(long)]
    pub n: usize,
    /// cholesky, lu or qr
    #[arg(long, value_name = "R", default_value = "cholesky")]
    pub routine: Routine,
    /// f32, f64, c32 or c64
    #[arg(long, value_name = "P", default_value = "f64")]
    pub precision: Precision,
}

impl Problem {
    /// Opens a report on this call.
    pub fn report(self) -> Report {
        let mut report = Report::default();
        report.field("routine", self.routine.name());
        report.field("precision", self.precision.name());
        report.field("n", self.n);
        report
    }
}
