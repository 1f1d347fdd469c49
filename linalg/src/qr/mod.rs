//! A = Q·R, by Householder reflectors.

mod factor;
pub mod pivoted;
mod reflect;
mod tree;

use crate::panel::Target;
pub(crate) use reflect::{Reflectors, multiply};
use tilework_dense::{Diagonal, Matrix, MatrixMut, MatrixRef, Op, Triangle, c64};
use tilework_kernels_cpu::{Kernels, is_small_for_q, is_small_for_qr};
use tilework_models::Routine;
use tilework_runtime::Task;

use crate::checks::{self, NonFinite, shape};
use crate::engine::THIN;
use crate::factors::{Algorithm, Parts, TiledParts, identity};
use crate::operators::{Action, Operator};
use crate::verdict::ErrorModel;
use crate::{
    Description, Determinant, Element, Engine, Error, Factors, Form, Graph, Input, Kind, Operators,
    Short, TileRule, TiledFactor, TilesMut, panel, tasks, transposition,
};

pub(crate) const ROUTINE: Description = Description {
    routine: Routine::Qr,
    purpose: "Least squares, for any shape and rank",
    input: Input::Any,
    forms: &[&FORM],
    matrices: 1.0,
    tiles: TILES,
};

/// Its extra arithmetic grows with the tile size, and so do the panels that a rank holds.
const TILES: TileRule = TileRule {
    whole_flops: 12e6,
    per_root: 2.2,
    tiles_a_side: 3.5,
    usual: 24..=240,
    searched: Some(24..=288),
    on_gpus: Some(8.0),
    on_ranks: Some((2.2, 144)),
};

/// R on and above the diagonal, and below it the reflectors without their leading ones. The blocks
/// are the T of each panel, side by side, and the scalars are LAPACK's τ.
pub static FORM: Form = Form {
    routine: Routine::Qr,
    kind: Kind { title: "QR", name: ("qr", 4), part: None, has_swaps: false, has_scalars: true },
    symmetry: None,
    product: Operators::of(&[Operator::Own(Op::NONE), Operator::upper(Op::NONE, Diagonal::Stored)]),
    lower: Operators::UNIT_LOWER,
    upper: Operators::UPPER,
    errors: ErrorModel::Reflection,
    algorithm: &Householder,
};

const HAS_T: &str = "QR has blocks";

struct Householder;

