//! What AVX2 and AVX-512 have in common.

/// Writes the methods that differ only in the names of their instructions.
macro_rules! shared_methods {
    ($features:literal, $vector:ty, $swap:expr,
     $splat:ident $add:ident $mul:ident $fmadd:ident $fnmadd:ident $unpack:ident $max:ident $stream:ident
     $sub:ident $div:ident $sqrt:ident) => {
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

        instructions! {
            [fn] splat(self, x: Self::Real) -> $vector = $splat(x);
            [fn] pairs(self, even: Self::Real, odd: Self::Real) -> $vector = $unpack($splat(even), $splat(odd));
            [fn] add(self, a: $vector, b: $vector) -> $vector = $add(a, b);
            [fn] sub(self, a: $vector, b: $vector) -> $vector = $sub(a, b);
            [fn] div(self, a: $vector, b: $vector) -> $vector = $div(a, b);
            [fn] sqrt(self, a: $vector) -> $vector = $sqrt(a);
            [fn] max(self, a: $vector, b: $vector) -> $vector = $max(a, b);
            [fn] mul(self, a: $vector, b: $vector) -> $vector = $mul(a, b);
            [fn] add_product(self, c: $vector, a: $vector, b: $vector) -> $vector = $fmadd(a, b, c);
            [fn] sub_product(self, c: $vector, a: $vector, b: $vector) -> $vector = $fnmadd(a, b, c);
            [fn] swap_pairs(self, a: $vector) -> $vector = $swap(a);
            [unsafe fn] stream(self, to: *mut Self::Real, value: $vector) = $stream(to, value);
        }

        #[inline(always)]
        fn zip<Piece>(self, a: $vector, b: $vector) -> [$vector; 2] {
            bytemuck::cast(self.zip_words(bytemuck::cast(a), bytemuck::cast(b), size_of::<Piece>()))
        }
    };
}
pub(super) use shared_methods;
