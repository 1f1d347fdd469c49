//! The search for a recursion's cut-off, leaf version and hand-over (after Iwasaki and Taura).
//!
//! The three are chosen one after the other. Each walk takes strides and ends once it gets slower,
//! and a hopeless run is cut short.

use tilework_models::Threshold::{Depth, Height};
use tilework_models::{CutOff, Granularity, Leaf, Threshold};

use super::Trials;
use crate::TuneError;

/// A walk over all heights has about this many steps.
const STEPS: u32 = 10;
/// Of a tree that cannot tell its height, this many levels are walked.
const DEPTHS: u32 = 24;

pub(super) fn search(
    trials: &mut Trials<'_>,
    height: Option<u32>,
    has_loop: bool,
    cores: usize,
) -> Result<(), TuneError> {
    let first_leaf = if has_loop { Leaf::Loop } else { Leaf::Plain };
    let levels = height.unwrap_or(DEPTHS);
    let stride = levels.div_ceil(STEPS).max(1);
    let below_root = |down: u32| height.map_or(Depth(down), |height| Height(height - down));
    let set = |granularity: &mut Granularity, cut_off| granularity.cut_off = Some(cut_off);
    let forks_to =
        |granularity: &mut _, down| set(granularity, CutOff::new(below_root(down), first_leaf));

    // A tree that may be unbalanced needs many more tasks than workers.
    let start = if height.is_some() { cores.ilog2() } else { cores.ilog2() + 2 }.min(levels);
    let found = trials.climb((start..=levels).step_by(stride as usize), forks_to)?;
    // The lowest that is fast leaves the most parallelism.
    trials.choose(found.last_near_best());
    let chosen = |trials: &Trials<'_>| trials.best.cut_off.expect("a walk has a step");
    let down = |threshold: Threshold| match threshold {
        Height(own) => levels - own,
        Depth(own) => own,
        _ => 0,
    };
    let here = down(chosen(trials).serial);
    if stride > 1 && here < levels {
        let between = [here, (here + stride / 2).min(levels)];
        let found =
            trials.race(between.map(|down| trials.variant(|it| forks_to(it, down))).into(), 1)?;
        trials.choose(found.last_near_best());
    }

    // Where the fewest forks are best, none may be better.
    if start > 0 && down(chosen(trials).serial) == start {
        let found = trials
            .race([0, start].map(|down| trials.variant(|it| forks_to(it, down))).into(), 1)?;
        trials.choose(found.last_near_best());
    }

    let serial = chosen(trials).serial;
    let leaves =
        [first_leaf, Leaf::Plain].into_iter().chain((1..=Leaf::MOST_INLINED).map(Leaf::Inlined));
    let leaves = leaves.map(|leaf| trials.variant(|it| set(it, CutOff::new(serial, leaf))));
    let found = trials.race(leaves.collect(), 1)?;
    trials.choose(found.first_near_best());

    // A faster leaf version may want larger tasks.
    let (leaf, here) = (chosen(trials).leaf, down(serial));
    if leaf != first_leaf && here > start {
        let variant = |down| trials.variant(|it| set(it, CutOff::new(below_root(down), leaf)));
        let found = trials.race([start, start.midpoint(here), here].map(variant).into(), 1)?;
        trials.choose(found.last_near_best());
    }

    // Plain recursion would hand over to itself, and inlining has no best depth.
    let cut_off @ CutOff { serial, .. } = chosen(trials);
    if cut_off.leaf == Leaf::Loop || cut_off.leaf != Leaf::Plain && height.is_some() {
        let stride = (levels - down(serial)).div_ceil(STEPS / 2).max(1);
        let steps = (down(serial)..=levels).step_by(stride as usize).map(below_root);
        let found = trials.climb(steps, |granularity, threshold| {
            set(
                granularity,
                if threshold == serial { cut_off } else { cut_off.handing_over(threshold) },
            );
        })?;
        trials.choose(found.first_near_best());
    }
    Ok(())
}
