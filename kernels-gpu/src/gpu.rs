//! One GPU, as a context sees it.

use std::fmt;
use std::path::PathBuf;

use tilework_models::DeviceKind;

use crate::GpuError;
use crate::cuda::devices::{Driver, Properties};
use crate::fork::is_forked;
use crate::turn::Shared;

/// One CUDA device.
pub struct Gpu {
    pub(crate) driver: Driver,
    pub(crate) properties: Properties,
    pub(crate) number: usize,
    pub(crate) kind: DeviceKind,
    /// The numbers of those whose memory it can reach.
    peers: Vec<usize>,
    pub(crate) most_bytes: Option<usize>,
    pub(crate) shared: &'static Shared,
    /// The file that remembers its self-test.
    pub(crate) record: Option<PathBuf>,
    pub(crate) is_under_test: bool,
}

/// Its operations a second in single and in double precision, by its clock and its cores.
pub fn nominal_rates(gpu: &Gpu) -> [f64; 2] {
    gpu.properties.flops_per_second
}

impl Gpu {
    pub(crate) fn new(
        driver: Driver,
        (all, number): (&[Properties], usize),
        most_bytes: Option<usize>,
        record: Option<PathBuf>,
    ) -> Result<Self, GpuError> {
        let (properties, mut peers) = (all[number].clone(), Vec::new());
        for other in (0..all.len()).filter(|&other| other != number) {
            peers.extend(driver.can_access(&properties, &all[other])?.then_some(other));
        }
        let first_alike = all.iter().position(|other| other.name == properties.name);
        let (kind, shared) = (DeviceKind::Gpu(first_alike.unwrap_or(number)), Shared::of(number));
        shared.state().users += 1;
        Ok(Self {
            driver,
            properties,
            number,
            kind,
            peers,
            most_bytes,
            shared,
            record,
            is_under_test: false,
        })
    }

    /// The same GPU, which may be used before it has passed its self-test, and has no cap.
    pub(crate) fn under_test(&self) -> Self {
        self.shared.state().users += 1;
        let (properties, peers) = (self.properties.clone(), Vec::new());
        Self { properties, peers, most_bytes: None, record: None, is_under_test: true, ..*self }
    }

    /// Its number, as the driver counts.
    pub fn number(&self) -> usize {
        self.number
    }

    /// Its model.
    pub fn name(&self) -> &str {
        &self.properties.name
    }

    /// The size of its memory.
    pub fn bytes(&self) -> usize {
        self.properties.bytes
    }

    /// Its compute capability, as in `sm_90`.
    pub fn architecture(&self) -> u32 {
        self.properties.architecture.unsigned_abs()
    }

    /// The numbers of the GPUs that it copies from directly.
    pub fn peers(&self) -> &[usize] {
        &self.peers
    }

    /// Why it is not used, if it has failed a call or its self-test.
    pub fn fault(&self) -> Option<GpuError> {
        if is_forked() {
            return Some(GpuError::Forked);
        }
        let state = self.shared.state();
        state.outcome.clone().and_then(Result::err).or_else(|| state.fault.clone())
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        if !is_forked() {
            let state = &mut *self.shared.state();
            state.users -= 1;
            if state.users == 0 {
                state.close();
                state.fault = None;
            }
        }
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GPU {} ({})", self.number, self.name())
    }
}
