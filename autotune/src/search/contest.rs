//! Comparisons of plans at one size, from which the local searches are built.

use tilework_models::Plan;

use super::{Meter, Race};
use crate::Stop;

pub(crate) struct Contest<'c, 'm> {
    pub race: &'c mut Race,
    pub meter: &'c mut Meter<'m>,
    pub repeats: usize,
    /// The tile sizes of the grid that suit this size, ascending.
    pub ladder: &'c [usize],
}

impl Contest<'_, '_> {
    /// Rates are jagged in the tile size, so one step down does not end a walk.
    const PATIENCE: usize = 2;

    /// The fastest of `rivals`, if it beats `holder` by more than the noise, and else `holder`.
    pub fn best(&mut self, holder: &Plan, rivals: &[Plan]) -> Result<Plan, Stop> {
        self.race.run(self.meter, [holder].into_iter().chain(rivals), self.repeats)?;
        let leader = if rivals.is_empty() { holder } else { self.race.leader(rivals) };
        Ok(if self.race.beats(leader, holder) { leader } else { holder }.clone())
    }

    /// The plan with its best tile size, looking both ways along the ladder from its own.
    pub fn walk(&mut self, from: &Plan) -> Result<Plan, Stop> {
        let ladder = self.ladder;
        let start = ladder.partition_point(|&nb| nb < from.tile_size).min(ladder.len() - 1);
        let mut best = self.best(&from.with_tile_size(ladder[start]), &[])?;
        let (up, down) =
            (ladder[start + 1..].to_vec(), ladder[..start].iter().rev().copied().collect());
        for direction in [up, down] {
            let mut failures = 0;
            for rung in direction.into_iter().map(|nb| from.with_tile_size(nb)) {
                best = self.best(&best, std::slice::from_ref(&rung))?;
                failures = if best == rung { 0 } else { failures + 1 };
                if failures == Self::PATIENCE {
                    break;
                }
            }
        }
        Ok(best)
    }

    /// The best of `holder` and of `rivals`, each at every tile size of the ladder.
    pub fn sweep(&mut self, holder: &Plan, rivals: &[Plan]) -> Result<Plan, Stop> {
        let rungs = |plan| self.ladder.iter().map(move |&nb| Plan::with_tile_size(plan, nb));
        self.best(holder, &rivals.iter().flat_map(rungs).collect::<Vec<_>>())
    }

    /// The same, but only the rivals that come near at their own tile size try others.
    pub fn challenge(&mut self, holder: &Plan, rivals: &[Plan]) -> Result<Plan, Stop> {
        const NEAR: f64 = 1.1;
        let mut best = self.best(holder, rivals)?;
        for rival in rivals {
            if self.ladder.len() > 1 && self.race.seconds(rival) < NEAR * self.race.seconds(&best) {
                let walked = self.walk(rival)?;
                best = self.best(&best, &[walked])?;
            }
        }
        Ok(best)
    }
}
