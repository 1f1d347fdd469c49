//! Reading and writing matrix files.

#[cfg(target_os = "linux")]
mod capped;
mod collection;
mod npy;
mod reading;
mod refusals;
mod shares;
mod tables;
mod writing;

use tilework_dense::Matrix;
use tilework_formats::{AnyMatrix, Bytes, Error, Layout, Reading};

const LIMIT: Bytes = Bytes(1 << 30);

fn read_named(name: &str, content: impl AsRef<[u8]>, layout: Layout) -> Result<Reading, Error> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, content).unwrap();
    tilework_formats::read_with(path, LIMIT, layout)
}

fn read_bytes(content: impl AsRef<[u8]>) -> Result<AnyMatrix, Error> {
    read_named("a.mtx", content, Layout::default()).map(|reading| reading.matrix)
}

/// A file from the rest of its banner and its lines, separated by ` / `.
fn market(lines: &str) -> String {
    format!("%%MatrixMarket matrix {}\n", lines.replace(" / ", "\n"))
}

fn read(lines: &str) -> Result<AnyMatrix, Error> {
    read_bytes(market(lines))
}

fn real<const COLS: usize>(rows: &[[f64; COLS]]) -> AnyMatrix {
    AnyMatrix::Real(Matrix::from_rows(rows))
}

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(order).collect()
}

fn gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, content.as_ref()).unwrap();
    encoder.finish().unwrap()
}
