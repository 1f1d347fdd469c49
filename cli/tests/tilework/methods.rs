//! The methods of `tilework solve`: which is taken, and when its answer is doubted.

use serde_json::Value;
use tilework::{Matrix, Scalar, c64};
use tilework_formats::{AnyMatrix, Bytes, write};
use tilework_testing::{RESIDUAL_BOUND, positive_definite, random};

use crate::{Sandbox, number};

fn system<T: Scalar<Real = f64>>(a: &Matrix<T>, b: Option<&Matrix<T>>) -> Sandbox {
    let sandbox = Sandbox::new();
    write(sandbox.path("a.npy"), a.view()).unwrap();
    b.inspect(|b| write(sandbox.path("b.npy"), b.view()).unwrap());
    sandbox
}

/// Solves for `b.npy`, checks X, and gives the report and the remarks.
#[track_caller]
fn finds(sandbox: &Sandbox, method: &str, expected: &[f64]) -> (Value, String) {
    let outcome =
        sandbox.json_and_remarks(&format!("solve a.npy b.npy --method {method} -o x.npy"));
    let x = tilework_formats::read(sandbox.path("x.npy"), Bytes(1 << 20)).unwrap();
    let AnyMatrix::Real(x) = x else { panic!("a real system has a real solution") };
    assert_eq!(x.as_slice().len(), expected.len());
    let is_near = |(x, y): (&f64, &f64)| (x - y).abs() <= 1e-13 * y.abs().max(1.0);
    assert!(x.as_slice().iter().zip(expected).all(is_near), "{x:?}");
    outcome
}

fn column(entries: &[f64]) -> Matrix<f64> {
    Matrix::from_fn(entries.len(), 1, |i, _| entries[i])
}

fn chooses<T: Scalar<Real = f64>>() {
    let mut indefinite = positive_definite::<T>(50, 1);
    indefinite[(40, 40)] = -T::one();
    let cases = [
        (positive_definite::<T>(50, 1), "cholesky", "and positive definite"),
        (indefinite, "ldl", "minor of order 41 "),
        (random(50, 50, 1), "lu", ", but "),
        (random(50, 20, 1), "qr", "not square"),
        (random(20, 50, 1), "qr", "not square"),
    ];
    for (a, method, reason) in cases {
        let sandbox = system(&a, Some(&random(a.rows(), 3, 2))).with("TILEWORK_NB", "16");
        let report = sandbox.json("solve a.npy b.npy");
        assert!(
            report["method"] == method && report["reason"].to_string().contains(reason),
            "{report}"
        );
        assert!(number(&report, "residual") < RESIDUAL_BOUND && number(&report, "rcond") > 1e-6);
        let has =
            ["log_abs_det", "rank", "backward_error"].map(|field| report.get(field).is_some());
        assert_eq!(has, [method != "qr", method == "qr", a.rows() <= a.cols()], "{report}");
    }
}

#[test]
fn auto_chooses_by_the_matrix_and_says_why() {
    chooses::<f64>();
    chooses::<c64>();
}

#[test]
fn every_method_gives_the_same_solution_and_determinant() {
    let sandbox =
        system(&Matrix::from_rows(&[[4.0, 2.0], [2.0, 5.0]]), Some(&column(&[0.0, -10.0])));
    for method in ["cholesky", "ldl", "lu", "qr"] {
        let (report, remarks) = finds(&sandbox, method, &[1.25, -2.5]);
        assert!(report["method"] == method && report.get("reason").is_none() && remarks.is_empty());
        assert!((number(&report, "log_abs_det") - 16f64.ln()).abs() < 1e-14, "{report}");
    }
}

#[test]
fn an_overflow_in_cholesky_falls_back_to_ldl() {
    let a = Matrix::from_rows(&[[1e-300, 1e200], [1e200, 1.0]]);
    let (report, _) = finds(&system(&a, Some(&column(&[2e200, 1e200]))), "auto", &[1.0, 2.0]);
    assert_eq!(report["method"], "ldl");
}

#[test]
fn a_saddle_point_system_has_its_inertia_reported() {
    let a = Matrix::from_rows(&[[2.0, 0.0, 1.0], [0.0, 2.0, 1.0], [1.0, 1.0, 0.0]]);
    let (report, _) =
        finds(&system(&a, Some(&column(&[0.0, 0.0, 2.0]))), "auto", &[1.0, 1.0, -2.0]);
    let inertia =
        ["positive_eigenvalues", "negative_eigenvalues"].map(|field| number(&report, field));
    assert!(report["method"] == "ldl" && inertia == [2.0, 1.0], "{report}");
    let text = system(&a, None).text("solve a.npy");
    assert!(text.contains("\npositive_eigenvalues 2\n"), "{text}");
}

#[test]
fn a_complex_symmetric_matrix_is_solved_by_ldl_and_has_no_inertia() {
    let a = random::<c64>(40, 40, 1);
    let a = Matrix::from_fn(40, 40, |i, j| a[(i.max(j), i.min(j))]);
    let report = system(&a, Some(&random(40, 2, 2))).json("solve a.npy b.npy");
    assert!(report["method"] == "ldl" && report.get("positive_eigenvalues").is_none(), "{report}");
    assert_eq!(report["reason"], "the matrix is complex symmetric");
    assert!(number(&report, "residual") < RESIDUAL_BOUND, "{report}");
}

