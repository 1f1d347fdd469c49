//! What there is of CUDA on this machine.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use crate::cuda::devices::Driver;
use crate::cuda::libraries::load_toolkit;
use crate::fork::{is_forked, note_start};
use crate::search::Toolkit;
use crate::turn::{self, Shared};
use crate::{Gpu, GpuError, Library, Search, self_test};

/// The oldest architecture that CUDA 13 compiles for.
const OLDEST_OF_13: i32 = 75;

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
    /// Where they were looked for, besides the system's library path.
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
        surveyed.iter().flat_map(|survey| &survey.gpus).for_each(|gpu| turn::release(gpu));
    }

    /// Whether this process has a GPU ready, so that a call need not wait for CUDA to start.
    pub fn are_started() -> bool {
        Shared::is_any_started() && !is_forked()
    }

    fn explore(&self, survey: &mut Survey) -> Result<(), GpuError> {
        let driver = Driver::load(&mut survey.libraries)?;
        let devices = driver.devices()?;
        if devices.is_empty() {
            return Err(GpuError::NoDevice { count: 0 });
        }
        let newest = survey.libraries[0].version[0];
        let folders = self.search.folders();
        survey.folders = folders.concat();
        let (toolkits, has_old_card) =
            (Toolkit::all(&folders), devices.iter().any(|it| it.architecture < OLDEST_OF_13));
        let mut load = |newest| load_toolkit(&toolkits, newest, &mut survey.warnings);
        let older = has_old_card.then(|| load(newest.min(12)).ok()).flatten();
        survey.libraries.extend(older.map_or_else(|| load(newest), Ok)?);

        let is_of_13 = survey.libraries[1..].iter().any(|library| library.version[0] >= 13);
        let gpu = |number: usize| {
            let (card, records) = (&devices[number], self.search.records.as_ref());
            let record = records.map(|folder| {
                self_test::record(folder, card, &survey.libraries, &self.search.warnings)
            });
            let gpu = Gpu::new(driver, (&devices, number), self.most_bytes, record)?;
            if is_of_13 && card.architecture < OLDEST_OF_13 {
                let cause = format!(
                    "CUDA 13 has dropped sm_{}; run `pip install nvidia-cublas-cu12 \
                     nvidia-cusolver-cu12 nvidia-cuda-nvrtc-cu12`",
                    card.architecture
                );
                gpu.shared.state().outcome =
                    Some(Err(GpuError::Unfit { library: "libnvrtc", cause }));
            }
            Ok(Arc::new(gpu))
        };
        survey.gpus = (0..devices.len()).map(gpu).collect::<Result<_, GpuError>>()?;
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
