//! Tasks that take equally long, and what is kept for each such class.

use rustc_hash::FxHashMap;
use tilework_models::{Precision, Shape};

use crate::Description;

/// A kernel goes by the address of its name. At worst that makes two classes of one.
type Key = (usize, usize, Option<Precision>, Shape, u64);

pub(crate) struct Classes<V> {
    numbers: FxHashMap<Key, usize>,
    last: Option<(Key, usize)>,
    /// By number, in the order in which the classes were met.
    pub values: Vec<V>,
}

impl<V> Default for Classes<V> {
    fn default() -> Self {
        Self { numbers: FxHashMap::default(), last: None, values: Vec::new() }
    }
}

impl<V> Classes<V> {
    /// The number of a task's class, whose value `new` makes if it is the first.
    #[inline]
    pub fn number(&mut self, task: &Description, new: impl FnOnce() -> V) -> usize {
        let Description { kernel, precision, shape, flops, .. } = *task;
        let key = (kernel.as_ptr().addr(), kernel.len(), precision, shape, flops.to_bits());
        if let Some((_, number)) = self.last.filter(|last| last.0 == key) {
            return number;
        }
        let number = *self.numbers.entry(key).or_insert_with(|| {
            self.values.push(new());
            self.values.len() - 1
        });
        self.last = Some((key, number));
        number
    }

    #[inline]
    pub fn value(&mut self, task: &Description, new: impl FnOnce() -> V) -> &mut V {
        let number = self.number(task, new);
        &mut self.values[number]
    }
}
