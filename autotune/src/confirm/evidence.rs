//! What paired runs show of a plan against the default.

use tilework_models::rounded;
use tilework_models::tuning::{Finding, Gain};

use crate::measure::median;

/// A smaller gain is not worth a change of plan.
pub(crate) const LEAST_GAIN: f64 = 0.015;
/// Fewer visits show nothing.
pub(super) const LEAST_VISITS: usize = 3;
/// Fewer may show a gain or a loss, but not that a lead is noise.
pub(super) const FAIR_TRIAL: usize = 8;
/// A gain must be this many standard errors, and more if the visits are few.
const SIGNIFICANT: f64 = 3.0;
/// The stated uncertainty has so many.
const STATED: f64 = 2.5;
/// Paces that differ by this factor are different states of the machine.
const OTHER_STATE: f64 = 1.3;
/// The states that were not seen move a gain by about this much, and by this part of itself.
const UNSEEN: [f64; 2] = [0.01, 0.25];

/// Runs of both plans in turn, on operands of their own.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Visit {
    /// The logarithm of the default's time over the plan's.
    pub lead: f64,
    /// How far each of two pairs was from that.
    pub noise: f64,
    pub pairs: usize,
    /// The default's seconds for each unit of work.
    pub untuned: f64,
    /// The seconds that a fixed call took just before.
    pub pace: f64,
    /// For each size that was drawn, whether it was in the upper half of its range.
    pub is_large: [bool; 3],
}

/// What the searches have seen of the machine, and so the confirmation has to see too.
#[derive(Clone, Debug, Default)]
pub(crate) struct States {
    /// How long they ran.
    pub seconds: f64,
    /// Its pace, from time to time.
    pub paces: Vec<f64>,
}

impl States {
    /// Whether some visits are about as fast as the fastest fifth of the paces, and some as slow as the slowest.
    pub(super) fn are_met_by(&self, visits: &[Visit]) -> bool {
        let mut paces = self.paces.clone();
        paces.sort_by(f64::total_cmp);
        let (cut, near) = (paces.len() / 5, OTHER_STATE.sqrt());
        let has = |test: &dyn Fn(f64) -> bool| {
            visits.iter().filter(|it| test(it.pace)).count() >= LEAST_VISITS
        };
        cut == 0
            || has(&|pace| pace <= near * paces[cut])
                && has(&|pace| near * pace >= paces[paces.len() - 1 - cut])
    }
}

/// A mean, and its standard error.
#[derive(Clone, Copy)]
pub(crate) struct Estimate {
    pub mean: f64,
    pub error: f64,
    count: usize,
}

impl Estimate {
    /// A disturbance may make one value of at least two wild, so those far out are drawn in.
    pub fn of(values: &[f64]) -> Self {
        let (count, middle) = (values.len(), median(values.to_vec()));
        let usual = median(values.iter().map(|value| (value - middle).abs()).collect());
        let reach = if count < 5 { f64::INFINITY } else { (5.0 * usual).max(0.02) };
        let tame = values.iter().map(|value| value.clamp(middle - reach, middle + reach));
        let mean = tame.clone().sum::<f64>() / count as f64;
        let squares: f64 = tame.map(|value| (value - mean).powi(2)).sum();
        Self { mean, error: (squares / (count * (count - 1).max(1)) as f64).sqrt(), count }
    }

    /// The standard error, widened as Student's t is beyond a normal variable.
    fn cautious_error(self) -> f64 {
        let freedom = (self.count - 1).max(1) as f64;
        self.error * (1.0 + 1.25 / freedom + 2.3 / (freedom * freedom))
    }

    fn is_significant(self) -> bool {
        self.mean > SIGNIFICANT * self.cautious_error()
    }

    /// Whether more values are unlikely to bring the mean up to `least`.
    pub fn is_hopeless(self, least: f64) -> bool {
        self.count >= LEAST_VISITS && self.mean + 1.5 * self.cautious_error() < least
    }
}

pub(super) fn estimate<'a>(visits: impl IntoIterator<Item = &'a Visit>) -> Estimate {
    Estimate::of(&Vec::from_iter(visits.into_iter().map(|visit| visit.lead)))
}

/// Judges a plan by its `own` visits. The `pool` has those of the same change at the sizes next to it
/// too, which can make a gain significant but cannot make up for its absence.
pub(super) fn judge(own: &[Visit], pool: &[Visit]) -> Finding {
    if own.len() < LEAST_VISITS {
        return Finding::Untested;
    }
    let (all, groups) = (estimate(own), group_leads(own));
    let is_shown = all.is_significant() || estimate(pool).is_significant();
    // A group's own noise puts it some way from the mean.
    let excess = |&(lead, count): &(f64, usize)| {
        (lead - all.mean).abs() - all.error * (own.len() as f64 / count as f64).sqrt()
    };
    let spread = groups.iter().map(excess).fold(0.0, f64::max);
    let doubts = [STATED * all.cautious_error(), spread, UNSEEN[0], UNSEEN[1] * all.mean];
    let doubt = doubts.into_iter().fold(0.0, f64::hypot);
    let (gain, uncertainty) = (all.mean.exp_m1(), all.mean.exp() * doubt);
    let loses = groups.iter().any(|group| group.0 < 0.0) || loses_in_a_visit(own);
    if loses || gain < LEAST_GAIN {
        return Finding::Default;
    } else if !is_shown || gain < uncertainty {
        return if own.len() < FAIR_TRIAL { Finding::Untested } else { Finding::Default };
    }
    Finding::Faster(Gain {
        gain: rounded(gain),
        uncertainty: rounded(uncertainty),
        pairs: own.iter().map(|visit| visit.pairs).sum(),
        sizes: None,
    })
}

/// Whether both pairs of some visit are behind by more than noise explains. The rates of small matrices are
/// jagged in their order, so a plan may lose at a few of the sizes that it serves.
fn loses_in_a_visit(visits: &[Visit]) -> bool {
    /// Twice the standard deviation of a normal variable, over the median of its size.
    const BEYOND_NOISE: f64 = 3.0;
    /// Where both plans are the same, a lead is about zero however quiet the machine.
    const LEAST_LOSS: f64 = 0.005;
    let repeated = Vec::from_iter(visits.iter().filter(|visit| visit.pairs > 1));
    repeated.len() >= LEAST_VISITS && {
        let usual = median(repeated.iter().map(|visit| visit.noise).collect());
        repeated
            .iter()
            .any(|visit| visit.lead + visit.noise < -LEAST_LOSS.max(BEYOND_NOISE * usual))
    }
}

/// The median lead in each state of the machine, each third of the time, and each half of the sizes,
/// with the number of its visits.
fn group_leads(visits: &[Visit]) -> Vec<(f64, usize)> {
    let usual_pace = median(visits.iter().map(|visit| visit.pace).collect());
    let labels = |index: usize, visit: &Visit| {
        let state = (visit.pace / usual_pace).log(OTHER_STATE).round().clamp(-1.0, 1.0) + 1.0;
        let [rows, cols, vectors] = visit.is_large.map(usize::from);
        [state as usize, 3 * index / visits.len(), rows, cols, vectors]
    };
    let mut groups = [[(); 3]; 5].map(|kind| kind.map(|()| Vec::new()));
    for (index, visit) in visits.iter().enumerate() {
        for (kind, label) in groups.iter_mut().zip(labels(index, visit)) {
            kind[label].push(visit.lead);
        }
    }
    let groups = groups.into_iter().flatten().filter(|group| group.len() >= LEAST_VISITS);
    groups.map(|group| (median(group.clone()), group.len())).collect()
}
