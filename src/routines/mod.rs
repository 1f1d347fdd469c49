//! The routines, each as a method of a context and as a function on the shared one.

mod batch;
mod blas;
mod cholesky;
mod eigh;
mod ldl;
mod lu;
mod pivoted;
mod qr;
mod qr_pivoted;
mod solve;
mod square;
mod svd;

pub use batch::*;
pub use blas::*;
pub use cholesky::*;
pub use eigh::*;
pub use ldl::*;
pub use lu::*;
pub use pivoted::*;
pub use qr::*;
pub use qr_pivoted::*;
pub use solve::*;
use square::square_methods;
pub use svd::*;

macro_rules! routines {
    ($(
        $(#[$doc:meta])*
        fn $name:ident[$($generics:tt)*]($context:ident $(, $argument:ident: $kind:ty)*) -> $result:ty $body:block
    )+) => {
        $(
            $(#[$doc])*
            pub fn $name<$($generics)*>($($argument: $kind),*) -> Result<$result, $crate::Error> {
                $crate::Context::shared()?.$name($($argument),*)
            }
        )+

        impl $crate::Context {$(
            #[doc = concat!("[`", stringify!($name), "`](crate::", stringify!($name), "()), in this context.")]
            pub fn $name<$($generics)*>(&self, $($argument: $kind),*) -> Result<$result, $crate::Error> {
                let $context = self;
                $body
            }
        )+}
    };
}
use routines;
