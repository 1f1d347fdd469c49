//! W = Vᴴ·C for a long V, as a sum with a term for each range of tiles.
//!
//! The sum is a chain of tasks. On cores it is cut into several, which are added at the end. Beside GPUs
//! the partial sums would have to travel, while one chain follows the tiles. Ranks each sum their own
//! tiles, and add the results up a binary tree.

use super::ranges::{Sum, add, project};
use crate::tiles::{Graph, In, Out, Step, Tiles, TilesMut};
use crate::{Element, Error};

/// The most ranges that are summed as one chain, since rounding errors grow along it.
const LONGEST_CHAIN: usize = 64;
/// The most chains that a rank has for one column, and the fewest tiles in each.
const MOST_CHAINS: usize = 8;
const SHORTEST_CHAIN: usize = 4;
/// So many chains, over all its columns, keep a rank's cores busy.
const CHAINS_A_RANK: usize = 64;

/// The workspaces in which the columns of W are summed.
pub(crate) struct Projection<'f, T: 'static> {
    /// A tile for each column of tiles of C.
    pub w: TilesMut<'f, T>,
    /// The ranges of V whose sums may be kept apart.
    ranges: usize,
    /// A long column is summed in groups of this many.
    group: usize,
    /// For each column, the sums of its groups after the first, or those of each rank's chains.
    groups: TilesMut<'f, T>,
    /// For the column that the next panel waits for, the sums of its ranges after the first.
    parts: Option<TilesMut<'f, T>>,
}

impl<'f, T: Element> Projection<'f, T> {
    /// For a W of this shape.
    pub fn new(flow: &Graph<'f, '_>, v: &Tiles<'f, T>, shape: [usize; 2]) -> Result<Self, Error> {
        let ranges = if flow.is_in_place() && shape[1] > 0 { v.ranges_from(1).count() } else { 0 };
        let group = if ranges > LONGEST_CHAIN { ranges.isqrt() } else { 1 };
        let later_groups = if group > 1 { (ranges - 1) / group } else { 0 };
        let later_groups =
            if flow.is_distributed() { MOST_CHAINS * v.ranges.period } else { later_groups };
        let w = flow.workspace(shape, flow.tile_size)?;
        let groups = flow.workspace([v.start(later_groups), shape[1]], flow.tile_size)?;
        Ok(Self { w, ranges, group, groups, parts: None })
    }

    /// The same, where the next panel waits for the column after each step's own. The ranges of that
    /// one work side by side, each into a tile of its own.
    pub fn looking_ahead(self, flow: &Graph<'f, '_>) -> Result<Self, Error> {
        let shape = [self.w.shape()[0], self.ranges.saturating_sub(1) * flow.tile_size];
        let is_cut = self.group == 1 && self.ranges > 1;
        Ok(Self {
            parts: is_cut.then(|| flow.workspace(shape, flow.tile_size)).transpose()?,
            ..self
        })
    }

    /// W[j] = V[k+1.., k]ᴴ · C[k+1.., j], for the k of `step`, which has so many `columns`. Tells
    /// whether that had any terms.
    pub fn submit(
        &self,
        step: Step<'_, 'f, '_>,
        (v, columns): (&Tiles<'f, T>, usize),
        (c, j): (&Tiles<'f, T>, usize),
    ) -> Sum {
        if step.flow.is_distributed() {
            return self.submit_on_ranks(step, (v, columns), (c, j));
        }
        let Self { w, group, groups, .. } = self;
        let parts = self.parts.as_ref().filter(|_| j == step.k + 1);
        let (mut sum, mut apart) = (Sum::Starts, Vec::new());
        step.submit_sum(v.ranges_from(step.k + 1).enumerate().map(|(index, rows)| {
            let part = (index / group).checked_sub(1).and_then(|part| match parts {
                Some(parts) => Some(parts.write(0, part)),
                None => (*group > 1).then(|| groups.write(part, j)),
            });
            if let Some(part) = part.as_ref().filter(|_| index % group == 0) {
                apart.push(part.0);
                sum = Sum::Starts;
            }
            let (v, c) = (v.read_range(rows.clone(), step.k), c.read_range(rows, j));
            let into = part.unwrap_or_else(|| w.write(0, j));
            project(v.reused(columns > 1), c, into, std::mem::replace(&mut sum, Sum::Continues))
        }));
        if !apart.is_empty() {
            step.submit(add(&apart, w.write(0, j)));
        }
        sum
    }

    fn submit_on_ranks(
        &self,
        step: Step<'_, 'f, '_>,
        (v, columns): (&Tiles<'f, T>, usize),
        (c, j): (&Tiles<'f, T>, usize),
    ) -> Sum {
        let (Step { flow, k, .. }, end) = (step, v.tile_rows());
        let [period, across] = flow.grid_shape();
        let wanted =
            if j == k + 1 { MOST_CHAINS } else { CHAINS_A_RANK / columns.div_ceil(across) };
        let gather = |sums: &[In<'f, T>]| {
            if sums.len() > 1 {
                step.submit(add(&sums[1..], Out(In { at: [k, j], ..sums[0] })));
                sums[1..].iter().for_each(|&sum| flow.done(sum));
            }
            sums[0]
        };
        // The root is the rank of the step's row, which comes last.
        let mut totals = Vec::new();
        for top in (k + 1..end).take(period).rev() {
            let count = (end - top).div_ceil(period);
            let len = count.div_ceil(wanted.clamp(1, MOST_CHAINS)).max(SHORTEST_CHAIN);
            let len = len.next_multiple_of(step.joined_tiles());
            let chain = |chain: usize| {
                let is_root = totals.is_empty() && chain == 0;
                let apart = || self.groups.read(top % period * MOST_CHAINS + chain, j);
                let (sum, first) =
                    (if is_root { self.w.read(0, j) } else { apart() }, top + chain * len * period);
                let ranges = step.own_ranges(first..end.min(first + len * period));
                step.submit_sum(ranges.take(step.updates_to_submit([first, j])).map(|rows| {
                    let (v, c) = (v.read_range(rows, k), c.read_range(rows, j));
                    let term = if rows.first == first { Sum::Starts } else { Sum::Continues };
                    project(v.reused(columns > 1), c, Out(sum), term)
                }));
                sum
            };
            totals.push(gather(&Vec::from_iter((0..count.div_ceil(len)).map(chain))));
        }
        while totals.len() > 1 {
            totals = totals.chunks(2).map(gather).collect();
        }
        if totals.is_empty() { Sum::Starts } else { Sum::Continues }
    }
}
