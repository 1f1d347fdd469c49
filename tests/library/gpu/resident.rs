//! Matrices that live on a GPU.

use std::sync::Arc;

use tilework::gpu::cudarc::driver::{CudaContext, CudaSlice, CudaStream, DeviceRepr};
use tilework::gpu::{GpuError, GpuFactor, GpuMatrix};
use tilework::{
    Context, Element, Error, Layout, Matrix, MatrixMut, MatrixRef, Op, Place, Precision, Routine,
    Triangle, c32, c64,
};
use tilework_testing::{
    RESIDUAL_BOUND, cholesky_residual, dominant, lu_residual, qr_residual, random, solve_residual,
};

use super::standin::{count, reset};
use super::{Standin, gpu_count, gpu_routines, input, with_gpus};
use crate::policies;

pub const LAYOUTS: usize = 5;
const GAP: f64 = -77.0;

/// A copy of a matrix on a GPU, with gaps between its entries in some layouts.
struct There<T: Element> {
    stream: Arc<CudaStream>,
    slice: CudaSlice<T::Real>,
    layout: Layout,
}

impl<T: Element<Real: DeviceRepr>> There<T> {
    /// The upload is only queued.
    fn new(gpu: usize, a: &Matrix<T>, layout: usize) -> Self {
        let (m, n) = (a.rows() as isize, a.cols() as isize);
        let [down, across] = [[1, m], [n, 1], [1, m + 3], [n + 2, 1], [-2, 2 * m + 1]][layout];
        let layout = Layout::strided(a.rows(), a.cols(), down, across);
        let mut host = vec![T::from_f64(GAP); (m * down.abs() + n * across + 1) as usize];
        MatrixMut::new(&mut host, layout).unwrap().copy_from(a.view());
        let stream = CudaContext::new(gpu).unwrap().new_stream().unwrap();
        let slice = stream.clone_htod(bytemuck::cast_slice::<T, T::Real>(&host)).unwrap();
        Self { stream, slice, layout }
    }

    fn matrix(&mut self, context: &Context) -> GpuMatrix<'_, T> {
        context.gpu_matrix_of(&mut self.slice, self.layout, &self.stream).unwrap()
    }

    fn back(&self) -> Matrix<T> {
        let mut host = self.stream.clone_dtoh(&self.slice).unwrap();
        let host = bytemuck::cast_slice_mut::<T::Real, T>(&mut host);
        let a = MatrixRef::new(host, self.layout).unwrap().to_matrix();
        MatrixMut::new(host, self.layout).unwrap().fill(T::from_f64(GAP));
        assert!(host.iter().all(|&x| x == T::from_f64(GAP)), "a gap was written");
        a
    }
}

fn factor<'a, T: Element>(
    context: &Context,
    (routine, triangle): (Routine, Triangle),
    a: GpuMatrix<'a, T>,
) -> Result<GpuFactor<'a, T>, Error> {
    match routine {
        Routine::Cholesky => context.gpu_cholesky(a, triangle),
        Routine::Lu => context.gpu_lu(a),
        _ => context.gpu_qr(a),
    }
}

/// Factors a copy of `a` on a GPU, and gives LAPACK's scaled residual.
pub fn factor_there<T: Element<Real: DeviceRepr>>(
    (context, gpu): (&Context, usize),
    how @ (routine, triangle): (Routine, Triangle),
    a: &Matrix<T>,
    layout: usize,
) -> Result<f64, Error> {
    let mut there = There::new(gpu, a, layout);
    let factored = factor(context, how, there.matrix(context))?;
    let (mut rows, tau) = (Vec::from_iter(0..a.rows()), factored.tau()?);
    factored.swaps().iter().enumerate().for_each(|(i, &other)| rows.swap(i, other));
    drop(factored);
    let (a, found) = (a.view(), there.back());
    Ok(match routine {
        Routine::Cholesky => {
            let places = (0..a.rows()).flat_map(|i| (0..a.rows()).map(move |j| (i, j)));
            assert!(places.filter(|&(i, j)| !triangle.contains(i, j)).all(|at| found[at] == a[at]));
            cholesky_residual(a, found.view(), triangle)
        }
        Routine::Lu => lu_residual(a, found.view(), &rows),
        _ => qr_residual(a, found.view(), &tau),
    })
}

