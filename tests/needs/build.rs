//! Notes what this machine lacks, and has cargo look again when the shared matrices come or go.

#[path = "src/machine.rs"]
mod machine;

use std::path::{Path, PathBuf};
use std::{fs, io};

fn main() -> io::Result<()> {
    let out = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets it"));
    let watched = match Path::new(machine::MATRICES) {
        matrices if matrices.is_dir() => matrices.to_owned(),
        absent => folder_with_link(&out.join("watched"), absent)?,
    };
    println!("cargo::rerun-if-changed={}", watched.display());
    fs::write(out.join("unmet"), machine::unmet())
}

/// Cargo takes an absent path to have changed at every run, but passes over a broken link.
fn folder_with_link(folder: &Path, target: &Path) -> io::Result<PathBuf> {
    _ = fs::remove_dir_all(folder);
    fs::create_dir(folder)?;
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(target, folder.join("link"))?;
        fs::File::open(folder)?.set_modified(std::time::UNIX_EPOCH)?;
    }
    #[cfg(not(unix))]
    let _ = target;
    Ok(folder.to_owned())
}
