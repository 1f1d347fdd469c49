//! Kills, other runs, full disks and folders that cannot be written lose no table.

use std::fs::{self, Permissions};
use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::time::Instant;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::restraints::{Overrun, limited, unprivileged};
use crate::{CALIBRATE, INSTALLED, LOCAL, PLATFORM, Sandbox, column, ending, simulated};

const STORED_SIZE: usize = 100;

impl Sandbox {
    /// One whose files of these names hold a table, and are far larger than a new file.
    fn stocked(names: &[&str]) -> Self {
        let sandbox = Self::with_platform();
        let printed = sandbox.succeed(&format!("{} --output stock --json", simulated(STORED_SIZE)));
        let mut stock: Value = printed.parse().unwrap();
        stock["comment"] = json!("ballast ".repeat(4000));
        names.iter().for_each(|name| sandbox.write(name, stock.to_string()));
        sandbox
    }

    fn sizes(&self, name: &str) -> Vec<usize> {
        serde_json::from_value(column(&self.tables(name)[0]["points"], "n")).unwrap()
    }

    fn drafts(&self) -> usize {
        let folders = [".", "config/tilework", "tmp"].map(|name| fs::read_dir(self.path(name)));
        let entries = folders.into_iter().flatten().flatten().map(Result::unwrap);
        entries.filter(|entry| entry.file_name().to_string_lossy().starts_with('.')).count()
    }
}

fn quiet(command: &mut Command) -> &mut Command {
    command.stdout(Stdio::null()).stderr(Stdio::null())
}

#[test]
fn a_kill_at_any_moment_loses_no_stored_size() {
    let (sandbox, mut rng) = (Sandbox::stocked(&[LOCAL, INSTALLED]), Rng::with_seed(1));
    let start = Instant::now();
    sandbox.succeed(&simulated(200));
    let whole_run = start.elapsed();
    for n in 201..240 {
        let before = [LOCAL, INSTALLED].map(|name| (name, sandbox.sizes(name)));
        let mut child = quiet(&mut sandbox.command(&simulated(n))).spawn().unwrap();
        std::thread::sleep(whole_run.mul_f64(1.2 * rng.f64()));
        child.kill().unwrap();
        child.wait().unwrap();
        for (name, before) in before {
            let after = sandbox.sizes(name);
            assert!(after == before || after == [before, vec![n]].concat(), "{name}: {after:?}");
        }
    }
    sandbox.succeed(&simulated(300));
    assert_eq!((sandbox.sizes(INSTALLED).last(), sandbox.drafts()), (Some(&300), 0));
}

#[test]
fn a_write_that_ends_at_any_byte_leaves_the_old_file_and_hinders_no_later_run() {
    let mut rng = Rng::with_seed(2);
    let targets =
        [(LOCAL, ""), (INSTALLED, ""), ("t.json", "--output t.json"), ("t.json", "--output link")];
    for (name, option) in targets {
        let (sandbox, arguments) =
            (Sandbox::stocked(&[name]), format!("{} {option}", simulated(200)));
        symlink("t.json", sandbox.path("link")).unwrap();
        let old = sandbox.bytes(name);
        for byte in [0, 1, rng.usize(..old.len()), rng.usize(..old.len()), old.len()] {
            let run = |overrun| limited(sandbox.command(&arguments), byte, overrun);
            let (code, said) = ending(&mut run(Overrun::Fails));
            assert!(code == Some(1) && said.contains("too large"), "{name}, {byte}: {said}");
            assert_eq!(sandbox.drafts(), 0);
            let status = quiet(&mut run(Overrun::Kills)).status().unwrap();
            assert_eq!((status.signal(), sandbox.drafts()), (Some(libc::SIGXFSZ), 1));
            assert!(sandbox.bytes(name) == old, "{name}, {byte}");
        }
        sandbox.succeed(&arguments);
        assert_eq!((sandbox.sizes(name), sandbox.drafts()), (vec![STORED_SIZE, 200], 0));
        assert!(sandbox.path("link").is_symlink());
    }
}

#[test]
fn a_first_write_that_is_cut_short_leaves_no_file() {
    let sandbox = Sandbox::with_platform();
    for overrun in [Overrun::Kills, Overrun::Fails] {
        let (code, _) = ending(&mut limited(sandbox.command(&simulated(200)), 100, overrun));
        assert!(
            code != Some(0) && !sandbox.path(LOCAL).exists() && !sandbox.path(INSTALLED).exists()
        );
    }
}

#[test]
fn a_calibration_that_is_cut_short_leaves_the_old_platform_file() {
    let sandbox = Sandbox::new();
    assert_eq!(ending(&mut sandbox.tilework(&format!("{CALIBRATE} {PLATFORM}"))).0, Some(0));
    let old = sandbox.bytes(PLATFORM);
    for (overrun, expected) in [(Overrun::Kills, None), (Overrun::Fails, Some(1))] {
        let calibrate = sandbox.tilework(&format!("{CALIBRATE} {PLATFORM}"));
        let (code, said) = ending(&mut limited(calibrate, 100, overrun));
        assert!(code == expected && sandbox.bytes(PLATFORM) == old, "{overrun:?}: {said}");
    }
    assert_eq!(sandbox.drafts(), 0);
}

