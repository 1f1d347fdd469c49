//! Whether a matrix is Hermitian or symmetric, up to rounding.

use tilework::MatrixRef;
use tilework_linalg::Symmetry;

use super::{Entry, preview};

/// The usual word for a Hermitian matrix of this type.
pub(super) fn name<T: Entry>() -> &'static str {
    if T::IS_COMPLEX { "Hermitian" } else { "symmetric" }
}

/// Why a square matrix lacks a symmetry, if some of its columns from `start` on show that. They come
/// from the diagonal down, with the same rows from there to the right.
///
/// It names the first entry, by columns, that differs from its mirror image by more than
/// computing the matrix in floating point would explain.
pub fn fault<T: Entry>(
    (symmetry, diagonal): (Symmetry, &[T]),
    start: usize,
    [columns, rows]: [MatrixRef<'_, T>; 2],
) -> Option<String> {
    // An entry of Bᴴ·B is off by up to n·ε·√(aᵢᵢ·aⱼⱼ), however small cancellation leaves it, and
    // printing 15 digits costs up to 45·ε. This measure does not change with the units of a row.
    let tolerance = diagonal.len().max(100) as f64 * f64::EPSILON;
    let root = |i: usize| diagonal[start + i].re().abs().sqrt();
    let mut entries = (0..columns.cols()).flat_map(|j| (j..columns.rows()).map(move |i| (i, j)));
    let (i, j) = entries.find(|&(i, j)| {
        let (lower, upper) = (columns[(i, j)], symmetry.image(rows[(j, i)]));
        let scale = || (root(i) * root(j)).max(lower.re().abs());
        lower != upper && (lower - upper).modulus() > tolerance * scale()
    })?;
    let entry =
        |i, j, x| format!("entry ({}, {}) is {}", start + i + 1, start + j + 1, preview::exact(x));
    let other = if i == j { "it must be real".to_owned() } else { entry(j, i, rows[(j, i)]) };
    Some(format!(
        "the matrix is not {}: {}, but {other}",
        if symmetry == Symmetry::Hermitian { name::<T>() } else { "symmetric" },
        entry(i, j, columns[(i, j)])
    ))
}
