//! What cuBLAS and cuSOLVER have in common: a version, and handles tied to one stream.

use std::collections::BTreeSet;
use std::sync::Mutex;

use crate::call::{self, Library, Outcome, put};
use crate::model::{Job, Machine, Table};
use crate::{Handle, Out, Status};

pub struct Handles {
    library: Library,
    /// How far its major version is behind CUDA's.
    lag: i32,
    table: fn(&mut Machine) -> &mut Table<Handle>,
}

pub const BLAS: Handles = Handles { library: call::BLAS, lag: 0, table: |it| &mut it.blas_handles };
pub const SOLVER: Handles =
    Handles { library: call::SOLVER, lag: 1, table: |it| &mut it.solver_handles };

/// The handles that are in a call, be it one that still waits for the machine's lock.
static IN_USE: Mutex<BTreeSet<Handle>> = Mutex::new(BTreeSet::new());

fn exclusively(name: &'static str, handle: Handle, body: impl FnOnce() -> Status) -> Status {
    let in_use = || IN_USE.lock().expect("a panic in an entry point aborts");
    crate::breach::CALL.set(name);
    require!(in_use().insert(handle), "two threads use the handle at once");
    let status = body();
    in_use().remove(&handle);
    status
}

impl Handles {
    pub fn property(&self, name: &'static str, property: u32, value: Out<i32>) -> Status {
        self.library.call(name, |machine| match property {
            0 => put(value, machine.toolkit() - self.lag),
            1 | 2 => put(value, 0),
            _ => breach!("there is no property {property}"),
        })
    }

    pub fn create(&self, name: &'static str, out: Out<Handle>) -> Status {
        self.library.call(name, |machine| {
            let device = machine.current();
            // The libraries do not start on a driver older than they are.
            if machine.settings.driver_version < 1000 * machine.toolkit() {
                return Err(self.library.not_initialised);
            }
            put(out, (self.table)(machine).insert(device, 0))
        })
    }

    pub fn destroy(&self, name: &'static str, handle: Handle) -> Status {
        let destroy = |machine: &mut Machine| {
            let (current, table) = (machine.current_for_release(), (self.table)(machine));
            let device = table.owner(handle);
            table.remove(handle, current);
            machine.timeline.finish_device(device);
            Ok(())
        };
        exclusively(name, handle, || self.library.release(name, destroy))
    }

    pub fn set_stream(&self, name: &'static str, handle: Handle, stream: Handle) -> Status {
        self.with(name, handle, |machine, old| {
            machine.stream(stream);
            require!(old == 0 || old == stream, "the handle already serves another stream");
            *(self.table)(machine).get(handle) = stream;
            Ok(())
        })
    }

    /// A call on a handle. `body` is given the handle's stream.
    pub fn with(
        &self,
        name: &'static str,
        handle: Handle,
        body: impl FnOnce(&mut Machine, Handle) -> Outcome,
    ) -> Status {
        let checked = |machine: &mut Machine| {
            let current = machine.current();
            let stream = *(self.table)(machine).owned(handle, current);
            body(machine, stream)
        };
        exclusively(name, handle, || self.library.call(name, checked))
    }

    /// A call that queues a kernel. `declare` gives its cost in flops, and its work.
    pub fn routine<Work: FnOnce() + Send + 'static>(
        &self,
        name: &'static str,
        handle: Handle,
        declare: impl FnOnce(&mut Job) -> (f64, Work),
    ) -> Status {
        self.with(name, handle, |machine, stream| {
            let mut job = Job::new(machine, stream);
            let (flops, work) = declare(&mut job);
            job.kernel(name, flops, work);
            Ok(())
        })
    }
}
