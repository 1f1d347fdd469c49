//! `tilework solve`.

use std::fs;

use serde_json::json;
use tilework::{Matrix, Scalar, c64};
use tilework_formats::{AnyMatrix, Bytes, write};
use tilework_testing::{backward_error, min_index, positive_definite, product, random};

use crate::{Sandbox, number};

const SMALL: &str = "array real symmetric / 2 2 / 4 / 2 / 5";

fn solution(sandbox: &Sandbox, name: &str) -> AnyMatrix {
    tilework_formats::read(sandbox.path(name), Bytes(1 << 20)).unwrap()
}

fn solves_mixed<A: Scalar<Real = f64>, B: Scalar<Real = f64>>() {
    let sandbox = Sandbox::new().with("TILEWORK_NB", "16");
    let (a, b) = (positive_definite::<A>(50, 1), random::<B>(50, 3, 2));
    write(sandbox.path("a.mtx.gz"), a.view()).unwrap();
    write(sandbox.path("b.mtx"), b.view()).unwrap();
    let report = sandbox.json("solve a.mtx.gz b.mtx --output x.mtx");
    let fields = ["method", "rows", "cols", "nb"].map(|field| report[field].clone());
    assert_eq!(fields, [json!("cholesky"), json!(50), json!(50), json!(16)]);

    let x = solution(&sandbox, "x.mtx");
    assert_eq!(x.shape(), (50, 3));
    assert_eq!(matches!(x, AnyMatrix::Complex(_)), A::IS_COMPLEX || B::IS_COMPLEX);
    let a = Matrix::<c64>::from_fn(50, 50, |i, j| a[(i, j)].cast());
    let b = Matrix::<c64>::from_fn(50, 3, |i, j| b[(i, j)].cast());
    let error = backward_error(a.view(), x.into_complex().view(), b.view());
    let reported = number(&report, "backward_error");
    assert!(error < 1e-15 && (0.5..2.0).contains(&(reported / error)), "{error} {report}");
    assert!((number(&report, "residual") / reported / 2f64.powi(53) - 1.0).abs() < 1e-12);
}

#[test]
fn real_and_complex_matrices_take_real_and_complex_right_hand_sides() {
    solves_mixed::<f64, f64>();
    solves_mixed::<f64, c64>();
    solves_mixed::<c64, f64>();
    solves_mixed::<c64, c64>();
}

#[test]
fn without_b_the_solution_is_ones() {
    let sandbox = Sandbox::new();
    sandbox.market("a.mtx", SMALL);
    let report = sandbox.json("solve a.mtx --output x.mtx.gz");
    assert_eq!(solution(&sandbox, "x.mtx.gz"), AnyMatrix::Real(Matrix::from_rows(&[[1.0], [1.0]])));
    assert!((number(&report, "log_abs_det") - 16f64.ln()).abs() < 1e-15);
    assert_eq!(number(&report, "forward_error"), 0.0);
}

#[test]
fn without_an_output_file_the_solution_or_its_start_is_shown() {
    let sandbox = Sandbox::new();
    sandbox.market("a.mtx", SMALL);
    sandbox.market("b.mtx", "array real general / 2 1 / 0 / -10");
    assert!(sandbox.text("solve a.mtx b.mtx").ends_with("2 × 1:\n  1.25\n  -2.5\n"));

    write(sandbox.path("a.mtx"), min_index::<f64>(100).view()).unwrap();
    let text = sandbox.text("solve a.mtx a.mtx");
    assert!(text.contains("100 × 100, begins (--output") && text.lines().count() < 40, "{text}");
}

#[test]
fn empty_systems_have_empty_solutions() {
    let sandbox = Sandbox::new();
    sandbox.market("empty.mtx", "array real general / 0 0");
    assert_eq!(number(&sandbox.json("solve empty.mtx"), "log_abs_det"), 0.0);
    sandbox.market("a.mtx", SMALL);
    sandbox.market("b.mtx", "array real general / 2 0");
    sandbox.text("solve a.mtx b.mtx --output x.mtx");
    assert_eq!(solution(&sandbox, "x.mtx").shape(), (2, 0));
}

