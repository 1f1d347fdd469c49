//! NIST's certified least-squares problems.

use std::path::Path;

use tilework::Matrix;
use tilework_formats::{AnyMatrix, Bytes};
use tilework_test_needs::needs;

/// The correct digits of the worst entry: NIST's log relative error, or absolute one beside zero.
fn digits(found: &Matrix<f64>, certified: &Matrix<f64>) -> f64 {
    let errors = found.as_slice().iter().zip(certified.as_slice());
    let errors =
        errors.map(|(x, &truth)| (x - truth).abs() / if truth == 0.0 { 1.0 } else { truth.abs() });
    -errors.fold(1e-15, f64::max).log10()
}

#[needs(shared)]
#[test]
fn correct_digits_are_within_one_of_lapack() {
    let folder = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../shared/matrices/strd"));
    let index = std::fs::read_to_string(folder.join("index.tsv")).unwrap();
    let mut failures = Vec::new();
    for fields in index.lines().skip(1).map(|line| line.split('\t').collect::<Vec<_>>()) {
        let [a, b, x, errors] = ["A", "b", "x", "se"].map(|part| {
            match tilework_formats::read(
                folder.join(format!("{}_{part}.mtx", fields[0])),
                Bytes(1 << 20),
            ) {
                Ok(AnyMatrix::Real(matrix)) => matrix,
                other => panic!("{other:?}"),
            }
        });
        let lapack = fields[3..5].iter().map(|field| field.parse().unwrap()).fold(0.0, f64::max);
        for kernels in crate::kernel_sets() {
            let context = tilework::Context::builder().kernels(kernels).build().unwrap();
            let fit = context.least_squares(&a, &b).unwrap();
            let (ours, of_errors) =
                (digits(fit.solution(), &x), digits(&fit.standard_errors().unwrap(), &errors));
            let line = format!(
                "{}, {kernels}: {ours:.1} digits, LAPACK {lapack}; standard errors {of_errors:.1}",
                fields[0]
            );
            println!("{line}");
            if ours < lapack - 1.0 || of_errors < 7.0 {
                failures.push(line);
            }
        }
    }
    assert!(index.lines().count() > 1 && failures.is_empty(), "{failures:#?}");
}
