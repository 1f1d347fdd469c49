//! What a kernel set is told of the processor.

use crate::streaming::Stores;

/// Only `depth` changes the bits of a result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Parameters {
    /// The most terms that are summed in registers, if not the set's own number. It counts as at least 64.
    pub depth: Option<usize>,
    /// The size of one core's L2 cache.
    pub cache_bytes: usize,
    /// The right operand of a product is not packed for up to this many rows of the result.
    pub unpacked_rows: usize,
    /// How packed forms are written.
    pub stores: Stores,
}

impl Parameters {
    /// For one core of this processor, whose L2 cache has this size if that is known.
    pub fn for_cache(bytes: Option<usize>) -> Self {
        // On Skylake, reading the right operand where it lies costs a third more than packing it. On
        // models of Neoverse cores, the loop that does so takes a seventh to a third longer.
        let packs_early = cfg!(any(target_arch = "x86_64", target_arch = "aarch64")) && !is_amd();
        Self {
            depth: None,
            // A larger one is shared by several cores.
            cache_bytes: bytes.unwrap_or(512 << 10).clamp(256 << 10, 2 << 20),
            unpacked_rows: if packs_early { 96 } else { 384 },
            stores: Stores::Cached,
        }
    }

    /// The size of a block that stays in that cache beside another like it.
    #[inline]
    pub(crate) fn block_bytes(&self) -> usize {
        self.cache_bytes / 1024 * 300
    }
}

impl Stores {
    /// What pays on this processor for packed forms that other cores will read.
    pub fn for_several_cores() -> Self {
        if is_amd() { Self::Streamed } else { Self::Cached }
    }
}

fn is_amd() -> bool {
    // Only AMD's processors have these instructions.
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("sse4a");
    #[cfg(not(target_arch = "x86_64"))]
    return false;
}
