//! NEON: 32 registers of 128 bits. A vector is two of them, so a micro-tile of 3 vectors × 4 columns
//! takes 24. A column of the left operand takes six more, and four numbers of the right one take the
//! last two, or one in single precision. Each product names its lane of those.
//!
//! NEON has no masks. A register that is wanted whole is one load or store, and any other goes lane
//! by lane. The branches depend on a matrix's shape alone, so they repeat from column to column.

use std::arch::aarch64::*;
use std::marker::PhantomData;

use bytemuck::cast;

use super::Simd;

#[derive(Clone, Copy)]
pub struct Neon<R>(PhantomData<R>);

/// A vector of either precision, as 4-byte words.
type Words = [uint32x4_t; 2];

impl<R> Neon<R> {
    /// The words in a lane.
    const WORDS: u32 = size_of::<R>() as u32 / 4;
    /// For each word, the bit of its lane.
    const BITS: [u32; 8] =
        if Self::WORDS == 1 { [1, 2, 4, 8, 16, 32, 64, 128] } else { [1, 1, 2, 2, 4, 4, 8, 8] };

    pub fn detect() -> Option<Self> {
        std::arch::is_aarch64_feature_detected!("neon").then_some(Self(PhantomData))
    }

    /// Pieces of so many bytes, from two registers in turns.
    #[inline(always)]
    fn zip_words(self, a: uint32x4_t, b: uint32x4_t, bytes: usize) -> Words {
        // SAFETY: `self` proves that the processor has the instructions.
        unsafe {
            match bytes {
                4 => [vzip1q_u32(a, b), vzip2q_u32(a, b)],
                8 => cast([vzip1q_u64(cast(a), cast(b)), vzip2q_u64(cast(a), cast(b))]),
                _ => [a, b],
            }
        }
    }

    /// A bit for each lane where a comparison holds.
    #[inline(always)]
    fn true_lanes(self, [low, high]: Words) -> u32 {
        let bits: Words = cast(Self::BITS);
        // SAFETY: `self` proves that the processor has the instructions.
        let sum =
            unsafe { vaddvq_u32(vorrq_u32(vandq_u32(low, bits[0]), vandq_u32(high, bits[1]))) };
        sum / Self::WORDS
    }

    /// The lanes whose bits are set, and zeros in the others.
    #[inline(always)]
    fn keep_lanes(self, [low, high]: Words, lanes: u32) -> Words {
        let bits: Words = cast(Self::BITS);
        // SAFETY: `self` proves that the processor has the instructions.
        unsafe {
            let lanes = vdupq_n_u32(lanes);
            [vandq_u32(low, vtstq_u32(lanes, bits[0])), vandq_u32(high, vtstq_u32(lanes, bits[1]))]
        }
    }
}

/// Applies an instruction to the low registers of some vectors, and to the high ones.
macro_rules! both {
    ($instruction:expr, $($vector:expr),+) => {
        [$instruction($($vector[0]),+), $instruction($($vector[1]),+)]
    };
}

