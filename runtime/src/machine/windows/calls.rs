//! Asking Windows for its cores, caches and memory.

use std::mem::offset_of;

use windows_sys::Win32::System::SystemInformation::{
    CACHE_RELATIONSHIP as CacheRecord, CacheInstruction, GROUP_AFFINITY as GroupMask,
    GetLogicalProcessorInformationEx, GlobalMemoryStatusEx,
    LOGICAL_PROCESSOR_RELATIONSHIP as Relation, MEMORYSTATUSEX,
    PROCESSOR_RELATIONSHIP as CoreRecord, RelationCache, RelationProcessorCore,
    SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX as Record,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, GetProcessAffinityMask};

use super::{Cache, Core, Topology};

/// Windows refuses an allocation that it could not back, so what is left to commit is a limit too.
pub(crate) fn available_memory() -> Option<u64> {
    let length = size_of::<MEMORYSTATUSEX>() as u32;
    let mut status = MEMORYSTATUSEX { dwLength: length, ..Default::default() };
    // SAFETY: it fills a structure whose length it is told.
    let is_known = unsafe { GlobalMemoryStatusEx(&mut status) } != 0;
    is_known.then_some(status.ullAvailPhys.min(status.ullAvailPageFile))
}

/// What Windows does not tell is left empty.
pub(super) fn topology() -> Topology {
    let (mut mask, mut of_system) = (0, 0);
    // SAFETY: the handle is always valid, and the call writes only those two numbers.
    unsafe { GetProcessAffinityMask(GetCurrentProcess(), &mut mask, &mut of_system) };
    Topology {
        cores: records(RelationProcessorCore, core),
        caches: records(RelationCache, cache),
        mask: cpus_of_mask(0, mask).collect(),
    }
}

fn core(record: &[u8]) -> Option<Core> {
    Some(Core {
        cpus: cpus(record, offset_of!(CoreRecord, GroupCount), offset_of!(CoreRecord, GroupMask))?,
        class: field(record, offset_of!(CoreRecord, EfficiencyClass))?,
    })
}

fn cache(record: &[u8]) -> Option<Cache> {
    let kind: i32 = field(record, offset_of!(CacheRecord, Type))?;
    let bytes: u32 = field(record, offset_of!(CacheRecord, CacheSize))?;
    let (count, masks) = (offset_of!(CacheRecord, GroupCount), offset_of!(CacheRecord, Anonymous));
    (kind != CacheInstruction && bytes > 0).then_some(Cache {
        cpus: cpus(record, count, masks)?,
        level: field(record, offset_of!(CacheRecord, Level))?,
        bytes: bytes as usize,
    })
}

/// The CPUs of a record, given the offsets of its count of masks and of the first mask.
fn cpus(record: &[u8], count: usize, masks: usize) -> Option<Vec<usize>> {
    let mut cpus = Vec::new();
    // Before Windows 11 a cache has one mask, and its count is left zero.
    for index in 0..field::<u16>(record, count)?.max(1) {
        let start = masks + usize::from(index) * size_of::<GroupMask>();
        let group = field(record, start + offset_of!(GroupMask, Group))?;
        cpus.extend(cpus_of_mask(group, field(record, start + offset_of!(GroupMask, Mask))?));
    }
    Some(cpus)
}

fn cpus_of_mask(group: u16, mask: usize) -> impl Iterator<Item = usize> {
    let bits = (0..usize::BITS as usize).filter(move |bit| mask >> bit & 1 == 1);
    bits.map(move |bit| 64 * usize::from(group) + bit)
}

/// What `read` makes of the body of each record of one kind. Their lengths differ, and may be less
/// than that of their type, so they are read as bytes.
fn records<T>(relation: Relation, read: fn(&[u8]) -> Option<T>) -> Vec<T> {
    let mut length = 0;
    // SAFETY: without a buffer, it only writes the length that one needs.
    unsafe { GetLogicalProcessorInformationEx(relation, std::ptr::null_mut(), &mut length) };
    let mut words = vec![0u64; (length as usize).div_ceil(size_of::<u64>())];
    // SAFETY: the buffer has that many bytes, and the alignment of a record.
    if unsafe { GetLogicalProcessorInformationEx(relation, words.as_mut_ptr().cast(), &mut length) }
        == 0
    {
        return Vec::new();
    }
    let mut rest = bytemuck::cast_slice::<_, u8>(&words);
    let bodies = std::iter::from_fn(|| {
        let size: u32 = field(rest, offset_of!(Record, Size))?;
        let record = rest.split_off(..size as usize)?;
        record.get(offset_of!(Record, Anonymous)..)
    });
    bodies.filter_map(read).collect()
}

fn field<T: bytemuck::Pod>(record: &[u8], offset: usize) -> Option<T> {
    record.get(offset..offset + size_of::<T>()).map(bytemuck::pod_read_unaligned)
}
