//! The links between a simulated machine's memories, and the host's part in each copy.

use std::time::Duration;

use super::gpu::Request;
use super::machine::SimulatedMachine;
use crate::coherence::devices::Route;
use crate::device::Piece;
use crate::sync::duration;
use crate::view::Hardware;

/// A staged byte is read, written to the staging buffer, and read from there by the GPU.
const PASSES: f64 = 3.0;

pub(super) struct Links {
    /// When each is free, by the places of its two ends. The host's is after the devices'.
    free_at: Vec<Vec<Duration>>,
    /// The same for each device's copiers: up, then down.
    copiers: Vec<[Duration; 2]>,
}

impl Links {
    pub fn new(devices: usize) -> Self {
        let free_at = vec![vec![Duration::ZERO; devices + 1]; devices + 1];
        Self { free_at, copiers: vec![Default::default(); devices] }
    }

    /// Queues a copy behind those that its link already has, while so many cores are `idle`. Gives its
    /// end, and its time on the link.
    pub fn carry(
        &mut self,
        machine: &SimulatedMachine<'_>,
        (place, Request { route, peer, bytes, .. }): (usize, Request),
        idle: usize,
    ) -> (Duration, Duration) {
        let (host, (model, bus), now) = (self.copiers.len(), machine.gpus[place], machine.now());
        let peer = machine.devices().iter().position(|device| Some(device.number) == peer);
        let (from, to) = match route {
            Route::Up => (host, bus),
            Route::Down => (bus, host),
            Route::Peer => (peer.unwrap_or(host), place),
        };
        let time = duration(route.link(model).seconds(bytes));
        let link = &mut self.free_at[from][to];
        let Some(rate) = model.staging.filter(|_| route != Route::Peer) else {
            *link = now.max(*link) + time;
            return (*link, time);
        };

        // The copiers that are at work share the idle cores and the memory.
        let own = usize::from(route == Route::Down);
        let busy = self.copiers.as_flattened().iter().filter(|&&free_at| free_at > now).count();
        let busy = (busy + usize::from(self.copiers[place][own] <= now)) as f64;
        let memory = machine.memory().map_or(f64::INFINITY, |it| it.bytes_per_second / PASSES);
        let rate = (rate * (1.0 + idle as f64 / busy)).min(memory / busy);
        let staging = (&mut self.copiers[place][own], duration(bytes as f64 / rate));

        // The second stage starts once the first has done one piece, and ends a piece after it.
        let [first, second] =
            if route == Route::Up { [staging, (link, time)] } else { [(link, time), staging] };
        let (start, pieces) = (now.max(*first.0), bytes.div_ceil(Piece::BYTES).max(1) as u32);
        *first.0 = start + first.1;
        let fed = (start + first.1 / pieces).max(*second.0) + second.1;
        *second.0 = fed.max(*first.0 + second.1 / pieces);
        (*second.0, time)
    }
}
