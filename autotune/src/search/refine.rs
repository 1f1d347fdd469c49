//! Neighbour refinement: the tile sizes between and beyond those of the grid.

use tilework_models::Plan;
use tilework_models::tuning::MAX_TILE_SIZE;

use super::Comparison;
use crate::Stop;
use crate::grid::MAX_TILES_A_SIDE;

fn step(n: usize) -> usize {
    match n {
        ..=5000 => 8,
        5001..10_000 => 16,
        _ => 32,
    }
}

/// Three tile sizes on each side of the plan's.
pub(crate) fn neighbours(n: usize, plan: &Plan) -> Vec<Plan> {
    at_steps(n, plan, [-3, -2, -1, 1, 2, 3])
}

/// About a fifth less and a quarter more, where a slope shows through the jags of the rate.
pub(crate) fn far_neighbours(n: usize, plan: &Plan) -> Vec<Plan> {
    let steps = |part: usize| (plan.tile_size / part / step(n)).max(4) as isize;
    at_steps(n, plan, [-steps(5), steps(4)])
}

fn at_steps<const N: usize>(n: usize, plan: &Plan, steps: [isize; N]) -> Vec<Plan> {
    let sizes = steps
        .into_iter()
        .filter_map(|steps| plan.tile_size.checked_add_signed(steps * step(n) as isize));
    // All that hold the whole matrix are the same plan.
    let most = MAX_TILE_SIZE.min(if plan.tile_size < n { n + step(n) } else { n } - 1);
    // Half the tile size is eight times the tasks.
    let least = n.div_ceil(MAX_TILES_A_SIDE).max(8).max((n / 128).min(plan.tile_size / 2));
    sizes.filter(|nb| (least..=most).contains(nb)).map(|nb| plan.with_tile_size(nb)).collect()
}

/// Moves to the best neighbour for as long as that gains more than the noise.
pub(crate) fn refine(comparison: &mut Comparison, from: &Plan) -> Result<Plan, Stop> {
    let (n, grid, mut centre) = (comparison.n, comparison.tile_sizes, from.clone());
    loop {
        let mut plans = neighbours(n, &centre);
        if centre.tile_size <= grid[0] || centre.tile_size >= grid[grid.len() - 1] {
            plans.extend(far_neighbours(n, &centre));
        }
        let tried = comparison.candidates();
        let is_new = |plan: &Plan| tried.iter().all(|(other, _)| other != plan);
        let best = comparison.best(&centre, &plans)?;
        // Noise could lead round in a circle among the plans that have been tried.
        if best == centre || !plans.iter().any(is_new) {
            return Ok(best);
        }
        centre = best;
    }
}
