//! Our own kernels, written once for every instruction set and precision.
//!
//! The terms are those of BLIS. A *micro-panel* is one vector's worth of rows of a packed matrix.
//! The *micro-kernel* multiplies a *strip* of up to three micro-panels by a few rows of the other
//! operand, and gives a *micro-tile* in registers. The *macro-kernel* repeats that over a block.
//!
//! `gemm` and `triangular` choose blocks and layouts in safe code. The modules that follow pointers
//! check the shapes they are given.

#[macro_use]
mod loops;

mod blocking;
mod columns;
#[allow(unsafe_code)]
mod dots;
mod gemm;
#[allow(unsafe_code)]
mod gemv;
#[allow(unsafe_code)]
mod interleaved;
mod level1;
#[allow(unsafe_code)]
mod lines;
#[allow(unsafe_code)]
mod macro_kernel;
#[allow(unsafe_code)]
mod micro_kernel;
#[allow(unsafe_code)]
mod narrow;
#[allow(unsafe_code)]
mod packing;
#[allow(unsafe_code)]
mod passes;
#[allow(unsafe_code)]
mod reflectors;
mod scalar;
mod secular;
pub mod set;
#[allow(unsafe_code)]
pub mod simd;
#[allow(unsafe_code)]
mod small;
#[allow(unsafe_code)]
mod substitution;
#[allow(unsafe_code)]
mod sweeps;
#[allow(unsafe_code)]
mod thin;
mod triangular;
#[allow(unsafe_code)]
mod trsv;
#[allow(unsafe_code)]
mod unpacked;
