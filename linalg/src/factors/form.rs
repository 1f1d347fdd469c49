//! What a routine's factors stand for, and the algorithm that makes them.

use std::fmt;

use tilework_dense::{MatrixMut, MatrixRef, Op, Real, Scalar, Triangle, c32, c64};
use tilework_kernels_cpu::Kernels;
use tilework_models::Routine;
use tilework_runtime::Placement;
use tilework_runtime::device::Residence;

use super::{Determinant, Factors, Inversion, Sizes, TiledFactor, TiledParts, screen};
use crate::checks::{self, NonFinite, shape};
use crate::operators::{Action, Operators};
use crate::simulation::Stage;
use crate::tiles::{Graph, Launch, Terms, TilesMut};
use crate::verdict::{ErrorModel, Verdict};
use crate::{Call, DESCRIPTIONS, Description, Element, Engine, Error, Inertia, Symmetry};

/// One way in which a routine leaves its factors.
pub struct Form {
    /// The routine.
    pub routine: Routine,
    /// What is stored.
    pub kind: Kind,
    /// What A must have, if only one triangle of it is read.
    pub symmetry: Option<Symmetry>,
    /// A.
    pub product: Operators,
    /// A is `lower` times `upper`, but for its permutations and any orthogonal factor.
    pub lower: Operators,
    /// See `lower`.
    pub upper: Operators,
    /// How rounding errors enter those two.
    pub errors: ErrorModel,
    pub(crate) algorithm: &'static dyn Algorithms,
}

/// What is stored of a factorisation, in memory or in a file.
#[derive(Clone, Copy)]
pub struct Kind {
    /// What messages call it.
    pub title: &'static str,
    /// What saved factors call it, in text formats and in binary ones. Neither may ever change.
    pub name: (&'static str, u32),
    /// The triangle that holds it, if the other is not touched.
    pub part: Option<Triangle>,
    /// Whether it has a row swap for each column.
    pub has_swaps: bool,
    /// Whether it has a scalar for each column, which in memory is part of a block.
    pub has_scalars: bool,
}

/// The arrays that a factorisation fills. An upper triangle comes transposed, as a lower one.
pub(crate) struct Parts<'a, T> {
    pub matrix: MatrixMut<'a, T>,
    pub swaps: &'a mut [usize],
    pub blocks: Option<MatrixMut<'a, T>>,
    /// For the matrix and for the blocks. Only [`factor_in_place`] hands it to a flow, and that ends
    /// the right to write them, so what GPUs keep cannot go stale.
    residence: Option<&'a [Residence; 2]>,
}

/// An algorithm in every precision, each compiled here.
pub(crate) trait Algorithms:
    Algorithm<f32> + Algorithm<f64> + Algorithm<c32> + Algorithm<c64>
{
}

impl<A: Algorithm<f32> + Algorithm<f64> + Algorithm<c32> + Algorithm<c64>> Algorithms for A {}

/// What differs from one factorisation to the next.
///
/// The defaults are right only for triangular factors whose pivots are their diagonal, as LU's are. A
/// form with an operator of its own must define those that apply it, judge it and give its determinant.
pub(crate) trait Algorithm<T: Element>: Sync {
    /// Submits the tile algorithm.
    fn submit<'f>(&self, flow: &Graph<'f, '_>, parts: TiledParts<'_, 'f, T>) -> Result<(), Error>;

    /// Factors a matrix of one tile, on the caller's thread.
    fn factor_directly(
        &self,
        engine: &Engine,
        parts: Parts<'_, T>,
        non_finite: NonFinite,
    ) -> Result<(), Error>;

    /// LAPACK's scaled residual of the factors of `a`, in plain loops.
    fn residual(&self, factors: Factors<'_, T>, a: MatrixRef<'_, T>) -> f64;

    /// Factors a user's matrix, and says what is known of the result.
    fn factor(
        &self,
        engine: &Engine,
        form: &'static Form,
        parts: Parts<'_, T>,
    ) -> Result<Verdict, Error> {
        factor_in_place(self, engine, form, parts, NonFinite::Fails).1.map(|()| Verdict::default())
    }

    /// The same with LAPACK's manners.
    fn factor_unchecked(
        &self,
        engine: &Engine,
        form: &'static Form,
        parts: Parts<'_, T>,
    ) -> Result<(), Error> {
        factor_in_place(self, engine, form, parts, NonFinite::Passes).1
    }