#[test]
fn an_unsuitable_matrix_is_explained_and_the_old_output_stays() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("x.mtx"), "7.0\n").unwrap();
    for (lines, message) in [
        ("array real general / 2 1 / 1 / 2", "a.mtx: the matrix is not square: it is 2 × 1"),
        (
            "array real general / 2 2 / 4 / 1 / 1.000001 / 3",
            "not symmetric: entry (2, 1) is 1.0, but entry (1, 2) is 1.000001",
        ),
        ("coordinate real general / 2 2 3 / 1 1 4 / 2 1 1 / 2 2 3", "entry (1, 2) is 0.0"),
        // The fault is tiny beside the largest entry, but not beside its own row and column.
        ("coordinate real general / 3 3 4 / 1 1 1e30 / 2 2 1 / 3 3 1 / 3 2 0.5", "entry (3, 2)"),
        (
            "array complex symmetric / 2 2 / 4 0 / 1 1 / 3 0",
            "not Hermitian: entry (2, 1) is 1.0+1.0i",
        ),
        ("array complex general / 1 1 / 4 -1", "entry (1, 1) is 4.0-1.0i, but it must be real"),
        ("array real symmetric / 2 2 / 1 / 2 / 1", "minor of order 2"),
        ("array real symmetric / 2 2 / 1e-300 / 1e200 / 1", "a.mtx: the matrix is not positive"),
        ("array real general / 1 1 / 0", "minor of order 1"),
        ("array real symmetric / 2 2 / 4 / nan / 3", "a.mtx, line 4: the entry in row 2, column 1"),
        ("array real symmetric / 2 2 / 1.5e308 / 1e308 / 1.5e308", "the sum of row 1"),
        ("coordinate real symmetric / 10000000 10000000 0", "a.mtx, line 2: a 10000000 × 10000000"),
    ] {
        sandbox.market("a.mtx", lines);
        sandbox.fails("solve a.mtx --method cholesky --output x.mtx --json", 1, message);
    }
    assert_eq!(fs::read_to_string(sandbox.path("x.mtx")).unwrap(), "7.0\n");
    assert_eq!(fs::read_dir(sandbox.path(".")).unwrap().count(), 2);
}

#[test]
fn an_unsuitable_right_hand_side_is_explained() {
    let sandbox = Sandbox::new();
    sandbox.market("a.mtx", "array real general / 1 1 / 1e-300");
    for (lines, message) in [
        ("array real general / 2 1 / 1 / 2", "a.mtx is 1 × 1, and b.mtx is 2 × 1"),
        ("array real general / 1 1 / inf", "b.mtx, line 3"),
        ("array real general / 1 1 / 1e300", "a.mtx: the solution overflows in row 1"),
        ("coordinate real general / 1 100000000000000 0", "b.mtx, line 2"),
    ] {
        sandbox.market("b.mtx", lines);
        sandbox.fails("solve a.mtx b.mtx", 1, message);
    }
}

#[test]
fn an_impossible_output_is_refused_before_the_input_is_read() {
    Sandbox::new().fails(
        "solve missing.mtx --output absent/x.mtx",
        1,
        "absent/x.mtx: cannot write",
    );
}

#[test]
fn asymmetry_from_rounding_is_accepted() {
    let sandbox = Sandbox::new();
    let (s, d) = (random::<f64>(60, 60, 3), positive_definite::<f64>(60, 4));
    let a = product(product(s.view().transposed(), d.view()).view(), s.view());
    assert_ne!(a, a.view().transposed().to_matrix());
    write(sandbox.path("a.mtx"), a.view()).unwrap();
    assert!(number(&sandbox.json("solve a.mtx"), "backward_error") < 1e-15);
}

#[test]
fn a_solution_lost_to_underflow_draws_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.market("a.mtx", "array real general / 1 1 / 1e300");
    sandbox.market("b.mtx", "array real general / 1 1 / 1e-21");
    let outcome = sandbox.run("solve a.mtx b.mtx");
    assert_eq!(outcome.code, Some(0));
    assert!(outcome.err.starts_with("warning: the scaled residual"), "{}", outcome.err);
}

#[test]
fn the_failing_minor_counts_across_tiles() {
    let sandbox = Sandbox::new().with("TILEWORK_NB", "64");
    let mut a = min_index::<f64>(300);
    a[(200, 200)] -= 2.0;
    a[(280, 280)] -= 2.0;
    write(sandbox.path("a.mtx"), a.view()).unwrap();
    sandbox.fails("solve a.mtx --method cholesky", 1, "minor of order 201 ");
}
