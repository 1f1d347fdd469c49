//! A factorisation that owns its parts, and refuses what they cannot be trusted with.

use tilework_dense::{AsMatrix, AsMatrixMut, Layout, Matrix, MatrixMut, MatrixRef, Op, c64};
use tilework_models::Dimensions;
use tilework_runtime::device::Residence;

use super::{Factors, Form, Kept, Parts};
use crate::checks::{self, shape};
use crate::operators::Operators;
use crate::verdict::{Refusal, Trust, Verdict};
use crate::{Element, Engine, Error};

/// The factors of a matrix A, in the storage `M` that held A.
#[derive(Clone, Debug)]
pub struct Factorisation<M> {
    storage: M,
    form: &'static Form,
    swaps: Vec<usize>,
    blocks: Option<Blocks>,
    verdict: Verdict,
    engine: Engine,
    /// Keeps the matrix and the blocks on the GPUs that have them, for the next solve.
    residence: Option<Box<[Residence; 2]>>,
}

/// A matrix whose type of entry is left out, since `M` need not have one until it is used.
#[derive(Clone, Debug)]
struct Blocks {
    words: Vec<c64>,
    layout: Layout,
}

impl Blocks {
    fn zeros<T: Element>([rows, cols]: [usize; 2]) -> Result<Self, Error> {
        let words = Matrix::try_zeros((rows * size_of::<T>()).div_ceil(size_of::<c64>()), cols)?;
        Ok(Self { words: words.into_vec(), layout: Layout::column_major(rows, cols) })
    }

    #[inline]
    fn view<T: Element>(&self) -> MatrixRef<'_, T> {
        MatrixRef::new(bytemuck::cast_slice(&self.words), self.layout).expect("it has the room")
    }

    #[inline]
    fn view_mut<T: Element>(&mut self) -> MatrixMut<'_, T> {
        let entries = bytemuck::cast_slice_mut(&mut self.words);
        MatrixMut::new(entries, self.layout).expect("it has the room")
    }
}

impl<M> Factorisation<M> {
    /// Gives the storage back.
    pub fn into_inner(self) -> M {
        self.storage
    }

    /// Row `i` was exchanged with row `swaps[i]`, for `i` from 0 up.
    pub fn swaps(&self) -> &[usize] {
        &self.swaps
    }

    /// The same, which finds on GPUs what earlier calls with `kept` have left there.
    #[must_use]
    pub fn kept_by(mut self, kept: Option<&Kept>) -> Self {
        if let Some((kept, both)) = kept.zip(self.residence.as_mut()) {
            both[0] = kept.residence(&self.engine, &both[0]);
        }
        self
    }

    /// The same in other storage, which has the same entries or will have before it is used.
    pub(crate) fn with_storage<N>(self, storage: N) -> Factorisation<N> {
        let Self { form, swaps, blocks, verdict, engine, residence, storage: _ } = self;
        Factorisation { storage, form, swaps, blocks, verdict, engine, residence }
    }
}

impl<T: Element, M: AsMatrixMut<Entry = T>> Factorisation<M> {
    /// Factors `a` in place. NaN and infinity are errors.
    #[inline]
    pub fn new(engine: Engine, form: &'static Form, a: M) -> Result<Self, Error> {
        Self::made_by(engine, form, a, |engine, parts| form.algorithm().factor(engine, form, parts))
    }

    /// The same with LAPACK's manners: NaN and infinity go through the arithmetic.
    pub fn unchecked(engine: Engine, form: &'static Form, a: M) -> Result<Self, Error> {
        Self::made_by(engine, form, a, |engine, parts| {
            form.algorithm().factor_unchecked(engine, form, parts).map(|()| Verdict::default())
        })
    }

    #[inline]
    fn made_by(
        engine: Engine,
        form: &'static Form,
        mut storage: M,
        factor: impl FnOnce(&Engine, Parts<'_, T>) -> Result<Verdict, Error>,
    ) -> Result<Self, Error> {
        let matrix = storage.as_matrix_mut();
        let count = check_shape(form, matrix.view())?;
        engine.observe::<T>(form, Dimensions::of(shape(matrix.view())));
        let mut swaps = if form.kind.has_swaps { vec![0; count] } else { Vec::new() };
        let (mut blocks, residence) =
            (blank_blocks(&engine, form, matrix.view())?, residence(&engine));
        let others = (&mut *swaps, blocks.as_mut().map(Blocks::view_mut));
        let parts = Parts::new(form.as_lower(matrix), others, residence.as_deref());
        let verdict = factor(&engine, parts)?;
        Ok(Self { storage, form, swaps, blocks, verdict, engine: engine.for_factor(), residence })
    }

    /// The matrix, or its triangle as a lower one, to be changed. What was known of the factors is forgotten.
    pub(crate) fn change(&mut self) -> (&Engine, MatrixMut<'_, T>) {
        (self.verdict, self.residence) = (Verdict::default(), residence(&self.engine));
        (&self.engine, self.form.as_lower(self.storage.as_matrix_mut()))
    }
}

impl<T: Element, M: AsMatrix<Entry = T>> Factorisation<M> {
    /// Takes factors that were made before: the matrix, and the swaps and the scalars if the form has
    /// them.
    pub fn from_parts(
        engine: Engine,
        form: &'static Form,
        storage: M,
        swaps: Vec<usize>,
        scalars: &[T],
    ) -> Result<Self, Error> {
        let (matrix, engine) = (storage.as_matrix(), engine.for_factor());
        let count = check_parts(form, matrix, (&swaps, scalars.len()))?;
        let mut blocks = blank_blocks(&engine, form, matrix)?;
        if let Some(blocks) = blocks.as_mut().filter(|_| count > 0) {
            form.algorithm().restore_blocks(&engine, matrix, scalars, blocks.view_mut())?;
        }
        let (verdict, residence) = (Verdict::default(), residence(&engine));
        Ok(Self { storage, form, swaps, blocks, verdict, engine, residence })
    }

