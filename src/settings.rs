//! The environment variables, read in one place.

use std::ffi::OsString;
use std::fmt::Display;
use std::path::PathBuf;
use std::str::FromStr;

use tilework_dense::fork;
use tilework_kernels_cpu::KernelChoice;
use tilework_kernels_gpu::Search;
use tilework_models::tuning::{Conditions, MAX_BATCH, MAX_TILE_SIZE};
use tilework_runtime::{Machine, PolicyChoice, Runtime};

use crate::Error;

/// What overrides the defaults and the tuning.
#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    pub tuning: Option<PathBuf>,
    pub tile_size: Option<usize>,
    pub batch: Option<usize>,
    /// 0 leaves the work to the GPUs.
    pub threads: Option<usize>,
    /// What the user allows other numerical libraries, and so us.
    pub most_threads: Option<usize>,
    pub policy: Option<PolicyChoice>,
    pub kernels: Option<KernelChoice>,
    pub gpus: Option<Vec<usize>>,
    pub gpu_memory: Option<usize>,
    /// For a rank: its place among those that have the same GPUs, and their number.
    pub gpu_share: Option<[usize; 2]>,
    pub cuda: Search,
    pub trace: Option<PathBuf>,
    pub record: Option<PathBuf>,
    pub is_verbose: bool,
}

const OTHERS_THREADS: [&str; 3] = ["MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"];

impl Settings {
    pub fn from_environment() -> Result<Self, Error> {
        Self::default().or_environment(fork::variable)
    }

    /// How many threads work on a call.
    pub fn workers(&self, machine: &Machine) -> usize {
        self.threads
            .filter(|&threads| threads > 0)
            .unwrap_or(machine.usable_cores().min(self.most_threads.unwrap_or(usize::MAX)))
    }

    /// The threads, kernel set and policy that calls run under.
    pub fn conditions(&self, machine: &Machine) -> Conditions {
        Conditions {
            threads: Some(self.workers(machine)),
            kernels: Some(self.kernels.unwrap_or_else(KernelChoice::best).name().to_owned()),
            policy: Some(self.policy.clone().unwrap_or_default().name().to_owned()),
        }
    }

