//! The exported symbols.

use std::borrow::Borrow;
use std::ffi::{c_char, c_int};

use tilework::Symmetry::{Hermitian, Symmetric};
use tilework::{Scalar, c32, c64};

use crate::arguments::{Array, Bound, Strided, Value};
use crate::call::{Interface, Suffix, run};
use crate::integers::{Integers, widened};
use crate::workspace::Workspace;
use crate::{cholesky, eigh, ldl, lu, pivoted, qr, svd};

/// Exports a name whose every call is ours.
macro_rules! unrouted {
    ($name:expr, $($function:tt)+) => {
        #[unsafe(export_name = $name)]
        unsafe extern "C-unwind" $($function)+
    };
}

#[cfg(not(routing))]
use unrouted as exported;

/// The C type of an argument of this kind. Fortran passes scalars by address. In the lists below,
/// `a: array/lda` is a matrix and the leading dimension that follows it.
macro_rules! c_type {
    (array, $form:ident) => { *mut Entry };
    (entries, $form:ident) => { *mut Entry };
    (reals, $form:ident) => { *mut <Entry as Scalar>::Real };
    (integers, $form:ident) => { *mut Integer };
    (real, by_value) => { <Entry as Scalar>::Real };
    (bound, by_value) => { Integer };
    (letter, by_value) => { c_char };
    (number, by_value) => { Integer };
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
    ($name:ident: integers, $($rest:tt)+) => { Integers::from(argument!($name: array, $($rest)+)) };
    ($name:ident: entries, $($rest:tt)+) => { argument!($name: array, $($rest)+) };
    ($name:ident: reals, $($rest:tt)+) => { argument!($name: array, $($rest)+) };
    // These two are read only if they apply.
    ($name:ident: bound, $next:ident $($unused:tt)*) => {
        Bound { value: &|| widened(*Borrow::<Integer>::borrow(&$name)), position: $next() }
    };
    ($name:ident: real, $next:ident $($unused:tt)*) => { Value { value: $name.borrow(), position: $next() } };
    ($name:ident: number, $next:ident $($unused:tt)*) => {
        Value { value: widened($name.to_owned()), position: $next() }
    };
    ($name:ident: letter, $next:ident $($unused:tt)*) => {
        Value { value: $name.to_owned(), position: $next() }
    };
}

macro_rules! call {
    (@workspace [$($work:ident: $kind:ident $(/ $len:ident)?),+], $next:ident, $conventions:ident) => {{
        let mut workspace = Workspace::NONE;
        $(workspace.$kind = Some((argument!($work: $kind, $next, $conventions), None$(.or(Some(argument!($len: number, $next))))?));)+
        workspace
    }};
    (@workspace (left_out $($unused:tt)+), $($others:tt)+) => { Workspace::NONE };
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
        }) as Integer
    };
}

/// One routine in one precision, for one size of integer. Each ending is that of a set of LAPACKE's names,
/// and all sets share their code. The lengths of Fortran's strings follow `info`, and are not read.
macro_rules! sized_forms {
    (
        $export:ident, $fortran:literal $suffix:ident, $endings:tt, $symbol:expr, $routine:tt,
        [$($name:ident: $kind:ident $(/ $leading:ident)?),+] $(, [$($work:ident: $room:ident $(/ $len:ident)?),+])?
    ) => {
        $export!(concat!($symbol, $fortran), fn fortran(
            $($name: c_type!($kind, by_address), $($leading: &Integer,)?)+
            $($($work: c_type!($room, by_value), $($len: &Integer,)?)+)?
            info: *mut Integer,
        ) {
            let outcome = call!($symbol, (Interface::Fortran, Suffix::$suffix), $routine,
                [$($name: $kind $(/ $leading)?),+] $(, [$($work: $room $(/ $len)?),+])?);
            // SAFETY: LAPACK's contract.
            unsafe { info.write(outcome) }
        });

        lapacke!($export, $endings, concat!($symbol, "_work"), |suffix| (
            layout: c_int,
            $($name: c_type!($kind, by_value), $($leading: Integer,)?)+
            $($($work: c_type!($room, by_value), $($len: Integer,)?)+)?
        ) {
            call!($symbol, (Interface::Work(layout), suffix), $routine,
                [$($name: $kind $(/ $leading)?),+] $(, [$($work: $room $(/ $len)?),+])?)
        });

        lapacke!($export, $endings, $symbol, |suffix| (
            layout: c_int,
            $($name: c_type!($kind, by_value), $($leading: Integer,)?)+
        ) {
            call!($symbol, (Interface::Lapacke(layout), suffix), $routine,
                [$($name: $kind $(/ $leading)?),+] $(, (left_out $($work)+))?)
        });
    };
}

/// One of LAPACKE's forms, under a name for each ending.
macro_rules! lapacke {
    (@name $export:ident, $symbol:expr, $suffix:ident, ($($name:ident: $type:ty,)+)) => {
        const _: () = {
            $export!($symbol, fn named($($name: $type,)+) -> Integer {
                // SAFETY: LAPACK's contract.
                unsafe { shared(Suffix::$suffix, $($name,)+) }
            });
        };
    };
    (@shared $suffix:ident, ($($parameters:tt)+) $body:block) => {
        unsafe fn shared($suffix: Suffix, $($parameters)+) -> Integer $body
    };
    ($export:ident, [$($ending:literal $each:ident),+], $symbol:expr, |$suffix:ident| $parameters:tt $body:block) => {
        const _: () = {
            lapacke!(@shared $suffix, $parameters $body);
            $(lapacke!(@name $export, concat!("LAPACKE_", $symbol, $ending), $each, $parameters);)+
        };
    };
}

