//! The four precisions, and their compiled routines.

use tilework_dense::{Matrix, MatrixMut, MatrixRef, Op, Scalar, Triangle, Triangular, c32, c64};
use tilework_kernels_cpu::{HasKernels, Kernels};
use tilework_models::Precision;

use crate::blas::Part;
use crate::factors::{Step, Steps, Stored, Tiled};
use crate::least_squares::{Problem, Reduced};
use crate::panel::Tools;
use crate::qr::Target;
use crate::tasks::Swaps;
use crate::tiles::{Graph, Tiles, TilesMut};
use crate::verdict::{Kind, Refusal, Trust};
use crate::{
    Engine, Error, LeastSquares, blas, checks, cholesky, factors, least_squares, lu, panel, qr,
    tiles, verdict,
};

/// The type of a matrix's entries: `f32`, `f64`, [`c32`] or [`c64`].
pub trait Element: HasKernels {
    /// Its name as a value.
    const PRECISION: Precision;

    #[doc(hidden)]
    fn routines() -> &'static Routines<Self>;
}

/// Declares the table of routines: each one's name, its definition and its type.
macro_rules! routines {
    ($($name:ident = $definition:path: $kind:ty;)+) => {
        /// Whatever takes time. Generic code is compiled in the crate that calls it, with that
        /// crate's profile; these are compiled here, once.
        #[allow(clippy::type_complexity)]
        pub struct Routines<T: Scalar> {
            $(pub(crate) $name: $kind,)+
        }

        impl<T: Element> Routines<T> {
            const COMPILED: Self = Self { $($name: $definition,)+ };
        }
    };
}

type Outcome<V = ()> = Result<V, Error>;

routines! {
    // Algorithms that submit tasks.
    cholesky = cholesky::factor: for<'f> fn(&Graph<'f, '_>, &TilesMut<'f, T>);
    lu = lu::factor: for<'f> fn(&Graph<'f, '_>, &TilesMut<'f, T>) -> Vec<Swaps<'f>>;
    qr = qr::factor: for<'f> fn(&Graph<'f, '_>, &TilesMut<'f, T>, &TilesMut<'f, T>);
    multiply_by_q = qr::multiply:
        for<'f> fn(&Graph<'f, '_>, (Op, [&Tiles<'f, T>; 2]), &TilesMut<'f, T>, Target);
    apply = Tiled::apply: for<'f> fn(&Tiled<'f, T>, &Graph<'f, '_>, Steps, &TilesMut<'f, T>);
    add_product = blas::add_product:
        for<'f> fn(&Graph<'f, '_>, [T; 2], [&Tiles<'f, T>; 2], &TilesMut<'f, T>);
    add_gram = blas::add_gram:
        for<'f> fn(&Graph<'f, '_>, [T; 2], &Tiles<'f, T>, Op, &TilesMut<'f, T>);
    solve_triangular = blas::solve_triangular:
        for<'f> fn(&Graph<'f, '_>, Triangular<&Tiles<'f, T>>, &TilesMut<'f, T>, Part);

    // Work on the caller's thread.
    getrf = panel::getrf: fn(Tools<'_, T>, MatrixMut<'_, T>, &mut [usize]);
    geqrf = panel::geqrf: fn(Tools<'_, T>, MatrixMut<'_, T>, MatrixMut<'_, T>);
    apply_directly = Stored::apply_directly:
        fn(Stored<'_, T>, &dyn Kernels<T>, Step, MatrixMut<'_, T>);
    first_not_finite = checks::first_not_finite: fn(MatrixRef<'_, T>) -> Option<(usize, usize)>;
    copy_columns = tiles::copy_columns:
        fn(MatrixRef<'_, T>, MatrixMut<'_, T>, Option<Triangle>, usize);
    mirror = cholesky::inverse::mirror: fn(MatrixMut<'_, T>);
    larft = panel::larft: fn(Tools<'_, T>, MatrixRef<'_, T>, &[T], MatrixMut<'_, T>);

    // Routines that run flows of their own.
    rcond = factors::rcond: fn(Stored<'_, T>, Steps, Option<f64>) -> Outcome<f64>;
    judge = verdict::judge: fn(Stored<'_, T>, Kind, Refusal) -> Outcome<Trust>;
    check_solution = verdict::check_solution: fn(Stored<'_, T>, Kind, MatrixRef<'_, T>) -> Outcome;
    update = cholesky::update::update: fn(&Engine, MatrixMut<'_, T>, Matrix<T>) -> Outcome;
    downdate = cholesky::update::downdate: fn(&Engine, MatrixMut<'_, T>, Matrix<T>) -> Outcome;
    pivoted_cholesky = cholesky::pivoted::factor:
        fn(&Engine, MatrixMut<'_, T>, &mut [usize], Option<f64>) -> Outcome<usize>;
    reduce = least_squares::reduce:
        fn(&Engine, MatrixRef<'_, T>, MatrixRef<'_, T>) -> Outcome<Reduced<T>>;
    finish_fit = Reduced::finish:
        fn(&Reduced<T>, &Engine, Option<Problem<'_, T>>, Option<f64>) -> Outcome<LeastSquares<T>>;
}

macro_rules! elements {
    ($($scalar:ty: $precision:ident),+) => {$(
        impl Element for $scalar {
            const PRECISION: Precision = Precision::$precision;

            fn routines() -> &'static Routines<Self> {
                static ROUTINES: Routines<$scalar> = Routines::COMPILED;
                &ROUTINES
            }
        }
    )+};
}
elements!(f32: F32, f64: F64, c32: C32, c64: C64);
