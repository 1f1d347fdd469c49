//! What can be said of a flow without running it: its longest paths, and the best division of its
//! work.

mod classes;
mod division;
mod paths;

pub(crate) use classes::Classes;
pub(crate) use division::best_division;
pub(crate) use paths::GraphSummary;
