//! Allocating, pinning and freeing.

use std::ffi::c_void;
use std::ptr;

use super::{ALREADY_REGISTERED, INVALID_VALUE, NOT_REGISTERED, OUT_OF_MEMORY, call};
use crate::call::{DRIVER, Outcome, put};
use crate::model::{Kind, Machine, Span, is_device_address};
use crate::{Address, Out, Status};

const PORTABLE: u32 = 1;
const DEVICE_MAP: u32 = 2;
const WRITE_COMBINED: u32 = 4;
const READ_ONLY: u32 = 8;

fn not_empty(bytes: usize) -> Outcome {
    if bytes == 0 { Err(INVALID_VALUE) } else { Ok(()) }
}

/// Frees the region that starts at `start`, if there is one of the right kind.
fn free(machine: &mut Machine, start: u64, is_right: fn(Kind) -> bool) -> Option<()> {
    machine.current_for_release();
    machine.memory.regions.get(&start).filter(|region| is_right(region.kind))?;
    machine.free(start);
    Some(())
}

/// Describes the memory of the current device.
#[unsafe(no_mangle)]
pub extern "C" fn cuMemGetInfo_v2(free: Out<usize>, total: Out<usize>) -> Status {
    call("cuMemGetInfo_v2", |machine| {
        put(free, (machine.settings.memory - machine.devices[machine.current()].bytes) as usize)?;
        put(total, machine.settings.memory as usize)
    })
}

/// Gives memory full of NaN, aligned to 256 bytes.
#[unsafe(no_mangle)]
pub extern "C" fn cuMemAlloc_v2(out: Out<Address>, bytes: usize) -> Status {
    call("cuMemAlloc_v2", |machine| {
        let device = machine.current();
        not_empty(bytes)?;
        let used = machine.devices[device].bytes.saturating_add(bytes as u64);
        if used > machine.settings.memory {
            return Err(OUT_OF_MEMORY);
        }
        let start = machine.memory.allocate(Kind::Device, device, bytes).ok_or(OUT_OF_MEMORY)?;
        machine.devices[device].bytes = used;
        machine.counts.allocations += 1;
        machine.counts.peak_device_bytes = machine.counts.peak_device_bytes.max(used);
        put(out, start)
    })
}

/// Does not wait: the memory must be idle.
#[unsafe(no_mangle)]
pub extern "C" fn cuMemFree_v2(start: Address) -> Status {
    DRIVER.release("cuMemFree_v2", |machine| {
        let freed = free(machine, start, |kind| kind == Kind::Device);
        freed.ok_or_else(|| breach!("no live device allocation starts at {start:#x}"))
    })
}

/// Gives pinned memory full of NaN, which other contexts may use only if it is portable.
#[unsafe(no_mangle)]
pub extern "C" fn cuMemHostAlloc(out: Out<*mut c_void>, bytes: usize, flags: u32) -> Status {
    call("cuMemHostAlloc", |machine| {
        require!(flags & !(PORTABLE | DEVICE_MAP | WRITE_COMBINED) == 0, "unknown flags {flags}");
        let (device, kind) = (machine.current(), Kind::Pinned { portable: flags & PORTABLE != 0 });
        not_empty(bytes)?;
        let start = machine.memory.allocate(kind, device, bytes).ok_or(OUT_OF_MEMORY)?;
        machine.counts.allocations += 1;
        put(out, ptr::with_exposed_provenance_mut(start as usize))
    })
}

/// Does not wait: the memory must be idle.
#[unsafe(no_mangle)]
pub extern "C" fn cuMemFreeHost(start: *mut c_void) -> Status {
    DRIVER.release("cuMemFreeHost", |machine| {
        let freed = free(machine, start as u64, |kind| matches!(kind, Kind::Pinned { .. }));
        freed.ok_or_else(|| breach!("no live pinned allocation starts at {start:?}"))
    })
}

/// Pins the caller's memory, which must outlive its registration.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuMemHostRegister_v2(
    start: *mut c_void,
    bytes: usize,
    flags: u32,
) -> Status {
    call("cuMemHostRegister_v2", |machine| {
        require!(flags & !(DEVICE_MAP | READ_ONLY) == PORTABLE, "flags {flags} are not PORTABLE");
        let (device, span) = (machine.current(), Span::vector(start as u64, 1, bytes));
        not_empty(bytes)?;
        require!(
            !start.is_null() && !is_device_address(span.start),
            "{start:?} is not host memory"
        );
        if machine.memory.touching(&span).is_some() {
            return Err(ALREADY_REGISTERED);
        }
        machine.memory.register(
            Kind::Registered { writable: flags & READ_ONLY == 0 },
            device,
            span,
        );
        Ok(())
    })
}

/// Takes the address that was registered. Does not wait: the memory must be idle.
#[unsafe(no_mangle)]
pub extern "C" fn cuMemHostUnregister(start: *mut c_void) -> Status {
    DRIVER.release("cuMemHostUnregister", |machine| {
        let freed = free(machine, start as u64, |kind| matches!(kind, Kind::Registered { .. }));
        freed.ok_or(NOT_REGISTERED)
    })
}
