//! The executor under loom, which tries every order of its threads' steps, and every stale value
//! that the memory model lets a load see. `tests/deep model` runs these.
#![cfg(loom)]

use std::sync::atomic::AtomicUsize as Tally;
use std::sync::atomic::Ordering::Relaxed;

use loom::sync::atomic::AtomicUsize;
use loom::sync::{Condvar, Mutex};
use tilework_runtime::policy::{Notify, Platform, Policy, Ready, WorkerId};
use tilework_runtime::replica::{PackedAs, shared};
use tilework_runtime::{Flow, FlowError, PolicyChoice, Resources, Runtime, Task, join};

/// Checks `caller` with up to so many preemptions, or `LOOM_MAX_PREEMPTIONS`. It fails on a deadlock,
/// and on a pool thread that never ends.
fn model(workers: usize, preemptions: usize, caller: fn(&Runtime)) {
    static SCHEDULES: Tally = Tally::new(0);
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.max_branches = 20_000;
    builder.check(move || {
        SCHEDULES.fetch_add(1, Relaxed);
        spawn(move || caller(&Runtime::new(workers))).join().unwrap();
    });
    println!("{} schedules so far", SCHEDULES.load(Relaxed));
}

/// Loom's own stacks are too small for a flow.
fn spawn(work: impl FnOnce() + Send + 'static) -> loom::thread::JoinHandle<()> {
    loom::thread::Builder::new().stack_size(128 << 10).spawn(work).unwrap()
}

/// Ordinary data. Nothing but the runtime orders its uses, so without that a read finds it stale.
#[derive(Default)]
struct Plain(AtomicUsize);

impl Plain {
    fn get(&self) -> usize {
        self.0.load(Relaxed)
    }

    fn set(&self, value: usize) {
        self.0.store(value, Relaxed);
    }
}

/// Lets nobody pass until all have come, so that a worker which is not woken means a deadlock.
struct Meeting(Mutex<usize>, Condvar);

impl Meeting {
    fn of(count: usize) -> Self {
        Self(Mutex::new(count), Condvar::new())
    }

    fn attend(&self) {
        let mut missing = self.0.lock().unwrap();
        *missing -= 1;
        self.1.notify_all();
        while *missing > 0 {
            missing = self.1.wait(missing).unwrap();
        }
    }
}

/// A write, two reads and a write.
fn diamond<'f>(flow: &Flow<'f, '_>, [x, left, right]: &'f mut [Plain; 3]) {
    let x = flow.borrow(x);
    flow.submit(Task::new("first", x.write(), |x| x.set(1)));
    for seen in [left, right] {
        flow.submit(Task::new("read", x.read(), |x| seen.set(x.get())));
    }
    flow.submit(Task::new("last", x.write(), |x| x.set(x.get() + 10)));
}

fn check_diamond(runtime: &Runtime, policy: &str, window: usize) {
    let mut data = <[Plain; 3]>::default();
    let flow = runtime.flow_builder().policy(policy.parse().unwrap()).window(window);
    flow.run(|flow| diamond(flow, &mut data)).unwrap();
    assert_eq!(data.each_ref().map(Plain::get), [11, 1, 1]);
}

#[test]
fn accesses_keep_their_order_with_stealing_queues() {
    model(2, 2, |runtime| check_diamond(runtime, "lws", 4));
}

#[test]
fn accesses_keep_their_order_with_one_queue_and_slots_that_are_reused() {
    model(2, 2, |runtime| check_diamond(runtime, "prio", 2));
}

#[test]
fn a_task_starts_once_when_two_others_release_it_together() {
    model(2, 2, |runtime| {
        let [mut a, mut b, sum] = <[Plain; 3]>::default();
        let flow = runtime.flow(|flow| {
            let (a, b) = (flow.borrow(&mut a), flow.borrow(&mut b));
            flow.submit(Task::new("a", a.write(), |a| a.set(1)));
            flow.submit(Task::new("b", b.write(), |b| b.set(2)));
            flow.submit(Task::new("add", (a.read(), b.read()), |(a, b)| {
                sum.set(sum.get() + a.get() + b.get())
            }));
        });
        flow.unwrap();
        assert_eq!(sum.get(), 3);
    });
}

