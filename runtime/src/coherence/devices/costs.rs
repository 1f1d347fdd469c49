//! What it would take to run a task somewhere, as policies ask it of the directory.

use std::time::Duration;

use tilework_models::platform::{GpuModel, Link};

use super::directory::{DeviceDirectory, Download, HOST};
use crate::graph::{Mode, Use};

/// The way of one copy, as a device sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Route {
    Up,
    Down,
    Peer,
}

impl Route {
    /// The time of a copy, if the host has so many `threads`. Half of them stage each way.
    pub fn seconds(self, model: &GpuModel, bytes: usize, threads: usize) -> f64 {
        let rate = model.staging.filter(|_| self != Self::Peer);
        let staging = rate.map_or(0.0, |rate| bytes as f64 / (rate * (1 + threads / 2) as f64));
        self.link(model).seconds(bytes).max(staging)
    }

    pub fn link(self, model: &GpuModel) -> Link {
        match self {
            Self::Up => model.upload,
            Self::Down => model.download,
            Self::Peer => model.peer.unwrap_or(model.upload),
        }
    }
}

/// Here, a `device` of nothing is the host.
impl DeviceDirectory {
    /// Whether some device has room for this data, all of which can move.
    pub fn can_hold(&self, uses: &[Use]) -> bool {
        let bytes: Option<usize> = uses.iter().map(|&(datum, _)| self.bytes(datum)).sum();
        bytes.is_some_and(|bytes| self.memories.iter().any(|memory| bytes <= memory.capacity))
    }

    /// The expected time of the tasks that a device has taken and not completed.
    pub fn backlog(&self, device: usize, now: Duration) -> Duration {
        self.memories[device].busy_until.saturating_sub(now) + self.memories[device].admitted
    }

    pub fn missing_bytes(&self, uses: &[Use], device: Option<usize>) -> usize {
        self.missing(uses, device).filter_map(|id| self.bytes(id)).sum()
    }

    /// The device with the most bytes of what is written, if the host has no more.
    pub fn holder(&self, uses: &[Use]) -> Option<usize> {
        let held = |has: &dyn Fn(usize) -> bool| -> usize {
            let written = uses.iter().filter(|&&(id, mode)| mode == Mode::Write && has(id));
            written.filter_map(|&(id, _)| self.bytes(id)).sum()
        };
        let on_devices = (0..self.memories.len()).map(|device| held(&|id| self.is_on(device, id)));
        let (device, most) = on_devices.enumerate().max_by_key(|&(_, bytes)| bytes)?;
        (most >= held(&|id| !self.is_away(id)).max(1)).then_some(device)
    }

    /// When other devices are expected to have completed the kernels that write this data.
    pub fn computed_at(&self, uses: &[Use], device: Option<usize>) -> Duration {
        self.missing(uses, device).map(|id| self.datum(id).computed_at).max().unwrap_or_default()
    }

    /// Names the device, the route and the bytes of each copy that would bring this data.
    pub fn copies(
        &self,
        uses: &[Use],
        device: Option<usize>,
        mut copy: impl FnMut(usize, Route, usize),
    ) {
        for id in self.missing(uses, device) {
            let (Some(bytes), holds) = (self.bytes(id), |other: &usize| self.is_on(*other, id))
            else {
                continue;
            };
            if let Some(device) =
                device.filter(|&device| self.memories[device].peers.iter().any(holds))
            {
                copy(device, Route::Peer, bytes);
                continue;
            }
            if self.is_away(id) {
                copy((0..self.memories.len()).find(holds).unwrap_or(0), Route::Down, bytes);
            }
            device.into_iter().for_each(|device| copy(device, Route::Up, bytes));
        }
    }

    fn is_away(&self, id: usize) -> bool {
        !self.is_on(HOST, id) && self.datum(id).download != Some(Download::Arriving)
    }

    fn missing(&self, uses: &[Use], device: Option<usize>) -> impl Iterator<Item = usize> {
        let lacks = move |&id: &usize| match device {
            Some(device) => !self.is_on(device, id),
            None => self.is_away(id),
        };
        uses.iter().map(|&(id, _)| id).filter(lacks)
    }
}
