//! Primary contexts, the only kind that there is here.

use super::{
    INVALID_DEVICE, PEER_ACCESS_ALREADY_ENABLED, PEER_ACCESS_UNSUPPORTED, call, device_index,
};
use crate::call::{DRIVER, put};
use crate::model::{CURRENT, Machine};
use crate::{Handle, Out, Status};

fn context_of(device: usize) -> Handle {
    0xc000 + 16 * device
}

pub(super) fn device_of(machine: &Machine, context: Handle) -> usize {
    let device = (0..machine.devices.len()).find(|&device| context_of(device) == context);
    let retained = device.filter(|&device| machine.devices[device].retains > 0);
    retained.unwrap_or_else(|| breach!("{context:#x} is no retained context"))
}

/// Does not bind the context.
#[unsafe(no_mangle)]
pub extern "C" fn cuDevicePrimaryCtxRetain(context: Out<Handle>, device: i32) -> Status {
    call("cuDevicePrimaryCtxRetain", |machine| {
        let device = device_index(machine, device)?;
        machine.devices[device].retains += 1;
        put(context, context_of(device))
    })
}

/// The last release destroys all that the context owns, which counts as `live` from then on.
#[unsafe(no_mangle)]
pub extern "C" fn cuDevicePrimaryCtxRelease_v2(device: i32) -> Status {
    DRIVER.release("cuDevicePrimaryCtxRelease_v2", |machine| {
        let device = device_index(machine, device)?;
        match machine.devices[device].retains {
            0 => breach!("the context of device {device} is not retained"),
            1 => machine.reset(device),
            _ => machine.devices[device].retains -= 1,
        }
        Ok(())
    })
}

/// Gives null if no context is bound.
#[unsafe(no_mangle)]
pub extern "C" fn cuCtxGetCurrent(context: Out<Handle>) -> Status {
    call("cuCtxGetCurrent", |_| put(context, CURRENT.get().map_or(0, context_of)))
}

/// Null unbinds. A released context can be bound again, but not used.
#[unsafe(no_mangle)]
pub extern "C" fn cuCtxSetCurrent(context: Handle) -> Status {
    call("cuCtxSetCurrent", |machine| {
        let device = (0..machine.devices.len()).find(|&device| context_of(device) == context);
        require!(context == 0 || device.is_some(), "{context:#x} is no context");
        CURRENT.set(device);
        Ok(())
    })
}

/// Shows the host the end of all the current device's work.
#[unsafe(no_mangle)]
pub extern "C" fn cuCtxSynchronize() -> Status {
    call("cuCtxSynchronize", |machine| {
        machine.timeline.finish_device(machine.current());
        Ok(())
    })
}

/// Lower is more urgent. Either pointer may be null.
#[unsafe(no_mangle)]
pub extern "C" fn cuCtxGetStreamPriorityRange(least: Out<i32>, greatest: Out<i32>) -> Status {
    call("cuCtxGetStreamPriorityRange", |machine| {
        machine.current();
        put(least.or(Some(&mut 0)), 0)?;
        put(greatest.or(Some(&mut 0)), -5)
    })
}

/// Lets the current context reach the memory of `peer`, and not the other way round.
#[unsafe(no_mangle)]
pub extern "C" fn cuCtxEnablePeerAccess(peer: Handle, flags: u32) -> Status {
    call("cuCtxEnablePeerAccess", |machine| {
        require!(flags == 0, "the flags must be 0");
        let (device, peer) = (machine.current(), device_of(machine, peer));
        if device == peer {
            return Err(INVALID_DEVICE);
        }
        if !machine.settings.peers {
            return Err(PEER_ACCESS_UNSUPPORTED);
        }
        machine.devices[device].peers.insert(peer).then_some(()).ok_or(PEER_ACCESS_ALREADY_ENABLED)
    })
}
