//! A GPU's self-test: each kernel once there and once on a core, on tiles of ragged shapes.
//!
//! A kernel comes after those that it is made of, so the first to fail is the one at fault.

use std::sync::Arc;

use num_traits::Float;
use tilework_dense::{Matrix, Op, Real, Side, Triangle, Triangular, c32, c64};
use tilework_kernels_cpu::KernelChoice;
use tilework_kernels_gpu::self_test::{Memory, miscomputes, verify};
use tilework_kernels_gpu::{Gpu, GpuError, matrix, passes};
use tilework_models::Plan;
use tilework_models::tuning::MAX_BATCH;
use tilework_runtime::Runtime;
use tilework_testing::entry;

use crate::panel::Order::{Backwards, Forwards};
use crate::qr::Reflectors;
use crate::tasks::{gemm, geqrf, getrf, gram_by, laswp, potrf, scale, trmm, trsm};
use crate::tiles::{Graph, Sweep, TilesMut};
use crate::{Element, Engine, Error, Resources};

const NB: usize = 16;
/// Enough whole tiles for a batch below a panel, and a short one.
const N: usize = 3 * NB + 5;

const KERNELS: [&str; 12] = [
    "geam",
    "gemm",
    "gemmBatched",
    "syrk",
    "herk",
    "trsm",
    "trmm",
    "potrf",
    "getrf",
    "laswp",
    "geqrf",
    "larfb",
];

/// Fails unless a GPU computes as the cores do. The outcome is remembered.
pub fn verify_gpu(gpu: &Gpu, memory: Memory) -> Result<(), GpuError> {
    verify(gpu, memory, |gpu| {
        [test::<f64>, test::<f32>, test::<c64>, test::<c32>].iter().try_for_each(|test| test(&gpu))
    })
}

fn test<T: Element>(gpu: &Arc<Gpu>) -> Result<(), GpuError> {
    let wrong = |kernel: &str| miscomputes(format!("{kernel} in {}", T::PRECISION));
    // It takes the GPU first, so that a call from inside another is told so.
    test_passes::<T>(gpu)?.map_or(Ok(()), |kernel| Err(wrong(kernel)))?;
    let (on_a_core, on_the_gpu) = (engine(Vec::new()), engine(vec![Arc::clone(gpu)]));
    for kernel in KERNELS {
        let [expected, found] = [&on_a_core, &on_the_gpu].map(|engine| run::<T>(engine, kernel));
        let runtime = &on_the_gpu.setup.resources.runtime;
        match (expected, found) {
            (_, Err(Error::Gpu { source, .. })) => return Err(source),
            (Err(_), _) | (_, Err(Error::Allocation(_) | Error::Flow(_))) => {
                return Err(GpuError::Full);
            }
            _ if runtime.tasks_offloaded() < runtime.tasks_run() => {
                return Err(gpu.fault().unwrap_or(GpuError::Full));
            }
            (Ok(expected), Ok(found)) if expected.iter().zip(&found).all(agree) => {}
            _ => return Err(wrong(kernel)),
        }
    }
    Ok(())
}

/// The kernel that is wrong, of those that copy and measure a matrix that lives on the GPU.
fn test_passes<T: Element>(gpu: &Arc<Gpu>) -> Result<Option<&'static str>, GpuError> {
    let (a, mut found) = (Matrix::from_fn(N, NB + 3, entry::<T>), Matrix::zeros(NB + 3, N));
    let mut there = matrix::allocate::<T>(gpu, [N, NB + 3])?;
    passes::upload(a.view(), &mut there)?;
    passes::copy(None, &mut there, (Op::CONJUGATE, Some(Triangle::Lower)))?;
    passes::download(gpu, matrix::view(&there).transposed(), &mut found)?;
    let expected =
        Matrix::from_fn(NB + 3, N, |j, i| if i < j { T::zero() } else { a[(i, j)].conjugate() });
    if found != expected {
        return Ok(Some("copy_matrix"));
    }
    let lengths = passes::column_lengths(gpu, matrix::view(&there), false)?;
    let length = |j| (0..N).map(|i| expected[(j, i)].modulus().widen().powi(2)).sum::<f64>().sqrt();
    let are_right = (0..NB + 3).all(|j| (lengths[j] / length(j) - 1.0).abs() < 1e-5);
    Ok((!are_right).then_some("column_lengths"))
}

