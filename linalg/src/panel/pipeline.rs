//! Items that are started in order, each of which needs the results of those before it as it goes.
//!
//! A worker takes the next item, and waits only for earlier ones, which others have taken and are running. So
//! one worker can do it all, and more need no barrier between the items.

use std::sync::{Mutex, OnceLock};

use tilework_runtime::join;

/// What each item has given, or nothing if its worker has unwound.
pub(super) struct Results<R>(Vec<OnceLock<Option<R>>>);

impl<R> Results<R> {
    /// Waits for that of an earlier item. Without one, there is no point in going on.
    pub fn get(&self, item: usize) -> Option<&R> {
        /// About as long as a sleeping thread takes to wake, between offers of the core.
        const SPINS: usize = 64;
        const YIELDS: usize = 64;
        let result = &self.0[item];
        for round in (1..=SPINS * YIELDS).take_while(|_| result.get().is_none()) {
            if round % SPINS == 0 { std::thread::yield_now() } else { std::hint::spin_loop() }
        }
        result.wait().as_ref()
    }
}

/// Runs `stage` on each item, with its number. A stage must not fork: while it waited for the join, its worker
/// could take a later item, and wait for itself.
pub(super) fn pipeline<I: Send, R: Send + Sync>(
    items: Vec<I>,
    stage: impl Fn(usize, I, &Results<R>) -> Option<R> + Sync,
) {
    struct Settled<'a, R>(&'a OnceLock<Option<R>>);
    impl<R> Drop for Settled<'_, R> {
        fn drop(&mut self) {
            self.0.get_or_init(|| None);
        }
    }

    let results = Results(items.iter().map(|_| OnceLock::new()).collect());
    let queue = Mutex::new(items.into_iter().enumerate());
    let queue = || queue.lock().expect("nothing unwinds while it is locked");
    let work = || {
        for (index, item) in std::iter::from_fn(|| queue().next()) {
            let settled = Settled(&results.0[index]);
            let Some(result) = stage(index, item, &results) else { return };
            settled.0.get_or_init(|| Some(result));
        }
    };
    recruit(&work, results.0.len() / 2, &|| queue().len());
}

/// Has up to so many workers do the `work`. Each that joins in offers it to one more.
fn recruit(work: &(dyn Fn() + Sync), workers: usize, left: &(dyn Fn() -> usize + Sync)) {
    if workers > 1 && left() > 1 {
        join(work, || recruit(work, workers - 1, left));
    } else {
        work();
    }
}