/// One routine in one precision, under all its names.
macro_rules! forms {
    ($entry:ty, $($routine:tt)+) => {
        const _: () = {
            type Entry = $entry;
            type Integer = i32;
            sized_forms!(exported, "_" None, ["" None], $($routine)+);
        };
        const _: () = {
            type Entry = $entry;
            type Integer = i64;
            sized_forms!(unrouted, "_64_" Reference, ["_64" Reference, "64_" OpenBlas], $($routine)+);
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

    "getrf" "getrf" = lu::getrf, [m: number, n: number, a: array/lda, ipiv: integers];
    "getrs" "getrs" = lu::getrs,
        [trans: letter, n: number, nrhs: number, a: array/lda, ipiv: integers, b: array/ldb];
    "gesv" "gesv" = lu::gesv, [n: number, nrhs: number, a: array/lda, ipiv: integers, b: array/ldb];
    "getri" "getri" = lu::getri, [n: number, a: array/lda, ipiv: integers], [work: entries/lwork];

    "geqrf" "geqrf" = qr::geqrf, [m: number, n: number, a: array/lda, tau: array], [work: entries/lwork];
    "orgqr" "ungqr" = qr::orgqr,
        [m: number, n: number, k: number, a: array/lda, tau: array], [work: entries/lwork];
    "ormqr" "unmqr" = qr::ormqr,
        [side: letter, trans: letter, m: number, n: number, k: number, a: array/lda, tau: array,
         c: array/ldc], [work: entries/lwork];
    "gels" "gels" = qr::gels,
        [trans: letter, m: number, n: number, nrhs: number, a: array/lda, b: array/ldb], [work: entries/lwork];
}

macro_rules! export_ldl {
    ($($entry:ty, $start:literal, $symmetry:expr;)+) => {$(
        forms!($entry, concat!($start, "trf"), [ldl::sytrf, $symmetry],
            [uplo: letter, n: number, a: array/lda, ipiv: integers], [work: entries/lwork]);
        forms!($entry, concat!($start, "trs"), [ldl::sytrs, $symmetry],
            [uplo: letter, n: number, nrhs: number, a: array/lda, ipiv: integers, b: array/ldb]);
        forms!($entry, concat!($start, "sv"), [ldl::sysv, $symmetry],
            [uplo: letter, n: number, nrhs: number, a: array/lda, ipiv: integers, b: array/ldb],
            [work: entries/lwork]);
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

/// The same, for a routine whose workspaces differ between real and complex numbers.
macro_rules! export_apart {
    ($($real:literal $complex:literal = $routine:path, $arguments:tt, $of_real:tt, $of_complex:tt;)+) => {$(
        forms!(f32, concat!("s", $real), [$routine], $arguments, $of_real);
        forms!(f64, concat!("d", $real), [$routine], $arguments, $of_real);
        forms!(c32, concat!("c", $complex), [$routine], $arguments, $of_complex);
        forms!(c64, concat!("z", $complex), [$routine], $arguments, $of_complex);
    )+};
}

// `LAPACKE_dgesvd` has one more argument, `superb`, which means nothing if the call has succeeded.
export_apart! {
    "syev" "heev" = eigh::syev, [jobz: letter, uplo: letter, n: number, a: array/lda, w: reals],
        [work: entries/lwork], [work: entries/lwork, rwork: reals];
    "syevd" "heevd" = eigh::syevd, [jobz: letter, uplo: letter, n: number, a: array/lda, w: reals],
        [work: entries/lwork, iwork: integers/liwork], [work: entries/lwork, rwork: reals/lrwork, iwork: integers/liwork];
    "syevr" "heevr" = eigh::syevr,
        [jobz: letter, range: letter, uplo: letter, n: number, a: array/lda, vl: real, vu: real, il: bound, iu: bound,
         abstol: real, m: integers, w: reals, z: array/ldz, isuppz: integers],
        [work: entries/lwork, iwork: integers/liwork], [work: entries/lwork, rwork: reals/lrwork, iwork: integers/liwork];
    "sygvd" "hegvd" = eigh::sygvd, [itype: number, jobz: letter, uplo: letter, n: number, a: array/lda, b: array/ldb, w: reals],
        [work: entries/lwork, iwork: integers/liwork], [work: entries/lwork, rwork: reals/lrwork, iwork: integers/liwork];
    "gesvd" "gesvd" = svd::gesvd, [jobu: letter, jobvt: letter, m: number, n: number, a: array/lda, s: reals, u: array/ldu, vt: array/ldvt],
        [work: entries/lwork], [work: entries/lwork, rwork: reals];
    "gesdd" "gesdd" = svd::gesdd, [jobz: letter, m: number, n: number, a: array/lda, s: reals, u: array/ldu, vt: array/ldvt],
        [work: entries/lwork, iwork: integers], [work: entries/lwork, rwork: reals, iwork: integers];
    "gelsd" "gelsd" = pivoted::gelsd, [m: number, n: number, nrhs: number, a: array/lda, b: array/ldb, s: reals, rcond: real, rank: integers],
        [work: entries/lwork, iwork: integers], [work: entries/lwork, rwork: reals, iwork: integers];
    "gelsy" "gelsy" = pivoted::gelsy, [m: number, n: number, nrhs: number, a: array/lda, b: array/ldb, jpvt: integers, rcond: real, rank: integers],
        [work: entries/lwork], [work: entries/lwork, rwork: reals];
    "geqp3" "geqp3" = pivoted::geqp3, [m: number, n: number, a: array/lda, jpvt: integers, tau: array],
        [work: entries/lwork], [work: entries/lwork, rwork: reals];
    "pstrf" "pstrf" = pivoted::pstrf, [uplo: letter, n: number, a: array/lda, piv: integers, rank: integers, tol: real],
        [work: reals], [work: reals];
}
