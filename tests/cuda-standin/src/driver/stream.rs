//! Streams.

use super::call;
use super::event::last_record;
use crate::call::{DRIVER, put};
use crate::model::Stream;
use crate::{Handle, Out, Status};

const NON_BLOCKING: u32 = 1;

/// The priority is counted, and otherwise ignored.
#[unsafe(no_mangle)]
pub extern "C" fn cuStreamCreateWithPriority(
    out: Out<Handle>,
    flags: u32,
    priority: i32,
) -> Status {
    call("cuStreamCreateWithPriority", |machine| {
        require!(flags == NON_BLOCKING, "a stream must be non-blocking");
        let device = machine.current();
        let (queue, urgent) = (machine.timeline.open(device), priority < 0);
        put(out, machine.streams.insert(device, Stream { queue, urgent, is_callers: false }))
    })
}

/// Makes a stream for a program that has data of its own on the device.
#[unsafe(no_mangle)]
pub extern "C" fn cuStreamCreate(out: Out<Handle>, flags: u32) -> Status {
    call("cuStreamCreate", |machine| {
        require!(flags == NON_BLOCKING, "a stream must be non-blocking");
        let device = machine.current();
        let queue = machine.timeline.open(device);
        put(out, machine.streams.insert(device, Stream { queue, urgent: false, is_callers: true }))
    })
}

/// Waits for the event's last record so far, on any device.
#[unsafe(no_mangle)]
pub extern "C" fn cuStreamWaitEvent(stream: Handle, event: Handle, flags: u32) -> Status {
    call("cuStreamWaitEvent", |machine| {
        require!(flags == 0, "the flags must be 0");
        let stream = machine.any_stream(stream);
        // CUDA takes such an event for complete, and cudarc counts on that.
        if stream.is_callers && machine.events.get(event).mark.is_none() {
            return Ok(());
        }
        let mark = last_record(machine, event);
        machine.counts.waits += 1;
        if !(1..=machine.counts.waits).contains(&machine.settings.ignore_wait) {
            machine.timeline.wait(stream.queue, &mark);
        }
        Ok(())
    })
}

/// Shows the host the end of the stream's work.
#[unsafe(no_mangle)]
pub extern "C" fn cuStreamSynchronize(stream: Handle) -> Status {
    call("cuStreamSynchronize", |machine| {
        let stream = machine.any_stream(stream);
        machine.timeline.finish_queue(stream.queue);
        Ok(())
    })
}

/// Does not wait for the stream's work.
#[unsafe(no_mangle)]
pub extern "C" fn cuStreamDestroy_v2(stream: Handle) -> Status {
    DRIVER.release("cuStreamDestroy_v2", |machine| {
        let stream = machine.streams.remove(stream, machine.current_for_release());
        machine.timeline.close(stream.queue);
        Ok(())
    })
}
