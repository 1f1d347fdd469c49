/* The LAPACK routines that tilework provides. They behave as LAPACK documents.
 *
 * Each exists for the precisions s, d, c and z, in three forms:
 *
 *     dgetrf_              Fortran's: scalars by address, and `info` last
 *     LAPACKE_dgetrf       LAPACKE's: the layout first, and `info` returned
 *     LAPACKE_dgetrf_work  the same with LAPACK's workspace arguments, and no search for NaN
 *
 * Those have 32-bit integers. These have 64-bit ones:
 *
 *     dgetrf_64_
 *     LAPACKE_dgetrf_64, LAPACKE_dgetrf_work_64  as the reference LAPACK names them
 *     LAPACKE_dgetrf64_, LAPACKE_dgetrf_work64_  as OpenBLAS does
 *
 * For c and z, orgqr and ormqr are named ungqr and unmqr. The sy routines that factor have Hermitian
 * twins, such as zhetrf, and those for eigenvalues are Hermitian alone, such as zheevd. A program that
 * includes lapack.h or lapacke.h needs nothing from here. If it includes both, theirs must come
 * first, and the names with 64-bit integers are left to them unless TILEWORK_LAPACK_64 is defined. */

#ifndef TILEWORK_LAPACK_H
#define TILEWORK_LAPACK_H

#include <stdint.h>

#ifndef LAPACK_COL_MAJOR
#define LAPACK_ROW_MAJOR 101
#define LAPACK_COL_MAJOR 102
#endif

/* The `info` of a call that fails for a reason that LAPACK does not have. It prints the reason,
 * and fills the matrices that it was to write with NaN. */
#define TILEWORK_FAILURE (-1000)
#define TILEWORK_OUT_OF_MEMORY (-1010)

