//! The candidates at each size.

use tilework_models::{Dimensions, Plan};

use super::{Auto, Size};
use crate::search::refine::{far_neighbours, neighbours, refine};
use crate::search::{Comparison, Search, subsets};
use crate::{Stop, default_tile_size};

/// A shortlist starts with at most so many of the simulator's plans, and only those this near.
const FIRST_FEW: usize = 6;
const NEAR: f64 = 1.2;
const MOST_CANDIDATES: usize = 64;
/// Up to this order, a single tile is always a candidate.
const WHOLE_UP_TO: usize = 600;
/// The penalty of a policy, a batch or a kernel set that is not the default, until it has run.
const OTHER_POLICY: f64 = 0.025;
const OTHER_BATCH: f64 = 0.01;
const OTHER_KERNELS: f64 = 0.2;
/// And of half the default tile size, above this order.
const HALF_THE_TILE: f64 = 0.04;
const CALIBRATED_UP_TO: usize = 3000;
/// The part of the simulator's differences between tile sizes that is believed, and the penalty of twice
/// or half the formula's.
const BELIEVED: f64 = 0.3;
const OFF_THE_FORMULA: f64 = 0.02;

impl Auto<'_> {
    /// The place among the sizes of order `n`, whose shortlist is drawn up if it has none.
    pub(super) fn shortlist(&mut self, n: usize) -> Result<usize, Stop> {
        let place = self.sizes.partition_point(|size| size.n < n);
        if self.sizes.get(place).is_some_and(|size| size.n == n) {
            return Ok(place);
        }
        let (search, space) = (self.search, &self.search.space);
        let below = self.sizes[..place].last().map(|size| self.plan(self.incumbent(size)).clone());
        let comparison = &mut Comparison::new(n, search.grid.distinct(n), 1, &mut self.simulator);
        let best = simulator_choice(search, comparison, below)?;
        let (mut tried, least) = (comparison.candidates(), comparison.seconds(&best));
        let every_device = search.every_device(n, &tried).filter(|_| !space.gpus.is_empty());
        // Its other tile sizes are kept to show how the rate goes with them.
        for (plan, _) in &tried {
            let nb = plan.tile_size;
            if *plan == best.with_tile_size(nb) && search.grid.tile_sizes.contains(&nb) {
                self.candidate(n, plan)?;
            }
        }
        tried.retain(|(plan, time)| *plan != best && plan.tile_size < n && *time < NEAR * least);
        tried.sort_by(|a, b| a.1.total_cmp(&b.1));
        let mut plans = vec![best];
        plans.extend(tried.into_iter().take(FIRST_FEW - 1).map(|(plan, _)| plan));

        let untuned = space.untuned(search.routine, search.precision, Dimensions::square(n));
        let whole = search.grid.distinct(n).last().copied().filter(|&nb| nb >= n);
        let whole = whole.or(search.refines.then(|| n.next_multiple_of(8)));
        plans.extend(whole.filter(|_| n <= WHOLE_UP_TO).map(|nb| space.on(&[], nb)));
        plans.extend(search.refines.then(|| untuned.clone()));
        // A short calibration may lead the simulator far from these, and the best is often among them.
        let step = search.tile_step().filter(|_| untuned.gpus.is_empty() && untuned.tile_size < n);
        let usual = step.into_iter().flat_map(|step| by_steps(&untuned, step));
        plans.extend(usual.filter(|plan| plan.tile_size < n));
        let mut shortlist = Vec::new();
        for plan in &plans {
            let candidate = self.candidate(n, plan)?;
            shortlist.extend((!shortlist.contains(&candidate)).then_some(candidate));
        }
        let untuned = self.candidate(n, &untuned)?;
        let size = Size { n, is_tuned: false, shortlist, untuned, every_device, paired_trials: 0 };
        self.sizes.insert(place, size);
        self.add_variants(place).map(|()| place)
    }

    /// Adds the tile sizes around the incumbent's, and its variants.
    pub(super) fn widen(&mut self, place: usize) -> Result<(), Stop> {
        let size = &self.sizes[place];
        let (n, incumbent) = (size.n, self.plan(self.incumbent(size)));
        if self.search.refines && incumbent.tile_size < n {
            let listed = || size.shortlist.iter().map(|&other| self.plan(other).tile_size);
            let range = listed().min()..=listed().max();
            let mut far = far_neighbours(n, incumbent);
            far.retain(|plan| !range.contains(&Some(plan.tile_size)));
            let mut plans = [neighbours(n, incumbent), far].concat();
            // Other tile sizes win only by how they happen to divide this one order.
            if let Some(step) = self.search.tile_step().filter(|_| incumbent.gpus.is_empty()) {
                plans = by_steps(incumbent, step).into();
            }
            plans.retain(|plan| plan.tile_size < n);
            self.add_to_shortlist(place, &plans)?;
        }
        self.add_variants(place)
    }

    /// Adds the incumbent under each kernel set and batch and, on cores, each policy. Only real
    /// runs tell those apart.
    fn add_variants(&mut self, place: usize) -> Result<(), Stop> {
        if self.search.is_simulated || !self.search.tries_subsets {
            return Ok(());
        }
        let (space, size) = (&self.search.space, &self.sizes[place]);
        let incumbent = self.plan(self.incumbent(size));
        let mut plans = space.with_other_kernels(incumbent);
        plans.extend(space.with_other_batches(incumbent, size.n));
        if incumbent.gpus.is_empty() && incumbent.tile_size < size.n {
            plans.extend(space.with_other_policies(incumbent));
        }
        self.add_to_shortlist(place, &plans)
    }

    fn add_to_shortlist(&mut self, place: usize, plans: &[Plan]) -> Result<(), Stop> {
        for plan in plans {
            if self.sizes[place].shortlist.len() < MOST_CANDIDATES {
                let candidate = self.candidate(self.sizes[place].n, plan)?;
                let shortlist = &mut self.sizes[place].shortlist;
                shortlist.extend((!shortlist.contains(&candidate)).then_some(candidate));
            }
        }
        Ok(())
    }

    /// The index of a plan among the candidates, which it joins if it is new.
    pub(super) fn candidate(&mut self, n: usize, plan: &Plan) -> Result<usize, Stop> {
        if let Some(known) = self.model.find(n, plan) {
            return Ok(known);
        }
        let usual = self.search.space.as_simulated(plan);
        let penalty = OTHER_POLICY * f64::from(usual.policy != plan.policy)
            + OTHER_KERNELS * f64::from(usual.kernels != plan.kernels)
            + OTHER_BATCH * f64::from(usual.batch != plan.batch)
            + self.unseen_traffic(n, plan);
        let simulated = self.simulator.sample(n, &usual)?;
        let doubt = self.doubt(n, plan, simulated)?;
        Ok(self.model.add(n, plan.clone(), simulated, penalty + doubt))
    }

    /// On this machine's cores, a short calibration says less of tile sizes than the formula does. So most
    /// of what the simulator makes of one is taken back, and the formula's is expected to be the best.
    fn doubt(&mut self, n: usize, plan: &Plan, simulated: f64) -> Result<f64, Stop> {
        let Search { space, routine, precision, tunes_blocking, .. } = self.search;
        let usual = space.untuned(*routine, *precision, Dimensions::square(n));
        let is_alike =
            (&plan.gpus, plan.cores) == (&usual.gpus, usual.cores) && plan.gpus.is_empty();
        if !tunes_blocking || !is_alike || plan.tile_size.max(usual.tile_size) >= n {
            return Ok(0.0);
        }
        let doublings = (plan.tile_size as f64 / usual.tile_size as f64).log2();
        let slowdown = (simulated / self.simulator.sample(n, &usual)?).ln();
        Ok(OFF_THE_FORMULA * doublings.powi(2) - (1.0 - BELIEVED) * slowdown)
    }

    /// Smaller tiles pass over the matrix more often, which costs a large one more than the smaller
    /// ones that were calibrated can show.
    fn unseen_traffic(&self, n: usize, plan: &Plan) -> f64 {
        if n <= CALIBRATED_UP_TO || !plan.gpus.is_empty() || self.search.is_simulated {
            return 0.0;
        }
        let usual = default_tile_size(self.search.routine, self.search.precision, n, plan.cores);
        HALF_THE_TILE * (usual as f64 / plan.tile_size as f64).log2().max(0.0)
    }
}

