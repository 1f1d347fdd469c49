//! `calibrate`, `simulate` and `report`, and tuning for a platform file.

use std::fs;

use serde_json::{Value, json};

use crate::{Sandbox, number};

fn with_platforms() -> Sandbox {
    let sandbox = Sandbox::new();
    for name in ["mirage.json", "mixed.json"] {
        fs::copy(format!("../models/platforms/{name}"), sandbox.path(name)).unwrap();
    }
    sandbox
}

#[test]
fn a_simulation_gives_its_time_its_bound_and_a_trace() {
    let sandbox = with_platforms();
    let report = sandbox
        .json("simulate --platform mirage.json --n 7680 --nb 960 --precision f32 --trace t.json");
    assert!(number(&report, "seconds") > number(&report, "bound_seconds"));
    assert_eq!(
        [&report["estimated"], &report["policy"], &report["cores"]],
        [&json!(["syrk"]), &json!("slack"), &json!(9)]
    );
    let trace: Value = serde_json::from_slice(&fs::read(sandbox.path("t.json")).unwrap()).unwrap();
    let tasks = trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["ph"] == "X");
    assert_eq!(
        (tasks.count(), number(&report["tasks"], "cpu") + number(&report["tasks"], "gpu")),
        (120, 120.0)
    );
    assert_eq!(
        sandbox.json("simulate --platform mirage.json --n 4000 --cores 0")["tasks"]["cpu"],
        0
    );
}

#[test]
fn a_bad_platform_or_option_is_named() {
    let sandbox = with_platforms();
    let good = fs::read_to_string(sandbox.path("mirage.json")).unwrap();
    for (text, cause) in [
        (good.replace("\"format\": 1", "\"format\": 2"), "format 2"),
        (good.replace("0.0021537", "-1"), "(potrf): samples[0]"),
        (good.replacen("\"model\": \"mirage GPU\"", "\"model\": \"K20\"", 1), "gpus[0]: `K20`"),
        (good[..300].to_owned(), "line 3"),
    ] {
        fs::write(sandbox.path("bad.json"), text).unwrap();
        sandbox.fails("simulate --platform bad.json --n 900", 1, cause);
    }
    sandbox.fails("query --platform absent.json --n 900", 1, "absent.json");
    sandbox.fails("simulate --platform mirage.json --n 900 --gpus 5", 2, "no GPU 5");
    sandbox.fails("simulate --platform mirage.json --n 900000 --nb 10", 2, "--nb");
    assert_eq!(sandbox.tune("--platform mirage.json --strategy s1").code, Some(2));
}

#[test]
fn a_calibration_that_overruns_its_budget_keeps_what_it_has_timed() {
    let sandbox = Sandbox::new().with("TILEWORK_GPUS", "none");
    sandbox.json_and_remarks(
        "calibrate --routine cholesky --precision f64 --budget 1e-6 --output here.json",
    );
    let simulation = sandbox.json("simulate --platform here.json --n 200 --nb 48");
    assert_eq!(simulation["estimated"], json!([]));
}

#[test]
fn a_tuning_on_this_machines_platform_file_serves_this_machine() {
    let sandbox = Sandbox::new().with("TILEWORK_GPUS", "none");
    sandbox.json_and_remarks(
        "calibrate --routine cholesky --precision f64 --budget 2 --output here.json",
    );
    assert_eq!(
        sandbox.json("simulate --platform here.json --n 200 --nb 48")["estimated"],
        json!([])
    );
    assert_eq!(
        sandbox.tune("--platform here.json --routine cholesky --strategy s3 --sizes 600,900").code,
        Some(0)
    );
    let plan = sandbox.json("query --n 600");
    assert_eq!([&plan["source"], &plan["notes"]], [&json!("simulated"), &json!([])]);
    assert_eq!(sandbox.json("bench --n 600 --repeats 1")["nb"], plan["nb"]);
}

#[test]
fn another_machines_tuning_gives_its_plans_and_a_page() {
    let sandbox = with_platforms();
    let hostile =
        fs::read_to_string(sandbox.path("mixed.json")).unwrap().replace("fast GPU", "<b>fast");
    fs::write(sandbox.path("mixed.json"), hostile).unwrap();
    for strategy in ["s3", "s4 --subsets"] {
        let grid = "--routine cholesky --precision f32 --sizes 500,5000 --tile-sizes 96,500";
        assert_eq!(
            sandbox.tune(&format!("--platform mixed.json {grid} --strategy {strategy}")).code,
            Some(0)
        );
    }
    let query =
        |n: usize| sandbox.json(&format!("query --platform mixed.json --precision f32 --n {n}"));
    assert_eq!([&query(600)["gpus"], &query(600)["source"]], [&json!([]), &json!("interpolated")]);
    assert_eq!(
        [&query(5000)["gpus"][1], &query(5000)["source"]],
        [&json!("<b>fast"), &json!("simulated")]
    );
    assert_eq!(sandbox.json("query --precision f32 --n 500")["source"], "default");

    sandbox.json("report --platform mixed.json --output page.html");
    let page = fs::read_to_string(sandbox.path("page.html")).unwrap();
    for part in ["2 × &lt;b&gt;fast", "<th>s3</th><th>s4</th>", "nb 96", "Gantt chart", "potrf"] {
        assert!(page.contains(part), "{part}");
    }
    assert!(!page.contains("<b>") && !page.contains("<script") && !page.contains("http"));
    sandbox.fails("report --platform mixed.json --output mixed.json", 2, "would replace");
    sandbox.fails(
        "simulate --platform mixed.json --n 9 --trace install-tuning.json",
        2,
        "would replace",
    );
    sandbox.fails("simulate --platform install-tuning.json --n 9", 1, "it is a tuning file");
    assert!(page.contains("times for gemm, potrf, syrk, trsm are estimated"));
}

#[test]
fn a_mistyped_field_of_a_platform_is_named() {
    let sandbox = with_platforms();
    let typed =
        fs::read_to_string(sandbox.path("mixed.json")).unwrap().replace("\"gpus\"", "\"GPUs\"");
    fs::write(sandbox.path("mixed.json"), typed).unwrap();
    let remarks = sandbox.json_and_remarks("simulate --platform mixed.json --n 900").1;
    assert!(remarks.contains("`GPUs` is unknown"), "{remarks}");
}

#[test]
fn a_page_compares_this_machines_runs_with_the_simulator() {
    let sandbox = Sandbox::new().with("TILEWORK_GPUS", "none");
    assert!(sandbox.json_and_remarks("report --output page.html").1.contains("no tuning"));
    assert_eq!(
        sandbox
            .tune("--routine lu --strategy s1 --sizes 200 --tile-sizes 24,48 --repeats 1 --raw")
            .code,
        Some(0)
    );
    sandbox.json("report --output page.html");
    let page = fs::read_to_string(sandbox.path("page.html")).unwrap();
    assert!(page.contains("The median error of these 2 is") && page.contains("run just now"));
}
