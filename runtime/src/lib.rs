//! A task runtime for sequential task flows.
//!
//! You submit tasks in the order of the sequential program, each saying what it reads and writes.
//! The runtime infers the dependencies and runs in parallel whatever they allow.
//!
//! ```
//! use tilework_runtime::{Runtime, Task};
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
//! # Ok::<(), tilework_runtime::FlowError>(())
//! ```

mod chain;
mod coarsening;
mod coherence;
#[doc(hidden)]
#[allow(unsafe_code)]
pub mod device;
mod error;
mod executor;
#[allow(unsafe_code)]
mod flow;
mod grain;
#[allow(unsafe_code)]
mod graph;
#[allow(unsafe_code)]
mod links;
mod machine;
mod outlook;
pub mod policy;
mod recursion;
mod runtime;
mod simulator;
mod sync;
mod task;
mod trace;
#[allow(unsafe_code)]
mod view;

#[doc(hidden)]
pub use chain::Dependences;
pub use chain::{Array, ArrayMut, Block, Chain, ChainError, Input, Operands, Output, Part};
pub use coarsening::{MergeError, TaskGraph, TaskId};
pub use error::{FlowError, TaskError};
pub use executor::join;
pub use flow::Flow;
#[doc(hidden)]
pub use flow::Gate;
pub use grain::Grain;
#[doc(hidden)]
pub use grain::Survey;
pub use graph::{Accesses, Data, Form, Mut, Read, Ref, Write};
pub use machine::{Machine, available_memory};
pub use policy::PolicyChoice;
pub use recursion::{Recurse, Recursion};
pub use runtime::{FlowBuilder, Runtime};
pub use simulator::{Simulation, Simulator};
pub use task::{Description, Task};
pub use tilework_models::platform::PlatformModel;
pub use tilework_models::{Axis, CutOff, Fusion, Granularity, Leaf, Stage, Threshold};
pub use trace::{Lane, Trace, TracedTask};
