//! The platform files that commands read, and the files that they must not replace.

use std::fs::File;
use std::io::Read;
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

/// Refuses an output that would replace a platform or a tuning file, even a damaged or a newer one.
pub fn check_output(option: &str, path: &Path) -> Result<(), Failure> {
    let is_ours = || {
        let mut start = Vec::new();
        _ = File::open(path).and_then(|file| file.take(256).read_to_end(&mut start));
        start.retain(u8::is_ascii_graphic);
        start.starts_with(b"{\"format\":")
            || PlatformModel::read(path).is_ok()
            || TuningFile::read(path).is_ok()
    };
    // A pipe cannot be looked at without taking from it.
    if path.is_file() && is_ours() {
        return Err(Failure::usage(format_args!(
            "{option} {} would replace a platform or tuning file",
            path.display()
        )));
    }
    Ok(())
}
