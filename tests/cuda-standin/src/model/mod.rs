//! The imagined machine: its objects, its memory, and the order of its work.

mod access;
mod job;
mod machine;
mod memory;
mod span;
mod table;
mod timeline;
mod watch;

pub use access::{Mode, View};
pub use job::{CLOCK_KILOHERTZ, DOUBLE_RATIO, Job};
pub use machine::{CURRENT, Counts, Event, Fault, Machine, Module, Stream};
pub use memory::{Kind, is_device_address};
pub use span::{Shape, Span};
pub use table::Table;
pub use timeline::{Mark, Stamp};
