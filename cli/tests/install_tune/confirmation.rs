//! What a run keeps of its search's choices, what it says, and `--check`.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde_json::json;

use crate::{INSTALLED, LOCAL, PLATFORM, Sandbox, remarks};

/// Tiles of 8 are many times slower than the default, on any machine and under any load.
const BAD: &str = "--routine cholesky --strategy s1 --sizes 200 --tile-sizes 8 --repeats 1";

#[test]
fn a_choice_that_loses_is_not_installed_unless_it_is_wanted_raw() {
    let sandbox = Sandbox::new();
    let untuned = sandbox.query(200, &[])["nb"].clone();
    let printed = sandbox.succeed(BAD);
    assert!(printed.lines().count() < 12 && !printed.contains('%'), "{printed}");
    assert!(
        printed.starts_with("Tuned cholesky in f64") && printed.contains(INSTALLED),
        "{printed}"
    );
    assert_eq!(sandbox.query(200, &[])["nb"], untuned);

    assert!(sandbox.succeed(&format!("{BAD} --raw")).contains("raw choice"));
    assert_eq!(sandbox.query(200, &[])["nb"], 8);
}

/// Other tests keep the machine busy, in which case a check must change nothing.
#[test]
fn a_check_drops_a_plan_that_loses_or_says_that_it_could_not_tell() {
    let sandbox = Sandbox::new();
    assert!(sandbox.fail("--check").1.contains("no tuning"));
    assert_eq!(sandbox.fail("--check --sizes 100").0, 2);
    sandbox.succeed(&format!("{BAD} --raw"));
    let printed = sandbox.succeed("--check");
    let is_dropped = sandbox.query(200, &[])["nb"] != 8;
    let expected = if is_dropped {
        ["dropped: 1.", "already best"]
    } else {
        ["dropped: 0.", "a busy machine: 1."]
    };
    assert!(expected.iter().all(|words| printed.contains(words)), "{printed}");
}

#[test]
fn a_busy_machine_is_named_and_spoils_nothing_that_is_installed() {
    let (sandbox, is_over) = (Sandbox::new(), &AtomicBool::new(false));
    sandbox.succeed(&format!("{BAD} --raw"));
    let before = sandbox.read(INSTALLED)["machines"][0].take();
    let output = std::thread::scope(|scope| {
        for _ in 0..2 * std::thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while !is_over.load(Relaxed) {
                    std::hint::spin_loop();
                }
            });
        }
        let output = sandbox
            .command("--routine cholesky --strategy s1 --sizes 200 --tile-sizes 48")
            .output();
        is_over.store(true, Relaxed);
        output.unwrap()
    });
    assert!(
        output.status.success() && String::from_utf8_lossy(&output.stdout).contains("was busy"),
        "{output:?}"
    );
    let after = &sandbox.read(INSTALLED)["machines"][0];
    assert_eq!(
        (&after["tables"][0]["points"], &after["platform"]),
        (&before["tables"][0]["points"], &before["platform"])
    );
}

#[test]
fn a_simulated_gain_is_called_a_prediction_and_is_the_one_stored() {
    let sandbox = Sandbox::new();
    sandbox.write(PLATFORM, include_str!("../../../models/platforms/mirage.json"));
    let arguments = format!(
        "--platform {PLATFORM} --routine cholesky --precision f32 --strategy s4 --sizes 6000"
    );
    let printed = sandbox.succeed(&arguments);
    let point = &sandbox.tables(LOCAL)[0]["points"][0];
    let [gain, uncertainty] =
        ["gain", "uncertainty"].map(|name| 100.0 * point["finding"][name].as_f64().unwrap());
    assert!(printed.contains(&format!("{gain:+.1}% ± {uncertainty:.1}, predicted")), "{printed}");
    assert!(
        !printed.contains("untuned nb")
            && sandbox.succeed(&format!("{arguments} --verbose")).contains("untuned nb")
    );
}

#[test]
fn a_program_lists_its_calls_and_those_are_tuned() {
    let sandbox = Sandbox::new();
    for routine in ["lu", "lu", "ldl"] {
        let mut bench = sandbox.tilework(&format!("bench --routine {routine} --n 150 --repeats 3"));
        remarks(bench.env("TILEWORK_RECORD", "calls.jsonl"));
    }
    let calls = tilework_models::record::read(&sandbox.path("calls.jsonl")).unwrap();
    let calls = Vec::from_iter(calls.iter().filter(|call| !call.0.size.is_solve()));
    assert!(matches!(calls[..], [lu, ldl] if lu.1 == 2 * ldl.1 && ldl.1 >= 3), "{calls:?}");

    sandbox.succeed("--workload calls.jsonl --routine lu --budget 20 --raw");
    let tables = sandbox.tables(LOCAL);
    assert_eq!((tables.as_array().unwrap().len(), &tables[0]["points"]), (1, &json!([])));
    assert_eq!(
        [&tables[0]["cases"][0]["rows"], &tables[0]["cases"][0]["reach"]],
        [&json!(150), &json!(1.0)]
    );
    sandbox.factor("lu");

    assert!(sandbox.fail("--workload calls.jsonl --routine qr").1.contains("no call to tune"));
    assert!(sandbox.fail(&format!("--workload {LOCAL}")).1.contains("not a valid record"));
}

#[test]
fn a_programs_calls_are_added_to_the_systems_tuning() {
    let sandbox = Sandbox::new();
    let system = sandbox.path("system");
    std::fs::create_dir_all(system.join("tilework")).unwrap();
    sandbox.succeed(&format!("{BAD} --raw --output system/tilework/install-tuning.json"));
    sandbox.write(
        "calls.jsonl",
        "\u{feff}{ \"precision\": \"f64\", \"routine\": \"Cholesky\", \"n\": 150 }",
    );
    remarks(
        sandbox.command("--workload calls.jsonl --budget 20 --raw").env("XDG_CONFIG_DIRS", &system),
    );
    let tile_size =
        |n| sandbox.query(n, &[("XDG_CONFIG_DIRS", system.to_str().unwrap())])["nb"].clone();
    assert_eq!(tile_size(200), 8);
    // Other tests may keep the machine busy, in which case nothing may change.
    let is_untested = sandbox.tables(LOCAL)[0]["cases"][0]["finding"]["outcome"] == "untested";
    assert_eq!(tile_size(150) == 8, is_untested);
    remarks(sandbox.tilework("bench --n 10").env("TILEWORK_RECORD", "calls.jsonl"));
}

#[test]
fn a_record_is_never_added_to_another_kind_of_file() {
    let sandbox = Sandbox::new();
    sandbox.write("notes.txt", "precious");
    for (value, cause) in
        [("notes.txt", "not a record"), ("1", "no file name"), ("absent/calls", "absent/calls")]
    {
        let output =
            sandbox.tilework("bench --n 10").env("TILEWORK_RECORD", value).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(
            !output.status.success() && said.contains("TILEWORK_RECORD") && said.contains(cause),
            "{said}"
        );
    }
    assert_eq!(sandbox.bytes("notes.txt"), b"precious");
}