/// `$lane` lists the lanes of one register.
macro_rules! neon {
    ($real:ty, $register:ty, [$($lane:literal)+], $swap:expr,
     $splat:ident $zip:ident $add:ident $sub:ident $mul:ident $div:ident $sqrt:ident $abs:ident
     $fma:ident $fms:ident $greater:ident $equal:ident $select:ident
     $load:ident $store:ident $load_lane:ident $store_lane:ident) => {
        const _: () = {
            type Vector = [$register; 2];
            /// The lanes of a register, and a bit for each.
            const HALF: usize = size_of::<$register>() / size_of::<$real>();
            const WHOLE: u32 = (1 << HALF) - 1;

            impl Neon<$real> {
                instructions! {
                    [unsafe fn] load_half(self, from: *const $real, lanes: u32) -> $register = {
                        let mut half = $splat(0.0);
                        match lanes & WHOLE {
                            0 => {}
                            WHOLE => half = $load(from),
                            _ => {
                                $(if lanes >> $lane & 1 == 1 {
                                    half = $load_lane::<$lane>(from.wrapping_add($lane), half);
                                })+
                            }
                        }
                        half
                    };
                    [unsafe fn] store_half(self, to: *mut $real, lanes: u32, half: $register) =
                        match lanes & WHOLE {
                            0 => {}
                            WHOLE => $store(to, half),
                            _ => {
                                $(if lanes >> $lane & 1 == 1 {
                                    $store_lane::<$lane>(to.wrapping_add($lane), half);
                                })+
                            }
                        };
                }
            }

            impl Simd for Neon<$real> {
                type Real = $real;
                type Vector = Vector;
                const COLUMNS: usize = 4;
                const DEPTH: usize = 256;
                const MASK_SLOWS_PRODUCT: bool = true;
                // It takes 24 KB, and Neoverse cores have 64.
                const STRIP_STAYS_IN_L1: bool = true;

                #[inline(never)]
                fn run<R>(self, kernel: impl FnOnce() -> R) -> R {
                    kernel()
                }

                instructions! {
                    [fn] splat(self, x: $real) -> Vector = [$splat(x); 2];
                    [fn] pairs(self, even: $real, odd: $real) -> Vector = [$zip($splat(even), $splat(odd)); 2];
                    [fn] add(self, a: Vector, b: Vector) -> Vector = both!($add, a, b);
                    [fn] sub(self, a: Vector, b: Vector) -> Vector = both!($sub, a, b);
                    [fn] mul(self, a: Vector, b: Vector) -> Vector = both!($mul, a, b);
                    [fn] div(self, a: Vector, b: Vector) -> Vector = both!($div, a, b);
                    [fn] sqrt(self, a: Vector) -> Vector = both!($sqrt, a);
                    [fn] abs(self, a: Vector) -> Vector = both!($abs, a);
                    [fn] swap_pairs(self, a: Vector) -> Vector = both!($swap, a);
                    [fn] add_product(self, c: Vector, a: Vector, b: Vector) -> Vector = both!($fma, c, a, b);
                    [fn] sub_product(self, c: Vector, a: Vector, b: Vector) -> Vector = both!($fms, c, a, b);
                    [fn] equal_lanes(self, a: Vector, b: Vector) -> u32 = self.true_lanes(cast(both!($equal, a, b)));
                    [fn] if_greater(self, a_b: [Vector; 2], x: Vector, y: Vector) -> Vector = {
                        let is_greater = both!($greater, a_b[0], a_b[1]);
                        both!($select, is_greater, x, y)
                    };
                    [unsafe fn] load_lanes(self, from: *const $real, lanes: u32) -> Vector =
                        [self.load_half(from, lanes), self.load_half(from.wrapping_add(HALF), lanes >> HALF)];
                    [unsafe fn] load_and_keep(self, from: *const $real, lanes: u32) -> Vector =
                        cast(self.keep_lanes(cast(self.load(from)), lanes));
                    [unsafe fn] store_lanes(self, to: *mut $real, lanes: u32, value: Vector) = {
                        self.store_half(to, lanes, value[0]);
                        self.store_half(to.wrapping_add(HALF), lanes >> HALF, value[1]);
                    };
                }

                /// Neither of NEON's own maxima gives `b` for a NaN on either side.
                #[inline(always)]
                fn max(self, a: Vector, b: Vector) -> Vector {
                    self.if_greater([a, b], a, b)
                }

                #[inline(always)]
                fn zip<Piece>(self, a: Vector, b: Vector) -> [Vector; 2] {
                    let (a, b, bytes): (Words, Words, _) = (cast(a), cast(b), size_of::<Piece>());
                    cast([self.zip_words(a[0], b[0], bytes), self.zip_words(a[1], b[1], bytes)])
                }

                #[inline(always)]
                fn in_register(self, [mut low, mut high]: Vector) -> Vector {
                    // SAFETY: it is no instruction at all.
                    unsafe {
                        std::arch::asm!(
                            "/* {:q} {:q} */",
                            inout(vreg) low,
                            inout(vreg) high,
                            options(nostack, preserves_flags),
                        );
                    }
                    [low, high]
                }

                /// The compiler merges the splat of a lane into the products that use it.
                #[inline(always)]
                unsafe fn splats(self, from: *const $real) -> impl Fn(usize) -> Vector {
                    const COUNT: usize = <Neon<$real>>::COLUMNS / HALF;
                    let registers: [$register; COUNT] =
                        // SAFETY: the caller's promise.
                        std::array::from_fn(|k| unsafe { $load(from.add(k * HALF)) });
                    inlined!(move |j: usize| self.splat(cast::<_, [$real; HALF]>(registers[j / HALF])[j % HALF]))
                }
            }
        };
    };
}

neon!(f64, float64x2_t, [0 1], |x| vextq_f64::<1>(x, x),
    vdupq_n_f64 vzip1q_f64 vaddq_f64 vsubq_f64 vmulq_f64 vdivq_f64 vsqrtq_f64 vabsq_f64
    vfmaq_f64 vfmsq_f64 vcgtq_f64 vceqq_f64 vbslq_f64
    vld1q_f64 vst1q_f64 vld1q_lane_f64 vst1q_lane_f64);
neon!(f32, float32x4_t, [0 1 2 3], vrev64q_f32,
    vdupq_n_f32 vzip1q_f32 vaddq_f32 vsubq_f32 vmulq_f32 vdivq_f32 vsqrtq_f32 vabsq_f32
    vfmaq_f32 vfmsq_f32 vcgtq_f32 vceqq_f32 vbslq_f32
    vld1q_f32 vst1q_f32 vld1q_lane_f32 vst1q_lane_f32);