    /// Its parts, with which anything can be done unchecked.
    #[inline]
    pub fn factors(&self) -> Factors<'_, T> {
        Factors {
            engine: &self.engine,
            form: self.form,
            matrix: self.storage.as_matrix(),
            swaps: &self.swaps,
            blocks: self.blocks.as_ref().map(Blocks::view),
            residence: self.residence.as_deref(),
        }
    }

    /// Makes it solve and invert from now on, unless a pivot is exactly zero.
    pub fn skip_pivot_check(&mut self) {
        self.verdict = Verdict::known(self.factors().first_zero().is_none());
    }

    /// Fails if A is not square, or these factors cannot be solved with.
    #[inline]
    pub fn trust(&self) -> Result<Trust, Error> {
        checks::square(shape(self.storage.as_matrix()))?;
        self.verdict.check(|| self.factors().judge(Refusal::Rounding))
    }

    /// B ← op(A)⁻¹·B. Only an overflow and a drowned row leave B changed by an error.
    #[inline]
    pub fn solve(&self, op: Op, mut b: MatrixMut<'_, T>) -> Result<(), Error> {
        let (trust, factors) = (self.trust()?, self.factors());
        checks::right_hand_side(b.view(), factors.matrix.rows())?;
        factors.solve(op, b.view_mut())?;
        checks::finite("the solution", b.view())?;
        if trust == Trust::Full || op.transposes {
            Ok(())
        } else {
            factors.check_solution(b.view())
        }
    }

    /// Factors `a` and solves for `b`, both in place, once their shapes are seen to fit. The solve
    /// has the workers of `engine`, like the factorisation.
    pub fn solve_once(
        engine: Engine,
        form: &'static Form,
        a: M,
        b: MatrixMut<'_, T>,
    ) -> Result<(), Error>
    where
        M: AsMatrixMut,
    {
        checks::right_hand_side(b.view(), checks::square(shape(a.as_matrix()))?)?;
        Self { engine: engine.clone(), ..Self::new(engine, form, a)? }.solve(Op::NONE, b)
    }

    /// B ← operators·B, for some of its factors. Only an overflow leaves B changed by an error.
    pub fn apply(&self, operators: Operators, mut b: MatrixMut<'_, T>) -> Result<(), Error> {
        let factors = self.factors();
        checks::right_hand_side(b.view(), factors.matrix.rows())?;
        factors.apply(operators, b.view_mut())?;
        checks::finite(if operators.is_inverse { "the solution" } else { "the product" }, b.view())
    }

    /// A⁻¹.
    pub fn inverse(&self) -> Result<Matrix<T>, Error> {
        let (trust, factors) = (self.trust()?, self.factors());
        let mut x = Matrix::try_zeros(factors.matrix.rows(), factors.matrix.rows())?;
        factors.invert_into(x.view_mut())?;
        checks::finite("the inverse", x.view())?;
        if trust == Trust::Full { Ok(x) } else { factors.check_solution(x.view()).map(|()| x) }
    }

    /// An estimate of 1 / (‖A‖₁·‖A⁻¹‖₁), unless the factors no longer describe A.
    pub fn rcond(&self) -> Result<f64, Error> {
        match self.trust() {
            Ok(_) | Err(Error::Singular { .. } | Error::DrownedRow { .. }) => {
                self.factors().rcond(None)
            }
            Err(error) => Err(error),
        }
    }
}

/// Gives the number of pivots.
#[inline]
pub(super) fn check_shape<T: Element>(form: &Form, a: MatrixRef<'_, T>) -> Result<usize, Error> {
    if form.kind.part.is_some() { checks::square(shape(a)) } else { Ok(a.rows().min(a.cols())) }
}

/// The same for factors that come with these swaps, and so many scalars.
#[inline]
pub(super) fn check_parts<T: Element>(
    form: &Form,
    a: MatrixRef<'_, T>,
    (swaps, scalars): (&[usize], usize),
) -> Result<usize, Error> {
    let count = check_shape(form, a)?;
    checks::size("the pivots", swaps.len(), if form.kind.has_swaps { count } else { 0 })?;
    checks::size("the scalars", scalars, if form.kind.has_scalars { count } else { 0 })?;
    if swaps.iter().fold(false, |is_outside, &row| is_outside | (row >= a.rows())) {
        let cause = format!("each must be a row under {}, counted from 0", a.rows());
        return Err(Error::Setting { name: "pivots", cause });
    }
    Ok(count)
}

#[inline]
fn blank_blocks<T: Element>(
    engine: &Engine,
    form: &Form,
    a: MatrixRef<'_, T>,
) -> Result<Option<Blocks>, Error> {
    let tile_size = (!engine.is_direct(a.rows().max(a.cols()))).then_some(engine.tile_size);
    form.block_shape::<T>(shape(a), tile_size).map(Blocks::zeros::<T>).transpose()
}

#[inline]
fn residence(engine: &Engine) -> Option<Box<[Residence; 2]>> {
    engine.uses_gpus.then(Box::default)
}
