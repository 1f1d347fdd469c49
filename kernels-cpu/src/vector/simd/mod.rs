//! The vector instructions that the kernels are written in, and one file for each processor.

#[cfg(target_arch = "x86_64")]
pub mod avx2;
#[cfg(target_arch = "x86_64")]
pub mod avx512;
pub mod portable;

use std::ops::Range;

use tilework_dense::{Real, Scalar};

/// One instruction set on one real type. A value proves that the processor has the instructions.
///
/// The methods compile to single instructions only inside [`Simd::run`], so whatever calls them is
/// `#[inline(always)]`.
pub trait Simd: Copy + Send + Sync + 'static {
    type Real: Real;
    type Vector: Copy;
    /// The real numbers in a vector; at most [`MOST_LANES`].
    const LANES: usize = size_of::<Self::Vector>() / size_of::<Self::Real>();
    /// The real columns of a micro-tile; at most [`MOST_COLUMNS`], and a divisor of `LANES`.
    const COLUMNS: usize;
    /// The most terms that are summed in registers before they are added to memory.
    const DEPTH: usize;
    /// The size of a block that stays in the L2 cache beside another like it.
    const BLOCK_BYTES: usize;
    /// Whether a product is added with one rounding. If not, `mul_add` would call a library.
    const HAS_FMA: bool = true;
    /// Whether some lanes are loaded as fast as all.
    const HAS_MASKS: bool = true;

    /// Calls `kernel`, compiled for this instruction set.
    fn run<R>(self, kernel: impl FnOnce() -> R) -> R;

    fn splat(self, x: Self::Real) -> Self::Vector;
    /// `even` and `odd` in turns.
    fn pairs(self, even: Self::Real, odd: Self::Real) -> Self::Vector;
    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn mul(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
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
    fn settled(self, sum: Self::Vector) -> Self::Vector {
        sum
    }

    /// # Safety
    /// Every lane can be read.
    unsafe fn load(self, from: *const Self::Real) -> Self::Vector;
    /// # Safety
    /// Every lane can be written.
    unsafe fn store(self, to: *mut Self::Real, value: Self::Vector);
    /// A store past the caches.
    ///
    /// # Safety
    /// The vector is aligned and can be written. Nothing touches it before `settle_streams`.
    #[inline(always)]
    unsafe fn stream(self, to: *mut Self::Real, value: Self::Vector) {
        // SAFETY: the caller's promise.
        unsafe { self.store(to, value) }
    }
    /// The other lanes are zero, and their memory is not touched.
    ///
    /// # Safety
    /// These lanes can be read, and lie within a vector.
    unsafe fn load_lanes(self, from: *const Self::Real, lanes: Range<usize>) -> Self::Vector;
    /// The memory of the other lanes is not touched.
    ///
    /// # Safety
    /// These lanes can be written, and lie within a vector.
    unsafe fn store_lanes(self, to: *mut Self::Real, lanes: Range<usize>, value: Self::Vector);
}

pub const MOST_LANES: usize = 16;
pub const MOST_COLUMNS: usize = 8;

/// The real numbers in a `T`.
pub const fn parts<T: Scalar>() -> usize {
    if T::IS_COMPLEX { 2 } else { 1 }
}

/// The `T`s in a vector.
pub const fn lanes<S: Simd, T: Scalar>() -> usize {
    S::LANES / parts::<T>()
}

/// The columns of a micro-tile of `T`s.
pub const fn columns<S: Simd, T: Scalar>() -> usize {
    S::COLUMNS / parts::<T>()
}

/// Reads these of the `T`s in a vector, and gives zero for the others.
///
/// # Safety
/// They can be read, and lie within a vector.
#[inline(always)]
pub unsafe fn load_some<S: Simd, T: Scalar>(s: S, from: *const T, some: Range<usize>) -> S::Vector {
    // SAFETY: the caller's promise.
    unsafe {
        if some.start == 0 && some.end == lanes::<S, T>() {
            return s.load(from.cast());
        }
        s.load_lanes(from.cast(), some.start * parts::<T>()..some.end * parts::<T>())
    }
}

/// Writes these of the `T`s in a vector.
///
/// # Safety
/// They can be written, and lie within a vector.
#[inline(always)]
pub unsafe fn store_some<S: Simd, T: Scalar>(s: S, to: *mut T, some: Range<usize>, x: S::Vector) {
    // SAFETY: the caller's promise.
    unsafe {
        if some.start == 0 && some.end == lanes::<S, T>() {
            return s.store(to.cast(), x);
        }
        s.store_lanes(to.cast(), some.start * parts::<T>()..some.end * parts::<T>(), x);
    }
}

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

