//! `tilework devices`, and `bench` on GPUs: with no CUDA, and on the stand-in for it.

use std::path::Path;

use serde_json::json;
use tilework_test_needs::needs;
use tilework_testing::RESIDUAL_BOUND;

use crate::{Sandbox, number};

const STANDIN: &str = "CUDA stand-in (not a GPU)";

/// A driver that is installed cannot be hidden from the loader.
fn without_cuda() -> Sandbox {
    Sandbox::new().with("LD_LIBRARY_PATH", "")
}

/// The stand-in has two devices. Cargo builds it beside this program, as a development dependency.
fn on_the_standin() -> Sandbox {
    let sandbox = Sandbox::new().with("LD_LIBRARY_PATH", "cuda");
    let file = std::env::current_exe().unwrap().with_file_name("libtilework_cuda_standin.so");
    std::fs::create_dir(sandbox.path("cuda")).unwrap();
    for name in ["libcuda.so", "libcublas.so", "libcusolver.so", "libnvrtc.so"] {
        std::os::unix::fs::symlink(&file, sandbox.path("cuda").join(name)).unwrap();
    }
    sandbox
}

/// What the text form gives for a field.
fn field<'a>(text: &'a str, name: &str) -> &'a str {
    text.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim()
}

#[needs(no_cuda)]
#[test]
fn with_no_cuda_devices_says_what_is_missing() {
    let sandbox = without_cuda();
    let (report, text) = (sandbox.json("devices"), sandbox.text("devices"));
    assert_eq!([&report["gpus"], &report["libraries"]], [&json!([]); 2]);
    assert!(number(&report, "cores") >= 1.0);
    assert!(field(&text, "problem").contains("libcuda was not found"), "{text}");
    assert_eq!(report["problem"], field(&text, "problem"));
    assert_eq!(report["searched"], json!([field(&text, "searched")]));
    assert_eq!(field(&text, "gpus"), "none");
}

#[needs(no_cuda)]
#[test]
fn with_no_cuda_asking_for_a_gpu_fails_and_names_the_driver() {
    let sandbox = without_cuda();
    sandbox.fails("bench --n 200 --gpus 0", 1, "libcuda");
}

#[test]
fn devices_lists_each_gpu_and_library() {
    let sandbox = on_the_standin();
    let (report, text) = (sandbox.json("devices"), sandbox.text("devices"));
    let gpus = report["gpus"].as_array().unwrap().iter();
    let gpus: Vec<_> = gpus.map(|gpu| json!([gpu["number"], gpu["name"], gpu["peers"]])).collect();
    assert_eq!(gpus, [json!([0, STANDIN, [1]]), json!([1, STANDIN, [0]])]);
    let paths = report["libraries"].as_array().unwrap().iter().map(|library| &library["path"]);
    let is_ours = |path: &&serde_json::Value| Path::new(path.as_str().unwrap()).starts_with("cuda");
    assert_eq!(paths.filter(is_ours).count(), 4, "{report}");
    assert!(report["problem"].is_null(), "{report}");
    assert_eq!((text.matches(STANDIN).count(), field(&text, "problem")), (2, "none"));
}

#[test]
fn devices_names_the_kernel_that_fails_the_self_test() {
    let sandbox = on_the_standin().with("CUDA_STANDIN_MISCOMPUTE", "trsm");
    assert!(field(&sandbox.text("devices"), "gpus").contains("left out: its trsm in f64"));
    assert!(sandbox.json("devices")["gpus"][1]["problem"].as_str().unwrap().contains("trsm"));
    sandbox.fails("bench --n 200 --gpus 0", 1, "trsm");
}

#[test]
fn bench_counts_the_tasks_on_gpus() {
    let report = on_the_standin().json("bench --n 120 --nb 32 --gpus 0,1 --cores 0 --repeats 2");
    // Cholesky on 4 × 4 tiles has 4 `potrf`, 6 `trsm`, 6 `syrk` and 4 `gemm`.
    assert_eq!(report["tasks"], json!({"cpu": 0, "gpu": 20}));
    assert_eq!([&report["gpus"], &report["cores"]], [&json!([STANDIN, STANDIN]), &json!(0)]);
    assert!(number(&report, "residual") < RESIDUAL_BOUND, "{report}");
}

#[test]
fn gpus_are_calibrated_and_tuned_and_a_plan_takes_those_that_there_are() {
    let sandbox = on_the_standin();
    let tuned = sandbox
        .tune("--routine cholesky --strategy s2 --sizes 300 --tile-sizes 64 --repeats 1 --raw");
    assert_eq!(tuned.code, Some(0), "{}", tuned.err);
    let file = std::fs::read_to_string(sandbox.path("install-tuning.json")).unwrap();
    let model = &serde_json::from_str::<serde_json::Value>(&file).unwrap()["machines"][0]["platform"]
        ["gpu_models"][0];
    assert_eq!(model["timings"].as_array().unwrap().len(), 4, "{model}");
    assert!(
        ["upload", "download", "peer"]
            .iter()
            .all(|link| number(&model[link], "bytes_per_second") > 0.0)
    );

    let report = sandbox.json("bench --n 300 --repeats 1");
    assert_eq!(
        [&report["gpus"], &report["nb"], &report["source"]],
        [&json!([STANDIN, STANDIN]), &json!(64), &json!("measured")]
    );
    assert_eq!(sandbox.json("bench --n 300 --gpus none --repeats 1")["source"], "default");
    let sandbox = sandbox.with("CUDA_STANDIN_DEVICES", "1");
    let plan = sandbox.json("query --n 300");
    assert_eq!([&plan["gpus"], &plan["nb"]], [&json!([STANDIN]), &json!(64)]);
    let plan = sandbox.with("CUDA_STANDIN_DEVICES", "0").json("query --n 300");
    assert!(
        plan["source"] == "default" && plan["notes"].to_string().contains("needs a GPU"),
        "{plan}"
    );
}
