//! GEMVER as five BLAS calls, in a process of its own.

use std::ffi::c_int;
use std::process::Command;

use crate::Result;
use crate::chains::{ALPHA, BETA, ORDER, gemver};
use crate::support::peers::Peer;
use crate::support::timing::{median, seconds, try_interleaved};

const FLAG: &str = "--blas-turn";

type In = *const f64;
type Ger = unsafe extern "C" fn(&c_int, &c_int, &f64, In, &c_int, In, &c_int, *mut f64, &c_int);
#[rustfmt::skip]
type Gemv = unsafe extern "C" fn(
    &u8, &c_int, &c_int, &f64, In, &c_int, In, &c_int, &f64, *mut f64, &c_int, usize,
);
type Axpy = unsafe extern "C" fn(&c_int, &f64, In, &c_int, *mut f64, &c_int);

/// Each BLAS with the settings that suit it best.
pub fn best_setups(threads: usize) -> Result<Vec<Peer>> {
    let mut setups = Peer::all(threads);
    let times = try_interleaved(&mut setups, 2, |setup| turn(setup))?;
    let mut timed = Vec::from_iter(setups.into_iter().zip(times));
    timed.sort_by(|a, b| a.0.vendor.name().cmp(b.0.vendor.name()).then(a.1.total_cmp(&b.1)));
    timed.dedup_by_key(|(setup, _)| setup.vendor);
    Ok(timed
        .into_iter()
        .map(|(setup, _)| setup)
        .inspect(|setup| println!("peer: {setup}"))
        .collect())
}

pub fn turn(setup: &Peer) -> Result<f64> {
    let (Peer { path, environment, .. }, prefix) = (setup, setup.vendor.prefix());
    let mut command = Command::new(std::env::current_exe()?);
    let output =
        command.arg(FLAG).arg(path).arg(prefix).envs(environment.iter().cloned()).output()?;
    let time = String::from_utf8(output.stdout)?.trim().parse();
    time.map_err(|_| format!("{setup}: {}", String::from_utf8_lossy(&output.stderr)).into())
}

/// Takes a turn and ends the process, if it was started for that.
pub fn serve() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args());
    let [_, FLAG, path, prefix] = Vec::from_iter(arguments.iter().map(String::as_str))[..] else {
        return Ok(());
    };
    // SAFETY: the file is a peer that `get-peers` installed, and these are the routines' signatures.
    let (ger, gemv, axpy): (Ger, Gemv, Axpy) = unsafe {
        let (library, name) = (Box::leak(Box::new(libloading::Library::new(path)?)), |name| {
            format!("{prefix}d{name}_")
        });
        (*library.get(name("ger"))?, *library.get(name("gemv"))?, *library.get(name("axpy"))?)
    };
    let run = |arrays: &mut [tilework::Matrix<f64>]| {
        let [a, u, v, y, z, x, w] = std::array::from_fn(|k| arrays[k].as_mut_slice().as_mut_ptr());
        let n = &(ORDER as c_int);
        // SAFETY: A is of order n, U and V have two columns of n entries, and the others one.
        unsafe {
            ger(n, n, &1.0, u, &1, v, &1, a, n);
            ger(n, n, &1.0, u.add(ORDER), &1, v.add(ORDER), &1, a, n);
            gemv(&b'T', n, n, &BETA, a, n, y, &1, &1.0, x, &1, 1);
            axpy(n, &1.0, z, &1, x, &1);
            gemv(&b'N', n, n, &ALPHA, a, n, x, &1, &1.0, w, &1, 1);
        }
    };
    let mut workload = gemver();
    workload.check_by(|workload| run(&mut workload.arrays));
    println!("{}", median(Vec::from_iter((0..5).map(|_| seconds(|| run(&mut workload.arrays))))));
    std::process::exit(0)
}
