//! The sizes and tile sizes that a search ranges over, and the ones that suit a machine.

use tilework_linalg::{Call, Description};
use tilework_models::platform::Specification;
use tilework_models::tuning::MAX_ORDER;
use tilework_models::{Precision, Routine, flop_weight};

use crate::formula::tile_step;
use crate::options::invalid;
use crate::{Options, TuneError};

/// They start where a matrix is one tile, so that clamping never gives a small matrix a large
/// one's plan, and avoid powers of two, whose columns collide in the cache.
const SIZES: [usize; 10] = [60, 125, 250, 500, 1000, 2000, 4000, 8000, 16000, 32000];
/// Neighbours differ by a fifth or more, since finer steps change the rate by less than noise.
const TILE_SIZES: [usize; 11] = [48, 72, 96, 144, 192, 240, 288, 384, 480, 576, 768];
/// GPUs go on to these.
const GPU_TILE_SIZES: [usize; 8] = [384, 512, 640, 768, 960, 1280, 1600, 2048];
pub(crate) const MAX_TILES_A_SIDE: usize = Call::MAX_TILES_A_SIDE;
/// A default tile size is passed over where it gives more tiles a side than this: without GPUs, and with.
const MOST_DEFAULT_TILES: [usize; 2] = [256, 64];
/// What a platform file is taken to have if it does not say.
const ASSUMED_MEMORY: u64 = 64 << 30;

/// All lists ascend, without repetition, and only `beyond` may be empty.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SearchGrid {
    pub sizes: Vec<usize>,
    /// Whether the user has left the sizes open.
    pub is_default: bool,
    /// Larger sizes, which are only simulated, up to the largest that fits in memory.
    pub beyond: Vec<usize>,
    pub tile_sizes: Vec<usize>,
    pub most_tiles: usize,
    /// The tile sizes at which a core's kernels are timed.
    pub calibrated: Vec<usize>,
    /// The largest order that leaves half the memory free, or that the user has named.
    pub roomy: usize,
}

/// The order at which every worker has so many tiles that the best plan changes little. A complex
/// matrix has that much work at half the order.
pub(crate) fn saturating_size(precision: Precision, machine: &Specification) -> usize {
    let cores = if machine.gpus.is_empty() { machine.cores.max(2) } else { 32 };
    let most = 8000.0 * (cores as f64 / 2.0 / flop_weight(precision)).sqrt();
    SIZES.into_iter().rfind(|&n| n as f64 <= most).unwrap_or(SIZES[0])
}

impl SearchGrid {
    /// The lists of `options`, or the machine's where they are empty.
    pub fn new(
        options: &Options,
        routine: Routine,
        precision: Precision,
        machine: &Specification,
    ) -> Result<Self, TuneError> {
        let sizes =
            ascending(&options.sizes).unwrap_or_else(|| default_sizes(routine, precision, machine));
        let n = sizes[sizes.len() - 1];
        let needed = bytes_needed(routine, precision, n);
        let is_run = options.platform.is_none() && options.strategy.makes_real_runs();
        if let Some(available) = machine.memory_bytes.filter(|&free| is_run && free < needed) {
            return Err(TuneError::Memory { n, precision, needed, available });
        }

        let mut calibrated = default_tile_sizes(routine, precision, machine);
        let (least, most) = (calibrated[0], calibrated[calibrated.len() - 1]);
        let has_gpus = !machine.gpus.is_empty();
        let on_gpus = GPU_TILE_SIZES.into_iter().filter(|&nb| nb > most && has_gpus);
        let tile_sizes = ascending(&options.tile_sizes)
            .unwrap_or_else(|| calibrated.iter().copied().chain(on_gpus).collect());
        let [first, middle, last] =
            [0, tile_sizes.len() / 2, tile_sizes.len() - 1].map(|i| tile_sizes[i]);
        let (nb, most_tiles) = match options.tile_sizes[..] {
            [] => (last, MOST_DEFAULT_TILES[usize::from(has_gpus)]),
            _ => (first, MAX_TILES_A_SIDE),
        };
        if n.div_ceil(nb) > MAX_TILES_A_SIDE {
            let cause = format!("{nb} cuts n = {n} into more than {MAX_TILES_A_SIDE} tiles a side");
            return Err(invalid("tile sizes", cause));
        }
        // A few more reach the ends of the grid, if it goes further.
        let is_outside = |&nb: &usize| (8..least).contains(&nb) || nb > most;
        calibrated.extend([first, middle, last].into_iter().filter(is_outside));
        let calibrated = ascending(&calibrated).unwrap_or_default();
        let entries = machine.memory_bytes.unwrap_or(ASSUMED_MEMORY)
            / 2
            / bytes_needed(routine, precision, 1);
        let roomy = n.max(entries.isqrt() as usize);
        let is_default = options.sizes.is_empty();
        let beyond = if is_default { larger_sizes(n, precision, machine) } else { Vec::new() };
        Ok(Self { sizes, is_default, beyond, tile_sizes, most_tiles, calibrated, roomy })
    }

    /// Whether there is the memory to run order `n`.
    pub fn fits(&self, n: usize) -> bool {
        n <= self.roomy
    }

    pub fn largest_size(&self) -> usize {
        self.sizes[self.sizes.len() - 1]
    }

    /// The tile sizes that are not too fine for order `n`, or else the largest.
    pub fn usable(&self, n: usize) -> &[usize] {
        let too_fine = self.tile_sizes.partition_point(|&nb| n.div_ceil(nb) > self.most_tiles);
        &self.tile_sizes[too_fine.min(self.tile_sizes.len() - 1)..]
    }