#ifdef __cplusplus
#include <complex>
typedef std::complex<float> tilework_complex_float;
typedef std::complex<double> tilework_complex_double;
extern "C" {
#else
typedef float _Complex tilework_complex_float;
typedef double _Complex tilework_complex_double;
#endif

/* The arguments of each routine. C is a character, N an integer, K one in an array, and T an entry. */
#define TILEWORK_POTRF(C, N, K, T) C uplo, N n, T *a, N lda
#define TILEWORK_POTRS(C, N, K, T) C uplo, N n, N nrhs, const T *a, N lda, T *b, N ldb
#define TILEWORK_POSV(C, N, K, T) C uplo, N n, N nrhs, T *a, N lda, T *b, N ldb
#define TILEWORK_POTRI(C, N, K, T) C uplo, N n, T *a, N lda
#define TILEWORK_GETRF(C, N, K, T) N m, N n, T *a, N lda, K *ipiv
#define TILEWORK_GETRS(C, N, K, T) C trans, N n, N nrhs, const T *a, N lda, const K *ipiv, T *b, N ldb
#define TILEWORK_GESV(C, N, K, T) N n, N nrhs, T *a, N lda, K *ipiv, T *b, N ldb
#define TILEWORK_SYTRS(C, N, K, T) C uplo, N n, N nrhs, const T *a, N lda, const K *ipiv, T *b, N ldb
/* These are followed by T *work, N lwork, except in the plain LAPACKE form. */
#define TILEWORK_GETRI(C, N, K, T) N n, T *a, N lda, const K *ipiv
#define TILEWORK_SYTRF(C, N, K, T) C uplo, N n, T *a, N lda, K *ipiv
#define TILEWORK_SYSV(C, N, K, T) C uplo, N n, N nrhs, T *a, N lda, K *ipiv, T *b, N ldb
#define TILEWORK_GEQRF(C, N, K, T) N m, N n, T *a, N lda, T *tau
#define TILEWORK_ORGQR(C, N, K, T) N m, N n, N k, T *a, N lda, const T *tau
#define TILEWORK_ORMQR(C, N, K, T) C side, C trans, N m, N n, N k, const T *a, N lda, const T *tau, T *c, N ldc
#define TILEWORK_GELS(C, N, K, T) C trans, N m, N n, N nrhs, T *a, N lda, T *b, N ldb

#define TILEWORK_INDEFINITE(PLAIN, WORK, K, end, sy, T) \
    WORK(K, end, sy##trf, TILEWORK_SYTRF, T)            \
    PLAIN(K, end, sy##trs, TILEWORK_SYTRS, T)           \
    WORK(K, end, sy##sv, TILEWORK_SYSV, T)

#define TILEWORK_ROUTINES(PLAIN, WORK, K, end, p, orgqr, ormqr, T) \
    PLAIN(K, end, p##potrf, TILEWORK_POTRF, T)                     \
    PLAIN(K, end, p##potrs, TILEWORK_POTRS, T)                     \
    PLAIN(K, end, p##posv, TILEWORK_POSV, T)                       \
    PLAIN(K, end, p##potri, TILEWORK_POTRI, T)                     \
    PLAIN(K, end, p##getrf, TILEWORK_GETRF, T)                     \
    PLAIN(K, end, p##getrs, TILEWORK_GETRS, T)                     \
    PLAIN(K, end, p##gesv, TILEWORK_GESV, T)                       \
    WORK(K, end, p##getri, TILEWORK_GETRI, T)                      \
    TILEWORK_INDEFINITE(PLAIN, WORK, K, end, p##sy, T)             \
    WORK(K, end, p##geqrf, TILEWORK_GEQRF, T)                      \
    WORK(K, end, orgqr, TILEWORK_ORGQR, T)                         \
    WORK(K, end, ormqr, TILEWORK_ORMQR, T)                         \
    WORK(K, end, p##gels, TILEWORK_GELS, T)

#define TILEWORK_DECLARE(PLAIN, WORK, K, end)                                         \
    TILEWORK_ROUTINES(PLAIN, WORK, K, end, s, sorgqr, sormqr, float)                  \
    TILEWORK_ROUTINES(PLAIN, WORK, K, end, d, dorgqr, dormqr, double)                 \
    TILEWORK_ROUTINES(PLAIN, WORK, K, end, c, cungqr, cunmqr, tilework_complex_float) \
    TILEWORK_INDEFINITE(PLAIN, WORK, K, end, che, tilework_complex_float)             \
    TILEWORK_INDEFINITE(PLAIN, WORK, K, end, zhe, tilework_complex_double)            \
    TILEWORK_ROUTINES(PLAIN, WORK, K, end, z, zungqr, zunmqr, tilework_complex_double)

/* The routines for eigenvalues, singular values and rank. R is the real type, and F a real scalar. */
#define TILEWORK_SYEV(C, N, K, F, T, R) C jobz, C uplo, N n, T *a, N lda, R *w
#define TILEWORK_SYEVR(C, N, K, F, T, R)                                                        \
    C jobz, C range, C uplo, N n, T *a, N lda, F(R) vl, F(R) vu, N il, N iu, F(R) abstol, K *m, \
        R *w, T *z, N ldz, K *isuppz
#define TILEWORK_SYGVD(C, N, K, F, T, R) N itype, C jobz, C uplo, N n, T *a, N lda, T *b, N ldb, R *w
#define TILEWORK_GESVD(C, N, K, F, T, R) C jobu, C jobvt, N m, N n, T *a, N lda, R *s, T *u, N ldu, T *vt, N ldvt
#define TILEWORK_GESDD(C, N, K, F, T, R) C jobz, N m, N n, T *a, N lda, R *s, T *u, N ldu, T *vt, N ldvt
#define TILEWORK_GELSD(C, N, K, F, T, R) \
    N m, N n, N nrhs, T *a, N lda, T *b, N ldb, R *s, F(R) rcond, K *rank
#define TILEWORK_GELSY(C, N, K, F, T, R) \
    N m, N n, N nrhs, T *a, N lda, T *b, N ldb, K *jpvt, F(R) rcond, K *rank
#define TILEWORK_GEQP3(C, N, K, F, T, R) N m, N n, T *a, N lda, K *jpvt, T *tau
#define TILEWORK_PSTRF(C, N, K, F, T, R) C uplo, N n, T *a, N lda, K *piv, K *rank, F(R) tol

/* Their workspaces. What is in COMPLEX(…) is there for c and z alone. */
#define TILEWORK_FIXED(N, K, T, R, COMPLEX) T *work, N lwork COMPLEX(, R *rwork)
#define TILEWORK_FIXED_INTEGERS(N, K, T, R, COMPLEX) TILEWORK_FIXED(N, K, T, R, COMPLEX), K *iwork
#define TILEWORK_SIZED(N, K, T, R, COMPLEX) T *work, N lwork COMPLEX(, R *rwork, N lrwork), K *iwork, N liwork
#define TILEWORK_REALS(N, K, T, R, COMPLEX) R *work
#define TILEWORK_WITH(...) __VA_ARGS__
#define TILEWORK_WITHOUT(...)
#define TILEWORK_SUPERB(R) , R *superb

/* The last argument gives what the plain LAPACKE form has in place of the workspace. */
#define TILEWORK_SPECTRAL(FORM, K, end, p, sy, T, R, COMPLEX)                                        \
    FORM(K, end, sy##ev, TILEWORK_SYEV, TILEWORK_FIXED, T, R, COMPLEX, TILEWORK_WITHOUT)             \
    FORM(K, end, sy##evd, TILEWORK_SYEV, TILEWORK_SIZED, T, R, COMPLEX, TILEWORK_WITHOUT)            \
    FORM(K, end, sy##evr, TILEWORK_SYEVR, TILEWORK_SIZED, T, R, COMPLEX, TILEWORK_WITHOUT)           \
    FORM(K, end, sy##gvd, TILEWORK_SYGVD, TILEWORK_SIZED, T, R, COMPLEX, TILEWORK_WITHOUT)           \
    FORM(K, end, p##gesvd, TILEWORK_GESVD, TILEWORK_FIXED, T, R, COMPLEX, TILEWORK_SUPERB)           \
    FORM(K, end, p##gesdd, TILEWORK_GESDD, TILEWORK_FIXED_INTEGERS, T, R, COMPLEX, TILEWORK_WITHOUT) \
    FORM(K, end, p##gelsd, TILEWORK_GELSD, TILEWORK_FIXED_INTEGERS, T, R, COMPLEX, TILEWORK_WITHOUT) \
    FORM(K, end, p##gelsy, TILEWORK_GELSY, TILEWORK_FIXED, T, R, COMPLEX, TILEWORK_WITHOUT)          \
    FORM(K, end, p##geqp3, TILEWORK_GEQP3, TILEWORK_FIXED, T, R, COMPLEX, TILEWORK_WITHOUT)          \
    FORM(K, end, p##pstrf, TILEWORK_PSTRF, TILEWORK_REALS, T, R, COMPLEX, TILEWORK_WITHOUT)

#define TILEWORK_DECLARE_SPECTRAL(FORM, K, end)                                           \
    TILEWORK_SPECTRAL(FORM, K, end, s, ssy, float, float, TILEWORK_WITHOUT)               \
    TILEWORK_SPECTRAL(FORM, K, end, d, dsy, double, double, TILEWORK_WITHOUT)             \
    TILEWORK_SPECTRAL(FORM, K, end, c, che, tilework_complex_float, float, TILEWORK_WITH) \
    TILEWORK_SPECTRAL(FORM, K, end, z, zhe, tilework_complex_double, double, TILEWORK_WITH)

/* Each form, with integers of the type K and a name that ends in `end`. */
#define TILEWORK_ADDRESS(R) const R *
#define TILEWORK_FORTRAN(K, end, name, ARGUMENTS, T) void name##end(ARGUMENTS(const char *, const K *, K, T), K *info);
#define TILEWORK_FORTRAN_WORK(K, end, name, ARGUMENTS, T) \
    void name##end(ARGUMENTS(const char *, const K *, K, T), T *work, const K *lwork, K *info);
#define TILEWORK_FORTRAN_SPECTRAL(K, end, name, ARGUMENTS, WORKSPACE, T, R, COMPLEX, PLAIN) \
    void name##end(ARGUMENTS(const char *, const K *, K, TILEWORK_ADDRESS, T, R),           \
                   WORKSPACE(const K *, K, T, R, COMPLEX), K *info);
#define TILEWORK_LAPACKE(K, end, name, ARGUMENTS, T)             \
    K LAPACKE_##name##end(int layout, ARGUMENTS(char, K, K, T)); \
    K LAPACKE_##name##_work##end(int layout, ARGUMENTS(char, K, K, T));
#define TILEWORK_LAPACKE_WORK(K, end, name, ARGUMENTS, T)        \
    K LAPACKE_##name##end(int layout, ARGUMENTS(char, K, K, T)); \
    K LAPACKE_##name##_work##end(int layout, ARGUMENTS(char, K, K, T), T *work, K lwork);
#define TILEWORK_LAPACKE_SPECTRAL(K, end, name, ARGUMENTS, WORKSPACE, T, R, COMPLEX, PLAIN) \
    K LAPACKE_##name##end(int layout, ARGUMENTS(char, K, K, TILEWORK_WITH, T, R) PLAIN(R)); \
    K LAPACKE_##name##_work##end(int layout, ARGUMENTS(char, K, K, TILEWORK_WITH, T, R),    \
                                 WORKSPACE(K, K, T, R, COMPLEX));
#define TILEWORK_DECLARE_ALL(FORM, K, end) \
    TILEWORK_DECLARE(FORM, FORM##_WORK, K, end) TILEWORK_DECLARE_SPECTRAL(FORM##_SPECTRAL, K, end)

#ifndef LAPACK_H
TILEWORK_DECLARE_ALL(TILEWORK_FORTRAN, int32_t, _)
#endif

#ifndef _LAPACKE_H_
TILEWORK_DECLARE_ALL(TILEWORK_LAPACKE, int32_t, )
#endif

#if defined(TILEWORK_LAPACK_64) || !(defined(LAPACK_H) || defined(_LAPACKE_H_))
TILEWORK_DECLARE_ALL(TILEWORK_FORTRAN, int64_t, _64_)
TILEWORK_DECLARE_ALL(TILEWORK_LAPACKE, int64_t, _64)
TILEWORK_DECLARE_ALL(TILEWORK_LAPACKE, int64_t, 64_)
#endif

#ifdef __cplusplus
}
#endif

#endif