/// Binds every task to the pool's thread, as `dmda` may.
#[derive(Default)]
struct Binding(Mutex<Vec<Ready>>);

impl Policy for Binding {
    fn push(&self, task: Ready, _: WorkerId, _: &dyn Platform) -> Notify {
        self.0.lock().unwrap().push(task);
        Notify::Worker(WorkerId(1))
    }

    fn pop(&self, worker: WorkerId, _: &dyn Platform) -> Option<Ready> {
        (worker.0 == 1).then(|| self.0.lock().unwrap().pop())?
    }
}

#[test]
fn a_flow_has_not_stalled_while_a_worker_comes_or_goes() {
    model(2, 3, |runtime| {
        let (done, policy) =
            (Plain::default(), PolicyChoice::custom("binding", |_| Binding::default()));
        let flow = runtime.flow_builder().policy(policy);
        flow.run(|flow| flow.submit(Task::new("set", (), |()| done.set(1)))).unwrap();
        assert_eq!(done.get(), 1);
    });
}

fn meet(runtime: &Runtime) {
    let meeting = Meeting::of(runtime.workers());
    let flow = runtime.flow(|flow| {
        for _ in 0..runtime.workers() {
            flow.submit(Task::new("meet", (), |()| meeting.attend()));
        }
    });
    flow.unwrap();
}

#[test]
fn a_sleeping_worker_is_woken_for_a_task() {
    model(2, 3, meet);
}

#[test]
fn two_sleeping_workers_are_woken_for_two_tasks() {
    model(3, 1, meet);
}

#[test]
fn two_callers_share_a_worker() {
    fn call(runtime: &Runtime) {
        let done = Plain::default();
        runtime.flow(|flow| flow.submit(Task::new("set", (), |()| done.set(1)))).unwrap();
        assert_eq!(done.get(), 1);
    }
    model(2, 1, |runtime| {
        // Loom must see the pool made before the other caller starts.
        runtime.flow_builder().workers(1).run(|_| ()).unwrap();
        let shared = runtime.clone();
        let other = spawn(move || call(&shared));
        call(runtime);
        other.join().unwrap();
    });
}

#[test]
fn no_task_runs_after_a_cancelled_flow_has_ended() {
    model(2, 3, |runtime| {
        let steps = std::sync::Arc::new(Plain::default());
        let flow = runtime.flow(|flow| {
            let steps = steps.clone();
            flow.submit(Task::new("slow", (), move |()| (1..=2).for_each(|step| steps.set(step))));
            flow.cancel();
        });
        let first = steps.get();
        loom::thread::yield_now();
        assert!(matches!(flow, Err(FlowError::Cancelled)));
        assert!(first != 1 && first == steps.get());
    });
}

#[test]
fn each_half_of_a_join_runs_once_and_is_seen() {
    model(2, 3, |runtime| {
        let halves = <[Plain; 2]>::default();
        let add = |half: usize| halves[half].set(halves[half].get() + 1);
        let seen = runtime.flow(|_| {
            join(|| add(0), || add(1));
            halves.each_ref().map(Plain::get)
        });
        assert_eq!(seen.unwrap(), [1, 1]);
    });
}

#[test]
fn a_sleeping_worker_is_woken_for_a_fork() {
    model(2, 3, |runtime| {
        let meeting = Meeting::of(2);
        runtime.flow(|_| join(|| meeting.attend(), || meeting.attend())).unwrap();
    });
}

#[test]
fn a_replica_is_whole_and_never_older_than_its_data() {
    model(2, 2, |runtime| {
        let resources = Resources { replica_bytes: 1 << 10, ..Resources::default() };
        let flow = resources.run(runtime.flow_builder(), |placement| {
            let flow = placement.flow();
            let x = flow.own(1usize);
            let read = || {
                Task::new("read", x.read(), |x| {
                    let fill = |copy: &mut [usize]| {
                        loom::thread::yield_now();
                        copy[0] = *x;
                    };
                    let replica = shared(&[x], PackedAs(0), 1, fill);
                    assert!(replica.is_none_or(|copy| copy == [*x]));
                })
            };
            (0..2).for_each(|_| flow.submit(read()));
            flow.submit(Task::new("write", x.write(), |mut x| *x = 2));
            flow.submit(read());
        });
        flow.unwrap();
    });
}
