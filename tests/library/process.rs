//! Tests that need a process to themselves.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::{Command, Output};

const ALONE: &str = "TILEWORK_TEST_ALONE";

/// This test program, with none of the environment's settings.
pub fn this_program() -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.env_clear().envs(std::env::vars().filter(|(name, _)| name.ends_with("SAN_OPTIONS")));
    command
}

/// Runs the calling test, and no other, in `program`.
pub fn rerun(program: &mut Command) -> Output {
    let test = std::thread::current().name().unwrap().to_owned();
    program.args(["--exact", "--nocapture", &test]).output().unwrap()
}

pub fn expect_success(output: &Output) {
    let (out, err) =
        (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(
        output.status.success() && !out.contains("running 0 tests"),
        "{}\n{out}\n{err}",
        output.status
    );
}

/// Runs `test` in a new process that has these variables. If that does not end, the test fails.
pub fn alone(variables: &[(&str, &str)], test: impl FnOnce()) {
    if std::env::var_os(ALONE).is_some() {
        end_after(300);
        return test();
    }
    expect_success(&rerun(this_program().env(ALONE, "1").envs(variables.iter().copied())));
}

/// Kills this process after so many seconds, unless this is called again.
pub fn end_after(seconds: u32) {
    // SAFETY: it touches no memory.
    unsafe { libc::alarm(seconds) };
}

/// What `child` gives in a forked copy of this process, or the signal that ends it.
pub fn forked(child: impl FnOnce() -> u8) -> Result<u8, i32> {
    let mut status = -1;
    // SAFETY: the child leaves without cleaning up, and the alarm ends it if it hangs.
    unsafe {
        let id = libc::fork();
        if id == 0 {
            end_after(60);
            libc::_exit(catch_unwind(AssertUnwindSafe(child)).unwrap_or(101).into());
        }
        assert_eq!(libc::waitpid(id, &mut status, 0), id);
    }
    match libc::WIFEXITED(status) {
        true => Ok(libc::WEXITSTATUS(status) as u8),
        false => Err(libc::WTERMSIG(status)),
    }
}

/// Runs `child` in a forked copy of this process, which ends at once, as a daemon's parent does.
pub fn detach(child: impl FnOnce()) -> ! {
    // SAFETY: both leave without cleaning up, and the alarm ends the child if it hangs.
    unsafe {
        if libc::fork() == 0 {
            end_after(60);
            _ = catch_unwind(AssertUnwindSafe(child));
        }
        libc::_exit(0)
    }
}

pub fn holds_after_a_fork(child: impl FnOnce() -> bool) -> bool {
    forked(|| child().into()) == Ok(1)
}