/// Asks for the cache line at any address to be brought to the L1 cache.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    prefetch_to::<1>(address.cast());
}

/// The same, as far as the L2 cache. From main memory, Zen 4 fetches 1.7 times as fast this way.
#[inline(always)]
pub fn prefetch_far<T>(address: *const T) {
    prefetch_to::<2>(address.cast());
}

#[inline(always)]
fn prefetch_to<const LEVEL: u8>(_address: *const i8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 processor has it.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};
        match LEVEL {
            1 => _mm_prefetch::<_MM_HINT_T0>(_address),
            _ => _mm_prefetch::<_MM_HINT_T1>(_address),
        }
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: as above.
    unsafe {
        std::arch::asm!("prfm pldl{}keep, [{}]", const LEVEL, in(reg) _address.addr(), options(nomem, nostack, preserves_flags));
    }
}

/// Repeats a block for each index below a constant of at most 8. Arrays stay in registers only if
/// every index is a constant, which the compiler's own unrolling does not promise.
macro_rules! unrolled {
    ($index:ident < $count:expr => $body:block) => {
        unrolled!($index < $count => $body, 0 1 2 3 4 5 6 7)
    };
    ($index:ident < $count:expr => $body:block, $($value:literal)+) => {{
        $(if const { $count > $value } {
            let $index: usize = $value;
            $body
        })+
    }};
}
pub(super) use unrolled;

/// Writes the methods of [`Simd`] that are one instruction each.
#[cfg(target_arch = "x86_64")]
macro_rules! instructions {
    ($features:literal: $splat:ident $add:ident $mul:ident $fmadd:ident $fnmadd:ident
     $load:ident $store:ident $unpack:ident $max:ident $stream:ident) => {
        #[inline(always)]
        fn run<R>(self, kernel: impl FnOnce() -> R) -> R {
            #[target_feature(enable = $features)]
            #[inline(never)]
            fn compiled<R>(kernel: impl FnOnce() -> R) -> R {
                kernel()
            }
            // SAFETY: `self` proves that the processor has the instructions.
            unsafe { compiled(kernel) }
        }
        instructions!(@safe splat(x: Self::Real) = $splat(x));
        instructions!(@safe pairs(even: Self::Real, odd: Self::Real) = $unpack($splat(even), $splat(odd)));
        instructions!(@safe add(a: Self::Vector, b: Self::Vector) = $add(a, b));
        instructions!(@safe max(a: Self::Vector, b: Self::Vector) = $max(a, b));
        instructions!(@safe mul(a: Self::Vector, b: Self::Vector) = $mul(a, b));
        instructions!(@safe add_product(c: Self::Vector, a: Self::Vector, b: Self::Vector) = $fmadd(a, b, c));
        instructions!(@safe sub_product(c: Self::Vector, a: Self::Vector, b: Self::Vector) = $fnmadd(a, b, c));
        #[inline(always)]
        unsafe fn load(self, from: *const Self::Real) -> Self::Vector {
            // SAFETY: `self`, and the caller's promise.
            unsafe { $load(from) }
        }
        #[inline(always)]
        unsafe fn store(self, to: *mut Self::Real, value: Self::Vector) {
            // SAFETY: `self`, and the caller's promise.
            unsafe { $store(to, value) }
        }
        #[inline(always)]
        unsafe fn stream(self, to: *mut Self::Real, value: Self::Vector) {
            // SAFETY: `self`, and the caller's promise.
            unsafe { $stream(to, value) }
        }
    };
    (@safe $name:ident($($argument:ident: $kind:ty),+) = $value:expr) => {
        #[inline(always)]
        fn $name(self, $($argument: $kind),+) -> Self::Vector {
            // SAFETY: `self` proves that the processor has the instructions.
            unsafe { $value }
        }
    };
}
#[cfg(target_arch = "x86_64")]
use instructions;

/// Runs a block on each whole vector of a slice, and then on the rest.
macro_rules! for_vectors {
    ($top:ident, $some:ident in $len:expr, $lanes:expr => $body:block) => {{
        let (len, lanes) = ($len, $lanes);
        for index in 0..len / lanes {
            let ($top, $some) = (index * lanes, 0..lanes);
            $body
        }
        if len % lanes > 0 {
            let ($top, $some) = (len - len % lanes, 0..len % lanes);
            $body
        }
    }};
}
pub(super) use for_vectors;
