//! A flow whose data may be in several places: the host's memory, GPUs and other ranks.

use std::cell::RefCell;
use std::rc::Rc;

use tilework_models::Grid;

use crate::coherence::ranks::{Participant, Ranks};
use crate::device::{Limits, Movable, Name};
use crate::distributed::Owner;
use crate::{Data, Flow, Mode, Task};

/// Takes an algorithm's data and tasks, and keeps the data's replicas right wherever the tasks run.
#[derive(Clone)]
pub struct Placement<'f, 'env> {
    flow: &'f Flow<'f, 'env>,
    devices: Option<Limits>,
    ranks: Option<Rc<Distribution<'f>>>,
}

struct Distribution<'f> {
    grid: Grid,
    /// A simulation is no rank.
    own: Option<usize>,
    ranks: RefCell<Ranks<'f>>,
}

/// Submits a flow's tasks, in their real order, to a flow that runs none of them.
pub type DryRun<'a> = dyn for<'f> Fn(Placement<'f, 'static>) + 'a;

impl<'f, 'env> Placement<'f, 'env> {
    pub(crate) fn new(flow: &'f Flow<'f, 'env>, devices: Option<Limits>) -> Self {
        Self { flow, devices, ranks: None }
    }

    /// Runs `body` as a rank of `grid`, or as all of them, and returns the data to its owners.
    pub(crate) fn distributed<R>(
        self,
        (grid, own): (Grid, Option<usize>),
        participant: impl Participant<'f> + 'f,
        body: impl FnOnce(Self) -> R,
    ) -> R {
        let ranks = Rc::new(Distribution { grid, own, ranks: Ranks::new(participant).into() });
        let result = body(Self { ranks: Some(Rc::clone(&ranks)), ..self });
        ranks.ranks.borrow_mut().finish();
        result
    }

    /// The flow, for data that stays in the host's memory.
    pub fn flow(&self) -> &'f Flow<'f, 'env> {
        self.flow
    }

    /// Whether tasks may run on GPUs.
    #[inline]
    pub fn has_devices(&self) -> bool {
        self.devices.is_some()
    }

    /// What is known of them, if so.
    pub fn devices(&self) -> Option<Limits> {
        self.devices
    }

    /// The arrangement of the ranks, if the flow is distributed.
    #[inline]
    pub fn grid(&self) -> Option<Grid> {
        self.ranks.as_ref().map(|ranks| ranks.grid)
    }

    /// The number of this rank, if the flow is distributed and is no simulation.
    #[inline]
    pub fn rank(&self) -> Option<usize> {
        self.ranks.as_ref()?.own
    }

    /// Whether data of this owner is in this process when the flow starts.
    pub fn is_local(&self, owner: Owner) -> bool {
        self.ranks.as_ref().is_none_or(|ranks| ranks.own.is_some() && ranks.own == owner.rank())
    }

    /// Hands the flow data that may travel. GPUs keep their replicas of it for later flows if it has
    /// a `name`.
    #[inline]
    pub fn own<V: Movable + 'f>(&self, value: V, owner: Owner, name: Option<Name>) -> Data<'f, V> {
        let bytes = self.ranks.as_ref().map(|_| value.lines().bytes());
        let data = self.flow.own_movable(value, name);
        if let Some((distribution, bytes)) = self.ranks.as_ref().zip(bytes) {
            distribution.ranks.borrow_mut().register((data.movable(), bytes), owner);
        }
        data
    }

    /// Sends a task's data to the rank that runs it, and gives the task back if that is this one.
    /// What is given back must be submitted to the [flow](Placement::flow), perhaps in a batch.
    #[inline]
    pub fn place(&self, task: Task<'f>) -> Option<Task<'f>> {
        match &self.ranks {
            None => Some(task),
            Some(distribution) => distribution.ranks.borrow_mut().place(task),
        }
    }

    /// Adds a task.
    #[inline]
    pub fn submit(&self, task: Task<'f>) {
        match self.ranks {
            None => self.flow.submit(task),
            Some(_) => self.place(task).into_iter().for_each(|task| self.flow.submit(task)),
        }
    }

    /// Says that the tasks so far leave `data` with its last value, so a GPU can send that home while
    /// later tasks read it.
    #[inline]
    pub fn finished<V: ?Sized>(&self, data: Data<'f, V>) {
        if self.has_devices() && self.ranks.is_none() {
            self.flow.retire(data, Mode::Read);
        }
    }

    /// Says that the tasks so far are the last to want `data` for a while. Once they have run, its
    /// packed forms and its copies on other ranks are freed. A GPU evicts it first, and writes it
    /// back unless another write has been submitted by then.
    ///
    /// Later tasks may still use it, but like tasks after a write they wait for those. Traces do
    /// not show that wait.
    #[inline]
    pub fn done<V: ?Sized>(&self, data: Data<'f, V>) {
        let is_local = self.ranks.as_ref().is_none_or(|distribution| {
            let owner = distribution.ranks.borrow_mut().done(data.number());
            owner.is_some() && owner == distribution.own
        });
        if is_local {
            self.flow.retire(data, Mode::Write);
        }
    }
}