#[test]
fn a_singular_matrix_is_refused_by_lu_and_solved_by_qr() {
    let a = Matrix::from_rows(&[[2.0, 4.0, 1.0], [1.0, 2.0, 3.0], [4.0, 8.0, 5.0]]);
    let sandbox = system(&a, Some(&column(&[11.0, 8.0, 25.0])));
    for method in ["auto", "lu"] {
        let message = "a.npy: the matrix is singular: pivot 2 is zero\nhelp: --method qr";
        sandbox.fails(&format!("solve a.npy b.npy --method {method}"), 1, message);
    }
    let (report, remarks) = finds(&sandbox, "qr", &[1.0, 2.0, 1.0]);
    assert!(report["rank"] == 2 && report.get("log_abs_det").is_none(), "{report}");
    assert!(remarks.starts_with("warning: the matrix has rank 2, not 3"), "{remarks}");
}

#[test]
fn a_nearly_singular_matrix_draws_a_warning() {
    let sandbox = system(&Matrix::from_rows(&[[1.0, 1.0], [1.0, 1.0 + f64::EPSILON]]), None);
    for method in ["cholesky", "lu"] {
        let (report, remarks) = sandbox.json_and_remarks(&format!("solve a.npy --method {method}"));
        assert!((number(&report, "rcond") / 5.55e-17 - 1.0).abs() < 0.5, "{report}");
        assert!(remarks.starts_with("warning: rcond is"), "{remarks}");
    }
}

#[test]
fn growth_in_lu_is_repaired_or_left_to_qr() {
    let growing = |n| {
        let entry = |i, j| {
            if i == j || j == n - 1 {
                1.0
            } else if i > j {
                -1.0
            } else {
                0.0
            }
        };
        Matrix::from_fn(n, n, entry)
    };
    let (report, remarks) =
        system(&growing(13), Some(&random(13, 1, 1))).json_and_remarks("solve a.npy b.npy");
    assert!(
        report["method"] == "lu"
            && number(&report, "residual") < RESIDUAL_BOUND
            && remarks.is_empty()
    );
    for (n, method) in [(70, "auto"), (200, "lu"), (1100, "auto")] {
        let command = format!("solve a.npy --method {method}");
        let (report, remarks) = system(&growing(n), None).json_and_remarks(&command);
        assert!(
            report["method"] == "qr" && report["reason"].to_string().contains("pivot growth"),
            "{report}"
        );
        assert!(
            number(&report, "forward_error") < 1e-12 && remarks.is_empty(),
            "{report} {remarks}"
        );
        assert!(
            (number(&report, "log_abs_det") - (n - 1) as f64 * 2f64.ln()).abs() < 1e-9,
            "{report}"
        );
    }
}

#[test]
fn a_pivot_of_rounding_error_is_refused() {
    let counting = Matrix::from_fn(3, 3, |i, j| (3 * i + j + 1) as f64);
    let repeated = Matrix::from_rows(&[[0.7, 0.7], [0.7, 0.7 * (1.0 + 2.0 * f64::EPSILON)]]);
    for (a, method) in
        [(&counting, "auto"), (&counting, "lu"), (&repeated, "auto"), (&repeated, "cholesky")]
    {
        let message = "cannot be told from its rounding error\nhelp: --method qr";
        system(a, None).fails(&format!("solve a.npy --method {method}"), 1, message);
    }
}

#[test]
fn a_heavy_row_drowns_no_other() {
    let a = Matrix::from_rows(&[[1.0, 1e20], [1.0, 1.0]]);
    let (report, _) = finds(&system(&a, Some(&column(&[1e20, 2.0]))), "auto", &[1.0, 1.0]);
    assert_eq!(report["refined"], true);
    let a = Matrix::from_rows(&[[1.0, 1e20, 1e20], [1.0, 1.0, 0.0], [1.0, 0.0, 1.0]]);
    for method in ["auto", "qr"] {
        finds(&system(&a, Some(&column(&[5e20, 3.0, 4.0]))), method, &[1.0, 2.0, 3.0]);
    }
}

#[test]
fn a_fit_gives_its_rank_and_residual_whatever_the_units() {
    for unit in [1.0, 2f64.powi(-70)] {
        let a = Matrix::from_fn(4, 2, |i, j| if j == 0 { 1.0 } else { unit * i as f64 });
        let sandbox = system(&a, Some(&column(&[3.0, 3.0, 5.0, 9.0])));
        let (report, remarks) = finds(&sandbox, "auto", &[2.0, 2.0 / unit]);
        assert!(report["rank"] == 2 && remarks.is_empty(), "{report} {remarks}");
        assert!((number(&report, "residual_norm") - 2.0).abs() < 1e-14, "{report}");
        sandbox.fails("solve a.npy b.npy --method lu", 1, "it is 4 × 2\nhelp: --method qr");
    }
}

#[test]
fn a_wide_system_has_its_shortest_solution() {
    let sandbox = system(&Matrix::from_rows(&[[3.0, 4.0]]), Some(&column(&[25.0])));
    assert_eq!(finds(&sandbox, "auto", &[3.0, 4.0]).1, "");
    assert!(sandbox.json("solve a.npy").get("forward_error").is_none());
}

#[test]
fn empty_matrices_have_rank_zero() {
    for (rows, cols) in [(0, 0), (0, 3), (3, 0)] {
        let report =
            system(&Matrix::<f64>::zeros(rows, cols), None).json("solve a.npy --method qr");
        assert!(report["rank"] == 0 && number(&report, "residual") == 0.0, "{report}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_solution_too_large_for_memory_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.market("a.mtx", "coordinate real general / 1 2000000 0");
    sandbox.fails("solve a.mtx a.mtx", 1, "a.mtx: least squares needs");
    sandbox.market("a.mtx", "coordinate real general / 10000000000000 0 0");
    sandbox.fails("solve a.mtx", 1, "memory");
}
