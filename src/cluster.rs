//! How a matrix is distributed over the nodes of a cluster, for `tilework-distributed` and for
//! [simulating](crate::SimulatedContext::simulate_cluster) it.

pub use tilework_linalg::ClusterSimulation;
pub use tilework_models::{Distribution, Grid, NotAGrid};
