//! The strategies on the shipped platforms, in `f32`.
//!
//! A real run is stood in for by a simulated one, at the cost of its simulated time. The choices are
//! judged on a platform whose every kernel is 10% faster or slower than the tuner saw.

use tilework::{Context, ContextBuilder, PlatformModel, Precision, Routine};
use tilework_models::platform::perturb;

use crate::searches::{Evaluation, every_strategy, fine_sweep, setup, show};
use crate::support::platforms::{NAMES, shipped};
use crate::support::report::Report;
use crate::{Outcome, Own};

const BETWEEN: [usize; 5] = [3000, 6000, 10000, 14000, 26000];
const ERROR: f64 = 0.1;

pub fn run(own: &Own, report: &mut Report) -> Outcome {
    for (seed, name) in (1..).zip(NAMES) {
        let (seen, mut setup) = (shipped(name)?, setup(own, Precision::F32));
        let truth = Truth { platform: perturb(&seen, ERROR, seed), routine: own.routine };
        (setup.options.platform, setup.emulates_runs) = (Some(seen), true);
        let tuned = every_strategy(setup)?;
        let mut evaluations = Vec::new();
        for n in BETWEEN {
            let runs = tuned
                .iter()
                .map(|tuned| truth.run(tuned.builder(), n))
                .collect::<Outcome<Vec<_>>>()?;
            // A choice is set against the sweep on every device or on its own, whichever is faster.
            let usual = truth.sweep(
                &Context::builder().gpus(truth.platform.gpus.iter().map(|gpu| gpu.number)),
                n,
                runs[0].0,
            )?;
            let (mut best, mut choices) = (usual, Vec::new());
            for (tuned, (nb, seconds)) in tuned.iter().zip(runs) {
                let own = if tuned.table.strategy == "auto" {
                    truth.sweep(&tuned.builder(), n, nb)?
                } else {
                    usual
                };
                choices.push((nb, 1.0 - own.1.min(usual.1) / seconds));
                best = if own.1 < best.1 { own } else { best };
            }
            evaluations.push(Evaluation { n, best, choices });
        }
        show(name, &tuned, &evaluations, report);
    }
    Ok(())
}

struct Truth {
    platform: PlatformModel,
    routine: Routine,
}

impl Truth {
    /// The tile size and the seconds.
    fn run(&self, builder: ContextBuilder, n: usize) -> Outcome<(usize, f64)> {
        let context = builder.build_for(&self.platform)?;
        let time = context.simulate(self.routine, Precision::F32, n)?.time;
        Ok((context.plan(self.routine, Precision::F32, n).plan.tile_size, time.as_secs_f64()))
    }

    fn sweep(&self, builder: &ContextBuilder, n: usize, around: usize) -> Outcome<(usize, f64)> {
        let runs = fine_sweep(n, &[around])
            .into_iter()
            .map(|nb| self.run(builder.clone().tile_size(nb), n));
        let runs = runs.collect::<Outcome<Vec<_>>>()?;
        Ok(runs
            .into_iter()
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .ok_or("a size is too small to sweep")?)
    }
}
