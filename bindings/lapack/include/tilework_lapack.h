/* The LAPACK routines that tilework provides, with 32-bit integers. They behave as LAPACK documents.
 *
 * Each exists for the precisions s, d, c and z, in three forms:
 *
 *     dgetrf_              Fortran's: scalars by address, and `info` last
 *     LAPACKE_dgetrf       LAPACKE's: the layout first, and `info` returned
 *     LAPACKE_dgetrf_work  the same with LAPACK's workspace arguments, and no search for NaN
 *
 * For c and z, orgqr and ormqr are named ungqr and unmqr. The sy routines that factor have Hermitian
 * twins, such as zhetrf, and those for eigenvalues are Hermitian alone, such as zheevd. A program that
 * includes lapack.h or lapacke.h needs nothing from here. If it includes both, theirs must come
 * first. */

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

/* The arguments of each routine. C is a character, N an integer and T an entry. */
#define TILEWORK_POTRF(C, N, T) C uplo, N n, T *a, N lda
#define TILEWORK_POTRS(C, N, T) C uplo, N n, N nrhs, const T *a, N lda, T *b, N ldb
#define TILEWORK_POSV(C, N, T) C uplo, N n, N nrhs, T *a, N lda, T *b, N ldb
#define TILEWORK_POTRI(C, N, T) C uplo, N n, T *a, N lda
#define TILEWORK_GETRF(C, N, T) N m, N n, T *a, N lda, int32_t *ipiv
#define TILEWORK_GETRS(C, N, T) C trans, N n, N nrhs, const T *a, N lda, const int32_t *ipiv, T *b, N ldb
#define TILEWORK_GESV(C, N, T) N n, N nrhs, T *a, N lda, int32_t *ipiv, T *b, N ldb
#define TILEWORK_SYTRS(C, N, T) C uplo, N n, N nrhs, const T *a, N lda, const int32_t *ipiv, T *b, N ldb
/* These are followed by T *work, N lwork, except in the plain LAPACKE form. */
#define TILEWORK_GETRI(C, N, T) N n, T *a, N lda, const int32_t *ipiv
#define TILEWORK_SYTRF(C, N, T) C uplo, N n, T *a, N lda, int32_t *ipiv
#define TILEWORK_SYSV(C, N, T) C uplo, N n, N nrhs, T *a, N lda, int32_t *ipiv, T *b, N ldb
#define TILEWORK_GEQRF(C, N, T) N m, N n, T *a, N lda, T *tau
#define TILEWORK_ORGQR(C, N, T) N m, N n, N k, T *a, N lda, const T *tau
#define TILEWORK_ORMQR(C, N, T) C side, C trans, N m, N n, N k, const T *a, N lda, const T *tau, T *c, N ldc
#define TILEWORK_GELS(C, N, T) C trans, N m, N n, N nrhs, T *a, N lda, T *b, N ldb

