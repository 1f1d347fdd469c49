//! The searches, on times from a formula.

use tilework_grains::{Chain, Part, Usage};
use tilework_models::Threshold::{Depth, Height};
use tilework_models::{CutOff, Granularity, Leaf};

use super::{Trials, search};

/// The choice, and the search's cost in runs of it. A run that is cut short ends at the best rate.
fn tuned(usage: &Usage, seconds: impl Fn(&Granularity) -> f64) -> (Granularity, f64) {
    let mut spent = 0.0;
    let mut measure = |granularity: &Granularity, escape: Option<(f64, _)>| {
        let time = seconds(granularity).min(escape.map_or(f64::INFINITY, |(limit, _)| limit + 1.0));
        spent += time;
        Ok(time)
    };
    let mut trials = Trials::new(&mut measure, Granularity::default()).unwrap();
    let (best, _) = search(&mut trials, usage, 2).unwrap();
    let runs = spent / seconds(&best);
    (best, runs)
}

#[test]
fn the_lowest_fast_height_is_taken_with_the_loop_at_its_cache_block() {
    let usage = Usage { recursion: Some((Some(20), true)), ..Usage::default() };
    let (best, runs) = tuned(&usage, |granularity| {
        let Some(CutOff { serial: Height(height), leaf, hand_over, .. }) = granularity.cut_off
        else {
            return 1.5;
        };
        let block = if let Some(Height(block)) = hand_over { block } else { height };
        let forks = 1.0 + 30.0 / 2f64.powi(height as i32);
        forks
            * if leaf != Leaf::Loop {
                50.0
            } else if (5..=6).contains(&block) {
                1.0
            } else {
                1.08
            }
    });
    // At height 12 forks cost 0.7%, and at 11 twice that.
    assert_eq!(best.cut_off, Some(CutOff::new(Height(12), Leaf::Loop).handing_over(Height(6))));
    assert!(runs < 100.0, "{runs}");
}

#[test]
fn without_heights_the_deepest_fast_cut_off_is_taken_with_the_best_inlining() {
    let usage = Usage { recursion: Some((None, false)), ..Usage::default() };
    let (best, runs) = tuned(&usage, |granularity| {
        let Some(CutOff { serial: Depth(depth), leaf, .. }) = granularity.cut_off else {
            return 2.0;
        };
        let tasks = 2f64.powi(depth as i32);
        (1.0 + 1.0 / tasks + tasks / 2e5) * if leaf == Leaf::Inlined(2) { 1.0 } else { 1.2 }
    });
    assert_eq!(best.cut_off, Some(CutOff::new(Depth(10), Leaf::Inlined(2))));
    assert!(runs < 100.0, "{runs}");
}

#[test]
fn a_default_that_is_clearly_faster_is_kept() {
    let usage = Usage { recursion: Some((None, false)), ..Usage::default() };
    let seconds = |granularity: &Granularity| if granularity.cut_off.is_some() { 1.2 } else { 1.0 };
    assert_eq!(tuned(&usage, seconds).0, Granularity::default());
}

#[test]
fn a_partial_fusion_and_its_block_are_found_among_few_groupings_and_many() {
    for count in [4, 12] {
        let (mut x, mut chain) = (vec![0u8; 1 << 20], Chain::new(1 << 20, 1));
        let x = chain.lend_mut(&mut x).write(Part::Rows);
        for name in (0..count).map(|k| &"abcdefghijkl"[k..=k]) {
            chain.add(name, x, |_, _| ()).unwrap();
        }
        let grain = tilework_grains::on_trial(
            &tilework_grains::in_flow(Granularity::default()),
            Granularity::default(),
            None,
        );
        let default = grain.fusion_of(&chain);
        // Each stage is a pass, and one of more than half the operations falls out of the cache.
        let (best, runs) = tuned(&tilework_grains::usage(&grain), |granularity| {
            let stages = granularity.fusion.as_ref().unwrap_or(&default).stages.iter();
            let excess = |len: usize| len.saturating_sub(count / 2) as f64;
            stages.map(|it| if it.block == 1 << 16 { 1.0 } else { 1.1 } + 2.0 * excess(it.operations.len())).sum()
        });
        let found =
            best.fusion.unwrap().stages.into_iter().map(|it| (it.operations.len(), it.block));
        assert_eq!(Vec::from_iter(found), [(count / 2, 1 << 16); 2]);
        assert!(runs < 400.0, "{runs}");
    }
}

#[test]
fn the_fewest_tasks_are_merged_that_make_the_overhead_vanish() {
    let usage = Usage { tasks: Some(10_000), ..Usage::default() };
    let seconds = |granularity: &Granularity| 1.0 + 0.5 / granularity.merge.unwrap_or(1) as f64;
    assert_eq!(tuned(&usage, seconds).0.merge, Some(64));
}

#[test]
fn a_recursion_that_forks_do_not_pay_for_stays_serial() {
    let usage = Usage { recursion: Some((None, false)), ..Usage::default() };
    let serial = CutOff::new(Depth(0), Leaf::Plain);
    let (best, _) = tuned(&usage, |granularity| match granularity.cut_off.map(|it| it.serial) {
        Some(Depth(depth)) => 1.0 + f64::from(depth),
        _ => 9.0,
    });
    assert_eq!(best.cut_off, Some(serial));
}
