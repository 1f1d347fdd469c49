//! Recursions, chains and graphs through their public interface.

mod chains;
mod coarsening;
mod recursion;
