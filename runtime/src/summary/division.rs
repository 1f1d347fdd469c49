//! The best division of independent tasks among kinds of worker.
//!
//! That is a linear programme, and this solves its dual: give each kind's time a price, so that all
//! workers together cost 1, and let each task go where it is cheapest. No schedule is shorter than
//! the total cost, whatever the prices, and at the best prices the division takes just that long.

const STEPS: i32 = 300;
const COOLING: f64 = 0.965;

/// The seconds that it takes.
///
/// `workers` counts each kind. A class has its number of tasks and the seconds of one on each
/// kind, which are infinite where it cannot run.
pub(crate) fn best_division<'a>(
    workers: &[usize],
    classes: impl Iterator<Item = (f64, &'a [f64])> + Clone,
) -> f64 {
    let mut prices = vec![1.0; workers.len()];
    let mut best = 0.0_f64;
    for step in 0..if workers.len() > 1 { STEPS } else { 1 } {
        let total: f64 =
            prices.iter().zip(workers).map(|(price, &count)| price * count as f64).sum();
        prices.iter_mut().for_each(|price| *price /= total);
        let (mut loads, mut seconds) = (vec![0.0; workers.len()], 0.0);
        for (count, times) in classes.clone() {
            let cost = |kind: &usize| prices[*kind] * times[*kind];
            let Some(kind) = (0..workers.len()).min_by(|a, b| cost(a).total_cmp(&cost(b))) else {
                break;
            };
            loads[kind] += count * times[kind] / workers[kind] as f64;
            seconds += count * cost(&kind);
        }
        best = best.max(seconds);
        if seconds == 0.0 {
            break;
        }
        // A kind that gets more than its share is too cheap.
        for (price, load) in prices.iter_mut().zip(loads) {
            *price *= (COOLING.powi(step) * (load / seconds - 1.0).min(1.0) / 2.0).exp();
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_takes_what_it_is_best_at_and_the_rest_is_shared() {
        let seconds = |workers: &[usize], classes: &[(f64, &[f64])]| {
            best_division(workers, classes.iter().copied())
        };
        // Four cores take the 10 tasks of the first class and 18.18 of the second's 200.
        let two = seconds(&[4, 1], &[(10.0, &[2.0, 1.0]), (200.0, &[40.0, 1.0])]);
        assert!((0.999..=1.0).contains(&(two / (2005.0 / 11.0))), "{two}");
        let three = seconds(&[12, 2, 4], &[(1000.0, &[60.0, 1.0, 5.0])]);
        assert!((0.999..=1.0).contains(&(three / (1000.0 / 3.0))), "{three}");
        let bound = seconds(&[1, 8], &[(5.0, &[3.0, f64::INFINITY]), (8.0, &[1.0, 1.0])]);
        assert!((0.99..=1.0).contains(&(bound / 15.0)), "{bound}");
    }
}
