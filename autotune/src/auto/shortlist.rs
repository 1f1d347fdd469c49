//! The candidates at each size.

use tilework_models::Plan;

use super::{Auto, Size};
use crate::search::refine::{leaps, neighbours, refine};
use crate::search::{Contest, Race, subsets};
use crate::{Stop, default_tile_size};

/// A shortlist starts with at most so many of the simulator's plans, and only those this near.
const FIRST_FEW: usize = 6;
const NEAR: f64 = 1.2;
const MOST_CANDIDATES: usize = 64;
/// Up to this order, a single tile is always a candidate.
const WHOLE_UP_TO: usize = 600;
/// What is expected of a policy, a batch or a kernel set that is not the default, until it has run.
const OTHER_POLICY: f64 = 0.025;
const OTHER_BATCH: f64 = 0.01;
const OTHER_KERNELS: f64 = 0.2;
/// And of half the default tile size, above this order.
const HALF_THE_TILE: f64 = 0.04;
const CALIBRATED_UP_TO: usize = 3000;

impl Auto<'_> {
    /// The place among the sizes of order `n`, whose shortlist is drawn up if it has none.
    pub(super) fn shortlist(&mut self, n: usize) -> Result<usize, Stop> {
        let place = self.sizes.partition_point(|size| size.n < n);
        if self.sizes.get(place).is_some_and(|size| size.n == n) {
            return Ok(place);
        }
        let (search, mut race) = (self.search, Race::new(n));
        let below =
            self.sizes[..place].last().map(|size| self.as_simulated(self.plan(self.leader(size))));
        let best = self.simulate_plans(&mut race, below)?;
        let mut plans: Vec<Plan> = race.rivals().cloned().collect();
        let trials: Vec<_> =
            plans.iter().map(|plan| search.trial(n, plan, race.seconds(plan))).collect();
        // The rest of the climb is kept to show how the rate goes with the tile size.
        let is_rung = |plan: &&Plan| {
            **plan == best.with_tile_size(plan.tile_size)
                && search.grid.tile_sizes.contains(&plan.tile_size)
        };
        plans.iter().filter(is_rung).try_for_each(|plan| self.candidate(n, plan).map(drop))?;
        plans.retain(|plan| {
            *plan != best && plan.tile_size < n && race.seconds(plan) < NEAR * race.seconds(&best)
        });
        plans.sort_by(|a, b| race.seconds(a).total_cmp(&race.seconds(b)));
        plans.truncate(FIRST_FEW - 1);
        plans.insert(0, best);

        let untuned = search.space.untuned(search.routine, search.precision, n);
        let whole = search.grid.ladder(n).last().copied().filter(|&nb| nb >= n);
        let whole = whole.or(search.refines.then(|| n.next_multiple_of(8)));
        plans.extend(whole.filter(|_| n <= WHOLE_UP_TO).map(|nb| search.space.on(&[], nb)));
        plans.extend(search.refines.then(|| untuned.clone()));
        let mut shortlist = Vec::new();
        for plan in &plans {
            let candidate = self.candidate(n, plan)?;
            shortlist.extend((!shortlist.contains(&candidate)).then_some(candidate));
        }
        let (untuned, every_device) = (self.candidate(n, &untuned)?, search.every_device(&trials));
        let every_device = every_device.filter(|_| !search.space.gpus.is_empty());
        self.sizes
            .insert(place, Size { n, is_tuned: false, shortlist, untuned, every_device, duels: 0 });
        self.add_variants(place).map(|()| place)
    }

    /// The best plan on the simulator. Once every GPU pays, it does for larger matrices too.
    fn simulate_plans(&mut self, race: &mut Race, below: Option<Plan>) -> Result<Plan, Stop> {
        let (search, n) = (self.search, race.n());
        let (space, is_elsewhere) = (&search.space, self.stopwatch.is_none());
        let contest = &mut Contest {
            race,
            meter: &mut self.simulator,
            repeats: 1,
            ladder: search.grid.ladder(n),
        };
        let nb = below.as_ref().map_or(0, |plan| plan.tile_size);
        let mut best = if !search.tries_subsets && space.gpus.is_empty() {
            contest.walk(&space.on(&[], nb))?
        } else if below.is_some_and(|plan| plan.gpus == space.gpus) {
            let everyone = contest.walk(&space.on_every_device(nb))?;
            subsets::adjust_devices(contest, space, everyone)?
        } else {
            subsets::guided(contest, space, nb)?
        };
        if search.tries_subsets && !best.gpus.is_empty() {
            best = contest.best(&best, &space.with_other_policies(&best))?;
        }
        if search.refines && is_elsewhere && best.tile_size < n {
            best = refine(contest, &best)?;
        }
        Ok(best)
    }

    /// Adds the tile sizes around the leader's, and its variants.
    pub(super) fn widen(&mut self, place: usize) -> Result<(), Stop> {
        let size = &self.sizes[place];
        let (n, leader) = (size.n, self.plan(self.leader(size)));
        if self.search.refines && leader.tile_size < n {
            let mut plans = neighbours(n, leader);
            let (others, nb) =
                (size.shortlist.iter().map(|&other| self.plan(other).tile_size), leader.tile_size);
            let is_uncharted = |leap: &Plan| {
                others.clone().all(|other| {
                    if leap.tile_size > nb {
                        other < leap.tile_size
                    } else {
                        other > leap.tile_size
                    }
                })
            };
            plans.extend(leaps(n, leader).into_iter().filter(is_uncharted));
            plans
                .iter()
                .filter(|plan| plan.tile_size < n)
                .try_for_each(|plan| self.nominate(place, plan))?;
        }
        self.add_variants(place)
    }

    /// Adds the leader under each kernel set and batch and, on cores, each policy. Only real runs
    /// tell those apart.
    fn add_variants(&mut self, place: usize) -> Result<(), Stop> {
        if self.stopwatch.is_none() || !self.search.tries_subsets {
            return Ok(());
        }
        let (space, size) = (&self.search.space, &self.sizes[place]);
        let leader = self.plan(self.leader(size));
        let mut plans = space.with_other_kernels(leader);
        plans.extend(space.with_other_batches(leader, size.n));
        if leader.gpus.is_empty() && leader.tile_size < size.n {
            plans.extend(space.with_other_policies(leader));
        }
        plans.iter().try_for_each(|plan| self.nominate(place, plan))
    }

    fn nominate(&mut self, place: usize, plan: &Plan) -> Result<(), Stop> {
        if self.sizes[place].shortlist.len() < MOST_CANDIDATES {
            let candidate = self.candidate(self.sizes[place].n, plan)?;
            let shortlist = &mut self.sizes[place].shortlist;
            shortlist.extend((!shortlist.contains(&candidate)).then_some(candidate));
        }
        Ok(())
    }

    /// The number of a plan among the candidates, which it joins if it is new.
    pub(super) fn candidate(&mut self, n: usize, plan: &Plan) -> Result<usize, Stop> {
        let is_same = |other: &Plan| {
            other == plan
                || other.tile_size.min(plan.tile_size) >= n && other.kernels == plan.kernels
        };
        if let Some(known) =
            self.belief.candidates.iter().position(|other| other.n == n && is_same(&other.plan))
        {
            return Ok(known);
        }
        let usual = self.as_simulated(plan);
        let handicap = OTHER_POLICY * f64::from(usual.policy != plan.policy)
            + OTHER_KERNELS * f64::from(usual.kernels != plan.kernels)
            + OTHER_BATCH * f64::from(usual.batch != plan.batch)
            + self.unseen_traffic(n, plan);
        let simulated = self.simulator.sample(n, &usual)?;
        Ok(self.belief.add(n, plan.clone(), simulated, handicap))
    }

    /// Smaller tiles pass over the matrix more often, which costs a large one more than the smaller
    /// ones that were calibrated can show.
    fn unseen_traffic(&self, n: usize, plan: &Plan) -> f64 {
        if n <= CALIBRATED_UP_TO || !plan.gpus.is_empty() || self.stopwatch.is_none() {
            return 0.0;
        }
        let usual = default_tile_size(self.search.routine, self.search.precision, n, plan.cores);
        HALF_THE_TILE * (usual as f64 / plan.tile_size as f64).log2().max(0.0)
    }

    /// The plan that stands for this one on the simulator, which has the times of one kernel set
    /// and knows nothing of caches or batches.
    pub(super) fn as_simulated(&self, plan: &Plan) -> Plan {
        let mut usual = self.search.space.on(&plan.gpus, plan.tile_size);
        usual.cores = plan.cores;
        if !plan.gpus.is_empty() {
            usual.policy = plan.policy.clone();
        }
        usual
    }
}
