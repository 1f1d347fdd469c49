//! Events.

use super::{NOT_READY, call};
use crate::call::{DRIVER, put};
use crate::model::{Event, Machine, Mark};
use crate::{Handle, Out, Status};

const BLOCKING_SYNC: u32 = 1;
const DISABLE_TIMING: u32 = 2;

pub(super) fn last_record(machine: &mut Machine, event: Handle) -> Mark {
    machine.current();
    let mark = machine.events.get(event).mark.clone();
    mark.unwrap_or_else(|| breach!("the event has never been recorded"))
}

fn query(machine: &mut Machine, event: Handle) -> Result<Mark, Status> {
    let mark = last_record(machine, event);
    let queries = &mut machine.events.get(event).queries;
    *queries = queries.saturating_add(1);
    if machine.timeline.poll(&mark, *queries) { Ok(mark) } else { Err(NOT_READY) }
}

/// Makes an event in the current context.
#[unsafe(no_mangle)]
pub extern "C" fn cuEventCreate(out: Out<Handle>, flags: u32) -> Status {
    call("cuEventCreate", |machine| {
        require!(flags & !(BLOCKING_SYNC | DISABLE_TIMING) == 0, "unsupported flags {flags}");
        let event = Event { timed: flags & DISABLE_TIMING == 0, mark: None, queries: 0 };
        put(out, machine.events.insert(machine.current(), event))
    })
}

/// The event and the stream must be of the current context.
#[unsafe(no_mangle)]
pub extern "C" fn cuEventRecord(event: Handle, stream: Handle) -> Status {
    call("cuEventRecord", |machine| {
        let stream = machine.any_stream(stream);
        let event = machine.events.owned(event, machine.current());
        (event.mark, event.queries) = (Some(machine.timeline.mark(stream.queue)), 0);
        machine.counts.events += 1;
        machine.counts.timed_events += u64::from(event.timed);
        Ok(())
    })
}

/// Makes some progress, and succeeds after a few queries at most.
#[unsafe(no_mangle)]
pub extern "C" fn cuEventQuery(event: Handle) -> Status {
    call("cuEventQuery", |machine| query(machine, event).map(drop))
}

/// Shows the host the end of the work before the event.
#[unsafe(no_mangle)]
pub extern "C" fn cuEventSynchronize(event: Handle) -> Status {
    call("cuEventSynchronize", |machine| {
        let mark = last_record(machine, event);
        machine.timeline.finish(&mark);
        Ok(())
    })
}

/// Gives the modelled time between two complete events of one context.
#[unsafe(no_mangle)]
pub extern "C" fn cuEventElapsedTime_v2(
    milliseconds: Out<f32>,
    from: Handle,
    to: Handle,
) -> Status {
    call("cuEventElapsedTime_v2", |machine| {
        let device = machine.events.owner(from);
        for event in [from, to] {
            require!(machine.events.owned(event, device).timed, "the event has timing disabled");
        }
        let (from, to) = (query(machine, from)?, query(machine, to)?);
        put(milliseconds, (1e3 * (to.seconds - from.seconds)) as f32)
    })
}

/// Waits for the event that are already queued stay in force.
#[unsafe(no_mangle)]
pub extern "C" fn cuEventDestroy_v2(event: Handle) -> Status {
    DRIVER.release("cuEventDestroy_v2", |machine| {
        machine.current_for_release();
        machine.events.remove(event, None);
        Ok(())
    })
}
