//! The tile size of a machine that has not been tuned.

use tilework_linalg::{Description, TileRule};
use tilework_models::{Precision, Routine};

/// Up to this order any matrix is one tile, which runs on the caller's thread.
const SINGLE_TILE: usize = 128;
/// Kernels on smaller tiles are so slow that only the need for more tasks justifies those.
const LEAST_EFFICIENT: f64 = 48.0;
/// What a core is taken to do in a second, beside a GPU.
const FLOPS_PER_CORE: f64 = 40e9;

/// What a tile size is best a multiple of: the height of the tallest micro-kernel.
pub(crate) fn tile_step(precision: Precision) -> usize {
    if precision == Precision::F32 { 48 } else { 24 }
}

/// A good tile size for a matrix of order `n` on `cores` cores, found without measuring.
pub fn default_tile_size(routine: Routine, precision: Precision, n: usize, cores: usize) -> usize {
    if n <= SINGLE_TILE {
        return SINGLE_TILE;
    }
    let TileRule { whole_flops, per_root, tiles_a_side, usual: range, .. } =
        &Description::of(routine).tiles;
    if routine.flops(precision, n) <= *whole_flops {
        return n.next_multiple_of(8);
    }
    let efficient = (per_root * (n as f64).sqrt()).max(LEAST_EFFICIENT);
    let parallel = n as f64 / (tiles_a_side * (cores as f64).powf(0.6));
    let step = tile_step(precision);
    let steps = (efficient.min(parallel) / step as f64).round() as usize;
    (steps.max(1) * step).clamp(*range.start(), *range.end())
}

/// The same beside GPUs, which need large tiles to be busy, if the routine runs on them.
pub fn gpu_tile_size(routine: Routine, n: usize) -> Option<usize> {
    let per_root = Description::of(routine).tiles.on_gpus?;
    let nb = (per_root * (n as f64).sqrt()).min(n as f64 / 4.0);
    Some(((nb / SINGLE_TILE as f64).round() as usize).clamp(1, 16) * SINGLE_TILE)
}

/// Whether a problem is too small for a GPU, even one that is asked for.
pub fn is_small(n: usize) -> bool {
    n <= SINGLE_TILE
}

/// Whether the cores would take so long that it pays to start CUDA unasked.
pub fn is_worth_a_gpu(routine: Routine, precision: Precision, n: usize, cores: usize) -> bool {
    const SECONDS: f64 = 1.0;
    n > 4096 && routine.flops(precision, n) > SECONDS * FLOPS_PER_CORE * cores as f64
}

/// The same once CUDA has started. The cores must take twice as long as the matrix takes to travel
/// both ways, and its columns to pass through cuSOLVER's panels.
pub fn is_worth_a_started_gpu(
    routine: Routine,
    precision: Precision,
    n: usize,
    cores: usize,
) -> bool {
    const BYTES_PER_SECOND: f64 = 10e9;
    const SECONDS_PER_COLUMN: f64 = 4e-6;
    let travel = 2.0 * (n as f64).powi(2) * precision.bytes() as f64 / BYTES_PER_SECOND;
    let on_cores = routine.flops(precision, n) / (FLOPS_PER_CORE * cores as f64);
    is_worth_a_gpu(routine, precision, n, cores)
        || n > 1024 && on_cores > 2.0 * (travel + SECONDS_PER_COLUMN * n as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_cores_never_get_the_finest_tiles_of_a_real_matrix() {
        for (&routine, n) in Routine::ALL.iter().flat_map(|r| (1..1000).map(move |n| (r, n))) {
            assert!(default_tile_size(routine, Precision::F64, n, 2) >= 48, "{routine} {n}");
        }
    }

    #[test]
    fn a_small_matrix_is_one_tile_and_a_large_one_feeds_every_core() {
        for &precision in Precision::ALL {
            for (&routine, cores) in
                Routine::ALL.iter().flat_map(|r| [1, 2, 16, 128].map(|c| (r, c)))
            {
                let nb = |n| default_tile_size(routine, precision, n, cores);
                assert!([0, 1, 8, 64].into_iter().all(|n| nb(n) >= n.max(1)));
                for n in [2000, 10_000, 1_000_000] {
                    let tiles = n / nb(n);
                    assert!(tiles * tiles / 2 >= cores, "n = {n} on {cores} cores");
                    assert_eq!(nb(n) % tile_step(precision), 0);
                }
            }
        }
    }
}