impl<T: Element> Algorithm<T> for Householder {
    fn submit<'f>(&self, flow: &Graph<'f, '_>, parts: TiledParts<'_, 'f, T>) -> Result<(), Error> {
        factor::factor(flow, parts.matrix, parts.blocks.expect(HAS_T))
    }

    fn factor_directly(
        &self,
        engine: &Engine,
        Parts { mut matrix, blocks, .. }: Parts<'_, T>,
        non_finite: NonFinite,
    ) -> Result<(), Error> {
        let t = blocks.expect(HAS_T);
        engine.sharing_thin::<T, _>(shape(matrix.view()), || {
            panel::geqrf(engine.panel_kernels(), matrix.view_mut(), t)
        })?;
        tasks::finite_panel(matrix.view(), 0, non_finite)
    }

    fn residual(&self, factors: Factors<'_, T>, a: MatrixRef<'_, T>) -> f64 {
        let tau = factors.scalars();
        tilework_testing::factor_residual(a, |x| {
            tilework_testing::qr_times(factors.matrix, &tau, x)
        })
    }

    /// In a matrix of one tile, a wide T costs more than it saves, unless the matrix is out of cache.
    fn block_rows(&self, [rows, cols]: [usize; 2], tile_size: Option<usize>) -> usize {
        let whole = || match cols {
            _ if is_small_for_qr::<T>([rows, cols]) => 1,
            _ if rows * cols * size_of::<T>() > 2 << 20 => 32,
            _ if rows > 512 => 16,
            ..=96 => 8,
            _ => 24,
        };
        rows.min(cols).min(tile_size.unwrap_or_else(whole))
    }

    fn restore_blocks(
        &self,
        engine: &Engine,
        v: MatrixRef<'_, T>,
        tau: &[T],
        t: MatrixMut<'_, T>,
    ) -> Result<(), Error> {
        let v = v.block(0..v.rows(), 0..tau.len());
        engine.sharing::<T, _>(v.rows() * t.rows() * t.cols(), || {
            panel::larft(engine.panel_kernels(), v, tau, t)
        })
    }

    fn apply_own(
        &self,
        kernels: &dyn Kernels<T>,
        factors: Factors<'_, T>,
        (action, op): (Action, Op),
        b: MatrixMut<'_, T>,
    ) {
        let t = factors.blocks.expect(HAS_T);
        let v = factors.matrix.block(0..b.rows(), 0..t.cols());
        if panel::suits_reflectors(v, b.cols()) {
            let tau = Short::from_iter(factors.each_scalar());
            return panel::reflect_each(
                kernels,
                (v, &tau),
                action.on_unitary(op),
                (b, Target::Any),
            );
        }
        panel::reflect_blocks(factors.engine.panel_kernels(), v, (action.on_unitary(op), t), b);
    }

    fn submit_own<'f>(
        &self,
        flow: &Graph<'f, '_>,
        factor: &TiledFactor<'f, T>,
        (action, op): (Action, Op),
        b: &TilesMut<'f, T>,
    ) -> Result<(), Error> {
        let tiles = [&factor.matrix, factor.blocks.as_ref().expect(HAS_T)];
        multiply(flow, (action.on_unitary(op), tiles), b, Target::Any)
    }

    /// For a tall A, the first rows of B get the X that minimises ‖A·X − B‖, and the others the
    /// residual's coordinates. With Aᴴ they come as the right-hand sides, and X is the shortest.
    fn solve(&self, q: Factors<'_, T>, op: Op, mut b: MatrixMut<'_, T>) -> Result<(), Error> {
        let [m, n] = shape(q.matrix);
        if m <= n {
            checks::square([m, n])?;
            return q.apply_as(op, FORM.product.inverse(), b);
        }
        let r = Factors::upper(q.engine, q.matrix.block(0..n, 0..n));
        if op.transposes {
            // X = Q·R⁻ᴴ·B
            let (top, mut rest) = b.view_mut().split_rows(n);
            r.solve(op, top)?;
            rest.fill(T::zero());
            q.apply_as(op, Operators::OWN.inverse(), b)
        } else {
            // X = R⁻¹·Qᴴ·B
            q.apply_as(op, Operators::OWN.inverse(), b.view_mut())?;
            r.solve(op, b.split_rows(n).0)
        }
    }

    fn determinant(&self, factors: Factors<'_, T>) -> Determinant<c64> {
        let diagonal = (0..factors.matrix.rows()).map(|i| factors.matrix[(i, i)]);
        let reflectors = factors.scalars().into_iter().filter(|tau| !tau.is_zero());
        let reflectors = reflectors.map(|tau| -tau.divided(tau.conjugate()));
        Determinant::product(diagonal.chain(reflectors).map(T::cast))
    }
}

/// The min(m, n) × n matrix R, with zeros below its diagonal.
pub fn r<T: Element>(engine: &Engine, matrix: MatrixRef<'_, T>) -> Result<Matrix<T>, Error> {
    let mut r = Matrix::try_zeros(matrix.rows().min(matrix.cols()), matrix.cols())?;
    let (top, work) = (matrix.block(0..r.rows(), 0..r.cols()), 2 * r.as_slice().len());
    let copy = || (T::routines().copy_columns)(top, r.view_mut(), Some(Triangle::Upper), 0);
    engine.sharing::<T, _>(work, copy).map(|()| r)
}

impl<T: Element> Factors<'_, T> {
    /// The same for these factors.
    pub fn upper_part(self) -> Result<Matrix<T>, Error> {
        r(self.engine, self.matrix)
    }
}

