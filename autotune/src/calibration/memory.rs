//! The bandwidth of the host's memory, to all the cores at once.

use std::time::Instant;

use tilework_dense::Matrix;
use tilework_models::platform::HostMemory;
use tilework_models::rounded;
use tilework_runtime::{Runtime, Task, available_memory, last_cache_bytes};

/// Nothing, unless the size of the cache is known and there is room for several times as much.
pub(super) fn measure(runtime: &Runtime) -> Option<HostMemory> {
    const PASSES: usize = 4;
    let (cache_bytes, cores) = (last_cache_bytes()? as u64, runtime.workers());
    let bytes = Some(4 * cache_bytes).filter(|&it| Some(4 * it) < available_memory())?;
    let rows = bytes as usize / size_of::<f64>() / cores;
    let mut room = Matrix::<f64>::try_zeros(rows, cores).ok()?;
    // As an update does, it reads each entry and writes it back.
    let mut pass = || {
        let (parts, start) = (room.as_mut_slice().chunks_exact_mut(rows), Instant::now());
        let outcome = runtime.flow(|flow| {
            for part in parts.map(|part| flow.borrow(part)) {
                flow.submit(Task::new("add", part.write(), |mut it| {
                    it.iter_mut().for_each(|x| *x += 1.0)
                }));
            }
        });
        outcome.ok().map(|()| start.elapsed().as_secs_f64())
    };
    let seconds = (0..PASSES).filter_map(|_| pass()).reduce(f64::min)?;
    Some(HostMemory { bytes_per_second: rounded(2.0 * bytes as f64 / seconds), cache_bytes })
}
