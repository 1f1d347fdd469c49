//! The task runtime, for tasks of your own.
//!
//! You submit tasks in the order of the sequential program, each saying what it reads and writes.
//! The runtime infers the dependencies and runs in parallel whatever they allow.
//!
//! ```
//! use tilework::runtime::{Runtime, Task};
//!
//! let (mut a, mut b, mut sum) = (1, 2, 0);
//! Runtime::default().flow(|flow| {
//!     let (a, b, sum) = (flow.borrow(&mut a), flow.borrow(&mut b), flow.borrow(&mut sum));
//!     // These two may run at once.
//!     flow.submit(Task::new("scale", a.write(), |mut a| *a *= 10));
//!     flow.submit(Task::new("scale", b.write(), |mut b| *b *= 10));
//!     // This one waits for both.
//!     let accesses = (a.read(), b.read(), sum.write());
//!     flow.submit(Task::new("add", accesses, |(a, b, mut sum)| *sum = *a + *b));
//! })?;
//! assert_eq!(sum, 30);
//! # Ok::<(), tilework::runtime::FlowError>(())
//! ```

pub use tilework_runtime::{
    Accesses, Data, Description, Flow, FlowBuilder, FlowError, Mut, Read, Ref, Runtime, Task,
    TaskError, Write, join,
};

// Scheduling, and what came of it.
pub use tilework_runtime::{Lane, PolicyChoice, Trace, TracedTask, policy};

// Programs whose task size is tuned: recursions,
pub use tilework_grains::{CutOff, Grain, Granularity, Leaf, Recurse, Recursion, Threshold};

// chains of loops,
pub use tilework_grains::{
    Array, ArrayMut, Axis, Block, Chain, ChainError, Fusion, Input, Operands, Output, Part, Stage,
};

// and graphs.
pub use tilework_grains::{MergeError, TaskGraph, TaskId};
