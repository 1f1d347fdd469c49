//! One plan for each size, such that they change smoothly from size to size unless the runs insist.

use tilework_models::Plan;

use super::{Auto, Size};

/// What has to be gained to leave the default; to change the tile size by a factor of e against the
/// formula, from one size to the next; and to change anything else.
const OFF_DEFAULT: f64 = 0.01;
const OF_TILE_SIZE: f64 = 0.03;
const OF_THE_REST: f64 = 0.015;

impl Auto<'_> {
    /// A candidate for each tuned size: the path of least expected time and least change.
    pub(super) fn smooth_choices(&self) -> Vec<usize> {
        let mut paths = vec![(0.0, Vec::<usize>::new())];
        let mut below: Option<&Size> = None;
        for size in self.tuned() {
            let extended = |candidate: usize| {
                let own = self.model.log_ratio([candidate, size.untuned])
                    + OFF_DEFAULT * f64::from(candidate != size.untuned);
                let cost = |(cost, path): &(f64, Vec<usize>)| {
                    let last = below.zip(path.last().copied());
                    cost + own + last.map_or(0.0, |last| self.change([last, (size, candidate)]))
                };
                let best = paths
                    .iter()
                    .min_by(|a, b| cost(a).total_cmp(&cost(b)))
                    .expect("there is a path");
                (cost(best), [&best.1[..], &[candidate]].concat())
            };
            paths = self.eligible(size).into_iter().chain([size.untuned]).map(extended).collect();
            below = Some(size);
        }
        paths.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).expect("there is a path").1
    }

    /// The cost of going from one size's candidate to the next one's.
    fn change(&self, both: [(&Size, usize); 2]) -> f64 {
        let [a, b]: [&Plan; 2] = both.map(|(_, candidate)| self.plan(candidate));
        // The formula says nothing of the tiles of a matrix that it takes whole, or gives to other devices.
        let against_formula = both.map(|(size, candidate)| {
            let [own, usual] = [candidate, size.untuned].map(|index| self.plan(index));
            let is_comparable =
                own.tile_size.max(usual.tile_size) < size.n && own.gpus == usual.gpus;
            is_comparable.then(|| (own.tile_size as f64 / usual.tile_size as f64).ln())
        });
        let tiles = match against_formula {
            [Some(a), Some(b)] => (a - b).abs(),
            _ => 0.0,
        };
        let is_otherwise = (&a.policy, a.batch, &a.kernels) != (&b.policy, b.batch, &b.kernels);
        OF_TILE_SIZE * tiles + OF_THE_REST * f64::from(is_otherwise && a.gpus == b.gpus)
    }
}
