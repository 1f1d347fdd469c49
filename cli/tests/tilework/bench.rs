//! `tilework bench`.

use serde_json::{Value, json};
use tilework_testing::RESIDUAL_BOUND;

use crate::{Sandbox, number};

/// The tasks of Cholesky on 4 × 4 tiles: 4 `potrf`, 6 `trsm`, 6 `syrk` and 4 `gemm`.
const TASKS: usize = 20;

#[test]
fn every_precision_reports_the_rate_and_tasks_of_one_run() {
    let sandbox = Sandbox::new();
    for (precision, weight) in [("f32", 1.0), ("f64", 1.0), ("c32", 4.0), ("c64", 4.0)] {
        let report = sandbox.json(&format!(
            "bench --routine cholesky --n 120 --precision {precision} --nb 32 --cores 2 \
             --policy prio --repeats 4"
        ));
        let plan = ["nb", "cores", "policy", "runs"].map(|field| report[field].clone());
        assert_eq!(plan, [json!(32), json!(2), json!("prio"), json!(4)]);
        assert_eq!(report["tasks"], json!({"cpu": TASKS, "gpu": 0}));
        let flops = 1e9 * number(&report, "gflops") * number(&report, "seconds");
        assert!((flops / (weight * 120f64.powi(3) / 3.0) - 1.0).abs() < 1e-12, "{report}");
        let residual = number(&report, "residual");
        assert!(0.0 < residual && residual < RESIDUAL_BOUND, "{report}");
    }
}

#[test]
fn each_routine_reports_its_own_rate_in_every_precision() {
    let sandbox = Sandbox::new();
    for (routine, per_cube) in [("lu", 2.0 / 3.0), ("qr", 4.0 / 3.0), ("ldl", 1.0 / 3.0)] {
        for (precision, weight) in [("f32", 1.0), ("f64", 1.0), ("c32", 4.0), ("c64", 4.0)] {
            let report = sandbox.json(&format!(
                "bench --routine {routine} --n 70 --precision {precision} --nb 32 --repeats 2"
            ));
            let flops = 1e9 * number(&report, "gflops") * number(&report, "seconds");
            assert!((flops / (weight * per_cube * 70f64.powi(3)) - 1.0).abs() < 1e-12, "{report}");
            let residual = number(&report, "residual");
            assert!(0.0 < residual && residual < RESIDUAL_BOUND, "{report}");
            assert!(report["routine"] == routine && number(&report["tasks"], "cpu") >= 6.0);
        }
    }
}

#[test]
fn empty_tiny_and_probed_sizes_run() {
    for (routine, n) in
        ["cholesky", "lu", "qr", "ldl"].into_iter().flat_map(|r| [0, 1, 600].map(|n| (r, n)))
    {
        let report = Sandbox::new().json(&format!("bench --routine {routine} --n {n}"));
        assert!(number(&report, "runs") >= 5.0 && number(&report, "gflops") >= 0.0, "{report}");
        assert!(number(&report, "residual") < RESIDUAL_BOUND, "{report}");
    }
}

#[test]
fn a_trace_holds_one_run() {
    let sandbox = Sandbox::new();
    let recorded = |name| {
        sandbox.text(&format!("bench --n 120 --nb 32 --repeats 2 --trace {name}"));
        std::fs::read_to_string(sandbox.path(name)).unwrap()
    };
    let trace: Value = serde_json::from_str(&recorded("run.json")).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    assert_eq!(events.iter().filter(|event| event["ph"] == "X").count(), TASKS);
    assert!(recorded("run.dot").contains("digraph"));
    sandbox.fails("bench --n 120 --nb 32 --trace absent/run.json", 1, "absent/run.json");
}

#[test]
fn a_size_past_the_memory_is_refused() {
    for n in [10_000_000, u64::MAX] {
        Sandbox::new().fails(&format!("bench --n {n}"), 1, "memory");
    }
}
