//! The events of a simulated flow, and what its cores, GPUs and links do about each.
//!
//! As in a real flow, core 0 is the caller: it submits until the window is full, and only then runs
//! tasks. In a cluster the cores are numbered node after node, and each node's first is its caller.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::mem::{replace, take};
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::gpu::SimulatedGpu;
use super::links::Links;
use super::memory::Traffic;
use super::queues::{Queues, SimulatedWorker};
use super::running::Running;
use crate::FlowError;
use crate::coherence::devices::Driver;
use crate::device::{Name, Ticket};
use crate::flow::{Executor, Value};
use crate::graph::Vacant;
use crate::policy::{Notify, Ready, WorkerId};
use crate::sync::{Spin, duration, lock};
use crate::view::{Hardware, Scheduler};

const CALLER: usize = 0;

pub(super) struct Timeline<'a>(&'a Queues<'a>, RefCell<State<'a>>);

struct State<'a> {
    queues: &'a Queues<'a>,
    /// By time, then by the order in which they were made.
    agenda: BinaryHeap<Reverse<(Duration, u64, Event)>>,
    events: u64,
    cores: Vec<Core>,
    /// For each node, the cores with nothing to do, the longest idle first.
    idle: Vec<Vec<usize>>,
    /// For each node, the cores whose tasks fork.
    forking: Vec<Vec<usize>>,
    /// The nodes on which those or the idle ones have changed.
    unsettled: Vec<usize>,
    traffic: Option<Traffic>,
    /// The messages that are under way, by their serial numbers.
    messages: FxHashMap<u64, Ready>,
    /// Those whose task waits for its data.
    waiting: Vec<usize>,
    /// The caller goes back to submitting once this many tasks have finished.
    goal: u64,
    drivers: Vec<Driver<'a, SimulatedGpu, SimulatedWorker<'a>>>,
    /// A bit for each driver that may be able to move.
    pending: u64,
    /// Whether the drivers are to look for copies that are wanted of them.
    may_have_transfers: bool,
    /// The directory's count of wanted downloads when they last did.
    wants: u64,
    /// Whether a copy has ended since the waiting cores last looked.
    has_data_moved: bool,
    links: Links,
    bytes_copied: u64,
    /// The platform's overheads. Those of submitting are a node's, for any task and for a message.
    submit: [Duration; 2],
    task: Duration,
    wake: Duration,
    launch: Duration,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Core(usize),
    Device(usize, Ticket, Duration),
    Message(u64),
}

#[derive(Default)]
struct Core {
    task: Option<Ready>,
    running: Running,
    /// The number of the event that ends its task. Help has made any earlier one void.
    event: u64,
    /// When it stops spinning and sleeps, if it is idle.
    awake_until: Duration,
}

impl<'a> Timeline<'a> {
    pub fn new(queues: &'a Queues<'a>, gpus: &'a mut [SimulatedGpu]) -> Self {
        let (machine, links) = (queues.machine, Links::new(gpus.len()));
        let overheads = machine.platform.overheads;
        machine.clock.set(duration(overheads.flow + overheads.gpu * gpus.len() as f64));
        let driver = |(place, gpu)| {
            Some(Driver::new(gpu, SimulatedWorker { queues, place }, machine.directory()?, place))
        };
        let pool =
            |node| (1..machine.threads).rev().map(|core| node * machine.threads + core).collect();
        let state = State {
            queues,
            agenda: BinaryHeap::new(),
            events: 0,
            cores: (0..machine.nodes * machine.threads).map(|_| Core::default()).collect(),
            idle: (0..machine.nodes).map(pool).collect(),
            forking: vec![Vec::new(); machine.nodes],
            unsettled: Vec::new(),
            traffic: machine.memory().map(Traffic::new),
            messages: FxHashMap::default(),
            waiting: Vec::new(),
            goal: 0,
            drivers: gpus.iter_mut().enumerate().filter_map(driver).collect(),
            pending: 0,
            may_have_transfers: false,
            wants: 0,
            has_data_moved: false,
            links,
            bytes_copied: 0,
            submit: [machine.nodes, 1].map(|nodes| duration(overheads.submit / nodes as f64)),
            task: duration(overheads.task),
            wake: duration(overheads.wake),
            launch: duration(overheads.launch),
        };
        Self(queues, state.into())
    }

