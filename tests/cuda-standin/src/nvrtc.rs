//! An NVRTC that knows one program: the kernels that are built into the stand-in.

use std::ffi::{CStr, c_char};

use crate::call::{NVRTC, Outcome, put};
use crate::kernels::SOURCE;
use crate::model::Machine;
use crate::{Handle, Out, Status};

/// Like a real one, it is no C string.
pub(crate) const CUBIN: &[u8] = b"\x7fELF\0stand-in for sm_90\0\x01";

fn cubin(machine: &mut Machine, program: Handle) -> &'static [u8] {
    require!(*machine.programs.get(program), "the program is not compiled");
    CUBIN
}

fn log(machine: &mut Machine, program: Handle) -> &'static [u8] {
    machine.programs.get(program);
    b"\0"
}

/// # Safety
///
/// `out` must have room for the bytes.
unsafe fn put_bytes(out: *mut c_char, bytes: &[u8]) -> Outcome {
    require!(!out.is_null(), "the pointer for the result is null");
    // SAFETY: the caller promises the room.
    unsafe { out.copy_from_nonoverlapping(bytes.as_ptr().cast(), bytes.len()) };
    Ok(())
}

/// Gives that of its CUDA.
#[unsafe(no_mangle)]
pub extern "C" fn nvrtcVersion(major: Out<i32>, minor: Out<i32>) -> Status {
    NVRTC.call("nvrtcVersion", |machine| put(major, machine.toolkit()).and(put(minor, 0)))
}

/// Demands the text of `kernels.cu`, and no headers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvrtcCreateProgram(
    out: Out<Handle>,
    source: *const c_char,
    _name: *const c_char,
    header_count: i32,
    _headers: *const *const c_char,
    _header_names: *const *const c_char,
) -> Status {
    NVRTC.call("nvrtcCreateProgram", |machine| {
        // SAFETY: the caller passes a C string.
        let source = unsafe { CStr::from_ptr(source) }.to_bytes();
        require!(source == SOURCE.as_bytes(), "the source is not the stand-in's kernels.cu");
        require!(header_count == 0, "the kernels use no headers");
        put(out, machine.programs.insert(0, false))
    })
}

/// Demands the architecture of the stand-in's devices. CUDA 13 has none below `sm_75`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvrtcCompileProgram(
    program: Handle,
    count: i32,
    options: *const *const c_char,
) -> Status {
    const INVALID_OPTION: Status = 5;
    NVRTC.call("nvrtcCompileProgram", |machine| {
        // SAFETY: the caller passes `count` C strings.
        let option = |i| unsafe { CStr::from_ptr(*options.add(i as usize)) };
        let architecture = machine.settings.architecture;
        let wanted = format!("--gpu-architecture=sm_{architecture}");
        let is_given = (0..count).map(option).any(|it| it.to_bytes() == wanted.as_bytes());
        require!(is_given, "{wanted} is missing");
        if architecture < 75 && machine.toolkit() >= 13 {
            return Err(INVALID_OPTION);
        }
        *machine.programs.get(program) = true;
        Ok(())
    })
}

/// Counts the final zero too.
#[unsafe(no_mangle)]
pub extern "C" fn nvrtcGetProgramLogSize(program: Handle, size: Out<usize>) -> Status {
    NVRTC.call("nvrtcGetProgramLogSize", |machine| put(size, log(machine, program).len()))
}

/// The log is empty.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvrtcGetProgramLog(program: Handle, out: *mut c_char) -> Status {
    // SAFETY: the caller has the room that `nvrtcGetProgramLogSize` asks for.
    NVRTC.call("nvrtcGetProgramLog", |machine| unsafe { put_bytes(out, log(machine, program)) })
}

/// The program must be compiled.
#[unsafe(no_mangle)]
pub extern "C" fn nvrtcGetCUBINSize(program: Handle, size: Out<usize>) -> Status {
    NVRTC.call("nvrtcGetCUBINSize", |machine| put(size, cubin(machine, program).len()))
}

/// Gives the one image that `cuModuleLoadData` takes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvrtcGetCUBIN(program: Handle, out: *mut c_char) -> Status {
    // SAFETY: the caller has the room that `nvrtcGetCUBINSize` asks for.
    NVRTC.call("nvrtcGetCUBIN", |machine| unsafe { put_bytes(out, cubin(machine, program)) })
}

/// Also sets the handle to null.
#[unsafe(no_mangle)]
pub extern "C" fn nvrtcDestroyProgram(program: Out<Handle>) -> Status {
    NVRTC.release("nvrtcDestroyProgram", |machine| {
        machine.programs.remove(program.map_or(0, std::mem::take), None);
        Ok(())
    })
}
