//! The exported symbols.

use std::ffi::{c_char, c_int};

use tilework::Symmetry::{Hermitian, Symmetric};
use tilework::{c32, c64};

use crate::arguments::{Array, Strided, Value, Workspace};
use crate::call::{Interface, run};
use crate::{Int, cholesky, ldl, lu, qr};

/// Where `routing` cannot be had, every call is ours.
#[cfg(not(routing))]
macro_rules! exported {
    ($name:expr, $($function:tt)+) => {
        #[unsafe(export_name = $name)]
        unsafe extern "C-unwind" $($function)+
    };
}

/// The C type of an argument of this kind. Fortran passes scalars by address. In the lists below,
/// `a: array/lda` is a matrix and the leading dimension that follows it.
macro_rules! c_type {
    (array, $form:ident) => { *mut Entry };
    (pivots, $form:ident) => { *mut Int };
    (letter, by_value) => { c_char };
    (number, by_value) => { Int };
    ($kind:ident, by_address) => { &c_type!($kind, by_value) };
}

/// What the routine gets for it. `$next` counts the positions.
macro_rules! argument {
    ($name:ident: array / $leading:ident, $next:ident, $conventions:ident, $outputs:ident) => {
        Strided(argument!($name: array, $next, $conventions), argument!($leading: number, $next), $outputs)
    };
    ($name:ident: array, $next:ident, $conventions:ident $($unused:tt)*) => {
        // SAFETY: the routines follow LAPACK's documentation, and so must their callers.
        unsafe { Array::new($name, $next(), $conventions) }
    };
    ($name:ident: pivots, $($rest:tt)+) => { argument!($name: array, $($rest)+) };
    ($name:ident: $scalar:ident, $next:ident $($unused:tt)*) => {
        Value { value: $name.to_owned(), position: $next() }
    };
}

macro_rules! call {
    (@workspace [$work:ident, $len:ident], $next:ident, $conventions:ident) => {
        Workspace(Some((argument!($work: array, $next, $conventions), argument!($len: number, $next))))
    };
    (@workspace $left_out:ident, $($unused:tt)+) => { Workspace(None) };
    (
        $symbol:expr, $form:expr, [$routine:path $(, $symmetry:expr)?],
        [$($name:ident: $kind:ident $(/ $leading:ident)?),+] $(, $workspace:tt)?
    ) => {
        run::<Entry>($symbol, $form, |conventions, outputs| {
            let mut position = 0;
            let mut next = || {
                position += 1;
                position
            };
            $routine(
                $($symmetry,)?
                $(argument!($name: $kind $(/ $leading)?, next, conventions, outputs),)+
                $(call!(@workspace $workspace, next, conventions))?
            )
        })
    };
}

/// One routine in one precision. The lengths of Fortran's strings follow `info`, and are not read.
macro_rules! forms {
    (
        $entry:ty, $symbol:expr, $routine:tt,
        [$($name:ident: $kind:ident $(/ $leading:ident)?),+] $(, [$work:ident, $len:ident])?
    ) => {
        const _: () = {
            type Entry = $entry;

            exported!(concat!($symbol, "_"), fn fortran(
                $($name: c_type!($kind, by_address), $($leading: &Int,)?)+
                $($work: *mut Entry, $len: &Int,)?
                info: *mut Int,
            ) {
                let outcome = call!($symbol, Interface::Fortran, $routine,
                    [$($name: $kind $(/ $leading)?),+] $(, [$work, $len])?);
                // SAFETY: LAPACK's contract.
                unsafe { info.write(outcome) }
            });

            exported!(concat!("LAPACKE_", $symbol, "_work"), fn with_workspace(
                layout: c_int,
                $($name: c_type!($kind, by_value), $($leading: Int,)?)+
                $($work: *mut Entry, $len: Int,)?
            ) -> Int {
                call!($symbol, Interface::Work(layout), $routine,
                    [$($name: $kind $(/ $leading)?),+] $(, [$work, $len])?)
            });

            exported!(concat!("LAPACKE_", $symbol), fn plain(
                layout: c_int,
                $($name: c_type!($kind, by_value), $($leading: Int,)?)+
            ) -> Int {
                call!($symbol, Interface::Lapacke(layout), $routine,
                    [$($name: $kind $(/ $leading)?),+] $(, $work)?)
            });
        };
    };
}

/// A routine in all four precisions, under its names for real and for complex numbers.
macro_rules! export {
    ($($real:literal $complex:literal = $routine:path, $arguments:tt $(, $workspace:tt)?;)+) => {$(
        forms!(f32, concat!("s", $real), [$routine], $arguments $(, $workspace)?);
        forms!(f64, concat!("d", $real), [$routine], $arguments $(, $workspace)?);
        forms!(c32, concat!("c", $complex), [$routine], $arguments $(, $workspace)?);
        forms!(c64, concat!("z", $complex), [$routine], $arguments $(, $workspace)?);
    )+};
}

export! {
    "potrf" "potrf" = cholesky::potrf, [uplo: letter, n: number, a: array/lda];
    "potrs" "potrs" = cholesky::potrs,
        [uplo: letter, n: number, nrhs: number, a: array/lda, b: array/ldb];
    "posv" "posv" = cholesky::posv,
        [uplo: letter, n: number, nrhs: number, a: array/lda, b: array/ldb];
    "potri" "potri" = cholesky::potri, [uplo: letter, n: number, a: array/lda];

    "getrf" "getrf" = lu::getrf, [m: number, n: number, a: array/lda, ipiv: pivots];
    "getrs" "getrs" = lu::getrs,
        [trans: letter, n: number, nrhs: number, a: array/lda, ipiv: pivots, b: array/ldb];
    "gesv" "gesv" = lu::gesv, [n: number, nrhs: number, a: array/lda, ipiv: pivots, b: array/ldb];
    "getri" "getri" = lu::getri, [n: number, a: array/lda, ipiv: pivots], [work, lwork];

    "geqrf" "geqrf" = qr::geqrf, [m: number, n: number, a: array/lda, tau: array], [work, lwork];
    "orgqr" "ungqr" = qr::orgqr,
        [m: number, n: number, k: number, a: array/lda, tau: array], [work, lwork];
    "ormqr" "unmqr" = qr::ormqr,
        [side: letter, trans: letter, m: number, n: number, k: number, a: array/lda, tau: array,
         c: array/ldc], [work, lwork];
    "gels" "gels" = qr::gels,
        [trans: letter, m: number, n: number, nrhs: number, a: array/lda, b: array/ldb], [work, lwork];
}

macro_rules! export_ldl {
    ($($entry:ty, $start:literal, $symmetry:expr;)+) => {$(
        forms!($entry, concat!($start, "trf"), [ldl::sytrf, $symmetry],
            [uplo: letter, n: number, a: array/lda, ipiv: pivots], [work, lwork]);
        forms!($entry, concat!($start, "trs"), [ldl::sytrs, $symmetry],
            [uplo: letter, n: number, nrhs: number, a: array/lda, ipiv: pivots, b: array/ldb]);
        forms!($entry, concat!($start, "sv"), [ldl::sysv, $symmetry],
            [uplo: letter, n: number, nrhs: number, a: array/lda, ipiv: pivots, b: array/ldb],
            [work, lwork]);
    )+};
}

export_ldl! {
    f32, "ssy", Symmetric;
    f64, "dsy", Symmetric;
    c32, "csy", Symmetric;
    c64, "zsy", Symmetric;
    c32, "che", Hermitian;
    c64, "zhe", Hermitian;
}
