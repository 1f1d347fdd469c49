//! How a flow gets its GPUs.

use std::collections::BTreeMap;
use std::sync::Arc;

use tilework_runtime::device::Device;

use crate::cuda::api::Result;
use crate::cuda::context::{Context, ContextId};
use crate::device::Lease;
use crate::fork::is_forked;
use crate::turn::{LeaseGuard, Turn};
use crate::{Gpu, GpuError};

/// The GPUs of one flow.
#[derive(Default)]
pub struct Leased {
    /// Each is free for another flow once it is dropped.
    pub devices: Vec<Box<dyn Device>>,
    /// To be kept until they are.
    pub guard: Option<LeaseGuard>,
}

/// Waits for those of `gpus` that have passed their self-test and not failed since, and starts them if need be.
///
/// # Errors
/// With the number of one that cannot be started. It counts as failed from then on.
pub fn lease(gpus: &[Arc<Gpu>]) -> Result<Leased, (usize, GpuError)> {
    let guard = (!gpus.is_empty() && !is_forked()).then(LeaseGuard::new).flatten();
    if guard.is_none() {
        return Ok(Leased::default());
    }
    // Every flow takes them in the same order, so no two wait for each other.
    let mut turns = Vec::new();
    for (number, gpu) in BTreeMap::from_iter(gpus.iter().map(|gpu| (gpu.number(), gpu))) {
        turns.extend(Turn::take(gpu).map_err(|error| (number, error))?);
    }
    let all =
        Vec::from_iter(turns.iter().map(|turn| (turn.gpu.number(), Arc::clone(&turn.context))));
    let mut peers = Vec::new();
    for turn in &mut turns {
        let reached = reach(turn, &all).inspect_err(|error| turn.fault = Some(error.clone()));
        peers.push(reached.map_err(|error| (turn.gpu.number(), error))?);
    }
    let device = |(turn, peers)| Box::new(Lease::new(turn, peers)) as _;
    Ok(Leased { devices: turns.into_iter().zip(peers).map(device).collect(), guard })
}

/// Opens the way from one GPU to the memory of as many of the `others` as it can.
fn reach(turn: &Turn, others: &[(usize, Arc<Context>)]) -> Result<BTreeMap<usize, ContextId>> {
    let (_bound, mut peers) = (turn.context.borrow_thread()?, BTreeMap::new());
    for (number, other) in others {
        if turn.gpu.peers().contains(number) && turn.context.reach(other)? {
            peers.insert(*number, other.id());
        }
    }
    Ok(peers)
}
