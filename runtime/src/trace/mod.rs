//! The record of a run: its tasks, their dependencies, and when and where each ran.

mod dot;
mod perfetto;

use std::time::Duration;

use petgraph::Direction::Incoming;
use petgraph::graph::{DiGraph, NodeIndex};

use crate::Description;
use crate::graph::Mode;
use crate::graph::Uses;
use crate::policy::WorkerId;

/// What the submitting thread notes of a task.
pub(crate) struct Submission {
    pub serial: u64,
    pub description: Description,
    pub accesses: Uses,
}

/// What a worker notes of a task.
pub(crate) struct Span {
    pub serial: u64,
    pub worker: WorkerId,
    pub lane: Option<Lane>,
    pub start: Duration,
    pub end: Duration,
    pub cost: Option<Duration>,
    pub help: Duration,
}

/// One of a GPU's streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Lane {
    /// The GPU's number.
    pub device: usize,
    /// The stream's.
    pub lane: usize,
}

/// A task that ran.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TracedTask {
    /// What it was.
    pub description: Description,
    /// Where it ran.
    pub worker: WorkerId,
    /// Where on a GPU, if the worker drives one.
    pub lane: Option<Lane>,
    /// When it started, counted from the start of the flow.
    pub start: Duration,
    /// How long it took.
    pub duration: Duration,
    /// How much of its worker's time it took, which on a GPU it may share with others. Nothing for
    /// a GPU's first call of a kernel, which also loads it.
    pub cost: Option<Duration>,
    /// The time that other cores spent on what it [forked](crate::join).
    pub help: Duration,
}

/// The record of one flow, which [`FlowBuilder::trace`](crate::FlowBuilder::trace) fills.
///
/// Tasks are numbered from 0 in the order of their submission. Those that a failure kept from
/// running are left out.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    graph: DiGraph<TracedTask, ()>,
}

