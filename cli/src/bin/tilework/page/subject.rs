//! The machine that a page is about, and its tuning.

use std::path::{Path, PathBuf};

use tilework::internal::{Fingerprint, Machine, TUNING_FILE_NAME, TuningFile, tuning_files};
use tilework::tuning::{Table, TunedGrain};
use tilework::{Context, ContextBuilder, PlatformModel};
use tilework_cli::{Failure, findings};

pub struct Subject {
    pub machine: Fingerprint,
    /// Whether it is this machine, so that a run can be made.
    pub is_here: bool,
    file: Option<PathBuf>,
    pub tables: Vec<Table>,
    /// Those of the library's own that have been set against their defaults.
    pub grains: Vec<TunedGrain>,
    pub platform: Option<PlatformModel>,
}

impl Subject {
    /// The machine of the `given` platform; without one this machine, or else the tuning's first.
    pub fn find(tuning: Option<&Path>, given: Option<PlatformModel>) -> Result<Self, Failure> {
        let (machine, is_here) = (Machine::detect(), given.is_none());
        let here = Fingerprint::new(machine.cpu(), machine.cores());
        let wanted = given.as_ref().map_or(here, |platform| platform.fingerprint.clone());
        let usual = tuning_files()?.into_iter().chain([TUNING_FILE_NAME.into()]);
        let usual = usual.filter(|path| path.exists());
        let mut first = None;
        for path in tuning.map_or_else(|| usual.collect(), |path| vec![path.to_owned()]) {
            let file = TuningFile::read(&path)?;
            let subject = |machine: &Fingerprint| {
                let mut tables = file.tables(machine);
                tables.retain(|table| {
                    !table.points.is_empty() || findings::cases(table).next().is_some()
                });
                let mut grains = file.grains(machine);
                grains.retain(|grain| grain.finding.is_some());
                let platform = given.clone().or_else(|| file.platform(machine));
                let is_here = is_here && *machine == wanted;
                Self {
                    machine: machine.clone(),
                    is_here,
                    file: Some(path.clone()),
                    tables,
                    grains,
                    platform,
                }
            };
            if file.machines().any(|machine| *machine == wanted) {
                return Ok(subject(&wanted));
            }
            first = first.or(file.machines().next().filter(|_| is_here).map(subject));
        }
        let untuned = Self {
            machine: wanted,
            is_here,
            file: None,
            tables: vec![],
            grains: vec![],
            platform: given,
        };
        Ok(first.unwrap_or(untuned))
    }

    pub fn builder(&self) -> ContextBuilder {
        self.file.iter().fold(Context::builder(), |builder, file| builder.tuning(file))
    }
}
