//! `tilework-mpi`, as its users run it.

use std::path::Path;

use serde_json::{Value, json};
use tilework::{Element, Matrix, c64};
use tilework_formats::Bytes;
use tilework_testing::{RESIDUAL_BOUND, difference, positive_definite, random};

use crate::{mpirun, text};

struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> impl AsRef<Path> {
        self.0.path().join(name)
    }

    fn write<T: Element<Real = f64>>(&self, name: &str, a: &Matrix<T>) {
        tilework_formats::write(self.path(name), a.view()).unwrap();
    }

    fn run(&self, ranks: usize, arguments: &str) -> (Option<i32>, [String; 2]) {
        let mut command = mpirun(ranks);
        command
            .arg(env!("CARGO_BIN_EXE_tilework-mpi"))
            .args(arguments.split(' '))
            .current_dir(&self.0);
        match self.0.path().join("tuning.json") {
            tuning if tuning.exists() => command.env("TILEWORK_TUNING", tuning),
            _ => command.env("TILEWORK_NB", "16"),
        };
        let output = command.output().unwrap();
        (output.status.code(), text(&output))
    }

    #[track_caller]
    fn json(&self, ranks: usize, arguments: &str) -> Value {
        let (code, [out, err]) = self.run(ranks, &format!("{arguments} --json"));
        assert_eq!(code, Some(0), "{arguments}: {err}");
        let report: Value = serde_json::from_str(&out).unwrap();
        assert!(report["residual"].as_f64().unwrap() < RESIDUAL_BOUND, "{report}");
        report
    }

    #[track_caller]
    fn fails(&self, arguments: &str, expected: i32, message: &str) {
        let (code, [out, err]) = self.run(4, arguments);
        assert_eq!(
            (code, out.as_str(), err.matches(message).count()),
            (Some(expected), "", 1),
            "{err}"
        );
    }
}

#[test]
fn solve_agrees_with_one_process_for_each_method_and_format() {
    let folder = Folder::new();
    for (ranks, name, a, method) in [
        (4, "a.mtx", positive_definite::<c64>(70, 1), "cholesky"),
        (6, "a.npy", random(70, 70, 2), "lu"),
        (4, "a.csv.gz", random(90, 37, 3), "qr"),
        (2, "a.tsv", random(37, 90, 4), "qr"),
    ] {
        let b = random::<c64>(a.rows(), 2, 5);
        folder.write(name, &a);
        folder.write("b.npy", &b);
        let report = folder.json(ranks, &format!("solve {name} b.npy --output x.npy"));
        assert_eq!(
            [&report["method"], &report["ranks"], &report["nb"]],
            [&json!(method), &json!(ranks), &json!(16)]
        );
        let x =
            tilework_formats::read(folder.path("x.npy"), Bytes(1 << 20)).unwrap().into_complex();
        let fit = tilework::least_squares(&a, &b).unwrap();
        assert!(
            difference(fit.solution().view(), x.view()) * report["rcond"].as_f64().unwrap()
                < RESIDUAL_BOUND
        );
        let is_near = |name: &str, truth: f64, part: f64| {
            (report[name].as_f64().unwrap() - truth).abs() <= part * truth.abs() + 1e-12
        };
        if method == "qr" {
            assert!(
                is_near(
                    "residual_norm",
                    fit.residual_norms().iter().copied().fold(0.0, f64::max),
                    1e-10
                ),
                "{report}"
            );
            assert!(is_near("rcond", fit.rcond(), 0.5), "{report}");
        } else {
            let factor = tilework::lu(a).unwrap();
            assert!(
                is_near("log_abs_det", factor.determinant().unwrap().log_abs(), 1e-10),
                "{report}"
            );
            assert!(is_near("rcond", factor.rcond().unwrap(), 0.5), "{report}");
        }
    }
}

