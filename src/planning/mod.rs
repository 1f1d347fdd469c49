//! Finding the plan of a call: in the tuning files, or else by formula.

pub(crate) mod places;
mod planner;
mod tables;
mod tuned;

pub(crate) use planner::{GpuId, GpuInventory, Planner};
pub(crate) use tables::Tables;
use tilework_models::Plan;
pub(crate) use tilework_models::tuning::Source;
pub(crate) use tuned::Tuned;

/// The plan for one call.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Choice {
    /// How the call runs.
    pub plan: Plan,
    /// Where that comes from.
    pub source: Source,
    /// Why a file, a table or a part of a plan was not used.
    pub notes: Vec<String>,
    /// Whether the plan was tuned for this shape, so that no rule for thin matrices overrides it.
    pub(crate) is_for_shape: bool,
}
