//! A forked child inherits no lock that it then waits for.

use std::io::{Read, Write};
use std::sync::Barrier;
use std::time::Duration;

use tilework::{Context, PlatformModel, Precision, Routine};

use super::factors;
use crate::process::{alone, detach, forked, holds_after_a_fork};
use crate::tiled;

#[test]
fn a_verbose_child_does_not_wait_for_standard_error() {
    alone(&[("TILEWORK_VERBOSE", "1")], || {
        let barrier = Barrier::new(2);
        let has_finished = std::thread::scope(|scope| {
            scope.spawn(|| {
                let _held = std::io::stderr().lock();
                barrier.wait();
                barrier.wait();
            });
            barrier.wait();
            let has_finished = holds_after_a_fork(|| factors(Context::shared().unwrap(), 9, 1.0));
            barrier.wait();
            has_finished
        });
        assert!(has_finished);
    });
}

/// Each round is a process that has never called the library, so first calls are forked too. The
/// parent then ends, and so gives up none of its locks on files.
#[test]
fn a_child_forked_at_any_moment_of_any_call_finishes() {
    alone(&[("TILEWORK_VERBOSE", "1")], || {
        let folder = tempfile::tempdir().unwrap();
        let [trace, saved] = ["trace.json", "platform.json"].map(|name| folder.path().join(name));
        let platform = concat!(env!("CARGO_MANIFEST_DIR"), "/models/platforms/mirage.json");
        let platform = PlatformModel::read(platform).unwrap();
        let mut rng = fastrand::Rng::with_seed(1);
        for round in 0..200 {
            let policy = rng.choice(crate::policies()).unwrap();
            let pooled = tiled(16, 3).policy(policy).build().unwrap();
            let plan = || Context::shared().unwrap().plan(Routine::Lu, Precision::F64, 50_000).plan;
            let calls: [&(dyn Fn() -> bool + Sync); 5] = [
                &|| factors(&pooled, 100, 1.0),
                &|| factors(&tiled(48, 1).kernels("faer").build().unwrap(), 100, 1.0),
                &|| factors(&tiled(16, 2).trace(&trace).build().unwrap(), 40, 1.0),
                &|| factors(Context::shared().unwrap(), 9, 1.0) && plan().cores > 0,
                &|| platform.save(&saved).is_ok(),
            ];
            let (call, delay) = (calls[round % calls.len()], rng.u64(..3000));
            let (mut reader, mut writer) = std::io::pipe().unwrap();
            let parent = forked(move || {
                std::thread::scope(|scope| {
                    scope.spawn(|| while call() {});
                    std::thread::sleep(Duration::from_micros(delay));
                    detach(|| writer.write_all(&[call().into()]).unwrap())
                })
            });
            let mut verdict = Vec::new();
            reader.read_to_end(&mut verdict).unwrap();
            assert_eq!((parent, &verdict[..]), (Ok(0), &[1][..]), "round {round}");
        }
    });
}