fn solve_there<T: Element<Real: DeviceRepr>>(
    context: &Context,
    how: (Routine, Triangle),
    (op, a, b): (Op, &Matrix<T>, &Matrix<T>),
    layout: usize,
) -> Result<Matrix<T>, Error> {
    let (mut a, mut b) = (There::new(0, a, layout), There::new(0, b, (layout + 2) % LAYOUTS));
    factor(context, how, a.matrix(context))?.solve_with(op, &mut b.matrix(context))?;
    Ok(b.back())
}

fn forms() -> impl Iterator<Item = (Routine, Triangle)> {
    gpu_routines().map(|it| (it, Triangle::Lower)).chain([(Routine::Cholesky, Triangle::Upper)])
}

fn factors_and_solves<T: Element<Real: DeviceRepr>>(context: &Context, turn: usize) {
    for (how, layout) in forms().flat_map(|how| (0..LAYOUTS).map(move |layout| (how, layout))) {
        let (a, b) = (input::<T>(how.0, 49), random::<T>(49, [1, 19][layout % 2], 3));
        let case = format!("{how:?} in {}, layout {layout}", T::PRECISION);
        let residual = factor_there((context, gpu_count() - 1), how, &a, layout).unwrap();
        assert!(residual < RESIDUAL_BOUND, "{case}: {residual}");

        let op = [Op::NONE, Op::TRANSPOSE, Op::ADJOINT, Op::CONJUGATE][(layout + turn) % 4];
        let x = solve_there(context, how, (op, &a, &b), layout).unwrap();
        let entry = |i, j| if op.transposes { a[(j, i)] } else { a[(i, j)] };
        let a = Matrix::from_fn(49, 49, |i, j| {
            if op.conjugates { entry(i, j).conjugate() } else { entry(i, j) }
        });
        assert!(solve_residual(a.view(), x.view(), b.view()) < RESIDUAL_BOUND, "{case}, {op:?}");
    }
}

#[test]
fn any_layout_is_factored_and_solved_with_under_every_policy() {
    Standin::new().run(|| {
        let checks = [
            factors_and_solves::<c64>,
            factors_and_solves::<f32>,
            factors_and_solves::<c32>,
            factors_and_solves::<f64>,
        ];
        for (turn, policy) in policies().into_iter().enumerate() {
            checks[turn % 4](
                &Context::builder().tile_size(16).policy(policy).build().unwrap(),
                turn / 4,
            );
        }
        factors_and_solves::<f64>(&Context::builder().gpus([]).build().unwrap(), 0);
    });
}

#[test]
fn no_tile_crosses_the_link_or_is_copied() {
    Standin::new().run_strictly(|| {
        const N: usize = 256;
        let context = Context::builder().tile_size(8).build().unwrap();
        for routine in gpu_routines() {
            let (mut a, mut b) = (
                There::new(0, &dominant::<f64>(N, 1), 0),
                There::new(0, &random::<f64>(N, 8, 2), 0),
            );
            let (a, mut b, before) =
                (a.matrix(&context), b.matrix(&context), count("device_bytes"));
            reset();
            let factor = factor(&context, (routine, Triangle::Lower), a).unwrap();
            // Each panel's status, LU's pivots, and the zeros in which QR's sums start.
            let [up, down] = match routine {
                Routine::Cholesky => [0, 0],
                Routine::Lu => [8 * N, 8 * N],
                _ => [8 * 8 * (N - 8), 0],
            };
            assert_eq!(["uploaded_bytes", "downloaded_bytes"].map(count), [up, down + 32 * 12]);
            factor.solve(&mut b).unwrap();
            // The judgement takes a few numbers for each column.
            assert!(count("downloaded_bytes") < 10 * 8 * N, "{routine}");
            assert!(count("peak_device_bytes").saturating_sub(before) < 8 * N * N / 2, "{routine}");
        }
    });
}

