//! Arguments as a caller passes them. Each knows its position in the Fortran routine's list, which
//! is how LAPACK names a bad one.

use std::cell::Cell;
use std::ffi::c_char;
use std::marker::PhantomData;
use std::ops::RangeInclusive;
use std::slice;

use tilework::{Element, Layout, MatrixMut, MatrixRef, Op, Scalar, Side, Triangle};
use tilework_linalg::lapack::{has_nan, rows_of};

use crate::Int;
use crate::call::Suffix;
use crate::stop::{Outcome, Stop};

#[derive(Clone, Copy)]
pub enum Order {
    Columns,
    Rows,
}

/// What the interface of a call means for its arrays.
#[derive(Clone, Copy)]
pub struct Conventions {
    pub order: Order,
    pub refuses_nan: bool,
    pub suffix: Suffix,
}

/// A character or an integer.
#[derive(Clone, Copy)]
pub struct Value<V> {
    pub value: V,
    pub position: Int,
}

pub type Letter = Value<c_char>;
pub type Number = Value<Int>;
/// A number that is read only if it applies.
pub type Bound<'a> = Value<&'a dyn Fn() -> Int>;

/// No array in memory has a longer side, and a small multiple of this is still a `usize`.
const LARGEST_SIZE: usize = usize::MAX >> if usize::BITS > 32 { 12 } else { 1 };

impl Letter {
    #[inline(always)]
    pub fn choose<C: Copy>(self, choices: &[(u8, C)]) -> Result<C, Stop> {
        let letter = self.value.to_ne_bytes()[0].to_ascii_uppercase();
        let choice = choices.iter().find(|choice| choice.0 == letter);
        choice.map(|choice| choice.1).ok_or(Stop::Argument(self.position))
    }

    #[inline(always)]
    pub fn triangle(self) -> Result<Triangle, Stop> {
        self.choose(&[(b'L', Triangle::Lower), (b'U', Triangle::Upper)])
    }

    #[inline(always)]
    pub fn side(self) -> Result<Side, Stop> {
        self.choose(&[(b'L', Side::Left), (b'R', Side::Right)])
    }

    #[inline(always)]
    pub fn op(self) -> Result<Op, Stop> {
        self.choose(&[(b'N', Op::NONE), (b'T', Op::TRANSPOSE), (b'C', Op::ADJOINT)])
    }

    /// None or the adjoint, which has another letter for real numbers.
    #[inline(always)]
    pub fn unitary_op<T: Scalar>(self) -> Result<Op, Stop> {
        self.choose(&[(b'N', Op::NONE), (if T::IS_COMPLEX { b'C' } else { b'T' }, Op::ADJOINT)])
    }
}

impl Bound<'_> {
    pub fn read(self) -> Number {
        Value { value: (self.value)(), position: self.position }
    }
}

impl Number {
    #[inline(always)]
    pub fn size(self) -> Result<usize, Stop> {
        self.size_up_to(LARGEST_SIZE)
    }

    #[inline(always)]
    pub fn size_up_to(self, most: usize) -> Result<usize, Stop> {
        self.size_within(0..=most)
    }

    #[inline(always)]
    pub fn size_within(self, sizes: RangeInclusive<usize>) -> Result<usize, Stop> {
        let size = usize::try_from(self.value).ok().filter(|size| sizes.contains(size));
        size.ok_or(Stop::Argument(self.position))
    }
}

/// An array, of a size that other arguments tell.
pub struct Array<'a, T> {
    first: *mut T,
    position: Int,
    conventions: Conventions,
    entries: PhantomData<&'a mut [T]>,
}

impl<'a, T: Copy> Array<'a, T> {
    /// # Safety
    /// The array is the argument of a routine that asks of it only the size and the access that
    /// LAPACK documents, and its caller keeps LAPACK's contract.
    pub unsafe fn new(first: *mut T, position: Int, conventions: Conventions) -> Self {
        Self { first, position, conventions, entries: PhantomData }
    }

    pub fn refusal(&self) -> Stop {
        Stop::Argument(self.position)
    }

    /// The largest of its caller's integers.
    pub fn largest_integer(&self) -> Int {
        if self.conventions.suffix == Suffix::None { i32::MAX.into() } else { Int::MAX }
    }

    /// An empty array may be null.
    #[inline(always)]
    fn start(&self, is_empty: bool) -> Result<*mut T, Stop> {
        match self.first.is_null() {
            _ if is_empty => Ok(std::ptr::dangling_mut()),
            true => Err(self.refusal()),
            false => Ok(self.first),
        }
    }

