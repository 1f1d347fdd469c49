//! The platform files that commands read, and the files that they must not replace.

use std::path::Path;

use tilework::PlatformModel;
use tilework::internal::TuningFile;

use crate::{Failure, warn};

/// Reads a platform file, and warns of each field that it passes over.
pub fn read_platform(path: impl AsRef<Path>) -> Result<PlatformModel, Failure> {
    let platform = PlatformModel::read(&path)?;
    for field in &platform.ignored {
        warn(format_args!(
            "{}: the field `{field}` is unknown, and is ignored",
            path.as_ref().display()
        ));
    }
    Ok(platform)
}

/// Refuses a page or a trace that would replace a platform or a tuning file.
pub fn check_output(option: &str, path: &Path) -> Result<(), Failure> {
    // A pipe cannot be looked at without taking from it.
    if path.is_file() && (PlatformModel::read(path).is_ok() || TuningFile::read(path).is_ok()) {
        return Err(Failure::usage(format_args!(
            "{option} {} would replace a platform or tuning file",
            path.display()
        )));
    }
    Ok(())
}