    /// Brings the results to the host, after the last task. Gives the time, and the bytes that were copied.
    pub fn close(&self) -> Result<(Duration, u64), FlowError> {
        let (queues, state) = (self.0, &mut *self.1.borrow_mut());
        queues.failure.take().map_or(Ok(()), Err)?;
        queues.machine.directory().into_iter().for_each(|directory| lock(directory).retire_all());
        // The caller now helps with the copies.
        state.idle[0].push(CALLER);
        state.may_have_transfers = true;
        state.react();
        while state.next_event(Duration::MAX) {}
        queues.failure.take().map_or(Ok((queues.machine.now(), state.bytes_copied)), Err)
    }
}

// SAFETY: it runs no task, and follows one only during these calls. By `close` it has none left.
unsafe impl Executor for Timeline<'_> {
    unsafe fn submit(&self, ready: Option<Ready>) {
        let state = &mut *self.1.borrow_mut();
        // A rank goes through its own tasks, and through all those that move data.
        let machine = self.0.machine;
        let is_message = machine.network.as_ref().is_some_and(|it| it.is_posting.get());
        let submitted = machine.now() + state.submit[usize::from(is_message)];
        while state.next_event(submitted) {}
        self.0.machine.clock.set(submitted);
        if let Some(task) = ready {
            self.0.release(task, WorkerId(CALLER));
            state.may_have_transfers = true;
            state.react();
        }
    }

    unsafe fn register(&self, datum: usize, value: Value, name: Option<Name>) {
        // SAFETY: the caller's promise.
        let data = unsafe { value.0.as_ref() };
        if let Some(traffic) = &mut self.1.borrow_mut().traffic {
            traffic.register(datum, data.lines().bytes());
        }
        if let Some(directory) = self.0.machine.directory() {
            lock(directory).register(datum, data, name);
        }
    }

    fn fail(&self, error: FlowError) {
        self.0.fail(error);
    }

    fn is_closed(&self) -> bool {
        self.0.failure.borrow().is_some()
    }

    fn collect(&self, into: &mut Vec<Vacant>) {
        into.append(&mut self.0.vacant.borrow_mut());
    }

    unsafe fn work_until(&self, count: u64) {
        let state = &mut *self.1.borrow_mut();
        state.goal = count;
        let threads = self.0.machine.threads;
        for caller in (0..state.cores.len()).step_by(threads) {
            if state.cores[caller].task.is_none() {
                state.look_for_work(caller);
            }
        }
        state.react();
        while !self.is_closed()
            && (self.0.finished.get() < count || state.cores[CALLER].task.is_some())
        {
            if !state.next_event(Duration::MAX) && !state.wake_all() {
                self.fail(Scheduler::stalled());
            }
        }
        state.goal = 0;
        state.idle.iter_mut().for_each(|idle| idle.retain(|core| core % threads != CALLER));
        (0..state.idle.len()).for_each(|node| state.share_out(node));
    }
}

