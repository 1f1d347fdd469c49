//! Many small problems, each on one core.

use std::sync::Arc;

use tilework_dense::memory;
use tilework_runtime::Task;

use crate::engine::Setup;
use crate::{Engine, Error};

/// About the operations of a call that has nothing to do.
const OVERHEAD_FLOPS: f64 = 2e3;
/// A task of this many operations takes far longer than handing it over.
const LEAST_FLOPS: f64 = 2e5;
/// With this many tasks for each worker, they end at nearly the same time.
const TASKS_PER_WORKER: f64 = 16.0;

/// One problem of a batch.
pub struct Job<'a, P> {
    /// What it would run on by itself.
    pub engine: &'a Engine,
    /// Its floating-point operations.
    pub flops: f64,
    /// Its arguments.
    pub problem: P,
}

/// Solves each problem with its engine's arithmetic. `engine` gives the runtime and the policy.
pub fn batch<P: Send, R: Send>(
    engine: &Engine,
    jobs: Vec<Job<'_, P>>,
    solve: impl Fn(Engine, P) -> R + Sync,
) -> Result<Vec<R>, Error> {
    let (runtime, policy) = (&engine.setup.resources.runtime, &engine.setup.policy);
    let cost = |job: &Job<'_, P>| job.flops + OVERHEAD_FLOPS;
    let share = jobs.iter().map(cost).sum::<f64>() / runtime.workers() as f64;
    let grain = (share / TASKS_PER_WORKER).max(LEAST_FLOPS);
    let mut results: Vec<Option<R>> = jobs.iter().map(|_| None).collect();

    // A problem that is more than a worker's share gets all of them, afterwards.
    let (mut large, mut groups, mut filled) = (Vec::new(), vec![Vec::new()], 0.0);
    for (job, result) in jobs.into_iter().zip(&mut results) {
        if cost(&job) > share {
            large.push((job, result));
            continue;
        } else if filled >= grain {
            groups.push(Vec::new());
            filled = 0.0;
        }
        filled += cost(&job);
        groups.last_mut().expect("there is a group").push((job, result));
    }
    let run = |group: Vec<(Job<'_, P>, &mut Option<R>)>, is_alone| {
        // Each group counts references to a setup of its own, or the cores would fight over the count.
        let mut copies: Vec<(&Engine, Arc<Setup>)> = Vec::new();
        for (Job { engine, problem, .. }, result) in group {
            let known = copies.iter().position(|(original, _)| std::ptr::eq(*original, engine));
            let place = known.unwrap_or_else(|| {
                copies.push((engine, Arc::new(Setup::clone(&engine.setup))));
                copies.len() - 1
            });
            let setup = Arc::clone(&copies[place].1);
            *result = Some(solve(Engine { setup, is_alone, is_traced: false, ..*engine }, problem));
        }
    };
    if groups.len() == 1 {
        groups.into_iter().for_each(|group| run(group, true));
    } else {
        memory::check_room(0)?;
        runtime.flow_builder().policy(policy.clone()).run(|flow| {
            for group in groups {
                flow.submit(Task::new("batch", (), |()| run(group, true)));
            }
        })?;
    }
    run(large, false);
    Ok(results.into_iter().flatten().collect())
}
