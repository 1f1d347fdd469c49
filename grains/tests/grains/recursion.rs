//! Every version of a recursion gives the same result, and forks only where it should.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tilework_grains::Threshold::{Depth, Height};
use tilework_grains::{CutOff, Grain, Leaf, Recurse, Recursion};
use tilework_runtime::{Runtime, Task};

/// Lists a range, by halving it, cutting it in three or peeling it. The order shows in the result.
struct Listing<'a> {
    range: std::ops::Range<u32>,
    has_height: bool,
    /// The lengths that the loop was given.
    loops: &'a Mutex<Vec<usize>>,
}

impl Recursion for Listing<'_> {
    type Output = Vec<u32>;
    const HAS_LOOP: bool = true;

    fn solve(self, recurse: impl Recurse) -> Vec<u32> {
        let (start, len) = (self.range.start, self.range.len() as u32);
        let part = |from, to| Self { range: start + from..start + to, ..self };
        match len {
            0 | 1 => self.range.collect(),
            _ if len % 7 == 0 => [vec![start], recurse.call(part(1, len))].concat(),
            _ if len % 3 == 0 => {
                let thirds = (0..3).map(|k| part(k * len / 3, (k + 1) * len / 3));
                recurse.fold(thirds, Vec::new(), |all, next| [all, next].concat())
            }
            _ => <[_; 2]>::from(recurse.join(part(0, len / 2), part(len / 2, len))).concat(),
        }
    }

    fn height(&self) -> Option<u32> {
        self.has_height.then(|| self.range.len().max(1).ilog2())
    }

    fn by_loop(self) -> Vec<u32> {
        self.loops.lock().unwrap().push(self.range.len());
        self.range.collect()
    }
}

#[test]
fn every_cut_off_gives_the_same_result_in_the_same_order() {
    let (mut rng, runtimes) = (fastrand::Rng::with_seed(1), [1, 2, 5].map(Runtime::new));
    for _ in 0..600 {
        let mut threshold =
            || [Height, Depth][rng.usize(..2)]([0, 1, 3, 7, u32::MAX][rng.usize(..5)]);
        let (serial, hand_over) = (threshold(), threshold());
        let leaf = [Leaf::Plain, Leaf::Loop, Leaf::Inlined(rng.u8(..6))][rng.usize(..3)];
        let (runtime, cut_off) = (&runtimes[rng.usize(..3)], CutOff::new(serial, leaf));
        let grain = match rng.usize(..3) {
            0 => Grain::untuned(runtime),
            1 => Grain::new(runtime, cut_off),
            _ => Grain::new(runtime, cut_off.handing_over(hand_over)),
        };
        let (range, loops) = (0..rng.u32(..2000), &Mutex::default());
        let found = grain.recurse(Listing { range: range.clone(), has_height: rng.bool(), loops });
        assert!(found.into_iter().eq(range), "{}", grain.granularity());
    }
}

#[test]
fn the_loop_takes_over_at_the_second_threshold() {
    let lengths = |cut_off: CutOff| {
        let loops = Mutex::default();
        Grain::new(&Runtime::new(2), cut_off).recurse(Listing {
            range: 0..1024,
            has_height: true,
            loops: &loops,
        });
        loops.into_inner().unwrap()
    };
    assert_eq!(lengths(CutOff::new(Height(8), Leaf::Loop)), [256; 4]);
    assert_eq!(lengths(CutOff::new(Depth(1), Leaf::Loop)), [512; 2]);
    assert_eq!(lengths(CutOff::new(Height(8), Leaf::Loop).handing_over(Height(5))), [32; 32]);
    assert_eq!(lengths(CutOff::new(Height(8), Leaf::Inlined(2))), [0; 0]);
}

/// A balanced tree, whose leaves call a function.
struct Tree<'a>(u32, &'a (dyn Fn() + Sync));

impl Recursion for Tree<'_> {
    type Output = ();

    fn solve(self, recurse: impl Recurse) {
        if self.0 == 0 {
            return self.1();
        }
        recurse.join(Tree(self.0 - 1, self.1), Tree(self.0 - 1, self.1));
    }
}

#[test]
fn the_dynamic_cut_off_reaches_every_worker_also_from_a_task() {
    let runtime = Runtime::new(3);
    let reach = || {
        let (threads, start) = (Mutex::new(HashSet::new()), Instant::now());
        let leaf = || {
            threads.lock().unwrap().insert(std::thread::current().id());
            if threads.lock().unwrap().len() < 3 && start.elapsed().as_secs() < 20 {
                std::thread::sleep(Duration::from_millis(1));
            }
        };
        Grain::untuned(&runtime).recurse(Tree(14, &leaf));
        assert_eq!(threads.into_inner().unwrap().len(), 3);
    };
    reach();
    runtime.flow(|flow| flow.submit(Task::new("reach", (), |()| reach()))).unwrap();
}

#[test]
fn below_its_cut_off_a_recursion_stays_on_one_thread() {
    let caller = std::thread::current().id();
    let leaf = || {
        std::thread::sleep(Duration::from_micros(200));
        assert_eq!(std::thread::current().id(), caller);
    };
    Grain::new(&Runtime::new(3), CutOff::new(Depth(0), Leaf::Plain)).recurse(Tree(6, &leaf));
}

#[test]
fn a_panic_reaches_the_caller_and_leaves_the_workers_usable() {
    let (grain, count) = (Grain::untuned(&Runtime::new(3)), AtomicUsize::new(0));
    let leaf = || assert_ne!(count.fetch_add(1, Relaxed), 700);
    let run = std::panic::AssertUnwindSafe(|| grain.recurse(Tree(10, &leaf)));
    assert!(std::panic::catch_unwind(run).is_err());
    let before = count.load(Relaxed);
    grain.recurse(Tree(10, &leaf));
    assert_eq!(count.load(Relaxed), before + 1024);
}

/// A tree that is a list.
struct Comb(u32);

impl Recursion for Comb {
    type Output = u32;

    fn solve(self, recurse: impl Recurse) -> u32 {
        if self.0 == 0 {
            return 0;
        }
        let (rest, tooth) = recurse.join(Comb(self.0 - 1), Comb(0));
        std::hint::black_box(rest) + tooth + 1
    }
}

#[test]
fn a_deep_recursion_needs_no_more_stack_than_a_plain_one() {
    let (runtime, always) = (Runtime::new(2), CutOff::new(Depth(u32::MAX), Leaf::Plain));
    let handing_over = CutOff::new(Depth(2), Leaf::Plain).handing_over(Depth(u32::MAX));
    let grains = [always, handing_over].map(|cut_off| Grain::new(&runtime, cut_off));
    for grain in grains.iter().chain([&Grain::untuned(&runtime)]) {
        assert_eq!(grain.recurse(Comb(25_000)), 25_000);
    }
}