#[test]
fn a_tall_matrix_is_fitted_and_a_determinant_is_that_of_the_host() {
    Standin::new().run(|| {
        let context = Context::builder().gpus([]).tile_size(16).build().unwrap();
        let (a, b) = (random::<f64>(90, 37, 1), random::<f64>(90, 2, 2));
        let x =
            solve_there(&context, (Routine::Qr, Triangle::Lower), (Op::NONE, &a, &b), 0).unwrap();
        let expected = context.least_squares(&a, &b).unwrap().solution().clone();
        assert!((0..37).all(|i| (x[(i, 1)] - expected[(i, 1)]).abs() < 1e-12));

        for how in forms() {
            let (a, on_the_host) =
                (input::<c64>(how.0, 40), |a: Matrix<c64>| context.lu(a).unwrap().determinant());
            let mut there = There::new(0, &a, 1);
            let found =
                factor(&context, how, there.matrix(&context)).unwrap().determinant().unwrap();
            assert!(
                (found.value() / on_the_host(a).unwrap().value() - 1.0).norm() < 1e-10,
                "{how:?}"
            );
        }
    });
}

#[test]
fn what_the_host_refuses_is_refused() {
    Standin::new().run(|| {
        let context = Context::builder().tile_size(16).build().unwrap();
        let (lu, ones) = ((Routine::Lu, Triangle::Lower), Matrix::from_fn(60, 1, |_, _| 1.0));
        let solve =
            |how, a: &Matrix<f64>, b| solve_there(&context, how, (Op::NONE, a, b), 2).unwrap_err();

        // A column that is the sum of two others, but for rounding.
        let mut a = random::<f64>(60, 60, 1);
        (0..60).for_each(|i| a[(i, 50)] = a[(i, 3)] / 3.0 + a[(i, 20)] / 7.0);
        for routine in [Routine::Lu, Routine::Qr] {
            let error = solve((routine, Triangle::Lower), &a, &ones);
            assert!(matches!(error, Error::Singular { index: 51, .. }), "{routine}: {error}");
        }
        let wilkinson =
            Matrix::from_fn(60, 60, |i, j| if i == j || j == 59 { 1.0 } else { -f64::from(i > j) });
        assert!(matches!(solve(lu, &wilkinson, &ones), Error::PivotGrowth { column: 60, .. }));

        let (a, mut b) = (dominant::<f64>(60, 1), ones.clone());
        b[(41, 0)] = f64::NAN;
        assert!(matches!(
            solve(lu, &a, &b),
            Error::NotFinite { place: Place::Entry { row: 42, col: 1 }, .. }
        ));
        let short = Matrix::zeros(59, 1);
        assert!(matches!(solve(lu, &a, &short), Error::Shape { found: 59, .. }));
        let mut wide = random::<f64>(20, 50, 1);
        wide[(0, 45)] = f64::INFINITY;
        let error = factor_there((&context, 0), lu, &wide, 0).unwrap_err();
        assert!(matches!(error, Error::NotFinite { place: Place::Column(46), .. }), "{error}");
    });
}

#[test]
fn a_call_that_no_core_can_take_over_is_an_error() {
    Standin::new().run(|| {
        let (a, lu) = (dominant::<f64>(60, 1), (Routine::Lu, Triangle::Lower));
        let capped = with_gpus(1, 1, 16).gpu_memory(4096).build().unwrap();
        let error = factor_there((&capped, 0), lu, &a, 0).unwrap_err();
        assert!(matches!(error, Error::Gpu { source: GpuError::Full, .. }), "{error}");

        let context = with_gpus(1, 1, 16).build().unwrap();
        let nested = context.overlap(Routine::Lu, Precision::F64, 60, |_| {
            factor_there((&context, 0), lu, &a, 0).map(drop)
        });
        assert!(matches!(nested, Err(Error::Gpu { source: GpuError::Busy, .. })), "{nested:?}");
        assert!(factor_there((&context, 0), lu, &a, 0).unwrap() < RESIDUAL_BOUND);

        let There { stream, mut slice, .. } = There::new(0, &a, 0);
        for layout in [Layout::column_major(60, 70), Layout::strided(60, 60, 1, 59)] {
            let error = context.gpu_matrix(&mut slice, layout, &stream).unwrap_err();
            assert!(matches!(error, Error::Setting { name: "matrix on a GPU", .. }), "{error}");
        }
    });
}
