//! Progress on standard error: a bar on a terminal, and a line for each stage in a log.

use std::collections::HashSet;
use std::fmt::Display;

use indicatif::{ProgressBar, ProgressStyle};
use tilework::internal::Activity;
use tilework::tuning::Progress;

use crate::note;

const STEPS: u64 = 1000;

/// The progress of one run.
pub struct ProgressLine {
    bar: ProgressBar,
    logged: HashSet<String>,
}

impl ProgressLine {
    /// Says what the run is, and starts its bar.
    pub fn start(heading: impl Display) -> Self {
        note(heading);
        let style =
            ProgressStyle::with_template("{elapsed:>4} [{wide_bar}] {percent:>3}% {msg:40}");
        let style = style.expect("the template is valid").progress_chars("=> ");
        // The bar is drawn only between samples: a ticking thread would disturb them.
        Self { bar: ProgressBar::new(STEPS).with_style(style), logged: HashSet::new() }
    }

    /// Shows the sample that is about to start.
    pub fn show(&mut self, progress: Progress) {
        let Progress { routine, precision, n, done, .. } = progress;
        let activity = Activity::of(progress);
        let stage = match activity {
            Activity::Calibrating => format!("{routine} {precision}, timing kernels"),
            Activity::Simulating => format!("{routine} {precision}, simulating"),
            Activity::TuningGrains => "cut-offs and fusions".to_owned(),
            _ => format!("{routine} {precision}, n = {n}"),
        };
        if self.bar.is_hidden() && self.logged.insert(stage.clone()) {
            note(format_args!("{:3.0}% {stage}", 100.0 * done));
        }
        self.bar.set_position((done * STEPS as f64) as u64);
        let size = (activity == Activity::Simulating).then(|| format!(" n = {n}"));
        self.bar.set_message(stage + &size.unwrap_or_default());
    }

    /// Clears the bar.
    pub fn finish(self) {
        self.bar.finish_and_clear();
    }
}
