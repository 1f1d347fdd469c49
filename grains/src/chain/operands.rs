//! The arrays that a chain has borrowed, and the views that its operations get.
//!
//! A handle is an address and a layout. It is opened only by its own chain, which holds the borrow
//! and never runs conflicting blocks at once.

use std::any::Any;
use std::marker::PhantomData;
use std::ops::{Add, Deref};

use tilework_dense::{Layout, MatrixMut, MatrixRef};
use tilework_models::Axis;

use super::Block;
use super::dependences::{Effect, Use};
use crate::identity::Identity;

/// What an operation sees of an array, for one block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Part {
    /// The block itself. The array has the chain's shape.
    Block,
    /// The array has a row for each row of the chain: those of the block's rows.
    Rows,
    /// The array has a row for each column of the chain: those of the block's columns.
    Columns,
    /// All of it.
    All,
}

impl Part {
    /// Which dimension of the array the blocks of `axis` divide among themselves, if any.
    pub(super) fn cut(self, axis: Axis) -> Option<usize> {
        match (self, axis) {
            (Self::Block, Axis::Columns) => Some(1),
            (Self::Block | Self::Rows, Axis::Rows) | (Self::Columns, Axis::Columns) => Some(0),
            _ => None,
        }
    }
}

/// An array that a [`Chain`](super::Chain) may read.
#[derive(Clone, Copy)]
pub struct Array<'a, T> {
    chain: Identity,
    number: usize,
    /// Never read through, since other blocks may be writing.
    entries: MatrixRef<'a, T>,
}

/// An [`Array`] that it may change too.
#[derive(Clone, Copy)]
pub struct ArrayMut<'a, T>(Array<'a, T>, PhantomData<fn(T) -> T>);

/// An operand that is read. The operation gets a [`MatrixRef`].
#[derive(Clone, Copy)]
pub struct Input<'a, T>(Array<'a, T>, Part);

/// An operand that is written or reduced into. The operation gets a [`MatrixMut`].
#[derive(Clone, Copy)]
pub struct Output<'a, T> {
    array: ArrayMut<'a, T>,
    part: Part,
    reduction: Option<Reduction<T>>,
}

type Reduction<T> = (T, fn(T, T) -> T);

/// What the blocks of one task have reduced, for one operand.
pub type Partial = Option<Box<dyn Any + Send + Sync>>;

impl<'a, T: Copy> Array<'a, T> {
    pub(super) fn new(chain: Identity, number: usize, entries: MatrixRef<'a, T>) -> Self {
        Self { chain, number, entries }
    }

    /// Declares that an operation reads a part.
    pub fn read(self, part: Part) -> Input<'a, T> {
        Input(self, part)
    }

    fn used(&self, part: Part, effect: Effect) -> Use {
        let a = self.entries;
        let strides = [a.row_stride(), a.col_stride()].map(isize::unsigned_abs);
        let is_by_rows = a.cols() == 1 || a.rows() > 1 && strides[1] < strides[0];
        let shape = [a.rows(), a.cols()];
        Use { chain: self.chain, array: self.number, shape, is_by_rows, part, effect }
    }

    fn part(&self, part: Part, Block { rows, cols }: &Block) -> MatrixRef<'a, T> {
        let a = self.entries;
        match part {
            Part::Block => a.block(rows.clone(), cols.clone()),
            Part::Rows => a.block(rows.clone(), 0..a.cols()),
            Part::Columns => a.block(cols.clone(), 0..a.cols()),
            Part::All => a,
        }
    }
}

impl<'a, T: Copy> ArrayMut<'a, T> {
    pub(super) fn new(chain: Identity, number: usize, entries: MatrixMut<'a, T>) -> Self {
        Self(Array::new(chain, number, entries.into_view()), PhantomData)
    }

    /// Declares that an operation reads and writes a part. Its blocks must then divide that part
    /// among themselves: one that writes [`Part::Rows`] runs only in blocks of rows.
    pub fn write(self, part: Part) -> Output<'a, T> {
        Output { array: self, part, reduction: None }
    }

    /// Declares that an operation only adds to a part, so that any number of blocks can.
    pub fn sum(self, part: Part) -> Output<'a, T>
    where
        T: Default + Add<Output = T>,
    {
        self.reduce(part, T::default(), T::add)
    }

    /// The same for any associative and commutative `combine`, such as a maximum. The operation replaces entries x of
    /// its view with `combine(x, …)`. That view may be a stand-in that starts out as `identity`.
    pub fn reduce(self, part: Part, identity: T, combine: fn(T, T) -> T) -> Output<'a, T> {
        Output { array: self, part, reduction: Some((identity, combine)) }
    }
}

impl<'a, T> Deref for ArrayMut<'a, T> {
    type Target = Array<'a, T>;

    fn deref(&self) -> &Array<'a, T> {
        &self.0
    }
}

/// # Safety
/// The entries came from a `MatrixMut`, and for `'b` nothing else uses them.
unsafe fn writable<'b, T: Copy>(a: MatrixRef<'_, T>) -> MatrixMut<'b, T> {
    let layout = Layout::strided(a.rows(), a.cols(), a.row_stride(), a.col_stride());
    // SAFETY: the caller's promise.
    unsafe { MatrixMut::from_raw_parts(a.as_ptr().cast_mut(), layout) }
}

mod sealed {
    pub trait Sealed {}
}

type Partials<'b> = std::slice::IterMut<'b, Partial>;

/// What an operation touches: an [`Input`], an [`Output`], or a tuple of operands.
pub trait Operands<'a>: sealed::Sealed + Copy + Send + Sync + 'a {
    /// What its body is handed.
    type Views<'block>;

    #[doc(hidden)]
    fn list(&self, uses: &mut Vec<Use>);

