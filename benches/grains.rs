//! The library's own cut-offs, fusions and batches, each with and without.
//!
//! "With" is the installed tuning, and for batches a given count.

mod support;

use support::arguments::{Arguments, NoOptions};
use support::report::{OURS, Report};
use support::timing::{interleaved, seconds};
use tilework::internal::{Fingerprint, Machine, TuningFile, new_grain};
use tilework::runtime::{Axis, CutOff, Fusion, Granularity, Leaf, Stage, Threshold};
use tilework::{Context, Matrix, Precision, Routine};
use tilework_linalg::mixed::System;
use tilework_linalg::{Input, OwnGrain, lapack};

const ORDER: usize = 4000;

fn unfused(operations: [&str; 2]) -> Granularity {
    Fusion::new(operations.map(|name| Stage::new([name], Axis::Columns, 1 << 14))).into()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments = Arguments::<NoOptions>::read();
    let (with, machine) = (Context::builder().build()?, Machine::detect());
    let one_loop = || CutOff::new(Threshold::Depth(0), Leaf::Loop).into();
    let choices =
        [one_loop(), one_loop(), unfused(["convert", "norm"]), unfused(["residual", "terms"])];
    let grain =
        |(own, choice): (OwnGrain, _)| new_grain(own.name(), with.runtime().workers(), choice);
    let file = tempfile::NamedTempFile::new()?;
    let grains = Vec::from_iter(OwnGrain::ALL.into_iter().zip(choices).map(grain));
    TuningFile::save_grains(
        file.path(),
        &Fingerprint::new(machine.cpu(), machine.cores()),
        &grains,
    )?;
    let without = Context::builder().tuning(file.path()).build()?;

    let mut rng = fastrand::Rng::with_seed(1);
    let square =
        Matrix::from_fn(ORDER, ORDER, |i, j| if i == j { ORDER as f64 } else { rng.f64() });
    let tall = Matrix::from_fn(20_000, 96, |_, _| rng.f64() - 0.5);
    let (b, mut report) = (tall.view().block(0..ORDER, 0..1), Report::default());
    let mut race = |case: &str,
                    mut contexts: [&Context; 2],
                    a: &Matrix<f64>,
                    call: &dyn Fn(&Context, &mut Matrix<f64>) -> bool| {
        let mut copy = a.clone();
        let times = interleaved(&mut contexts, arguments.rounds_or(11), |context| {
            copy.view_mut().copy_from(a.view());
            seconds(|| assert!(call(context, &mut copy), "{case} failed"))
        });
        report.add(case, None, [OURS, "without"].into_iter().zip(times));
    };
    let pair = [&with, &without];
    let engine = |context: &Context| {
        tilework::internal::engine(context, Routine::Lu, Precision::F64, [ORDER; 2])
            .expect("it has no GPU")
    };
    race("panel cut-off: lu 20000 × 96", pair, &tall, &|context, a| context.lu(a).is_ok());
    race("panel cut-off: qr 20000 × 96", pair, &tall, &|context, a| context.qr(a).is_ok());
    race("transposition 4000 × 4000", pair, &square, &|context, to| {
        lapack::copy(&engine(context), square.view().transposed(), to.view_mut()).is_ok()
    });
    for own in [OwnGrain::Conversion, OwnGrain::Residual] {
        race(&format!("fusion: {} 4000", own.name()), pair, &square, &|context, a| {
            System { a: a.view(), input: Input::Square, b }.pass(&engine(context), own).is_ok()
        });
    }
    race("fusion: solve_mixed 4000", pair, &square, &|context, a| {
        context.solve_mixed(a, b).is_ok()
    });
    for (nb, batch) in [(32, 16), (64, 4), (192, 4)] {
        let context = |batch| Context::builder().tile_size(nb).batch(batch).build();
        let (pair, case) = ([&context(batch)?, &context(1)?], |routine| {
            format!("batch {batch}: {routine} 4000, nb {nb}")
        });
        race(&case("cholesky"), pair, &square, &|context, a| context.cholesky(a).is_ok());
        race(&case("lu"), pair, &square, &|context, a| context.lu(a).is_ok());
    }
    report.print();
    report.write_json(arguments.json.as_deref());
    Ok(())
}
