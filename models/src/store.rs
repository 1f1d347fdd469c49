//! Reading a tuning or platform file, and rewriting it so that no reader or other writer is harmed.
//!
//! A writer renames a finished file over the old one, so readers need no lock. Writers take turns,
//! by a lock that leaves no file behind.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{self, Path, PathBuf};

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use tilework_dense::fork;

use crate::layout::laid_out;
use crate::message::printable;
use crate::sharing::{self, WriterLock};
use crate::temporary::{self, link_target};

/// The size of the largest tuning or platform file that is read or written.
pub const MAX_FILE_BYTES: u64 = 16 << 20;

/// The content of a kind of file.
pub(crate) trait Document: Sized {
    /// What messages call the file.
    const KIND: &'static str;
    /// The version of its format.
    const FORMAT: u64;

    /// Reads text of that version, or says where it is wrong.
    fn parse(text: &str) -> Result<Self, String>;
}

/// A tuning or platform file that cannot be read or written.
#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", path.display())]
#[non_exhaustive]
pub struct FileError {
    /// The file, as it was named.
    pub path: PathBuf,
    /// What is wrong with it.
    pub problem: FileProblem,
}

/// What is wrong with a tuning or platform file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FileProblem {
    /// The system refused.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// It is a folder, a pipe or a device.
    #[error("not a regular file")]
    NotAFile,
    /// It is, or would be, over 16 MiB.
    #[error("the file may not be larger than {} MiB", MAX_FILE_BYTES >> 20)]
    TooLarge,
    /// It has nothing in it.
    #[error("the file is empty")]
    Empty,
    /// It is JSON of some other kind.
    #[error("not a {kind}: it has no `format` number")]
    #[non_exhaustive]
    Foreign {
        /// What it should have been.
        kind: &'static str,
    },
    /// It has another version of the format.
    #[error("the file has format {found}, and this version of tilework knows format {known}")]
    #[non_exhaustive]
    Format {
        /// Its version.
        found: u64,
        /// Ours.
        known: u64,
    },
    /// It is malformed, or has an impossible value.
    #[error("not a valid {kind}: {cause}")]
    #[non_exhaustive]
    Damaged {
        /// What it should have been.
        kind: &'static str,
        /// What is wrong, and where.
        cause: String,
    },
}

impl FileProblem {
    /// Whether there is no such file.
    pub(crate) fn is_absence(&self) -> bool {
        matches!(self, Self::Io(error) if error.kind() == ErrorKind::NotFound)
    }
}

pub(crate) fn read<D: Document>(path: &Path) -> Result<D, FileError> {
    let read = read_text(path, D::KIND).and_then(|text| parse(&text));
    read.map_err(|problem| FileError { path: path.to_owned(), problem })
}

/// The text of a file, under the same limits. It is closed by the time that it is parsed.
pub(crate) fn read_text(path: &Path, kind: &'static str) -> Result<String, FileProblem> {
    text(&open(path, File::options().read(true))?, kind)
}

pub(crate) fn parse<D: Document>(text: &str) -> Result<D, FileProblem> {
    #[derive(Deserialize)]
    struct Version {
        format: u64,
    }
    let text = text.trim_start_matches('\u{feff}');
    if text.trim().is_empty() {
        return Err(FileProblem::Empty);
    }
    // The version comes first, since it decides what the rest must look like.
    match serde_json::from_str(text).ok().filter(|_| text.trim_start().starts_with('{')) {
        Some(Version { format }) if format == D::FORMAT => D::parse(text).map_err(damaged::<D>),
        Some(Version { format }) => Err(FileProblem::Format { found: format, known: D::FORMAT }),
        None => {
            serde_json::from_str::<IgnoredAny>(text).map_err(damaged::<D>)?;
            Err(FileProblem::Foreign { kind: D::KIND })
        }
    }
}

/// Finds out, changing nothing, whether [`rewrite`] would refuse this path.
pub(crate) fn check_writable<D: Document>(path: &Path) -> Result<(), FileError> {
    writing(path, || {
        let target = link_target(path);
        if let (_lock, Some(file)) = lock(&target)? {
            content_to_keep::<D>(&file)?;
        }
        temporary::create(&target, None)?;
        Ok(())
    })
}

