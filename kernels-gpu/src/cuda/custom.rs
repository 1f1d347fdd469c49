//! The kernels of `kernels.cu`, compiled when a GPU is first used.

use std::ffi::{CStr, CString, c_void};
use std::ptr::{null, null_mut};

use super::api::{self, Result, call, driver, unfit};
use super::context::Context;
use super::handle::Handle;
use super::stream::Stream;
use super::{Address, libraries};
use crate::Column;

pub const SOURCE: &str = concat!(include_str!("../kernels.cu"), "\0");
const THREADS: usize = 256;
/// Threads loop over what a grid of this size does not cover.
const MOST_BLOCKS: usize = 4096;

/// The kernels, in the order of their names.
#[derive(Clone, Copy)]
pub enum Function {
    FindNotFinite,
    AdoptPivots,
    TraceSwaps,
    MoveRows,
    UnitLower,
    ListTiles,
    FindNotFiniteMinor,
    FillColumns,
    AddUp,
    CopyMatrix,
    ColumnLengths,
}

const NAMES: [&CStr; 11] = [
    c"find_not_finite",
    c"adopt_pivots",
    c"trace_swaps",
    c"move_rows",
    c"unit_lower",
    c"list_tiles",
    c"find_not_finite_minor",
    c"fill_columns",
    c"add_up",
    c"copy_matrix",
    c"column_lengths",
];

/// The source's `Column`.
#[repr(C)]
pub struct Tiles {
    sizes: [u64; 5],
    addresses: [Address; Column::MOST_TILES],
}

impl Tiles {
    pub fn new(sizes: [u64; 5], addresses: &[Address]) -> Self {
        let mut tiles = Self { sizes, addresses: [0; Column::MOST_TILES] };
        tiles.addresses[..addresses.len()].copy_from_slice(addresses);
        tiles
    }
}

/// Machine code of our kernels for an architecture, such as 90. It needs NVRTC and no GPU. PTX
/// would not load on a driver older than the compiler.
pub fn compile(architecture: i32) -> Result<Vec<u8>> {
    libraries::load_nvrtc()?;
    let option =
        CString::new(format!("--gpu-architecture=sm_{architecture}")).expect("it has no zero");
    let (mut handle, mut len) = (null_mut(), 0);
    // SAFETY: the library is loaded, the texts end in zeros, and each buffer has the size that
    // was asked for.
    unsafe {
        let (source, name) = (SOURCE.as_ptr().cast(), c"kernels.cu".as_ptr());
        call!(nvrtcCreateProgram(&mut handle, source, name, 0, null(), null()))?;
        let program = Handle::new(handle, |mut it| _ = call!(nvrtcDestroyProgram(&mut it)));
        if let Err(error) = call!(nvrtcCompileProgram(*program, 1, &option.as_ptr())) {
            call!(nvrtcGetProgramLogSize(*program, &mut len))?;
            let mut log = vec![0u8; len + 1];
            call!(nvrtcGetProgramLog(*program, log.as_mut_ptr().cast()))?;
            let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
            return unfit("libnvrtc", format!("for sm_{architecture}, {error}: {}", log.trim()));
        }
        call!(nvrtcGetCUBINSize(*program, &mut len))?;
        let mut code = vec![0u8; len];
        call!(nvrtcGetCUBIN(*program, code.as_mut_ptr().cast())).map(|()| code)
    }
}

pub struct Module {
    _handle: Handle<driver::CUmodule>,
    functions: [driver::CUfunction; NAMES.len()],
}

// SAFETY: any thread on which its context is current may use it.
unsafe impl Send for Module {}

impl Module {
    pub fn load(_: &Context, architecture: i32) -> Result<Self> {
        let (code, mut handle) = (compile(architecture)?, null_mut());
        let mut functions = [null_mut(); NAMES.len()];
        // SAFETY: the image is the compiler's, and the module is used once it is loaded.
        unsafe {
            call!(cuModuleLoadData(&mut handle, code.as_ptr().cast()))?;
            let handle = Handle::new(handle, |it| _ = api::cuModuleUnload(it));
            for (function, name) in functions.iter_mut().zip(NAMES) {
                call!(cuModuleGetFunction(function, *handle, name.as_ptr()))?;
            }
            Ok(Self { _handle: handle, functions })
        }
    }

    /// Runs a kernel on `items` indices. Every argument but the tiles is 64 bits wide.
    ///
    /// # Safety
    /// They are the kernel's, and no access conflicts with it until the stream has got this far.
    pub unsafe fn launch(
        &self,
        stream: &Stream,
        function: Function,
        items: usize,
        tiles: Option<&Tiles>,
        arguments: &[u64],
    ) -> Result {
        let tiles = tiles.map(|tiles| std::ptr::from_ref(tiles).cast_mut().cast::<c_void>());
        let others =
            arguments.iter().map(|argument| std::ptr::from_ref(argument).cast_mut().cast());
        let mut pointers: Vec<*mut c_void> = tiles.into_iter().chain(others).collect();
        let function = self.functions[function as usize];
        let blocks = items.div_ceil(THREADS).clamp(1, MOST_BLOCKS) as u32;
        // SAFETY: the caller's promise. The call copies the arguments before it returns.
        unsafe {
            call!(cuLaunchKernel(
                function,
                blocks,
                1,
                1,
                THREADS as u32,
                1,
                1,
                0,
                *stream.0,
                pointers.as_mut_ptr(),
                null_mut()
            ))
        }
    }
}
