//! Two ranks of one core each against ScaLAPACK, and against one process of two threads.
//!
//! Each turn is a job of its own. All contenders must find the same determinant.

#[path = "../../../benches/support/arguments.rs"]
#[allow(dead_code)]
mod arguments;
#[path = "../../../benches/support/plot.rs"]
#[allow(dead_code)]
mod plot;
#[path = "../../../benches/support/report.rs"]
#[allow(dead_code)]
mod report;
#[allow(unsafe_code)]
mod scalapack;
#[path = "../../../benches/support/timing.rs"]
#[allow(dead_code)]
mod timing;

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use arguments::Arguments;
use report::{OURS, Report};
use serde_json::{Value, json};
use tilework::{Context, Matrix, Precision, Routine};
use tilework_distributed::{DistributedMatrix, Distribution, Grid, World, factor};
use tilework_linalg::Description;
use tilework_models::{Dimensions, grids};
use timing::try_interleaved;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const TURN: &str = "TILEWORK_BENCH_TURN";
/// The current OpenBLAS under the usual names, from `benches/get-peers`.
const OPENBLAS: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../benches/peers/scalapack/libopenblas_names.so");
const MKL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../benches/peers/mkl/lib/libmkl_rt.so.3");
const BLOCKS: [usize; 4] = [32, 64, 128, 256];
const FINALISTS: usize = 2;

#[derive(clap::Args)]
struct Options {
    /// The order of the matrix
    #[arg(long, default_value_t = 8000)]
    n: usize,
    /// Its rows, for LU and QR of a tall matrix
    #[arg(long)]
    rows: Option<usize>,
    /// The grid of every contender [default: each one's own]
    #[arg(long)]
    grid: Option<Grid>,
    /// How many ranks there are, each on a core
    #[arg(long, default_value_t = 2)]
    ranks: usize,
    /// Only these routines
    #[arg(long, value_delimiter = ',', default_value = "cholesky,lu,qr")]
    routine: Vec<Routine>,
}

fn main() -> Result<()> {
    if let Ok(turn) = std::env::var(TURN) {
        return take(&serde_json::from_str(&turn)?);
    }
    let arguments = Arguments::<Options>::read();
    let (&Options { n, rows, grid, ranks, ref routine }, mut report) =
        (&arguments.own, Report::default());
    let shape = [rows.unwrap_or(n), n];
    for &routine in routine {
        let mut contenders = vec![json!({"name": OURS, "grid": grid}), json!({"name": "threads"})];
        contenders.extend(best_of_scalapack(routine, shape, (grid, ranks))?);
        let mut known = None;
        let times = try_interleaved(&mut contenders, arguments.rounds_or(3), |contender| {
            let [seconds, logarithm] = launch(contender, routine, shape, ranks)?;
            // Other pivots make another square of a tall matrix, whose determinant is only alike.
            let most = if routine == Routine::Lu && shape[0] > n { 0.05 } else { 1e-10 };
            let is_right = (logarithm / *known.get_or_insert(logarithm) - 1.0).abs() < most;
            if is_right {
                Ok(seconds)
            } else {
                Result::Err(format!("{contender} finds another determinant").into())
            }
        })?;
        let peer = contenders.iter().zip(&times).skip(2).min_by(|a, b| a.1.total_cmp(b.1));
        peer.iter().for_each(|(setup, _)| println!("{routine}: the best peer is {setup}"));
        println!("{routine}: {:.1}% of the rate of {ranks} threads", 100.0 * times[1] / times[0]);
        let times =
            [(OURS, times[0])].into_iter().chain(peer.map(|(_, &seconds)| ("scalapack", seconds)));
        report.add(routine, Some(Dimensions::of(shape).flops(routine, Precision::F64)), times);
    }
    report.print();
    report.write_json(arguments.json.as_deref());
    Ok(())
}

