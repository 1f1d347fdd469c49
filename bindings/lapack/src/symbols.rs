//! The exported symbols.

use std::ffi::{c_char, c_int};

use tilework::{c32, c64};

use crate::arguments::{Array, Value, Workspace};
use crate::call::{Interface, run};
use crate::ldl::{He, Sy};
use crate::{Int, cholesky, ldl, lu, qr};

/// Where `routing` cannot be had, every call is ours.
#[cfg(not(routing))]
macro_rules! exported {
    ($name:expr, $($function:tt)+) => {
        #[unsafe(export_name = $name)]
        unsafe extern "C-unwind" $($function)+
    };
}

/// The C type of an argument of this kind. Fortran passes scalars by address.
macro_rules! c_type {
    (array, $form:ident) => { *mut Entry };
    (pivots, $form:ident) => { *mut Int };
    (letter, by_value) => { c_char };
    (number, by_value) => { Int };
    ($kind:ident, by_address) => { &c_type!($kind, by_value) };
}

/// What the routine gets for it. `$next` counts the positions.
macro_rules! argument {
    (array, $name:ident, $next:ident, $call:ident) => {
        // SAFETY: the routines follow LAPACK's documentation, and so must their callers.
        unsafe { Array::new($name, $next(), $call) }
    };
    (pivots, $($rest:tt)+) => { argument!(array, $($rest)+) };
    ($scalar:ident, $name:ident, $next:ident, $call:ident) => {
        Value { value: $name.to_owned(), position: $next() }
    };
}

macro_rules! call {
    (@workspace [$work:ident, $len:ident], $next:ident, $call:ident) => {
        Workspace(Some((argument!(array, $work, $next, $call), argument!(number, $len, $next, $call))))
    };
    (@workspace $left_out:ident, $next:ident, $call:ident) => { Workspace(None) };
    ($symbol:expr, $form:expr, $routine:path, [$($name:ident: $kind:ident),+] $(, $workspace:tt)?) => {
        run($symbol, $form, |call| {
            let mut position = 0;
            let mut next = || {
                position += 1;
                position
            };
            $routine($(argument!($kind, $name, next, call),)+ $(call!(@workspace $workspace, next, call))?)
        })
    };
}

/// One routine in one precision. The lengths of Fortran's strings follow `info`, and are not read.
macro_rules! forms {
    ($entry:ty, $symbol:expr, $routine:path, [$($name:ident: $kind:ident),+] $(, [$work:ident, $len:ident])?) => {
        const _: () = {
            type Entry = $entry;

            exported!(concat!($symbol, "_"), fn fortran(
                $($name: c_type!($kind, by_address),)+
                $($work: *mut Entry, $len: &Int,)?
                info: *mut Int,
            ) {
                let outcome = call!($symbol, Interface::Fortran, $routine, [$($name: $kind),+] $(, [$work, $len])?);
                // SAFETY: LAPACK's contract.
                unsafe { info.write(outcome) }
            });

            exported!(concat!("LAPACKE_", $symbol, "_work"), fn with_workspace(
                layout: c_int,
                $($name: c_type!($kind, by_value),)+
                $($work: *mut Entry, $len: Int,)?
            ) -> Int {
                call!($symbol, Interface::Work(layout), $routine, [$($name: $kind),+] $(, [$work, $len])?)
            });

            exported!(concat!("LAPACKE_", $symbol), fn plain(
                layout: c_int,
                $($name: c_type!($kind, by_value),)+
            ) -> Int {
                call!($symbol, Interface::Lapacke(layout), $routine, [$($name: $kind),+] $(, $work)?)
            });
        };
    };
}

macro_rules! export {
    ($($real:literal $complex:literal = $routine:path, $arguments:tt $(, $workspace:tt)?;)+) => {$(
        forms!(f32, concat!("s", $real), $routine, $arguments $(, $workspace)?);
        forms!(f64, concat!("d", $real), $routine, $arguments $(, $workspace)?);
        forms!(c32, concat!("c", $complex), $routine, $arguments $(, $workspace)?);
        forms!(c64, concat!("z", $complex), $routine, $arguments $(, $workspace)?);
    )+};
}

export! {
    "potrf" "potrf" = cholesky::potrf, [uplo: letter, n: number, a: array, lda: number];
    "potrs" "potrs" = cholesky::potrs,
        [uplo: letter, n: number, nrhs: number, a: array, lda: number, b: array, ldb: number];
    "posv" "posv" = cholesky::posv,
        [uplo: letter, n: number, nrhs: number, a: array, lda: number, b: array, ldb: number];
    "potri" "potri" = cholesky::potri, [uplo: letter, n: number, a: array, lda: number];

    "getrf" "getrf" = lu::getrf, [m: number, n: number, a: array, lda: number, ipiv: pivots];
    "getrs" "getrs" = lu::getrs,
        [trans: letter, n: number, nrhs: number, a: array, lda: number, ipiv: pivots, b: array, ldb: number];
    "gesv" "gesv" = lu::gesv,
        [n: number, nrhs: number, a: array, lda: number, ipiv: pivots, b: array, ldb: number];
    "getri" "getri" = lu::getri, [n: number, a: array, lda: number, ipiv: pivots], [work, lwork];

    "geqrf" "geqrf" = qr::geqrf, [m: number, n: number, a: array, lda: number, tau: array], [work, lwork];
    "orgqr" "ungqr" = qr::orgqr,
        [m: number, n: number, k: number, a: array, lda: number, tau: array], [work, lwork];
    "ormqr" "unmqr" = qr::ormqr,
        [side: letter, trans: letter, m: number, n: number, k: number, a: array, lda: number, tau: array,
         c: array, ldc: number], [work, lwork];
    "gels" "gels" = qr::gels,
        [trans: letter, m: number, n: number, nrhs: number, a: array, lda: number, b: array, ldb: number],
        [work, lwork];
}

macro_rules! export_ldl {
    ($($entry:ty, $start:literal, $class:ty;)+) => {$(
        forms!($entry, concat!($start, "trf"), ldl::trf::<$class, _>,
            [uplo: letter, n: number, a: array, lda: number, ipiv: pivots], [work, lwork]);
        forms!($entry, concat!($start, "trs"), ldl::trs::<$class, _>,
            [uplo: letter, n: number, nrhs: number, a: array, lda: number, ipiv: pivots, b: array, ldb: number]);
        forms!($entry, concat!($start, "sv"), ldl::sv::<$class, _>,
            [uplo: letter, n: number, nrhs: number, a: array, lda: number, ipiv: pivots, b: array, ldb: number],
            [work, lwork]);
    )+};
}

export_ldl! {
    f32, "ssy", Sy;
    f64, "dsy", Sy;
    c32, "csy", Sy;
    c64, "zsy", Sy;
    c32, "che", He;
    c64, "zhe", He;
}
