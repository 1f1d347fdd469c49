//! Factorisations of a matrix that lives on a GPU, and stays there.
//!
//! The tile algorithms run on it where it is. What cores would do to a matrix on the host, such as
//! looking for NaN, is a pass on the GPU, and only a few numbers for each column come to the host.

mod judge;

use std::sync::Arc;

use tilework_dense::{Diagonal, Layout, Matrix, MatrixRef, Op, Triangle};
use tilework_kernels_gpu::matrix::{allocate, part, view};
use tilework_kernels_gpu::{Gpu, GpuError, GpuMatrix, GpuView, passes};
use tilework_models::Routine;
use tilework_runtime::Placement;

use crate::checks::{self, NonFinite};
use crate::error::not_finite;
use crate::operators::Operator;
use crate::panel::Target;
use crate::simulation::Stage;
use crate::tiles::{Graph, Launch};
use crate::verdict::Verdict;
use crate::{
    Call, Description, Determinant, Element, Engine, Error, Factors, Form, Operators, Place,
    Refusal, TiledFactor, Trust, gpu_error,
};

/// The factors of a matrix A on a GPU, in the memory that held A.
#[derive(Debug)]
pub struct ResidentFactor<'a, T: 'static> {
    /// It has that GPU, and no core that computes.
    engine: Engine,
    form: &'static Form,
    matrix: GpuMatrix<'a, T>,
    /// The same by columns, if the algorithm cannot work on it as it lies.
    copy: Option<GpuMatrix<'static, T>>,
    swaps: Vec<usize>,
    blocks: Option<GpuMatrix<'static, T>>,
    verdict: Verdict,
}

/// Names the GPU in an error of its own.
pub fn on<V>(gpu: &Gpu, outcome: Result<V, GpuError>) -> Result<V, Error> {
    outcome.map_err(|source| gpu_error(gpu.number(), source))
}

/// A part of a matrix of this GPU, on the host.
pub fn download<T: Element>(gpu: &Arc<Gpu>, a: GpuView<'_, T>) -> Result<Matrix<T>, Error> {
    let mut copy = Matrix::try_zeros(a.shape()[0], a.shape()[1])?;
    on(gpu, passes::download(gpu, a, &mut copy)).map(|()| copy)
}

/// A copy whose columns lie end to end, of all of a matrix or of one triangle.
pub fn by_columns<T: Element>(
    gpu: &Arc<Gpu>,
    a: GpuView<'_, T>,
    triangle: Option<Triangle>,
) -> Result<GpuMatrix<'static, T>, Error> {
    let mut copy = on(gpu, allocate(gpu, a.shape()))?;
    on(gpu, passes::copy(Some(a), &mut copy, (Op::NONE, triangle))).map(|()| copy)
}

/// Fails at the first entry that is NaN or infinite, from column `first` on.
fn finite<T: Element>(what: &'static str, a: &GpuMatrix<'_, T>, first: usize) -> Result<(), Error> {
    let (gpu, columns) = (a.gpu(), |cols| view(a).block(0..a.rows(), cols));
    let lengths = on(gpu, passes::column_lengths(gpu, columns(first..a.cols()), false))?;
    // A length may also have overflowed.
    let mut suspects = (first..).zip(lengths).filter(|(_, length)| !length.is_finite());
    suspects.try_for_each(|(j, _)| {
        checks::finite_at(what, download(gpu, columns(j..j + 1))?.view(), [0, j])
    })
}

