//! What an output may replace: nothing but an empty file or an earlier output of its kind.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{self, Component, Path, PathBuf, Prefix};

use crate::temporary::{folder, link_target};

/// Why an output is refused.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum Refusal {
    #[error("{} would replace {}, which this run also uses", path.display(), other.display())]
    InUse { path: PathBuf, other: PathBuf },
    #[error("{} would replace a file that is not {kind}", path.display())]
    OtherKind { path: PathBuf, kind: &'static str },
    #[error("{} would replace a file that cannot be read: {source}", path.display())]
    Unreadable { path: PathBuf, source: io::Error },
}

/// A kind of output.
#[derive(Clone, Copy)]
pub struct Kind {
    /// What messages call one, with its article.
    pub name: &'static str,
    /// Whether a file is one, by its content.
    pub is_in: fn(&Path) -> io::Result<bool>,
}

impl Kind {
    /// Refuses a `path` that holds something else, or is one of the `others` that the run reads or
    /// writes, by any name.
    pub fn check(self, path: &Path, others: &[PathBuf]) -> Result<(), Refusal> {
        let is_stream = is_stream(path);
        let standard = ["/dev/stdout", "/dev/stderr"].map(PathBuf::from);
        let mut others = others.iter().chain(standard.iter().filter(|_| !is_stream));
        if let Some(other) = others.find(|other| is_same_file(path, other)) {
            return Err(Refusal::InUse { path: path.to_owned(), other: other.clone() });
        }
        if is_stream || !fs::metadata(path).is_ok_and(|old| old.is_file() && old.len() > 0) {
            return Ok(());
        }
        match (self.is_in)(path) {
            Ok(true) => Ok(()),
            Ok(false) => Err(Refusal::OtherKind { path: path.to_owned(), kind: self.name }),
            Err(source) => Err(Refusal::Unreadable { path: path.to_owned(), source }),
        }
    }
}

/// Whether `path` is added to, never replaced: a pipe, a device, or a name for a file that is open
/// already, such as the shell's `>> log`.
pub fn is_stream(path: &Path) -> bool {
    let is_descriptor = path.parent().is_some_and(|folder| {
        folder == Path::new("/dev/fd") || (folder.starts_with("/proc") && folder.ends_with("fd"))
    });
    is_descriptor
        || is_windows_device(path)
        || ["/dev/stdout", "/dev/stderr"].map(Path::new).contains(&path)
        || fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// Whether `path` is such as `NUL`, `CON` or `\\.\pipe\name`, of which Windows has no metadata.
pub fn is_windows_device(path: &Path) -> bool {
    cfg!(windows)
        && path::absolute(path).is_ok_and(|path| {
            let Some(Component::Prefix(start)) = path.components().next() else { return false };
            matches!(start.kind(), Prefix::DeviceNS(name) if !name.to_string_lossy().ends_with(':'))
        })
}

/// Opens a stream at its end, or a file in place of its content.
pub fn open(path: &Path) -> io::Result<File> {
    match is_stream(path) {
        // These have no end to append at.
        true if is_windows_device(path) => File::options().write(true).open(path),
        true => File::options().append(true).open(path),
        false => File::create(path),
    }
}

/// Runs `write`, which writes `path` in place, while no other caller of this does so.
pub fn exclusively(path: &Path, write: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    crate::sharing::exclusively(path, write)
}

/// Whether a file has one of these beginnings. Another writer may just have emptied it.
pub fn begins_with(path: &Path, beginnings: &[&str]) -> io::Result<bool> {
    let longest = beginnings.iter().map(|text| text.len()).max().unwrap_or(0);
    let mut head = Vec::new();
    File::open(path)?.take(longest as u64).read_to_end(&mut head)?;
    Ok(head.is_empty() || beginnings.iter().any(|text| head.starts_with(text.as_bytes())))
}

/// Whether two paths lead to one regular file, or will once it is made.
fn is_same_file(one: &Path, other: &Path) -> bool {
    // Opening a pipe would block.
    if one.exists() {
        return one.is_file()
            && other.is_file()
            && same_file::is_same_file(one, other).unwrap_or(false);
    }
    let place = |path| {
        let target = link_target(path);
        Some(folder(&target).canonicalize().ok()?.join(target.file_name()?))
    };
    place(one).is_some_and(|one| Some(one) == place(other))
}
