//! The searches for a workload's granularity: its cut-off, its fusion and its merging.

mod cut_off;
mod fusion;
mod own;
#[cfg(test)]
mod tests;
mod track;

use std::time::{Duration, Instant};

use tilework_models::tuning::TunedGrain;
use tilework_models::{CutOff, Granularity, rounded};
use tilework_runtime::{Grain, Survey};

pub(crate) use self::own::tune_own;
use self::track::Track;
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
        let (grain, start) = (untuned.on_trial(granularity.clone(), escape), Instant::now());
        workload(&grain)?;
        let (whole, mut survey) = (start.elapsed(), grain.survey());
        // Merged tasks run after the grain has done its part.
        let time = survey.inside.filter(|_| survey.tasks.is_none()).unwrap_or(whole);
        survey.failure.take().map_or(Ok((time.as_secs_f64(), survey)), |cause| Err(refusal(cause)))
    };
    let start = Instant::now();
    // This also warms the pool and the caches up.
    let (_, survey) = run(untuned.granularity(), None)?;
    if survey.recursion.is_none() && survey.chain.is_none() && survey.tasks.is_none() {
        return Err(refusal("the workload does not use the grain that it is handed".to_owned()));
    }
    let mut measure = |granularity: &_, escape| Ok(run(granularity, escape)?.0);
    let mut track = Track::new(&mut measure, untuned.granularity().clone())?;
    let (best, [seconds, untuned_seconds]) = search(&mut track, &survey, cores)?;
    let mut tuned = TunedGrain::new(name, cores, best);
    [tuned.seconds, tuned.untuned_seconds, tuned.search_seconds] =
        [seconds, untuned_seconds, start.elapsed().as_secs_f64()].map(rounded);
    Ok(tuned)
}

/// The choice, with its seconds and the default's.
fn search(
    track: &mut Track<'_>,
    survey: &Survey,
    cores: usize,
) -> Result<(Granularity, [f64; 2]), TuneError> {
    let untuned = track.best.clone();
    if let Some((height, has_loop)) = survey.recursion {
        cut_off::search(track, height, has_loop, cores)?;
    }
    if let Some(chain) = &survey.chain {
        fusion::search(track, chain)?;
    }
    if let Some(tasks) = survey.tasks {
        let most = (tasks / cores).max(1);
        let counts = (0..).map(|power| 1 << power).take_while(|&count| count <= most);
        // The fewest that are fast leave the most parallelism.
        let found = track.climb(counts, |granularity, count| granularity.merge = Some(count))?;
        track.choose(found.first_near_best());
    }
    let tuned = track.best.clone();
    // A cut-off is steadier than the dynamic one, and is kept unless that is clearly faster. A fusion
    // has to prove itself, since its rivals are often closer than the noise.
    let (margin, length) = if survey.chain.is_some() { (0.99, 5) } else { (1.05, 1) };
    let [with, without] = track.duel([&tuned, &untuned], length)?;
    Ok(if with > margin * without { (untuned, [without; 2]) } else { (tuned, [with, without]) })
}