#[test]
fn runs_at_once_keep_each_others_sizes() {
    for (stocked, first) in [(&[][..], 101), (&[LOCAL, INSTALLED], STORED_SIZE)] {
        let sandbox = Sandbox::stocked(stocked);
        let spawn = |n| quiet(&mut sandbox.command(&simulated(n))).spawn().unwrap();
        for mut child in Vec::from_iter((101..109).map(spawn)) {
            assert!(child.wait().unwrap().success());
        }
        assert_eq!(
            [LOCAL, INSTALLED].map(|name| sandbox.sizes(name)),
            [(); 2].map(|()| Vec::from_iter(first..109))
        );
        assert_eq!(sandbox.drafts(), 0);
    }
}

#[test]
fn a_full_disk_under_one_file_costs_neither_the_other_nor_the_json() {
    let cluster = format!("--platform {PLATFORM} --routine lu --sizes 200,300 --tile-sizes 96");
    for (full, other) in [(LOCAL, INSTALLED), (INSTALLED, LOCAL)] {
        let sandbox = Sandbox::stocked(&[full]);
        let old = sandbox.bytes(full);
        let run = |arguments: &str| {
            let command = sandbox.command(&format!("{arguments} --json"));
            let output = limited(command, old.len() / 2, Overrun::Fails).output().unwrap();
            assert!(output.status.code() == Some(1) && sandbox.bytes(full) == old, "{output:?}");
            assert_eq!(
                serde_json::from_slice::<Value>(&output.stdout).unwrap(),
                sandbox.read(other)
            );
        };
        run(&simulated(200));
        assert_eq!(sandbox.sizes(other), [200]);
        sandbox.make_cluster();
        run(&cluster);
        let distributions = &sandbox.read(other)["machines"][0]["distributions"];
        assert_eq!(column(distributions, "n"), json!([200, 300]));
    }
}

#[test]
fn results_that_no_destination_takes_go_to_a_temporary_file_or_else_the_terminal() {
    let sandbox = Sandbox::stocked(&[LOCAL, INSTALLED]);
    let run = |room| {
        let command = sandbox.command(&format!("{} --json", simulated(200)));
        let (code, said) = ending(&mut limited(command, room, Overrun::Fails));
        assert_eq!(code, Some(1), "{said}");
        said
    };
    let said = run(0);
    assert!(said.lines().any(|line| line.split_whitespace().take(2).eq(["200", "96"])), "{said}");
    assert_eq!(fs::read_dir(sandbox.path("tmp")).unwrap().count(), 0);

    let said = run(sandbox.bytes(LOCAL).len() / 2);
    let rescued = said.lines().find_map(|line| line.split_once("; it is in ")).unwrap().1;
    assert_eq!(sandbox.sizes(rescued), [200]);
}

#[test]
fn a_read_only_place_is_named_at_once_and_the_other_is_written() {
    let cases = [
        ("config/tilework", INSTALLED, LOCAL),
        (INSTALLED, INSTALLED, LOCAL),
        (".", LOCAL, INSTALLED),
        (LOCAL, LOCAL, INSTALLED),
    ];
    for (read_only, kept, written) in cases {
        let sandbox = Sandbox::stocked(&[LOCAL, INSTALLED]);
        let permit =
            |mode| fs::set_permissions(sandbox.path(read_only), Permissions::from_mode(mode));
        permit(0o555).unwrap();
        let (code, said) = ending(&mut unprivileged(sandbox.command(&simulated(200))));
        permit(0o755).unwrap();
        assert!(
            code == Some(1) && said.starts_with("warning: cannot write"),
            "{read_only}: {said}"
        );
        assert_eq!(
            [kept, written].map(|name| sandbox.sizes(name)),
            [vec![STORED_SIZE], vec![STORED_SIZE, 200]]
        );
    }
}

#[test]
fn without_a_configuration_folder_this_one_serves_and_without_either_nothing_is_tuned() {
    let sandbox = Sandbox::with_platform();
    sandbox.write("config", "not a folder");
    let (code, said) = ending(&mut sandbox.command(&simulated(200)));
    assert!(code == Some(1) && said.starts_with("warning: cannot create"), "{said}");
    assert_eq!(sandbox.sizes(LOCAL), [200]);

    fs::remove_file(sandbox.path(LOCAL)).unwrap();
    fs::create_dir(sandbox.path(LOCAL)).unwrap();
    let (code, said) = sandbox.fail(&simulated(200));
    assert!(code == 1 && said.starts_with("error:") && said.contains("cannot create"), "{said}");
}

#[test]
fn what_is_no_regular_file_is_neither_read_nor_replaced() {
    let sandbox = Sandbox::with_platform();
    assert!(Command::new("mkfifo").arg(sandbox.path("pipe")).status().unwrap().success());
    symlink("pipe", sandbox.path("link")).unwrap();
    symlink("cycle", sandbox.path("cycle")).unwrap();
    fs::create_dir_all(sandbox.path("config/tilework")).unwrap();
    for name in ["pipe", "link", "cycle", "tmp", "absent/"] {
        let tune = sandbox.command(&format!("{} --output {name}", simulated(200)));
        let read = sandbox.command(&format!("--platform {name}"));
        for mut command in [tune, read, sandbox.tilework(&format!("{CALIBRATE} {name}"))] {
            let (code, said) = ending(&mut command);
            assert!(code == Some(1) && said.starts_with("error:") && said.contains(name), "{said}");
        }
    }
    for name in ["pipe", "cycle", "tmp"] {
        symlink(sandbox.path(name), sandbox.path(INSTALLED)).unwrap();
        assert!(sandbox.factor("cholesky").contains(INSTALLED), "{name}");
        fs::remove_file(sandbox.path(INSTALLED)).unwrap();
    }
    assert!(fs::metadata(sandbox.path("link")).unwrap().file_type().is_fifo());
}
