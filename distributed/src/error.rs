//! Why a collective call fails.

/// Why a collective call fails. Every rank gets the same.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// What a single process would have found: a numerical failure, or shapes that do not fit.
    #[error(transparent)]
    Routine(#[from] tilework::Error),
    /// The ranks made different calls, or gave different arguments.
    #[error("the ranks disagree: rank 0 calls for {first}, and rank {rank} for {other}")]
    #[non_exhaustive]
    Mismatch {
        /// The call of rank 0.
        first: String,
        /// The lowest rank whose call differs.
        rank: usize,
        /// That call.
        other: String,
    },
    /// A rank has dropped its [`World`](crate::World), by returning or by a panic.
    #[error("rank {rank} has left, and takes no part in this call")]
    #[non_exhaustive]
    Left {
        /// The lowest such rank.
        rank: usize,
    },
    /// Something failed on one rank or more, such as a file, a setting, memory, a GPU or a panic.
    #[error("on rank {rank}: {message}")]
    #[non_exhaustive]
    Rank {
        /// The lowest such rank.
        rank: usize,
        /// What it found.
        message: String,
    },
    /// An argument cannot be used, alike on every rank.
    #[error("invalid {name}: {cause}")]
    #[non_exhaustive]
    Argument {
        /// Which one.
        name: &'static str,
        /// What is wrong with it.
        cause: String,
    },
}
