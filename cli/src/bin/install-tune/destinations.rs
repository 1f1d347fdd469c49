//! The files that a run writes. One that fails costs neither the others nor the run's results.

use std::fs;
use std::path::{Path, PathBuf};

use tilework::internal::{Fingerprint, TuningFile};
use tilework::tuning::{self, FileError, FileProblem, Table, TunedGrain};
use tilework_cli::{Failure, note, warn};

const ELSEWHERE: &str =
    "--output FILE writes the tuning elsewhere, and TILEWORK_TUNING=FILE uses any tuning file";

#[derive(Default)]
pub struct Destinations {
    /// Those that have not failed, with their content. The library reads the last.
    files: Vec<(PathBuf, TuningFile)>,
    /// The names of the others.
    failed: Vec<String>,
}

impl Destinations {
    /// One file, which can be written.
    pub fn only(path: &Path) -> Result<Self, Failure> {
        TuningFile::check_writable(path).map_err(refusal)?;
        Ok(Self { files: vec![with_content(path)], failed: vec![] })
    }

    /// The file in this folder and the installed copy, if either can be written and neither has
    /// content that is not understood.
    pub fn usual() -> Result<Self, Failure> {
        let (mut usual, mut causes) = (Self::default(), Vec::new());
        let places = [
            (Ok(tilework::internal::TUNING_FILE_NAME.into()), "this folder"),
            (installed_file(), "the configuration folder"),
        ];
        for (path, place) in places {
            let cause = match path.map(|path| (TuningFile::check_writable(&path), path)) {
                Ok((Ok(()), path)) => {
                    usual.files.push(with_content(&path));
                    continue;
                }
                Ok((Err(error), _)) if is_of_content(&error) => return Err(refusal(error)),
                Ok((Err(error), _)) => format!("cannot write {error}"),
                Err(cause) => cause,
            };
            causes.push(cause);
            usual.failed.push(place.to_owned());
        }
        let Some((other, _)) = usual.files.first() else {
            return Err(Failure::data(causes.join("; ")).help(ELSEWHERE));
        };
        for cause in causes {
            warn(format_args!("{cause}; the tuning will go only to {}", other.display()));
        }
        Ok(usual)
    }

    /// Has `write` add to each file. Once all have failed, a new temporary file takes their place.
    pub fn save(&mut self, write: impl Fn(&Path) -> Result<TuningFile, FileError>) {
        for (path, _) in std::mem::take(&mut self.files) {
            match write(&path) {
                Ok(content) => self.files.push((path, content)),
                Err(error) => {
                    warn(format_args!("cannot write {error}"));
                    self.failed.push(path.display().to_string());
                }
            }
        }
        if self.files.is_empty() {
            self.files.extend(write_temporary(write));
        }
    }

    /// The content of the first file, unless all have failed.
    pub fn content(&self) -> Option<&TuningFile> {
        self.files.first().map(|(_, content)| content)
    }

    /// A machine's tables, as the library would find them.
    pub fn tables(&self, machine: &Fingerprint) -> Vec<Table> {
        self.files.last().map(|(_, content)| content.tables(machine)).unwrap_or_default()
    }

    /// Its grains, likewise.
    pub fn grains(&self, machine: &Fingerprint) -> Vec<TunedGrain> {
        self.files.last().map(|(_, content)| content.grains(machine)).unwrap_or_default()
    }

    /// The files that have not failed.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|(path, _)| path.as_path())
    }

    /// The files that have no kernel models for a machine that this version can read.
    pub fn without_models(&self, machine: &Fingerprint) -> impl Iterator<Item = &PathBuf> {
        let lacking = self.files.iter().filter(|(_, content)| content.platform(machine).is_none());
        lacking.map(|(path, _)| path)
    }

    /// Names the files that were written.
    pub fn announce(&self) {
        self.files.iter().for_each(|(path, _)| note(format_args!("wrote {}", path.display())));
    }

    /// A failure, unless every file was written.
    pub fn result(self) -> Result<(), Failure> {
        if self.failed.is_empty() {
            return Ok(());
        }
        let kept = self.files.first().map(|(path, _)| format!("; it is in {}", path.display()));
        let (failed, kept) = (self.failed.join(" or "), kept.unwrap_or_default());
        Err(Failure::data(format_args!("the tuning was not saved in {failed}{kept}"))
            .help(ELSEWHERE))
    }
}

fn with_content(path: &Path) -> (PathBuf, TuningFile) {
    (path.to_owned(), TuningFile::read(path).unwrap_or_default())
}

/// The user's file, in a folder that exists.
fn installed_file() -> Result<PathBuf, String> {
    let path = tuning::user_file()
        .ok_or("there is no configuration folder, since neither HOME nor XDG_CONFIG_HOME is set")?;
    let folder = path.parent().unwrap_or(&path);
    match fs::create_dir_all(folder) {
        Ok(()) => Ok(path),
        Err(error) => Err(format!("cannot create {}: {error}", folder.display())),
    }
}

/// The temporary folder is often on another disk. If it fails too, there is nothing new to report.
fn write_temporary(
    write: impl Fn(&Path) -> Result<TuningFile, FileError>,
) -> Option<(PathBuf, TuningFile)> {
    let file = tempfile::Builder::new().prefix("install-tuning-").suffix(".json").tempfile();
    let path = file.ok()?.into_temp_path();
    let content = write(&path).ok()?;
    Some((path.keep().ok()?, content))
}

fn is_of_content(error: &FileError) -> bool {
    !matches!(error.problem, FileProblem::Io(_) | FileProblem::NotAFile)
}

fn refusal(error: FileError) -> Failure {
    let help = if is_of_content(&error) {
        "it is left as it is: mend it, move it away, or name another file with --output"
    } else {
        "name a file that can be written with --output"
    };
    Failure::data(format_args!("cannot write {error}")).help(help)
}