    /// The rows of the blocks of a matrix of this shape, which is cut into tiles of `tile_size` or
    /// else factored whole.
    fn block_rows(&self, _shape: [usize; 2], _tile_size: Option<usize>) -> usize {
        1
    }

    /// Makes the blocks again, from the matrix and their scalars.
    fn restore_blocks(
        &self,
        _engine: &Engine,
        _matrix: MatrixRef<'_, T>,
        scalars: &[T],
        mut blocks: MatrixMut<'_, T>,
    ) -> Result<(), Error> {
        blocks.update(|_, j, _| scalars[j]);
        Ok(())
    }

    /// Why these cannot be factors that it has made, if so.
    #[cfg_attr(
        not(feature = "serde"),
        expect(dead_code, reason = "only saved factors are checked")
    )]
    fn flaw(&self, _factors: Factors<'_, T>) -> Option<String> {
        None
    }

    /// Applies its own operator to a matrix of one tile's height.
    fn apply_own(
        &self,
        _kernels: &dyn Kernels<T>,
        _factors: Factors<'_, T>,
        _how: (Action, Op),
        _b: MatrixMut<'_, T>,
    ) {
        unreachable!("its forms have no operator of their own")
    }

    /// The same for a matrix of any size.
    fn submit_own<'f>(
        &self,
        _flow: &Graph<'f, '_>,
        _factor: &TiledFactor<'f, T>,
        _how: (Action, Op),
        _b: &TilesMut<'f, T>,
    ) -> Result<(), Error> {
        unreachable!("its forms have no operator of their own")
    }

    /// The first pivot that is exactly zero, counted from 1.
    fn first_zero(&self, factors: Factors<'_, T>) -> Option<usize> {
        checks::first_zero(factors.matrix)
    }

    /// The size of the largest.
    fn largest_pivot(&self, Factors { matrix, .. }: Factors<'_, T>) -> f64 {
        (0..matrix.rows()).map(|i| matrix[(i, i)].modulus().widen()).fold(0.0, f64::max)
    }

    /// Whether one quick pass shows the factors to be sound.
    fn is_clear(&self, factors: Factors<'_, T>) -> bool {
        screen::is_clear(factors)
    }

    /// The sizes by which they are judged otherwise.
    fn measure(&self, factors: Factors<'_, T>) -> Result<Sizes, Error> {
        screen::measure(factors)
    }

    /// That of a square A.
    fn determinant(&self, Factors { matrix, swaps, .. }: Factors<'_, T>) -> Determinant<c64> {
        let is_odd = |i: usize| swaps.get(i).is_some_and(|&other| other != i);
        let signed = |i: usize| if is_odd(i) { -matrix[(i, i)] } else { matrix[(i, i)] };
        Determinant::product((0..matrix.rows()).map(|i| signed(i).cast()))
    }

    /// That of a Hermitian A, if the factors are needed to tell it.
    fn inertia(&self, _factors: Factors<'_, T>) -> Option<Inertia> {
        None
    }

    /// B ← op(A)⁻¹·B, where B has the rows of A.
    fn solve(&self, factors: Factors<'_, T>, op: Op, b: MatrixMut<'_, T>) -> Result<(), Error> {
        checks::square(shape(factors.matrix))?;
        factors.apply_as(op, factors.form.product.inverse(), b)
    }

    /// How A⁻¹ is two triangular solves, if it is.
    fn inversion(&self, _form: &Form) -> Option<Inversion> {
        None
    }

    /// Replaces the identity with A⁻¹, if it is not.
    fn invert(&self, factors: Factors<'_, T>, x: MatrixMut<'_, T>) -> Result<(), Error> {
        factors.apply(factors.form.product.inverse(), x)
    }
}

