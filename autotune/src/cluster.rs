//! The search for a tile size and a grid, on the simulator of a cluster.

use std::collections::HashMap;

use tilework_linalg::{Call, Description};
use tilework_models::platform::PlatformModel;
use tilework_models::tuning::TunedDistribution;
use tilework_models::{Distribution, Grid, Precision, Routine, grids, rounded};

use crate::confirm::prediction;
use crate::{TuneError, default_tile_size};

const TILE_SIZES: [usize; 10] = [96, 144, 192, 240, 336, 480, 672, 960, 1344, 1920];
/// A search is tens of simulations, whose time grows with the cube of this. Only the default may have more.
const MOST_TILES: usize = 200;

/// The distribution that serves until a search has run.
pub fn default_distribution(
    (routine, precision, n): (Routine, Precision, usize),
    ranks: usize,
    cores: usize,
) -> Distribution {
    let (grid, cores) = (Grid::squarest(ranks), ranks.saturating_mul(cores));
    // Ranks cannot take each other's tasks, so wide tiles leave their loads uneven.
    let rule = &Description::of(routine).tiles;
    let (per_root, least) = rule.on_ranks.unwrap_or((rule.per_root, *rule.usual.start()));
    let widest = (per_root * (n as f64 / ranks.saturating_sub(1) as f64).sqrt()) as usize;
    // Tiles from another rank do not join into ranges, so narrow ones make short tasks and many messages.
    let few_tiles = n.div_ceil(Call::MAX_TILES_A_SIDE_ON_RANKS).min(768).max(n.div_ceil(1024));
    let narrowest = if n < 4000 { 96 } else { few_tiles.next_multiple_of(48).max(least) };
    let alone = default_tile_size(routine, precision, n, cores);
    let tile_size = alone.min(widest / 48 * 48).max(narrowest);
    Distribution::new(grid, tile_size.min(Distribution::MAX_TILE_SIZE))
}

/// Finds the fastest distribution over all of a platform's nodes, among the `tile_sizes` if any are
/// given. It takes the best grid and the best tile size in turn, until neither changes. Unless that
/// choice is wanted `raw`, the default stays if it is as fast on any of some perturbed models.
pub fn tune_distribution(
    platform: &PlatformModel,
    problem @ (routine, precision, n): (Routine, Precision, usize),
    (cores, tile_sizes): (usize, &[usize]),
    raw: bool,
) -> Result<TunedDistribution, TuneError> {
    let nodes = platform.cluster.map_or(1, |cluster| cluster.nodes);
    let (call, usual) =
        (Call::square(routine, precision, n), default_distribution(problem, nodes, cores));
    let mut sizes = tile_sizes.to_vec();
    if sizes.is_empty() {
        let least =
            n.div_ceil(MOST_TILES).next_multiple_of(48).min(usual.tile_size).max(TILE_SIZES[0]);
        sizes.extend([usual.tile_size].iter().chain(&TILE_SIZES).map(|&nb| nb.max(least)));
    }
    let usable = n.div_ceil(Call::MAX_TILES_A_SIDE_ON_RANKS).max(1)..=Distribution::MAX_TILE_SIZE;
    sizes.retain(|nb| usable.contains(nb));
    if sizes.is_empty() {
        let (least, most) = usable.into_inner();
        let cause = format!("at n = {n} on a cluster, one must be from {least} to {most}");
        return Err(TuneError::Option { option: "tile sizes", cause });
    }
    sizes.sort_unstable();
    sizes.dedup();
    let mut times = HashMap::new();
    let mut time = |candidate: Distribution| -> Result<f64, TuneError> {
        if let Some(&known) = times.get(&candidate) {
            return Ok(known);
        }
        let seconds = call.simulate_cluster((platform, cores), candidate)?.time.as_secs_f64();
        Ok(*times.entry(candidate).or_insert(seconds))
    };
    let grids = Vec::from_iter(grids(nodes));
    let mut at = [
        grids.iter().position(|&grid| grid == usual.grid).unwrap_or(0),
        sizes.partition_point(|&nb| nb < usual.tile_size).min(sizes.len() - 1),
    ];
    let of = |[grid, size]: [usize; 2]| Distribution::new(grids[grid], sizes[size]);
    // A default that is too fine to be simulated has the start of the walk stand in for it.
    let is_simulable = n.div_ceil(usual.tile_size) <= Call::MAX_TILES_A_SIDE_ON_RANKS;
    let baseline = if is_simulable { usual } else { of(at) };
    loop {
        let before = at;
        for (axis, step) in [(0, -1), (0, 1), (1, 1), (1, -1)] {
            // The rate is jagged in the tile size, so a walk ends only after two steps with no gain.
            let (mut probe, mut misses) = (at, 0);
            while misses < 1 + axis
                && let Some(next) = probe[axis].checked_add_signed(step)
                && next < [grids.len(), sizes.len()][axis]
            {
                probe[axis] = next;
                (at, misses) =
                    if time(of(probe))? < time(of(at))? { (probe, 0) } else { (at, misses + 1) };
            }
        }
        if at == before {
            break;
        }
    }
    let models = prediction::models(platform);
    let speed_up = |model: usize| -> Result<f64, TuneError> {
        let run = |candidate| call.simulate_cluster((&models[model], cores), candidate);
        Ok(run(baseline)?.time.div_duration_f64(run(of(at))?.time))
    };
    let stands = raw
        || of(at) == baseline
        || !prediction::judge(0.0, [baseline.tile_size, of(at).tile_size], speed_up)?.is_default();
    let best = if stands { of(at) } else { baseline };
    let gflops = routine.flops(precision, n) / 1e9 / time(best)?.max(1e-9);
    Ok(TunedDistribution::new(routine, precision, n, (best, rounded(gflops))))
}