#[test]
fn a_tall_or_wide_system_is_factored_on_one_column_of_ranks_in_any_format() {
    let folder = Folder::new();
    for (name, [m, n]) in [("a.npy", [400, 20]), ("a.csv.gz", [401, 21]), ("a.mtx", [19, 403])] {
        let (a, b) = (random::<c64>(m, n, 1), random::<c64>(m, 1, 2));
        folder.write(name, &a);
        folder.write("b.npy", &b);
        let report = folder.json(4, &format!("solve {name} b.npy --output x.npy"));
        assert_eq!([&report["grid"], &report["nb"]], [&json!([4, 1]), &json!(16)]);
        let x =
            tilework_formats::read(folder.path("x.npy"), Bytes(1 << 20)).unwrap().into_complex();
        let fit = tilework::least_squares(&a, &b).unwrap();
        assert!(difference(fit.solution().view(), x.view()) < RESIDUAL_BOUND, "{name}");
    }
}

#[test]
fn growth_and_heavy_rows_give_the_right_answer_or_an_error() {
    let folder = Folder::new();
    let entry = |i: usize, j: usize| if i == j || j == 199 { 1.0 } else { -f64::from(i > j) };
    let hidden = Matrix::from_rows(&[[1.0, 1e20, 1e20], [1.0, 1.0, 0.0], [1.0, 0.0, 1.0]]);
    for (a, log_abs_det) in
        [(Matrix::from_fn(200, 200, entry), 199.0 * 2f64.ln()), (hidden, 2e20f64.ln())]
    {
        folder.write("a.npy", &a);
        let report = folder.json(4, "solve a.npy");
        assert!(
            report["method"] == "qr" && report["forward_error"].as_f64().unwrap() < 1e-12,
            "{report}"
        );
        assert!((report["log_abs_det"].as_f64().unwrap() - log_abs_det).abs() < 1e-10, "{report}");
    }
    folder.write("a.npy", &Matrix::from_fn(3, 3, |i, j| (3 * i + j + 1) as f64));
    folder.fails("solve a.npy", 1, "the matrix is singular");
    let plain = random::<f64>(50, 4, 1);
    folder.write(
        "a.npy",
        &Matrix::from_fn(50, 4, |i, j| plain[(i, j)] * if i == 20 { 1e12 } else { 1.0 }),
    );
    folder.fails("solve a.npy", 1, "would drown row 1");
}

#[test]
fn a_failure_is_told_once_with_its_exit_code() {
    let (folder, mut a) = (Folder::new(), positive_definite::<f64>(50, 1));
    a[(40, 20)] += 1.0;
    folder.write("a.mtx", &a);
    folder.fails("solve a.mtx --method cholesky", 1, "not symmetric: entry (41, 21)");
    folder.fails("solve a.mtx --output absent/x.mtx", 1, "absent/x.mtx");
    folder.fails("solve a.mtx --grid 3x2", 2, "needs 6 ranks, and there are 4");
    folder.fails("solve absent.mtx", 1, "absent.mtx");
    folder.fails("solve a.mtx /dev/null", 1, "cannot be a pipe");
    folder.fails("bench --n 100 --nb 20000", 2, "invalid --nb");
    folder.fails("bench --n 100 --frob", 2, "unexpected argument");
    a.view_mut().block(0..50, 30..31).fill(0.0);
    folder.write("a.mtx", &a);
    folder.fails("solve a.mtx", 1, "pivot 31 is zero");
    folder.fails("solve a.mtx --method qr", 1, "the columns of the matrix are dependent");
}

#[test]
fn no_output_replaces_an_input_or_another_kind_of_file() {
    let folder = Folder::new();
    std::fs::write(folder.path("t.1.csv"), "4,2\n2,5\n").unwrap();
    folder.fails("solve t.1.csv --output ./t.1.csv", 2, "would replace t.1.csv");
    folder.fails("bench --n 50 --trace t.csv", 2, "t.1.csv would replace");
    assert_eq!(std::fs::read_to_string(folder.path("t.1.csv")).unwrap(), "4,2\n2,5\n");
    folder.json(2, "bench --n 50 --repeats 1 --trace /dev/null");
    assert!(!Path::new("/dev/null.0").exists());
}

