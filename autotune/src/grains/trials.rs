//! Races between granularities, on a machine whose speed drifts.

use tilework_models::{CutOff, Granularity};

use crate::TuneError;
use crate::measure::median;

/// Gives a granularity's seconds. A recursion may give way, after so many, to another cut-off.
pub(super) type Measure<'a> =
    dyn FnMut(&Granularity, Option<(f64, Option<CutOff>)>) -> Result<f64, TuneError> + 'a;

/// A candidate that takes this many times the leader's time is out, after one round and after more.
const HOPELESS: [f64; 2] = [1.3, 1.12];
/// A recursion that has taken this many times the leader's time is finished by the leader's cut-off.
const ABANDONED: f64 = 1.6;
/// Short runs vary more, and are repeated until they add up to this.
const SECONDS_EACH: f64 = 0.03;
const ROUNDS: std::ops::RangeInclusive<usize> = 3..=15;

pub(super) struct Trials<'a> {
    measure: &'a mut Measure<'a>,
    /// The choice so far, and its time.
    pub best: Granularity,
    seconds: f64,
    /// How many candidates' runs have been timed.
    pub runs: usize,
}

/// Candidates, each with its times.
#[derive(Default)]
pub(super) struct Candidates(pub Vec<(Granularity, Vec<f64>)>);

/// A candidate, with its median.
pub(super) type Placed = (Granularity, f64);

impl Candidates {
    fn medians(&self) -> impl DoubleEndedIterator<Item = (&Granularity, f64)> {
        self.0.iter().map(|(candidate, times)| (candidate, median(times.clone())))
    }

    fn least(&self) -> f64 {
        self.medians().map(|(_, seconds)| seconds).fold(f64::INFINITY, f64::min)
    }

    /// From the fastest.
    pub fn ranking(&self) -> Vec<Placed> {
        let mut ranking = Vec::from_iter(self.medians().map(|(it, seconds)| (it.clone(), seconds)));
        ranking.sort_by(|a, b| a.1.total_cmp(&b.1));
        ranking
    }

    /// The first that reaches 99% of the best rate.
    pub fn first_near_best(&self) -> Option<Placed> {
        let least = self.least();
        let found = self.medians().find(|&(_, seconds)| 0.99 * seconds <= least);
        found.map(|(candidate, seconds)| (candidate.clone(), seconds))
    }

    pub fn last_near_best(mut self) -> Option<Placed> {
        self.0.reverse();
        self.first_near_best()
    }
}

impl<'a> Trials<'a> {
    pub fn new(measure: &'a mut Measure<'a>, best: Granularity) -> Result<Self, TuneError> {
        let seconds = measure(&best, None)?;
        Ok(Self { measure, best, seconds, runs: 0 })
    }

    pub fn choose(&mut self, placed: Option<Placed>) {
        if let Some(placed) = placed {
            (self.best, self.seconds) = placed;
        }
    }

    /// The best so far, after `change`.
    pub fn variant(&self, change: impl FnOnce(&mut Granularity)) -> Granularity {
        let mut variant = self.best.clone();
        change(&mut variant);
        variant
    }

    /// Times the variants of the best at each step, until they have got clearly and steadily worse,
    /// and then races those.
    pub fn climb<S>(
        &mut self,
        steps: impl IntoIterator<Item = S>,
        change: impl Fn(&mut Granularity, S),
    ) -> Result<Candidates, TuneError> {
        let (mut candidates, mut falls) = (Candidates::default(), 0);
        for step in steps {
            let candidate = self.variant(|variant| change(variant, step));
            let seconds = self.time(&candidate, candidates.least().min(self.seconds))?;
            // One slow run may be a disturbance.
            falls = if seconds > HOPELESS[0] * candidates.least() { falls + 1 } else { 0 };
            candidates.0.push((candidate, vec![seconds]));
            if falls == 2 {
                break;
            }
        }
        self.finish(candidates, self.rounds())
    }

    /// Times the candidates in turn, dropping those that fall behind.
    pub fn race(
        &mut self,
        untimed: Vec<Granularity>,
        length: usize,
    ) -> Result<Candidates, TuneError> {
        let mut candidates = Candidates::default();
        for candidate in untimed {
            if candidates.0.iter().all(|known| known.0 != candidate) {
                let seconds = self.time(&candidate, candidates.least().min(self.seconds))?;
                candidates.0.push((candidate, vec![seconds]));
            }
        }
        self.finish(candidates, length * self.rounds())
    }

    /// The medians of two, which run to their end.
    pub fn paired_trial(
        &mut self,
        pair: [&Granularity; 2],
        length: usize,
    ) -> Result<[f64; 2], TuneError> {
        let mut times = [Vec::new(), Vec::new()];
        for round in 0..length * self.rounds() {
            for side in [round % 2, 1 - round % 2] {
                times[side].push((self.measure)(pair[side], None)?);
            }
            // A default that is far slower is dear to time, and in no doubt.
            if times[1][round] > 2.0 * times[0][round] {
                break;
            }
        }
        Ok(times.map(median))
    }

    fn rounds(&self) -> usize {
        ((SECONDS_EACH / self.seconds) as usize).clamp(*ROUNDS.start(), *ROUNDS.end()) | 1
    }

    fn time(&mut self, candidate: &Granularity, leader: f64) -> Result<f64, TuneError> {
        self.runs += 1;
        let is_known = candidate.cut_off == self.best.cut_off;
        (self.measure)(candidate, (!is_known).then_some((ABANDONED * leader, self.best.cut_off)))
    }

    fn finish(
        &mut self,
        mut candidates: Candidates,
        rounds: usize,
    ) -> Result<Candidates, TuneError> {
        for round in 1..rounds {
            let least = candidates.least();
            let margin = HOPELESS[usize::from(round > 1)];
            candidates.0.retain(|(_, times)| median(times.clone()) <= margin * least);
            let count = candidates.0.len();
            // No one is always first, or always after the same rival.
            for index in
                (0..count).map(|index| if round % 2 == 1 { count - 1 - index } else { index })
            {
                let (candidate, times) = &mut candidates.0[index];
                times.extend((count > 1).then(|| self.time(candidate, least)).transpose()?);
            }
        }
        Ok(candidates)
    }
}
