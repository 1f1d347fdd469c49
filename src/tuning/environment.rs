//! What the settings mean for tuning.

use std::path::PathBuf;
use std::{fs, io};

use tilework_dense::fork;
use tilework_kernels_cpu::KernelChoice;
use tilework_kernels_gpu::Gpus;
use tilework_models::tuning::Conditions;
use tilework_runtime::{Machine, PolicyChoice};

use super::{Cards, Options, TuneError, Tuner, places};
use crate::Error;
use crate::settings::Settings;

/// A tuner for this machine and its GPUs, or for the platform of `options`.
///
/// For this machine, the cores, GPUs, policy and kernel set that `options` leaves open come from the
/// environment, so that what is tuned is what calls will run. Its tables then serve only under the
/// same variables.
pub fn tuner(mut options: Options) -> Result<Tuner, TuneError> {
    let machine = Machine::detect();
    if options.platform.is_some() {
        return Tuner::new(&options, &machine);
    }
    let settings = variables()?;
    let (set, usual) = (effect(&settings, &machine), effect(&Settings::default(), &machine));
    let mut imposed = Conditions::default();
    imposed.threads =
        set.threads.filter(|_| options.cores.is_none() && set.threads < usual.threads);
    imposed.policy = set.policy.filter(|name| {
        options.policy.is_none()
            && options.own_policy.is_none()
            && usual.policy.as_ref() != Some(name)
    });
    imposed.kernels = set
        .kernels
        .filter(|name| options.kernels.is_none() && usual.kernels.as_ref() != Some(name));
    options.cores = options.cores.or(imposed.threads);
    options.policy = options.policy.or(imposed.policy.clone());
    options.kernels = options.kernels.or(imposed.kernels.clone());

    let (cuda, named) =
        (Gpus::new(settings.cuda, settings.gpu_memory), options.gpus.clone().or(settings.gpus));
    let mut gpus = Vec::new();
    if named.as_ref().is_none_or(|numbers| !numbers.is_empty()) {
        let cards = cuda.working(named.as_deref(), &mut Vec::new())?;
        gpus.extend(
            cards.into_iter().filter_map(|(_, number)| cuda.survey().gpu(number).ok().cloned()),
        );
    }
    Ok(Tuner::with_gpus(&options, &machine, gpus)?.under(imposed))
}

/// The tuning files that the library looks in, in that order. They need not exist, but for the one
/// that `TILEWORK_TUNING` names.
pub fn files() -> Result<Vec<PathBuf>, Error> {
    Ok(check_file(variables()?)?.tuning.into_iter().chain(places::installed_files()).collect())
}

/// The threads, kernel set and policy that the environment gives this process.
pub(super) fn conditions(machine: &Machine) -> Conditions {
    // A bad variable is reported by the context that would use it.
    effect(&variables().unwrap_or_default(), machine)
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
    let is_variable = variables().is_ok_and(|set| set.tuning == settings.tuning);
    let name = if is_variable { "TILEWORK_TUNING" } else { "tuning file" };
    Err(Error::Setting { name, cause: format!("{}: {problem}", path.display()) })
}

fn variables() -> Result<Settings, Error> {
    Settings::default().or_environment(fork::variable)
}

fn effect(settings: &Settings, machine: &Machine) -> Conditions {
    let mut effect = Conditions::default();
    effect.threads = Some(settings.workers(machine));
    effect.kernels = Some(settings.kernels.unwrap_or_else(KernelChoice::best).name().to_owned());
    effect.policy =
        Some(settings.policy.as_ref().unwrap_or(&PolicyChoice::default()).name().to_owned());
    effect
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
