//! What a chain's operations touch, and so which of them may share a stage.

use tilework_models::{Axis, Fusion, Stage};

use super::{Chain, ChainError, Part};
use crate::identity::Identity;

/// One operand of one operation.
#[derive(Clone, Copy, Debug)]
pub struct Use {
    pub(super) chain: Identity,
    pub(super) array: usize,
    pub(super) shape: [usize; 2],
    pub(super) is_by_rows: bool,
    pub(super) part: Part,
    pub(super) effect: Effect,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Effect {
    Reads,
    Writes,
    Reduces,
}

impl Use {
    /// Whether blocks reduce into values of their own, which are combined after the stage.
    pub(super) fn is_apart(&self, axis: Axis) -> bool {
        self.effect == Effect::Reduces && self.part.cut(axis).is_none()
    }

    fn conflicts(&self, other: &Self) -> bool {
        self.array == other.array && (self.effect, other.effect) != (Effect::Reads, Effect::Reads)
    }

    /// Whether each block of one touches only what the same block of the other does.
    fn is_in_step(&self, other: &Self, axis: Axis) -> bool {
        match (self.is_apart(axis), other.is_apart(axis)) {
            (false, false) => {
                self.part.cut(axis) == other.part.cut(axis)
                    && (self.part.cut(axis).is_some() || axis == Axis::Whole)
            }
            (first, second) => first && second,
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Declared {
    pub name: &'static str,
    pub uses: Vec<Use>,
    /// Those along which it can run.
    axes: Vec<Axis>,
}

/// A chain without its data and its code.
#[derive(Clone, Debug)]
pub struct Dependences {
    pub(super) shape: [usize; 2],
    pub(super) operations: Vec<Declared>,
    /// The axis whose blocks are contiguous in the first matrix.
    pub(super) natural: Option<Axis>,
}

/// A stage that has been checked, with its operations by number, in their order.
pub(super) struct Checked {
    pub operations: Vec<usize>,
    pub axis: Axis,
    pub block: usize,
}

impl Dependences {
    /// 128 KiB of `f64`: a few such blocks fit in any L2 cache.
    pub const DEFAULT_BLOCK: usize = 1 << 14;

    pub(super) fn new(shape: [usize; 2]) -> Self {
        Self { shape, operations: Vec::new(), natural: None }
    }

    /// How many operations the chain has.
    pub fn count(&self) -> usize {
        self.operations.len()
    }

    /// How many entries its domain has.
    pub fn entries(&self) -> usize {
        self.shape[0].saturating_mul(self.shape[1])
    }

    pub(super) fn add(
        &mut self,
        name: &'static str,
        only: Option<Axis>,
        uses: Vec<Use>,
    ) -> Result<(), String> {
        if self.count() == Chain::MAX_OPERATIONS {
            return Err(format!("a chain may have at most {} operations", Chain::MAX_OPERATIONS));
        }
        if self.number(name).is_some() {
            return Err("an earlier one has that name".to_owned());
        }
        for (number, used) in (1..).zip(&uses) {
            let ([m, n], [rows, cols]) = (self.shape, used.shape);
            let needed = match used.part {
                Part::Block if [rows, cols] != [m, n] => format!("be {m} × {n}"),
                Part::Rows if rows != m => format!("have {m} rows"),
                Part::Columns if rows != n => format!("have {n} rows"),
                _ if uses[number..].iter().any(|later| used.conflicts(later)) => {
                    return Err(format!(
                        "it changes the array of operand {number}, and lists it twice"
                    ));
                }
                _ => continue,
            };
            return Err(format!("operand {number} is {rows} × {cols}, and must {needed}"));
        }
        let can_run = |axis: &Axis| {
            let is_cut = |used: &Use| used.part.cut(*axis).is_some();
            uses.iter().any(is_cut)
                && uses.iter().all(|used| used.effect != Effect::Writes || is_cut(used))
        };
        let mut axes = Vec::from_iter([Axis::Columns, Axis::Rows].into_iter().filter(can_run));
        match only {
            Some(axis) if axis == Axis::Whole || axes.contains(&axis) => axes = vec![axis],
            Some(axis) => return Err(format!("its operands do not allow blocks of {axis}")),
            // A single row or column makes one block, which would leave the other workers idle.
            None if axes.len() == 2 && self.shape[1] == 1 => axes = vec![Axis::Rows],
            None if axes.len() == 2 && self.shape[0] == 1 => axes = vec![Axis::Columns],
            None if axes.is_empty() => axes = vec![Axis::Whole],
            None => {}
        }
        let matrix = uses.iter().find(|used| used.part == Part::Block);
        let natural = matrix.map(|used| if used.is_by_rows { Axis::Rows } else { Axis::Columns });
        self.natural = self.natural.or(natural);
        self.operations.push(Declared { name, uses, axes });
        Ok(())
    }

    fn number(&self, name: &str) -> Option<usize> {
        self.operations.iter().position(|operation| operation.name == name)
    }

    fn conflicts(&self, a: usize, b: usize) -> impl Iterator<Item = (&Use, &Use)> {
        let [a, b] = [a, b].map(|operation| &self.operations[operation].uses);
        a.iter().flat_map(|a| b.iter().map(move |b| (a, b))).filter(|(a, b)| a.conflicts(b))
    }

    /// Whether operation `later` must follow `earlier`.
    pub(super) fn follows(&self, earlier: usize, later: usize) -> bool {
        earlier < later && self.conflicts(earlier, later).next().is_some()
    }

    /// Why these operations, in their order, cannot be one stage along `axis`, if they cannot.
    fn obstacle(&self, operations: &[usize], axis: Axis) -> Option<(Option<usize>, usize)> {
        operations.iter().enumerate().find_map(|(index, &later)| {
            if !self.operations[later].axes.contains(&axis) {
                return Some((None, later));
            }
            let is_out_of_step = |&&earlier: &&usize| {
                self.conflicts(earlier, later).any(|(a, b)| !a.is_in_step(b, axis))
            };
            operations[..index].iter().find(is_out_of_step).map(|&earlier| (Some(earlier), later))
        })
    }

    /// The axes along which these operations can be one stage, the natural one first.
    pub(super) fn axes(&self, operations: &[usize]) -> impl Iterator<Item = Axis> {
        let mut axes = [Axis::Columns, Axis::Rows, Axis::Whole];
        axes.sort_by_key(|&axis| Some(axis) != self.natural);
        axes.into_iter().filter(move |&axis| self.obstacle(operations, axis).is_none())
    }

    /// The stages of a fusion, if it gives the chain's result. Running a chain is safe because of this.
    pub(super) fn stages(&self, fusion: &Fusion) -> Result<Vec<Checked>, ChainError> {
        let refuse = |cause: String| Err(ChainError::Fusion { cause });
        let name = |operation: usize| self.operations[operation].name;
        let (mut stages, mut done) = (Vec::new(), vec![false; self.count()]);
        for &Stage { operations: ref names, axis, block, .. } in &fusion.stages {
            let mut operations = Vec::new();
            for given in names {
                match self.number(given) {
                    None => return refuse(format!("the chain has no operation `{given}`")),
                    Some(number) if done[number] => {
                        return refuse(format!("it lists `{given}` twice"));
                    }
                    Some(number) => (done[number], ()) = (true, operations.push(number)),
                }
            }
            operations.sort_unstable();
            for &later in &operations {
                if let Some(earlier) = (0..later).find(|&it| !done[it] && self.follows(it, later)) {
                    return refuse(format!(
                        "`{}` must come after `{}`",
                        name(later),
                        name(earlier)
                    ));
                }
            }
            let blocks =
                if axis == Axis::Whole { "one block".into() } else { format!("blocks of {axis}") };
            match self.obstacle(&operations, axis) {
                Some((None, operation)) => {
                    return refuse(format!("`{}` does not run in {blocks}", name(operation)));
                }
                Some((Some(earlier), later)) => {
                    let (earlier, later) = (name(earlier), name(later));
                    return refuse(format!(
                        "in {blocks}, `{later}` must wait for all of `{earlier}`"
                    ));
                }
                None if operations.is_empty() => return refuse("a stage has no operations".into()),
                None => stages.push(Checked { operations, axis, block }),
            }
        }
        match done.iter().position(|&is_done| !is_done) {
            Some(missing) => refuse(format!("it leaves out `{}`", name(missing))),
            None => Ok(stages),
        }
    }

    /// Whether a fusion gives the chain's result.
    pub fn allows(&self, fusion: &Fusion) -> bool {
        self.stages(fusion).is_ok()
    }

    /// The fusion without the operations that this chain lacks, if that is legal.
    pub(crate) fn fitted(&self, fusion: &Fusion) -> Option<Fusion> {
        let mut fusion = fusion.clone();
        fusion.stages.retain_mut(|stage| {
            stage.operations.retain(|name| self.number(name).is_some());
            !stage.operations.is_empty()
        });
        self.allows(&fusion).then_some(fusion)
    }
}
