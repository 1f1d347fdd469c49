//! How much of a kernel's work idle cores can share, from the help that its tasks got.

use tilework_models::platform::speed_up;
use tilework_runtime::TracedTask;

/// A task that ran, in seconds.
#[derive(Clone, Copy)]
pub(super) struct Helped {
    duration: f64,
    /// What other cores spent on its forks.
    help: f64,
    /// The mean number of cores that had no task meanwhile.
    idle: f64,
}

/// For each task of a run on so many cores.
pub(super) fn observe(tasks: &[&TracedTask], cores: usize) -> Vec<Helped> {
    let span =
        |task: &TracedTask| [task.start, task.start + task.duration].map(|it| it.as_secs_f64());
    let mut changes =
        Vec::from_iter(tasks.iter().flat_map(|task| span(task).into_iter().zip([1.0, -1.0])));
    changes.sort_by(|a, b| a.0.total_cmp(&b.0));
    // At each change, the time that all cores have spent in tasks so far.
    let (mut running, mut last, mut spent) = (0.0, 0.0, 0.0);
    for (time, change) in &mut changes {
        spent += running * (*time - last);
        (running, last, *change) = (running + *change, *time, spent);
    }
    let spent_by = |time: f64| changes[changes.partition_point(|it| it.0 < time)].1;
    let helped = |task: &&TracedTask| {
        let ([start, end], duration) = (span(task), task.duration.as_secs_f64().max(1e-9));
        let busy = (spent_by(end) - spent_by(start)) / duration;
        Helped { duration, help: task.help.as_secs_f64(), idle: (cores as f64 - busy).max(0.0) }
    };
    tasks.iter().map(helped).collect()
}

/// The shared part with which these tasks would have got the help that they did, unless it is tiny.
pub(super) fn shared_part(tasks: &[Helped]) -> Option<f64> {
    let got: f64 = tasks.iter().map(|task| task.help).sum();
    let expected = |part: f64| -> f64 {
        tasks.iter().map(|task| task.duration * (speed_up(part, task.idle) - 1.0)).sum()
    };
    let hundredths = Vec::from_iter((1..100).map(|it| f64::from(it) / 100.0));
    let found = (got > 0.0).then(|| hundredths.partition_point(|&part| expected(part) <= got))?;
    Some(hundredths[found.checked_sub(1)?])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shared_part_is_that_of_amdahls_law() {
        // Of 10 s of work, 8 are shared among four cores.
        let helped = Helped { duration: 4.0, help: 6.001, idle: 3.0 };
        let alone = Helped { duration: 10.0, help: 0.0, idle: 0.0 };
        assert_eq!(shared_part(&[helped, alone]), Some(0.8));
        assert_eq!(shared_part(&[Helped { help: 0.0, ..helped }, alone]), None);
    }
}
