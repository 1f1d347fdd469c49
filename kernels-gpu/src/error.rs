//! Why a GPU cannot be used.

/// Why a GPU cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum GpuError {
    /// A library cannot be loaded.
    #[error("{library} was not found; {cure}")]
    #[non_exhaustive]
    Missing {
        /// Its file's name.
        library: &'static str,
        /// How to get it.
        cure: &'static str,
    },
    /// A library is too old, is a stub, or does not go with the others.
    #[error("{library} cannot be used: {cause}")]
    #[non_exhaustive]
    Unfit {
        /// Its file's name.
        library: &'static str,
        /// What is wrong with it.
        cause: String,
    },
    /// The driver has no such device.
    #[error("there is no such device; the driver shows {count} in all")]
    #[non_exhaustive]
    NoDevice {
        /// How many there are.
        count: usize,
    },
    /// A call failed.
    #[error("{function} failed with {status}")]
    #[non_exhaustive]
    Call {
        /// Its name.
        function: &'static str,
        /// What it returned.
        status: String,
    },
    /// A call failed, and so does every later one.
    #[error("{function} failed with {status}, and only a new process can use CUDA there again")]
    #[non_exhaustive]
    Lost {
        /// Its name.
        function: &'static str,
        /// What it returned.
        status: String,
    },
    /// It has failed its self-test.
    #[error("its {kernel} gave wrong numbers in the self-test")]
    #[non_exhaustive]
    Miscomputes {
        /// The first kernel that did, and its precision.
        kernel: String,
    },
    /// Work that only this GPU can do does not fit beside what it holds.
    #[error("its memory, or the part that `TILEWORK_GPU_MEMORY` allows, is full")]
    Full,
    /// Work that only this GPU can do was asked for inside `overlap`, which has it.
    #[error("a call that is running on this thread has it")]
    Busy,
    /// CUDA does not survive a fork.
    #[error("CUDA was started before this process was forked, so only its parent can use it")]
    Forked,
}
