//! What there is of CUDA on this machine.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use crate::cuda::libraries::{self, Driver};
use crate::fork::{is_forked, note_start};
use crate::{Gpu, GpuError, Library, Search, search};

/// The GPUs of one context. Nothing is loaded or started until they are surveyed.
#[derive(Debug)]
pub struct Gpus {
    search: Search,
    most_bytes: Option<usize>,
    survey: OnceLock<Survey>,
}

/// What was looked for and what was found.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Survey {
    /// The libraries that were loaded.
    pub libraries: Vec<Library>,
    /// Where they were looked for, once the system's loader had not found them all.
    pub folders: Vec<PathBuf>,
    /// The devices, by number. There are none if there is a problem.
    pub gpus: Vec<Arc<Gpu>>,
    /// What may make results on them less accurate.
    pub warnings: Vec<String>,
    /// Why no GPU can be used.
    pub problem: Option<GpuError>,
}

impl Gpus {
    /// Each GPU will take at most `most_bytes` for tiles and workspaces.
    pub fn new(search: Search, most_bytes: Option<usize>) -> Self {
        Self { search, most_bytes, survey: OnceLock::new() }
    }

    /// Loads the libraries and lists the devices, the first time.
    pub fn survey(&self) -> &Survey {
        static FORKED: Survey = Survey {
            libraries: vec![],
            folders: vec![],
            gpus: vec![],
            warnings: vec![],
            problem: Some(GpuError::Forked),
        };
        note_start();
        if is_forked() {
            return &FORKED;
        }
        self.survey.get_or_init(|| {
            let mut survey = Survey { warnings: self.search.warnings.clone(), ..Survey::default() };
            survey.problem = self.explore(&mut survey).err();
            survey
        })
    }

    /// Gives back all that the GPUs hold, once their flows have ended.
    pub fn release(&self) {
        let surveyed = self.survey.get().filter(|_| !is_forked());
        surveyed.iter().flat_map(|survey| &survey.gpus).for_each(|gpu| gpu.release());
    }

    fn explore(&self, survey: &mut Survey) -> Result<(), GpuError> {
        let driver = Driver::load(&mut survey.libraries)?;
        let devices = driver.devices()?;
        if devices.is_empty() {
            return Err(GpuError::NoDevice { count: 0 });
        }
        let newest = survey.libraries[0].version[0];
        if !libraries::are_on_the_path() {
            survey.folders = self.search.folders();
            search::files(&survey.folders, newest).iter().for_each(|file| libraries::preload(file));
        }
        libraries::load_toolkit(newest, &mut survey.libraries)?;
        let gpu = |number| Gpu::new(driver, &devices, number, self.most_bytes).map(Arc::new);
        survey.gpus = (0..devices.len()).map(gpu).collect::<Result<_, _>>()?;
        Ok(())
    }
}

impl Survey {
    /// The GPU of this number.
    pub fn gpu(&self, number: usize) -> Result<&Arc<Gpu>, GpuError> {
        match &self.problem {
            None | Some(GpuError::NoDevice { .. }) => {
                self.gpus.get(number).ok_or(GpuError::NoDevice { count: self.gpus.len() })
            }
            Some(problem) => Err(problem.clone()),
        }
    }
}
