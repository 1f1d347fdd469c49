//! AVX-512: 32 registers, of which a micro-tile of 3 vectors × 8 columns takes 24.

use std::arch::x86_64::*;
use std::marker::PhantomData;

use super::Simd;
use super::x86::shared_methods;

#[derive(Clone, Copy)]
pub struct Avx512<R>(PhantomData<R>);

impl<R> Avx512<R> {
    pub fn detect() -> Option<Self> {
        is_x86_feature_detected!("avx512f").then_some(Self(PhantomData))
    }

    #[inline(always)]
    fn zip_words(self, a: __m512, b: __m512, bytes: usize) -> [__m512; 2] {
        /// For each 4-byte word of the result, its place among the 32 of `a` and `b`.
        const fn places(words: usize) -> [i32; 32] {
            let (mut places, mut word) = ([0; 32], 0);
            while word < 32 {
                let piece = word / words;
                places[word] = (piece % 2 * 16 + piece / 2 * words + word % words) as i32;
                word += 1;
            }
            places
        }
        const PLACES: [[i32; 32]; 3] = [places(1), places(2), places(4)];
        let [low, high]: [__m512i; 2] = bytemuck::cast(PLACES[bytes / 8]);
        // SAFETY: `self` proves that the processor has the instructions.
        unsafe { [_mm512_permutex2var_ps(a, low, b), _mm512_permutex2var_ps(a, high, b)] }
    }
}

macro_rules! avx512 {
    ($real:ty, $vector:ty, $swap:expr, $abs:ident $compare:ident $blend:ident
     $load_lanes:ident $store_lanes:ident $($shared:ident)+) => {
        impl Simd for Avx512<$real> {
            type Real = $real;
            type Vector = $vector;
            const COLUMNS: usize = 8;
            const DEPTH: usize = 384;

            shared_methods!("avx512f", $vector, $swap, $($shared)+);
            instructions! {
                [fn] abs(self, a: $vector) -> $vector = $abs(a);
                [fn] equal_lanes(self, a: $vector, b: $vector) -> u32 = $compare::<_CMP_EQ_OQ>(a, b).into();
                [fn] if_greater(self, a_b: [$vector; 2], x: $vector, y: $vector) -> $vector =
                    $blend($compare::<_CMP_GT_OQ>(a_b[0], a_b[1]), y, x);
                [unsafe fn] load_lanes(self, from: *const $real, lanes: u32) -> $vector =
                    $load_lanes(lanes as _, from);
                [unsafe fn] store_lanes(self, to: *mut $real, lanes: u32, value: $vector) =
                    $store_lanes(to, lanes as _, value);
            }
        }
    };
}

avx512!(f64, __m512d, _mm512_permute_pd::<0x55>,
    _mm512_abs_pd _mm512_cmp_pd_mask _mm512_mask_blend_pd
    _mm512_maskz_loadu_pd _mm512_mask_storeu_pd _mm512_set1_pd _mm512_add_pd _mm512_mul_pd
    _mm512_fmadd_pd _mm512_fnmadd_pd _mm512_unpacklo_pd _mm512_max_pd _mm512_stream_pd
    _mm512_sub_pd _mm512_div_pd _mm512_sqrt_pd);
avx512!(f32, __m512, _mm512_permute_ps::<0xb1>,
    _mm512_abs_ps _mm512_cmp_ps_mask _mm512_mask_blend_ps
    _mm512_maskz_loadu_ps _mm512_mask_storeu_ps _mm512_set1_ps _mm512_add_ps _mm512_mul_ps
    _mm512_fmadd_ps _mm512_fnmadd_ps _mm512_unpacklo_ps _mm512_max_ps _mm512_stream_ps
    _mm512_sub_ps _mm512_div_ps _mm512_sqrt_ps);
