//! The tile tasks: each kernel with its accesses, its shape, its cost and its form on a GPU.

mod checks;
mod packing;
mod product;
mod projection;
mod ranges;
mod rotations;
mod swaps;
mod triangular;

pub(crate) use checks::{check_last_row, finite, finite_panel, nonzero_diagonal};
pub(crate) use packing::Packing;
pub(crate) use product::{
    gemm, gemm_by, gram_by, hemm, herk, make_diagonal_real, rescale, scale, update_by_packed,
};
pub(crate) use projection::Projection;
pub(crate) use ranges::{gemm_range, geqrf, getrf, larfb};
pub(crate) use rotations::{absorb, rotate};
pub(crate) use swaps::laswp;
pub(crate) use triangular::{multiply_by_triangle, potrf, trmm, trsm, trsm_above};