#[test]
fn a_distributed_matrix_has_its_header_settled_and_its_rows_matched() {
    let folder = Folder::new();
    let row = |i| Vec::from_iter((0..40).map(|j| if i == j { "2" } else { "0" })).join(",");
    let years = Vec::from_iter((1980..2020).map(|year| year.to_string())).join(",");
    let a: String = (0..40).map(|i| format!("r{i},{}\n", row(i))).collect();
    let b: String = (0..40).rev().map(|i| format!("r{i},{}\n", 2 * i)).collect();
    std::fs::write(folder.path("a.csv"), format!("name,{years}\n{a}")).unwrap();
    std::fs::write(folder.path("b.csv"), b).unwrap();
    folder.json(4, "solve a.csv b.csv --method lu --output x.csv");
    let x: String = (0..40).map(|i| format!("{i}.0\n")).collect();
    assert_eq!(std::fs::read_to_string(folder.path("x.csv")).unwrap(), x);
}

#[test]
fn ranks_that_see_other_files_say_so() {
    let folders = [Folder::new(), Folder::new()];
    let fails = |arguments: &str, message: &str| {
        let mut command = mpirun(1);
        for (folder, end) in folders.iter().zip([&[":", "-n", "1"][..], &[]]) {
            command.arg("-wdir").arg(folder.0.path()).arg(env!("CARGO_BIN_EXE_tilework-mpi"));
            command.args(arguments.split(' ')).args(end);
        }
        let [_, err] = text(&command.output().unwrap());
        assert!(err.contains(message), "{err}");
    };
    folders[0].write("a.npy", &random::<f64>(9, 9, 1));
    fails("solve a.npy", "on rank 1: a.npy");
    folders[1].write("a.npy", &random::<f64>(8, 8, 1));
    fails("solve a.npy", "rank 1 for a.npy with");
    folders[1].write("a.npy", &random::<f64>(9, 9, 2));
    fails("solve a.npy", "rank 1 for a.npy with");
    std::fs::create_dir(folders[0].path("traces")).unwrap();
    fails("bench --n 50 --trace traces/t.json", "traces");
}

#[test]
fn the_rank_of_least_squares_does_not_depend_on_the_scale() {
    let (folder, a) = (Folder::new(), [[2.0, 4.0], [1.0, 5.0], [2.0, 7.0]]);
    let rconds = [1.0, 1e-310, 1e300].map(|scale| {
        folder.write("a.npy", &Matrix::from_fn(3, 2, |i, j| scale * a[i][j]));
        let (_, [out, err]) = folder.run(2, "solve a.npy --json");
        serde_json::from_str::<Value>(&out).expect(&err)["rcond"].as_f64().unwrap()
    });
    assert!(rconds.iter().all(|rcond| (rcond / rconds[0] - 1.0).abs() < 1e-3), "{rconds:?}");
}

#[test]
fn bench_checks_each_routine_and_traces_each_rank() {
    let folder = Folder::new();
    for (routine, precision) in [("cholesky", "c64"), ("lu", "f32"), ("qr", "f64")] {
        let arguments =
            format!("bench --n 150 --routine {routine} --precision {precision} --nb 24 --grid 2x1");
        let report = folder.json(2, &format!("{arguments} --repeats 2 --trace t.json"));
        assert_eq!(
            [&report["grid"], &report["nb"], &report["runs"]],
            [&json!([2, 1]), &json!(24), &json!(2)]
        );
        assert!(
            report["residual"].as_f64().unwrap() > 0.0
                && report["tasks"]["cpu"].as_u64().unwrap() > 80
        );
    }
    assert!(std::fs::read_to_string(folder.path("t.1.json")).unwrap().contains("receive"));
}

#[test]
fn a_stored_distribution_serves_its_number_of_ranks() {
    let (folder, machine) = (Folder::new(), tilework::internal::Machine::detect());
    let tuned = json!({"routine": "lu", "precision": "f64", "n": 200, "nb": 40, "grid": [4, 1]});
    let fingerprint = json!({"cpu": machine.cpu(), "cores": machine.cores()});
    let file = json!({"format": 1, "machines": [{"fingerprint": fingerprint, "tables": [], "distributions": [tuned]}]});
    std::fs::write(folder.path("tuning.json"), file.to_string()).unwrap();
    let report = folder.json(4, "bench --n 200 --routine lu --repeats 1");
    assert_eq!(
        [&report["grid"], &report["nb"], &report["source"]],
        [&json!([4, 1]), &json!(40), &json!("simulated")]
    );
    assert_eq!(folder.json(2, "bench --n 200 --routine lu --repeats 1")["source"], "default");
}
