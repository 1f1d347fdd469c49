//! A factorisation on a model of a cluster: the real tasks, placement and messages, in a list
//! schedule by priority on each node's cores.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::time::Duration;

use tilework_kernels_cpu::KernelChoice;
use tilework_models::platform::{Basis, Cluster, PlatformModel};
use tilework_models::{Distribution, Shape};
use tilework_runtime::{Runtime, Task};

use super::{Cargo, Move, Ranks, Spread};
use crate::tiles::{Graph, Tiling};
use crate::{Call, Error};

/// The whole graph is held, which for LU at this size is ten million tasks.
pub const MAX_TILES_A_SIDE: usize = 320;

/// What a simulation of a cluster found.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ClusterSimulation {
    /// Until every tile is final, and at home.
    pub time: Duration,
    /// The tasks' time, divided among all the cores.
    pub bound: Duration,
    /// The tasks of all nodes.
    pub tasks: u64,
    /// What went over the network.
    pub bytes_sent: u64,
    /// The kernels whose times are not measurements, in alphabetical order.
    pub estimated: Vec<&'static str>,
}

/// Simulates a call on as many of the platform's nodes as the grid has, each with `cores` cores.
pub fn simulate(
    call: Call,
    (platform, cores): (&PlatformModel, usize),
    Distribution { grid, tile_size, .. }: Distribution,
) -> Result<ClusterSimulation, Error> {
    let refuse = |name, cause| Err(Error::Setting { name, cause });
    let (n, nodes) = (call.shape[0].max(call.shape[1]), platform.cluster.map_or(0, |it| it.nodes));
    let Some(cluster) = platform.cluster.filter(|_| (1..=nodes).contains(&grid.ranks())) else {
        return refuse("grid", format!("{grid} does not fit the platform's {nodes} nodes"));
    };
    if tile_size == 0 || n.div_ceil(tile_size) > MAX_TILES_A_SIDE {
        let cause =
            format!("{tile_size} cuts n = {n} into more than {MAX_TILES_A_SIDE} tiles a side");
        return refuse("tile size", cause);
    }
    let (mut plot, mut found) = (Plot::default(), ClusterSimulation::default());
    Runtime::new(1).flow(|flow| {
        let recorder = Recorder {
            plot: &mut plot,
            found: &mut found,
            platform,
            call,
            times: HashMap::new(),
            writers: vec![],
        };
        let tiling = Tiling { tile_size, batch: 1, offloads: false };
        let graph = Graph::new(flow, tiling, KernelChoice::best(), Default::default());
        let graph = graph.without_entries().spread_by(Spread::new(grid, recorder));
        call.submit(&graph);
        graph.spread().into_iter().for_each(Spread::finish);
    })?;
    let tasks = plot.jobs.iter().filter(|job| job.sender.is_none());
    let work: f64 = tasks.map(|job| f64::from(job.size)).sum();
    // Every rank goes through all the tasks, on one of its cores.
    let submission = platform.overheads.submit * found.tasks as f64;
    let time = plot.schedule(cluster, cores) + submission / cores as f64;
    let time = time.max(submission) + platform.overheads.flow;
    found.time = Duration::from_secs_f64(time.min(1e15));
    found.bound = Duration::from_secs_f64((work / (cores * grid.ranks()) as f64).min(1e15));
    found.estimated.sort_unstable();
    Ok(found)
}

const NONE: u32 = u32::MAX;

/// A task, or a message to `rank`.
struct Job {
    rank: u16,
    sender: Option<u16>,
    waits: u32,
    priority: i32,
    /// A task's seconds, or a message's bytes.
    size: f32,
    /// The first edge to what waits for it.
    edge: u32,
}

#[derive(Default)]
struct Plot {
    jobs: Vec<Job>,
    /// Each a job, and the next edge.
    edges: Vec<[u32; 2]>,
}

struct Recorder<'a> {
    plot: &'a mut Plot,
    found: &'a mut ClusterSimulation,
    platform: &'a PlatformModel,
    call: Call,
    times: HashMap<(&'static str, Shape), f32>,
    /// For each piece of data: the ranks that have had it since it was written, and by which job.
    writers: Vec<Vec<(usize, u32)>>,
}

