//! The platform files that commands read, and the files that they must not replace.

use std::path::{Path, PathBuf};

use tilework::PlatformModel;
use tilework::internal::output::Kind;

use crate::{Failure, warn};

/// Reads a platform file, and warns of each field that it passes over.
pub fn read_platform(path: impl AsRef<Path>) -> Result<PlatformModel, Failure> {
    let (platform, path) = (PlatformModel::read(&path)?, path.as_ref().display());
    for field in &platform.ignored {
        warn(format_args!("{path}: the field `{field}` is unknown, and is ignored"));
    }
    Ok(platform)
}

/// Refuses an `--output` that would replace a file of another kind, a tuning file, or one of the
/// `others` that the run reads or writes.
pub fn check_output(
    kind: Kind,
    path: &Path,
    others: impl IntoIterator<Item = PathBuf>,
) -> Result<(), Failure> {
    check_output_of("--output", kind, path, others)
}

/// The same for any option.
pub fn check_output_of(
    option: &str,
    kind: Kind,
    path: &Path,
    others: impl IntoIterator<Item = PathBuf>,
) -> Result<(), Failure> {
    let others = Vec::from_iter(others.into_iter().chain(tilework::internal::tuning_files()?));
    kind.check(path, &others).map_err(|refusal| {
        Failure::usage(format_args!("invalid {option}: {refusal}")).help(LEFT_AS_IT_IS)
    })
}

/// The help for an output that is refused.
pub const LEFT_AS_IT_IS: &str = "it is left as it is: name another file, or move that one away";