/// The first `count` columns of Q, at least one for each reflector.
pub fn columns_of_q<T: Element>(factors: Factors<'_, T>, count: usize) -> Result<Matrix<T>, Error> {
    let mut q = identity(factors.matrix.rows(), count)?;
    if is_formed_in_place::<T>(factors.engine, shape(q.view())) {
        let tau = factors.scalars();
        return (T::routines().form_q_of)(factors.engine, Some(factors.matrix), q.view_mut(), &tau)
            .map(|()| q);
    }
    form_q(factors, q.view_mut()).map(|()| q)
}

/// Whether columns of Q of this shape are best made from a copy of the reflectors, in its place.
pub(crate) fn is_formed_in_place<T>(engine: &Engine, [rows, cols]: [usize; 2]) -> bool {
    let is_thin = rows >= (THIN * cols).max(512) && cols <= 512;
    !engine.needs_tiles(cols) && (is_thin || is_small_for_q::<T>([rows, cols]))
}

/// Does that, where `q` has the reflectors unless they are given.
pub(crate) fn form_in_place<T: Element>(
    engine: &Engine,
    vectors: Option<MatrixRef<'_, T>>,
    mut q: MatrixMut<'_, T>,
    tau: &[T],
) -> Result<(), Error> {
    engine.sharing_thin::<T, _>(shape(q.view()), || {
        if let Some(v) = vectors.map(|v| v.block(0..v.rows(), 0..tau.len())) {
            transposition::copy(
                engine.kernels(),
                engine.grains(),
                v,
                q.view_mut().split_cols(tau.len()).0,
            );
        }
        panel::form_q(engine.panel_kernels(), q, tau);
    })
}

/// The first columns of Q in `q`, which comes as those columns of the identity.
pub(crate) fn form_q<T: Element>(
    factors: Factors<'_, T>,
    q: MatrixMut<'_, T>,
) -> Result<(), Error> {
    let (engine, v) = (factors.engine, factors.matrix);
    if !engine.needs_tiles(q.cols()) && panel::suits_reflectors(v, q.cols()) {
        return (T::routines().reflect_each)(
            engine,
            (v, &factors.scalars()),
            Op::NONE,
            (q, Target::Identity),
        );
    } else if engine.is_direct(q.rows()) {
        return factors.apply(Operators::OWN, q);
    }
    factors.engine.run_for::<T, _>(shape(q.view()), |flow| {
        let TiledFactor { matrix, blocks, .. } = TiledFactor::lend(flow, factors)?;
        let tiles = [&matrix, &blocks.expect(HAS_T)];
        (T::routines().multiply_by_q)(
            flow,
            (Op::NONE, tiles),
            &flow.tiles_mut(q)?,
            Target::Identity,
        )
    })
}

/// C ← Q·C or Qᴴ·C, for reflectors that [suit](panel::suits_reflectors) being applied one at a time.
pub(crate) fn reflect_each<T: Element>(
    engine: &Engine,
    (v, tau): (MatrixRef<'_, T>, &[T]),
    op: Op,
    (c, target): (MatrixMut<'_, T>, Target),
) -> Result<(), Error> {
    // One strip of vectors cannot be shared.
    let work = c.rows() * tau.len() * c.cols().saturating_sub(8);
    engine
        .sharing::<T, _>(work, || panel::reflect_each(engine.kernels(), (v, tau), op, (c, target)))
}

impl<'f> Graph<'f, '_> {
    /// Replaces A = Q·R with R and the reflectors of Q.
    pub fn qr<T: Element>(&self, a: &TilesMut<'f, T>) -> Result<TiledFactor<'f, T>, Error> {
        self.factor(&FORM, a)
    }

    /// Leaves in `into` what `Qr::tau` would give. Other factors have none.
    pub fn copy_tau<T: Element>(&self, factor: &TiledFactor<'f, T>, into: &'f mut Vec<T>) {
        let t = factor.blocks.iter().filter(|_| std::ptr::eq(factor.form, &FORM));
        let panels = Vec::from_iter(t.flat_map(|t| t.read_from(0)).map(|t| t.data.read()));
        self.submit(Task::new("tau", panels, |panels| {
            let panels = panels.iter().map(|t| t.view());
            *into = panels.flat_map(|t| (0..t.cols()).map(move |j| t[(j, j)])).collect();
        }));
    }
}
