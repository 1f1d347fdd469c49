//! `tilework eigh` and `tilework svd`.

use serde_json::Value;
use tilework::Matrix;
use tilework_formats::{AnyMatrix, Bytes};

use crate::{Sandbox, number};

#[track_caller]
fn assert_values(report: &Value, expected: &[f64]) {
    let found =
        Vec::from_iter(report["values"].as_array().unwrap().iter().map(|it| it.as_f64().unwrap()));
    assert!(
        found.len() == expected.len()
            && found.iter().zip(expected).all(|(x, y)| (x - y).abs() < 1e-14),
        "{found:?}"
    );
}

fn read(sandbox: &Sandbox, name: &str) -> Matrix<f64> {
    match tilework_formats::read(sandbox.path(name), Bytes(1 << 20)).unwrap() {
        AnyMatrix::Real(a) => a,
        AnyMatrix::Complex(_) => panic!("{name} is complex"),
    }
}

#[test]
fn eigh_gives_the_values_their_signs_and_any_vectors() {
    let sandbox = Sandbox::new();
    sandbox.market("a.mtx", "array real general / 3 3 / 1 / 2 / 0 / 2 / 1 / 0 / 0 / 0 / 0");
    let report = sandbox.json("eigh a.mtx");
    assert_values(&report, &[-1.0, 0.0, 3.0]);
    assert_eq!(["positive", "negative", "near_zero"].map(|field| number(&report, field)), [1.0; 3]);
    assert_values(&sandbox.json("eigh a.mtx --smallest 2"), &[-1.0, 0.0]);

    let report = sandbox.json("eigh a.mtx --largest 1 --values w.npy --vectors v.csv");
    assert!(number(&report, "residual") < 30.0 && report.get("positive").is_none());
    let (w, v) = (read(&sandbox, "w.npy"), read(&sandbox, "v.csv"));
    assert_values(&report, w.as_slice());
    assert!((w[(0, 0)] - 3.0).abs() < 1e-14 && (v[(0, 0)] * v[(1, 0)] - 0.5).abs() < 1e-14);

    sandbox.market("h.mtx", "array complex hermitian / 2 2 / 2 0 / 0 1 / 2 0");
    assert_values(&sandbox.json("eigh h.mtx --vectors v.mtx"), &[1.0, 3.0]);
}

#[test]
fn eigh_takes_one_triangle_and_subnormal_entries() {
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path("a.csv"), "1,3\n2,1\n").unwrap();
    assert_values(&sandbox.json("eigh a.csv --triangle lower --vectors v.csv"), &[-1.0, 3.0]);
    assert_values(&sandbox.json("eigh a.csv --triangle Upper"), &[-2.0, 4.0]);
    std::fs::write(sandbox.path("b.csv"), "3e-320,1e-320\n1e-320,2e-320\n").unwrap();
    for command in ["eigh b.csv --vectors v.csv", "svd b.csv --left v.csv"] {
        assert!(number(&sandbox.json(command), "residual") < 30.0);
    }
}

#[test]
fn svd_gives_the_values_the_rank_and_any_vectors() {
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path("a.csv"), "0,2\n3,0\n4,0\n").unwrap();
    let report = sandbox.json("svd a.csv --left u.csv --right v.csv");
    assert_values(&report, &[5.0, 2.0]);
    assert_eq!(["rank", "norm", "condition"].map(|field| number(&report, field)), [2.0, 5.0, 2.5]);
    let (u, v) = (read(&sandbox, "u.csv"), read(&sandbox, "v.csv"));
    assert!((u[(2, 0)] * v[(0, 0)] - 0.8).abs() < 1e-14 && (u.rows(), u.cols()) == (3, 2));

    tilework_formats::write(sandbox.path("long.npy"), Matrix::<f64>::identity(40).view()).unwrap();
    assert!(sandbox.text("svd long.npy").contains("… 30 more"));
    assert_values(&sandbox.json("svd long.npy"), &[1.0; 40]);
}

#[test]
fn what_cannot_be_done_is_refused_before_anything_is_written() {
    let sandbox = Sandbox::new();
    sandbox.market("a.mtx", "array real general / 2 2 / 1 / 2 / 3 / 1");
    sandbox.market("tall.mtx", "array real general / 2 1 / 1 / 2");
    sandbox.market("one.mtx", "array real general / 1 1 / 4");
    std::fs::write(sandbox.path("notes.csv"), "my own words").unwrap();
    for (arguments, code, message) in [
        ("eigh a.mtx --values w.csv", 1, "not symmetric: entry (2, 1) is 2.0"),
        ("eigh tall.mtx --values w.csv", 1, "not square"),
        ("eigh one.mtx --largest 2 --values w.csv", 1, "has 1 eigenvalues"),
        ("eigh one.mtx --largest 1 --smallest 1", 2, "--smallest"),
        ("eigh one.mtx --values w.csv --vectors one.mtx", 2, "invalid --vectors"),
        ("svd a.mtx --values w.csv --left ./w.csv", 2, "invalid --left"),
        ("svd a.mtx --values w.csv --right notes.csv", 2, "invalid --right"),
        ("svd a.mtx --values w.csv --left missing/u.csv", 1, "missing/u.csv"),
    ] {
        sandbox.fails(arguments, code, message);
        assert!(!sandbox.path("w.csv").exists(), "{arguments}");
    }
}
