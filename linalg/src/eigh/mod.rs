//! A = V·Λ·Vᴴ, for a Hermitian matrix.

mod generalised;
mod subset;

pub use generalised::{Pencil, generalised};
pub use subset::Subset;
use tilework_dense::{Matrix, MatrixMut, Op, Scalar, Side, Triangle};
use tilework_models::Routine;

use crate::checks::{self, shape};
use crate::lapack::Reflectors;
use crate::panel::with_lines;
use crate::simulation::Stage;
use crate::spectral::chase::Band;
use crate::spectral::{Diagonals, Form, Widths, back, band, divide, tiny, unblocked};
use crate::unit::{SLACK, Unit};
use crate::{Description, Element, Engine, Error, Input, Short, TileRule};

pub(crate) const ROUTINE: Description = Description {
    routine: Routine::Eigh,
    purpose: "The eigenvalues and eigenvectors of a Hermitian matrix",
    input: Input::Hermitian,
    forms: &[],
    matrices: 2.75,
    tiles: TileRule {
        whole_flops: 2e9,
        per_root: 4.6,
        tiles_a_side: 2.5,
        usual: 96..=384,
        searched: Some(48..=576),
        on_gpus: None,
        on_ranks: None,
    },
};

/// Eigenvalues of a Hermitian matrix, and their eigenvectors.
#[derive(Clone, Debug)]
pub struct Eigh<T: Scalar> {
    values: Vec<T::Real>,
    vectors: Matrix<T>,
}

impl<T: Scalar> Eigh<T> {
    /// The eigenvalues, as they rise.
    pub fn values(&self) -> &[T::Real] {
        &self.values
    }

    /// A column for each eigenvalue.
    pub fn vectors(&self) -> &Matrix<T> {
        &self.vectors
    }

    /// Gives up the values and the vectors.
    pub fn into_parts(self) -> (Vec<T::Real>, Matrix<T>) {
        (self.values, self.vectors)
    }
}

/// What is asked of a matrix.
#[derive(Clone, Debug)]
pub struct Request {
    /// The triangle that is read. The other is not touched.
    pub triangle: Triangle,
    /// Which eigenvalues.
    pub subset: Subset,
    /// Whether their vectors are wanted. If not, the result has a matrix of no columns.
    pub has_vectors: bool,
}

/// Solves A·x = λ·x. It may spoil the triangle of `a`, but not if that has NaN or infinity.
#[inline]
pub fn eigh<T: Element>(
    engine: &Engine,
    a: MatrixMut<'_, T>,
    request: &Request,
) -> Result<Eigh<T>, Error> {
    (T::routines().eigh)(engine, a, request)
}

pub(crate) fn decompose<T: Element>(
    engine: &Engine,
    a: MatrixMut<'_, T>,
    request: &Request,
) -> Result<Eigh<T>, Error> {
    let (&Request { triangle, ref subset, has_vectors }, n) =
        (request, checks::square(shape(a.view()))?);
    subset.check(n)?;
    let unit = Unit::of(engine.kernels(), (a.view(), Some(triangle)), SLACK)?;
    // The upper triangle of A is the lower one of its transpose, which is its conjugate.
    let is_upper = triangle == Triangle::Upper;
    let mut a = if is_upper { a.transposed() } else { a };
    let mut z = Matrix::try_zeros(n, if has_vectors { n } else { 0 })?;
    if n == 0 {
        return Ok(Eigh { values: Vec::new(), vectors: z });
    }
    let prepare = |a: &mut MatrixMut<'_, T>| {
        unit.divide_matrix((a.view_mut(), Some(Triangle::Lower)), is_upper);
        (0..n).filter(|_| T::IS_COMPLEX).for_each(|i| a[(i, i)] = T::from_real(a[(i, i)].re()));
    };
    let pick = |values: &[f64]| subset.places(values, |value| unit.restore::<T::Real>(value));
    // Gives the values that are picked, and leaves their vectors alone in `z`.
    let solve = |engine: &Engine, reduced: &Diagonals, z: &mut Matrix<T>| {
        let values = divide::solve(engine, reduced, &pick, [None, has_vectors.then_some(z)])?;
        let places = pick(&values);
        if has_vectors && places.len() < n {
            let mut entries = std::mem::replace(z, Matrix::zeros(0, 0)).into_vec();
            entries.copy_within(places.start * n..places.end * n, 0);
            entries.truncate(places.len() * n);
            entries.shrink_to_fit();
            *z = Matrix::from_vec(n, places.len(), entries).expect("the lengths agree");
        }
        unit.restore_all::<T::Real>("the list of eigenvalues", values[places].iter())
    };
    let values = engine.in_stages::<T, _>(Routine::Eigh, [n; 2], |engine| {
        if tiny::suits::<T>(n) && engine.is_direct(n) {
            prepare(&mut a);
            let (given, sides) =
                ((Form::Tridiagonal, a.view()), [&mut Matrix::zeros(0, 0), &mut z]);
            return tiny::reduce(given, sides, |reduced, [_, z]| solve(engine, reduced, z));
        }
        let mut tau = Short::from_elem(T::zero(), n);
        if engine.is_direct(n) {
            return engine.directly(|kernels| {
                with_lines([n, n], |room| {
                    let (mut copy, mut reduced) =
                        (room.split_rows(n).0, Diagonals::zeros(Form::Tridiagonal, n));
                    (T::routines().copy_columns)(
                        a.view(),
                        copy.view_mut(),
                        Some(Triangle::Lower),
                        0,
                    );
                    prepare(&mut copy);
                    unblocked::tridiagonalise(
                        kernels.reductions(),
                        copy.view_mut(),
                        &mut reduced,
                        &mut tau,
                    );
                    let values = solve(engine, &reduced, &mut z)?;
                    let q = Reflectors {
                        vectors: copy.view().block(1..n, 0..n - 1),
                        tau: &tau[..n - 1],
                    };
                    q.apply(engine, Side::Left, Op::NONE, z.view_mut().split_rows(1).1)
                        .map(|()| values)
                })
            })?;
        }
        let widths = Widths::of::<T>(engine.tile_size);
        let (width, count) = (widths.band.min(n), n.saturating_sub(widths.band));
        prepare(&mut a);
        band::reduce(engine, (Form::Tridiagonal, widths), a.view_mut(), [&mut tau, &mut []])?;
        let band = Band { form: Form::Tridiagonal, n, width };
        let (reduced, [record, _]) = band.reduce(engine, a.view(), [has_vectors, false])?;
        let values = solve(engine, &reduced, &mut z)?;
        if let Some(record) = record {
            back::by_sweeps(engine, record.sweeps(), z.view_mut())?;
            drop(record);
            let q = Reflectors { vectors: a.view().block(width..n, 0..count), tau: &tau[..count] };
            back::by_panels(engine, (q, widths), z.view_mut().split_rows(width).1)?;
        }
        Ok(values)
    })?;
    Ok(Eigh { values, vectors: z })
}

/// The stages of a call for all values and vectors.
pub(crate) fn stages<T: Element>(n: usize, tile_size: usize, workers: usize) -> Vec<Stage> {
    let widths = Widths::of::<T>(tile_size);
    let (width, count) = (widths.band.min(n).max(1), n.saturating_sub(widths.band));
    vec![
        band::stage::<T>((Form::Tridiagonal, widths), [n; 2]),
        Band { form: Form::Tridiagonal, n, width }.stage::<T>(workers),
        divide::stage::<T>(n, 1),
        back::stage_of_sweeps::<T>([n, width], workers),
        back::stage_of_panels::<T>([count, count, n], widths),
    ]
}
