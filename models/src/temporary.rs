//! The temporary file that becomes the new one. Its writer holds it, until the process ends at the
//! latest, so a draft that no one holds was left by a writer that was killed.

use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::sharing;

const PREFIX: &str = ".tilework-draft-";

/// Where a chain of symbolic links ends, whether or not a file is there yet. In a cycle it stops
/// on a link, which then fails to open.
pub fn link_target(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    for _ in 0..40 {
        let Ok(next) = fs::read_link(&path) else { break };
        path.pop();
        path.push(next);
    }
    path
}

/// An empty file beside `target`, that those who could use `old` can use.
pub fn create(target: &Path, old: Option<&File>) -> io::Result<NamedTempFile> {
    // `create_new` gives it the permissions of any new file, not a temporary's private ones.
    let create = |path: &Path| File::create_new(path);
    let draft = tempfile::Builder::new().prefix(PREFIX).make_in(folder(target), create)?;
    sharing::hold(draft.as_file());
    if let Some(old) = old {
        inherit(draft.as_file(), &old.metadata()?)?;
    }
    Ok(draft)
}

/// Puts a draft in the place of `target`, in one step. The caller must have closed the old file.
pub fn replace(mut draft: NamedTempFile, target: &Path) -> io::Result<()> {
    sharing::rename(draft.path(), target)?;
    draft.disable_cleanup(true);
    Ok(())
}

/// Removes the abandoned drafts beside `target`, as far as it may.
pub fn sweep(target: &Path) {
    let entries = fs::read_dir(folder(target)).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX)) {
        // Opening a pipe would block.
        if entry.file_type().is_ok_and(|kind| kind.is_file()) {
            sharing::remove_unless_held(&entry.path());
        }
    }
}

pub(crate) fn folder(target: &Path) -> &Path {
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
