//! The search for a chain's grouping, axes and blocks (after Cohen, Pouchet and Trifunovic).

use tilework_grains::Dependences;
use tilework_models::{Axis, Fusion, Granularity};

use super::Trials;
use super::trials::Candidates;
use crate::TuneError;

/// With more legal groupings than this, only the neighbours of the best so far are tried, and only
/// so many of those at a time.
const FEW: usize = 16;
/// So many groupings are tried with every block, and so many of the results meet in a long race.
const FINALISTS: usize = 3;
/// After so many runs the climb ends, and after twice as many the work on single stages.
const RUNS: usize = 200;
/// The blocks that are tried, as multiples of an eighth of the default.
const BLOCKS: [usize; 6] = [1, 4, 8, 16, 32, 128];

pub(super) fn search(trials: &mut Trials<'_>, chain: &Dependences) -> Result<(), TuneError> {
    let listed = Vec::from_iter(chain.groupings().take(FEW + 1));
    let leaders = if listed.len() <= FEW {
        let along_each_axis = listed.iter().flat_map(|fusion| turned(chain, fusion, 0..usize::MAX));
        race(trials, listed.iter().cloned().chain(along_each_axis), 1)?
    } else {
        climb(trials, chain)?
    };

    // The best block depends on the grouping, so the grouping is not final until here.
    let mut finalists = Vec::new();
    for leader in leaders.into_iter().take(FINALISTS) {
        finalists
            .extend(race(trials, resized(chain, &leader, 0..usize::MAX), 1)?.into_iter().take(2));
    }
    let mut best = race(trials, finalists, 4)?.swap_remove(0);

    // A single stage has had all its variants.
    for stage in 0..if best.stages.len() > 1 { best.stages.len() } else { 0 } {
        if trials.runs > 2 * RUNS {
            break;
        }
        let variants =
            resized(chain, &best, stage..stage + 1).chain(turned(chain, &best, stage..stage + 1));
        let found = compare(trials, [best.clone()].into_iter().chain(variants), 1)?;
        trials.choose(found.first_near_best());
        best = trials.best.fusion.clone().unwrap_or(best);
    }
    Ok(())
}

/// Joins or parts stages for as long as that gains.
fn climb(trials: &mut Trials<'_>, chain: &Dependences) -> Result<Vec<Fusion>, TuneError> {
    let default = chain.default_fusion();
    let starts = [default.clone(), chain.unfused()].into_iter().chain(chain.groupings().take(1));
    let mut leaders = race(trials, starts.chain(turned(chain, &default, 0..usize::MAX)), 1)?;
    let mut tried = leaders.clone();
    for _ in 0..2 * chain.count() {
        let best = leaders[0].clone();
        let mut rivals = chain.neighbours(&best);
        rivals.retain(|rival| !tried.contains(rival));
        if rivals.is_empty() || trials.runs > RUNS {
            break;
        }
        rivals.truncate(FEW);
        tried.extend(rivals.iter().cloned());
        let found = compare(trials, [best].into_iter().chain(rivals), 1)?;
        // Of equals the holder stays, or noise would keep the climb going.
        trials.choose(found.first_near_best());
        leaders = trials.best.fusion.iter().cloned().chain(fusions(&found)).collect();
        leaders.dedup();
    }
    Ok(leaders)
}

/// Those that last the race, from the fastest, which becomes the choice.
fn race(
    trials: &mut Trials<'_>,
    candidates: impl IntoIterator<Item = Fusion>,
    length: usize,
) -> Result<Vec<Fusion>, TuneError> {
    let found = compare(trials, candidates, length)?;
    trials.choose(found.ranking().into_iter().next());
    Ok(fusions(&found).collect())
}

fn compare(
    trials: &mut Trials<'_>,
    candidates: impl IntoIterator<Item = Fusion>,
    length: usize,
) -> Result<Candidates, TuneError> {
    let variant =
        |fusion| trials.variant(|granularity: &mut Granularity| granularity.fusion = Some(fusion));
    trials.race(candidates.into_iter().map(variant).collect(), length)
}

fn fusions(candidates: &Candidates) -> impl Iterator<Item = Fusion> + use<> {
    candidates.ranking().into_iter().filter_map(|(granularity, _)| granularity.fusion)
}

/// The fusion with those of these stages that can along rows, and along columns.
fn turned(chain: &Dependences, fusion: &Fusion, stages: std::ops::Range<usize>) -> [Fusion; 2] {
    [Axis::Rows, Axis::Columns].map(|axis| {
        let mut turned = fusion.clone();
        for stage in stages.start..stages.end.min(fusion.stages.len()) {
            turned.stages[stage].axis = axis;
            if !chain.allows(&turned) {
                turned.stages[stage].axis = fusion.stages[stage].axis;
            }
        }
        turned
    })
}

/// The fusion with each size of block in these stages. A small chain gets smaller ones, in case its
/// operations are heavy.
fn resized(
    chain: &Dependences,
    fusion: &Fusion,
    stages: std::ops::Range<usize>,
) -> impl Iterator<Item = Fusion> + use<> {
    let unit =
        (Dependences::DEFAULT_BLOCK / 8).min(chain.entries().div_ceil(128).next_power_of_two());
    BLOCKS
        .map(|multiple| {
            let mut resized = fusion.clone();
            let stages = resized.stages.iter_mut().take(stages.end).skip(stages.start);
            stages
                .filter(|stage| stage.axis != Axis::Whole)
                .for_each(|stage| stage.block = multiple * unit);
            resized
        })
        .into_iter()
}
