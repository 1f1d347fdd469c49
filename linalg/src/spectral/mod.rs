//! What the Hermitian eigenvalue problem and the SVD share.
//!
//! Both reduce A to a real matrix of two diagonals, solve that by divide and conquer (`divide`), and multiply
//! its vectors by the reflectors of the reduction (`back`). A matrix of one tile is reduced in one stage
//! (`unblocked`, or `tiny`), which reads it once or twice for each column. A larger one is reduced to a band by products
//! of tiles (`band`), and the band by chasing bulges (`chase`).

pub(crate) mod back;
pub(crate) mod band;
pub(crate) mod chase;
pub(crate) mod divide;
mod reflector;
pub(crate) mod tiny;
pub(crate) mod unblocked;

use tilework_dense::Scalar;

use crate::{Engine, Short};

/// What a matrix is reduced to.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form {
    /// A Hermitian matrix, by the same reflectors on both sides. Its band is the lower one.
    Tridiagonal,
    /// A matrix with no fewer rows than columns. Its band is the upper one.
    Bidiagonal,
}

/// The reduced matrix.
pub(crate) struct Diagonals {
    pub form: Form,
    /// The main one.
    pub d: Short<f64>,
    /// The one beside it, and then a zero.
    pub e: Short<f64>,
}

impl Diagonals {
    #[inline]
    pub fn zeros(form: Form, n: usize) -> Self {
        Self { form, d: Short::from_elem(0.0, n), e: Short::from_elem(0.0, n) }
    }
}

/// The sizes of a reduction in two stages, which follow from the plan's tile size.
#[derive(Clone, Copy)]
pub(crate) struct Widths {
    /// The diagonals beside the main one that the first stage leaves. Its products have that many terms, so it
    /// gains from more, while the second stage's work grows with them.
    pub band: usize,
    /// The first stage's tile size, a multiple of that.
    pub tile: usize,
}

impl Widths {
    pub fn of<T: Scalar>(tile_size: usize) -> Self {
        /// The height of a micro-tile of `f64`.
        const NARROW: usize = 24;
        const WIDE_FROM: usize = 192;
        let band = match size_of::<T>() {
            _ if tile_size < NARROW => tile_size / (2 - tile_size % 2),
            4 if tile_size >= 2 * NARROW => 2 * NARROW,
            8 if tile_size >= WIDE_FROM => 2 * NARROW,
            _ => NARROW,
        };
        Self { band, tile: tile_size / band * band }
    }
}

impl Engine {
    /// The same with other tiles, for one stage of a routine.
    pub(crate) fn with_tiles(&self, tile_size: usize) -> Self {
        Self { tile_size, ..self.clone() }
    }
}