    /// Fills what is not set yet from the variables that `variable` gives. An empty one is unset.
    pub fn or_environment(
        self,
        variable: impl Fn(&str) -> Option<OsString>,
    ) -> Result<Self, Error> {
        let path = |name| variable(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let text = |name| {
            let text = variable(name)?.to_string_lossy().trim().to_owned();
            (!text.is_empty()).then_some((name, text))
        };
        let threads = or(self.threads, text("TILEWORK_THREADS"), threads)?;
        let limit = |name| others_threads(&text(name)?.1);
        let most_threads = OTHERS_THREADS.into_iter().find_map(limit).filter(|_| threads.is_none());
        let mut gpus = or(self.gpus, text("TILEWORK_GPUS"), gpus)?;
        if let Some(numbers) = &mut gpus {
            numbers.sort_unstable();
            numbers.dedup();
        }
        if threads == Some(0) && gpus.as_ref().is_none_or(Vec::is_empty) {
            let name = if self.threads.is_some() { "threads" } else { "TILEWORK_THREADS" };
            let cause = "`0` leaves the work to GPUs, and none is named".into();
            return Err(Error::Setting { name, cause });
        }
        Ok(Self {
            gpus,
            gpu_memory: or(self.gpu_memory, text("TILEWORK_GPU_MEMORY"), bytes)?,
            gpu_share: self.gpu_share,
            cuda: Search::new(&variable),
            tuning: self.tuning.or_else(|| path("TILEWORK_TUNING")),
            tile_size: or(self.tile_size, text("TILEWORK_NB"), tile_size)?,
            batch: or(self.batch, text("TILEWORK_BATCH"), batch)?,
            threads,
            most_threads,
            policy: or(self.policy, text("TILEWORK_POLICY"), by_name)?,
            kernels: or(self.kernels, text("TILEWORK_KERNELS"), by_name)?,
            trace: match self.trace {
                None if or(None, text("TILEWORK_TRACE"), names_file)? == Some(true) => {
                    path("TILEWORK_TRACE")
                }
                given => given,
            },
            record: or(None, text("TILEWORK_RECORD"), names_file)?
                .and_then(|is_named| path("TILEWORK_RECORD").filter(|_| is_named)),
            is_verbose: or(None, text("TILEWORK_VERBOSE"), switch)?.unwrap_or(false),
        })
    }
}

/// `given`, or else the value of a named text.
pub(crate) fn or<T>(
    given: Option<T>,
    text: Option<(&'static str, String)>,
    parse: fn(&str) -> Result<T, String>,
) -> Result<Option<T>, Error> {
    let parsed =
        |(name, text): (_, String)| parse(&text).map_err(|cause| Error::Setting { name, cause });
    given.map(Ok).or_else(|| text.map(parsed)).transpose()
}

pub(crate) fn tile_size(text: &str) -> Result<usize, String> {
    count(text, MAX_TILE_SIZE)
}

pub(crate) fn batch(text: &str) -> Result<usize, String> {
    count(text, MAX_BATCH)
}

pub(crate) fn threads(text: &str) -> Result<usize, String> {
    if text == "0" { Ok(0) } else { count(text, Runtime::MAX_WORKERS) }
}

fn gpus(text: &str) -> Result<Vec<usize>, String> {
    if text.eq_ignore_ascii_case("none") {
        return Ok(Vec::new());
    }
    let numbers = text.split([',', ' ']).filter(|word| !word.is_empty()).map(str::parse);
    let numbers = numbers.collect::<Result<Vec<_>, _>>().ok().filter(|numbers| !numbers.is_empty());
    numbers.ok_or_else(|| format!("`{text}` is neither a list of device numbers nor `none`"))
}

fn bytes(text: &str) -> Result<usize, String> {
    let bytes = parse_size::Config::new().with_binary().parse_size(text);
    let bytes = bytes.ok().and_then(|bytes| bytes.try_into().ok());
    bytes.ok_or_else(|| format!("`{text}` is not a size, such as 512M or 8GiB"))
}

pub(crate) fn by_name<T: FromStr<Err: Display>>(text: &str) -> Result<T, String> {
    text.parse().map_err(|error: T::Err| error.to_string())
}

fn count(text: &str, most: usize) -> Result<usize, String> {
    let count = text.parse().ok().filter(|count| (1..=most).contains(count));
    count.ok_or_else(|| format!("`{text}` is not a whole number from 1 to {most}"))
}

/// OpenMP allows a list, for nested regions. To OpenBLAS and MKL, 0 means no limit. A value that
/// we cannot read is meant for another library, and must not fail our calls.
fn others_threads(text: &str) -> Option<usize> {
    text.split(',').next()?.trim().parse().ok().filter(|&count| count > 0)
}

fn switch(text: &str) -> Result<bool, String> {
    match &*text.to_ascii_lowercase() {
        "1" | "true" | "yes" | "y" | "on" | "enable" | "enabled" => Ok(true),
        "0" | "false" | "no" | "n" | "off" | "disable" | "disabled" | "none" => Ok(false),
        _ => Err(format!("`{text}` is neither 1 nor 0")),
    }
}

/// Whether a value names a file to write. What is meant as a switch or a level never does.
fn names_file(text: &str) -> Result<bool, String> {
    match switch(text) {
        Ok(false) => Ok(false),
        Err(_) if text.parse::<i64>().is_err() => Ok(true),
        _ => Err(format!("`{text}` is no file name; give one, such as ./{text}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(given: Settings, variables: &[(&str, &str)]) -> Result<Settings, Error> {
        given.or_environment(|name| {
            variables.iter().find(|pair| pair.0 == name).map(|pair| pair.1.into())
        })
    }

    #[test]
    fn our_thread_count_comes_before_those_of_other_libraries() {
        let threads = |variables: &[_]| {
            let settings = read(Settings::default(), variables).unwrap();
            (settings.threads, settings.most_threads)
        };
        assert_eq!(
            threads(&[("TILEWORK_THREADS", " 3 "), ("OMP_NUM_THREADS", "x")]),
            (Some(3), None)
        );
        assert_eq!(threads(&[("MKL_NUM_THREADS", "2"), ("OMP_NUM_THREADS", "5")]), (None, Some(2)));
        assert_eq!(
            threads(&[("OPENBLAS_NUM_THREADS", "0"), ("OMP_NUM_THREADS", "5,2")]),
            (None, Some(5))
        );
        assert_eq!(
            threads(&[("MKL_NUM_THREADS", "-1"), ("OMP_NUM_THREADS", "auto")]),
            (None, None)
        );
        assert_eq!(threads(&[("TILEWORK_THREADS", "")]), (None, None));
    }

    #[test]
    fn a_bad_value_names_its_variable_unless_the_builder_overrides_it() {
        let names =
            ["NB", "BATCH", "THREADS", "POLICY", "KERNELS", "VERBOSE", "GPUS", "GPU_MEMORY"]
                .map(|end| format!("TILEWORK_{end}"));
        for name in &names {
            let message = read(Settings::default(), &[(name, "-2")]).unwrap_err().to_string();
            assert!(message.contains(name) && message.contains("`-2`"), "{message}");
        }
        let given = Settings { tile_size: Some(64), ..Settings::default() };
        assert_eq!(read(given, &[("TILEWORK_NB", "0")]).unwrap().tile_size, Some(64));
    }
}
