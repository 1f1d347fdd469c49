//! The feature `counts`: atomics that tell what they would cost on a machine of many cores.
//!
//! A table plays the caches, as if each thread had a core. A cache line moves when a thread writes
//! it after another has used it, or reads it after another has written it. A lock is one write.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rustc_hash::FxHashMap;

use super::{Counts, Event};

static TOTALS: [AtomicU64; 4] = [const { AtomicU64::new(0) }; 4];

/// For each line: how often it has been written, whether it has been read since, and its last writer.
static LINES: [AtomicU64; 1 << 22] = [const { AtomicU64::new(0) }; 1 << 22];
const WRITER: u64 = (1 << 15) - 1;
const IS_SHARED: u64 = 1 << 15;
const VERSION: u64 = 1 << 16;

struct Cache {
    thread: u64,
    versions: FxHashMap<usize, u64>,
}

thread_local!(static CACHE: RefCell<Cache> = {
    static THREADS: AtomicU64 = AtomicU64::new(0);
    let thread = THREADS.fetch_add(1, Relaxed) & WRITER;
    Cache { thread, versions: FxHashMap::default() }.into()
});

pub(crate) fn count(event: Event) {
    TOTALS[event as usize].fetch_add(1, Relaxed);
}

pub(crate) fn take_counts() -> Option<Counts> {
    let [locks, probes, lines_written, lines_read] =
        TOTALS.each_ref().map(|it| it.swap(0, Relaxed));
    Some(Counts { locks, probes, lines_written, lines_read })
}

pub(super) fn touch<T>(place: &T, is_write: bool) {
    let number = std::ptr::from_ref(place).addr() / 64 % LINES.len();
    _ = CACHE.try_with(|cache| {
        let (Cache { thread, versions }, line) = (&mut *cache.borrow_mut(), &LINES[number]);
        let state = line.load(Relaxed);
        let (version, is_foreign) =
            (state / VERSION, state >= VERSION && state & WRITER != *thread);
        if is_write {
            line.store((version + 1) * VERSION + *thread, Relaxed);
            (is_foreign || state & IS_SHARED != 0).then(|| count(Event::LineWritten));
        } else if is_foreign && versions.insert(number, version) != Some(version) {
            line.fetch_or(IS_SHARED, Relaxed);
            count(Event::LineRead);
        }
    });
}

#[allow(dead_code)]
pub(crate) mod atomic {
    pub use std::sync::atomic::{Ordering, fence};

    use super::touch;

    macro_rules! counted {
        ($name:ident, $value:ty, $($change:ident),*) => {
            #[derive(Default)]
            pub struct $name(std::sync::atomic::$name);

            impl From<$value> for $name {
                fn from(value: $value) -> Self {
                    Self::new(value)
                }
            }

            impl $name {
                pub fn new(value: $value) -> Self {
                    Self(value.into())
                }

                pub fn load(&self, order: Ordering) -> $value {
                    touch(self, false);
                    self.0.load(order)
                }

                pub fn store(&self, value: $value, order: Ordering) {
                    touch(self, true);
                    self.0.store(value, order);
                }

                $(pub fn $change(&self, value: $value, order: Ordering) -> $value {
                    touch(self, true);
                    self.0.$change(value, order)
                })*
            }
        };
    }

    counted!(AtomicBool, bool, swap);
    counted!(AtomicU64, u64, swap, fetch_add, fetch_sub, fetch_and, fetch_or);
    counted!(AtomicUsize, usize, swap, fetch_add, fetch_sub, fetch_and, fetch_or);
}