/// How a trace's timeline and its graph begin, with tasks and without. Other programs' files in the
/// same two formats begin otherwise.
pub const TRACE_BEGINNINGS: [&str; 4] = [
    concat!(r#"{"traceEvents": ["#, "\n", r#"{"ph":"M","name":"thread_name","pid":1,"tid":1,"#),
    "{\"traceEvents\": [\n]}\n",
    "digraph {\n    0 [ label = \"0: ",
    "digraph {\n}\n",
];

impl Trace {
    pub(crate) fn new(log: &[Submission], mut spans: Vec<Span>) -> Self {
        spans.sort_by_key(|span| span.serial);
        let mut graph = DiGraph::with_capacity(spans.len(), 2 * spans.len());
        let mut spans = spans.into_iter().peekable();
        // For each piece of data, its last writer and the readers since.
        let mut uses: Vec<(Option<NodeIndex>, Vec<NodeIndex>)> = Vec::new();
        let mut earlier = Vec::new();
        for &Submission { serial, description, ref accesses } in log {
            let Some(Span { worker, lane, start, end, cost, help, .. }) =
                spans.next_if(|span| span.serial == serial)
            else {
                continue;
            };
            let duration = end - start;
            let task = graph.add_node(TracedTask {
                description,
                worker,
                lane,
                start,
                duration,
                cost,
                help,
            });
            for &(data, mode) in accesses {
                uses.resize_with(uses.len().max(data + 1), Default::default);
                let (writer, readers) = &mut uses[data];
                if mode == Mode::Read || readers.is_empty() {
                    earlier.extend(*writer);
                }
                match mode {
                    Mode::Read => readers.push(task),
                    Mode::Write => {
                        earlier.append(readers);
                        *writer = Some(task);
                    }
                }
            }
            earlier.sort_unstable();
            earlier.dedup();
            earlier.drain(..).for_each(|before| _ = graph.add_edge(before, task, ()));
        }
        Self { graph }
    }

    /// The tasks, by number.
    pub fn tasks(&self) -> impl ExactSizeIterator<Item = &TracedTask> {
        self.graph.raw_nodes().iter().map(|node| &node.weight)
    }

    /// The pairs `(a, b)` of task numbers in which `b` had to wait for `a`.
    pub fn dependencies(&self) -> impl Iterator<Item = (usize, usize)> {
        self.graph.raw_edges().iter().map(|edge| (edge.source().index(), edge.target().index()))
    }

    /// The numbers of the chain of dependent tasks that took longest, first to last. No number of
    /// workers runs the flow in less time than this chain.
    pub fn critical_path(&self) -> Vec<usize> {
        // The order of submission is a topological order.
        let mut chains: Vec<(Duration, Option<usize>)> = Vec::new();
        for task in self.graph.node_indices() {
            let before = self.graph.neighbors_directed(task, Incoming).map(NodeIndex::index);
            let longest = before.max_by_key(|&index| chains[index].0);
            let so_far = longest.map_or(Duration::ZERO, |index| chains[index].0);
            chains.push((so_far + self.graph[task].duration, longest));
        }
        let last = (0..chains.len()).max_by_key(|&index| chains[index].0);
        let mut path: Vec<usize> = std::iter::successors(last, |&index| chains[index].1).collect();
        path.reverse();
        path
    }
}

/// Adds a flow that ran after those of `trace`. Its first tasks wait for the one that ended last.
pub fn append_trace(trace: &mut Trace, next: &Trace) {
    let end = |task: &TracedTask| task.start + task.duration;
    let last = trace.graph.node_indices().max_by_key(|&task| end(&trace.graph[task]));
    let (count, delay) =
        (trace.graph.node_count(), last.map_or(Duration::ZERO, |task| end(&trace.graph[task])));
    for own in next.graph.node_indices() {
        let task = trace.graph.add_node(TracedTask {
            start: delay + next.graph[own].start,
            ..next.graph[own].clone()
        });
        let earlier = next
            .graph
            .neighbors_directed(own, Incoming)
            .map(|it| NodeIndex::new(count + it.index()));
        let mut earlier = Vec::from_iter(earlier);
        earlier.extend(last.filter(|_| earlier.is_empty()));
        earlier.into_iter().rev().for_each(|before| _ = trace.graph.add_edge(before, task, ()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Mode::{Read, Write};

    /// A writer, two readers of which the second is slow, and a writer.
    fn diamond() -> Trace {
        let tasks =
            [("fi\"ll", Write, 2), ("quick", Read, 1), ("slow", Read, 5), ("end", Write, 1)];
        let (log, spans): (Vec<_>, _) = (1..)
            .zip(tasks)
            .map(|(serial, (kernel, mode, ms))| {
                let description = Description::named(kernel);
                let start = Duration::from_millis(10 * serial);
                let end = start + Duration::from_millis(ms);
                let span = Span {
                    serial,
                    worker: WorkerId(serial as usize % 2),
                    lane: None,
                    start,
                    end,
                    cost: None,
                    help: Duration::ZERO,
                };
                (Submission { serial, description, accesses: smallvec::smallvec![(7, mode)] }, span)
            })
            .unzip();
        Trace::new(&log, spans)
    }

    #[test]
    fn the_critical_path_takes_the_slow_branch() {
        assert_eq!(diamond().dependencies().collect::<Vec<_>>(), [(0, 1), (0, 2), (1, 3), (2, 3)]);
        assert_eq!(diamond().critical_path(), [0, 2, 3]);
    }

    #[test]
    fn dot_marks_the_critical_path_and_escapes_names() {
        let mut dot = Vec::new();
        diamond().write_dot(&mut dot).unwrap();
        let dot = String::from_utf8(dot).unwrap();
        let marked = |start: &str| {
            dot.lines().find(|line| line.trim().starts_with(start)).unwrap().contains("red")
        };
        assert_eq!(["0 -> 1", "0 -> 2", "1 [", "2 ["].map(marked), [false, true, false, true]);
        assert!(dot.contains(r#"fi\"ll"#), "{dot}");
    }

    #[test]
    fn perfetto_events_are_in_microseconds_on_their_workers_track() {
        let mut json = Vec::new();
        diamond().write_perfetto(&mut json).unwrap();
        let json: serde_json::Value = serde_json::from_slice(&json).unwrap();
        let events = json["traceEvents"].as_array().unwrap();
        let slow = events.iter().find(|event| event["name"] == "slow").unwrap();
        assert_eq!((slow["ts"].as_f64(), slow["dur"].as_f64()), (Some(30e3), Some(5e3)));
        let track = |event: &&serde_json::Value| event["ph"] == "M" && event["tid"] == slow["tid"];
        assert_eq!(events.iter().find(track).unwrap()["args"]["name"], "worker 1");
        assert_eq!(slow["args"]["critical"], true);
    }
}
