//! Progress on standard error: a bar on a terminal, and a few lines in a log.

use std::collections::HashSet;
use std::fmt::Display;

use indicatif::{ProgressBar, ProgressStyle};
use tilework::internal::{Activity, is_busy};
use tilework::tuning::Progress;

use crate::{note, warn};

const STEPS: u64 = 1000;

/// The progress of one run.
pub struct ProgressLine {
    bar: ProgressBar,
    /// Whether a log gets a line for each stage, and not only for each fifth of the run.
    is_verbose: bool,
    logged: HashSet<String>,
    has_warned: bool,
}

impl ProgressLine {
    /// Says what the run is, and starts its bar.
    pub fn start(heading: impl Display, is_verbose: bool) -> Self {
        note(heading);
        let style =
            ProgressStyle::with_template("{elapsed:>4} [{wide_bar}] {percent:>3}% {msg:40}");
        let style = style.expect("the template is valid").progress_chars("=> ");
        // The bar is drawn only between samples: a ticking thread would disturb them.
        let bar = ProgressBar::new(STEPS).with_style(style);
        Self { bar, is_verbose, logged: HashSet::new(), has_warned: false }
    }

    /// Shows the sample that is about to start.
    pub fn show(&mut self, progress: Progress) {
        let Progress { routine, precision, n, done, .. } = progress;
        let activity = Activity::of(progress);
        let stage = match activity {
            Activity::Calibrating => format!("{routine} {precision}, timing kernels"),
            Activity::Simulating => format!("{routine} {precision}, simulating"),
            Activity::TuningGrains => "cut-offs and fusions".to_owned(),
            Activity::TuningKernels => format!("{precision}, the processor's parameters"),
            Activity::TuningCases => format!("{routine} {precision}, shapes and solves"),
            Activity::Confirming => "confirming".to_owned(),
            _ => format!("{routine} {precision}, n = {n}"),
        };
        if is_busy(progress) && !std::mem::replace(&mut self.has_warned, true) {
            self.bar.suspend(|| {
                warn("the cores are busy with other work, or throttled, which spoils the timings")
            });
        }
        let news =
            if self.is_verbose { stage.clone() } else { (5.0 * done).floor().min(4.0).to_string() };
        if self.bar.is_hidden() && self.logged.insert(news) {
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
