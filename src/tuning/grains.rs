//! Grains by name: looking them up, and tuning them.

use std::fs;
use std::path::PathBuf;

use tilework_autotune::tune_grain;
use tilework_grains::Grain;
use tilework_linalg::OwnGrain;
use tilework_models::tuning::{Fingerprint, TuningFile};
use tilework_runtime::Machine;

use super::{TuneError, TunedGrain, user_file};
use crate::{Context, Error};

/// The grain of this name in the shared context; see [`Context::grain`].
pub fn grain(name: &str) -> Result<Grain, Error> {
    Ok(Context::shared()?.grain(name))
}

/// Tunes a workload in the shared context; see [`Context::tune`].
pub fn tune<R>(name: &str, workload: impl FnMut(&Grain) -> R) -> Result<TunedGrain, TuneError> {
    Context::shared()?.tune(name, workload)
}

impl Context {
    /// What runs a recursion, a chain or a graph of tasks on this context's workers, at the
    /// granularity that has been tuned under this name, or else at the default.
    pub fn grain(&self, name: &str) -> Grain {
        let cores = self.runtime().workers();
        let tuned = self.tuned.latest(name).or_else(|| self.tables().grain(name, cores));
        Grain::new(self.runtime(), tuned.map(|tuned| tuned.granularity.clone()).unwrap_or_default())
    }

    /// Finds the best granularity for what `workload` does with its grain, and stores it under `name`:
    /// in the context's tuning file if it has one, and otherwise in the user's.
    ///
    /// The workload runs some tens of times for a recursion and some hundreds for a chain, and should
    /// take at least a millisecond. Only its calls of [`Grain::recurse`] and [`Grain::run`] are timed,
    /// unless it calls [`Grain::coarsen`]. Its result is not looked at: it must panic if it fails.
    ///
    /// # Errors
    /// If the name is empty, has a control character or starts with `tilework.`, the file cannot be
    /// written, or the workload does not use the grain or has a chain that fails.
    pub fn tune<R>(
        &self,
        name: &str,
        mut workload: impl FnMut(&Grain) -> R,
    ) -> Result<TunedGrain, TuneError> {
        if name.is_empty() || name.contains(char::is_control) || name.starts_with(OwnGrain::PREFIX)
        {
            let cause = format!(
                "it must not be empty, have a control character or start with `{}`",
                OwnGrain::PREFIX
            );
            return Err(TuneError::Option { option: "name", cause });
        }
        let path = self.settings().tuning.clone().map_or_else(own_file, Ok)?;
        TuningFile::check_writable(&path)?;
        let (untuned, machine) = (Grain::untuned(self.runtime()), Machine::detect());
        let tuned = tune_grain(name, &untuned, self.runtime().workers(), |grain| {
            std::hint::black_box(workload(grain));
            Ok(())
        })?;
        self.tuned.add(tuned.clone());
        let machine = Fingerprint::new(machine.cpu(), machine.cores());
        TuningFile::save_grains(&path, &machine, std::slice::from_ref(&tuned))?;
        Ok(tuned)
    }
}

/// The user's file, in a folder that exists.
fn own_file() -> Result<PathBuf, TuneError> {
    let refusal = |cause| TuneError::Option { option: "tuning file", cause };
    let missing =
        || refusal("there is no configuration folder: set HOME or TILEWORK_TUNING".into());
    let path = user_file().ok_or_else(missing)?;
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder)
        .map_err(|error| refusal(format!("cannot create {}: {error}", folder.display())))?;
    Ok(path)
}
