//! The back end's own kernels, from their source to their results.

use std::ffi::{CStr, CString, c_void};
use std::ptr::{null, null_mut};

use tilework_cuda_standin::*;

use crate::gpu::{Gpu, alloc, get, ok, upload};

const SOURCE: &str = include_str!("../../../../kernels-gpu/src/kernels.cu");
const SM_90: &CStr = c"--gpu-architecture=sm_90";

fn load(source: &str, option: &CStr) -> Handle {
    let source = CString::new(source).unwrap();
    // SAFETY: the strings are C strings, and the image has the size that is asked for.
    unsafe {
        let mut program =
            get(|out| nvrtcCreateProgram(out, source.as_ptr(), null(), 0, null(), null()));
        ok(nvrtcCompileProgram(program, 1, &option.as_ptr()));
        let mut image = vec![0; get(|out| nvrtcGetCUBINSize(program, out))];
        ok(nvrtcGetCUBIN(program, image.as_mut_ptr()));
        ok(nvrtcDestroyProgram(Some(&mut program)));
        get(|out| cuModuleLoadData(out, image.as_ptr().cast()))
    }
}

/// Launches six threads, and gives the module. A `column` that is not empty is the first argument.
fn launch(gpu: &Gpu, name: &CStr, column: &[u64], others: &[u64]) -> Handle {
    let module = load(SOURCE, SM_90);
    let arguments = (!column.is_empty()).then_some(column.as_ptr()).into_iter();
    let arguments = arguments.chain(others.iter().map(std::ptr::from_ref));
    let mut arguments: Vec<*mut c_void> = arguments.map(|it| it.cast_mut().cast()).collect();
    // SAFETY: the name is a C string, and each test passes all of its kernel's arguments.
    unsafe {
        let kernel = get(|out| cuModuleGetFunction(out, module, name.as_ptr()));
        ok(cuLaunchKernel(
            kernel,
            2,
            1,
            1,
            3,
            1,
            1,
            0,
            gpu.stream,
            arguments.as_mut_ptr(),
            null_mut(),
        ));
    }
    module
}

#[test]
fn find_not_finite_gives_the_first_column() {
    let (gpu, first) = (Gpu::open(0), upload(&[i32::MAX]));
    let a = upload(&[1.0, f64::NAN, f64::INFINITY, 1.0, f64::NAN]);
    launch(&gpu, c"find_not_finite", &[], &[a, 2, 1, 3, 2, first]);
    assert_eq!(gpu.download::<i32>(first, 1), [1]);
}

#[test]
fn pivots_become_swaps_of_rows_across_tiles() {
    let (gpu, swaps, moves, buffer) = (Gpu::open(0), alloc(24), alloc(96), alloc(48));
    let tiles = [upload(&[0f32, 1.0, 10.0, 11.0]), upload(&[2f32, 12.0])];
    let mut column = [0xdead; 453];
    column[..7].copy_from_slice(&[3, 2, 0, 2, 1, tiles[0], tiles[1]]);
    launch(&gpu, c"adopt_pivots", &[], &[upload(&[3, 3, 4]), 3, 3, 100, swaps]);
    launch(&gpu, c"trace_swaps", &[], &[swaps, 3, 0, 100, moves]);
    launch(&gpu, c"move_rows", &column, &[moves, 6, buffer, 1]);
    launch(&gpu, c"move_rows", &column, &[moves + 48, 6, buffer, 0]);
    assert_eq!(gpu.download::<u64>(swaps, 3), [102; 3]);
    assert_eq!(gpu.download::<f32>(tiles[0], 4), [2.0, 0.0, 12.0, 10.0]);
    assert_eq!(gpu.download::<f32>(tiles[1], 2), [1.0, 11.0]);
}

#[test]
fn unit_lower_keeps_what_is_below_the_diagonal() {
    let (gpu, a) = (Gpu::open(0), upload(&[7.0; 6]));
    launch(&gpu, c"unit_lower", &[], &[a, 3, 2, 2, 2]);
    assert_eq!(gpu.download::<f64>(a, 6), [1.0, 7.0, 7.0, 0.0, 1.0, 7.0]);
}

isolated! {
    fn another_source() breaches "the source is not" {
        load("", SM_90);
    }

    fn another_architecture() breaches "sm_90" {
        load(SOURCE, c"--gpu-architecture=sm_80");
    }

    fn a_kernel_out_of_bounds() breaches "not within one live device allocation" {
        launch(&Gpu::open(0), c"trace_swaps", &[], &[alloc(8), 1, 0, 0, alloc(31)]);
    }

    fn unloading_a_busy_module() breaches "the module is in use" {
        cuModuleUnload(launch(&Gpu::open(0), c"unit_lower", &[], &[alloc(4), 1, 1, 1, 1]));
    }
}
