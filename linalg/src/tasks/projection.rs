//! W = Vᴴ·C for a long V, as a sum with a term for each range of tiles.
//!
//! The sum is a chain of tasks. Where tiles stay in place it is cut into several, which are added at
//! the end. Elsewhere the partial sums would have to travel, while one chain follows the tiles.

use super::ranges::{Sum, add, project};
use crate::tiles::{Graph, Step, Tiles, TilesMut};
use crate::{Element, Error};

/// The most ranges that are summed as one chain, since rounding errors grow along it.
const LONGEST_CHAIN: usize = 64;

/// The workspaces in which the columns of W are summed.
pub(crate) struct Projection<'f, T: 'static> {
    /// A tile for each column of tiles of C.
    pub w: TilesMut<'f, T>,
    /// The ranges of V whose sums may be kept apart.
    ranges: usize,
    /// A long column is summed in groups of this many.
    group: usize,
    /// For each column, the sums of its groups after the first.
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

    /// W[j] = V[k+1.., k]ᴴ · C[k+1.., j], for the k of `step`. Tells whether that had any terms.
    pub fn submit(
        &self,
        step: Step<'_, 'f, '_>,
        (v, is_reused): (&Tiles<'f, T>, bool),
        (c, j): (&Tiles<'f, T>, usize),
    ) -> Sum {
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
            project(v.reused(is_reused), c, into, std::mem::replace(&mut sum, Sum::Continues))
        }));
        if !apart.is_empty() {
            step.submit(add(&apart, w.write(0, j)));
        }
        sum
    }
}
