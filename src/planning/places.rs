//! Where tuning files are: named by a setting, or installed by the XDG conventions. Their
//! variables hold on every system, and only Windows has other defaults.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use tilework_dense::fork;

use crate::Error;
use crate::settings::Settings;

/// The name of a tuning file, in any folder.
pub const FILE_NAME: &str = "install-tuning.json";

/// The user's own tuning file, which may not exist yet, or nothing if the user has no home.
pub fn user_file() -> Option<PathBuf> {
    let named =
        fork::variable("XDG_CONFIG_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    Some(file_in(&named.or_else(usual_folder)?))
}

/// The tuning files that the library looks in, in that order. They need not exist, but for the one
/// that `TILEWORK_TUNING` names.
pub fn tuning_files() -> Result<Vec<PathBuf>, Error> {
    Ok(search_path(&check_file(Settings::from_environment()?)?))
}

/// Refuses a tuning file that is not there, which is a mistake in the setting. One that is there
/// but damaged only gives way to the next.
pub(crate) fn check_file(settings: Settings) -> Result<Settings, Error> {
    let Some(path) = &settings.tuning else { return Ok(settings) };
    let problem = match fs::metadata(path) {
        Ok(found) if !found.is_dir() => return Ok(settings),
        Ok(_) => io::ErrorKind::IsADirectory.into(),
        Err(error) => error,
    };
    let is_variable = Settings::from_environment().is_ok_and(|set| set.tuning == settings.tuning);
    let name = if is_variable { "TILEWORK_TUNING" } else { "tuning file" };
    Err(Error::Setting { name, cause: format!("{}: {problem}", path.display()) })
}

/// The file of the settings, then the installed ones.
pub(super) fn search_path(settings: &Settings) -> Vec<PathBuf> {
    settings.tuning.clone().into_iter().chain(installed_files()).collect()
}

/// The user's file, then the system's.
pub fn installed_files() -> Vec<PathBuf> {
    let named = fork::variable("XDG_CONFIG_DIRS").filter(|list| !list.is_empty());
    // Windows has no default: this path is not absolute there, and any user may add to `ProgramData`.
    let list = named.unwrap_or_else(|| "/etc/xdg".into());
    let system = env::split_paths(&list).filter(|path| path.is_absolute());
    user_file().into_iter().chain(system.map(|folder| file_in(&folder))).collect()
}

/// `home_dir` may load libraries, so it cannot postpone forks while it reads the variable.
#[cfg(not(windows))]
fn usual_folder() -> Option<PathBuf> {
    let named = fork::variable("HOME").filter(|home| !home.is_empty());
    Some(named.map(PathBuf::from).or_else(env::home_dir)?.join(".config"))
}

#[cfg(windows)]
fn usual_folder() -> Option<PathBuf> {
    use etcetera::BaseStrategy;
    Some(etcetera::choose_base_strategy().ok()?.config_dir())
}

fn file_in(configuration: &Path) -> PathBuf {
    configuration.join("tilework").join(FILE_NAME)
}

#[cfg(test)]
mod tests {
    use crate::{Context, Error};

    #[test]
    fn a_builders_tuning_file_must_exist() {
        let folder = tempfile::tempdir().unwrap();
        for path in [folder.path().join("typo.json"), folder.path().to_owned()] {
            let error = Context::builder().tuning(&path).build().unwrap_err();
            assert!(matches!(error, Error::Setting { name: "tuning file", .. }), "{error}");
            assert!(error.to_string().contains(path.to_str().unwrap()), "{error}");
        }
    }
}