    /// Those up to the first that makes one tile; the later ones do the same.
    pub fn distinct(&self, n: usize) -> &[usize] {
        let usable = self.usable(n);
        &usable[..usable.len().min(usable.partition_point(|&nb| nb < n) + 1)]
    }
}

/// Doubling from `n`, and last the order whose matrix fills the memory.
fn larger_sizes(n: usize, precision: Precision, machine: &Specification) -> Vec<usize> {
    let entries = machine.memory_bytes.unwrap_or(ASSUMED_MEMORY) / precision.bytes() as u64;
    let largest = (entries.isqrt() as usize).next_multiple_of(1000).min(MAX_ORDER);
    let doubled =
        std::iter::successors(Some(2 * n), |n| Some(2 * n)).take_while(|&n| 4 * n < 3 * largest);
    doubled.chain((largest > n).then_some(largest)).collect()
}

fn ascending(values: &[usize]) -> Option<Vec<usize>> {
    let mut values = values.to_vec();
    values.sort_unstable();
    values.dedup();
    (!values.is_empty()).then_some(values)
}

/// With a quarter of the matrix for packed tiles.
fn bytes_needed(routine: Routine, precision: Precision, n: usize) -> u64 {
    ((n as f64).powi(2) * precision.bytes() as f64 * (Description::of(routine).matrices + 0.25))
        as u64
}

/// Up to the saturating size, within half of the free memory.
fn default_sizes(routine: Routine, precision: Precision, machine: &Specification) -> Vec<usize> {
    let saturated = saturating_size(precision, machine);
    let fits =
        |n| machine.memory_bytes.is_none_or(|free| bytes_needed(routine, precision, n) <= free / 2);
    SIZES.into_iter().filter(|&n| n == SIZES[0] || (n <= saturated && fits(n))).collect()
}

/// Up to a tile four times the size of the L2 cache, past which larger tiles run no faster. A
/// small or unknown cache counts as 512 KiB.
fn default_tile_sizes(
    routine: Routine,
    precision: Precision,
    machine: &Specification,
) -> Vec<usize> {
    let most_bytes = 4 * machine.l2_bytes.unwrap_or(0).max(512 << 10);
    let suits =
        |&nb: &usize| nb % tile_step(precision) == 0 && nb * nb * precision.bytes() <= most_bytes;
    let mut tile_sizes: Vec<usize> = TILE_SIZES.into_iter().filter(suits).collect();
    if let Some(searched) = &Description::of(routine).tiles.searched {
        tile_sizes.retain(|nb| searched.contains(nb));
        tile_sizes.insert(0, *searched.start());
        tile_sizes.dedup();
    }
    tile_sizes
}

#[cfg(test)]
pub(crate) mod tests {
    use tilework_models::tuning::Fingerprint;

    use super::*;

    pub fn machine(
        cores: usize,
        l2_bytes: Option<usize>,
        memory_bytes: Option<u64>,
    ) -> Specification {
        let mut machine = Specification::new(Fingerprint::new("Test CPU", cores), cores);
        (machine.l2_bytes, machine.memory_bytes) = (l2_bytes, memory_bytes);
        machine
    }

    pub fn desktop() -> Specification {
        machine(2, Some(1 << 20), Some(64 << 30))
    }

    fn largest(precision: Precision, machine: Specification) -> (usize, usize) {
        let mut grid =
            SearchGrid::new(&Options::default(), Routine::Lu, precision, &machine).unwrap();
        (grid.sizes.pop().unwrap(), grid.tile_sizes.pop().unwrap())
    }

    #[test]
    fn the_default_grid_follows_cores_cache_and_memory() {
        let double = |machine| largest(Precision::F64, machine);
        assert_eq!(double(desktop()), (8000, 576));
        assert_eq!(double(machine(64, Some(2 << 20), Some(64 << 30))), (32000, 768));
        assert_eq!(double(machine(1, None, None)), (8000, 480));
        assert_eq!(double(machine(2, Some(1 << 20), Some(256 << 20))), (2000, 576));
        assert_eq!(largest(Precision::C64, desktop()), (4000, 480));
    }

    #[test]
    fn simulated_sizes_go_on_until_the_memory_is_full() {
        let grid =
            SearchGrid::new(&Options::default(), Routine::Lu, Precision::F64, &desktop()).unwrap();
        assert_eq!(grid.beyond, [16000, 32000, 64000, 93000]);
    }

    #[test]
    fn qr_has_smaller_tiles_on_any_machine() {
        for &precision in Precision::ALL {
            let machine = machine(256, Some(1 << 20), None);
            let grid =
                SearchGrid::new(&Options::default(), Routine::Qr, precision, &machine).unwrap();
            assert_eq!(
                (&grid.tile_sizes[..2], grid.tile_sizes.last()),
                (&[24, 48][..], Some(&288))
            );
        }
    }

    #[test]
    fn given_lists_are_sorted_and_checked_against_the_machine() {
        let grid = |sizes: &[usize], tile_sizes: &[usize]| {
            let (sizes, tile_sizes) = (sizes.to_vec(), tile_sizes.to_vec());
            SearchGrid::new(
                &Options { sizes, tile_sizes, ..Options::default() },
                Routine::Lu,
                Precision::F64,
                &desktop(),
            )
        };
        let sorted = grid(&[300, 100, 300], &[64, 7]).unwrap();
        assert_eq!([sorted.sizes, sorted.tile_sizes], [[100, 300], [7, 64]]);
        assert!(matches!(grid(&[100, 90_000], &[512]), Err(TuneError::Memory { n: 90_000, .. })));
        assert!(matches!(grid(&[8000], &[1, 64]), Err(TuneError::Option { .. })));
    }
}