impl State<'_> {
    fn schedule(&mut self, time: Duration, event: Event) {
        self.events += 1;
        self.agenda.push(Reverse((time, self.events, event)));
    }

    /// Handles the next event, if there is one by `limit`.
    fn next_event(&mut self, limit: Duration) -> bool {
        if self.agenda.peek().is_none_or(|Reverse(next)| next.0 > limit) {
            return false;
        }
        let Some(Reverse((time, number, event))) = self.agenda.pop() else { return false };
        if matches!(event, Event::Core(core) if self.cores[core].event != number) {
            return true;
        }
        self.queues.machine.clock.set(time);
        match event {
            Event::Core(core) => {
                let task = self.cores[core].task.take().expect("a core's event ends its task");
                let (running, (node, worker)) = (self.cores[core].running, self.locate(core));
                self.queues.note(task.serial(), WorkerId(core), None, time - running.start);
                if running.forks() {
                    self.forking[node].retain(|&other| other != core);
                    let awake =
                        |&helper: &usize| self.cores[helper].awake_until = time + Spin::LIMIT;
                    self.idle[node].iter().for_each(awake);
                }
                let computes = worker < self.queues.machine.computing_cores();
                self.queues.finish(task, WorkerId(if computes { worker } else { CALLER }));
                self.look_for_work(core);
                self.may_have_transfers = true;
            }
            Event::Device(place, ticket, time) => {
                self.has_data_moved |= !self.drivers[place].device().is_running(ticket);
                self.drivers[place].device().end(ticket, time);
                self.drive(place);
                self.mark_pending(|driver| driver.is_waiting());
                self.may_have_transfers = true;
            }
            Event::Message(serial) => {
                let message = self.messages.remove(&serial).expect("it is under way");
                self.queues.finish(message, WorkerId(CALLER));
            }
        }
        self.react();
        true
    }

    /// Lets everyone do what they can at this instant. A real driver polls all the time; here it
    /// moves only when something has changed for it.
    fn react(&mut self) {
        self.hand_out_work();
        while let Some(node) = self.unsettled.pop() {
            self.share_out(node);
        }
    }

    /// Divides a node's idle cores evenly among its tasks that fork.
    fn share_out(&mut self, node: usize) {
        let (count, now) = (self.forking[node].len(), self.queues.machine.now());
        let helpers = self.idle[node].len() as f64 / count as f64;
        for index in 0..count {
            let core = self.forking[node][index];
            if self.cores[core].running.help(helpers, now) {
                self.schedule_end(core);
            }
        }
    }

    fn unsettle(&mut self, node: usize) {
        if !self.forking[node].is_empty() && self.unsettled.last() != Some(&node) {
            self.unsettled.push(node);
        }
    }

    fn schedule_end(&mut self, core: usize) {
        self.schedule(self.cores[core].running.end(), Event::Core(core));
        self.cores[core].event = self.events;
    }

    fn hand_out_work(&mut self) {
        loop {
            self.send_messages();
            self.notify();
            let Some(directory) = self.queues.machine.directory() else { return };
            if take(&mut self.has_data_moved) {
                take(&mut self.waiting).into_iter().for_each(|core| self.start(core));
            }
            let directory = lock(directory);
            let wants = replace(&mut self.wants, directory.wants());
            if take(&mut self.may_have_transfers) || wants != self.wants {
                self.mark_pending(|driver| driver.has_transfers(&directory));
            }
            drop(directory);
            let pending = take(&mut self.pending);
            if pending == 0 {
                return;
            }
            (0..self.drivers.len())
                .filter(|place| pending >> place & 1 == 1)
                .for_each(|place| self.drive(place));
        }
    }

    fn mark_pending(
        &mut self,
        which: impl Fn(&Driver<'_, SimulatedGpu, SimulatedWorker<'_>>) -> bool,
    ) {
        for (place, driver) in self.drivers.iter().enumerate() {
            self.pending |= u64::from(which(driver)) << place;
        }
    }

    /// The node of a core, and its number there.
    fn locate(&self, core: usize) -> (usize, usize) {
        (core / self.queues.machine.threads, core % self.queues.machine.threads)
    }

    fn send_messages(&mut self) {
        let (queues, Some(network)) = (self.queues, &self.queues.machine.network) else { return };
        for message in queues.outbox.take() {
            let (arrival, bytes) = network.send(&queues.uses(&message), queues.machine.now());
            self.bytes_copied += bytes as u64;
            self.schedule(arrival, Event::Message(message.serial()));
            self.messages.insert(message.serial(), message);
        }
    }

    /// Wakes a core for each task that has been pushed, until one on its node finds nothing.
    fn notify(&mut self) {
        let mut drained = None;
        if !self.queues.notifications.borrow().is_empty() {
            self.mark_pending(|driver| driver.is_hungry());
        }
        while let Some((node, whom)) = { self.queues.notifications.borrow_mut().pop() } {
            let place = |worker: WorkerId| {
                self.idle[node]
                    .iter()
                    .position(|&idle| idle == node * self.queues.machine.threads + worker.0)
            };
            let is_spinning = |&index: &usize| {
                self.cores[self.idle[node][index]].awake_until >= self.queues.machine.now()
            };
            let index = match whom {
                Notify::Worker(worker) => place(worker),
                _ if drained == Some(node) => None,
                Notify::Near(worker) => {
                    place(worker).filter(is_spinning).or_else(|| self.readiest_core(node))
                }
                Notify::Any => self.readiest_core(node),
            };
            if index.is_some_and(|index| !self.wake_idle(node, index))
                && !matches!(whom, Notify::Worker(_))
            {
                drained = Some(node);
            }
        }
    }

    /// The place among the idle of the last to become so, and one that computes if there is any.
    fn readiest_core(&self, node: usize) -> Option<usize> {
        let (idle, computing) = (&self.idle[node], self.queues.machine.computing_cores());
        idle.iter().rposition(|&core| self.locate(core).1 < computing).or(idle.len().checked_sub(1))
    }

    fn wake_all(&mut self) -> bool {
        let has_work = (0..self.idle.len())
            .any(|node| (0..self.idle[node].len()).any(|index| self.wake_idle(node, index)));
        self.mark_pending(|_| true);
        self.react();
        has_work || !self.agenda.is_empty()
    }

    /// Whether the idle core at `index` finds a task.
    fn wake_idle(&mut self, node: usize, index: usize) -> bool {
        let has_work = self.take_task(self.idle[node][index]);
        if has_work {
            self.idle[node].remove(index);
            self.unsettle(node);
        }
        has_work
    }

    fn look_for_work(&mut self, core: usize) {
        let (node, worker) = self.locate(core);
        self.cores[core].awake_until = self.queues.machine.now() + Spin::LIMIT;
        let is_submitting = worker == CALLER && self.goal == 0;
        if !self.take_task(core) && !is_submitting {
            self.idle[node].push(core);
        }
        self.unsettle(node);
    }

    fn take_task(&mut self, core: usize) -> bool {
        let (queues, (node, worker)) = (self.queues, self.locate(core));
        if worker == CALLER && queues.finished.get() >= self.goal {
            return false;
        }
        let computes = worker < queues.machine.computing_cores();
        let own = || computes.then(|| queues.pop(node, WorkerId(worker)))?;
        self.cores[core].task = queues.host_only.pop().or_else(own);
        let has_work = self.cores[core].task.is_some();
        if has_work {
            self.start(core);
        }
        has_work
    }

    /// Runs a core's task, or else lets it wait for its data.
    fn start(&mut self, core: usize) {
        let (queues, Core { task, awake_until, .. }) = (self.queues, &self.cores[core]);
        let Some(task) = task.as_ref().filter(|task| queues.fetch_to_host(task)) else {
            self.waiting.push(core);
            return;
        };
        let (now, description) = (queues.machine.now(), queues.description(task));
        let start = now + self.task + if now > *awake_until { self.wake } else { Duration::ZERO };
        let served = self.traffic.as_mut().map(|it| it.add(&description, &queues.uses(task), now));
        let work = queues.machine.work_of_a_core(&description);
        self.cores[core].running = Running::new(start, work, served.unwrap_or(now));
        self.schedule_end(core);
        if self.cores[core].running.forks() {
            let (node, _) = self.locate(core);
            self.forking[node].push(core);
            self.unsettle(node);
        }
    }

    fn drive(&mut self, place: usize) {
        let has_moved = self.drivers[place].step().expect("a simulated GPU does not fail");
        self.may_have_transfers |= has_moved;
        self.pending |= u64::from(has_moved && self.drivers[place].is_hungry()) << place;
        let machine = self.queues.machine;
        for index in 0..self.drivers[place].device().requests.len() {
            let copy = self.drivers[place].device().requests[index];
            let (end, time) = self.links.carry(machine, (place, copy), self.idle[0].len());
            self.bytes_copied = self.bytes_copied.saturating_add(copy.bytes as u64);
            self.schedule(end, Event::Device(place, copy.ticket, time));
        }
        let gpu = self.drivers[place].device();
        gpu.requests.clear();
        if let Some((ticket, start)) = gpu.run_next(machine.now(), self.launch) {
            let task = self.drivers[place].kernel(ticket).expect("its driver has launched it");
            let time = machine.actual_time(task, Some(place));
            self.schedule(start + time, Event::Device(place, ticket, time));
        }
    }
}
