//! A piece of a program, with the amount of work that its tasks have.

use std::borrow::Cow;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tilework_models::{CutOff, Fusion, Granularity};
use tilework_runtime::{Runtime, has_company};

use crate::chain::Dependences;
use crate::recursion::{Dynamic, Fixed, Forking};
use crate::{Chain, ChainError, Recurse, Recursion, TaskGraph};

/// Runs one recursion, chain or graph of tasks at a granularity: a tuned one, a given one, or the
/// default.
#[derive(Clone, Debug)]
pub struct Grain {
    /// Without one, work stays in the flow of its caller.
    runtime: Option<Runtime>,
    granularity: Granularity,
    trial: Option<Arc<Trial>>,
}

/// One run of a workload under the tuner.
#[derive(Debug)]
struct Trial {
    /// See [`Fixed::escape`].
    escape: Option<(Duration, Option<CutOff>)>,
    /// When the workload first used the grain.
    start: Mutex<Option<Instant>>,
    usage: Mutex<Usage>,
}

/// What a workload did with its grain.
#[derive(Clone, Debug, Default)]
pub struct Usage {
    /// The tallest recursion's height, and whether it has a loop.
    pub recursion: Option<(Option<u32>, bool)>,
    /// The longest chain.
    pub chain: Option<Dependences>,
    /// The tasks of the largest graph.
    pub tasks: Option<usize>,
    /// The time that the grain itself ran work for, if it did.
    pub inside: Option<Duration>,
    /// Why a chain failed.
    pub failure: Option<String>,
}

impl Grain {
    /// With the defaults, which are sound and need no tuning.
    pub fn untuned(runtime: &Runtime) -> Self {
        Self::new(runtime, Granularity::default())
    }

    /// With a granularity of your choice, such as a [`CutOff`] or a [`Fusion`].
    pub fn new(runtime: &Runtime, granularity: impl Into<Granularity>) -> Self {
        Self { runtime: Some(runtime.clone()), ..in_flow(granularity.into()) }
    }

    /// What it goes by. That of an untuned grain is empty.
    pub fn granularity(&self) -> &Granularity {
        &self.granularity
    }

    /// Solves a problem. In a task it forks on the workers of that task's flow, and otherwise on the
    /// grain's own.
    ///
    /// # Panics
    /// If the recursion does.
    #[inline]
    pub fn recurse<R: Recursion>(&self, problem: R) -> R::Output {
        let escape = self.trial.as_ref().and_then(|trial| {
            let found = Some((problem.height(), R::HAS_LOOP));
            trial.note(|usage| usage.recursion = usage.recursion.max(found));
            let (limit, instead) = trial.escape?;
            Some((*lock(&trial.start).get_or_insert_with(Instant::now) + limit, instead))
        });
        let solve = || match self.granularity.cut_off {
            Some(cut_off) => Forking::root(&Fixed { cut_off, escape }).call(problem),
            None => Forking::root(Dynamic::of(&problem)).call(problem),
        };
        match self.runtime.as_ref().filter(|_| !has_company()) {
            Some(runtime) => {
                self.timed(|| runtime.flow(|_| solve())).expect("a flow with no tasks cannot fail")
            }
            None => solve(),
        }
    }

    /// Runs a chain.
    ///
    /// # Errors
    /// If an operation panics.
    pub fn run(&self, chain: &mut Chain<'_>) -> Result<(), ChainError> {
        let runtime =
            self.runtime.as_ref().map_or_else(|| Cow::Owned(Runtime::new(1)), Cow::Borrowed);
        let fusion = self.fusion_of(chain);
        let outcome = self.timed(|| chain.run(&runtime, &fusion));
        if let (Some(trial), Err(error)) = (&self.trial, &outcome) {
            trial.note(|usage| usage.failure = Some(error.to_string()));
        }
        outcome
    }

    /// How [`Grain::run`] runs this chain: by the grain's fusion, less any operations that the chain
    /// lacks, or by the default if that does not fit.
    pub fn fusion_of(&self, chain: &Chain<'_>) -> Fusion {
        let dependences = chain.dependences();
        if let Some(trial) = &self.trial {
            trial.note(|usage| {
                if usage.chain.as_ref().is_none_or(|known| known.count() < dependences.count()) {
                    usage.chain = Some(dependences.clone());
                }
            });
        }
        let fitted = self.granularity.fusion.as_ref().and_then(|fusion| dependences.fitted(fusion));
        fitted.unwrap_or_else(|| dependences.default_fusion())
    }

    /// Calls [`TaskGraph::coarsen`] with the grain's count. Untuned, nothing is merged.
    pub fn coarsen(&self, graph: &mut TaskGraph<'_>) {
        if let Some(trial) = &self.trial {
            trial.note(|usage| usage.tasks = usage.tasks.max(Some(graph.len())));
        }
        graph.coarsen(self.granularity.merge.unwrap_or(1));
    }

    fn timed<R>(&self, work: impl FnOnce() -> R) -> R {
        let Some(trial) = &self.trial else { return work() };
        let (start, result) = (Instant::now(), work());
        let time = start.elapsed();
        trial.note(|usage| *usage.inside.get_or_insert_default() += time);
        result
    }
}

/// A grain for work in tasks, which never starts a flow.
pub fn in_flow(granularity: Granularity) -> Grain {
    Grain { runtime: None, granularity, trial: None }
}

/// The same grain with another granularity, which keeps a record of its [`usage`].
pub fn on_trial(
    grain: &Grain,
    granularity: Granularity,
    escape: Option<(Duration, Option<CutOff>)>,
) -> Grain {
    let trial = Trial { escape, start: Mutex::default(), usage: Mutex::default() };
    Grain { runtime: grain.runtime.clone(), granularity, trial: Some(trial.into()) }
}

/// What has been done with a grain [`on_trial`].
pub fn usage(grain: &Grain) -> Usage {
    grain.trial.as_ref().map(|trial| lock(&trial.usage).clone()).unwrap_or_default()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Trial {
    fn note(&self, change: impl FnOnce(&mut Usage)) {
        change(&mut lock(&self.usage));
    }
}
