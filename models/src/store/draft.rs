//! The temporary file that becomes the new one. Its writer holds a lock on it, which ends with the
//! process, so a draft that can be locked was left by a writer that was killed.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;

const PREFIX: &str = ".tilework-draft-";

/// A file with this text, on disk beside `target`, that those who could use `old` can use.
pub(super) fn write(target: &Path, text: &str, old: Option<&File>) -> io::Result<NamedTempFile> {
    // `create_new` gives it the permissions of any new file, not a temporary's private ones.
    let create = |path: &Path| File::create_new(path);
    let mut draft = tempfile::Builder::new().prefix(PREFIX).make_in(folder(target), create)?;
    // Where there are no locks, no other writer can take it for abandoned either.
    _ = draft.as_file().lock();
    if let Some(old) = old {
        inherit(draft.as_file(), &old.metadata()?)?;
    }
    draft.as_file_mut().write_all(text.as_bytes())?;
    draft.as_file().sync_all()?;
    Ok(draft)
}

/// Removes the abandoned drafts beside `target`, as far as it may.
pub(super) fn sweep(target: &Path) {
    let entries = fs::read_dir(folder(target)).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX)) {
        let draft = super::open(&entry.path(), File::options().read(true));
        if draft.is_ok_and(|draft| draft.try_lock_shared().is_ok()) {
            _ = fs::remove_file(entry.path());
        }
    }
}

fn folder(target: &Path) -> &Path {
    target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn inherit(draft: &File, old: &Metadata) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        // A member of the group may keep the group; only root may keep another owner.
        _ = fchown(draft, None, Some(old.gid()));
        _ = fchown(draft, Some(old.uid()), None);
    }
    draft.set_permissions(old.permissions())
}
