//! What the benchmarks share: their command line, interleaved timing and the report.

// Each benchmark compiles this module by itself and uses a part of it.
#![allow(dead_code)]

pub mod arguments;
pub mod calls;
#[allow(unsafe_code)]
pub mod peak;
pub mod peers;
pub mod platforms;
pub mod plot;
pub mod product;
pub mod report;
pub mod timing;
