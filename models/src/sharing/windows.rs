//! Files that are held by being open. Windows refuses what it cannot do at once, and has no call
//! that waits for a file to be closed, so these try again.

use std::fs::{self, File};
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::path::Path;
use std::time::{Duration, Instant};

use windows_sys::Win32::Foundation::{ERROR_ACCESS_DENIED, ERROR_SHARING_VIOLATION};
use windows_sys::Win32::Storage::FileSystem::FILE_FLAG_DELETE_ON_CLOSE;

use crate::output::is_windows_device;
use crate::store::FileProblem;
use crate::temporary::{folder, link_target};

/// There is one for a folder, since a file has several names.
const LOCK_FILE: &str = ".tilework-lock";
const PAUSE: Duration = Duration::from_millis(1);
/// How long a file may be out of reach while it is renamed or removed.
const CHANGE: Duration = Duration::from_millis(200);
/// How long a reader, such as a virus scanner, may keep a file from being replaced.
const READING: Duration = Duration::from_secs(2);

/// Keeps other writers waiting until it is dropped.
pub(crate) struct WriterLock {
    _file: File,
}

/// Waits for other writers, and gives the file now at `path`, as `open` finds it.
pub(crate) fn lock(
    path: &Path,
    open: impl Fn() -> Result<Option<File>, FileProblem>,
) -> Result<(WriterLock, Option<File>), FileProblem> {
    let file = lock_folder_of(path)?;
    Ok((WriterLock { _file: file }, open()?))
}

pub(crate) fn exclusively(path: &Path, write: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    // A device has no folder.
    let _lock =
        (!is_windows_device(path)).then(|| lock_folder_of(&link_target(path))).transpose()?;
    write()
}

fn lock_folder_of(path: &Path) -> io::Result<File> {
    let lock_file = folder(path).join(LOCK_FILE);
    let take = || match alone().write(true).create(true).open(&lock_file) {
        Err(error) if is(&error, ERROR_SHARING_VIOLATION) => Ok(None),
        file => file.map(Some),
    };
    loop {
        match retrying(CHANGE, take)? {
            Some(file) => return Ok(file),
            None => std::thread::sleep(PAUSE),
        }
    }
}

/// A draft is in use for as long as it is open.
pub(crate) fn hold(_: &File) {}

pub(crate) fn remove_unless_held(draft: &Path) {
    _ = alone().open(draft);
}

pub(crate) fn open(path: &Path, options: &fs::OpenOptions) -> io::Result<File> {
    retrying(CHANGE, || options.open(path))
}

pub(crate) fn rename(from: &Path, to: &Path) -> io::Result<()> {
    retrying(READING, || fs::rename(from, to))
}

/// Opens a file only if no one has it open, keeps all others out, and removes it at the end.
fn alone() -> fs::OpenOptions {
    let mut options = File::options();
    options.read(true).share_mode(0).custom_flags(FILE_FLAG_DELETE_ON_CLOSE);
    options
}

/// A file that is in use gives the same error as one that is forbidden, so there is a `limit`.
fn retrying<T>(limit: Duration, act: impl Fn() -> io::Result<T>) -> io::Result<T> {
    let start = Instant::now();
    let may_pass = |error: &_| is(error, ERROR_ACCESS_DENIED) || is(error, ERROR_SHARING_VIOLATION);
    loop {
        match act() {
            Err(error) if may_pass(&error) && start.elapsed() < limit => std::thread::sleep(PAUSE),
            outcome => return outcome,
        }
    }
}

fn is(error: &io::Error, code: u32) -> bool {
    error.raw_os_error() == Some(code.cast_signed())
}
