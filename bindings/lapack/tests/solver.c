/* Calls LAPACK in each form, with integers of the type INT, and checks the answers.
 * It is a program, or a library for `host.c`. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define CHECK(condition) \
    if (!(condition)) return fprintf(stderr, "line %d: not %s\n", __LINE__, #condition), 1

void dgesv_(INT *, INT *, double *, INT *, INT *, double *, INT *, INT *);
void dpotrf_(char *, INT *, double *, INT *, INT *, size_t);
void dgetrf_(INT *, INT *, double *, INT *, INT *, INT *);
void dgeqrf_(INT *, INT *, double *, INT *, double *, double *, INT *, INT *);
void dormqr_(char *, char *, INT *, INT *, INT *, double *, INT *, double *, double *, INT *, double *, INT *, INT *,
             size_t, size_t);
INT LAPACKE_dgesv(int, INT, INT, double *, INT, INT *, double *, INT);
INT LAPACKE_dgetrf_work(int, INT, INT, double *, INT, INT *);
INT LAPACKE_dpotrf(int, char, INT, double *, INT);
INT LAPACKE_dgels_work(int, char, INT, INT, INT, double *, INT, double *, INT, double *, INT);

static INT three = 3, one = 1, room = 999, info, ipiv[3];
static double a[9], b[3], tau[3], work[999];

/* A symmetric matrix that is not positive definite, for which x = (1, 2, 3). */
static void reset(void) {
    memcpy(a, (double[]){1, 2, 4, 2, 1, 0, 4, 0, 1}, sizeof a);
    memcpy(b, (double[]){17, 4, 7}, sizeof b);
    info = ipiv[0] = ipiv[1] = ipiv[2] = -1;
}

static int is_solved(void) { return fabs(b[0] - 1) + fabs(b[1] - 2) + fabs(b[2] - 3) < 1e-13; }
static int has_pivots(void) { return ipiv[0] == 3 && ipiv[1] == 3 && ipiv[2] == 3; }

int solve(void) {
    reset(), dgesv_(&three, &one, a, &three, ipiv, b, &three, &info);
    CHECK(info == 0 && is_solved() && has_pivots());
    reset(), dpotrf_("L", &three, a, &three, &info, 1);
    CHECK(info == 2);
    reset(), dgeqrf_(&three, &three, a, &three, tau, work, &room, &info);
    CHECK(info == 0);
    info = -1, dormqr_("L", "T", &three, &one, &three, a, &three, tau, b, &three, work, &room, &info, 1, 1);
    CHECK(info == 0 && fabs(b[2] / a[8] - 3) < 1e-13);
#ifndef NO_LAPACKE
    for (int layout = 101; layout <= 102; layout++) {
        INT ldb = layout == 101 ? 1 : 3;
        CHECK((reset(), LAPACKE_dgesv(layout, 3, 1, a, 3, ipiv, b, ldb) == 0) && is_solved() && has_pivots());
        CHECK((reset(), LAPACKE_dgetrf_work(layout, 3, 3, a, 3, ipiv) == 0) && has_pivots());
        CHECK((reset(), LAPACKE_dpotrf(layout, 'U', 3, a, 3) == 2));
        CHECK((reset(), LAPACKE_dgels_work(layout, 'N', 3, 3, 1, a, 3, b, ldb, work, room) == 0) && is_solved());
    }
    /* A bad argument's `info` is negative in all its bytes. */
    CHECK((reset(), a[0] = NAN, LAPACKE_dpotrf(102, 'L', 3, a, 3) == -4));
#endif
    return 0;
}

/* It ends with a jump, so LAPACK returns straight to the host. */
void start(void) { reset(), dgetrf_(&three, &three, a, &three, ipiv, &info); }

int finish(void) {
    CHECK(info == 0 && has_pivots());
    return 0;
}

int main(void) { return solve(); }
