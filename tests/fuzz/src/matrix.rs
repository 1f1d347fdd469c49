//! Matrix Market, `.npy` and tables.

use std::io::Write;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use tilework_dense::{Cyclic, Matrix};
use tilework_formats::{
    AnyMatrix, Bytes, Layout, Reading, probable_shape, read, read_share, write,
};

use crate::{assert_one_line, file, path};

/// Small, so that short files reach it and what is read is quick to compare.
const LIMIT: Bytes = Bytes(4 << 10);
const WHOLE: [Cyclic; 2] = [Cyclic::ALL; 2];
const LAYOUTS: [&str; 7] = [
    "header",
    "no-header,no-row-names",
    "row-names",
    "header,row-names",
    "decimal-comma",
    "decimal-point,no-header",
    "skip=1",
];

/// The content's length picks among the options, so that an input is a file and nothing more.
pub fn check(name: &str, content: &[u8]) {
    let (source, pick) = (file(name, content), content.len());
    if name.ends_with(".csv") {
        checked(&source, LAYOUTS[pick % LAYOUTS.len()].parse().unwrap(), WHOLE);
    }
    if let Err(error) = probable_shape(&source, Layout::default()) {
        assert_one_line(error);
    }
    let share = [Cyclic::new(2, 2, pick % 2), Cyclic::new(1, 3, pick % 3)];
    let [whole, part] = [WHOLE, share].map(|share| checked(&source, Layout::default(), share));
    // A gzipped file has no length to compare its header with.
    if pick.is_multiple_of(5) && !content.starts_with(&[0x1f]) {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::none());
        encoder.write_all(content).unwrap();
        let gzipped = file(&format!("{name}.gz"), &encoder.finish().unwrap());
        assert_eq!(checked(&gzipped, Layout::default(), WHOLE), whole, "gzip changes the reading");
    }
    let Some(Reading { matrix, shape: (rows, cols), .. }) = whole else { return };
    assert_reads_back(&matrix, ["b.mtx", "b.npy", "b.csv", "b.tsv"][pick % 4]);

    let all = matrix.into_complex();
    let own = Matrix::from_fn(share[0].count(rows), share[1].count(cols), |i, j| {
        all[(share[0].global(i), share[1].global(j))]
    });
    assert_eq!(part.expect("a share of a good file is refused").matrix.into_complex(), own);
}

fn checked(source: &Path, layout: Layout, share: [Cyclic; 2]) -> Option<Reading> {
    let reading = read_share(source, LIMIT, layout, share).map_err(assert_one_line).ok()?;
    let (parts, (rows, cols)) = (bits(&reading.matrix), reading.shape);
    assert_eq!(reading.matrix.shape(), (share[0].count(rows), share[1].count(cols)));
    assert!(size_of_val(&parts[..]) as u64 <= LIMIT.0, "the matrix is past the limit");
    assert!(parts.iter().all(|&part| f64::from_bits(part).is_finite()), "an entry is not finite");
    reading.notes.iter().for_each(assert_one_line);
    Some(reading)
}

fn assert_reads_back(matrix: &AnyMatrix, name: &str) {
    let (rows, cols) = matrix.shape();
    // No table is empty.
    let copy = path(if rows.min(cols) == 0 && name.ends_with("sv") { "b.mtx" } else { name });
    match matrix {
        AnyMatrix::Real(a) => write(&copy, a.view()).unwrap(),
        AnyMatrix::Complex(a) => write(&copy, a.view()).unwrap(),
    }
    let back = read(&copy, LIMIT).unwrap();
    assert_eq!((back.shape(), bits(&back)), (matrix.shape(), bits(matrix)), "through {name}");
}

fn bits(matrix: &AnyMatrix) -> Vec<u64> {
    match matrix {
        AnyMatrix::Real(a) => a.as_slice().iter().map(|x| x.to_bits()).collect(),
        AnyMatrix::Complex(a) => {
            a.as_slice().iter().flat_map(|z| [z.re.to_bits(), z.im.to_bits()]).collect()
        }
    }
}
