//! A scheduling policy of your own: run, simulated, and tuned for.

use std::error::Error;
use std::ops::ControlFlow;
use std::sync::Mutex;

use tilework::runtime::PolicyChoice;
use tilework::runtime::policy::{Notify, Platform, Policy, Ready, WorkerId};
use tilework::tuning::{self, Options};
use tilework::{Context, Matrix, PlatformModel, Precision, Routine};

/// Takes the newest of the ready tasks, whose tiles are likely to be in a cache.
#[derive(Default)]
struct Newest(Mutex<Vec<Ready>>);

impl Policy for Newest {
    fn push(&self, task: Ready, _: WorkerId, _: &dyn Platform) -> Notify {
        self.0.lock().unwrap().push(task);
        Notify::Any
    }

    fn pop(&self, _: WorkerId, _: &dyn Platform) -> Option<Ready> {
        self.0.lock().unwrap().pop()
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let newest = PolicyChoice::custom("newest", |_| Newest::default());
    let builder = Context::builder().own_policy(newest.clone());

    let a = Matrix::<f64>::from_fn(1000, 1000, |i, j| (i.min(j) + 1) as f64);
    println!("run: log det = {}", builder.clone().build()?.cholesky(a)?.log_det());

    let mirage: PlatformModel = include_str!("../models/platforms/mirage.json").parse()?;
    for (name, builder) in [("newest", builder), ("the default", Context::builder())] {
        let run = builder.tile_size(960).build_for(&mirage)?.simulate(
            Routine::Cholesky,
            Precision::F32,
            15_360,
        )?;
        println!(
            "simulated on mirage under {name}: {:.3?}, and the bound is {:.3?}",
            run.time,
            run.bound()
        );
    }

    let mut options = Options::default();
    (options.routines, options.sizes) = (vec![Routine::Cholesky], vec![500, 1000]);
    options.own_policy = Some(newest);
    let outcome = tuning::tuner(options)?.run(|_| ControlFlow::Continue(()));
    for point in outcome.tables.iter().flat_map(|table| &table.points) {
        println!(
            "tuned: n = {} takes nb = {} under {}, at {} GF/s",
            point.n, point.plan.tile_size, point.plan.policy, point.gflops
        );
    }
    Ok(())
}