/// Replaces the file with what `change` makes of its content, if it has any, and gives the new
/// content. Its owner, its permissions and a symbolic link to it are kept, and a file that is not
/// understood is left untouched.
pub(crate) fn rewrite<D: Document>(
    path: &Path,
    change: &dyn Fn(Option<D>) -> Result<Value, String>,
) -> Result<D, FileError> {
    let unfit = |cause| damaged::<D>(format_args!("in what was to be saved, {cause}"));
    writing(path, || {
        let target = link_target(path);
        loop {
            let (_lock, old) = lock(&target)?;
            let json = change(old.as_ref().map_or(Ok(None), content_to_keep)?).map_err(unfit)?;
            let text = laid_out(&json);
            check_size(text.len() as u64)?;
            // Text that cannot be read back, as that of a NaN cannot, would cost all else in the file.
            let content = D::parse(&text).map_err(unfit)?;
            temporary::sweep(&target);
            let mut new = temporary::create(&target, old.as_ref())?;
            new.as_file_mut().write_all(text.as_bytes())?;
            new.as_file().sync_all()?;
            let path_of_draft = new.path().to_owned();
            let renamed = match old {
                Some(old) => {
                    // On Windows it would be in the way.
                    drop(old);
                    temporary::replace(new, &target)
                }
                None => new.persist_noclobber(&target).map(drop).map_err(io::Error::from),
            };
            match renamed {
                // Another writer has created the file meanwhile: add to theirs.
                Err(error) if error.kind() == ErrorKind::AlreadyExists && target.exists() => {}
                // Another writer has swept the draft away, in the moment before it was locked.
                Err(error) if error.kind() == ErrorKind::NotFound && !path_of_draft.exists() => {}
                Err(error) => return Err(error.into()),
                Ok(()) => return Ok(content),
            }
        }
    })
}

fn damaged<D: Document>(cause: impl ToString) -> FileProblem {
    FileProblem::Damaged { kind: D::KIND, cause: printable(&cause.to_string()) }
}

fn check_size(bytes: u64) -> Result<(), FileProblem> {
    if bytes > MAX_FILE_BYTES { Err(FileProblem::TooLarge) } else { Ok(()) }
}

/// A child that was forked meanwhile would keep the files open, and so locked.
fn writing<T>(path: &Path, act: impl FnOnce() -> Result<T, FileProblem>) -> Result<T, FileError> {
    fork::postponed(act).map_err(|problem| FileError { path: path.to_owned(), problem })
}

/// Opens only a regular file: a pipe would block, and a device must never be renamed over.
fn open(path: &Path, options: &fs::OpenOptions) -> Result<File, FileProblem> {
    if path.to_string_lossy().ends_with(path::is_separator) || !fs::metadata(path)?.is_file() {
        return Err(FileProblem::NotAFile);
    }
    Ok(sharing::open(path, options)?)
}

fn text(file: &File, kind: &'static str) -> Result<String, FileProblem> {
    check_size(file.metadata()?.len())?;
    io::read_to_string(file.take(MAX_FILE_BYTES)).map_err(|error| match error.kind() {
        ErrorKind::InvalidData => FileProblem::Damaged { kind, cause: error.to_string() },
        _ => error.into(),
    })
}

/// An empty file, as `mktemp` makes, has nothing to lose.
fn content_to_keep<D: Document>(file: &File) -> Result<Option<D>, FileProblem> {
    match parse(&text(file, D::KIND)?) {
        Err(FileProblem::Empty) => Ok(None),
        content => content.map(Some),
    }
}

/// Waits for other writers, and gives the file now at `path`, if there is one.
fn lock(path: &Path) -> Result<(WriterLock, Option<File>), FileProblem> {
    sharing::lock(path, || match open(path, File::options().read(true).write(true)) {
        Err(problem) if problem.is_absence() => Ok(None),
        file => file.map(Some),
    })
}
