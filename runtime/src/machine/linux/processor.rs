//! The processor's name, cores and caches, as Linux describes them.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use super::files;

const CPUS: &str = "sys/devices/system/cpu";

/// The logical CPUs of the whole machine: at least one, ascending.
pub(super) fn online_cpus(root: &Path) -> Vec<usize> {
    files::list(&root.join(CPUS).join("online")).or_else(|| process_mask(root)).unwrap_or_else(
        || (0..std::thread::available_parallelism().map_or(1, usize::from)).collect(),
    )
}

/// Those of `online` that the process may run on: at least one, ascending.
pub(super) fn allowed_cpus(root: &Path, online: &[usize]) -> Vec<usize> {
    let mut allowed = process_mask(root).unwrap_or_default();
    allowed.retain(|cpu| online.binary_search(cpu).is_ok());
    if allowed.is_empty() { online.to_vec() } else { allowed }
}

/// `/proc/self` is the process's first thread, so a worker's narrower mask does not show here.
fn process_mask(root: &Path) -> Option<Vec<usize>> {
    let status = files::text(&root.join("proc/self/status"))?;
    files::cpu_list(files::field(&status, "Cpus_allowed_list:")?)
}

/// The logical CPUs of each physical core.
pub(super) fn cores(root: &Path, online: &[usize]) -> Vec<Vec<usize>> {
    let mut unplaced: BTreeSet<usize> = online.iter().copied().collect();
    let mut cores = Vec::new();
    while let Some(cpu) = unplaced.pop_first() {
        let path = root.join(format!("{CPUS}/cpu{cpu}/topology/thread_siblings_list"));
        let mut core = files::list(&path).unwrap_or_default();
        core.retain(|sibling| unplaced.remove(sibling));
        core.push(cpu);
        cores.push(core);
    }
    cores
}

/// The size of the cache at `level`, 2 or more, that serves `cpu`.
pub(super) fn cache_bytes(root: &Path, cpu: usize, level: u32) -> Option<usize> {
    size_of_cache(&caches(root, cpu).find(|cache| cache.1 == level)?.0)
}

/// The CPUs that share that cache: at least one, ascending.
pub(super) fn cache_sharers(root: &Path, cpu: usize, level: u32) -> Option<Vec<usize>> {
    files::list(&caches(root, cpu).find(|cache| cache.1 == level)?.0.join("shared_cpu_list"))
}

/// The size of all the last-level caches that serve these CPUs.
pub(super) fn last_cache_bytes(root: &Path, cpus: &[usize]) -> Option<usize> {
    let last = |&cpu: &usize| {
        let (cache, _) = caches(root, cpu).max_by_key(|cache| cache.1)?;
        Some((files::text(&cache.join("shared_cpu_list"))?, size_of_cache(&cache)?))
    };
    let distinct: BTreeSet<_> = cpus.iter().map(last).collect::<Option<_>>()?;
    Some(distinct.iter().map(|cache| cache.1).sum())
}

/// Each one's folder and level.
fn caches(root: &Path, cpu: usize) -> impl Iterator<Item = (PathBuf, u32)> {
    (0..)
        .map(move |index| root.join(format!("{CPUS}/cpu{cpu}/cache/index{index}")))
        .map_while(|cache| files::value(&cache.join("level")).map(|level| (cache, level)))
}

fn size_of_cache(cache: &Path) -> Option<usize> {
    let size = files::text(&cache.join("size"))?;
    let kibibytes: usize = size.trim().strip_suffix('K')?.parse().ok()?;
    (kibibytes > 0).then_some(kibibytes * 1024)
}

/// A name that tells processors with different best tile sizes apart.
pub(super) fn name(root: &Path) -> String {
    // The kernel writes each CPU's paragraph on demand, slowly, so only the first is read.
    let paragraph: Vec<String> = File::open(root.join("proc/cpuinfo"))
        .into_iter()
        .flat_map(|file| BufReader::new(file).lines().map_while(Result::ok))
        .take_while(|line| !line.is_empty())
        .collect();
    let field = |key: &str| {
        let mut fields = paragraph.iter().filter_map(|line| line.split_once(':'));
        let (_, value) = fields.find(|(found, _)| found.trim() == key)?;
        Some(value.split_whitespace().collect::<Vec<_>>().join(" "))
    };
    let name = ["model name", "cpu", "uarch"].into_iter().find_map(field);
    let name = match name {
        Some(name) if has_model_number(&name) => return name,
        generic => generic.unwrap_or_else(|| std::env::consts::ARCH.to_owned()),
    };
    let labels = [
        ("cpu family", "family"),
        ("model", "model"),
        ("CPU implementer", "implementer"),
        ("CPU part", "part"),
    ];
    let numbers = labels.iter().filter_map(|(key, label)| Some(format!("{label} {}", field(key)?)));
    let numbers = numbers.collect::<Vec<_>>().join(", ");
    if numbers.is_empty() { name } else { format!("{name} ({numbers})") }
}

/// Whether a word before the clock rate has three digits, as `8259CL` and `7B13` do.
fn has_model_number(name: &str) -> bool {
    let mut words = name.split(' ').take_while(|word| !word.starts_with('@'));
    words.any(|word| word.bytes().filter(u8::is_ascii_digit).count() >= 3)
}
