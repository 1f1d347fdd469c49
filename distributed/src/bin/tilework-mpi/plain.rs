//! Products and norms of a distributed matrix in plain loops, to judge results by. The other matrices are
//! whole on every rank.

use tilework::{Element, Matrix, MatrixRef, Real, c64};
use tilework_distributed::{DistributedMatrix, Error, World};
use tilework_testing::product;

/// A·X.
pub fn times<T: Element>(
    world: &World,
    a: &DistributedMatrix<'_, T>,
    x: MatrixRef<'_, T>,
) -> Result<Matrix<T>, Error> {
    let ([rows, cols], local) = (world.share(a.distribution()), a.local());
    let x = Matrix::from_fn(local.cols(), x.cols(), |j, k| x[(cols.global(j), k)]);
    let own = product(local, x.view());
    add_up(world, [a.rows(), x.cols()], |i, k| rows.local(i).map(|i| own[(i, k)]))
}

/// Y·A.
pub fn after<T: Element>(
    world: &World,
    a: &DistributedMatrix<'_, T>,
    y: MatrixRef<'_, T>,
) -> Result<Matrix<T>, Error> {
    let ([rows, cols], local) = (world.share(a.distribution()), a.local());
    let y = Matrix::from_fn(y.rows(), local.rows(), |k, i| y[(k, rows.global(i))]);
    let own = product(y.view(), local);
    add_up(world, [y.rows(), a.cols()], |k, j| cols.local(j).map(|j| own[(k, j)]))
}

pub fn norm_1<T: Element>(world: &World, a: &DistributedMatrix<'_, T>) -> Result<f64, Error> {
    let ([_, cols], local) = (world.share(a.distribution()), a.local());
    let own = |j| (0..local.rows()).map(|i| local[(i, j)].modulus().widen()).sum::<f64>();
    let sums = add_up(world, [1, a.cols()], |_, j| cols.local(j).map(own))?;
    Ok(tilework_testing::norm_1(sums.view()))
}

/// The sum of the sizes of the entries in each row.
pub fn row_sizes<T: Element>(
    world: &World,
    a: &DistributedMatrix<'_, T>,
) -> Result<Vec<f64>, Error> {
    let ([rows, _], local) = (world.share(a.distribution()), a.local());
    let own = |i| (0..local.cols()).map(|j| local[(i, j)].modulus().widen()).sum::<f64>();
    Ok(add_up(world, [a.rows(), 1], |i, _| rows.local(i).map(own))?.into_vec())
}

/// The sum of what each rank has of a matrix.
fn add_up<T: Element>(
    world: &World,
    [rows, cols]: [usize; 2],
    own: impl Fn(usize, usize) -> Option<T>,
) -> Result<Matrix<T>, Error> {
    let mut sums = Matrix::from_fn(rows, cols, |i, j| own(i, j).map_or(c64::ZERO, T::cast));
    world.add_up(bytemuck::cast_slice_mut(sums.as_mut_slice()))?;
    Ok(Matrix::from_fn(rows, cols, |i, j| tilework::Scalar::cast(sums[(i, j)])))
}
