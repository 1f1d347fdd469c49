//! Opening a file to read, and telling its format.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use tilework_dense::Cyclic;

use crate::lines::Lines;
use crate::share::Share;
use crate::{AnyMatrix, Bytes, Cause, Error, Layout, Reading, market, name, npy, number, table};

/// Every gzip stream begins with this byte, and no text does.
const GZIP_START: u8 = 0x1f;
const ZIP_START: &[u8] = b"PK\x03\x04";
/// How many bytes are searched for a Matrix Market banner.
const HEAD: u64 = 64 << 10;

/// Reads a Matrix Market file, a `.npy` file or a table, plain or gzipped, in one pass: `path`
/// may be a pipe. The content tells the format. [`read_with`] also says what was skipped.
///
/// The result is dense, has both triangles, and holds only finite numbers. A matrix that takes
/// more than `memory_limit` is refused before it is allocated. A table declares no size: it is
/// refused by its file's length or on reaching the limit, and is held twice for a moment,
/// besides [`Reading::first_column`].
pub fn read(path: impl AsRef<Path>, memory_limit: Bytes) -> Result<AnyMatrix, Error> {
    read_with(path, memory_limit, Layout::default()).map(|reading| reading.matrix)
}

/// [`read`], given what is known of a table's layout.
pub fn read_with(
    path: impl AsRef<Path>,
    memory_limit: Bytes,
    layout: Layout,
) -> Result<Reading, Error> {
    let reading = read_share(&path, memory_limit, layout, [Cyclic::ALL; 2])?;
    match &reading.may_have_header {
        Some(question) => Err(question.error(path.as_ref())),
        None => Ok(reading),
    }
}

/// Whether a file begins as a Matrix Market file, a `.npy` file or a table of numbers alone. A
/// table with any text in it has more to lose than a matrix.
pub fn holds_only_a_matrix(path: &Path) -> io::Result<bool> {
    let Source { head, .. } = Source::open(path).map_err(io::Error::other)?;
    let text = String::from_utf8_lossy(&head);
    let mut cells = text.split([',', ';', '\t', ' ', '\n', '\r']);
    if head.len() as u64 == HEAD {
        // It may be cut short.
        cells.next_back();
    }
    Ok(head.starts_with(npy::MAGIC)
        || market::is_banner(&text)
        || (!text.contains('\0')
            && cells.all(|cell| cell.is_empty() || number::any(cell).is_some())))
}

/// The shape of a file's matrix, from its start alone. A long table is taken to be square, unless
/// its length says that it has more rows.
pub fn probable_shape(path: impl AsRef<Path>, layout: Layout) -> Result<(usize, usize), Error> {
    match read_with(path, Bytes(0), layout) {
        Ok(reading) => Ok(reading.shape),
        Err(error) => match error.cause {
            Cause::TooLarge { rows: 1, cols, .. } => Ok((cols, cols)),
            Cause::TooLarge { rows, cols, .. } => Ok((rows, cols)),
            Cause::LongTable { rows, cols, .. } => Ok((rows.max(cols), cols)),
            _ => Err(error),
        },
    }
}

/// [`read_with`], keeping only a share of the rows and of the columns. The limit is on that. A sum
/// of repeated entries is checked only where it is kept.
pub fn read_share(
    path: impl AsRef<Path>,
    memory_limit: Bytes,
    layout: Layout,
    share: [Cyclic; 2],
) -> Result<Reading, Error> {
    let (path, [rows, cols]) = (path.as_ref(), share);
    let share = Share { rows, cols, memory_limit };
    read_file(path, layout, share).map_err(|error| error.in_file(path))
}

fn read_file(path: &Path, layout: Layout, share: Share) -> Result<Reading, Error> {
    let Source { head, rest, length } = Source::open(path)?;
    if head.starts_with(ZIP_START) {
        return Err(Cause::Archive.into());
    }
    // The name counts only where the content has no mark: a coordinate list that has lost its
    // banner must not pass for a table of three columns.
    let has_banner = String::from_utf8_lossy(&head).split(['\n', '\r']).any(market::is_banner);
    let is_npy = head.starts_with(npy::MAGIC) || (!has_banner && name::format(path) == "npy");
    let is_market = has_banner || name::format(path) == "mtx";
    if (is_npy || is_market) && layout != Layout::default() {
        let format = if is_npy { ".npy" } else { "Matrix Market" };
        return Err(Cause::NotATable { format }.into());
    }

    let bytes = Cursor::new(head).chain(rest);
    if is_npy {
        return Ok(npy::read(bytes, length, share)?);
    }
    let mut lines = Lines::new(bytes);
    if is_market {
        return market::read(&mut lines, share).map_err(|cause| lines.fault(cause));
    }
    table::read(lines, length, layout, share)
}

/// The bytes of a file, uncompressed, and as UTF-8 if a byte-order mark names their encoding.
struct Source {
    head: Vec<u8>,
    rest: Box<dyn Read>,
    /// Known for a plain file, but not for a pipe or for compressed data.
    length: Option<u64>,
}

impl Source {
    fn open(path: &Path) -> Result<Self, Cause> {
        let mut file = BufReader::new(File::open(path).map_err(Cause::Read)?);
        let metadata = file.get_ref().metadata()?;
        let is_gzipped = file.fill_buf()?.first() == Some(&GZIP_START);
        let plain: Box<dyn Read> =
            if is_gzipped { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
        let mut rest = Box::new(DecodeReaderBytesBuilder::new().strip_bom(true).build(plain));
        let mut head = Vec::new();
        rest.by_ref().take(HEAD).read_to_end(&mut head)?;
        Ok(Self {
            head,
            rest,
            length: (metadata.is_file() && !is_gzipped).then_some(metadata.len()),
        })
    }
}
