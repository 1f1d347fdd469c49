//! Remembering whether a GPU computes right: for the process, and in a file for later ones.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::cuda::custom::SOURCE;
use crate::cuda::devices::Properties;
use crate::{Gpu, GpuError, Library};

const PASSED: &str = "passed\n";
const FAILED: &str = "failed: ";

/// Whether an outcome that is known is taken.
#[derive(Clone, Copy, PartialEq)]
pub enum Memory {
    /// It is.
    Trusted,
    /// The test runs again.
    Renewed,
}

/// The file in `folder` for this card, with these very libraries and these kernels of ours.
pub(crate) fn record(folder: &Path, card: &Properties, libraries: &[Library]) -> PathBuf {
    let mut hasher = DefaultHasher::new();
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
        known => known.or_else(|| read(gpu.record.as_ref()?)).filter(|_| memory == Memory::Trusted),
    };
    let outcome = match known {
        Some(outcome) => outcome,
        None => {
            let outcome = test(gpu.under_test().into());
            let text = match &outcome {
                Ok(()) => PASSED.to_owned(),
                Err(GpuError::Miscomputes { kernel }) => format!("{FAILED}{kernel}\n"),
                Err(_) => return outcome,
            };
            // Without the file, the next process only tests again.
            _ = gpu.record.as_ref().map(|file| write(file, &text));
            outcome
        }
    };
    gpu.shared.state().outcome = Some(outcome.clone());
    outcome
}

fn read(file: &Path) -> Option<Result<(), GpuError>> {
    let text = fs::read_to_string(file).ok()?;
    let kernel = || Some(text.strip_prefix(FAILED)?.strip_suffix('\n')?.to_owned());
    (text == PASSED)
        .then_some(Ok(()))
        .or_else(|| Some(Err(GpuError::Miscomputes { kernel: kernel()? })))
}

fn write(file: &Path, text: &str) -> std::io::Result<()> {
    file.parent().into_iter().try_for_each(fs::create_dir_all)?;
    fs::write(file, text)
}

/// The error of a self-test in which this kernel was wrong.
pub fn miscomputes(kernel: String) -> GpuError {
    GpuError::Miscomputes { kernel }
}
