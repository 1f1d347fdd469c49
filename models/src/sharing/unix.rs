//! Advisory locks on the files themselves, which work on network file systems.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;

use same_file::Handle;

use crate::store::FileProblem;

/// Keeps other writers waiting until it is dropped. A file that does not exist yet has no lock.
pub(crate) struct WriterLock {
    _file: Option<Handle>,
}

/// Waits for other writers, and gives the file now at `path`, as `open` finds it.
pub(crate) fn lock(
    path: &Path,
    open: impl Fn() -> Result<Option<File>, FileProblem>,
) -> Result<(WriterLock, Option<File>), FileProblem> {
    while let Some(file) = open()? {
        file.lock()?;
        // While this waited, the file may have been replaced or removed.
        let locked = Handle::from_file(file.try_clone()?)?;
        match Handle::from_path(path) {
            Ok(current) if current == locked => {
                return Ok((WriterLock { _file: Some(locked) }, Some(file)));
            }
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error.into()),
            _ => {}
        }
    }
    Ok((WriterLock { _file: None }, None))
}

pub(crate) fn exclusively(path: &Path, write: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let file = File::options().append(true).create(true).open(path)?;
    file.lock()?;
    write().and(file.unlock())
}

/// Marks a draft as in use, until it is closed.
pub(crate) fn hold(draft: &File) {
    // Where there are no locks, no other writer can take it for abandoned either.
    _ = draft.lock();
}

pub(crate) fn remove_unless_held(draft: &Path) {
    if File::open(draft).is_ok_and(|draft| draft.try_lock_shared().is_ok()) {
        _ = fs::remove_file(draft);
    }
}

pub(crate) fn open(path: &Path, options: &fs::OpenOptions) -> io::Result<File> {
    options.open(path)
}

pub(crate) fn rename(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to)
}
