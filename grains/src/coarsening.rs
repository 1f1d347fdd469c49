//! Tasks that are held back, so that some can be merged before they are submitted.

use rustc_hash::{FxHashMap, FxHashSet};
use tilework_runtime::{Flow, Mode, Task, uses};

use crate::identity::Identity;

/// Tasks in the order of the sequential program, of which any may be merged unless that would close
/// a cycle.
///
/// ```
/// # use {tilework_grains::TaskGraph, tilework_runtime::{Runtime, Task}};
///
/// Runtime::default().flow(|flow| {
///     let (x, y, mut graph) = (flow.own(1), flow.own(1), TaskGraph::new());
///     let first = graph.add(Task::new("first", x.write(), |mut x| *x += 1));
///     let second = graph.add(Task::new("second", (x.read(), y.write()), |(x, mut y)| *y += *x));
///     let third = graph.add(Task::new("third", y.read(), |y| assert_eq!(*y, 3)));
///     // The second would have to run both after and before these two.
///     assert!(graph.merge(first, third).is_err());
///     assert!(graph.merge(first, second).is_ok());
///     graph.submit(flow);
/// })?;
/// # Ok::<(), tilework_runtime::FlowError>(())
/// ```
#[must_use = "its tasks do nothing until it is submitted"]
pub struct TaskGraph<'flow> {
    id: Identity,
    nodes: Vec<Node<'flow>>,
    /// Groups of tasks, each after those that it waits for. A merge leaves one empty.
    groups: Vec<Vec<usize>>,
    count: usize,
    /// For each piece of data: its last writer, and its readers since.
    users: FxHashMap<usize, (Option<usize>, Vec<usize>)>,
}

struct Node<'flow> {
    task: Task<'flow>,
    waits_for: Vec<usize>,
    group: usize,
}

/// A task of one [`TaskGraph`]. After a merge it stands for the merged task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TaskId(Identity, usize);

/// Why two tasks were not merged.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum MergeError {
    /// Another task would have to run both after and before the merged one.
    #[error("merging tasks `{first}` and `{second}` would close a cycle through `{between}`")]
    #[non_exhaustive]
    Cycle {
        /// The earlier one's kernel.
        first: &'static str,
        /// The later one's.
        second: &'static str,
        /// That of a task that follows the first and precedes the second.
        between: &'static str,
    },
    /// A task is another graph's.
    #[error("a task to merge belongs to another graph")]
    Foreign,
}

impl Default for TaskGraph<'_> {
    fn default() -> Self {
        let (nodes, groups, users) = Default::default();
        Self { id: Identity::fresh(), nodes, groups, count: 0, users }
    }
}

impl<'flow> TaskGraph<'flow> {
    /// A graph with no tasks.
    pub fn new() -> Self {
        Self::default()
    }

    /// How many tasks it would submit.
    pub fn len(&self) -> usize {
        self.count
    }

    /// Whether it has no tasks.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Adds a task after all earlier ones.
    pub fn add(&mut self, task: Task<'flow>) -> TaskId {
        let (index, mut waits_for) = (self.nodes.len(), Vec::new());
        for (datum, mode) in uses(&task) {
            let (writer, readers) = self.users.entry(datum).or_default();
            waits_for.extend(*writer);
            if mode == Mode::Write {
                waits_for.append(readers);
                *writer = Some(index);
            } else {
                readers.push(index);
            }
        }
        self.nodes.push(Node { task, waits_for, group: self.groups.len() });
        self.groups.push(vec![index]);
        self.count += 1;
        TaskId(self.id, index)
    }

    /// Makes two tasks one, as by [`Task::merged_with`]. The time that this takes grows with the
    /// number of tasks between them.
    ///
    /// # Errors
    /// If that would close a cycle. The graph is then unchanged.
    pub fn merge(&mut self, a: TaskId, b: TaskId) -> Result<(), MergeError> {
        if a.0 != self.id || b.0 != self.id {
            return Err(MergeError::Foreign);
        }
        let [a, b] = [a, b].map(|task| self.nodes[task.1].group);
        let (first, second) = (a.min(b), a.max(b));
        if first == second {
            return Ok(());
        }
        // Those that follow the first must come after the merged task, and the others may go ahead.
        let mut followers = FxHashSet::from_iter([first]);
        for group in first + 1..second {
            if self.awaited_by(group).any(|other| followers.contains(&other)) {
                followers.insert(group);
            }
        }
        followers.remove(&first);
        if let Some(between) = self.awaited_by(second).find(|other| followers.contains(other)) {
            let [first, second, between] = [first, second, between].map(|group| self.kernel(group));
            return Err(MergeError::Cycle { first, second, between });
        }
        let mut window =
            Vec::from_iter((first..=second).map(|at| (at, std::mem::take(&mut self.groups[at]))));
        let (_, last) = window.pop().expect("the window ends with the second");
        window[0].1.extend(last);
        window.sort_by_key(|(at, _)| (followers.contains(at), *at == first));
        // The gap comes first, so that a group that keeps growing leaves its gaps behind.
        for (group, (_, tasks)) in (first + 1..).zip(window) {
            tasks.iter().for_each(|&task| self.nodes[task].group = group);
            self.groups[group] = tasks;
        }
        self.count -= 1;
        Ok(())
    }

    /// Merges successive tasks of each kernel, up to `count` into one. It leaves apart those of which
    /// one waits for the other, directly or not, so it closes no cycle.
    pub fn coarsen(&mut self, count: usize) {
        let mut open = FxHashMap::default();
        for task in (0..self.nodes.len()).take_while(|_| count > 1) {
            let Some(other) = open.insert(self.nodes[task].task.description().kernel, task) else {
                continue;
            };
            let [a, b] = [other, task].map(|task| self.nodes[task].group);
            let is_direct = self.awaited_by(a.max(b)).any(|group| group == a.min(b));
            if !is_direct && self.groups[a].len() + self.groups[b].len() <= count {
                _ = self.merge(TaskId(self.id, other), TaskId(self.id, task));
            }
        }
    }

    /// Submits the tasks. They give the result that they would have given unmerged.
    pub fn submit(self, flow: &Flow<'flow, '_>) {
        let mut tasks = Vec::from_iter(self.nodes.into_iter().map(|node| Some(node.task)));
        for mut group in self.groups {
            group.sort_unstable();
            let mut parts = group.into_iter().filter_map(|task| tasks[task].take());
            if let Some(first) = parts.next() {
                flow.submit(first.merged_with(parts));
            }
        }
    }

    /// The groups that one waits for, which may include itself.
    fn awaited_by(&self, group: usize) -> impl Iterator<Item = usize> {
        let awaited = self.groups[group].iter().flat_map(|&task| &self.nodes[task].waits_for);
        awaited.map(|&task| self.nodes[task].group)
    }

    fn kernel(&self, group: usize) -> &'static str {
        self.nodes[self.groups[group][0]].task.description().kernel
    }
}
