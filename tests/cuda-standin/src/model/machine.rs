//! All of the stand-in's state, and who owns what.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use super::memory::Memory;
use super::timeline::{QueueId, Stamp, Timeline};
use super::{Kind, Mark, Table};
use crate::Handle;
use crate::kernels::Kernel;
use crate::settings::Settings;

thread_local! {
    /// The device whose primary context is bound to this thread.
    pub static CURRENT: Cell<Option<usize>> = const { Cell::new(None) };
}

#[derive(Default)]
pub struct Device {
    pub retains: usize,
    pub bytes: u64,
    /// The devices whose memory it may reach.
    pub peers: BTreeSet<usize>,
    /// The routines that have been loaded.
    pub warm: BTreeSet<&'static str>,
    default_stream: Option<QueueId>,
}

#[derive(Clone, Copy)]
pub struct Stream {
    pub queue: QueueId,
    pub urgent: bool,
    /// Whether it is a program's own, and not the back end's.
    pub is_callers: bool,
}

pub struct Event {
    pub timed: bool,
    pub mark: Option<Mark>,
    pub queries: u32,
}

#[derive(Default)]
pub struct Module {
    /// The last launch in each queue.
    pub launches: BTreeMap<QueueId, Stamp>,
}

pub struct Fault {
    pub at_call: u64,
    pub sticky: bool,
    pub struck: bool,
}

#[derive(Default)]
pub struct Counts {
    pub calls: u64,
    pub inits: u64,
    pub failures: u64,
    pub peak_device_bytes: u64,
    pub uploaded_bytes: u64,
    pub downloaded_bytes: u64,
    pub peer_bytes: u64,
    pub registered_copy_bytes: u64,
    pub kernels: u64,
    pub urgent_kernels: u64,
    /// Of device memory and of pinned memory.
    pub allocations: u64,
    /// Their records.
    pub events: u64,
    pub timed_events: u64,
    pub waits: u64,
    pub most_streams_busy: u64,
}

pub struct Machine {
    pub settings: Settings,
    pub fault: Fault,
    pub counts: Counts,
    pub devices: Vec<Device>,
    pub memory: Memory,
    pub timeline: Timeline,
    pub streams: Table<Stream>,
    pub events: Table<Event>,
    pub modules: Table<Module>,
    /// Each kernel with its module.
    pub functions: Table<(Handle, Kernel)>,
    /// The stream of each handle, or 0.
    pub blas_handles: Table<Handle>,
    pub solver_handles: Table<Handle>,
    /// Whether each program is compiled.
    pub programs: Table<bool>,
    /// How many objects went down with their context, never having been released.
    leaked: usize,
}

impl Machine {
    pub fn new() -> Self {
        let settings = Settings::read();
        Self {
            fault: Fault { at_call: settings.fail_at, sticky: false, struck: false },
            counts: Counts::default(),
            devices: (0..settings.devices).map(|_| Device::default()).collect(),
            memory: Memory::default(),
            timeline: Timeline::new(settings.seed),
            streams: Table::new("stream"),
            events: Table::new("event"),
            modules: Table::new("module"),
            functions: Table::new("function"),
            blas_handles: Table::new("cuBLAS handle"),
            solver_handles: Table::new("cuSOLVER handle"),
            programs: Table::new("program"),
            leaked: 0,
            settings,
        }
    }

    pub fn current(&self) -> usize {
        let Some(device) = CURRENT.get() else { breach!("no context is bound to this thread") };
        require!(self.devices[device].retains > 0, "the bound context has been released");
        device
    }

    /// As `current`, but after an injected failure the caller may have been unable to bind.
    pub fn current_for_release(&self) -> Option<usize> {
        (!self.fault.struck).then(|| self.current())
    }

    pub fn stream(&mut self, handle: Handle) -> Stream {
        // 1 and 2 name the legacy and the per-thread default stream.
        require!(handle > 2, "the default stream is used");
        let current = self.current();
        *self.streams.owned(handle, current)
    }

    /// The same, for what a program may also do on its default stream.
    pub fn any_stream(&mut self, handle: Handle) -> Stream {
        if handle > 2 {
            return self.stream(handle);
        }
        let (device, Self { devices, timeline, .. }) = (self.current(), self);
        let queue = *devices[device].default_stream.get_or_insert_with(|| timeline.open(device));
        Stream { queue, urgent: false, is_callers: true }
    }

    /// The major version of CUDA that the libraries are of.
    pub fn toolkit(&self) -> i32 {
        if self.counts.inits > 0 { self.settings.toolkit } else { 13 }
    }

    pub fn free(&mut self, start: u64) {
        let region = self.memory.regions.remove(&start).expect("the caller found the region");
        self.timeline.require_idle(&region.span);
        if region.kind == Kind::Device {
            self.devices[region.device].bytes -= region.span.bytes() as u64;
        }
    }

    /// Ends a context, and all that it owns, pinned memory included.
    pub fn reset(&mut self, device: usize) {
        let regions = self.memory.regions.values().filter(|region| region.device == device);
        let starts: Vec<_> = regions.map(|region| region.span.start).collect();
        starts.iter().for_each(|&start| self.free(start));
        self.timeline.finish_device(device);
        while let Some(queue) = self.timeline.queues_of(device).pop() {
            self.timeline.close(queue);
        }
        self.functions.purge(device);
        self.leaked += starts.len()
            + self.streams.purge(device)
            + self.events.purge(device)
            + self.modules.purge(device)
            + self.blas_handles.purge(device)
            + self.solver_handles.purge(device);
        self.devices[device] = Device::default();
        for other in &mut self.devices {
            other.peers.remove(&device);
        }
    }

    pub fn live(&self) -> usize {
        self.devices.iter().map(|device| device.retains).sum::<usize>()
            + self.memory.regions.len()
            + self.streams.len()
            + self.events.len()
            + self.modules.len()
            + self.blas_handles.len()
            + self.solver_handles.len()
            + self.programs.len()
            + self.leaked
    }
}