    #[inline(always)]
    pub fn read(&self, len: usize) -> Result<&'a [T], Stop> {
        // SAFETY: the promise of `new`.
        Ok(unsafe { slice::from_raw_parts(self.start(len == 0)?, len) })
    }

    #[inline(always)]
    pub fn output(self, len: usize) -> Result<&'a mut [T], Stop> {
        // SAFETY: the promise of `new`.
        Ok(unsafe { slice::from_raw_parts_mut(self.start(len == 0)?, len) })
    }
}

impl<'a, T: Element> Array<'a, T> {
    #[inline(always)]
    pub fn input(self, len: usize) -> Result<&'a [T], Stop> {
        let values = self.read(len)?;
        self.refuse_nan(MatrixRef::from_column(values), None).map(|()| values)
    }

    #[inline(always)]
    fn refuse_nan(&self, a: MatrixRef<'_, T>, part: Option<Triangle>) -> Outcome {
        if self.conventions.refuses_nan && has_nan(a, part) {
            return Err(Stop::Nan(self.position));
        }
        Ok(())
    }
}

/// An array and the leading dimension that follows it.
pub struct Strided<'a, T>(pub Array<'a, T>, pub Number, pub &'a Outputs<T>);

/// A matrix whose leading dimension has been checked. A workspace query must not touch it.
pub struct Shaped<'a, T> {
    array: Array<'a, T>,
    shape: [usize; 2],
    strides: [isize; 2],
    outputs: &'a Outputs<T>,
}

impl<'a, T> Strided<'a, T> {
    #[inline(always)]
    pub fn shaped(self, rows: usize, cols: usize) -> Result<Shaped<'a, T>, Stop> {
        let Self(array, Value { value, position }, outputs) = self;
        let stride = value as isize;
        let strides = match array.conventions.order {
            Order::Columns if stride < rows.max(1) as isize => Err(Stop::Argument(position)),
            Order::Columns => Ok([1, stride]),
            Order::Rows if stride < cols as isize => Err(Stop::RowStride(position)),
            Order::Rows => Ok([stride, 1]),
        }?;
        Ok(Shaped { array, shape: [rows, cols], strides, outputs })
    }
}

/// In both, `part` is the triangle outside which the routine touches nothing.
impl<'a, T: Element> Shaped<'a, T> {
    #[inline(always)]
    pub fn read(self, part: Option<Triangle>) -> Result<MatrixRef<'a, T>, Stop> {
        // SAFETY: the promise of `Array::new`.
        let a = unsafe {
            MatrixRef::from_raw_parts(self.array.start(self.shape.contains(&0))?, self.layout())
        };
        self.array.refuse_nan(a, part).map(|()| a)
    }

    #[inline(always)]
    pub fn write(self, part: Option<Triangle>) -> Result<MatrixMut<'a, T>, Stop> {
        let a = self.exclusive(part)?;
        self.array.refuse_nan(a.view(), part).map(|()| a)
    }

    /// For a matrix that is not read.
    #[inline(always)]
    pub fn output(self) -> Result<MatrixMut<'a, T>, Stop> {
        self.exclusive(None)
    }

    pub fn first_columns(self, count: usize) -> Self {
        Self { shape: [self.shape[0], count.min(self.shape[1])], ..self }
    }

    #[inline(always)]
    fn layout(&self) -> Layout {
        Layout::strided(self.shape[0], self.shape[1], self.strides[0], self.strides[1])
    }

    /// Its callers give `self` up.
    #[inline(always)]
    fn exclusive(&self, part: Option<Triangle>) -> Result<MatrixMut<'a, T>, Stop> {
        let (first, Outputs([last, earlier, earliest])) =
            (self.array.start(self.shape.contains(&0))?, self.outputs);
        earliest.set(earlier.replace(last.replace(Some((first, self.layout(), part)))));
        // SAFETY: the promise of `Array::new`, and the leading dimension keeps the entries apart.
        Ok(unsafe { MatrixMut::from_raw_parts(first, self.layout()) })
    }
}

/// The matrices that a call writes. No routine has more than three.
pub struct Outputs<T>([Cell<Option<Output<T>>>; 3]);

type Output<T> = (*mut T, Layout, Option<Triangle>);

impl<T: Element> Outputs<T> {
    pub fn new() -> Self {
        Self(Default::default())
    }

    #[cold]
    pub fn fill_with_nan(self) {
        for (first, layout, part) in self.0.into_iter().filter_map(Cell::into_inner) {
            // SAFETY: as in `Shaped::write`. The views that it gave borrow `self`, so none is left.
            let mut a = unsafe { MatrixMut::from_raw_parts(first, layout) };
            for j in 0..a.cols() {
                let rows = rows_of(part, a.rows(), j);
                a.view_mut().block(rows, j..j + 1).fill(nan());
            }
        }
    }
}

/// A product, so that both parts of a complex number are NaN.
pub fn nan<T: Scalar>() -> T {
    T::from_f64(f64::NAN) * T::from_f64(f64::NAN)
}
