//! Tests under a real `mpirun`, on this machine alone.

mod failures;
mod gpus;
mod hard;
mod program;
mod progress;
mod routines;

use std::process::{Command, Output};

use tilework::{Element, Matrix, MatrixRef};
use tilework_distributed::{DistributedMatrix, Distribution, World};

const INSIDE: &str = "TILEWORK_TEST_RANK";

/// Open MPI over shared memory. A hang ends as a failure.
fn mpirun(ranks: usize) -> Command {
    let mut command = Command::new("mpirun");
    command.args("--allow-run-as-root --oversubscribe --bind-to none --timeout 240".split(' '));
    command.args("--mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo".split(' '));
    command.args(["-n", &ranks.to_string()]).env("TILEWORK_GPUS", "none");
    command.env("XDG_CONFIG_HOME", "/nonexistent").env("XDG_CONFIG_DIRS", "/nonexistent");
    command
}

fn text(output: &Output) -> [String; 2] {
    [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned())
}

/// The calling test, again on every rank.
fn job(ranks: usize) -> Command {
    let mut command = mpirun(ranks);
    command.arg(std::env::current_exe().unwrap()).env(INSIDE, "1");
    command.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]);
    command
}

/// Runs the calling test again on each number of ranks, where it calls `body`.
fn on_ranks(counts: &[usize], environment: &[(&str, &std::ffi::OsStr)], body: impl FnOnce()) {
    const PASSED: &str = "this rank has passed";
    if std::env::var_os(INSIDE).is_some() {
        body();
        return println!("{PASSED}");
    }
    for &ranks in counts {
        let output = job(ranks).envs(environment.iter().copied()).output();
        let [out, err] = text(&output.expect("mpirun is installed"));
        assert_eq!(out.matches(PASSED).count(), ranks, "on {ranks} ranks:\n{out}\n{err}");
    }
}

fn distribute<'a, T: Element>(
    world: &'a World,
    distribution: Distribution,
    a: MatrixRef<'_, T>,
) -> DistributedMatrix<'a, T> {
    DistributedMatrix::from_fn(world, distribution, a.rows(), a.cols(), |i, j| a[(i, j)]).unwrap()
}

fn top<T: Element>(a: &Matrix<T>, rows: usize) -> MatrixRef<'_, T> {
    a.view().block(0..rows, 0..a.cols())
}
