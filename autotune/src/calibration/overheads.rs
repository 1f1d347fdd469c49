//! The runtime's own costs, read off the gaps in traces.

use std::time::Duration;

use tilework_models::platform::Overheads;
use tilework_models::rounded;
use tilework_runtime::{Trace, TracedTask};

use crate::measure::median;

/// Several measurements of each overhead, in seconds.
#[derive(Default)]
pub(super) struct OverheadSamples {
    pub flow: Vec<f64>,
    pub gpu: Vec<f64>,
    pub launch: Vec<f64>,
    submit: Vec<f64>,
    task: Vec<f64>,
    wake: Vec<f64>,
}

impl OverheadSamples {
    /// In a trace of this many tasks, the caller submits them all before it runs one.
    const TASKS: std::ops::Range<usize> = 30..2000;

    pub fn add(&mut self, trace: &Trace) {
        if !Self::TASKS.contains(&trace.tasks().len()) {
            return;
        }
        let mut tasks: Vec<&TracedTask> = trace.tasks().collect();
        tasks.sort_by_key(|task| (task.worker, task.start));
        let (callers, others) = tasks.split_at(tasks.partition_point(|task| task.worker.0 == 0));
        let first = |tasks: &[&TracedTask]| {
            tasks.iter().map(|task| task.start).min().as_ref().map(Duration::as_secs_f64)
        };
        self.submit.extend(first(callers).map(|start| start / tasks.len() as f64));
        self.wake.extend(first(others));
        let successive = tasks.windows(2).filter(|pair| pair[0].worker == pair[1].worker);
        let gap = |pair: &[&TracedTask]| {
            pair[1].start.saturating_sub(pair[0].start + pair[0].duration).as_secs_f64()
        };
        self.task.push(typical(successive.map(gap).collect()));
    }

    pub fn medians(self) -> Overheads {
        let [flow, submit, task, wake, gpu, launch] =
            [self.flow, self.submit, self.task, self.wake, self.gpu, self.launch].map(typical);
        Overheads { flow, submit, task, wake, gpu, launch }
    }
}

fn typical(seconds: Vec<f64>) -> f64 {
    if seconds.is_empty() { 0.0 } else { rounded(median(seconds)).clamp(0.0, 1.0) }
}
