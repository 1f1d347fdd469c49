//! `tilework query`.

use serde_json::json;
use tilework::internal::Machine;

use crate::{Sandbox, number};

#[test]
fn without_tuning_the_default_says_why() {
    let sandbox = Sandbox::new();
    let report = sandbox.json("query --n 3000");
    assert_eq!((&report["source"], &report["gpus"]), (&json!("default"), &json!([])));
    assert!(number(&report, "nb") >= 8.0 && number(&report, "cores") >= 1.0);
    assert!(report["notes"].to_string().contains("install-tune"), "{report}");
    assert!(sandbox.text("query --n 3000").contains("install-tune"));
}

#[test]
fn a_damaged_tuning_file_is_named() {
    let sandbox = Sandbox::new().with("TILEWORK_TUNING", "half.json");
    std::fs::write(sandbox.path("half.json"), r#"{"format": 1, "mach"#).unwrap();
    let report = sandbox.json("query --n 3000");
    assert_eq!(report["source"], "default");
    assert!(report["notes"].to_string().contains("half.json"), "{report}");
}

#[test]
fn a_tuning_file_gives_the_plan_and_its_source() {
    let sandbox = Sandbox::new().with("TILEWORK_TUNING", "tuning.json");
    let machine = Machine::detect();
    let point = |n, nb| {
        json!({"n": n, "nb": nb, "cores": 1, "gpus": [], "policy": "prio", "kernels": "faer",
            "gflops": 9.0})
    };
    let file = json!({"format": 1, "machines": [{
        "fingerprint": {"cpu": machine.cpu(), "cores": machine.cores()},
        "tables": [{"routine": "cholesky", "precision": "f64", "strategy": "s2", "complete": true,
            "seconds": 1.0, "points": [point(2000, 208), point(4000, 256)], "trials": []}]}]});
    std::fs::write(sandbox.path("tuning.json"), file.to_string()).unwrap();
    for (n, nb, source) in
        [(2000, 208, "measured"), (3000, 232, "interpolated"), (9000, 256, "clamped")]
    {
        let report = sandbox.json(&format!("query --n {n} --routine cholesky"));
        assert_eq!([&report["nb"], &report["source"]], [&json!(nb), &json!(source)], "{report}");
        assert_eq!(report["policy"], "prio");
    }
    for other in ["--precision c32", "--routine lu", "--routine qr"] {
        assert_eq!(sandbox.json(&format!("query --n 2000 {other}"))["source"], "default");
    }
}

#[test]
fn a_setting_overrides_the_plan() {
    let report = Sandbox::new().with("TILEWORK_NB", "72").json("query --n 3000");
    assert_eq!((&report["nb"], &report["source"]), (&json!(72), &json!("override")));
}
