//! Other readers' test files, kept outside the repository.

use std::path::Path;

use tilework_dense::c64;
use tilework_test_needs::needs;

use crate::LIMIT;

/// The line, or 0 for none, and the cause of each refusal.
const REFUSED: &[(&str, u64, &str)] = &[
    ("invalid_bad_banner.mtx", 1, "begins with `%%__BadBanner"),
    ("invalid_bad_symmetry.mtx", 1, "unknown symmetry `___`"),
    ("invalid_truncated_header_1.mtx", 2, "ends before its size line"),
    ("invalid_truncated_header_2.mtx", 1, "SYMMETRY"),
    ("invalid_bad_value.mtx", 3, "`not_a_double` is not a number"),
    ("invalid_indices_out_of_range_1.mtx", 5, "row `5000`"),
    ("invalid_indices_out_of_range_5.mtx", 5, "row `-1`"),
    ("wrong.mtx", 3, "row `0`"),
    ("invalid_matrix_coord_too_long.mtx", 7, "more entries than the 3"),
    ("invalid_truncated_line_1.mtx", 5, "`row column value`"),
    ("mangled_format.mtx", 1, "cannot be `array`"),
    ("full_noheader.mtx", 1, "banner"),
    ("matrix_coordinate_real_skew-symmetric.mtx", 6, "must be zero"),
    ("matrix_coordinate_complex_hermitian.mtx", 6, "must be real"),
    ("example_f64_big_endian_fortran.npy", 0, "3 dimensions"),
    ("structured.npy", 0, "type is structured"),
];

#[needs(shared)]
#[test]
fn every_listed_file_is_read_as_listed_or_refused_with_its_cause() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/matrices/format");
    let index = std::fs::read_to_string(folder.join("index.tsv")).unwrap();
    let mut seen = 0;
    for line in index.lines().skip(1) {
        let [file, valid, rows, cols, sum, norm, ..] = line.split('\t').collect::<Vec<_>>()[..]
        else {
            panic!("short line in the index: {line}");
        };
        seen += 1;
        let outcome = tilework_formats::read(folder.join(file), LIMIT);
        if let Some(&(_, line, cause)) = REFUSED.iter().find(|refused| refused.0 == file) {
            assert_ne!(valid, "yes", "{file}");
            let error = outcome.expect_err(file);
            assert!(
                error.line.unwrap_or(0) == line && error.to_string().contains(cause),
                "{error}"
            );
            continue;
        }
        assert_ne!(valid, "no", "{file}");
        let a = outcome.unwrap().into_complex();
        if valid == "either" {
            // A real matrix that is called Hermitian.
            assert_eq!(a, a.view().transposed().to_matrix(), "{file}");
            continue;
        }
        assert_eq!((a.rows(), a.cols()), (rows.parse().unwrap(), cols.parse().unwrap()), "{file}");
        let (sum, norm): (c64, f64) = (sum.parse().unwrap(), norm.parse().unwrap());
        let found_sum: c64 = a.as_slice().iter().sum();
        let found_norm = a.as_slice().iter().map(c64::norm_sqr).sum::<f64>().sqrt();
        assert!((found_sum - sum).norm() <= 1e-14 * norm, "{file}: sum {found_sum}");
        assert!((found_norm - norm).abs() <= 1e-14 * norm, "{file}: norm {found_norm}");
    }
    assert!(seen > REFUSED.len());
}
