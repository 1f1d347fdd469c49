//! Remembering whether a GPU computes right: for the process, and in a file for later ones if it does.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::cuda::custom::SOURCE;
use crate::cuda::devices::Properties;
use crate::{Gpu, GpuError, Library};

const PASSED: &[u8] = b"passed\n";

/// Whether an outcome that is known is taken.
#[derive(Clone, Copy, PartialEq)]
pub enum Memory {
    /// It is.
    Trusted,
    /// The test runs again.
    Renewed,
}

/// The file in `folder` for this card, with these very libraries and these kernels of ours. The
/// `warnings` name the variables that change its arithmetic.
pub(crate) fn record(
    folder: &Path,
    card: &Properties,
    libraries: &[Library],
    warnings: &[String],
) -> PathBuf {
    let mut hasher = DefaultHasher::new();
    warnings.hash(&mut hasher);
    (env!("CARGO_PKG_VERSION"), SOURCE, card.uuid, &card.name, card.architecture).hash(&mut hasher);
    for Library { version, path, .. } in libraries {
        let file = path.as_ref().and_then(|path| fs::metadata(path).ok());
        (version, file.map(|file| (file.len(), file.modified().ok()))).hash(&mut hasher);
    }
    folder.join(format!("{:016x}", hasher.finish()))
}

/// Makes sure that a GPU computes right. `test` is given it for that alone, and fails with
/// [`GpuError::Miscomputes`] if it does not. Any other failure is not remembered.
pub fn verify(
    gpu: &Gpu,
    memory: Memory,
    test: impl FnOnce(Arc<Gpu>) -> Result<(), GpuError>,
) -> Result<(), GpuError> {
    let known = gpu.shared.state().outcome.clone();
    let known = match known {
        Some(Err(unfit @ GpuError::Unfit { .. })) => return Err(unfit),
        known => known.or_else(|| has_passed(gpu).then_some(Ok(()))),
    };
    let outcome = match known.filter(|_| memory == Memory::Trusted) {
        Some(outcome) => outcome,
        None => {
            let outcome = test(gpu.under_test().into());
            // Without the file, the next process only tests again.
            _ = match &outcome {
                Ok(()) => gpu.record.as_deref().map(note_pass),
                Err(GpuError::Miscomputes { .. }) => gpu.record.as_ref().map(fs::remove_file),
                Err(_) => return outcome,
            };
            outcome
        }
    };
    gpu.shared.state().outcome = Some(outcome.clone());
    outcome
}

fn has_passed(gpu: &Gpu) -> bool {
    gpu.record.as_ref().is_some_and(|file| fs::read(file).is_ok_and(|text| text == PASSED))
}

fn note_pass(file: &Path) -> std::io::Result<()> {
    file.parent().into_iter().try_for_each(fs::create_dir_all)?;
    fs::write(file, PASSED)
}

/// The error of a self-test in which this kernel was wrong.
pub fn miscomputes(kernel: String) -> GpuError {
    GpuError::Miscomputes { kernel }
}