/// A plan with the next multiples of `step` around its tile size, and with those a third away.
fn by_steps(plan: &Plan, step: usize) -> [Plan; 4] {
    let nb = plan.tile_size.next_multiple_of(step);
    let far = (nb / 3).next_multiple_of(step);
    [nb - far, nb - step, nb + step, nb + far].map(|nb| plan.with_tile_size(nb.max(24)))
}

/// The best plan on the simulator, from that of the size `below`. Once every GPU pays, it does for
/// larger matrices too.
fn simulator_choice(
    search: &Search,
    comparison: &mut Comparison,
    below: Option<Plan>,
) -> Result<Plan, Stop> {
    let (space, nb) = (&search.space, below.as_ref().map_or(0, |plan| plan.tile_size));
    let mut best = if !search.tries_subsets && space.gpus.is_empty() {
        comparison.line_search(&space.on(&[], nb))?
    } else if below.is_some_and(|plan| plan.gpus == space.gpus) {
        let on_every_device = comparison.line_search(&space.on_every_device(nb))?;
        subsets::adjust_devices(comparison, space, on_every_device)?
    } else {
        subsets::guided(comparison, space, nb)?
    };
    if search.tries_subsets && !best.gpus.is_empty() {
        best = comparison.best(&best, &space.with_other_policies(&best))?;
    }
    if search.refines && search.is_simulated && best.tile_size < comparison.n {
        best = refine(comparison, &best)?;
    }
    Ok(best)
}
