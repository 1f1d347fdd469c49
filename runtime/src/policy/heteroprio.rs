//! `heteroprio` (Agullo, Bramas, Coulaud, Darve, Messner and Takahashi): a shared queue for each
//! kernel, which each kind of worker visits in its own order.

use super::kinds::Kinds;
use super::queue::PriorityQueue;
use super::{Notify, Platform, Policy, Ready, WorkerId};
use crate::sync::{Mutex, lock};

pub(super) struct Heteroprio {
    kinds: Kinds,
    buckets: Mutex<Vec<Bucket>>,
}

struct Bucket {
    kernel: &'static str,
    tasks: PriorityQueue,
    len: usize,
    /// The time of its latest task on each kind of worker.
    seconds: Vec<f64>,
}

impl Heteroprio {
    pub fn new(platform: &dyn Platform) -> Self {
        Self { kinds: Kinds::new(platform), buckets: Mutex::default() }
    }

    /// How much slower `kind` is at a bucket's kernel than the best other kind, unless the workers
    /// of that kind would empty the bucket before this one had finished a task.
    fn slowdown(&self, bucket: &Bucket, kind: usize) -> Option<f64> {
        let others = bucket.seconds.iter().enumerate().filter(|&(other, _)| other != kind);
        let Some((rival, best)) = others.min_by(|a, b| a.1.total_cmp(b.1)) else {
            return Some(1.0);
        };
        let slowdown = bucket.seconds[kind] / best.max(f64::MIN_POSITIVE);
        (slowdown <= 1.0 || bucket.len as f64 > slowdown * self.kinds.counts[rival] as f64)
            .then_some(slowdown)
    }
}

impl Policy for Heteroprio {
    fn push(&self, task: Ready, _: WorkerId, platform: &dyn Platform) -> Notify {
        let (description, buckets) = (platform.description(&task), &mut *lock(&self.buckets));
        let kernel = description.kernel;
        let index =
            buckets.iter().position(|bucket| bucket.kernel == kernel).unwrap_or_else(|| {
                buckets.push(Bucket {
                    kernel,
                    tasks: PriorityQueue::default(),
                    len: 0,
                    seconds: Vec::new(),
                });
                buckets.len() - 1
            });
        let bucket = &mut buckets[index];
        if self.kinds.counts.len() > 1 {
            bucket.seconds.clear();
            bucket.seconds.extend(self.kinds.seconds(&description, platform));
        }
        bucket.tasks.push(task);
        bucket.len += 1;
        Notify::Any
    }

    fn pop(&self, worker: WorkerId, _: &dyn Platform) -> Option<Ready> {
        let buckets = &mut *lock(&self.buckets);
        let open = buckets.iter_mut().filter(|bucket| bucket.len > 0);
        let rated = open
            .filter_map(|bucket| Some((self.slowdown(bucket, self.kinds.of[worker.0])?, bucket)));
        let (_, bucket) = rated.min_by(|a, b| a.0.total_cmp(&b.0))?;
        bucket.len -= 1;
        bucket.tasks.pop()
    }
}