/// Runs `work` on a matrix that is stored by columns: on `b` itself, or on a copy that replaces it.
fn with_columns<T: Element>(
    b: &mut GpuMatrix<'_, T>,
    work: impl FnOnce(&mut GpuMatrix<'_, T>) -> Result<(), Error>,
) -> Result<(), Error> {
    if view(b).as_buffer().is_some() {
        return work(b);
    }
    let mut copy = by_columns(b.gpu(), view(b), None)?;
    work(&mut copy)?;
    on(copy.gpu(), passes::copy(Some(view(&copy)), b, (Op::NONE, None)))
}

/// Fails unless a graph has got its GPU.
fn check_lease(flow: &Graph<'_, '_>, gpu: &Gpu) -> Result<(), Error> {
    on(gpu, if flow.has_gpus() { Ok(()) } else { Err(passes::unavailable(gpu)) })
}

impl<'a, T: Element> ResidentFactor<'a, T> {
    /// Factors `a` in place, by Cholesky, LU or QR. NaN and infinity are errors.
    pub fn new(engine: Engine, form: &'static Form, a: GpuMatrix<'a, T>) -> Result<Self, Error> {
        (T::routines().factor_resident)(engine, form, a)
    }

    /// Takes a triangle, or factors of Cholesky or LU that were made before. They are only read.
    pub fn from_parts(
        engine: Engine,
        form: &'static Form,
        matrix: GpuMatrix<'a, T>,
        swaps: Vec<usize>,
    ) -> Result<Self, Error> {
        let n = checks::square(view(&matrix).shape())?;
        checks::size("the pivots", swaps.len(), if form.kind.has_swaps { n } else { 0 })?;
        if swaps.iter().enumerate().any(|(i, row)| !(i..n).contains(row)) {
            let cause =
                format!("each must be its own row or a later one under {n}, counted from 0");
            return Err(Error::Setting { name: "pivots", cause });
        }
        // Infinity anywhere else shows in a solution, where a pivot would make it zero.
        let has_pivots =
            |(_, it)| matches!(it, Operator::Triangle(it) if it.diagonal == Diagonal::Stored);
        if form.product.iter().any(has_pivots) {
            let diagonal = download(matrix.gpu(), view(&matrix).diagonal())?;
            let check =
                |i| checks::finite_at("the matrix", diagonal.view().block(i..i + 1, 0..1), [i; 2]);
            (0..n).try_for_each(check)?;
        }
        Self::lent(engine.for_factor(), form, matrix, swaps)
    }

    fn lent(
        engine: Engine,
        form: &'static Form,
        matrix: GpuMatrix<'a, T>,
        swaps: Vec<usize>,
    ) -> Result<Self, Error> {
        let (a, gpu) = (view(&matrix), matrix.gpu());
        // The kernels on a triangle read it either way round, and those on a column of tiles do not.
        let is_usable = a.as_buffer().is_some()
            || form.kind.part.is_some() && a.transposed().as_buffer().is_some();
        let copy = (!is_usable).then(|| by_columns(gpu, a, None)).transpose()?;
        let blocks = form.block_shape::<T>(a.shape(), Some(engine.tile_size));
        let blocks = on(gpu, blocks.map(|shape| allocate(gpu, shape)).transpose())?;
        Ok(Self { engine, form, matrix, copy, swaps, blocks, verdict: Verdict::default() })
    }

    /// What [`ResidentFactor::new`] calls, compiled once for each precision.
    pub(crate) fn new_compiled<'m>(
        engine: Engine,
        form: &'static Form,
        a: GpuMatrix<'m, T>,
    ) -> Result<ResidentFactor<'m, T>, Error> {
        let (shape @ [rows, cols], gpu) = (view(&a).shape(), Arc::clone(a.gpu()));
        if form.kind.part.is_some() {
            checks::square(shape)?;
        }
        let swaps = vec![0; if form.kind.has_swaps { rows.min(cols) } else { 0 }];
        let mut factor = ResidentFactor::lent(engine.clone().for_factor(), form, a, swaps)?;
        let ResidentFactor { matrix, copy, swaps, blocks, .. } = &mut factor;
        let mut a =
            copy.as_mut().map_or_else(|| part(matrix, |all| all), |copy| part(copy, |all| all));

        let (call, setup) =
            (Call { routine: form.routine, precision: T::PRECISION, shape }, &engine.setup);
        let stage = Stage::factorisation::<T>(
            Description::of(form.routine).form(),
            shape,
            engine.tile_size,
        );
        let dry_run = |placement: Placement<'_, 'static>| {
            stage.submit(placement, setup.batch, setup.blocking)
        };
        let (known, non_finite) = (Some((call.setting(), &dry_run as _)), NonFinite::Fails);
        engine.launch(Launch { packs: None, non_finite, known, ranks: None }, |flow| {
            check_lease(flow, &gpu)?;
            let tiles = flow.lend_resident_mut(&mut a)?;
            let tiles =
                if form.kind.part == Some(Triangle::Upper) { tiles.transposed() } else { tiles };
            let blocks =
                blocks.as_mut().map(|blocks| flow.lend_resident_mut(blocks)).transpose()?;
            TiledFactor::submit(flow, form, &tiles, blocks)?.copy_swaps(flow, swaps);
            Ok(())
        })?;

        // The columns of a wide matrix that are in no panel.
        finite("the matrix", &a, rows.min(cols)).map_err(|error| match error {
            Error::NotFinite { place: Place::Entry { col, .. }, .. } => not_finite(col - 1),
            other => other,
        })?;
        if let Some(copy) = &factor.copy {
            on(&gpu, passes::copy(Some(view(copy)), &mut factor.matrix, (Op::NONE, None)))?;
        }
        Ok(factor)
    }

    /// What has replaced A.
    pub fn matrix(&self) -> &GpuMatrix<'a, T> {
        &self.matrix
    }

    /// Gives that back.
    pub fn into_inner(self) -> GpuMatrix<'a, T> {
        self.matrix
    }

    /// Row `i` was exchanged with row `swaps[i]`, for `i` from 0 up.
    pub fn swaps(&self) -> &[usize] {
        &self.swaps
    }

    /// The scalar of each column, if the form has them. They are the diagonals of the blocks.
    pub fn scalars(&self) -> Result<Vec<T>, Error> {
        let (mut scalars, Some(blocks)) = (Vec::new(), &self.blocks) else { return Ok(Vec::new()) };
        for first in (0..blocks.cols()).step_by(self.engine.tile_size) {
            let block = view(blocks).block(0..blocks.rows(), first..blocks.cols());
            scalars.extend(download(blocks.gpu(), block.diagonal())?.into_vec());
        }
        Ok(scalars)
    }

    /// That of a square A.
    pub fn determinant(&self) -> Result<Determinant<T>, Error> {
        checks::square(self.stored().shape())?;
        self.with_diagonal(|factors| factors.determinant())?
    }

    /// Makes it solve from now on, unless a pivot is exactly zero.
    pub fn skip_pivot_check(&mut self) -> Result<(), Error> {
        self.verdict =
            Verdict::known(self.with_diagonal(|factors| factors.first_zero())?.is_none());
        Ok(())
    }

    /// Asks factors on the host that have the same diagonal, in every column.
    fn with_diagonal<R>(&self, ask: impl FnOnce(Factors<'_, T>) -> R) -> Result<R, Error> {
        let (diagonal, scalars) =
            (download(self.gpu(), self.stored().diagonal())?, self.scalars()?);
        let layout = Layout::strided(diagonal.rows(), diagonal.rows(), 1, 0);
        let matrix = MatrixRef::new(diagonal.as_slice(), layout).expect("it has a column");
        let blocks = self.blocks.as_ref().map(|_| MatrixRef::from_column(&scalars).transposed());
        Ok(ask(Factors {
            swaps: &self.swaps,
            blocks,
            ..Factors::of(&self.engine, self.form, matrix)
        }))
    }

    /// B ← op(A)⁻¹·B. After QR of a tall A, the first rows of B get the X that minimises ‖A·X − B‖.
    pub fn solve(&self, op: Op, b: &mut GpuMatrix<'_, T>) -> Result<(), Error> {
        (T::routines().solve_resident)(self, op, b)
    }

    /// What [`ResidentFactor::solve`] calls, compiled once for each precision.
    pub(crate) fn solve_compiled(
        factor: &ResidentFactor<'_, T>,
        op: Op,
        b: &mut GpuMatrix<'_, T>,
    ) -> Result<(), Error> {
        let (shape @ [rows, cols], gpu) = (factor.stored().shape(), factor.gpu());
        if rows < cols || factor.form.routine != Routine::Qr || op.transposes {
            checks::square(shape)?;
        }
        checks::size("the rows of the right-hand side", b.rows(), rows)?;
        if b.gpu().number() != gpu.number() {
            let cause = format!(
                "it is on GPU {}, and the factor on GPU {}",
                b.gpu().number(),
                gpu.number()
            );
            return Err(Error::Setting { name: "right-hand side", cause });
        }
        let trust = factor.verdict.check(|| factor.judge(Refusal::Rounding))?;
        finite("the right-hand side", b, 0)?;
        // The transpose and the conjugate are taken through the conjugate of B.
        let conjugate = |b: &mut GpuMatrix<'_, T>| {
            let is_needed = T::IS_COMPLEX && op.transposes != op.conjugates;
            on(gpu, if is_needed { passes::copy(None, b, (Op::CONJUGATE, None)) } else { Ok(()) })
        };
        with_columns(b, |b| {
            conjugate(b)?;
            if rows > cols {
                factor.apply(Operators::OWN.inverse(), b)?;
                let mut top = part(b, |all| all.block(0..cols, 0..all.shape()[1]));
                factor.apply(Operators::UPPER.inverse(), &mut top)?;
            } else {
                factor.apply(factor.form.product.inverse().adjoint_if(op), b)?;
            }
            conjugate(b)
        })?;
        finite("the solution", b, 0)?;
        if trust == Trust::Full || op.transposes {
            return Ok(());
        }
        factor.check_solution(download(gpu, view(b).block(0..cols, 0..b.cols()))?.view())
    }

    /// The first `count` columns of the Q of QR, at least one for each reflector.
    pub fn columns_of_q(&self, count: usize) -> Result<GpuMatrix<'static, T>, Error> {
        let gpu = self.gpu();
        let mut q = on(gpu, allocate(gpu, [self.matrix.rows(), count]))?;
        on(gpu, passes::fill(&mut q, T::zero()))?;
        on(gpu, passes::fill(&mut part(&mut q, |all| all.diagonal()), T::one()))?;
        self.engine.run(None, |flow| {
            let TiledFactor { matrix, blocks, .. } = self.lend(flow, self.matrix.rows())?;
            let (tiles, q) =
                ([&matrix, &blocks.expect("QR has blocks")], flow.lend_resident_mut(&mut q)?);
            (T::routines().multiply_by_q)(flow, (Op::NONE, tiles), &q, Target::Identity)
        })?;
        Ok(q)
    }

    fn gpu(&self) -> &Arc<Gpu> {
        self.matrix.gpu()
    }

    fn stored(&self) -> GpuView<'_, T> {
        self.copy.as_ref().map_or_else(|| view(&self.matrix), view)
    }

    /// Lends a graph the first `rows` of the factors.
    fn lend<'f>(&'f self, flow: &Graph<'f, '_>, rows: usize) -> Result<TiledFactor<'f, T>, Error> {
        check_lease(flow, self.gpu())?;
        let matrix = flow.lend_resident(self.stored().block(0..rows, 0..self.matrix.cols()))?;
        let swaps = self.swaps.chunks(flow.tile_size).map(|it| flow.swaps(it.into())).collect();
        let blocks = self.blocks.as_ref().map(|it| flow.lend_resident(view(it))).transpose()?;
        Ok(TiledFactor { form: self.form, matrix, swaps, blocks, checks_pivots: true })
    }

    /// B ← operators·B, with as many rows of the factors as B has.
    fn apply(&self, operators: Operators, b: &mut GpuMatrix<'_, T>) -> Result<(), Error> {
        self.engine.run(None, |flow| {
            let factor = self.lend(flow, b.rows())?;
            let b = flow.lend_resident_mut(b)?;
            factor.apply(flow, operators, &b)
        })
    }
}
