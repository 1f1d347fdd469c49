//! A truncated, foreign, newer or absurd file stops no factorisation, and is not overwritten.

use std::fs::File;

use fastrand::Rng;
use serde_json::{Value, json};
use tilework::internal::Machine;

use crate::{
    CALIBRATE, INSTALLED, LOCAL, ORDER, PLATFORM, Sandbox, ending, platform, remarks, simulated,
};

const POINT: &str = "/machines/0/tables/0/points/0";

/// A sound tuning of LU for this machine, whose policy asks for the models.
fn tuning() -> Value {
    let machine = Machine::detect();
    let point = json!({"n": ORDER, "nb": 48, "cores": 2, "gpus": [], "policy": "dmda",
        "kernels": "faer", "gflops": 9.0});
    json!({"format": 1, "machines": [{
        "fingerprint": {"cpu": machine.cpu(), "cores": machine.cores()},
        "tables": [{"routine": "lu", "precision": "f64", "points": [point]}],
        "platform": platform()}]})
}

fn with(mut file: Value, place: &str, field: &str, value: Value) -> String {
    file.pointer_mut(place).unwrap()[field] = value;
    file.to_string()
}

/// What is neither kind of file, made of a sound one, and the cause that it must be refused with.
fn ruins(sound: &Value) -> Vec<(String, &'static str)> {
    let (text, mut rng) = (sound.to_string(), Rng::with_seed(3));
    let cuts = [1, rng.usize(1..text.len()), text.len() - 1];
    let nested = "[".repeat(100_000) + &"]".repeat(100_000);
    let others = [
        (r#"{"name": "a package"}"#.to_owned(), "no `format`"),
        ("1,2\n3,4\n".to_owned(), "line 1"),
        (with(sound.clone(), "", "format", json!(2)), "format 2"),
        (text.replacen("\"cpu\"", &format!("\"deep\":{nested},\"cpu\""), 1), "recursion limit"),
        (text.replacen("\"cores\":2", "\"cores\":NaN", 1), "line 1"),
    ];
    cuts.map(|cut| (text[..cut].to_owned(), "line 1")).into_iter().chain(others).collect()
}

#[test]
fn a_tuning_file_that_is_not_understood_is_passed_over_and_left_as_it_is() {
    let absurd = [
        ("nb", json!(0), "nb is 0"),
        ("nb", json!(1_u64 << 63), "nb is 9223372036854775808"),
        ("cores", json!(1_000_000), "cores is 1000000"),
        ("batch", json!(1_u64 << 40), "batch is"),
        ("gflops", json!(-9.0), "a rate is -9"),
        ("gflops", json!("NaN"), "NaN"),
        ("gpus", json!(vec!["G"; 1000]), "GPUs is 1000"),
    ];
    let absurd = absurd.map(|(field, value, cause)| (with(tuning(), POINT, field, value), cause));
    let other_kind = (platform().to_string(), "`machines`");
    let sandbox = Sandbox::with_platform();
    for (text, cause) in ruins(&tuning()).into_iter().chain(absurd).chain([other_kind]) {
        sandbox.write(INSTALLED, &text);
        let plan = sandbox.factor("lu");
        assert!(
            ["(default)", INSTALLED, cause].iter().all(|part| plan.contains(part)),
            "{cause}: {plan}"
        );
        for option in [String::new(), format!("--output {INSTALLED}")] {
            let (code, said) = sandbox.fail(&format!("{} {option}", simulated(200)));
            assert!(code == 1 && said.contains(INSTALLED) && said.contains(cause), "{said}");
        }
        assert!(sandbox.bytes(INSTALLED) == text.as_bytes() && !sandbox.path(LOCAL).exists());
    }
}

#[test]
fn what_this_machine_cannot_do_is_left_out_of_the_plan() {
    let cases = [
        (POINT, "policy", json!("psychic"), "`psychic` is unknown"),
        (POINT, "kernels", json!("abacus"), "`abacus` cannot run"),
        (POINT, "gpus", json!(["Imagined", "Imagined"]), "needs a GPU Imagined"),
        (POINT, "nb", json!(1), "too many tiles"),
        (POINT, "nb", json!(65_536), "nb 65536 (measured)"),
        (POINT, "cores", json!(65_536), "nb 48 (measured)"),
        (POINT, "batch", json!(128), "batches of 128"),
        ("/machines/0/fingerprint", "cpu", json!("Other"), "tuned on Other"),
        (
            "/machines/0",
            "grains",
            json!([[], {"name": "g", "cores": -1}]),
            "grain \"g\" is passed over",
        ),
        ("/machines/0", "distributions", json!([{"nb": 0}]), "distribution is passed over"),
    ];
    let sandbox = Sandbox::new();
    for (place, field, value, effect) in cases {
        sandbox.write(INSTALLED, with(tuning(), place, field, value));
        let plan = sandbox.factor("lu");
        assert!(plan.contains(effect), "{effect}: {plan}");
    }
}

#[test]
fn absurd_models_and_grains_change_no_result() {
    let timed = |seconds: f64| json!([{"kernel": "gemm", "samples": [[0, 0, 0, seconds]]}]);
    let panel = |serial| {
        json!([{"name": "tilework.panel", "cores": 0, "merge": u64::MAX,
            "cut_off": {"serial": serial, "leaf": {"inlined": 3}, "hand_over": {"depth": u32::MAX}}}])
    };
    let models = "/machines/0/platform";
    let cases = [
        ("/machines/0", "platform", json!("none")),
        (models, "format", json!(2)),
        (models, "cores", json!(1_000_000)),
        (models, "timings", timed(-1.0)),
        (models, "timings", timed(1e5)),
        (models, "timings", timed(1e-10)),
        (models, "gpus", json!([{"number": 7, "model": "Imagined"}])),
        ("/machines/0", "grains", panel(json!({"depth": u32::MAX}))),
        ("/machines/0", "grains", panel(json!({"height": u32::MAX}))),
    ];
    let sandbox = Sandbox::new();
    for (place, field, value) in cases {
        sandbox.write(INSTALLED, with(tuning(), place, field, value));
        let plan = sandbox.factor("lu");
        assert!(plan.contains("nb 48 (measured)") && plan.contains("dmda"), "{field}: {plan}");
    }
}

#[test]
fn a_distribution_of_too_many_tiles_gives_way_to_the_formula() {
    let (sandbox, mut file) = (Sandbox::with_platform(), tuning());
    sandbox.make_cluster();
    file["machines"][0]["fingerprint"] = platform()["fingerprint"].take();
    for (nb, source) in [(96, "simulated"), (1, "default")] {
        let tuned =
            json!([{"routine": "lu", "precision": "f64", "n": 3000, "grid": [1, 2], "nb": nb}]);
        sandbox.write(INSTALLED, with(file.clone(), "/machines/0", "distributions", tuned));
        let mut query =
            sandbox.tilework(&format!("query --platform {PLATFORM} --routine lu --n 3000 --json"));
        let plan: Value = serde_json::from_slice(&query.output().unwrap().stdout).unwrap();
        assert_eq!(plan["source"], source);
    }
}

#[test]
fn stored_models_that_are_not_understood_are_kept_with_a_warning() {
    let sandbox = Sandbox::with_platform();
    assert!(!remarks(&mut sandbox.command(&simulated(100))).contains("warning"));
    let absurd = with(sandbox.read(INSTALLED), "/machines/0/platform", "cores", json!(0));
    sandbox.write(INSTALLED, absurd);
    let said = remarks(&mut sandbox.command(&simulated(200)));
    assert!(
        said.contains(&format!("{INSTALLED}: this version cannot read its `platform`")),
        "{said}"
    );
    assert_eq!(sandbox.read(INSTALLED)["machines"][0]["platform"]["cores"], 0);
}

#[test]
fn a_platform_file_that_is_not_understood_is_neither_tuned_for_nor_overwritten() {
    let others = [
        (with(platform(), "", "cores", json!(1_000_000)), "cores is 1000000"),
        (with(platform(), "/timings/0", "samples", json!([[9, 9, 9, -1]])), "the time is -1"),
        (with(platform(), "", "gpus", json!([{"number": 0, "model": "Imagined"}])), "`Imagined`"),
        (tuning().to_string(), "it is a tuning file"),
    ];
    let sandbox = Sandbox::new();
    for (text, cause) in ruins(&platform()).into_iter().chain(others) {
        sandbox.write(PLATFORM, &text);
        for mut command in
            [sandbox.command(&simulated(200)), sandbox.tilework(&format!("{CALIBRATE} {PLATFORM}"))]
        {
            let (code, said) = ending(&mut command);
            assert!(
                code == Some(1) && said.contains(PLATFORM) && said.contains(cause),
                "{cause}: {said}"
            );
        }
        assert!(sandbox.bytes(PLATFORM) == text.as_bytes() && sandbox.files() == 1);
    }
}

#[test]
fn a_gigantic_file_is_not_read() {
    const BYTES: u64 = 1 << 33;
    let sandbox = Sandbox::with_platform();
    sandbox.write(INSTALLED, tuning().to_string());
    File::options().write(true).open(sandbox.path(INSTALLED)).unwrap().set_len(BYTES).unwrap();
    assert!(sandbox.factor("lu").contains("16 MiB"));
    for mut command in
        [sandbox.command(&simulated(200)), sandbox.tilework(&format!("{CALIBRATE} {INSTALLED}"))]
    {
        let (code, said) = ending(&mut command);
        assert!(code == Some(1) && said.contains("16 MiB"), "{said}");
    }
    assert_eq!(sandbox.path(INSTALLED).metadata().unwrap().len(), BYTES);
}

#[test]
fn no_other_output_replaces_a_tuning_file_in_any_state() {
    let (sandbox, sound) = (Sandbox::with_platform(), tuning().to_string());
    sandbox.write("a.csv", "4,1\n1,3\n");
    for text in [sound[..40].to_owned(), with(tuning(), "", "format", json!(2)), sound] {
        sandbox.write(LOCAL, &text);
        for command in ["report --output", "bench --n 9 --trace", "solve a.csv --output"] {
            let (code, said) = ending(&mut sandbox.tilework(&format!("{command} {LOCAL}")));
            assert!(code == Some(2) && said.contains("would replace"), "{command}: {said}");
        }
        assert!(sandbox.bytes(LOCAL) == text.as_bytes());
    }
}
