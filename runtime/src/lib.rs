//! A task runtime for sequential task flows. `tilework::runtime` is its public part, and introduces it.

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
pub mod interrupt;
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