/// The setups that are fastest at half the order, or a quarter of a tall matrix's rows.
fn best_of_scalapack(
    routine: Routine,
    [m, n]: [usize; 2],
    (only, ranks): (Option<Grid>, usize),
) -> Result<Vec<Value>> {
    if !Path::new(OPENBLAS).exists() {
        println!(
            "skipped scalapack: install it (Debian: libscalapack-openmpi-dev), then run benches/get-peers"
        );
        return Ok(Vec::new());
    }
    let mut timed = Vec::new();
    let shape = if m > n { [n.max(m / 4), n] } else { [n / 2; 2] };
    let libraries = [OPENBLAS, MKL].into_iter().filter(|file| Path::new(file).exists());
    let grids = grids(ranks).filter(|&grid| only.is_none_or(|only| only == grid));
    let layouts = grids.flat_map(|grid| BLOCKS.map(|nb| (grid, nb)));
    for ((grid, nb), blas) in layouts.flat_map(|it| libraries.clone().map(move |blas| (it, blas))) {
        for triangle in ["L", "U"]
            .into_iter()
            .take(if Description::of(routine).form().kind.part.is_some() { 2 } else { 1 })
        {
            let setup = json!({"name": "scalapack", "grid": grid, "nb": nb, "triangle": triangle, "blas": blas});
            timed.push((launch(&setup, routine, shape, ranks)?[0], setup));
        }
    }
    timed.sort_by(|a, b| a.0.total_cmp(&b.0));
    Ok(timed.into_iter().take(FINALISTS).map(|(_, setup)| setup).collect())
}

/// The seconds of a turn, and the sum of the logarithms of its factor's diagonal.
fn launch(
    contender: &Value,
    routine: Routine,
    shape: [usize; 2],
    ranks: usize,
) -> Result<[f64; 2]> {
    let (program, turn) = (std::env::current_exe()?, json!([contender, routine, shape, ranks]));
    let mut command = Command::new(&program);
    if contender["name"] != "threads" {
        command = Command::new("mpirun");
        command.args(
            "--allow-run-as-root --use-hwthread-cpus --bind-to hwthread -x OPENBLAS_NUM_THREADS=1"
                .split(' '),
        );
        command.args("--mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo".split(' '));
        if let Some(blas) = contender["blas"].as_str() {
            command.args([
                "-x",
                &format!("LD_PRELOAD={blas}"),
                "-x",
                "MKL_THREADING_LAYER=SEQUENTIAL",
            ]);
        }
        command.args(["-n", &ranks.to_string()]).arg(program);
    }
    let output = command.env(TURN, turn.to_string()).env("TILEWORK_GPUS", "none").output()?;
    let failure = |_| format!("{contender}: {}", String::from_utf8_lossy(&output.stderr)).into();
    serde_json::from_slice(&output.stdout).map_err(failure)
}

/// After a small call that warms it up.
fn take(turn: &Value) -> Result<()> {
    let (contender, routine, shape, ranks): (Value, Routine, [usize; 2], usize) =
        serde_json::from_value(turn.clone())?;
    let entries = |n| move |i, j| Description::of(routine).test_entry::<f64>(n, i, j);
    let result = |seconds: f64, diagonal: Vec<f64>| {
        json!([seconds, diagonal.iter().map(|x| x.abs().ln()).sum::<f64>()])
    };
    let mut last = Value::Null;
    if contender["name"] == "threads" {
        let context = Context::builder().threads(ranks).build()?;
        for [m, n] in [shape.map(|len| len / 8), shape] {
            let (mut a, start) = (Matrix::from_fn(m, n, entries(n)), Instant::now());
            tilework::internal::factor(&context, Description::of(routine).form(), &mut a)?;
            last = result(start.elapsed().as_secs_f64(), (0..n).map(|i| a[(i, i)]).collect());
        }
        println!("{last}");
        return Ok(());
    }
    let world = World::start_with(Context::builder().threads(1))?;
    for [m, n] in [shape.map(|len| len / 8), shape] {
        let usual = world.distribution_for_shape(routine, Precision::F64, [m, n])?;
        let grid = serde_json::from_value(contender["grid"].clone()).unwrap_or(usual.grid);
        let tile_size = contender["nb"].as_u64().map_or(usual.tile_size, |nb| nb as usize);
        let distribution = Distribution::new(grid, tile_size);
        let mut a = DistributedMatrix::from_fn(&world, distribution, m, n, entries(n))?;
        let seconds = match contender["triangle"].as_str() {
            Some(triangle) => scalapack::factor(routine, triangle.as_bytes()[0], &mut a)?,
            None => {
                let start = Instant::now();
                factor(routine, &mut a)?;
                start.elapsed().as_secs_f64()
            }
        };
        last = result(seconds, a.diagonal()?);
    }
    if world.rank() == 0 {
        println!("{last}");
    }
    Ok(())
}
