//! Many small matrices at once.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use tilework_dense::memory;
use tilework_linalg::{Engine, Factorisation, Form, Job, cholesky, lu, qr};
use tilework_models::square_order;

use super::routines;
use crate::{AsMatrix, AsMatrixMut, Cholesky, Context, Element, Error, Lu, MatrixRef, Qr};

routines! {
    /// [`cholesky()`](crate::cholesky()) of each matrix, shared among the cores. Their sizes may
    /// differ. Each has its own result, with the bits that it would have alone.
    ///
    /// ```
    /// let mut matrices: Vec<_> = [4.0, -1.0].map(|x| tilework::Matrix::from_rows(&[[x]])).into();
    /// let factors = tilework::cholesky_batch(&mut matrices)?;
    /// assert!(factors[0].is_ok() && factors[1].is_err());
    /// # Ok::<(), tilework::Error>(())
    /// ```
    ///
    /// # Errors
    /// The batch as a whole fails only for a bad setting, or for want of memory.
    fn cholesky_batch[T: Element, M: AsMatrixMut<Entry = T> + Send](context, matrices: impl IntoIterator<Item = M>) -> Vec<Result<Cholesky<M>, Error>> {
        factor_all(context, &cholesky::LOWER, matrices, Cholesky::from_inner)
    }

    /// [`lu()`](crate::lu()) of each matrix, as in [`cholesky_batch()`].
    fn lu_batch[T: Element, M: AsMatrixMut<Entry = T> + Send](context, matrices: impl IntoIterator<Item = M>) -> Vec<Result<Lu<M>, Error>> {
        factor_all(context, &lu::FORM, matrices, Lu::from_inner)
    }

    /// [`qr()`](crate::qr()) of each matrix, as in [`cholesky_batch()`].
    fn qr_batch[T: Element, M: AsMatrixMut<Entry = T> + Send](context, matrices: impl IntoIterator<Item = M>) -> Vec<Result<Qr<M>, Error>> {
        factor_all(context, &qr::FORM, matrices, Qr::from_inner)
    }

    /// For each pair (A, B), replaces A with its LU factors and B with the solution of A·X = B, as
    /// in [`cholesky_batch()`].
    fn solve_batch[T: Element, A: AsMatrixMut<Entry = T> + Send, B: AsMatrixMut<Entry = T> + Send](context, systems: impl IntoIterator<Item = (A, B)>) -> Vec<Result<B, Error>> {
        batch(context, &lu::FORM, systems, |(a, _)| AsMatrix::as_matrix(a), |engine, (a, mut b)| {
            Factorisation::solve_once(engine, &lu::FORM, a, b.as_matrix_mut()).map(|()| b)
        })
    }
}

fn factor_all<T: Element, M: AsMatrixMut<Entry = T> + Send, F: Send>(
    context: &Context,
    form: &'static Form,
    matrices: impl IntoIterator<Item = M>,
    wrap: fn(Factorisation<M>) -> F,
) -> Result<Vec<Result<F, Error>>, Error> {
    batch(context, form, matrices, M::as_matrix, |engine, a| {
        Factorisation::new(engine, form, a).map(wrap)
    })
}

/// So many problems fit in the spare memory that every call has.
const FEW: usize = 64;

fn batch<T: Element, P: Send, R: Send>(
    context: &Context,
    &Form { routine, kind, .. }: &Form,
    problems: impl IntoIterator<Item = P>,
    matrix: impl Fn(&P) -> MatrixRef<'_, T>,
    solve: impl Fn(Engine, P) -> R + Sync,
) -> Result<Vec<R>, Error> {
    let order = |a: MatrixRef<'_, T>| square_order([a.rows(), a.cols()]);
    // A problem takes an ordinary allocation or two, and a place in several lists.
    let each = 256 + 3 * (size_of::<P>() + size_of::<R>());
    let column = if kind.has_scalars { 24 * size_of::<T>() } else { size_of::<usize>() };
    let (given, mut problems, mut bytes) = (problems, Vec::new(), 0);
    for problem in given {
        if problems.len() == problems.capacity() && problems.len() >= FEW {
            memory::check_room(2 * size_of_val(&problems[..]))?;
        }
        bytes += each + column * matrix(&problem).cols();
        problems.push((order(matrix(&problem)), problem));
    }
    if problems.len() >= FEW {
        memory::check_room(bytes)?;
    }
    let mut engines = BTreeMap::new();
    for &(n, _) in &problems {
        if let Entry::Vacant(entry) = engines.entry(n) {
            entry.insert(context.engine(routine, T::PRECISION, [n; 2])?);
        }
    }
    let Some(engine) = engines.values().next() else { return Ok(Vec::new()) };
    let job =
        |(n, problem)| Job { engine: &engines[&n], flops: routine.flops(T::PRECISION, n), problem };
    tilework_linalg::batch(engine, problems.into_iter().map(job).collect(), solve)
}
