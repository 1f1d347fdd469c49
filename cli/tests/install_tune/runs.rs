//! Options, what a run stores, and whom that serves.

use std::fs;

use serde_json::{Value, json};

use crate::{INSTALLED, LOCAL, PLATFORM, Sandbox, column, remarks};

const QUICK: &str = "--routine cholesky --sizes 200,100 --tile-sizes 24,48 --repeats 1 --raw";

#[test]
fn a_run_writes_here_installs_a_copy_and_prints_its_choices() {
    let sandbox = Sandbox::new();
    let printed = sandbox.succeed(&format!("{QUICK} --strategy s1 --verbose"));
    assert_eq!(sandbox.read(LOCAL), sandbox.read(INSTALLED));
    let points = &sandbox.tables(LOCAL)[0]["points"];
    let rate = points[1]["gflops"].as_f64().unwrap();
    let row: Vec<_> = printed.lines().nth(3).unwrap().split_whitespace().collect();
    assert_eq!(
        [row[0], row[1], row[2]],
        ["200", &points[1]["nb"].to_string(), &format!("{rate:.1}")]
    );
}

#[test]
fn output_names_the_only_file_and_json_is_its_content() {
    let sandbox = Sandbox::new();
    let printed = sandbox
        .succeed(&format!("{QUICK} --strategy s1 --cores 1 --policy prio --json --output t.json"));
    assert_eq!(serde_json::from_str::<Value>(&printed).unwrap(), sandbox.read("t.json"));
    assert_eq!(sandbox.files(), 1);
    let table = &sandbox.tables("t.json")[0];
    let heading = ["routine", "precision", "strategy", "complete"].map(|field| &table[field]);
    assert_eq!(json!(heading), json!(["cholesky", "f64", "s1", true]));
    assert_eq!(column(&table["points"], "n"), json!([100, 200]));
    assert_eq!(column(&table["points"], "cores"), json!([1, 1]));
    assert_eq!(column(&table["points"], "policy"), json!(["prio", "prio"]));
    assert_eq!(column(&table["trials"], "nb"), json!([24, 48, 24, 48]));
}

#[test]
fn a_second_run_keeps_the_other_tables_and_sizes() {
    let sandbox = Sandbox::new();
    sandbox.succeed(&format!("{QUICK} --precision f32,f64"));
    let before = sandbox.tables(INSTALLED);
    let said = remarks(
        &mut sandbox.command("--routine cholesky --sizes 50 --tile-sizes 24 --precision f32"),
    );
    assert!(said.contains("cholesky f32 keeps its earlier tuning at n = 100, 200"), "{said}");
    let after = sandbox.tables(INSTALLED);
    assert_eq!(column(&after, "precision"), json!(["f64", "f32"]));
    assert_eq!(after[0], before[0]);
    assert_eq!(column(&after[1]["points"], "n"), json!([50, 100, 200]));
}

#[test]
fn every_routine_is_tuned_unless_some_are_named() {
    let sandbox = Sandbox::new();
    sandbox.succeed("--sizes 100 --tile-sizes 24,48 --repeats 1");
    assert_eq!(
        column(&sandbox.tables(INSTALLED), "routine"),
        json!(["cholesky", "lu", "qr", "ldl", "qr-pivoted", "eigh", "svd"])
    );
}

#[test]
fn a_short_run_leaves_large_sizes_to_the_formula() {
    let sandbox = Sandbox::new();
    let untuned = sandbox.query(20_000, &[]);
    let said = remarks(&mut sandbox.command("--routine cholesky --sizes 100,300 --repeats 1"));
    assert!(said.contains("serves above n = 300 for cholesky f64"), "{said}");
    let tuned = sandbox.query(20_000, &[]);
    assert_eq!([&tuned["nb"], &tuned["source"]], [&untuned["nb"], &json!("default")]);
    assert_eq!(sandbox.query(300, &[])["source"], "measured");
}

#[test]
fn a_setting_of_the_run_does_not_outlive_it() {
    let untuned = Sandbox::new().query(100, &[]);
    let settings = [
        ("OMP_NUM_THREADS", "1", "cores", json!(1)),
        ("TILEWORK_KERNELS", "faer", "kernels", json!("faer")),
        ("TILEWORK_POLICY", "prio", "policy", json!("prio")),
    ];
    for (name, value, field, effect) in settings {
        if untuned[field] == effect {
            continue;
        }
        let sandbox = Sandbox::new();
        let said = remarks(sandbox.command(QUICK).env(name, value));
        assert!(said.starts_with("warning:") && said.contains(name), "{said}");
        let (with, without) = (sandbox.query(100, &[(name, value)]), sandbox.query(100, &[]));
        assert_eq!([&with["source"], &with[field]], [&json!("measured"), &effect]);
        assert_eq!([&without["source"], &without[field]], [&json!("default"), &untuned[field]]);
        assert!(without["notes"].to_string().contains(name), "{without}");
    }
}

