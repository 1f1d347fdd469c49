//! The 128-bit vectors that every processor of a family has: NEON on 64-bit Arm, and SSE2 on x86-64.
//! Elsewhere they are arrays, which the compiler vectorises if it can.
//!
//! Arithmetic is written in instructions, since its speed must not be left to chance. Moving and
//! comparing lanes is plain Rust, which the compiler turns into shuffles.

use std::marker::PhantomData;

use bytemuck::cast;

use super::Simd;

#[derive(Clone, Copy)]
pub struct Portable<R>(PhantomData<R>);

impl<R> Portable<R> {
    pub const NEW: Self = Self(PhantomData);
}

/// Writes a method of [`Simd`] that does the same to each register of a vector.
macro_rules! arithmetic {
    ($name:ident($first:ident $(, $other:ident)*) = $value:expr) => {
        #[inline(always)]
        #[allow(unused_unsafe, reason = "arrays need no instructions")]
        fn $name(self, mut $first: Self::Vector $(, $other: Self::Vector)*) -> Self::Vector {
            unrolled!(k < size_of::<Self::Vector>() / size_of::<Register>() => {
                // SAFETY: every processor of the family has the instructions.
                $first[k] = unsafe { $value($first[k] $(, $other[k])*) };
            });
            $first
        }
    };
}

/// Writes a method of [`Simd`] from the value of each of its lanes.
macro_rules! lanewise {
    ($name:ident($($argument:ident: $kind:ty),+), $lane:pat => $value:expr) => {
        #[inline]
        fn $name(self, $($argument: $kind),+) -> Self::Vector {
            cast::<Lanes, _>(std::array::from_fn(|$lane| $value))
        }
    };
}

macro_rules! portable {
    ($real:ty, [$register:ty; $count:literal], $columns:literal, $is_fused:literal,
     $add:expr, $mul:expr, $add_product:expr, $sub_product:expr $(, $in_register:expr)?) => {
        const _: () = {
            type Register = $register;
            type Vector = [Register; $count];
            type Lanes = [$real; size_of::<Vector>() / size_of::<$real>()];

            #[inline]
            fn lane(a: Vector, index: usize) -> $real {
                cast::<_, Lanes>(a)[index]
            }

            impl Simd for Portable<$real> {
                type Real = $real;
                type Vector = Vector;
                const COLUMNS: usize = $columns;
                const DEPTH: usize = 256;
                const HAS_FMA: bool = $is_fused;
                const HAS_MASKS: bool = false;

                #[inline(never)]
                fn run<R>(self, kernel: impl FnOnce() -> R) -> R {
                    kernel()
                }

                arithmetic!(add(a, b) = $add);
                arithmetic!(mul(a, b) = $mul);
                arithmetic!(add_product(c, a, b) = $add_product);
                arithmetic!(sub_product(c, a, b) = $sub_product);
                $(arithmetic!(in_register(sum) = $in_register);)?
                lanewise!(splat(x: $real), _ => x);
                lanewise!(pairs(even: $real, odd: $real), k => [even, odd][k % 2]);
                lanewise!(sub(a: Vector, b: Vector), k => lane(a, k) - lane(b, k));
                lanewise!(div(a: Vector, b: Vector), k => lane(a, k) / lane(b, k));
                lanewise!(sqrt(a: Vector), k => lane(a, k).sqrt());
                lanewise!(abs(a: Vector), k => lane(a, k).abs());
                lanewise!(swap_pairs(a: Vector), k => lane(a, k ^ 1));
                lanewise!(if_greater(a_b: [Vector; 2], x: Vector, y: Vector),
                        k => lane(if lane(a_b[0], k) > lane(a_b[1], k) { x } else { y }, k));

                #[inline]
                fn max(self, a: Vector, b: Vector) -> Vector {
                    self.if_greater([a, b], a, b)
                }

                #[inline]
                fn equal_lanes(self, a: Vector, b: Vector) -> u32 {
                    (0..Self::LANES).map(|k| u32::from(lane(a, k) == lane(b, k)) << k).sum()
                }

                #[inline]
                fn zip<Piece>(self, a: Vector, b: Vector) -> [Vector; 2] {
                    let zipped = |k: usize| {
                        let len = size_of::<Piece>() / size_of::<$real>();
                        lane([a, b][k / len % 2], k / len / 2 * len + k % len)
                    };
                    cast::<[$real; 2 * Self::LANES], _>(std::array::from_fn(zipped))
                }

                #[inline(never)]
                unsafe fn load_lanes(self, from: *const $real, lanes: u32) -> Vector {
                    let read = |k: usize| match lanes >> k & 1 == 1 {
                        // SAFETY: the caller's promise.
                        true => unsafe { *from.wrapping_add(k) },
                        false => 0.0,
                    };
                    cast::<Lanes, _>(std::array::from_fn(read))
                }

                #[inline(never)]
                unsafe fn store_lanes(self, to: *mut $real, lanes: u32, value: Vector) {
                    for k in (0..Self::LANES).filter(|k| lanes >> k & 1 == 1) {
                        // SAFETY: the caller's promise.
                        unsafe { *to.wrapping_add(k) = lane(value, k) };
                    }
                }
            }
        };
    };
}

/// The same, from the addition, subtraction and multiplication of a processor that cannot fuse
/// them. Its 16 registers hold a micro-tile of 3 vectors × 2 columns, and the products.
#[cfg(not(target_arch = "aarch64"))]
macro_rules! unfused {
    ($real:ty, $vector:tt, $add:expr, $sub:expr, $mul:expr) => {
        portable!(
            $real,
            $vector,
            2,
            false,
            $add,
            $mul,
            |c, a, b| $add(c, $mul(a, b)),
            |c, a, b| $sub(c, $mul(a, b))
        );
    };
}

// NEON has 32 registers. A vector is two, so a micro-tile of 3 vectors × 4 columns takes 24.
#[cfg(target_arch = "aarch64")]
const _: () = {
    use std::arch::aarch64::*;
    macro_rules! neon {
        ($real:ty, $register:ty, $($instruction:ident)+) => {
            portable!($real, [$register; 2], 4, true, $($instruction,)+ |mut sum: $register| {
                std::arch::asm!("/* {:q} */", inout(vreg) sum, options(nostack, preserves_flags));
                sum
            });
        };
    }
    neon!(f64, float64x2_t, vaddq_f64 vmulq_f64 vfmaq_f64 vfmsq_f64);
    neon!(f32, float32x4_t, vaddq_f32 vmulq_f32 vfmaq_f32 vfmsq_f32);
};

#[cfg(target_arch = "x86_64")]
const _: () = {
    use std::arch::x86_64::*;
    unfused!(f64, [__m128d; 1], _mm_add_pd, _mm_sub_pd, _mm_mul_pd);
    unfused!(f32, [__m128; 1], _mm_add_ps, _mm_sub_ps, _mm_mul_ps);
};

#[cfg(not(any(target_arch = "aarch64", target_arch = "x86_64")))]
const _: () = {
    use std::ops::{Add, Mul, Sub};
    unfused!(f64, [f64; 2], f64::add, f64::sub, f64::mul);
    unfused!(f32, [f32; 4], f32::add, f32::sub, f32::mul);
};
