//! What a test may need of the machine that builds it.

use std::path::Path;
use std::process::Command;

/// The matrices that are kept beside the repository.
pub const MATRICES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/matrices");

/// A line for each need that is not met, with its name and the reason to give.
pub fn unmet() -> String {
    let needs = [
        ("shared", Path::new(MATRICES).is_dir(), "needs ../shared/matrices"),
        ("avx2", has_avx2(), "needs AVX2"),
        ("no_cuda", !has_cuda(), "needs a machine without CUDA"),
        ("address_space", has_address_space(), "needs 9 GiB of address space"),
    ];
    needs.iter().filter(|need| !need.1).map(|(name, _, why)| format!("{name} {why}\n")).collect()
}

fn has_avx2() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// A test cannot hide these libraries from the loader, or from our search.
fn has_cuda() -> bool {
    let listed = Command::new("/sbin/ldconfig").arg("-p").output().map(|output| output.stdout);
    let listed = String::from_utf8_lossy(&listed.unwrap_or_default()).into_owned();
    ["libcuda.so", "libcublas.so"].iter().any(|name| listed.contains(name))
        || ["/usr/local/cuda", "/opt/cuda"].iter().any(|folder| Path::new(folder).exists())
}

fn has_address_space() -> bool {
    let mut bytes = Vec::<u8>::new();
    let is_granted = usize::try_from(9u64 << 30).is_ok_and(|len| bytes.try_reserve(len).is_ok());
    // The optimiser would take an allocation that nothing uses to succeed.
    std::hint::black_box(bytes);
    is_granted
}