    /// Takes one of `partials` for each operand.
    ///
    /// # Safety
    /// For `'b`, no other view that is open conflicts with these parts of this block.
    #[doc(hidden)]
    unsafe fn open<'b>(&self, at: (&Block, Axis), partials: &mut Partials<'b>) -> Self::Views<'b>;

    /// Combines what was reduced apart into the arrays.
    ///
    /// # Safety
    /// No view of those arrays is open.
    #[doc(hidden)]
    unsafe fn gather(&self, _partials: &mut Partials<'_>);
}

impl<T> sealed::Sealed for Input<'_, T> {}
impl<'a, T: Copy + Sync + 'static> Operands<'a> for Input<'a, T> {
    type Views<'block> = MatrixRef<'block, T>;

    fn list(&self, uses: &mut Vec<Use>) {
        uses.push(self.0.used(self.1, Effect::Reads));
    }

    unsafe fn open<'b>(
        &self,
        (block, _): (&Block, Axis),
        partials: &mut Partials<'b>,
    ) -> MatrixRef<'b, T> {
        partials.next();
        let a = self.0.part(self.1, block);
        let layout = Layout::strided(a.rows(), a.cols(), a.row_stride(), a.col_stride());
        // SAFETY: the caller's promise.
        unsafe { MatrixRef::from_raw_parts(a.as_ptr(), layout) }
    }

    unsafe fn gather(&self, partials: &mut Partials<'_>) {
        partials.next();
    }
}

impl<T> sealed::Sealed for Output<'_, T> {}
impl<'a, T: Copy + Send + Sync + 'static> Operands<'a> for Output<'a, T> {
    type Views<'block> = MatrixMut<'block, T>;

    fn list(&self, uses: &mut Vec<Use>) {
        let effect = if self.reduction.is_some() { Effect::Reduces } else { Effect::Writes };
        uses.push(self.array.used(self.part, effect));
    }

    unsafe fn open<'b>(
        &self,
        (block, axis): (&Block, Axis),
        partials: &mut Partials<'b>,
    ) -> MatrixMut<'b, T> {
        let (a, partial) = (self.array.part(self.part, block), partials.next());
        match self.reduction.filter(|_| self.part.cut(axis).is_none()).zip(partial) {
            Some(((identity, _), partial)) => {
                let values =
                    partial.get_or_insert_with(|| Box::new(vec![identity; a.rows() * a.cols()]));
                let values: &mut Vec<T> = values.downcast_mut().expect("it was made here");
                MatrixMut::new(values, Layout::column_major(a.rows(), a.cols()))
                    .expect("it has that size")
            }
            // SAFETY: the caller's promise.
            None => unsafe { writable(a) },
        }
    }

    unsafe fn gather(&self, partials: &mut Partials<'_>) {
        let partial = partials.next().and_then(Option::take);
        let Some(((_, combine), values)) = self.reduction.zip(partial) else { return };
        let values: &Vec<T> = values.downcast_ref().expect("`open` made it");
        // SAFETY: the caller's promise.
        let mut a = unsafe { writable(self.array.entries) };
        let rows = a.rows();
        a.update(|i, j, x| combine(x, values[i + j * rows]));
    }
}

macro_rules! tuple {
    ($($operand:ident $index:tt),+) => {
        impl<$($operand),+> sealed::Sealed for ($($operand,)+) {}
        impl<'a, $($operand: Operands<'a>),+> Operands<'a> for ($($operand,)+) {
            type Views<'block> = ($($operand::Views<'block>,)+);

            fn list(&self, uses: &mut Vec<Use>) {
                $(self.$index.list(uses);)+
            }

            unsafe fn open<'b>(&self, at: (&Block, Axis), partials: &mut Partials<'b>) -> Self::Views<'b> {
                ($(
                    // SAFETY: the caller's promise covers every operand.
                    unsafe { self.$index.open(at, partials) },
                )+)
            }

            unsafe fn gather(&self, partials: &mut Partials<'_>) {
                $(
                    // SAFETY: as above.
                    unsafe { self.$index.gather(partials) };
                )+
            }
        }
    };
}

tuple!(A 0, B 1);
tuple!(A 0, B 1, C 2);
tuple!(A 0, B 1, C 2, D 3);
tuple!(A 0, B 1, C 2, D 3, E 4);
tuple!(A 0, B 1, C 2, D 3, E 4, F 5);

/// An operation, with its types erased. The methods have the contracts of those of [`Operands`].
pub(super) trait Operation: Send + Sync {
    unsafe fn run(&self, block: &Block, axis: Axis, partials: &mut [Partial]);
    unsafe fn gather(&self, partials: &mut [Partial]);
}

pub(super) fn operation<'a, O: Operands<'a>>(
    operands: O,
    body: impl for<'block> Fn(&Block, O::Views<'block>) + Send + Sync + 'a,
) -> Box<dyn Operation + 'a> {
    Box::new(Typed { operands, body, borrow: PhantomData })
}

struct Typed<'a, O, F> {
    operands: O,
    body: F,
    borrow: PhantomData<&'a ()>,
}

impl<'a, O: Operands<'a>, F: for<'block> Fn(&Block, O::Views<'block>) + Send + Sync> Operation
    for Typed<'a, O, F>
{
    unsafe fn run(&self, block: &Block, axis: Axis, partials: &mut [Partial]) {
        // SAFETY: the caller's promise, and the body cannot keep a view.
        (self.body)(block, unsafe { self.operands.open((block, axis), &mut partials.iter_mut()) });
    }

    unsafe fn gather(&self, partials: &mut [Partial]) {
        // SAFETY: the caller's promise.
        unsafe { self.operands.gather(&mut partials.iter_mut()) }
    }
}