fn engine(gpus: Vec<Arc<Gpu>>) -> Engine {
    let plan = Plan::new(NB, usize::from(gpus.is_empty()), "eager", KernelChoice::best().name());
    let resources = Resources {
        runtime: Runtime::new(1),
        gpus,
        needs_gpus: true,
        own_policy: None,
        models: None,
        grains: Arc::default(),
        l2_bytes: None,
        always_tiled: true,
        recorder: None,
        observer: None,
    };
    Engine::new(&plan.with(|plan| plan.batch = MAX_BATCH), resources).expect("the plan is sound")
}

/// Within the rounding of a few sums. TF32 would be a hundred times further off.
fn agree<T: Element>((expected, found): (&Matrix<T>, &Matrix<T>)) -> bool {
    let size = |x: T| x.modulus().widen();
    let largest = expected.as_slice().iter().map(|&x| size(x)).fold(1.0, f64::max);
    let tolerance = 2.0 * N as f64 * T::Real::epsilon().widen() * largest;
    expected.as_slice().iter().zip(found.as_slice()).all(|(&x, &y)| size(x - y) <= tolerance)
}

/// The matrices that a kernel leaves. A is positive definite. B has one large entry in each row and
/// column, so that its pivots are beyond doubt.
fn run<T: Element>(engine: &Engine, kernel: &str) -> Result<[Matrix<T>; 4], Error> {
    let small = |i, j| entry::<T>(i, j).scaled(Real::narrow(1.0 / 16.0));
    let hermitian = |i, j| if i < j { small(j, i).conjugate() } else { small(i, j) };
    let mut all =
        [
            Matrix::from_fn(N, N, |i, j| if i == j { T::from_f64(4.0) } else { hermitian(i, j) }),
            Matrix::from_fn(N, N, |i, j| {
                if i == (7 * j + 3) % N { T::from_f64(2.0) } else { small(i, j) }
            }),
            Matrix::from_fn(N, N, |i, j| entry(j + N, i)),
            Matrix::zeros(NB, N),
        ];
    engine.run(None, |flow| {
        let [a, b, c, t] = all.each_mut().map(|matrix| flow.tiles_mut(matrix.view_mut()));
        submit(flow, kernel, [&a?, &b?, &c?, &t?])
    })?;
    Ok(all)
}

fn submit<'f, T: Element>(
    flow: &Graph<'f, '_>,
    kernel: &str,
    [a, b, c, t]: [&TilesMut<'f, T>; 4],
) -> Result<(), Error> {
    let (step, last) = (flow.step(Sweep::Product(Forwards), 0), a.tile_rows() - 1);
    let (transposed, minus_one) = (c.transposed(), -T::one());
    for (i, j) in [(0, last), (last, 0)] {
        let (lower, upper) =
            (Triangular::lower(a.read(i, i)), Triangular::upper(a.read(j, j).adjoint()));
        match kernel {
            "geam" => step.submit(scale(T::from_f64(2.5), c.write(i, j), None)),
            "gemm" => {
                step.submit(gemm(a.read(i, 1), b.read(j, 1).adjoint(), c.write(i, j)));
                step.submit(gemm(
                    a.read(last, i).adjoint(),
                    b.read(last, j),
                    transposed.write(i, j),
                ));
            }
            "gemmBatched" => {
                step.submit_all((0..=last).map(|k| gemm(a.read(k, i), b.read(i, j), c.write(k, j))))
            }
            "syrk" => step.submit(gram_by(minus_one, b.read(i, j), Op::TRANSPOSE, a.write(i, i))),
            "herk" => step.submit(gram_by(minus_one, b.read(i, j), Op::ADJOINT, a.write(i, i))),
            "trsm" => {
                step.submit(trsm(Side::Left, lower.unit(), c.write(i, j)));
                step.submit(trsm(Side::Right, upper, c.write(i, j)));
            }
            "trmm" => step.submit(trmm(lower, c.write(i, j))),
            "potrf" if i == 0 => step.submit(potrf(a.transposed().write(i, i))),
            "potrf" => step.submit(potrf(a.write(i, i))),
            _ => {}
        }
    }
    if let "getrf" | "laswp" = kernel {
        let swaps = [flow.swaps(vec![0; NB].into())];
        step.submit(getrf(flow, b.write_column(0, 0), swaps[0]));
        for (j, order) in
            [(0, Forwards), (last, Backwards)].into_iter().filter(|_| kernel == "laswp")
        {
            laswp(step, &swaps, order, c, [0, j]);
        }
    } else if let "geqrf" | "larfb" = kernel {
        step.submit(geqrf(flow, a.write_column(0, 0), t.write(0, 0)));
        if kernel == "larfb" {
            Reflectors::new(flow, [a, t], N)?.apply(step, Op::ADJOINT, c, last - 1..last + 1);
        }
    }
    Ok(())
}
