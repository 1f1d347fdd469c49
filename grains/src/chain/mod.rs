//! Chains of blockwise operations, and their fusion into stages.

mod dependences;
mod groupings;
#[allow(unsafe_code)]
mod operands;
#[allow(unsafe_code)]
mod stages;

use std::marker::PhantomData;
use std::ops::Range;

pub use dependences::Dependences;
pub use operands::{Array, ArrayMut, Input, Operands, Output, Part};
use tilework_dense::{MatrixMut, MatrixRef};
use tilework_models::{Axis, Fusion};
use tilework_runtime::{Flow, FlowError, Runtime};

use self::operands::Operation;
use crate::identity::Identity;

/// Operations on arrays that can run block by block, with the result of running them whole and in
/// order.
///
/// A chain has rows and columns, of which a [`Block`] is a part. Each operation says which [`Part`]
/// of each array it reads, writes or reduces into. It must do the same whatever the blocks are.
///
/// ```
/// # use {tilework_grains::{Chain, Grain, Part}, tilework_runtime::Runtime};
///
/// let (mut x, mut total) = (vec![1.0; 100_000], vec![0.0]);
/// let mut chain = Chain::new(x.len(), 1);
/// let (entries, sum) = (chain.lend_mut(&mut x), chain.lend_mut(&mut total));
/// chain.add("double", entries.write(Part::Block), |_, mut x| x.update(|_, _, x| 2.0 * x))?;
/// chain.add("sum", (entries.read(Part::Block), sum.sum(Part::All)), |_, (x, mut sum)| {
///     sum[(0, 0)] += (0..x.rows()).map(|i| x[(i, 0)]).sum::<f64>();
/// })?;
/// Grain::untuned(&Runtime::default()).run(&mut chain)?;
/// drop(chain);
/// assert_eq!(total, [200_000.0]);
/// # Ok::<(), tilework_grains::ChainError>(())
/// ```
pub struct Chain<'a> {
    id: Identity,
    arrays: usize,
    dependences: Dependences,
    operations: Vec<Box<dyn Operation + 'a>>,
    /// Invariant, so that nothing lent lives shorter than the chain.
    borrow: PhantomData<fn(&'a ()) -> &'a ()>,
}

/// The rows and columns that one call of an operation covers.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Block {
    /// Its rows.
    pub rows: Range<usize>,
    /// Its columns.
    pub cols: Range<usize>,
}

/// Why a chain refuses an operation or a fusion, or fails.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ChainError {
    /// An operation cannot be added.
    #[error("operation `{name}` is refused: {cause}")]
    #[non_exhaustive]
    Operation {
        /// Its name.
        name: &'static str,
        /// What is wrong with it.
        cause: String,
    },
    /// A fusion does not list each operation once, or would change the result.
    #[error("the fusion is refused: {cause}")]
    #[non_exhaustive]
    Fusion {
        /// What is wrong with it.
        cause: String,
    },
    /// An operation panicked. The arrays hold what had been written.
    #[error(transparent)]
    Flow(#[from] FlowError),
}

impl<'a> Chain<'a> {
    /// The most operations that a chain may have.
    pub const MAX_OPERATIONS: usize = 64;

    /// A chain with no operations, over this many rows and columns. Vectors have one column.
    pub fn new(rows: usize, cols: usize) -> Self {
        let dependences = Dependences::new([rows, cols]);
        Self {
            id: Identity::fresh(),
            arrays: 0,
            dependences,
            operations: vec![],
            borrow: PhantomData,
        }
    }

    /// Lends the chain a matrix or a vector to read.
    pub fn lend<T: Copy + Sync + 'a>(
        &mut self,
        array: impl Into<MatrixRef<'a, T>>,
    ) -> Array<'a, T> {
        self.arrays += 1;
        Array::new(self.id, self.arrays - 1, array.into())
    }

    /// Lends it one to read and write. The array is free again when the chain is dropped.
    pub fn lend_mut<T: Copy + Send + Sync + 'a>(
        &mut self,
        array: impl Into<MatrixMut<'a, T>>,
    ) -> ArrayMut<'a, T> {
        self.arrays += 1;
        ArrayMut::new(self.id, self.arrays - 1, array.into())
    }

    /// Adds an operation. `body` is given a block, and a view of each operand's part for it.
    ///
    /// # Errors
    /// If its name is taken, an array is not this chain's or has the wrong size for its part, or an
    /// array that it changes is listed twice. The chain is then unchanged.
    pub fn add<O: Operands<'a>>(
        &mut self,
        name: &'static str,
        operands: O,
        body: impl for<'block> Fn(&Block, O::Views<'block>) + Send + Sync + 'a,
    ) -> Result<(), ChainError> {
        self.add_within(name, None, operands, body)
    }

    /// Adds an operation that is right only for blocks along one axis, such as whole columns.
    pub fn add_along<O: Operands<'a>>(
        &mut self,
        axis: Axis,
        name: &'static str,
        operands: O,
        body: impl for<'block> Fn(&Block, O::Views<'block>) + Send + Sync + 'a,
    ) -> Result<(), ChainError> {
        self.add_within(name, Some(axis), operands, body)
    }

    fn add_within<O: Operands<'a>>(
        &mut self,
        name: &'static str,
        axis: Option<Axis>,
        operands: O,
        body: impl for<'block> Fn(&Block, O::Views<'block>) + Send + Sync + 'a,
    ) -> Result<(), ChainError> {
        let mut uses = Vec::new();
        operands.list(&mut uses);
        let added = match uses.iter().position(|used| used.chain != self.id) {
            Some(index) => Err(format!("operand {} was lent to another chain", index + 1)),
            None => self.dependences.add(name, axis, uses),
        };
        added.map_err(|cause| ChainError::Operation { name, cause })?;
        self.operations.push(operands::operation(operands, body));
        Ok(())
    }

    /// Every legal way to group the operations into stages, each with the default axes and blocks.
    /// Their number can grow exponentially, so they are found as they are asked for.
    pub fn groupings(&self) -> impl Iterator<Item = Fusion> {
        self.dependences.groupings()
    }

    /// Finds out whether a fusion gives the chain's result.
    pub fn check(&self, fusion: &Fusion) -> Result<(), ChainError> {
        self.dependences.stages(fusion).map(drop)
    }

    /// Runs the chain by a fusion. The bits of a reduction depend on that, and not on the workers.
    pub fn run(&mut self, runtime: &Runtime, fusion: &Fusion) -> Result<(), ChainError> {
        runtime.flow(|flow| self.submit(flow, fusion))?
    }

    /// Submits the chain's tasks to a flow, where they run beside any others.
    pub fn submit<'flow>(
        &'flow mut self,
        flow: &Flow<'flow, '_>,
        fusion: &Fusion,
    ) -> Result<(), ChainError> {
        stages::submit(self, flow, fusion)
    }

    pub(crate) fn dependences(&self) -> &Dependences {
        &self.dependences
    }
}
