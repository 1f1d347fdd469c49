//! The options that name a call.

use tilework::{Precision, Routine};

use crate::report::Report;

/// A call, as far as its plan depends on it.
#[derive(clap::Args, Clone, Copy)]
pub struct Problem {
    /// The order of the matrix
    #[arg(long)]
    pub n: usize,
    #[arg(long, value_name = "R", default_value = "cholesky", help = routines("The routine", ""))]
    pub routine: Routine,
    /// f32, f64, c32 or c64
    #[arg(long, value_name = "P", default_value = "f64")]
    pub precision: Precision,
}

/// The help of an option that takes the names of routines.
pub(crate) fn routines(subject: &str, default: &str) -> String {
    let names = Vec::from_iter(Routine::ALL.iter().map(|routine| routine.name()));
    format!("{subject}: {}{default}", names.join(", "))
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
