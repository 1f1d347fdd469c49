//! The legal ways to group a chain's operations into stages.
//!
//! A grouping is legal if each group can be a stage along some axis, and no two groups wait for each
//! other. Adding an operation mends neither fault, so a search can drop a grouping at its first.

use tilework_models::{Fusion, Stage};

use super::Dependences;

/// Operations by number, ascending in each group.
type Groups = Vec<Vec<usize>>;

impl Dependences {
    /// Every legal grouping, from the most fused.
    pub fn groupings(&self) -> impl Iterator<Item = Fusion> {
        let mut pending = vec![(0, Groups::new())];
        std::iter::from_fn(move || {
            loop {
                let (next, groups) = pending.pop()?;
                if next == self.count() {
                    return self.fusion(&groups);
                }
                pending
                    .extend(self.placements(&groups, next).rev().map(|groups| (next + 1, groups)));
            }
        })
    }

    /// Each operation joins the stage before it if the blocks then stay contiguous.
    pub fn default_fusion(&self) -> Fusion {
        let mut groups = Groups::new();
        for operation in 0..self.count() {
            let first = |operations: &[usize]| self.axes(operations).next();
            match groups.last_mut() {
                Some(last)
                    if first(&[&last[..], &[operation]].concat()) == first(last)
                        && first(last) == first(&[operation]) =>
                {
                    last.push(operation)
                }
                _ => groups.push(vec![operation]),
            }
        }
        self.fusion(&groups).expect("stages in the chain's order wait only for earlier ones")
    }

    /// Every operation in a stage of its own.
    pub fn unfused(&self) -> Fusion {
        let groups = Groups::from_iter((0..self.count()).map(|operation| vec![operation]));
        self.fusion(&groups).expect("an operation can run alone")
    }

    /// The legal groupings in which two of a legal fusion's stages are one, or one is cut in two.
    pub fn neighbours(&self, fusion: &Fusion) -> Vec<Fusion> {
        let stages = self.stages(fusion).unwrap_or_default();
        let (groups, mut found) =
            (Groups::from_iter(stages.into_iter().map(|it| it.operations)), vec![]);
        for (index, group) in groups.iter().enumerate() {
            for cut in 1..group.len() {
                let mut parted = groups.clone();
                let rest = parted[index].split_off(cut);
                parted.push(rest);
                found.extend(self.fusion(&parted));
            }
            for other in 0..index {
                let mut joined = groups.clone();
                let moved = joined.remove(index);
                joined[other].extend(moved);
                joined[other].sort_unstable();
                found.extend(self.fusion(&joined));
            }
        }
        found
    }

    /// The legal groupings with one more operation, which joins a group or starts one.
    fn placements(
        &self,
        groups: &Groups,
        operation: usize,
    ) -> impl DoubleEndedIterator<Item = Groups> {
        (0..=groups.len()).filter_map(move |index| {
            let mut groups = groups.clone();
            groups.resize(groups.len().max(index + 1), Vec::new());
            groups[index].push(operation);
            (self.axes(&groups[index]).next().is_some() && self.order(&groups).is_some())
                .then_some(groups)
        })
    }

    /// The groups, each after those that it waits for, unless some wait for each other.
    fn order<'g>(&self, groups: &'g Groups) -> Option<Vec<&'g Vec<usize>>> {
        let waits = |later: &[usize], earlier: &[usize]| {
            later.iter().any(|&later| earlier.iter().any(|&earlier| self.follows(earlier, later)))
        };
        let (mut left, mut order) = (Vec::from_iter(groups), Vec::new());
        left.sort_unstable();
        while !left.is_empty() {
            let is_free = |group: &&Vec<usize>| {
                left.iter().all(|other| other == group || !waits(group, other))
            };
            order.push(left.remove(left.iter().position(is_free)?));
        }
        Some(order)
    }

    fn fusion(&self, groups: &Groups) -> Option<Fusion> {
        let stage = |group: &Vec<usize>| {
            let names = group.iter().map(|&operation| self.operations[operation].name);
            let axis = self.axes(group).next()?;
            Some(Stage::new(names, axis, Self::DEFAULT_BLOCK))
        };
        self.order(groups)?.into_iter().map(stage).collect::<Option<Vec<_>>>().map(Fusion::new)
    }
}
