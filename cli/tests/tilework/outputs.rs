//! No output replaces an input or a file of another kind.

use std::fs;

use crate::Sandbox;
use crate::files::sandbox;

const A: &str = "4,2\n2,5\n";
const B: &str = "0\n-10\n";
const PLATFORM: &str = include_str!("../../../models/platforms/mirage.json");

fn system() -> Sandbox {
    sandbox(&[("a.csv", A), ("b.csv", B), ("mirage.json", PLATFORM)])
}

fn content(sandbox: &Sandbox, name: &str) -> String {
    fs::read_to_string(sandbox.path(name)).unwrap()
}

#[cfg(target_os = "linux")]
#[test]
fn an_input_is_kept_under_any_of_its_names() {
    for name in
        ["a.csv", "b.csv", "./a.csv", "sub/../b.csv", "soft", "hard", "/proc/self/cwd/a.csv"]
    {
        let sandbox = system();
        fs::create_dir(sandbox.path("sub")).unwrap();
        std::os::unix::fs::symlink("a.csv", sandbox.path("soft")).unwrap();
        fs::hard_link(sandbox.path("b.csv"), sandbox.path("hard")).unwrap();
        let message = format!("{name} would replace");
        sandbox.fails(&format!("solve a.csv b.csv --output {name}"), 2, &message);
        let sandbox = sandbox.with("TILEWORK_TRACE", name);
        sandbox.fails("solve a.csv b.csv", 1, &message);
        assert_eq!([content(&sandbox, "a.csv"), content(&sandbox, "b.csv")], [A, B]);
    }
}

#[test]
fn each_output_replaces_its_own_kind_and_no_other() {
    let sandbox = system().with("TILEWORK_GPUS", "none");
    let outputs = [
        ("matrix", "solve a.csv b.csv --output", "x.csv"),
        ("matrix", "solve a.csv b.csv --output", "x.npy.gz"),
        ("matrix", "solve a.csv b.csv --output", "x.mtx"),
        ("trace", "bench --n 9 --repeats 1 --trace", "t.dot"),
        ("trace", "simulate --platform mirage.json --n 9 --trace", "t.json"),
        ("page", "report --platform mirage.json --output", "r.html"),
    ];
    let mut files = vec![("platform", "mirage.json")];
    for (name, text) in [
        ("notes.txt", "Meeting notes\n2024\n"),
        ("labelled.csv", "x,y\n1,2\n"),
        ("index.html", "<!DOCTYPE html>\n<html lang=\"en\">\n<title>Mine</title>\n"),
    ] {
        fs::write(sandbox.path(name), text).unwrap();
        files.push(("other", name));
    }
    for (kind, command, name) in outputs {
        fs::write(sandbox.path(name), "").unwrap();
        for _ in 0..2 {
            sandbox.json_and_remarks(&format!("{command} {name}"));
        }
        files.push((kind, name));
    }
    for (kind, name) in files {
        let before = fs::read(sandbox.path(name)).unwrap();
        for (_, command, _) in outputs.iter().filter(|output| output.0 != kind) {
            sandbox.fails(&format!("{command} {name}"), 2, &format!("{name} would replace"));
        }
        for outcome in [
            sandbox.run(&format!("calibrate --output {name}")),
            sandbox.tune(&format!("--platform mirage.json --output {name}")),
        ] {
            assert!(outcome.code > Some(0) && outcome.err.contains(name), "{}", outcome.err);
        }
        assert!(fs::read(sandbox.path(name)).unwrap() == before, "{name}");
    }
}

#[test]
fn a_calibration_replaces_only_one_of_this_machine() {
    let sandbox = system().with("TILEWORK_GPUS", "none");
    let calibrate = "calibrate --routine cholesky --precision f64 --budget 1e-3 --output here.json";
    for _ in 0..2 {
        sandbox.json_and_remarks(calibrate);
    }
    let edited = content(&sandbox, "here.json").replacen('{', r#"{"made_up": true,"#, 1);
    fs::write(sandbox.path("here.json"), &edited).unwrap();
    sandbox.fails(calibrate, 2, "here.json would replace");
    assert_eq!(content(&sandbox, "here.json"), edited);
}

#[test]
fn two_files_of_one_run_differ_even_before_they_have_content() {
    let sandbox = system().with("TILEWORK_TRACE", "./x.csv");
    sandbox.fails("solve a.csv --output x.csv", 2, "which this run also uses");
    assert!(!sandbox.path("x.csv").exists());

    let sandbox = system().with("TILEWORK_TUNING", "empty.json");
    fs::write(sandbox.path("empty.json"), "").unwrap();
    fs::create_dir_all(sandbox.path("user/tilework")).unwrap();
    for command in ["solve a.csv --output", "bench --n 9 --trace", "report --output"] {
        for name in ["empty.json", "user/tilework/install-tuning.json"] {
            sandbox.fails(&format!("{command} {name}"), 2, "which this run also uses");
        }
    }
}

#[test]
fn a_switch_is_never_taken_for_the_name_of_a_file() {
    let (off, on) = (["0", "false", "OFF", " no ", "none"], ["1", "True", "on", "yes", "2"]);
    for value in off.into_iter().chain(on) {
        let sandbox = system().with("TILEWORK_TRACE", value);
        if off.contains(&value) {
            sandbox.text("solve a.csv");
        } else {
            sandbox.fails("solve a.csv", 1, "is no file name");
        }
        let sandbox = sandbox.with("TILEWORK_TRACE", "").with("TILEWORK_TUNING", value);
        sandbox.fails("solve a.csv", 1, "TILEWORK_TUNING");
        assert_eq!(fs::read_dir(sandbox.path(".")).unwrap().count(), 3, "{value}");
    }
    let sandbox = system().with("TILEWORK_TRACE", "./1");
    sandbox.text("solve a.csv");
    assert!(content(&sandbox, "1").contains("potrf"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_stream_is_added_to() {
    let sandbox = system();
    for (command, part) in [
        ("solve a.csv --output", "%%MatrixMarket"),
        ("simulate --platform mirage.json --n 9 --trace", "traceEvents"),
        ("report --platform mirage.json --output", "</html>"),
    ] {
        sandbox.json_and_remarks(&format!("{command} /dev/null"));
        assert!(sandbox.run(&format!("{command} /dev/stdout")).out.contains(part), "{command}");

        fs::write(sandbox.path("log"), "earlier\n").unwrap();
        let log = fs::File::options().append(true).open(sandbox.path("log")).unwrap();
        let mut program = std::process::Command::new(env!("CARGO_BIN_EXE_tilework"));
        program.args(command.split(' ')).arg("/dev/stdout").current_dir(sandbox.path("."));
        assert!(program.stdout(log).output().unwrap().status.success(), "{command}");
        let log = content(&sandbox, "log");
        assert!(log.starts_with("earlier\n") && log.contains(part), "{command}");
    }
}
