//! Writing a file whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use tempfile::NamedTempFile;
use tilework_dense::{MatrixRef, Scalar};
use tilework_models::{draft, output};

use crate::name::{has_extension, is_named};
use crate::{Cause, Dimensions, Error, market, npy, table};

/// Writes `.npy`, `.csv` or `.tsv` if the name ends so, and otherwise a Matrix Market array; a
/// further `.gz` compresses it. [`read`](crate::read) gives the same bits back, so entries that
/// are not finite are refused.
///
/// An existing file is replaced in one step and keeps its owner and permissions; after an error it is as it
/// was. A link is followed, and a pipe or a device is written directly.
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
    let path = path.as_ref();
    let mut places = (0..a.cols()).flat_map(|j| (0..a.rows()).map(move |i| (i, j)));
    if let Some((i, j)) = places.find(|&place| !a[place].all_finite()) {
        return Err(Error::new(path, None, Cause::NotFinite { row: i + 1, col: j + 1 }));
    }
    let (format, rows, cols) = (Format::of(path, dimensions)?, a.rows(), a.cols());
    if matches!(format, Format::Table { .. }) && rows.min(cols) == 0 {
        return Err(Error::new(path, None, Cause::EmptyTable { rows, cols }));
    }
    let written = Destination::prepare(path)?.fill(|file| {
        if has_extension(path, "gz") {
            format.encode(GzEncoder::new(file, Compression::default()), a)?.finish().map(drop)
        } else {
            format.encode(file, a).map(drop)
        }
    });
    written.map_err(|error| Error::new(path, None, Cause::Write(error)))
}

/// Gives the error that [`write()`] would give for this name and folder, and changes nothing. It
/// lets a program fail before a long computation instead of after it.
pub fn check_writable(path: impl AsRef<Path>) -> Result<(), Error> {
    Format::of(path.as_ref(), Dimensions::Two)?;
    Destination::prepare(path.as_ref()).map(drop)
}

#[derive(Clone, Copy)]
enum Format {
    Market,
    Npy(Dimensions),
    Table { separator: u8 },
}

impl Format {
    fn of(path: &Path, dimensions: Dimensions) -> Result<Self, Error> {
        let other = ["npz", "mat", "xlsx", "xls", "ods", "zip"];
        if let Some(extension) = other.into_iter().find(|other| is_named(path, other)) {
            return Err(Error::new(path, None, Cause::OtherFormat { extension }));
        }
        let known = [
            ("npy", Self::Npy(dimensions)),
            ("csv", Self::Table { separator: b',' }),
            ("tsv", Self::Table { separator: b'\t' }),
        ];
        let named = known.into_iter().find(|(extension, _)| is_named(path, extension));
        Ok(named.map_or(Self::Market, |(_, format)| format))
    }

    fn encode<W: Write, T: Scalar<Real = f64>>(self, out: W, a: MatrixRef<'_, T>) -> io::Result<W> {
        let mut buffered = BufWriter::new(out);
        match self {
            Self::Market => market::write(&mut buffered, a)?,
            Self::Npy(dimensions) => npy::write(&mut buffered, a, dimensions)?,
            Self::Table { separator } => table::write(&mut buffered, a, separator)?,
        }
        Ok(buffered.into_inner()?)
    }
}

enum Destination {
    /// A pipe or a device, which must not be replaced.
    Stream(PathBuf),
    /// A draft beside its target. Dropping it removes it.
    Draft { draft: NamedTempFile, target: PathBuf },
}

impl Destination {
    fn prepare(path: &Path) -> Result<Self, Error> {
        Self::open(path).map_err(|error| Error::new(path, None, Cause::Write(error)))
    }

    fn open(path: &Path) -> io::Result<Self> {
        let old = match fs::metadata(path) {
            Ok(old) if old.is_dir() => return Err(ErrorKind::IsADirectory.into()),
            Ok(_) if output::is_stream(path) => return Ok(Self::Stream(path.to_owned())),
            // A rename would replace even a file that its owner has protected.
            Ok(_) => Some(File::options().append(true).open(path)?),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        let target = draft::link_target(path);
        target.file_name().ok_or(ErrorKind::NotFound)?;
        Ok(Self::Draft { draft: draft::create(&target, old.as_ref())?, target })
    }

    fn fill(self, content: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
        match self {
            Self::Stream(path) => content(&output::open(&path)?),
            Self::Draft { draft, target } => {
                draft::sweep(&target);
                content(draft.as_file())?;
                draft.as_file().sync_all()?;
                Ok(draft.persist(target).map(drop)?)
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
