//! Kernels' times, gathered from the traces of real factorisations.

use std::collections::BTreeMap;

use tilework_models::platform::{Curve, Sample, volume};
use tilework_models::{Shape, rounded};
use tilework_runtime::{Trace, TracedTask};

use super::help::{self, Helped};
use crate::search::Search;

/// Tasks of one run are merged if they have the same kernel and their volumes are within a factor
/// of four.
type Bin = (&'static str, usize, u32);

/// The runs of one routine on one kind of worker, at any tile sizes.
#[derive(Default)]
pub(super) struct KernelTimes {
    bins: BTreeMap<Bin, Entry>,
    /// The tasks on cores of each kernel.
    helped: BTreeMap<&'static str, Vec<Helped>>,
}

struct Entry {
    shape: Shape,
    /// How many tasks it stands for.
    tasks: usize,
    /// The time of that shape in each run.
    seconds: Vec<f64>,
}

impl KernelTimes {
    /// Adds a run with tiles of `nb`. It gives means, since the task that packs a tile pays for the
    /// others that read it.
    pub fn add<'t>(&mut self, nb: usize, tasks: impl Iterator<Item = &'t TracedTask>) {
        let mut bins = BTreeMap::<Bin, Vec<(Shape, f64)>>::new();
        for task in tasks.filter(|task| task.description.flops > 0.0) {
            let TracedTask { description, cost, help, .. } = task;
            let level = (1.0001 * volume(description.shape) / volume([nb; 3])).log(4.0);
            let bin = bins.entry((description.kernel, nb, (level + 64.0) as u32)).or_default();
            bin.extend(cost.map(|cost| (description.shape, (cost + *help).as_secs_f64())));
        }
        for (bin, mut tasks) in bins.into_iter().filter(|(_, tasks)| !tasks.is_empty()) {
            tasks.sort_by(|a, b| volume(a.0).total_cmp(&volume(b.0)));
            let shape = tasks[tasks.len() / 2].0;
            let new = Entry { shape, tasks: tasks.len(), seconds: Vec::new() };
            let entry = self.bins.entry(bin).or_insert(new);
            let work: f64 = tasks.iter().map(|task| volume(task.0)).sum();
            let time: f64 = tasks.iter().map(|task| task.1).sum();
            entry.seconds.push(time / work * volume(entry.shape));
        }
    }

    /// Adds the help that the tasks of a run on so many cores got.
    pub fn add_help(&mut self, trace: &Trace, cores: usize) {
        let tasks = Vec::from_iter(trace.tasks());
        for (task, helped) in tasks.iter().zip(help::observe(&tasks, cores)) {
            self.helped.entry(task.description.kernel).or_default().push(helped);
        }
    }

    /// A curve for each kernel. Of each tile size it keeps the few bins that took most time.
    pub fn curves(&self, search: &Search, order: Option<usize>) -> Vec<Curve> {
        const KEPT: usize = 3;
        let mut runs = BTreeMap::<(&str, usize), Vec<(f64, Sample)>>::new();
        for (&(kernel, nb, _), &Entry { shape: [m, n, k], tasks, ref seconds }) in &self.bins {
            let seconds = rounded(middle(seconds.clone())).clamp(1e-9, 1e5);
            let total = tasks as f64 * seconds;
            runs.entry((kernel, nb)).or_default().push((total, Sample(m, n, k, seconds)));
        }
        let mut kernels = BTreeMap::<&str, Vec<Sample>>::new();
        for ((kernel, _), mut samples) in runs {
            samples.sort_by(|a, b| b.0.total_cmp(&a.0));
            let kept = samples.iter().take(KEPT).map(|(_, sample)| sample);
            kernels.entry(kernel).or_default().extend(kept);
        }
        let curve = |(kernel, samples)| {
            let mut curve = Curve::new(kernel, Some(search.precision), samples);
            (curve.routine, curve.order) = (Some(search.routine), order);
            curve.shared = self.helped.get(kernel).and_then(|tasks| help::shared_part(tasks));
            curve
        };
        kernels.into_iter().map(curve).collect()
    }
}

/// The median. A model is of a usual run, so of two middles it takes the mean and not the faster.
fn middle(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}
