//! Each policy's decisions, on a made-up machine.

use std::cell::RefCell;

use super::*;

/// Four workers in two pairs, (0, 2) and (1, 3). Worker 3 is four times as fast as the others and
/// has a memory of its own, which lacks `serial / 100` megabytes of a task and gets one a second.
#[derive(Default)]
struct Uneven {
    prefetched: RefCell<Vec<(u64, usize)>>,
}

impl Platform for Uneven {
    fn workers(&self) -> usize {
        4
    }
    fn now(&self) -> Duration {
        Duration::ZERO
    }
    fn distance(&self, from: WorkerId, to: WorkerId) -> usize {
        (from.0 + to.0) % 2
    }
    fn description(&self, _: &Ready) -> Description {
        Description::named("work")
    }
    fn time_of(&self, _: &Description, worker: WorkerId) -> Duration {
        Duration::from_secs(if worker.0 == 3 { 10 } else { 45 })
    }
    fn missing_bytes(&self, task: &Ready, worker: WorkerId) -> u64 {
        if worker.0 == 3 { (task.serial() / 100) << 20 } else { 0 }
    }
    fn transfer_time(&self, task: &Ready, worker: WorkerId) -> Duration {
        Duration::from_secs(self.missing_bytes(task, worker) >> 20)
    }
    fn prefetch(&self, task: &Ready, worker: WorkerId) {
        self.prefetched.borrow_mut().push((task.serial(), worker.0));
    }
}

/// Pushes `(serial, priority, by)`, and gives the policy and its platform.
fn loaded(name: &str, tasks: &[(u64, i64, usize)]) -> (Box<dyn Policy>, Uneven) {
    let platform = Uneven::default();
    let policy = name.parse::<PolicyChoice>().unwrap().build(&platform, &|| None);
    for &(serial, priority, by) in tasks {
        policy.push(Ready::detached(serial, priority), WorkerId(by), &platform);
    }
    (policy, platform)
}

/// All that `worker` is given, in order.
fn drain((policy, platform): &(Box<dyn Policy>, Uneven), worker: usize) -> Vec<u64> {
    std::iter::from_fn(|| policy.pop(WorkerId(worker), platform)).map(|t| t.serial()).collect()
}

#[test]
fn eager_is_first_in_first_out_and_prio_is_most_urgent_first() {
    let tasks = [(4, 0, 0), (2, 5, 1), (3, -1, 2), (1, 0, 3)];
    assert_eq!(drain(&loaded("eager", &tasks), 2), [4, 2, 3, 1]);
    assert_eq!(drain(&loaded("prio", &tasks), 2), [2, 1, 4, 3]);
}

#[test]
fn thieves_empty_their_own_queue_first_then_differ_in_their_victims() {
    let tasks = [(1, 0, 0), (2, 1, 0), (11, 9, 1), (12, 9, 1), (21, 0, 2), (22, 0, 2), (31, 9, 3)];
    assert_eq!(drain(&loaded("lws", &tasks), 0), [2, 1, 21, 22, 11, 12, 31]);
    assert_eq!(drain(&loaded("ws", &tasks), 0), [2, 1, 11, 21, 31, 12, 22]);
}

#[test]
fn dmda_loads_the_fast_worker_until_a_slow_one_would_finish_first() {
    let tasks: Vec<_> = (1..=6).map(|serial| (serial, serial as i64, 1)).collect();
    let dmda = loaded("dmda", &tasks);
    assert_eq!(*dmda.1.prefetched.borrow(), [(1, 3), (2, 3), (3, 3), (4, 3), (5, 1), (6, 0)]);
    assert_eq!([2, 3, 1, 0].map(|w| drain(&dmda, w)), [vec![], vec![1, 2, 3, 4], vec![5], vec![6]]);
}

#[test]
fn dmda_counts_transfers_and_the_running_task() {
    assert_eq!(drain(&loaded("dmda", &[(3400, 0, 2)]), 3), [3400]);
    assert_eq!(drain(&loaded("dmda", &[(3600, 0, 2)]), 2), [3600]);

    let (policy, platform) = loaded("dmda", &[(3000, 0, 0)]);
    assert!(policy.pop(WorkerId(3), &platform).is_some());
    let bound = policy.push(Ready::detached(1, 0), WorkerId(0), &platform);
    assert_eq!(bound, Notify::Worker(WorkerId(0)));
}

#[test]
fn dmdas_orders_by_priority_then_by_missing_data() {
    let tasks = [(1, 0, 0), (200, 7, 0), (100, 7, 0), (2, 3, 0)];
    assert_eq!(drain(&loaded("dmdas", &tasks), 3), [100, 200, 2, 1]);
}

#[test]
fn an_unknown_name_lists_the_choices() {
    assert_eq!(" DMDAS ".parse::<PolicyChoice>().unwrap().name(), "dmdas");
    let message = "fifo".parse::<PolicyChoice>().unwrap_err().to_string();
    assert!(message.contains("`fifo`") && message.contains("lws, ws, eager"), "{message}");
}

/// A core, and a busy GPU that holds data which takes `serial` seconds to bring home.
struct Busy;

impl Platform for Busy {
    fn workers(&self) -> usize {
        2
    }
    fn now(&self) -> Duration {
        Duration::ZERO
    }
    fn distance(&self, _: WorkerId, _: WorkerId) -> usize {
        1
    }
    fn description(&self, _: &Ready) -> Description {
        Description::named("work")
    }
    fn time_of(&self, _: &Description, _: WorkerId) -> Duration {
        Duration::from_secs(5)
    }
    fn kind(&self, worker: WorkerId) -> DeviceKind {
        [DeviceKind::Cpu, DeviceKind::Gpu(0)][worker.0]
    }
    fn backlog(&self, worker: WorkerId) -> Duration {
        Duration::from_secs([0, 1000][worker.0])
    }
    fn transfer_time(&self, task: &Ready, worker: WorkerId) -> Duration {
        Duration::from_secs([task.serial(), 0][worker.0])
    }
}

#[test]
fn dmda_relieves_a_busy_gpu_only_if_the_copies_cost_it_less_than_the_task() {
    let policy = "dmda".parse::<PolicyChoice>().unwrap().build(&Busy, &|| None);
    let bound = [4, 6].map(|seconds| policy.push(Ready::detached(seconds, 0), WorkerId(1), &Busy));
    assert_eq!(bound, [0, 1].map(|worker| Notify::Worker(WorkerId(worker))));
}

#[test]
fn homes_are_dealt_out_to_a_grid_of_workers() {
    let (policy, platform) = loaded("lws", &[]);
    for (serial, home) in (1..).zip([[2, 4], [5, 0], [0, 3], [7, 7]]) {
        policy.push(Ready::detached(serial, 0).at_home(home), WorkerId(0), &platform);
    }
    let taken =
        [3, 2, 1, 0].map(|worker| policy.pop(WorkerId(worker), &platform).unwrap().serial());
    assert_eq!(taken, [4, 3, 2, 1]);
}
