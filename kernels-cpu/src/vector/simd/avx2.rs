//! AVX2 with FMA: 16 registers, of which a micro-tile of 3 vectors × 4 columns takes 12.

use std::arch::x86_64::*;
use std::marker::PhantomData;
use std::ops::Range;

use super::{Simd, instructions};

#[derive(Clone, Copy)]
pub struct Avx2<R>(PhantomData<R>);

impl<R> Avx2<R> {
    pub fn detect() -> Option<Self> {
        let found = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
        found.then_some(Self(PhantomData))
    }

    #[inline(always)]
    fn zip_words(self, a: __m256, b: __m256, bytes: usize) -> [__m256; 2] {
        // SAFETY: `self` proves that the processor has the instructions.
        unsafe {
            // Within each half first, then across the halves.
            let (a, b) = match bytes {
                4 => (_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b)),
                8 => (_mm256_shuffle_ps::<0x44>(a, b), _mm256_shuffle_ps::<0xee>(a, b)),
                _ => (a, b),
            };
            [_mm256_permute2f128_ps::<0x20>(a, b), _mm256_permute2f128_ps::<0x31>(a, b)]
        }
    }

    #[inline(always)]
    fn mask(self, lanes: Range<usize>) -> __m256i {
        let word = |lane: usize| (lane * size_of::<R>() / 4) as i32;
        // SAFETY: `self` proves that the processor has the instructions.
        unsafe {
            let words = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
            let before = _mm256_cmpgt_epi32(_mm256_set1_epi32(word(lanes.start)), words);
            let within = _mm256_cmpgt_epi32(_mm256_set1_epi32(word(lanes.end)), words);
            _mm256_andnot_si256(before, within)
        }
    }
}

macro_rules! avx2 {
    ($real:ty, $vector:ty, $swap:expr, $and_not:ident $compare:ident $blend:ident $signs:ident
     $load_lanes:ident $store_lanes:ident $($plain:ident)+) => {
        impl Simd for Avx2<$real> {
            type Real = $real;
            type Vector = $vector;
            const COLUMNS: usize = 4;
            const DEPTH: usize = 256;
            const BLOCK_BYTES: usize = 128 << 10;

            instructions!("avx2,fma": $($plain)+);
            instructions!(@safe swap_pairs(a: $vector) = $swap(a));
            instructions!(@safe if_greater(a_b: [$vector; 2], x: $vector, y: $vector) =
                $blend(y, x, $compare::<_CMP_GT_OQ>(a_b[0], a_b[1])));

            #[inline(always)]
            fn abs(self, a: $vector) -> $vector {
                // SAFETY: `self` proves that the processor has the instructions.
                unsafe { $and_not(self.splat(-0.0), a) }
            }

            #[inline(always)]
            fn equal_lanes(self, a: $vector, b: $vector) -> u32 {
                // SAFETY: as above.
                unsafe { $signs($compare::<_CMP_EQ_OQ>(a, b)) as u32 }
            }

            #[inline(always)]
            fn settled(self, sum: $vector) -> $vector {
                #[inline]
                #[target_feature(enable = "avx")]
                fn held(mut sum: $vector) -> $vector {
                    // SAFETY: it is no instruction at all.
                    unsafe { std::arch::asm!("/* {} */", inout(ymm_reg) sum, options(nostack, preserves_flags)) };
                    sum
                }
                // SAFETY: `self` proves that the processor has the instructions.
                unsafe { held(sum) }
            }

            #[inline(always)]
            fn zip<Piece>(self, a: $vector, b: $vector) -> [$vector; 2] {
                bytemuck::cast(self.zip_words(bytemuck::cast(a), bytemuck::cast(b), size_of::<Piece>()))
            }

            #[inline(always)]
            unsafe fn load_lanes(self, from: *const $real, lanes: Range<usize>) -> $vector {
                // SAFETY: `self`, and the caller's promise.
                unsafe { $load_lanes(from, self.mask(lanes)) }
            }

            #[inline(always)]
            unsafe fn store_lanes(self, to: *mut $real, lanes: Range<usize>, value: $vector) {
                // SAFETY: `self`, and the caller's promise.
                unsafe { $store_lanes(to, self.mask(lanes), value) }
            }
        }
    };
}

avx2!(f64, __m256d, _mm256_permute_pd::<0x5>,
    _mm256_andnot_pd _mm256_cmp_pd _mm256_blendv_pd _mm256_movemask_pd
    _mm256_maskload_pd _mm256_maskstore_pd _mm256_set1_pd _mm256_add_pd _mm256_mul_pd
    _mm256_fmadd_pd _mm256_fnmadd_pd _mm256_loadu_pd _mm256_storeu_pd _mm256_unpacklo_pd
    _mm256_max_pd _mm256_stream_pd);
avx2!(f32, __m256, _mm256_permute_ps::<0xb1>,
    _mm256_andnot_ps _mm256_cmp_ps _mm256_blendv_ps _mm256_movemask_ps
    _mm256_maskload_ps _mm256_maskstore_ps _mm256_set1_ps _mm256_add_ps _mm256_mul_ps
    _mm256_fmadd_ps _mm256_fnmadd_ps _mm256_loadu_ps _mm256_storeu_ps _mm256_unpacklo_ps
    _mm256_max_ps _mm256_stream_ps);
