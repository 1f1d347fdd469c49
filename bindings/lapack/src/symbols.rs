//! The exported symbols.

use std::borrow::Borrow;
use std::ffi::{c_char, c_int};

use tilework::Symmetry::{Hermitian, Symmetric};
use tilework::{Scalar, c32, c64};

use crate::arguments::{Array, Strided, Value};
use crate::call::{Interface, run};
use crate::workspace::Workspace;
use crate::{Int, cholesky, eigh, ldl, lu, pivoted, qr, svd};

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
    (entries, $form:ident) => { *mut Entry };
    (reals, $form:ident) => { *mut <Entry as Scalar>::Real };
    (integers, $form:ident) => { *mut Int };
    (real, by_value) => { <Entry as Scalar>::Real };
    (bound, by_value) => { Int };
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
    ($name:ident: integers, $($rest:tt)+) => { argument!($name: array, $($rest)+) };
    ($name:ident: reals, $($rest:tt)+) => { argument!($name: array, $($rest)+) };
    ($name:ident: bound, $($rest:tt)+) => { argument!($name: real, $($rest)+) };
    // These are read only if they apply.
    ($name:ident: real, $next:ident $($unused:tt)*) => { Value { value: $name.borrow(), position: $next() } };
    ($name:ident: $scalar:ident, $next:ident $($unused:tt)*) => {
        Value { value: $name.to_owned(), position: $next() }
    };
}

macro_rules! call {
    (@workspace [$($work:ident: $kind:ident $(/ $len:ident)?),+], $next:ident, $conventions:ident) => {{
        let mut workspace = Workspace::NONE;
        $(workspace.$kind = Some((argument!($work: array, $next, $conventions), None$(.or(Some(argument!($len: number, $next))))?));)+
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
        })
    };
}

/// One routine in one precision. The lengths of Fortran's strings follow `info`, and are not read.
macro_rules! forms {
    (
        $entry:ty, $symbol:expr, $routine:tt,
        [$($name:ident: $kind:ident $(/ $leading:ident)?),+] $(, [$($work:ident: $room:ident $(/ $len:ident)?),+])?
    ) => {
        const _: () = {
            type Entry = $entry;

            exported!(concat!($symbol, "_"), fn fortran(
                $($name: c_type!($kind, by_address), $($leading: &Int,)?)+
                $($($work: c_type!($room, by_value), $($len: &Int,)?)+)?
                info: *mut Int,
            ) {
                let outcome = call!($symbol, Interface::Fortran, $routine,
                    [$($name: $kind $(/ $leading)?),+] $(, [$($work: $room $(/ $len)?),+])?);
                // SAFETY: LAPACK's contract.
                unsafe { info.write(outcome) }
            });

            exported!(concat!("LAPACKE_", $symbol, "_work"), fn with_workspace(
                layout: c_int,
                $($name: c_type!($kind, by_value), $($leading: Int,)?)+
                $($($work: c_type!($room, by_value), $($len: Int,)?)+)?
            ) -> Int {
                call!($symbol, Interface::Work(layout), $routine,
                    [$($name: $kind $(/ $leading)?),+] $(, [$($work: $room $(/ $len)?),+])?)
            });

            exported!(concat!("LAPACKE_", $symbol), fn plain(
                layout: c_int,
                $($name: c_type!($kind, by_value), $($leading: Int,)?)+
            ) -> Int {
                call!($symbol, Interface::Lapacke(layout), $routine,
                    [$($name: $kind $(/ $leading)?),+] $(, (left_out $($work)+))?)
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
