//! Products and triangular solves of whole matrices.

mod direct;
mod product;
mod submit;
mod triangular;
mod untiled;

pub use direct::{gemm, gram, trsm};
pub(crate) use product::{add_gram, add_product};
pub(crate) use triangular::{Part, multiply_triangular, solve_triangular};
pub(crate) use untiled::product;

use tilework_dense::Side;

use crate::{Error, checks};

/// Checks the shapes of op(A), op(B) and C.
#[inline]
fn check_product(
    [m, k]: [usize; 2],
    [depth, n]: [usize; 2],
    [rows, cols]: [usize; 2],
) -> Result<(), Error> {
    checks::size("the rows of op(B)", depth, k)?;
    checks::size("the rows of C", rows, m)?;
    checks::size("the columns of C", cols, n)
}

fn check_solve(side: Side, [rows, cols]: [usize; 2], b: [usize; 2]) -> Result<(), Error> {
    match side {
        _ if rows != cols => Err(Error::NotSquare { rows, cols }),
        Side::Left => checks::size("the rows of B", b[0], rows),
        Side::Right => checks::size("the columns of B", b[1], rows),
    }
}
