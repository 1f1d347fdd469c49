//! AVX2 with FMA: 16 registers, of which a micro-tile of 3 vectors × 4 columns takes 12.

use std::arch::x86_64::*;
use std::marker::PhantomData;

use super::Simd;
use super::x86::shared_methods;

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

    /// Each lane's bit, moved to the signs of its words.
    #[inline(always)]
    fn mask(self, lanes: u32) -> __m256i {
        let shifts: [u32; 8] = match size_of::<R>() {
            4 => [31, 30, 29, 28, 27, 26, 25, 24],
            _ => [31, 31, 30, 30, 29, 29, 28, 28],
        };
        // SAFETY: `self` proves that the processor has the instructions.
        unsafe { _mm256_sllv_epi32(_mm256_set1_epi32(lanes as i32), bytemuck::cast(shifts)) }
    }
}

macro_rules! avx2 {
    ($real:ty, $vector:ty, $swap:expr, $and_not:ident $compare:ident $blend:ident $signs:ident
     $load_lanes:ident $store_lanes:ident $splat:ident $($shared:ident)+) => {
        impl Simd for Avx2<$real> {
            type Real = $real;
            type Vector = $vector;
            const COLUMNS: usize = 4;
            const DEPTH: usize = 256;
            const MASK_SLOWS_PRODUCT: bool = true;

            shared_methods!("avx2,fma", $vector, $swap, $splat $($shared)+);
            instructions! {
                [fn] abs(self, a: $vector) -> $vector = $and_not($splat(-0.0), a);
                [fn] equal_lanes(self, a: $vector, b: $vector) -> u32 = $signs($compare::<_CMP_EQ_OQ>(a, b)) as u32;
                [fn] if_greater(self, a_b: [$vector; 2], x: $vector, y: $vector) -> $vector =
                    $blend(y, x, $compare::<_CMP_GT_OQ>(a_b[0], a_b[1]));
                [unsafe fn] load_lanes(self, from: *const $real, lanes: u32) -> $vector =
                    $load_lanes(from, self.mask(lanes));
                [unsafe fn] store_lanes(self, to: *mut $real, lanes: u32, value: $vector) =
                    $store_lanes(to, self.mask(lanes), value);
            }

            #[inline(always)]
            fn in_register(self, sum: $vector) -> $vector {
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
        }
    };
}

avx2!(f64, __m256d, _mm256_permute_pd::<0x5>,
    _mm256_andnot_pd _mm256_cmp_pd _mm256_blendv_pd _mm256_movemask_pd
    _mm256_maskload_pd _mm256_maskstore_pd _mm256_set1_pd _mm256_add_pd _mm256_mul_pd
    _mm256_fmadd_pd _mm256_fnmadd_pd _mm256_unpacklo_pd _mm256_max_pd _mm256_stream_pd
    _mm256_sub_pd _mm256_div_pd _mm256_sqrt_pd);
avx2!(f32, __m256, _mm256_permute_ps::<0xb1>,
    _mm256_andnot_ps _mm256_cmp_ps _mm256_blendv_ps _mm256_movemask_ps
    _mm256_maskload_ps _mm256_maskstore_ps _mm256_set1_ps _mm256_add_ps _mm256_mul_ps
    _mm256_fmadd_ps _mm256_fnmadd_ps _mm256_unpacklo_ps _mm256_max_ps _mm256_stream_ps
    _mm256_sub_ps _mm256_div_ps _mm256_sqrt_ps);
