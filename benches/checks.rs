//! What judging the pivots adds to one factorisation and one solve of a well-conditioned matrix.

mod support;

use std::hint::black_box;

use support::arguments::Arguments;
use support::report::print_table;
use support::timing::{median, seconds};
use tilework::{Context, Error, Matrix, MatrixMut, Op, Precision, Routine, internal};
use tilework_linalg::Description;

/// A turn makes at least so many operations.
const FLOPS: f64 = 1e6;

#[derive(clap::Args)]
struct Own {
    #[arg(long, value_delimiter = ',', default_values_t = support::calls::factorisations())]
    routine: Vec<Routine>,
    #[arg(long, value_delimiter = ',', default_value = "8,1000,4000")]
    sizes: Vec<usize>,
}

fn solve(routine: Routine, a: &mut Matrix<f64>, b: &mut [f64], checks: bool) -> Result<(), Error> {
    let mut factor = internal::factor(Context::shared()?, Description::of(routine).form(), a)?;
    if !checks {
        factor.skip_pivot_check();
    }
    factor.solve(Op::NONE, MatrixMut::from_column(b))
}

/// The median over pairs of turns, which take it in turns to go first.
fn overhead(routine: Routine, n: usize, rounds: usize) -> f64 {
    let a = Description::of(routine).test_matrix::<f64>(n).expect("the matrix fits");
    let count = (FLOPS / routine.flops(Precision::F64, n).max(1e4)).ceil() as usize;
    let mut problems = vec![(a.clone(), vec![1.0; n]); count];
    let mut turn = |checks| {
        for (copy, b) in &mut problems {
            copy.view_mut().copy_from(a.view());
            b.fill(1.0);
        }
        seconds(|| {
            for (a, b) in black_box(&mut problems) {
                solve(routine, a, b, checks).expect("it is well conditioned");
            }
        })
    };
    let ratio = |round: usize| {
        let (first, second) = (turn(round.is_multiple_of(2)), turn(!round.is_multiple_of(2)));
        if round.is_multiple_of(2) { first / second } else { second / first }
    };
    median((0..rounds * (4000 / n.max(40)).max(1)).map(ratio).collect()) - 1.0
}

fn main() -> Result<(), Error> {
    let arguments = Arguments::<Own>::read();
    let (Own { routine: routines, sizes }, rounds) = (&arguments.own, arguments.rounds_or(40));
    println!(
        "time with the checks over time without, on {} threads",
        Context::shared()?.runtime().workers()
    );
    let heading = sizes.iter().map(|n| format!("n = {n}"));
    let mut lines = vec![Vec::from_iter([String::new()].into_iter().chain(heading))];
    for &routine in routines {
        let cells = sizes.iter().map(|&n| format!("{:+.1}%", 100.0 * overhead(routine, n, rounds)));
        lines.push([routine.to_string()].into_iter().chain(cells).collect());
    }
    print_table(&lines);
    Ok(())
}
