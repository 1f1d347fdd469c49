//! What a file's name says of its format.

use std::path::Path;

pub(crate) fn is_gzipped(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
}

/// The extension before any `.gz`, in lower case.
pub(crate) fn format(path: &Path) -> String {
    let name = if is_gzipped(path) { &path.with_extension("") } else { path };
    name.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}
