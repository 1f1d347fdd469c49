//! The vector instructions that the kernels are written in, and one file for each processor.

/// Writes methods of `Simd` that are an instruction or two each.
#[allow(unused_macros, reason = "some processors have only the portable set")]
macro_rules! instructions {
    ($([$($keyword:tt)+] $name:ident($this:ident $(, $argument:ident: $kind:ty)+) $(-> $result:ty)? = $value:expr;)+) => {$(
        #[inline(always)]
        $($keyword)+ $name($this $(, $argument: $kind)+) $(-> $result)? {
            // SAFETY: `self` proves that the processor has the instructions, and the caller of an
            // unsafe method answers for its addresses.
            unsafe { $value }
        }
    )+};
}

#[cfg(target_arch = "x86_64")]
pub mod avx2;
#[cfg(target_arch = "x86_64")]
pub mod avx512;
#[cfg(target_arch = "aarch64")]
pub mod neon;
pub mod portable;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use tilework_dense::{Real, Scalar};

use super::blocking::HEIGHT;
use crate::scratch::LINE;

/// One instruction set on one real type. A value proves that the processor has the instructions.
///
/// The methods compile to single instructions only inside [`Simd::run`], so whatever calls them is
/// `#[inline(always)]`. [`check`] says which constants the kernels can work with.
pub trait Simd: Copy + Send + Sync + 'static {
    type Real: Real;
    /// One register or several.
    type Vector: Pod;
    /// The real numbers in a vector.
    const LANES: usize = size_of::<Self::Vector>() / size_of::<Self::Real>();
    /// The real columns of a micro-tile, which is [`HEIGHT`] vectors high.
    const COLUMNS: usize;
    /// The most terms that are summed in registers before they are added to memory.
    const DEPTH: usize;
    /// Whether a product is added with one rounding. If not, `mul_add` would call a library.
    const HAS_FMA: bool = true;
    /// Whether loading or storing some lanes is cheap enough for an inner loop.
    const HAS_MASKS: bool = true;
    /// Whether a mask slows a micro-tile's loop, by taking a vector register or by branching. Whole
    /// vectors then get a loop of their own.
    const MASK_SLOWS_PRODUCT: bool = false;
    /// Whether a strip of the left operand stays in the L1 cache from one micro-tile to the next. The
    /// micro-kernel then prefetches only the right one.
    const STRIP_STAYS_IN_L1: bool = false;

    /// Calls `kernel`, compiled for this instruction set.
    fn run<R>(self, kernel: impl FnOnce() -> R) -> R;

    fn splat(self, x: Self::Real) -> Self::Vector;
    /// `even` and `odd` in turns.
    fn pairs(self, even: Self::Real, odd: Self::Real) -> Self::Vector;
    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn sub(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn mul(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn div(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn sqrt(self, a: Self::Vector) -> Self::Vector;
    /// `c + a·b`.
    fn add_product(self, c: Self::Vector, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `c − a·b`.
    fn sub_product(self, c: Self::Vector, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn abs(self, a: Self::Vector) -> Self::Vector;
    /// The greater in each lane; `b` if either is NaN.
    fn max(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `x` in the lanes where `a > b`, and `y` in the others.
    fn if_greater(self, a_b: [Self::Vector; 2], x: Self::Vector, y: Self::Vector) -> Self::Vector;
    /// A bit for each lane where `a == b`.
    fn equal_lanes(self, a: Self::Vector, b: Self::Vector) -> u32;
    /// Exchanges each even lane with the next.
    fn swap_pairs(self, a: Self::Vector) -> Self::Vector;
    /// Pieces (of 4, 8 or 16 bytes) from `a` and `b` in turns.
    fn zip<Piece>(self, a: Self::Vector, b: Self::Vector) -> [Self::Vector; 2];

    #[inline(always)]
    fn constant(self, x: f64) -> Self::Vector {
        self.splat(Real::narrow(x))
    }

    #[inline(always)]
    fn zero(self) -> Self::Vector {
        self.constant(0.0)
    }

    #[inline(always)]
    fn is_zero(self, a: Self::Vector) -> bool {
        self.equal_lanes(a, self.zero()) == (1 << Self::LANES) - 1
    }

    /// The largest of the lanes, in all of them.
    #[inline(always)]
    fn largest(self, mut a: Self::Vector) -> Self::Vector {
        unrolled!(_round < Self::LANES.ilog2() => {
            let [low, high] = self.zip::<Self::Real>(a, a);
            a = self.max(low, high);
        });
        a
    }

    /// `sum`, which the compiler must have finished, in a register, before it loads anything more.
    /// A set with no registers to spare needs that, or the inner loop is reordered until it spills.
    #[inline(always)]
    fn in_register(self, sum: Self::Vector) -> Self::Vector {
        sum
    }

    /// The vector at the start of a slice.
    #[inline(always)]
    fn copy_from(self, from: &[Self::Real]) -> Self::Vector {
        // SAFETY: the slice is a vector long.
        unsafe { self.load(from[..Self::LANES].as_ptr()) }
    }

    /// Writes a vector to the start of a slice.
    #[inline(always)]
    fn copy_to<T: Scalar>(self, to: &mut [T], value: Self::Vector) {
        let to = &mut to[..size_of::<Self::Vector>() / size_of::<T>()];
        // SAFETY: the slice is a vector long, and any bits are scalars.
        unsafe { self.store(to.as_mut_ptr().cast(), value) }
    }

    /// The lanes of a vector, and then zeros.
    #[inline(always)]
    fn lanes(self, value: Self::Vector) -> [Self::Real; MOST_LANES] {
        let mut lanes = [Zeroable::zeroed(); MOST_LANES];
        self.copy_to(&mut lanes, value);
        lanes
    }

    /// # Safety
    /// Every lane can be read.
    #[inline(always)]
    unsafe fn load(self, from: *const Self::Real) -> Self::Vector {
        // SAFETY: the caller's promise.
        unsafe { from.cast::<Self::Vector>().read_unaligned() }
    }

    /// # Safety
    /// Every lane can be written.
    #[inline(always)]
    unsafe fn store(self, to: *mut Self::Real, value: Self::Vector) {
        // SAFETY: the caller's promise.
        unsafe { to.cast::<Self::Vector>().write_unaligned(value) }
    }

    /// Gives any of the `COLUMNS` numbers at an address, in every lane. A set that can multiply by a
    /// lane of a register loads them together.
    ///
    /// # Safety
    /// They can be read for as long as the result is used, and it is asked for no others.
    #[inline(always)]
    unsafe fn splats(self, from: *const Self::Real) -> impl Fn(usize) -> Self::Vector {
        // SAFETY: the caller's promise.
        inlined!(move |j: usize| self.splat(unsafe { *from.add(j) }))
    }

    /// A store past the caches.
    ///
    /// # Safety
    /// The vector is aligned and can be written. Nothing touches it before a `Fence`.
    #[inline(always)]
    unsafe fn stream(self, to: *mut Self::Real, value: Self::Vector) {
        // SAFETY: the caller's promise.
        unsafe { self.store(to, value) }
    }

    /// Reads the lanes whose bits are set. The others are zero, and their memory is not touched.
    ///
    /// # Safety
    /// These lanes can be read.
    unsafe fn load_lanes(self, from: *const Self::Real, lanes: u32) -> Self::Vector;
    /// The memory of the other lanes is not touched.
    ///
    /// # Safety
    /// These lanes can be written.
    unsafe fn store_lanes(self, to: *mut Self::Real, lanes: u32, value: Self::Vector);

    /// As [`Simd::load_lanes`], but it may touch the other lanes, which spares a set without masks its
    /// branches.
    ///
    /// # Safety
    /// Every lane can be read.
    #[inline(always)]
    unsafe fn load_and_keep(self, from: *const Self::Real, lanes: u32) -> Self::Vector {
        // SAFETY: the caller's promise.
        unsafe { self.load_lanes(from, lanes) }
    }
}

pub const MOST_LANES: usize = 16;
pub const MOST_COLUMNS: usize = 8;

/// What all the kernels assume of an instruction set. It is evaluated when a kernel set is compiled. A
/// kernel that assumes more asserts that itself, as does every unrolled loop.
pub const fn check<S: Simd>() {
    let bytes = size_of::<S::Vector>();
    assert!(S::LANES * size_of::<S::Real>() == bytes, "a vector must be its lanes and no more");
    assert!(S::LANES.is_power_of_two(), "LANES must be a power of two: shuffles halve them");
    assert!(S::LANES >= 2, "a vector must hold a complex number");
    assert!(S::LANES <= MOST_LANES, "LANES must be at most MOST_LANES, the length of arrays");
    assert!(HEIGHT * S::LANES < 64, "a micro-tile's column must have a bit for each lane in a u64");
    assert!(bytes <= LINE, "a vector must fit a cache line, to which packed forms are aligned");
    assert!(S::COLUMNS >= 2, "a micro-tile must have a column for each part of a complex number");
    assert!(
        S::COLUMNS <= MOST_COLUMNS,
        "COLUMNS must be at most MOST_COLUMNS, the length of arrays"
    );
    assert!(
        S::LANES.is_multiple_of(S::COLUMNS),
        "COLUMNS must divide LANES: a micro-tile's rows of B lie in one micro-panel"
    );
    assert!(S::DEPTH >= 64, "DEPTH must be at least 64: unpacked products never cut so few terms");
}

/// Which entries of a vector are read or written.
#[derive(Clone, Copy)]
pub enum Mask {
    All,
    /// A bit for each lane.
    Lanes(u32),
}

/// An instruction set, with its vectors seen as entries of type `T`.
pub trait SimdOf<T: Scalar>: Simd<Real = T::Real> {
    /// The real numbers in an entry.
    const PARTS: usize = if T::IS_COMPLEX { 2 } else { 1 };
    /// The entries in a vector, which are the rows of a micro-panel.
    const ENTRIES: usize = Self::LANES / Self::PARTS;
    /// The columns of a micro-tile.
    const WIDTH: usize = Self::COLUMNS / Self::PARTS;

    /// The length of a packed matrix.
    #[inline(always)]
    fn packed_len(rows: usize, cols: usize) -> usize {
        rows.next_multiple_of(Self::ENTRIES) * cols
    }

    /// A bit for each lane of these entries, which may be those of up to three vectors.
    #[inline(always)]
    fn bits(Range { start, end }: Range<usize>) -> u64 {
        (1 << (end * Self::PARTS)) - (1 << (start * Self::PARTS))
    }

    /// The mask of entries that may be all of them. Masked stores are slow on some processors.
    #[inline(always)]
    fn mask(entries: Range<usize>) -> Mask {
        if entries == (0..Self::ENTRIES) {
            Mask::All
        } else {
            Mask::Lanes(Self::bits(entries) as u32)
        }
    }

    /// The |re| + |im| of each entry, in all its lanes.
    #[inline(always)]
    fn sizes(self, x: Self::Vector) -> Self::Vector {
        let parts = self.abs(x);
        if T::IS_COMPLEX { self.add(parts, self.swap_pairs(parts)) } else { parts }
    }

    /// The entries of a vector, last first.
    #[inline(always)]
    fn reversed(self, x: Self::Vector) -> Self::Vector {
        let (lanes, mut result) = (self.lanes(x), [Zeroable::zeroed(); MOST_LANES]);
        for (lane, to) in result.iter_mut().enumerate().take(Self::LANES) {
            *to = lanes[Self::LANES - Self::PARTS * (1 + lane / Self::PARTS) + lane % Self::PARTS];
        }
        self.copy_from(&result)
    }

    /// Reads some entries, and gives zero for the others.
    ///
    /// # Safety
    /// They can be read.
    #[inline(always)]
    unsafe fn read(self, from: *const T, mask: Mask) -> Self::Vector {
        // SAFETY: the caller's promise.
        unsafe {
            let Mask::Lanes(lanes) = mask else { return self.load(from.cast()) };
            self.load_lanes(from.cast(), lanes)
        }
    }

    /// Writes some entries.
    ///
    /// # Safety
    /// They can be written.
    #[inline(always)]
    unsafe fn write(self, to: *mut T, mask: Mask, value: Self::Vector) {
        // SAFETY: the caller's promise.
        unsafe {
            let Mask::Lanes(lanes) = mask else { return self.store(to.cast(), value) };
            self.store_lanes(to.cast(), lanes, value);
        }
    }
}

impl<S: Simd, T: Scalar<Real = S::Real>> SimdOf<T> for S {}

/// A scalar, ready to multiply vectors of `T`.
#[derive(Clone, Copy)]
pub struct Factor<S: Simd> {
    re: S::Vector,
    /// The imaginary part, negated in the even lanes.
    im: S::Vector,
    is_complex: bool,
}

impl<S: Simd> Factor<S> {
    #[inline(always)]
    pub fn new<T: Scalar<Real = S::Real>>(s: S, x: T) -> Self {
        let signs = s.pairs(Real::narrow(-1.0), Real::narrow(1.0));
        Self { re: s.splat(x.re()), im: s.mul(signs, s.splat(x.im())), is_complex: T::IS_COMPLEX }
    }

    #[inline(always)]
    pub fn times(self, s: S, x: S::Vector) -> S::Vector {
        let re = s.mul(x, self.re);
        if self.is_complex { s.add_product(re, s.swap_pairs(x), self.im) } else { re }
    }

    /// `sum + x·self`.
    #[inline(always)]
    pub fn add_times(self, s: S, sum: S::Vector, x: S::Vector) -> S::Vector {
        let re = s.add_product(sum, x, self.re);
        if self.is_complex { s.add_product(re, s.swap_pairs(x), self.im) } else { re }
    }

    /// `sum − x·self`.
    #[inline(always)]
    pub fn sub_times(self, s: S, sum: S::Vector, x: S::Vector) -> S::Vector {
        let re = s.sub_product(sum, x, self.re);
        if self.is_complex { s.sub_product(re, s.swap_pairs(x), self.im) } else { re }
    }
}
