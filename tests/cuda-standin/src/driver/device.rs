//! Starting the driver, and asking about devices.

use std::ffi::c_char;

use super::{NO_DEVICE, call, device_index};
use crate::call::{DRIVER, PROCESS, put};
use crate::model::{CLOCK_KILOHERTZ, DOUBLE_RATIO};
use crate::{Out, Status};

pub(super) const MAX_PITCH: i32 = i32::MAX;

/// Starts the driver, for this process only.
#[unsafe(no_mangle)]
pub extern "C" fn cuInit(flags: u32) -> Status {
    DRIVER.call("cuInit", |machine| {
        require!(flags == 0, "the flags must be 0");
        machine.counts.inits += 1;
        machine.devices.first().ok_or(NO_DEVICE)?;
        PROCESS.get_or_init(std::process::id);
        Ok(())
    })
}

/// Works before `cuInit` too.
#[unsafe(no_mangle)]
pub extern "C" fn cuDriverGetVersion(version: Out<i32>) -> Status {
    DRIVER.call("cuDriverGetVersion", |machine| put(version, machine.settings.driver_version))
}

/// Counts the devices.
#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceGetCount(count: Out<i32>) -> Status {
    call("cuDeviceGetCount", |machine| put(count, machine.devices.len() as i32))
}

/// A device is its ordinal.
#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceGet(device: Out<i32>, ordinal: i32) -> Status {
    call("cuDeviceGet", |machine| put(device, device_index(machine, ordinal)? as i32))
}

/// Gives a name that nobody takes for hardware.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuDeviceGetName(name: *mut c_char, room: i32, device: i32) -> Status {
    call("cuDeviceGetName", |machine| {
        device_index(machine, device)?;
        require!(!name.is_null() && room > 0, "there is no room for the name");
        let mut text = b"CUDA stand-in (not a GPU)".to_vec();
        text.truncate(room as usize - 1);
        text.push(0);
        // SAFETY: the caller has `room` bytes, and the text is no longer.
        unsafe { name.copy_from_nonoverlapping(text.as_ptr().cast(), text.len()) };
        Ok(())
    })
}

/// A device that miscomputes is another card than one that does not.
#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceGetUuid_v2(uuid: Out<[u8; 16]>, device: i32) -> Status {
    call("cuDeviceGetUuid_v2", |machine| {
        let mut bytes = [device_index(machine, device)? as u8; 16];
        let flaw = machine.settings.miscompute.iter().flat_map(|name| name.bytes());
        bytes[1..].iter_mut().zip(flaw).for_each(|(byte, letter)| *byte = letter);
        put(uuid, bytes)
    })
}

/// Describes a tiny device.
#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceGetAttribute(value: Out<i32>, attribute: u32, device: i32) -> Status {
    const PITCH: u32 = 11;
    const CLOCK_RATE: u32 = 13;
    const MULTIPROCESSOR_COUNT: u32 = 16;
    const CAPABILITY_MAJOR: u32 = 75;
    const CAPABILITY_MINOR: u32 = 76;
    const SINGLE_TO_DOUBLE_RATIO: u32 = 87;
    const MEMORY_POOLS: u32 = 115;
    call("cuDeviceGetAttribute", |machine| {
        device_index(machine, device)?;
        let answer = match attribute {
            PITCH => MAX_PITCH,
            CLOCK_RATE => CLOCK_KILOHERTZ,
            MULTIPROCESSOR_COUNT => 1,
            CAPABILITY_MAJOR => machine.settings.architecture / 10,
            CAPABILITY_MINOR => machine.settings.architecture % 10,
            MEMORY_POOLS => 0,
            SINGLE_TO_DOUBLE_RATIO => DOUBLE_RATIO,
            _ => breach!("the stand-in does not know attribute {attribute}"),
        };
        put(value, answer)
    })
}

/// Gives the size of a device's memory.
#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceTotalMem_v2(bytes: Out<usize>, device: i32) -> Status {
    call("cuDeviceTotalMem_v2", |machine| {
        device_index(machine, device)?;
        put(bytes, machine.settings.memory as usize)
    })
}

/// No device is its own peer.
#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceCanAccessPeer(can: Out<i32>, device: i32, peer: i32) -> Status {
    call("cuDeviceCanAccessPeer", |machine| {
        let distinct = device_index(machine, device)? != device_index(machine, peer)?;
        put(can, i32::from(distinct && machine.settings.peers))
    })
}
