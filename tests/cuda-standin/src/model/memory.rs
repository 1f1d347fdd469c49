//! The ranges of memory that CUDA knows, on the devices and on the host.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Span;

/// No process has memory here, so the host faults on a device address.
const DEVICE_ADDRESSES: Range<u64> = 1 << 54..1 << 55;

pub fn is_device_address(address: u64) -> bool {
    DEVICE_ADDRESSES.contains(&address)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Device,
    Pinned { portable: bool },
    Registered { writable: bool },
}

pub struct Region {
    pub kind: Kind,
    /// The device whose context owns it.
    pub device: usize,
    pub span: Span,
    /// Where the bytes really are.
    pub place: usize,
    _storage: Vec<u8>,
}

#[derive(Default)]
pub struct Memory {
    pub regions: BTreeMap<u64, Region>,
    /// The addresses that kernels have been launched to write, by where they go.
    pub listed: BTreeMap<u64, u64>,
    device_addresses_used: u64,
}

impl Memory {
    /// Makes a region that holds NaN in every precision, unless the host is out of memory.
    pub fn allocate(&mut self, kind: Kind, device: usize, bytes: usize) -> Option<u64> {
        let (mut storage, padded) = (Vec::<u8>::new(), bytes.checked_add(256)?);
        storage.try_reserve_exact(padded).ok()?;
        storage.resize(padded, 0xff);
        let place = storage.as_mut_ptr().expose_provenance().next_multiple_of(256);
        let mut start = place as u64;
        if kind == Kind::Device {
            // Gaps catch overruns, and addresses that never come back catch stale pointers.
            start = DEVICE_ADDRESSES.start + self.device_addresses_used;
            self.device_addresses_used +=
                (bytes as u64).next_multiple_of(1 << 20) + (1 << 32) + 256;
        }
        let span = Span::vector(start, 1, bytes);
        self.regions.insert(start, Region { kind, device, span, place, _storage: storage });
        Some(start)
    }

    pub fn register(&mut self, kind: Kind, device: usize, span: Span) {
        let region =
            Region { kind, device, span, place: span.start as usize, _storage: Vec::new() };
        self.regions.insert(span.start, region);
    }

    /// The last region that lies, at least in part, between the ends of `span`.
    pub fn touching(&self, span: &Span) -> Option<&Region> {
        let (_, region) = self.regions.range(..span.end()).next_back()?;
        (span.start < region.span.end()).then_some(region)
    }

    pub fn containing(&self, span: &Span) -> Option<&Region> {
        self.touching(span).filter(|it| it.span.start <= span.start && span.end() <= it.span.end())
    }
}
