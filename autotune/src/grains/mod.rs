//! The searches for a workload's granularity: its cut-off, its fusion and its merging.

mod cut_off;
mod fusion;
mod own;
#[cfg(test)]
mod tests;
mod trials;

use std::time::{Duration, Instant};

use tilework_grains::{Grain, Usage, on_trial};
use tilework_models::tuning::{TunedGrain, new_grain};
use tilework_models::{CutOff, Granularity, rounded};

pub(crate) use self::own::{OwnWorkload, tune_own};
use self::trials::Trials;
use crate::TuneError;

/// Tunes what `workload` does with the grain that it is handed, on `cores` cores. `untuned` has the
/// workers, and the granularity to beat.
pub fn tune_grain(
    name: &str,
    untuned: &Grain,
    cores: usize,
    mut workload: impl FnMut(&Grain) -> Result<(), TuneError>,
) -> Result<TunedGrain, TuneError> {
    let refusal = |cause| TuneError::Workload { name: name.to_owned(), cause };
    let mut run = |granularity: &Granularity, escape: Option<(f64, Option<CutOff>)>| {
        let escape = escape.map(|(seconds, instead)| (Duration::from_secs_f64(seconds), instead));
        let (grain, start) = (on_trial(untuned, granularity.clone(), escape), Instant::now());
        workload(&grain)?;
        let (whole, mut usage) = (start.elapsed(), tilework_grains::usage(&grain));
        // Merged tasks run after the grain has done its part.
        let time = usage.inside.filter(|_| usage.tasks.is_none()).unwrap_or(whole);
        usage.failure.take().map_or(Ok((time.as_secs_f64(), usage)), |cause| Err(refusal(cause)))
    };
    let start = Instant::now();
    // This also warms the pool and the caches up.
    let (_, usage) = run(untuned.granularity(), None)?;
    if usage.recursion.is_none() && usage.chain.is_none() && usage.tasks.is_none() {
        return Err(refusal("the workload does not use the grain that it is handed".to_owned()));
    }
    let mut measure = |granularity: &_, escape| Ok(run(granularity, escape)?.0);
    let mut trials = Trials::new(&mut measure, untuned.granularity().clone())?;
    let (best, [seconds, untuned_seconds]) = search(&mut trials, &usage, cores)?;
    let mut tuned = new_grain(name, cores, best);
    [tuned.seconds, tuned.untuned_seconds, tuned.search_seconds] =
        [seconds, untuned_seconds, start.elapsed().as_secs_f64()].map(rounded);
    Ok(tuned)
}

/// The choice, with its seconds and the default's.
fn search(
    trials: &mut Trials<'_>,
    usage: &Usage,
    cores: usize,
) -> Result<(Granularity, [f64; 2]), TuneError> {
    let untuned = trials.best.clone();
    if let Some((height, has_loop)) = usage.recursion {
        cut_off::search(trials, height, has_loop, cores)?;
    }
    if let Some(chain) = &usage.chain {
        fusion::search(trials, chain)?;
    }
    if let Some(tasks) = usage.tasks {
        let most = (tasks / cores).max(1);
        let counts = (0..).map(|power| 1 << power).take_while(|&count| count <= most);
        // The fewest that are fast leave the most parallelism.
        let found = trials.climb(counts, |granularity, count| granularity.merge = Some(count))?;
        trials.choose(found.first_near_best());
    }
    let tuned = trials.best.clone();
    // A cut-off is steadier than the dynamic one, and is kept unless that is clearly faster. A fusion
    // has to prove itself, since its rivals are often closer than the noise.
    let (margin, length) = if usage.chain.is_some() { (0.99, 5) } else { (1.05, 1) };
    let [with, without] = trials.paired_trial([&tuned, &untuned], length)?;
    Ok(if with > margin * without { (untuned, [without; 2]) } else { (tuned, [with, without]) })
}