impl Form {
    /// The form of any routine, or the triangle, that has this name.
    pub fn named(name: &str) -> Option<&'static Self> {
        let of_routines = DESCRIPTIONS.iter().flat_map(|routine| routine.forms).copied();
        of_routines
            .chain(super::triangle::FORMS.as_flattened())
            .find(|form| form.kind.name.0 == name)
    }

    #[inline]
    pub(crate) fn algorithm<T: Element>(&self) -> &'static dyn Algorithm<T> {
        (T::routines().algorithm)(self.algorithm)
    }

    /// The shape of the blocks that go with a matrix, if it has any.
    #[inline]
    pub(crate) fn block_shape<T: Element>(
        &self,
        shape @ [rows, cols]: [usize; 2],
        tile_size: Option<usize>,
    ) -> Option<[usize; 2]> {
        let block_rows = || self.algorithm::<T>().block_rows(shape, tile_size);
        self.kind.has_scalars.then(|| [block_rows(), rows.min(cols)])
    }

    /// The matrix whose lower triangle the algorithm is to factor. The upper triangle of
    /// A = Uᴴ·U is the lower one of Aᵀ = Uᵀ·(Uᵀ)ᴴ.
    #[inline]
    pub(crate) fn as_lower<'a, T: Scalar>(&self, a: MatrixMut<'a, T>) -> MatrixMut<'a, T> {
        if self.kind.part == Some(Triangle::Upper) { a.transposed() } else { a }
    }

    /// The terms on which the algorithm is lent that matrix.
    pub(crate) fn terms(&self) -> Terms<'static> {
        Terms { part: self.kind.part.and(Some(Triangle::Lower)), ..Terms::default() }
    }
}

impl fmt::Debug for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.kind.name.0)
    }
}

impl<'a, T: Scalar> Parts<'a, T> {
    #[inline]
    pub(super) fn new(
        matrix: MatrixMut<'a, T>,
        (swaps, blocks): (&'a mut [usize], Option<MatrixMut<'a, T>>),
        residence: Option<&'a [Residence; 2]>,
    ) -> Self {
        Self { matrix, swaps, blocks, residence }
    }

    /// For a form that has neither swaps nor blocks.
    pub fn of(matrix: MatrixMut<'a, T>) -> Self {
        Self::new(matrix, (&mut [], None), None)
    }
}

/// Runs `algorithm`, which is that of `form`: directly, or as a graph of tasks. Gives the parts back to
/// be read, as it has left them, whatever the outcome.
#[inline(always)]
pub(crate) fn factor_in_place<'a, T: Element>(
    algorithm: &(impl Algorithm<T> + ?Sized),
    engine: &'a Engine,
    form: &'static Form,
    Parts { mut matrix, swaps, mut blocks, residence }: Parts<'a, T>,
    non_finite: NonFinite,
) -> (Factors<'a, T>, Result<(), Error>) {
    let is_direct = engine.is_direct(matrix.rows().max(matrix.cols()));
    let others = (&mut *swaps, blocks.as_mut().map(MatrixMut::view_mut));
    let parts = Parts::new(matrix.view_mut(), others, residence);
    let outcome = if is_direct {
        algorithm.factor_directly(engine, parts, non_finite)
    } else {
        factor_tiles(engine, form, parts, non_finite)
    };
    let blocks = blocks.map(MatrixMut::into_view);
    (Factors { swaps, blocks, ..Factors::of(engine, form, matrix.into_view()) }, outcome)
}

fn factor_tiles<T: Element>(
    engine: &Engine,
    form: &'static Form,
    Parts { matrix, swaps, blocks, residence }: Parts<'_, T>,
    non_finite: NonFinite,
) -> Result<(), Error> {
    let call = Call { routine: form.routine, precision: T::PRECISION, shape: shape(matrix.view()) };
    let (tile_size, batch) = (engine.tile_size, engine.setup.batch);
    let dry_run = |placement: Placement<'_, 'static>| {
        let usual = Description::of(form.routine).form();
        Stage::factorisation::<T>(usual, call.shape, tile_size).submit(
            placement,
            batch,
            engine.setup.blocking,
        )
    };
    let (packs, known) = (Some((call.shape, T::PRECISION)), Some((call.setting(), &dry_run as _)));
    let is_for_gpus = Description::of(form.routine).tiles.on_gpus.is_some();
    let engine = if is_for_gpus { engine.clone() } else { engine.on_cores() };
    engine.launch(Launch { packs, non_finite, known, ranks: None }, |flow| {
        let [of_matrix, of_blocks] = [0, 1].map(|index| residence.map(|both| &both[index]));
        let a = flow.lend_mut(matrix.into(), Terms { residence: of_matrix, ..form.terms() })?;
        let terms = Terms { residence: of_blocks, ..Terms::default() };
        let blocks = blocks.map(|blocks| flow.lend_mut(blocks.into(), terms)).transpose()?;
        TiledFactor::submit(flow, form, &a, blocks)?.copy_swaps(flow, swaps);
        Ok(())
    })
}
