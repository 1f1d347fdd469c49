//! Writing a file whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use tempfile::NamedTempFile;
use tilework_dense::{MatrixRef, Scalar};
use tilework_models::{output, temporary};

use crate::{Cause, Dimensions, Error, market, name, npy, table};

/// Writes `.npy`, `.csv` or `.tsv` if the name ends so, and otherwise a Matrix Market array; a
/// further `.gz` compresses it. [`read`](crate::read) gives the same bits back, so entries that
/// are not finite are refused.
///
/// An existing file is replaced in one step and keeps its owner and permissions; after an error
/// it is as it was. A link is followed, and a pipe or a device is written directly.
pub fn write<T: Scalar<Real = f64>>(
    path: impl AsRef<Path>,
    a: MatrixRef<'_, T>,
) -> Result<(), Error> {
    write_with(path, a, Dimensions::Two)
}

/// [`write()`], given the form that a single column takes in a `.npy` file.
pub fn write_with<T: Scalar<Real = f64>>(
    path: impl AsRef<Path>,
    a: MatrixRef<'_, T>,
    dimensions: Dimensions,
) -> Result<(), Error> {
    let (path, rows, cols) = (path.as_ref(), a.rows(), a.cols());
    let mut places = (0..cols).flat_map(|j| (0..rows).map(move |i| (i, j)));
    if let Some((i, j)) = places.find(|&place| !a[place].all_finite()) {
        return Err(Error::from(Cause::NotFinite { row: i + 1, col: j + 1 }).in_file(path));
    }
    let format = name::format(path);
    if matches!(format.as_str(), "csv" | "tsv") && rows.min(cols) == 0 {
        return Err(Error::from(Cause::EmptyTable { rows, cols }).in_file(path));
    }
    let encode = |out: &mut dyn Write| {
        let mut out = BufWriter::new(out);
        match format.as_str() {
            "npy" => npy::write(&mut out, a, dimensions)?,
            "csv" => table::write(&mut out, a, ",")?,
            "tsv" => table::write(&mut out, a, "\t")?,
            _ => market::write(&mut out, a)?,
        }
        out.flush()
    };
    let written = Destination::prepare(path)?.fill(|mut file| {
        if !name::is_gzipped(path) {
            return encode(&mut file);
        }
        let mut gzip = GzEncoder::new(file, Compression::default());
        encode(&mut gzip)?;
        gzip.try_finish()
    });
    written.map_err(|error| Error::from(Cause::Write(error)).in_file(path))
}

/// Gives the error that [`write()`] would give for this name and folder, and changes nothing. It
/// lets a program fail before a long computation instead of after it.
pub fn check_writable(path: impl AsRef<Path>) -> Result<(), Error> {
    Destination::prepare(path.as_ref()).map(drop)
}

enum Destination {
    /// A pipe or a device, which must not be replaced.
    Stream(PathBuf),
    /// A draft beside its target. Dropping it removes it.
    Draft { draft: NamedTempFile, target: PathBuf },
}

impl Destination {
    fn prepare(path: &Path) -> Result<Self, Error> {
        let extension = name::format(path);
        if ["npz", "mat", "xlsx", "xls", "ods", "zip"].contains(&extension.as_str()) {
            return Err(Error::from(Cause::OtherFormat { extension }).in_file(path));
        }
        Self::open(path).map_err(|error| Error::from(Cause::Write(error)).in_file(path))
    }

    fn open(path: &Path) -> io::Result<Self> {
        let old = match fs::metadata(path) {
            Ok(old) if old.is_dir() => return Err(ErrorKind::IsADirectory.into()),
            _ if output::is_windows_device(path) => return Ok(Self::Stream(path.to_owned())),
            Ok(_) if output::is_stream(path) => return Ok(Self::Stream(path.to_owned())),
            // A rename would replace even a file that its owner has protected.
            Ok(_) => Some(File::options().append(true).open(path)?),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        let target = temporary::link_target(path);
        target.file_name().ok_or(ErrorKind::NotFound)?;
        Ok(Self::Draft { draft: temporary::create(&target, old.as_ref())?, target })
    }

    fn fill(self, content: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
        match self {
            Self::Stream(path) => content(&output::open(&path)?),
            Self::Draft { draft, target } => {
                temporary::sweep(&target);
                content(draft.as_file())?;
                draft.as_file().sync_all()?;
                temporary::replace(draft, &target)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_that_fails_half_way_leaves_the_old_file_and_no_draft() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("x.mtx");
        fs::write(&path, "old").unwrap();
        let outcome = Destination::prepare(&path).unwrap().fill(|mut file| {
            file.write_all(b"half")?;
            Err(ErrorKind::StorageFull.into())
        });
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::StorageFull);
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