impl Recorder<'_> {
    fn add(&mut self, job: Job, inputs: impl Iterator<Item = usize>, on: usize) -> u32 {
        let (number, Plot { jobs, edges }) = (self.plot.jobs.len() as u32, &mut *self.plot);
        jobs.push(job);
        for datum in inputs {
            self.writers.resize(self.writers.len().max(datum + 1), Vec::new());
            if let Some(&(_, writer)) = self.writers[datum].iter().rfind(|(rank, _)| *rank == on) {
                let next = std::mem::replace(&mut jobs[writer as usize].edge, edges.len() as u32);
                edges.push([number, next]);
                jobs[number as usize].waits += 1;
            }
        }
        number
    }
}

impl<'f> Ranks<'f> for Recorder<'_> {
    fn own(&self) -> Option<usize> {
        None
    }

    fn carry(&mut self, step: Move, cargo: &Cargo<'f>) {
        let Move::Copy { datum, from, to } = step else { return };
        let (rank, sender, size) = (to as u16, Some(from as u16), cargo.bytes as f32);
        let job = Job { rank, sender, waits: 0, priority: 0, size, edge: NONE };
        let number = self.add(job, [datum].into_iter(), from);
        self.writers[datum].push((to, number));
        self.found.bytes_sent += cargo.bytes as u64;
    }

    fn note(&mut self, rank: usize, task: &Task<'f>) {
        let (Self { platform, call, found, times, .. }, it) = (&mut *self, task.description());
        let size = *times.entry((it.kernel, it.shape)).or_insert_with(|| {
            let time = platform.timings.predict(it.work(), Some(call.setting()));
            let time = time.expect("a platform knows gemm");
            let is_guess =
                time.seconds > 0.0 && (platform.made_up || time.basis == Basis::Estimated);
            if is_guess && !found.estimated.contains(&it.kernel) {
                found.estimated.push(it.kernel);
            }
            (time.seconds + platform.overheads.task) as f32
        });
        let priority = it.priority as i32;
        let job = Job { rank: rank as u16, sender: None, waits: 0, priority, size, edge: NONE };
        let number = self.add(job, task.uses().map(|(datum, _)| datum), rank);
        for (datum, _) in task.uses().filter(|&(_, writes)| writes) {
            self.writers[datum].clear();
            self.writers[datum].push((rank, number));
        }
        self.found.tasks += 1;
    }

    fn finish(&mut self) {}
}

#[derive(Clone, Default)]
struct Node {
    busy: usize,
    ready: BinaryHeap<(i32, Reverse<u32>)>,
    /// When its links are free, outwards and inwards.
    free_at: [f64; 2],
}

impl Plot {
    /// The seconds until the last job ends.
    fn schedule(mut self, Cluster { nodes, network, .. }: Cluster, cores: usize) -> f64 {
        let mut nodes = vec![Node::default(); nodes];
        // The bits of a positive float are in its order.
        let (mut ends, mut now) = (BinaryHeap::<Reverse<(u64, u32)>>::new(), 0.0);
        let mut released = Vec::from_iter(
            (0..self.jobs.len() as u32).filter(|&it| self.jobs[it as usize].waits == 0),
        );
        let mut woken = Vec::new();
        loop {
            for number in released.drain(..) {
                let Job { rank, sender, priority, size, .. } = self.jobs[number as usize];
                let (to, Some(from)) = (usize::from(rank), sender.map(usize::from)) else {
                    nodes[usize::from(rank)].ready.push((priority, Reverse(number)));
                    woken.push(usize::from(rank));
                    continue;
                };
                let time = f64::from(size) / network.bytes_per_second;
                let start = nodes[from].free_at[0].max(now);
                nodes[from].free_at[0] = start + time;
                nodes[to].free_at[1] = nodes[to].free_at[1].max(start) + time;
                ends.push(Reverse(((nodes[to].free_at[1] + network.latency).to_bits(), number)));
            }
            for rank in woken.drain(..) {
                let node = &mut nodes[rank];
                while node.busy < cores
                    && let Some((_, Reverse(number))) = node.ready.pop()
                {
                    let end = now + f64::from(self.jobs[number as usize].size);
                    ends.push(Reverse((end.to_bits(), number)));
                    node.busy += 1;
                }
            }
            let Some(Reverse((end, number))) = ends.pop() else { return now };
            let Job { rank, sender, mut edge, .. } = self.jobs[number as usize];
            now = f64::from_bits(end);
            if sender.is_none() {
                nodes[usize::from(rank)].busy -= 1;
                woken.push(rank.into());
            }
            while let Some(&[next, later]) = self.edges.get(edge as usize) {
                self.jobs[next as usize].waits -= 1;
                released.extend((self.jobs[next as usize].waits == 0).then_some(next));
                edge = later;
            }
        }
    }
}
