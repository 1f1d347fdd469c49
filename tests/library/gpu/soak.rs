//! Seeded random factorisations of every kind, from several callers at once.
//!
//! `TILEWORK_TEST_SOAK=FIRST..END` chooses the seeds, each of which is ten factorisations.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

use fastrand::Rng;
use tilework::gpu::cudarc::driver::DeviceRepr;
use tilework::{Context, Element, Error, Matrix, Precision, Routine, Triangle, c32, c64};
use tilework_testing::{
    RESIDUAL_BOUND, Stored, cholesky_residual, lu_residual, positive_definite, qr_residual, random,
};

use super::resident::{LAYOUTS, factor_there};
use super::{MODE, Standin, gpu_count};
use crate::process::{end_after, expect_success, rerun};
use crate::{kernel_sets, policies};

const SEEDS: &str = "TILEWORK_TEST_SOAK";
const CALLERS: usize = 2;
const CALLS_EACH: usize = 5;

#[test]
fn random_factorisations_are_all_right_and_all_end() {
    let seeds = std::env::var(SEEDS).unwrap_or("0..200".to_owned());
    if std::env::var_os(MODE).is_none() {
        let standin = Standin::new().set("DEVICES", 3);
        let output = rerun(standin.command().env(SEEDS, seeds));
        expect_success(&output);
        return print!("{}", String::from_utf8_lossy(&output.stdout));
    }
    let (first, end) = seeds.split_once("..").expect("seeds are given as FIRST..END");
    soak(first.parse().unwrap()..end.parse().unwrap());
}

fn soak(seeds: Range<u64>) {
    let (choices, tally) = ((kernel_sets(), policies()), Mutex::new(BTreeMap::new()));
    for seed in seeds {
        // A hang ends the process, and the last line names its seed.
        end_after(120);
        eprintln!("seed {seed}");
        let rng = &mut Rng::with_seed(seed);
        let (context, nb, gpus, is_capped) = any_context(rng, &choices);
        let caller = |mut rng: Rng| {
            for _ in 0..CALLS_EACH {
                let routine = [Routine::Cholesky, Routine::Lu, Routine::Qr][rng.usize(..3)];
                let precision = rng.choice(Precision::ALL).unwrap();
                let check = match precision {
                    Precision::F32 => residual::<f32>,
                    Precision::F64 => residual::<f64>,
                    Precision::C32 => residual::<c32>,
                    _ => residual::<c64>,
                };
                let gpu = (gpus > 0 && !is_capped && rng.bool()).then(|| rng.usize(..gpus));
                let found = check((&context, gpu), routine, any_shape(&mut rng, nb), &mut rng);
                assert!(found < RESIDUAL_BOUND, "seed {seed}: {routine} {precision}: {found}");
                let tally = &mut *tally.lock().unwrap();
                let case =
                    if gpu.is_some() { format!("resident {routine}") } else { routine.to_string() };
                let (count, worst) = tally.entry((case, gpus)).or_insert((0, 0.0));
                (*count, *worst) = (*count + 1, found.max(*worst));
            }
        };
        std::thread::scope(|scope| {
            for rng in [(); CALLERS].map(|()| rng.fork()) {
                scope.spawn(|| caller(rng));
            }
        });
        let offloaded = context.runtime().tasks_offloaded();
        assert!(gpus > 0 || offloaded == 0, "seed {seed}");
    }
    end_after(0);
    for ((routine, gpus), (count, worst)) in tally.into_inner().unwrap() {
        println!("{routine} with {gpus} GPUs: {count} right, worst scaled residual {worst:.2}");
    }
}

/// With its tile size, if it is given one, its number of GPUs, and whether their memory has a cap.
fn any_context(
    rng: &mut Rng,
    (sets, policies): &(Vec<&str>, Vec<&str>),
) -> (Context, Option<usize>, usize, bool) {
    let gpus = if rng.usize(..4) == 0 { rng.usize(1..=gpu_count()) } else { 0 };
    let tile_sizes = [rng.usize(1..=8), rng.usize(8..=32), rng.usize(32..=80)];
    let nb = tile_sizes.get(rng.usize(..if gpus > 0 { 3 } else { 4 })).copied();
    let mut builder = Context::builder()
        .gpus(0..gpus)
        .threads(if gpus > 0 { rng.usize(..=3) } else { [1, 2, 2, 3, 4, 9][rng.usize(..6)] })
        .kernels(rng.choice(sets).unwrap())
        .policy(rng.choice(policies).unwrap())
        .batch([1, 128, 2, 7][rng.usize(..4)]);
    let is_capped = nb.is_some() && rng.bool();
    if let Some(nb) = nb {
        builder = builder.tile_size(nb);
        if is_capped {
            builder = builder.gpu_memory((rng.usize(4..40) * nb * nb * 16).max(1 << 16));
        }
    }
    (builder.build().unwrap(), nb, gpus, is_capped)
}

/// Up to nine tiles a side, and often within one row of a whole number of them.
fn any_shape(rng: &mut Rng, nb: Option<usize>) -> [usize; 2] {
    let (nb, most) = nb.map_or((8, 300), |nb| (nb, (9 * nb).min(200)));
    let [m, n] = [(); 2].map(|()| {
        let size = rng.usize(..=most).min(rng.usize(..=2 * most));
        if rng.bool() { (size / nb * nb + rng.usize(..3)).saturating_sub(1) } else { size }
    });
    if rng.bool() { [m, m] } else { [m, n] }
}

/// LAPACK's scaled residual, in any layout. One Cholesky in eight must fail at a chosen minor instead.
/// The matrix lives on a `gpu`, if one is given.
fn residual<T: Element<Real: DeviceRepr>>(
    (context, gpu): (&Context, Option<usize>),
    routine: Routine,
    [m, n]: [usize; 2],
    rng: &mut Rng,
) -> f64 {
    let mut a: Matrix<T> = match routine {
        Routine::Cholesky => positive_definite(n, rng.u64(..)),
        _ => random(m, n, rng.u64(..)),
    };
    let fails =
        (routine == Routine::Cholesky && n > 0 && rng.usize(..8) == 0).then(|| rng.usize(..n));
    fails.into_iter().for_each(|at| a[(at, at)] = -T::one());
    if let Some(gpu) = gpu {
        let (triangle, layout) =
            ([Triangle::Lower, Triangle::Upper][rng.usize(..2)], rng.usize(..LAYOUTS));
        return match factor_there((context, gpu), (routine, triangle), &a, layout) {
            Err(Error::NotPositiveDefinite { minor, .. }) if fails == Some(minor - 1) => 0.0,
            outcome => outcome.unwrap(),
        };
    }
    let mut stored = Stored::new(a.view(), rng.usize(..9).saturating_sub(3));
    let (a, view) = (a.view(), stored.view_mut());
    let found = match routine {
        Routine::Cholesky => {
            let triangle = if rng.bool() { Triangle::Lower } else { Triangle::Upper };
            match context.cholesky_triangle(view, triangle) {
                Err(Error::NotPositiveDefinite { minor, .. }) if fails == Some(minor - 1) => 0.0,
                outcome => cholesky_residual(a, outcome.unwrap().matrix(), triangle),
            }
        }
        Routine::Lu => {
            context.lu(view).map(|lu| lu_residual(a, lu.matrix(), &lu.permutation())).unwrap()
        }
        _ => context.qr(view).map(|qr| qr_residual(a, qr.matrix(), &qr.tau())).unwrap(),
    };
    assert!(stored.gaps_are_intact());
    found
}
