//! What no schedule can beat, added up as tasks start.

use std::time::Duration;

use tilework_models::platform::speed_up;

use super::machine::SimulatedMachine;
use crate::Description;
use crate::graph::{Mode, Use};
use crate::summary::{Classes, best_division};
use crate::sync::duration;
use crate::view::Hardware;

#[derive(Default)]
pub(super) struct Bound {
    /// Those that the policy gets, and those that only a core can run.
    classes: [Classes<Class>; 2],
    /// For each piece of data, on endless workers: when its last write ends, and its last access.
    ends: Vec<(f64, f64)>,
    critical_path: f64,
}

struct Class {
    count: usize,
    /// On each of [`kinds`].
    seconds: Vec<f64>,
    fastest: f64,
}

/// Each kind of worker: its count, its place if it is a device, and whether it is the policy's.
fn kinds(machine: &SimulatedMachine<'_>) -> Vec<(usize, Option<usize>, bool)> {
    let (cores, devices) = (machine.computing_cores(), machine.devices());
    let mut kinds = vec![(cores, None, true), (machine.threads - cores, None, false)];
    for (place, device) in devices.iter().enumerate() {
        let mut same = (0..devices.len()).filter(|&other| devices[other].kind == device.kind);
        if same.next() == Some(place) {
            kinds.push((1 + same.count(), Some(place), true));
        }
    }
    kinds.retain(|kind| kind.0 > 0);
    kinds
}

impl Bound {
    /// A task comes after all that it depends on.
    pub fn add(
        &mut self,
        machine: &SimulatedMachine<'_>,
        task: &Description,
        uses: &[Use],
        is_host_only: bool,
    ) {
        let class = self.classes[usize::from(is_host_only)].value(task, || {
            let (_, shared) = machine.work_of_a_core(task);
            let times = |helpers: usize| {
                kinds(machine).into_iter().map(move |(_, place, is_worker)| {
                    let can_run = if is_host_only { place.is_none() } else { is_worker };
                    let speed =
                        if place.is_none() { speed_up(shared, helpers as f64) } else { 1.0 };
                    let time = machine.actual_time(task, place).as_secs_f64() / speed;
                    if can_run { time } else { f64::INFINITY }
                })
            };
            // Help from cores that do not compute is work that no kind of worker is charged for.
            let unpaid = machine.threads - machine.computing_cores();
            let helpers = if unpaid > 0 { machine.threads - 1 } else { 0 };
            let fastest = times(machine.threads - 1).fold(f64::INFINITY, f64::min);
            Class { count: 0, seconds: times(helpers).collect(), fastest }
        });
        class.count += 1;
        let mut start = 0.0_f64;
        for &(datum, mode) in uses {
            if datum >= self.ends.len() {
                self.ends.resize(datum + 1, (0.0, 0.0));
            }
            start = start.max(if mode == Mode::Write {
                self.ends[datum].1
            } else {
                self.ends[datum].0
            });
        }
        let end = start + class.fastest;
        for &(datum, mode) in uses {
            let (written, used) = self.ends[datum];
            self.ends[datum] =
                if mode == Mode::Write { (end, end) } else { (written, used.max(end)) };
        }
        self.critical_path = self.critical_path.max(end);
    }

    /// The critical path, and the time of the best division of work.
    pub fn of(&self, machine: &SimulatedMachine<'_>) -> (Duration, Duration) {
        let workers: Vec<usize> = kinds(machine).iter().map(|kind| kind.0).collect();
        let classes = self.classes.iter().flat_map(|classes| &classes.values);
        let division =
            best_division(&workers, classes.map(|class| (class.count as f64, &class.seconds[..])));
        (duration(self.critical_path), duration(division))
    }
}
