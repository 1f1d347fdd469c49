//! The runtime through its public interface.

mod failure;
mod forks;
mod order;
mod replicas;
mod sharing;
