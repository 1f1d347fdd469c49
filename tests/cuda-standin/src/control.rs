//! What tests call, beside CUDA's own functions.

use std::ffi::{CStr, c_char};

use crate::call::lock;
use crate::model::{Counts, Fault};

/// Makes the `k`-th call from now, counted from 1, fail without effect, except that a release
/// still releases. If `sticky`, queued work is dropped and all later calls fail too. With `k` = 0,
/// calls work again.
#[unsafe(no_mangle)]
pub extern "C" fn standin_fail_at(k: u64, sticky: bool) {
    let mut machine = lock("standin_fail_at");
    let at_call = if k == 0 { 0 } else { machine.counts.calls.saturating_add(k) };
    machine.fault = Fault { at_call, sticky, struck: false };
}

/// Starts the counts of work, of copies and of allocations afresh.
#[unsafe(no_mangle)]
pub extern "C" fn standin_reset() {
    let counts = &mut lock("standin_reset").counts;
    let Counts { calls, inits, failures, .. } = *counts;
    *counts = Counts { calls, inits, failures, ..Counts::default() };
}

/// Reads a counter.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn standin_count(name: *const c_char) -> u64 {
    let machine = lock("standin_count");
    let counts = &machine.counts;
    // SAFETY: the caller passes a C string.
    match &*unsafe { CStr::from_ptr(name) }.to_string_lossy() {
        "calls" => counts.calls,
        "inits" => counts.inits,
        "failures" => counts.failures,
        "live" => machine.live() as u64,
        "device_bytes" => machine.devices.iter().map(|device| device.bytes).sum(),
        "peak_device_bytes" => counts.peak_device_bytes,
        "uploaded_bytes" => counts.uploaded_bytes,
        "downloaded_bytes" => counts.downloaded_bytes,
        "peer_bytes" => counts.peer_bytes,
        "registered_copy_bytes" => counts.registered_copy_bytes,
        "kernels" => counts.kernels,
        "urgent_kernels" => counts.urgent_kernels,
        "allocations" => counts.allocations,
        "events" => counts.events,
        "timed_events" => counts.timed_events,
        "waits" => counts.waits,
        "most_streams_busy" => counts.most_streams_busy,
        other => breach!("there is no counter named {other}"),
    }
}
