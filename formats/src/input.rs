//! Opening a file to read, and telling its format.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use tilework_dense::Cyclic;

use crate::lines::Lines;
use crate::memory::Wanted;
use crate::name::is_named;
use crate::{
    AnyMatrix, Bytes, Cause, Dimensions, Error, Layout, Note, Question, market, npy, number, table,
};

/// Every gzip stream begins with this byte, and no text does.
const GZIP_START: u8 = 0x1f;
const ZIP_START: &[u8] = b"PK\x03\x04";
/// How many bytes are searched for a Matrix Market banner.
const HEAD: u64 = 64 << 10;

/// A matrix, and what its reader should be told about how the file was understood.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Reading {
    /// The matrix, or the share of it that was asked for.
    pub matrix: AnyMatrix,
    /// The rows and columns of the whole.
    pub shape: (usize, usize),
    /// The parts of a table that are not in the matrix, and the choices made.
    pub notes: Vec<Note>,
    /// The names of all a table's rows, one a line, if it has any.
    pub row_names: String,
    /// The same for its columns.
    pub column_names: String,
    /// The real parts of the first of a table's several columns, in all rows whatever the share.
    pub first_column: Vec<f64>,
    /// Set if each row of a table, such as `4,1`, was read as several numbers and may be one. Only
    /// something outside the file can tell.
    pub may_be_one_column: Option<Question>,
    /// Set likewise if the first row, such as `2019,2020`, was read as numbers and may be a header.
    /// Only [`read_share`] leaves that to its caller.
    pub may_have_header: Option<Question>,
    /// Whether a table's cells are separated by semicolons, as where commas are decimal marks.
    pub has_semicolons: bool,
    /// `One` for a one-dimensional `.npy` array, which is read as a column.
    pub dimensions: Dimensions,
}

impl Reading {
    pub(crate) fn of(matrix: AnyMatrix, shape: (usize, usize)) -> Self {
        Self {
            matrix,
            shape,
            notes: Vec::new(),
            row_names: String::new(),
            column_names: String::new(),
            first_column: Vec::new(),
            may_be_one_column: None,
            may_have_header: None,
            has_semicolons: false,
            dimensions: Dimensions::Two,
        }
    }
}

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
    let is_number = |cell| number::parse(cell).is_some() || number::complex(cell).is_some();
    Ok(head.starts_with(npy::MAGIC)
        || market::is_banner(&text)
        || (!text.contains('\0') && cells.all(|cell| cell.is_empty() || is_number(cell))))
}

/// The shape of a file's matrix, from its start alone. A long table is taken to be square, unless its
/// length says that it has more rows.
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
    let (path, wanted) = (path.as_ref(), Wanted { share, limit: memory_limit });
    let whole_file = |cause| Error::new(path, None, cause);
    let Source { head, rest, failure, length } = Source::open(path).map_err(whole_file)?;
    if head.starts_with(ZIP_START) {
        return Err(whole_file(Cause::Archive));
    }
    // The name counts only where the content has no mark: a coordinate list that has lost its
    // banner must not pass for a table of three columns.
    let has_banner = String::from_utf8_lossy(&head).split(['\n', '\r']).any(market::is_banner);
    let is_npy = head.starts_with(npy::MAGIC) || (!has_banner && is_named(path, "npy"));
    let is_market = has_banner || is_named(path, "mtx");
    if (is_npy || is_market) && layout != Layout::default() {
        let format = if is_npy { ".npy" } else { "Matrix Market" };
        return Err(whole_file(Cause::NotATable { format }));
    }

    let source = Cursor::new(head).chain(rest);
    if is_npy {
        return npy::read(source, failure, length, wanted).map_err(whole_file);
    }
    let mut lines = Lines::new(source, failure);
    if is_market {
        let reading = market::read(&mut lines, wanted);
        return reading.map_err(|cause| Error::new(path, lines.number(), cause));
    }
    table::read(lines, length, layout, wanted)
        .map_err(|(line, cause)| Error::new(path, line, cause))
}

/// The bytes of a file, uncompressed, and as UTF-8 if a byte-order mark names their encoding.
struct Source {
    head: Vec<u8>,
    rest: Box<dyn BufRead>,
    /// What it means when `rest` fails.
    failure: fn(io::Error) -> Cause,
    /// Known for a plain file, but not for a pipe or for compressed data.
    length: Option<u64>,
}

impl Source {
    fn open(path: &Path) -> Result<Self, Cause> {
        let file = File::open(path).map_err(Cause::Read)?;
        let metadata = file.metadata().map_err(Cause::Read)?;
        let (mut file, head) = (BufReader::new(file), Vec::new());
        let mut source = if file.fill_buf().map_err(Cause::Read)?.first() == Some(&GZIP_START) {
            let rest = decoded(MultiGzDecoder::new(file));
            Self { head, rest, failure: Cause::Gzip, length: None }
        } else {
            let length = metadata.is_file().then_some(metadata.len());
            Self { head, rest: decoded(file), failure: Cause::Read, length }
        };
        source.rest.by_ref().take(HEAD).read_to_end(&mut source.head).map_err(source.failure)?;
        Ok(source)
    }
}

fn decoded(bytes: impl Read + 'static) -> Box<dyn BufRead> {
    Box::new(BufReader::new(DecodeReaderBytesBuilder::new().strip_bom(true).build(bytes)))
}
