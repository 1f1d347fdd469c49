//! Known values of cuSOLVER's routines.

use num_complex::{Complex64, c64};
use tilework_cuda_standin::*;

use crate::gpu::{Gpu, alloc, get, ok, upload};

fn potrf(uplo: u32, entries: [Complex64; 4]) -> (Vec<Complex64>, i32) {
    let (gpu, a, info) = (Gpu::open(0), upload(&entries), alloc(4));
    let size = get(|out| cusolverDnZpotrf_bufferSize(gpu.solver, uplo, 2, a, 2, out));
    let workspace = upload(&vec![c64(0, 0); size as usize]);
    ok(cusolverDnZpotrf(gpu.solver, uplo, 2, a, 2, workspace, size, info));
    assert!(gpu.download::<f64>(workspace, 2 * size as usize).iter().all(|x| x.is_nan()));
    (gpu.download(a, 4), gpu.download(info, 1)[0])
}

fn getrf(entries: [f64; 4]) -> (Vec<f64>, Vec<i32>, i32) {
    let (gpu, a, pivots, info) = (Gpu::open(0), upload(&entries), alloc(8), alloc(4));
    let size = get(|out| cusolverDnDgetrf_bufferSize(gpu.solver, 2, 2, a, 2, out));
    ok(cusolverDnDgetrf(gpu.solver, 2, 2, a, 2, alloc(8 * size as usize), pivots, info));
    (gpu.download(a, 4), gpu.download(pivots, 2), gpu.download(info, 1)[0])
}

#[test]
fn potrf_factors_either_triangle() {
    let a = [c64(4, 0), c64(0, 2), c64(0, -2), c64(10, 0)];
    assert_eq!(potrf(0, a), (vec![c64(2, 0), c64(0, 1), a[2], c64(3, 0)], 0));
    assert_eq!(potrf(1, a), (vec![c64(2, 0), a[1], c64(0, -1), c64(3, 0)], 0));
}

#[test]
fn potrf_reports_a_negative_minor_but_not_nan() {
    let (left, info) = potrf(0, [1.0, 2.0, 2.0, 1.0].map(Complex64::from));
    assert!(info == 2 && left[3].is_nan());
    assert_eq!(potrf(0, [1.0, f64::NAN, 0.0, 1.0].map(Complex64::from)).1, 0);
}

#[test]
fn getrf_pivots_and_reports_from_one() {
    assert_eq!(getrf([1.0, 2.0, 5.0, 4.0]), (vec![2.0, 0.5, 4.0, 3.0], vec![2, 2], 0));
    assert_eq!(getrf([2.0, 1.0, 4.0, 2.0]), (vec![2.0, 0.5, 4.0, 0.0], vec![1, 2], 2));
}

isolated! {
    fn getrf_of_nan() breaches "may drop NaN" {
        getrf([f64::NAN, 1.0, 1.0, 1.0]);
    }
}

#[test]
fn geqrf_stores_reflectors_as_lapack_does() {
    let (gpu, taus, info) = (Gpu::open(0), alloc(32), alloc(4));
    let a = upload(&[c64(0, 3), c64(4, 0), c64(0, 6), c64(8, 0)]);
    let size = get(|out| cusolverDnZgeqrf_bufferSize(gpu.solver, 2, 2, a, 2, out));
    ok(cusolverDnZgeqrf(gpu.solver, 2, 2, a, 2, taus, alloc(16 * size as usize), size, info));
    let found = [gpu.download::<Complex64>(a, 4), gpu.download(taus, 1)].concat();
    let expected = [c64(-5, 0), c64(10, -6) / 17.0, c64(-10, 0), c64(0, 0), c64(1.0, 0.6)];
    assert!(found.iter().zip(expected).all(|(x, y)| (x - y).norm() < 1e-14), "{found:?}");
    assert_eq!(gpu.download::<i32>(info, 1), [0]);
}
