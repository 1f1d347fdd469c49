//! Which ranks have the current value of each piece of data. It follows the order of submission,
//! not that of execution, so every rank knows the same without a word to the others.

use crate::coherence::Holders;
use crate::distributed::Owner;
use crate::graph::{Mode, Use};

#[derive(Clone, Copy)]
pub(crate) enum Transfer {
    Copy { from: usize, to: usize },
    Create { rank: usize },
    Free { rank: usize },
}

#[derive(Default)]
pub(super) struct RankDirectory(Vec<Datum>);

struct Datum {
    owner: Owner,
    holders: Holders,
}

impl Datum {
    /// The holders form a binary tree, so that none sends a value more than twice.
    fn copy_to(&mut self, to: usize, transfer: &mut impl FnMut(Transfer)) {
        if !self.holders.contains(to) {
            let holders = self.holders.as_slice();
            transfer(Transfer::Copy { from: holders[(holders.len() - 1) / 2], to });
            self.holders.add(to);
        }
    }

    /// The owner keeps its memory, though not its value.
    fn keep_only(&mut self, keeper: Option<usize>, transfer: &mut impl FnMut(Transfer)) {
        for rank in self.holders.keep_only(keeper).filter(|&rank| Some(rank) != self.owner.rank()) {
            transfer(Transfer::Free { rank });
        }
    }
}

impl RankDirectory {
    pub fn register(&mut self, owner: Owner) {
        self.0.push(Datum { owner, holders: Holders::only(owner.rank()) });
    }

    /// The rank that runs a task, and the tile there that decided it. That is the first fixed tile
    /// that it writes, or the last that it reads, or its first that migrates.
    pub fn rank_of(&self, uses: &[Use]) -> (usize, [usize; 2]) {
        let fixed = |&(datum, _): &Use| match self.0[datum].owner {
            Owner::Fixed { rank, tile } => Some((rank, tile)),
            _ => None,
        };
        let migrating = |&(datum, _): &Use| match self.0[datum].owner {
            Owner::Migrating { rank, tile } => Some((rank, tile)),
            _ => None,
        };
        let held = |&(datum, _): &Use| Some((*self.0[datum].holders.as_slice().first()?, [0; 2]));
        (uses.iter().filter(|&&(_, mode)| mode == Mode::Write).find_map(fixed))
            .or_else(|| uses.iter().rev().find_map(fixed))
            .or_else(|| uses.iter().find_map(migrating))
            .or_else(|| uses.iter().find_map(held))
            .unwrap_or_default()
    }

    /// Makes the transfers that let `rank` read or write some data.
    pub fn acquire(&mut self, (datum, mode): Use, rank: usize, mut transfer: impl FnMut(Transfer)) {
        let datum = &mut self.0[datum];
        if datum.holders.as_slice().is_empty() {
            if mode == Mode::Write {
                transfer(Transfer::Create { rank });
                datum.holders.add(rank);
            }
            return;
        }
        // A panel is written on one rank, whose link could not serve all the readers.
        if let Owner::Fixed { rank: owner, .. } = datum.owner
            && mode == Mode::Read
            && !datum.holders.contains(rank)
            && !datum.holders.contains(owner)
        {
            datum.copy_to(owner, &mut transfer);
            datum.keep_only(Some(owner), &mut transfer);
        }
        datum.copy_to(rank, &mut transfer);
        if mode == Mode::Write {
            datum.keep_only(Some(rank), &mut transfer);
        }
    }

    /// Leaves the only copy with the owner, and tells which rank that is.
    pub fn return_to_owner(
        &mut self,
        datum: usize,
        mut transfer: impl FnMut(Transfer),
    ) -> Option<usize> {
        let datum = &mut self.0[datum];
        let owner = datum.owner.rank();
        owner.into_iter().for_each(|owner| datum.copy_to(owner, &mut transfer));
        datum.keep_only(owner, &mut transfer);
        owner
    }
}
