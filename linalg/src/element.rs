//! The four precisions, and their compiled routines.
//!
//! Generic code is compiled in the crate that calls it, with that crate's profile. So whatever takes
//! time is reached through a table of functions, which are compiled here, once. This is the one module
//! that both uses the others and is used by them.

use tilework_dense::{Matrix, MatrixMut, MatrixRef, Op, Scalar, Triangle, Triangular, c32, c64};
use tilework_kernels_cpu::{HasKernels, Product};
use tilework_kernels_gpu::GpuMatrix;
use tilework_models::Precision;

use crate::blas::Part;
use crate::factors::{Algorithm, Algorithms, Inversion};
use crate::least_squares::{LeastSquares, Problem, Reduced};
use crate::panel::Target;
use crate::resident::ResidentFactor;
use crate::{
    Engine, Error, Factors, Form, Graph, Operators, Refusal, TiledFactor, Tiles, TilesMut, Trust,
    blas, checks, cholesky, eigh, factors, least_squares, qr, svd, tiles,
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
        /// The compiled routines of one precision.
        #[allow(clippy::type_complexity)]
        pub struct Routines<T: Scalar> {
            /// Picks this precision of a factorisation's algorithm.
            pub(crate) algorithm: fn(&dyn Algorithms) -> &dyn Algorithm<T>,
            $(pub(crate) $name: $kind,)+
        }

        impl<T: Element> Routines<T> {
            const fn new(algorithm: fn(&dyn Algorithms) -> &dyn Algorithm<T>) -> Self {
                Self { algorithm, $($name: $definition,)+ }
            }
        }
    };
}

type Outcome<V = ()> = Result<V, Error>;

routines! {
    // Algorithms that submit tasks.
    multiply_by_q = qr::multiply:
        for<'f> fn(&Graph<'f, '_>, (Op, [&Tiles<'f, T>; 2]), &TilesMut<'f, T>, Target) -> Outcome;
    apply_tiled = TiledFactor::apply_compiled:
        for<'f> fn(&TiledFactor<'f, T>, &Graph<'f, '_>, Operators, &TilesMut<'f, T>) -> Outcome;
    add_product = blas::add_product:
        for<'f> fn(&Graph<'f, '_>, [T; 2], [&Tiles<'f, T>; 2], &TilesMut<'f, T>);
    add_gram = blas::add_gram:
        for<'f> fn(&Graph<'f, '_>, [T; 2], &Tiles<'f, T>, Op, &TilesMut<'f, T>);
    solve_triangular = blas::solve_triangular:
        for<'f> fn(&Graph<'f, '_>, Triangular<&Tiles<'f, T>>, &TilesMut<'f, T>, Part);

    // Work on the caller's thread.
    first_not_finite = checks::first_not_finite: fn(MatrixRef<'_, T>) -> Option<(usize, usize)>;
    copy_columns = tiles::copy_columns:
        fn(MatrixRef<'_, T>, MatrixMut<'_, T>, Option<Triangle>, usize);

    // Routines that run flows of their own.
    reflect_each = qr::reflect_each:
        fn(&Engine, (MatrixRef<'_, T>, &[T]), Op, (MatrixMut<'_, T>, Target)) -> Outcome;
    form_q_of = qr::form_in_place:
        fn(&Engine, Option<MatrixRef<'_, T>>, MatrixMut<'_, T>, &[T]) -> Outcome;
    product = blas::product: for<'a> fn(&Engine, Product<'a, T>, MatrixMut<'_, T>) -> Outcome;
    invert = factors::invert: fn(Factors<'_, T>, Inversion, MatrixMut<'_, T>) -> Outcome;
    invert_over = factors::invert_over:
        fn(&Engine, &'static Form, Inversion, MatrixMut<'_, T>, &[usize]) -> Outcome;
    apply = Factors::apply_compiled: fn(Factors<'_, T>, Operators, MatrixMut<'_, T>) -> Outcome;
    rcond = factors::rcond: fn(Factors<'_, T>, Option<f64>) -> Outcome<f64>;
    judge = factors::judge: fn(Factors<'_, T>, Refusal) -> Outcome<Trust>;
    check_solution = factors::check_solution: fn(Factors<'_, T>, MatrixRef<'_, T>) -> Outcome;
    update = cholesky::update::update: fn(&Engine, MatrixMut<'_, T>, Matrix<T>) -> Outcome;
    downdate = cholesky::update::downdate: fn(&Engine, MatrixMut<'_, T>, Matrix<T>) -> Outcome;
    pivoted_cholesky = cholesky::pivoted::factor_in_place:
        fn(&Engine, MatrixMut<'_, T>, &mut [usize], f64) -> Outcome<usize>;
    pivoted_qr = qr::pivoted::factor_in_place: fn(&Engine, MatrixMut<'_, T>, (&mut [usize], usize), &mut [T]) -> Outcome;
    eigh = eigh::decompose: fn(&Engine, MatrixMut<'_, T>, &eigh::Request) -> Outcome<eigh::Eigh<T>>;
    svd = svd::decompose: fn(&Engine, MatrixMut<'_, T>, [svd::Vectors; 2]) -> Outcome<svd::Svd<T>>;
    fit = Problem::fit: fn(&Engine, Problem<'_, T>, Option<f64>) -> Outcome<LeastSquares<T>>;
    reduce = least_squares::reduce:
        fn(&Engine, MatrixRef<'_, T>, MatrixRef<'_, T>) -> Outcome<Reduced<T>>;
    factor_resident = ResidentFactor::new_compiled:
        for<'a> fn(Engine, &'static Form, GpuMatrix<'a, T>) -> Outcome<ResidentFactor<'a, T>>;
    solve_resident = ResidentFactor::solve_compiled:
        fn(&ResidentFactor<'_, T>, Op, &mut GpuMatrix<'_, T>) -> Outcome;
    finish_fit = Reduced::finish:
        fn(&Reduced<T>, &Engine, Option<Problem<'_, T>>, Option<f64>) -> Outcome<LeastSquares<T>>;
}

macro_rules! elements {
    ($($scalar:ty: $precision:ident),+) => {$(
        impl Element for $scalar {
            const PRECISION: Precision = Precision::$precision;

            fn routines() -> &'static Routines<Self> {
                static ROUTINES: Routines<$scalar> = Routines::new(|all| all);
                &ROUTINES
            }
        }
    )+};
}
elements!(f32: F32, f64: F64, c32: C32, c64: C64);
