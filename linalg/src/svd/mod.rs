//! A = U·Σ·Vᴴ, for any shape.

mod uses;

use tilework_dense::{Matrix, MatrixMut, Op, Scalar, Side, Triangle};
use tilework_models::Routine;
pub use uses::{CutOff, pseudo_inverse};

use crate::checks::shape;
use crate::lapack::{Reflectors, clear_outside};
use crate::panel::with_lines;
use crate::simulation::Stage;
use crate::spectral::chase::Band;
use crate::spectral::{Diagonals, Form, Widths, back, band, divide, tiny, unblocked};
use crate::unit::{SLACK, Unit};
use crate::{
    Description, Element, Engine, Error, Factorisation, Input, Operators, Short, TileRule, qr,
};

pub(crate) const ROUTINE: Description = Description {
    routine: Routine::Svd,
    purpose: "The singular values and singular vectors, for any shape",
    input: Input::Any,
    forms: &[],
    matrices: 4.25,
    tiles: TileRule {
        whole_flops: 6e8,
        per_root: 4.6,
        tiles_a_side: 2.5,
        usual: 96..=384,
        searched: Some(48..=576),
        on_gpus: None,
        on_ranks: None,
    },
};

/// Which singular vectors of one side are wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vectors {
    /// None: their matrix has no columns.
    None,
    /// One for each singular value.
    Thin,
    /// Those, and enough more to make their matrix square.
    Full,
}

/// The singular value decomposition A = U·Σ·Vᴴ of an m × n matrix.
#[derive(Clone, Debug)]
pub struct Svd<T: Scalar> {
    values: Vec<T::Real>,
    u: Matrix<T>,
    v: Matrix<T>,
}

impl<T: Scalar> Svd<T> {
    /// The min(m, n) singular values, as they fall.
    pub fn values(&self) -> &[T::Real] {
        &self.values
    }

    /// The left singular vectors, as columns of m rows.
    pub fn u(&self) -> &Matrix<T> {
        &self.u
    }

    /// The right singular vectors, as columns of n rows: V, and not Vᴴ.
    pub fn v(&self) -> &Matrix<T> {
        &self.v
    }

    /// Gives up U, the values and V.
    pub fn into_parts(self) -> (Matrix<T>, Vec<T::Real>, Matrix<T>) {
        (self.u, self.values, self.v)
    }
}

/// With the left vectors and the right ones that are `wanted`. It may spoil `a`, but not if that has NaN or
/// infinity.
#[inline]
pub fn svd<T: Element>(
    engine: &Engine,
    a: MatrixMut<'_, T>,
    wanted: [Vectors; 2],
) -> Result<Svd<T>, Error> {
    (T::routines().svd)(engine, a, wanted)
}

/// Whether a matrix with no fewer rows than columns had best give way to its R.
fn starts_with_qr([m, n]: [usize; 2]) -> bool {
    2 * m >= 3 * n && m * n > 2048
}

pub(crate) fn decompose<T: Element>(
    engine: &Engine,
    a: MatrixMut<'_, T>,
    wanted: [Vectors; 2],
) -> Result<Svd<T>, Error> {
    let (given, unit) = (shape(a.view()), Unit::of(engine.kernels(), (a.view(), None), SLACK)?);
    let start = |side: usize| {
        let (len, count) = (given[side], given[0].min(given[1]));
        let cols = match wanted[side] {
            Vectors::None => 0,
            Vectors::Thin => count,
            Vectors::Full => len,
        };
        let mut vectors = Matrix::try_zeros(len, cols)?;
        (count..cols).for_each(|i| vectors[(i, i)] = T::one());
        Ok::<_, Error>(vectors)
    };
    let (mut u, mut v) = (start(0)?, start(1)?);
    // Aᴴ = V·Σ·Uᴴ
    let is_wide = given[0] < given[1];
    let (mut a, [left, right]) =
        if is_wide { (a.transposed(), [&mut v, &mut u]) } else { (a, [&mut u, &mut v]) };
    let n = a.cols();
    if n == 0 {
        return Ok(Svd { values: Vec::new(), u, v });
    }
    unit.divide_matrix((a.view_mut(), None), is_wide);
    let values = engine.in_stages::<T, _>(Routine::Svd, given, |engine| {
        if !starts_with_qr(shape(a.view())) {
            return of_tall(engine, a, [left, right]);
        }
        let qr = Factorisation::unchecked(qr_engine(engine, a.rows()), &qr::FORM, a)?;
        if left.cols() == 0 {
            let mut r = qr.into_inner().split_rows(n).0;
            clear_outside(Triangle::Upper, r.view_mut());
            return of_tall(engine, r, [left, right]);
        }
        // The copy lies as R does, so that the values have the bits that they would have alone.
        let r = qr.factors().matrix.block(0..n, 0..n);
        let mut copy = engine.copy_of(if r.row_stride() == 1 { r } else { r.transposed() })?;
        let mut r =
            if r.row_stride() == 1 { copy.view_mut() } else { copy.view_mut().transposed() };
        clear_outside(Triangle::Upper, r.view_mut());
        let values = of_tall(engine, r, [left, right])?;
        drop(copy);
        qr.factors().apply(Operators::OWN, left.view_mut()).map(|()| values)
    })?;
    Ok(Svd { values: unit.restore_all("the list of singular values", values.iter().rev())?, u, v })
}

