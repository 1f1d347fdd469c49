//! Where tuning files are installed, by the XDG conventions.

use std::env;
use std::path::{Path, PathBuf};

use tilework_dense::fork;

/// The name of a tuning file, in any folder.
pub const FILE_NAME: &str = "install-tuning.json";

/// The user's own tuning file, which may not exist yet, or nothing if the user has no home.
pub fn user_file() -> Option<PathBuf> {
    let named =
        fork::variable("XDG_CONFIG_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let folder = named.or_else(|| Some(home()?.join(".config")))?;
    Some(file_in(&folder))
}

/// The user's file, then the system's.
pub(crate) fn installed_files() -> Vec<PathBuf> {
    let named = fork::variable("XDG_CONFIG_DIRS").filter(|list| !list.is_empty());
    let list = named.unwrap_or_else(|| "/etc/xdg".into());
    let system = env::split_paths(&list).filter(|path| path.is_absolute());
    user_file().into_iter().chain(system.map(|folder| file_in(&folder))).collect()
}

/// `home_dir` may load libraries, so it cannot postpone forks while it reads the variable.
fn home() -> Option<PathBuf> {
    let named = fork::variable("HOME").filter(|home| cfg!(unix) && !home.is_empty());
    named.map(PathBuf::from).or_else(env::home_dir)
}

fn file_in(configuration: &Path) -> PathBuf {
    configuration.join("tilework").join(FILE_NAME)
}