#define TILEWORK_INDEFINITE(PLAIN, WORK, sy, T) \
    WORK(sy##trf, TILEWORK_SYTRF, T)            \
    PLAIN(sy##trs, TILEWORK_SYTRS, T)           \
    WORK(sy##sv, TILEWORK_SYSV, T)

#define TILEWORK_ROUTINES(PLAIN, WORK, p, orgqr, ormqr, T) \
    PLAIN(p##potrf, TILEWORK_POTRF, T)                     \
    PLAIN(p##potrs, TILEWORK_POTRS, T)                     \
    PLAIN(p##posv, TILEWORK_POSV, T)                       \
    PLAIN(p##potri, TILEWORK_POTRI, T)                     \
    PLAIN(p##getrf, TILEWORK_GETRF, T)                     \
    PLAIN(p##getrs, TILEWORK_GETRS, T)                     \
    PLAIN(p##gesv, TILEWORK_GESV, T)                       \
    WORK(p##getri, TILEWORK_GETRI, T)                      \
    TILEWORK_INDEFINITE(PLAIN, WORK, p##sy, T)             \
    WORK(p##geqrf, TILEWORK_GEQRF, T)                      \
    WORK(orgqr, TILEWORK_ORGQR, T)                         \
    WORK(ormqr, TILEWORK_ORMQR, T)                         \
    WORK(p##gels, TILEWORK_GELS, T)

#define TILEWORK_DECLARE(PLAIN, WORK)                                         \
    TILEWORK_ROUTINES(PLAIN, WORK, s, sorgqr, sormqr, float)                  \
    TILEWORK_ROUTINES(PLAIN, WORK, d, dorgqr, dormqr, double)                 \
    TILEWORK_ROUTINES(PLAIN, WORK, c, cungqr, cunmqr, tilework_complex_float) \
    TILEWORK_INDEFINITE(PLAIN, WORK, che, tilework_complex_float)             \
    TILEWORK_INDEFINITE(PLAIN, WORK, zhe, tilework_complex_double)            \
    TILEWORK_ROUTINES(PLAIN, WORK, z, zungqr, zunmqr, tilework_complex_double)

/* The routines for eigenvalues, singular values and rank. R is the real type, and F a real scalar. */
#define TILEWORK_SYEV(C, N, F, T, R) C jobz, C uplo, N n, T *a, N lda, R *w
#define TILEWORK_SYEVR(C, N, F, T, R)                                                              \
    C jobz, C range, C uplo, N n, T *a, N lda, F(R) vl, F(R) vu, N il, N iu, F(R) abstol, int32_t *m, \
        R *w, T *z, N ldz, int32_t *isuppz
#define TILEWORK_SYGVD(C, N, F, T, R) N itype, C jobz, C uplo, N n, T *a, N lda, T *b, N ldb, R *w
#define TILEWORK_GESVD(C, N, F, T, R) C jobu, C jobvt, N m, N n, T *a, N lda, R *s, T *u, N ldu, T *vt, N ldvt
#define TILEWORK_GESDD(C, N, F, T, R) C jobz, N m, N n, T *a, N lda, R *s, T *u, N ldu, T *vt, N ldvt
#define TILEWORK_GELSD(C, N, F, T, R) \
    N m, N n, N nrhs, T *a, N lda, T *b, N ldb, R *s, F(R) rcond, int32_t *rank
#define TILEWORK_GELSY(C, N, F, T, R) \
    N m, N n, N nrhs, T *a, N lda, T *b, N ldb, int32_t *jpvt, F(R) rcond, int32_t *rank
#define TILEWORK_GEQP3(C, N, F, T, R) N m, N n, T *a, N lda, int32_t *jpvt, T *tau
#define TILEWORK_PSTRF(C, N, F, T, R) C uplo, N n, T *a, N lda, int32_t *piv, int32_t *rank, F(R) tol

/* Their workspaces. What is in COMPLEX(…) is there for c and z alone. */
#define TILEWORK_FIXED(N, T, R, COMPLEX) T *work, N lwork COMPLEX(, R *rwork)
#define TILEWORK_FIXED_INTEGERS(N, T, R, COMPLEX) TILEWORK_FIXED(N, T, R, COMPLEX), int32_t *iwork
#define TILEWORK_SIZED(N, T, R, COMPLEX) T *work, N lwork COMPLEX(, R *rwork, N lrwork), int32_t *iwork, N liwork
#define TILEWORK_REALS(N, T, R, COMPLEX) R *work
#define TILEWORK_WITH(...) __VA_ARGS__
#define TILEWORK_WITHOUT(...)
#define TILEWORK_SUPERB(R) , R *superb

/* The last argument gives what the plain LAPACKE form has in place of the workspace. */
#define TILEWORK_SPECTRAL(FORM, p, sy, T, R, COMPLEX)                                        \
    FORM(sy##ev, TILEWORK_SYEV, TILEWORK_FIXED, T, R, COMPLEX, TILEWORK_WITHOUT)             \
    FORM(sy##evd, TILEWORK_SYEV, TILEWORK_SIZED, T, R, COMPLEX, TILEWORK_WITHOUT)            \
    FORM(sy##evr, TILEWORK_SYEVR, TILEWORK_SIZED, T, R, COMPLEX, TILEWORK_WITHOUT)           \
    FORM(sy##gvd, TILEWORK_SYGVD, TILEWORK_SIZED, T, R, COMPLEX, TILEWORK_WITHOUT)           \
    FORM(p##gesvd, TILEWORK_GESVD, TILEWORK_FIXED, T, R, COMPLEX, TILEWORK_SUPERB)           \
    FORM(p##gesdd, TILEWORK_GESDD, TILEWORK_FIXED_INTEGERS, T, R, COMPLEX, TILEWORK_WITHOUT) \
    FORM(p##gelsd, TILEWORK_GELSD, TILEWORK_FIXED_INTEGERS, T, R, COMPLEX, TILEWORK_WITHOUT) \
    FORM(p##gelsy, TILEWORK_GELSY, TILEWORK_FIXED, T, R, COMPLEX, TILEWORK_WITHOUT)          \
    FORM(p##geqp3, TILEWORK_GEQP3, TILEWORK_FIXED, T, R, COMPLEX, TILEWORK_WITHOUT)          \
    FORM(p##pstrf, TILEWORK_PSTRF, TILEWORK_REALS, T, R, COMPLEX, TILEWORK_WITHOUT)

#define TILEWORK_DECLARE_SPECTRAL(FORM)                                           \
    TILEWORK_SPECTRAL(FORM, s, ssy, float, float, TILEWORK_WITHOUT)               \
    TILEWORK_SPECTRAL(FORM, d, dsy, double, double, TILEWORK_WITHOUT)             \
    TILEWORK_SPECTRAL(FORM, c, che, tilework_complex_float, float, TILEWORK_WITH) \
    TILEWORK_SPECTRAL(FORM, z, zhe, tilework_complex_double, double, TILEWORK_WITH)

#ifndef LAPACK_H
#define TILEWORK_FORTRAN(name, ARGUMENTS, T) \
    void name##_(ARGUMENTS(const char *, const int32_t *, T), int32_t *info);
#define TILEWORK_FORTRAN_WORK(name, ARGUMENTS, T) \
    void name##_(ARGUMENTS(const char *, const int32_t *, T), T *work, const int32_t *lwork, int32_t *info);
TILEWORK_DECLARE(TILEWORK_FORTRAN, TILEWORK_FORTRAN_WORK)
#define TILEWORK_ADDRESS(R) const R *
#define TILEWORK_FORTRAN_SPECTRAL(name, ARGUMENTS, WORKSPACE, T, R, COMPLEX, PLAIN) \
    void name##_(ARGUMENTS(const char *, const int32_t *, TILEWORK_ADDRESS, T, R),  \
                 WORKSPACE(const int32_t *, T, R, COMPLEX), int32_t *info);
TILEWORK_DECLARE_SPECTRAL(TILEWORK_FORTRAN_SPECTRAL)
#endif

#ifndef _LAPACKE_H_
#define TILEWORK_LAPACKE(name, ARGUMENTS, T)                         \
    int32_t LAPACKE_##name(int layout, ARGUMENTS(char, int32_t, T)); \
    int32_t LAPACKE_##name##_work(int layout, ARGUMENTS(char, int32_t, T));
#define TILEWORK_LAPACKE_WORK(name, ARGUMENTS, T)                    \
    int32_t LAPACKE_##name(int layout, ARGUMENTS(char, int32_t, T)); \
    int32_t LAPACKE_##name##_work(int layout, ARGUMENTS(char, int32_t, T), T *work, int32_t lwork);
TILEWORK_DECLARE(TILEWORK_LAPACKE, TILEWORK_LAPACKE_WORK)
#define TILEWORK_LAPACKE_SPECTRAL(name, ARGUMENTS, WORKSPACE, T, R, COMPLEX, PLAIN)             \
    int32_t LAPACKE_##name(int layout, ARGUMENTS(char, int32_t, TILEWORK_WITH, T, R) PLAIN(R)); \
    int32_t LAPACKE_##name##_work(int layout, ARGUMENTS(char, int32_t, TILEWORK_WITH, T, R),    \
                                  WORKSPACE(int32_t, T, R, COMPLEX));
TILEWORK_DECLARE_SPECTRAL(TILEWORK_LAPACKE_SPECTRAL)
#endif

#ifdef __cplusplus
}
#endif

#endif