/// QR gains from narrower tiles, unless the matrix is one tile.
fn qr_engine(engine: &Engine, rows: usize) -> Engine {
    if engine.is_direct(rows) {
        engine.clone()
    } else {
        engine.with_tiles(qr_tile_size(engine.tile_size))
    }
}

fn qr_tile_size(tile_size: usize) -> usize {
    (tile_size / 2).next_multiple_of(24).clamp(1, tile_size)
}

/// Gives the values as they rise. The vectors go to the top of their matrices, if those have columns.
fn of_tall<T: Element>(
    engine: &Engine,
    mut a: MatrixMut<'_, T>,
    [left, right]: [&mut Matrix<T>; 2],
) -> Result<Vec<f64>, Error> {
    let ([m, n], are_wanted) = (shape(a.view()), [left.cols() > 0, right.cols() > 0]);
    let solve = |reduced: &Diagonals, sides: [&mut Matrix<T>; 2]| {
        divide::solve(engine, reduced, &|_| 0..n, sides.map(|z| Some(z).filter(|z| z.cols() > 0)))
    };
    if tiny::suits::<T>(m) && engine.is_direct(m) {
        return tiny::reduce((Form::Bidiagonal, a.view()), [left, right], solve);
    }
    let [mut left_tau, mut right_tau] = [(); 2].map(|()| Short::from_elem(T::zero(), n));
    if engine.is_direct(m) {
        return engine.directly(|kernels| {
            with_lines([m, n], |room| {
                let (mut copy, mut reduced) =
                    (room.split_rows(m).0, Diagonals::zeros(Form::Bidiagonal, n));
                kernels.copy(a.view(), copy.view_mut());
                unblocked::bidiagonalise(
                    kernels.reductions(),
                    copy.view_mut(),
                    &mut reduced,
                    [&mut left_tau, &mut right_tau],
                );
                let values = solve(&reduced, [left, right])?;
                let q = Reflectors { vectors: copy.view(), tau: &left_tau };
                q.apply(engine, Side::Left, Op::NONE, left.view_mut().split_rows(m).0)?;
                if are_wanted[1] {
                    let stored = copy.view().transposed().block(1..n, 0..n - 1);
                    with_lines([n - 1; 2], |room| {
                        let mut vectors = room.split_rows(n - 1).0;
                        kernels.copy(stored, vectors.view_mut());
                        let p = Reflectors { vectors: vectors.view(), tau: &right_tau[..n - 1] };
                        p.apply(engine, Side::Left, Op::NONE, right.view_mut().split_rows(1).1)
                    })?;
                }
                Ok(values)
            })
        })?;
    }
    let widths = Widths::of::<T>(engine.tile_size);
    let (width, count) = (widths.band.min(n), n.saturating_sub(widths.band));
    band::reduce(
        engine,
        (Form::Bidiagonal, widths),
        a.view_mut(),
        [&mut left_tau, &mut right_tau],
    )?;
    let (reduced, records) =
        Band { form: Form::Bidiagonal, n, width }.reduce(engine, a.view(), are_wanted)?;
    let values = solve(&reduced, [left, right])?;
    let q = Reflectors { vectors: a.view(), tau: &left_tau };
    let p = Reflectors {
        vectors: a.view().transposed().block(width..n, 0..count),
        tau: &right_tau[..count],
    };
    for (record, (z, reflectors, rows)) in
        records.into_iter().zip([(left, q, 0..m), (right, p, width..n)])
    {
        let (Some(record), cols) = (record, z.cols()) else { continue };
        back::by_sweeps(engine, record.sweeps(), z.view_mut().block(0..n, 0..n))?;
        drop(record);
        back::by_panels(engine, (reflectors, widths), z.view_mut().block(rows, 0..cols))?;
    }
    Ok(values)
}

/// The stages of a call for the thin vectors of both sides.
pub(crate) fn stages<T: Element>(
    [rows, cols]: [usize; 2],
    tile_size: usize,
    workers: usize,
) -> Vec<Stage> {
    let ([long, n], widths) = ([rows.max(cols), rows.min(cols)], Widths::of::<T>(tile_size));
    let (width, count) = (widths.band.min(n).max(1), n.saturating_sub(widths.band));
    let m = if starts_with_qr([long, n]) { n } else { long };
    let mut stages = vec![
        band::stage::<T>((Form::Bidiagonal, widths), [m, n]),
        Band { form: Form::Bidiagonal, n, width }.stage::<T>(workers),
        divide::stage::<T>(n, 2),
        back::stage_of_sweeps::<T>([n, width], workers),
        back::stage_of_panels::<T>([m, n, n], widths),
        back::stage_of_sweeps::<T>([n, width], workers),
        back::stage_of_panels::<T>([count, count, n], widths),
    ];
    if m < long {
        stages.insert(0, Stage::factorisation::<T>(&qr::FORM, [long, n], qr_tile_size(tile_size)));
        stages.push(back::stage_of_panels::<T>([long, n, n], widths));
    }
    stages
}
