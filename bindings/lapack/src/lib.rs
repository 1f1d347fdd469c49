//! LAPACK's symbols, on tilework. `docs/switching-lapack.md` is the manual.
//!
//! `symbols` exports each routine in its three forms, for 32-bit and for 64-bit integers. `routing`
//! passes on the calls that have 64-bit integers under the names for 32. `arguments` turns the pointers
//! of the others into views, after which the routines are safe code. `call` turns their outcome into `info`.

#![allow(clippy::too_many_arguments, reason = "they are LAPACK's")]

#[allow(unsafe_code)]
mod arguments;
mod call;
mod cholesky;
mod eigh;
mod engine;
#[allow(unsafe_code)]
mod handlers;
mod integers;
mod ldl;
mod lu;
mod pivoted;
mod qr;
#[cfg(routing)]
#[allow(unsafe_code)]
#[macro_use]
mod routing;
mod stop;
mod svd;
#[allow(unsafe_code)]
mod symbols;
mod workspace;

/// Holds LAPACK's `INTEGER` of either size.
type Int = i64;