#[test]
fn the_kernel_setting_applies_and_a_bad_one_is_named() {
    let sandbox = Sandbox::new();
    let run = |kernels| sandbox.command(QUICK).env("TILEWORK_KERNELS", kernels).output().unwrap();
    assert!(run("faer").status.success());
    assert_eq!(sandbox.tables(LOCAL)[0]["points"][0]["kernels"], "faer");
    let bad = run("abacus");
    assert!(
        !bad.status.success() && String::from_utf8_lossy(&bad.stderr).contains("TILEWORK_KERNELS")
    );
}

#[test]
fn bad_options_are_refused_with_their_cause() {
    let sandbox = Sandbox::new();
    let cases = [
        ("--sizes 0", 2, "sizes"),
        ("--sizes 100,,200", 2, "--sizes"),
        ("--tile-sizes 0", 2, "tile sizes"),
        ("--sizes 2000 --tile-sizes 1", 2, "tiles a side"),
        ("--cores 0", 2, "cores"),
        ("--cores 100000", 2, "cores"),
        ("--repeats 0", 2, "repeats"),
        ("--budget 0", 2, "budget"),
        ("--budget -1", 2, "positive"),
        ("--budget nan", 2, "positive"),
        ("--budget 1e30", 2, "too many seconds"),
        ("--strategy fastest", 2, "auto, s1, s2"),
        ("--precision f16", 2, "f64"),
        ("--routine schur", 2, "cholesky"),
        ("--policy random", 2, "lws"),
        ("--sizes 16000000 --tile-sizes 60000", 1, "memory"),
        ("--sizes 1000 --budget 0.000001", 1, "within the budget"),
        ("--output absent/t.json", 1, "absent/t.json"),
        ("--output .", 1, "not a regular file"),
    ];
    for (arguments, code, cause) in cases {
        let failure = sandbox.fail(arguments);
        assert!(failure.0 == code && failure.1.contains(cause), "{arguments}: {failure:?}");
    }
    assert!(!sandbox.path(LOCAL).exists() && !sandbox.path(INSTALLED).exists());
}

#[test]
fn a_file_that_is_not_understood_stops_the_run_before_it_tunes() {
    for (name, text) in [(LOCAL, r#"{"format": 1, "mach"#), (INSTALLED, r#"{"format": 2}"#)] {
        let sandbox = Sandbox::new();
        fs::create_dir_all(sandbox.path("config/tilework")).unwrap();
        fs::write(sandbox.path(name), text).unwrap();
        let (code, message) = sandbox.fail(QUICK);
        assert!(code == 1 && message.starts_with("error:") && message.contains(name), "{message}");
        assert!(message.contains("\nhelp:"));
        assert_eq!(fs::read_to_string(sandbox.path(name)).unwrap(), text);
    }
}

#[test]
fn without_a_setting_the_tuning_goes_to_the_systems_usual_folder() {
    let (variable, file) = match cfg!(windows) {
        true => ("APPDATA", "home/tilework/install-tuning.json"),
        false => ("HOME", "home/.config/tilework/install-tuning.json"),
    };
    let sandbox = Sandbox::with_platform();
    let mut command = sandbox.command(&crate::simulated(500));
    crate::remarks(command.env_remove("XDG_CONFIG_HOME").env(variable, sandbox.path("home")));
    assert_eq!(sandbox.tables(file)[0]["points"][0]["n"], 500);
}

#[cfg(unix)]
#[test]
fn an_interrupt_keeps_the_finished_sizes_and_the_old_tables_others() {
    use std::io::{BufRead, BufReader};
    use std::process::Stdio;

    let sandbox = Sandbox::new();
    sandbox.succeed("--routine cholesky --sizes 50,700 --tile-sizes 96 --repeats 1 --raw");
    // So many sizes follow the first that the signal comes long before the end.
    let sizes: Vec<_> = (50..250).map(|n| n.to_string()).collect();
    let arguments =
        format!("--strategy s1 --tile-sizes 24 --raw --verbose --sizes {}", sizes.join(","));
    let mut command = sandbox.command(&arguments);
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    lines.find(|line| line.ends_with("n = 51")).unwrap();
    let kill = std::process::Command::new("sh")
        .args(["-c", &format!("kill -INT {}", child.id())])
        .status();
    assert!(kill.unwrap().success());
    assert!(lines.last().unwrap().contains("interrupted"));
    assert!(child.wait().unwrap().success());

    let table = &sandbox.tables(INSTALLED)[0];
    let points = table["points"].as_array().unwrap();
    let ends = [&points[0], &points[points.len() - 1]].map(|point| [&point["n"], &point["nb"]]);
    assert_eq!(json!(ends), json!([[50, 24], [700, 96]]));
    assert_eq!(table["complete"], false);
}

#[test]
fn an_option_that_a_cluster_lacks_is_named() {
    let sandbox = Sandbox::with_platform();
    sandbox.make_cluster();
    for (option, value) in [("--budget", "5"), ("--strategy", "s3"), ("--refine", "")] {
        let (code, message) = sandbox.fail(&format!("--platform {} {option} {value}", PLATFORM));
        assert!(
            code == 2 && message.starts_with(&format!("error: {option} does not")),
            "{message}"
        );
    }
}
