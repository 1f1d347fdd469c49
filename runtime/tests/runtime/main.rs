//! The runtime through its public interface.

mod chains;
mod coarsening;
mod failure;
mod forks;
mod order;
mod recursion;
mod replicas;
mod sharing;
