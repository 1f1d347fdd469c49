//! Matrices from real applications, kept outside the repository.

use std::path::Path;

use tilework_test_needs::needs;
use tilework_testing::RESIDUAL_BOUND;

use crate::{Sandbox, number};

/// A line of the collection's index, and a folder with its matrix as `a` and any B as `b`.
struct Listed {
    file: String,
    log_abs_det: Option<f64>,
    condition: Option<f64>,
    rank: Option<f64>,
    failing_minor: Option<f64>,
    sandbox: Sandbox,
}

/// Checks each matrix of these kinds.
fn for_each(kinds: &[&str], check: impl Fn(&Listed)) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/matrices/real");
    let index = std::fs::read_to_string(folder.join("index.tsv")).unwrap();
    let known = ["spd", "hpd", "general", "indefinite", "singular", "tall", "wide", "rhs"];
    let mut checked = 0;
    for line in index.lines().skip(1) {
        let [file, kind, _, _, _, log_abs_det, _, condition, rank, minor, ..] =
            line.split('\t').collect::<Vec<_>>()[..]
        else {
            panic!("short line in the index: {line}");
        };
        assert!(known.contains(&kind), "no test takes {file}, of kind {kind}");
        if !kinds.contains(&kind) {
            continue;
        }
        let sandbox = Sandbox::new();
        std::fs::copy(folder.join(file), sandbox.path("a")).unwrap();
        let b = folder.join(file.replace(".mtx", "_rhs1.mtx"));
        if b.exists() {
            std::fs::copy(b, sandbox.path("b")).unwrap();
        }
        let [log_abs_det, condition, rank, failing_minor] = [log_abs_det, condition, rank, minor]
            .map(|text| (!text.is_empty()).then(|| text.parse().unwrap()));
        check(&Listed {
            file: file.to_owned(),
            log_abs_det,
            condition,
            rank,
            failing_minor,
            sandbox,
        });
        checked += 1;
    }
    assert!(checked > 0);
}

impl Listed {
    /// Solves, and checks the method, the residual and what the index lists.
    #[track_caller]
    fn solves(&self, arguments: &str, method: &str) {
        let (report, remarks) = self.sandbox.json_and_remarks(&format!("solve {arguments}"));
        let context = format!("{}: {report} {remarks}", self.file);
        assert!(
            report["method"] == method && number(&report, "residual") < RESIDUAL_BOUND,
            "{context}"
        );
        if let Some(error) = report["backward_error"].as_f64() {
            assert!(error * 2f64.powi(53) < RESIDUAL_BOUND, "{context}");
        }
        if let Some(listed) = self.log_abs_det {
            assert!((number(&report, "log_abs_det") / listed - 1.0).abs() < 1e-11, "{context}");
        }
        if self.condition.is_some_and(|condition| condition < 1e13) {
            assert!(remarks.is_empty(), "{context}");
        }
        assert_eq!(report["rank"].as_f64(), self.rank, "{context}");
    }

    fn is_refused_by_cholesky(&self) {
        let minor = self.failing_minor.map(|order| format!("minor of order {order} "));
        self.sandbox.fails("solve a --method cholesky", 1, minor.as_deref().unwrap_or(", but "));
    }
}

#[needs(shared)]
#[test]
fn positive_definite_matrices_give_their_determinants_by_cholesky() {
    for_each(&["spd", "hpd"], |listed| listed.solves("a", "cholesky"));
}

#[needs(shared)]
#[test]
fn other_regular_matrices_give_their_determinants_by_lu() {
    for_each(&["general", "indefinite"], |listed| {
        listed.solves("a --method lu", "lu");
        listed.is_refused_by_cholesky();
    });
}

#[needs(shared)]
#[test]
fn auto_takes_ldl_for_the_symmetric_matrices_and_lu_for_the_others() {
    for_each(&["indefinite"], |listed| listed.solves("a", "ldl"));
    for_each(&["general"], |listed| {
        let is_complex_symmetric = ["qc324.mtx.gz", "dwg961b.mtx.gz"].contains(&&*listed.file);
        listed.solves("a", if is_complex_symmetric { "ldl" } else { "lu" });
    });
}

#[needs(shared)]
#[test]
fn singular_matrices_are_never_trusted_and_give_their_ranks_by_qr() {
    for_each(&["singular"], |listed| {
        let outcome = listed.sandbox.run("solve a");
        let expected = if outcome.code == Some(0) { "warning: rcond" } else { "singular: pivot" };
        assert!(outcome.err.contains(expected), "{}: {}", listed.file, outcome.err);
        listed.solves("a --method qr", "qr");
        listed.is_refused_by_cholesky();
    });
}

#[needs(shared)]
#[test]
fn rectangular_matrices_give_their_ranks_by_qr() {
    for_each(&["tall", "wide"], |listed| {
        listed.solves("a", "qr");
        if listed.sandbox.path("b").exists() {
            listed.solves("a b", "qr");
        }
    });
}

#[needs(shared)]
#[test]
fn every_matrix_has_its_singular_values_and_a_symmetric_one_its_eigenvalues() {
    for_each(&["spd", "hpd", "general", "indefinite", "singular", "tall", "wide"], |listed| {
        let Listed { file, sandbox, condition, rank, .. } = listed;
        let report = sandbox.json("svd a --left u.npy");
        assert!(number(&report, "residual") < RESIDUAL_BOUND, "{file}");
        assert!(rank.is_none_or(|rank| rank == number(&report, "rank")), "{file}");
        let known = condition.filter(|&condition| condition < 1e11);
        assert!(
            known.is_none_or(|known| (number(&report, "condition") / known - 1.0).abs() < 1e-3),
            "{file}"
        );
    });
    for_each(&["spd", "hpd", "indefinite"], |Listed { file, sandbox, failing_minor, .. }| {
        let report = sandbox.json("eigh a --vectors v.npy");
        assert!(number(&report, "residual") < RESIDUAL_BOUND, "{file}");
        assert_eq!(number(&report, "negative") > 0.0, failing_minor.is_some(), "{file}");
    });
}
