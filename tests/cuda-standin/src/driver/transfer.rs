//! The rules of a copy between the host and a device.

use super::INVALID_VALUE;
use crate::call::Outcome;
use crate::model::{Job, Kind, Machine, Mode, Span, Stream, View, is_device_address};
use crate::{Handle, Status};

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Up,
    Down,
}

pub fn queued(
    machine: &mut Machine,
    stream: Handle,
    direction: Direction,
    host: Span,
    device: Span,
) -> Outcome {
    if host.bytes() > 0 {
        let (kind, on) = (pinning(machine, direction, &host)?, machine.any_stream(stream));
        if kind.is_none() && on.is_callers {
            // SAFETY: the caller of the entry point lends these bytes for the call.
            unsafe { pageable(machine, on, direction, host, device) };
            return Ok(());
        }
        require!(kind.is_some(), "the host memory at {:#x} is pageable", host.start);
        let job = Job::new(machine, stream);
        // SAFETY: the memory is pinned, and to free, unregister or change it before the copy has
        // run is a breach.
        transfer(job, direction, unsafe { View::new(host, host.start as usize) }, kind, device);
    }
    Ok(())
}

/// A download waits for its stream. An upload is staged, and runs late.
///
/// # Safety
///
/// Here and below: the bytes of `host` must be the caller's to lend.
unsafe fn pageable(machine: &mut Machine, on: Stream, direction: Direction, host: Span, to: Span) {
    // SAFETY: the view is not used after this call.
    let (host, mut job) = (unsafe { View::new(host, host.start as usize) }, Job::on(machine, on));
    if direction == Direction::Down {
        transfer(job, direction, host, None, to);
        return machine.timeline.finish_queue(on.queue);
    }
    let staged = Vec::from_iter((0..host.span.columns).map(|j| host.column(j).to_vec()));
    job.machine.counts.uploaded_bytes += to.bytes() as u64;
    let mut to = job.device(to, Mode::Write);
    job.copy(to.span.bytes(), move || {
        staged.iter().enumerate().for_each(|(j, line)| to.column_mut(j).copy_from_slice(line));
    });
}

pub unsafe fn blocking(
    machine: &mut Machine,
    direction: Direction,
    host: Span,
    device: Span,
) -> Outcome {
    let kind = pinning(machine, direction, &host)?;
    // The default stream is ordered with no other, since all of them are non-blocking.
    let queue = machine.timeline.open(machine.current());
    // SAFETY: the copy ends before the loan does.
    let host = unsafe { View::new(host, host.start as usize) };
    let stream = Stream { queue, urgent: false, is_callers: true };
    transfer(Job::on(machine, stream), direction, host, kind, device);
    machine.timeline.finish_queue(queue);
    machine.timeline.close(queue);
    Ok(())
}

/// How host memory is pinned, if it is.
fn pinning(machine: &Machine, direction: Direction, host: &Span) -> Result<Option<Kind>, Status> {
    let start = host.start;
    require!(start != 0 && !is_device_address(start), "{start:#x} is not host memory");
    if machine.memory.touching(host).is_none() {
        return Ok(None);
    }
    let region = machine.memory.containing(host).ok_or(INVALID_VALUE)?;
    match region.kind {
        Kind::Pinned { portable: false } if region.device != machine.current() => {
            breach!("{start:#x} is pinned for another context, and is not PORTABLE")
        }
        Kind::Registered { writable: false } if direction == Direction::Down => {
            breach!("{start:#x} is registered as read-only")
        }
        kind => Ok(Some(kind)),
    }
}

fn transfer(mut job: Job, direction: Direction, host: View, kind: Option<Kind>, device: Span) {
    let (counts, bytes) = (&mut job.machine.counts, device.bytes() as u64);
    if let Some(Kind::Registered { .. }) = kind {
        counts.registered_copy_bytes += bytes;
    }
    let (from, to, host_mode) = match direction {
        Direction::Up => {
            counts.uploaded_bytes += bytes;
            (host, job.device(device, Mode::Write), Mode::Read)
        }
        Direction::Down => {
            counts.downloaded_bytes += bytes;
            (job.device(device, Mode::Read), host, Mode::Write)
        }
    };
    if kind.is_some() {
        job.pinned(host, host_mode);
    }
    queue_copy(job, from, to);
}

pub fn queue_copy(job: Job, from: View, mut to: View) {
    job.copy(from.span.bytes(), move || {
        (0..from.span.columns).for_each(|j| to.column_mut(j).copy_from_slice(from.column(j)));
    });
}
