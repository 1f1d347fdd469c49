/* What LAPACK's own tests leave out of the routines for eigenvalues, singular values and rank: LAPACKE's
 * forms in both layouts, against the reference in one process; workspace sizes; NaN and infinity. */
#define _GNU_SOURCE
#include <complex.h>
#include <math.h>

#include "reference.h"

#define CHECK(condition) \
    if (!(condition)) (printf("line %d, %s: not %s\n", __LINE__, about, #condition), exit(1))
/* Calls ours on the first state and the reference on the second, and checks that `info` is the same. */
#define BOTH(name, ...)                                                             \
    for (State *s = states; s < states + 2; s++) {                                  \
        *s = given;                                                                 \
        s->info = (s == states ? name : THEIRS(name))(layout, __VA_ARGS__);         \
    }                                                                               \
    snprintf(about, sizeof about, #name ", layout %d, m %d, n %d", layout, m, n); \
    CHECK(states[0].info == states[1].info)
#define SAME(field) \
    CHECK(is_near((double *)&states[0].field, (double *)&states[1].field, sizeof given.field / (sizeof(double)), 0))
/* For vectors, each of which may be turned by any phase. */
#define SAME_SIZES(field) \
    CHECK(is_near((double *)states[0].field, (double *)states[1].field, 2 * LEN, 1))
#define EQUAL(field) CHECK(!memcmp(&states[0].field, &states[1].field, sizeof given.field))

enum { MOST = 30, LD = MOST + 2, LEN = LD * LD };
static char about[200];

typedef struct {
    double complex a[LEN], b[LEN], u[LEN], vt[LEN], tau[LD];
    double values[LD], unused[LD];
    integer pivots[2 * LD], count, info;
} State;

static State given, states[2];

void xerbla_(const char *name, const integer *position, size_t len) {
    snprintf(about, sizeof about, "%.*s %d", (int)len, name, (int)*position);
}

static int pick(int low, int high) { return low + (int)(drand48() * (high - low + 1)); }

static int is_near(const double *ours, const double *theirs, int len, int by_sizes) {
    for (int i = 0; i < len; i += 1 + by_sizes) {
        double x = by_sizes ? hypot(ours[i], ours[i + 1]) : ours[i];
        double y = by_sizes ? hypot(theirs[i], theirs[i + 1]) : theirs[i];
        if (!(fabs(x - y) <= 1e-8 * (1 + fabs(y)))) return 0;
    }
    return 1;
}

/* A has this rank, whichever its layout, and B is positive definite from either triangle. */
static void prepare(int rank) {
    memset(&given, 0, sizeof given);
    for (int k = 0; k < rank; k++) {
        double complex x[2 * LD];
        for (int i = 0; i < 2 * LD; i++) x[i] = CMPLX(drand48() - 0.5, drand48() - 0.5);
        for (int i = 0; i < LEN; i++) given.a[i] += x[i % LD] * x[LD + i / LD];
    }
    for (int i = 0; i < LEN; i++) given.b[i] = i % (LD + 1) ? CMPLX(drand48(), drand48()) / 8 : 9 + drand48();
}

static void eigenvalues(int layout, int m, int n) {
    char uplo = "LU"[pick(0, 1)];
    int itype = pick(1, 3), first = pick(1, n), last = pick(first, n);
    prepare(LD);
    BOTH(LAPACKE_zheev, 'N', uplo, n, s->a, LD, s->values);
    SAME(values);
    BOTH(LAPACKE_zheevd, 'V', uplo, n, s->a, LD, s->values);
    SAME(values);
    SAME_SIZES(a);
    BOTH(LAPACKE_zhegvd, itype, 'V', uplo, n, s->a, LD, s->b, LD, s->values);
    SAME(values);
    SAME(b);
    SAME_SIZES(a);
    for (const char *range = "AVI"; *range; range++) {
        BOTH(LAPACKE_zheevr, 'V', *range, uplo, n, s->a, LD, -0.5, 2.5, first, last, 0.0, &s->count, s->values, s->u, LD, s->pivots);
        EQUAL(count);
        /* The reference leaves any values past those that it has found. */
        for (int i = 0; i < LEN; i++) {
            if ((layout == LAPACK_COL_MAJOR ? i / LD : i % LD) < states[0].count) continue;
            states[0].u[i] = states[1].u[i] = 0;
        }
        CHECK(is_near(states[0].values, states[1].values, states[0].count, 0));
        SAME_SIZES(u);
    }
    given.b[(n / 2) * (LD + 1)] = -1;
    BOTH(LAPACKE_zhegvd, itype, 'N', uplo, n, s->a, LD, s->b, LD, s->values);
    CHECK(states[0].info == n + n / 2 + 1);
}

static void singular_values(int layout, int m, int n) {
    const char *jobs = (const char *[]){"NN", "SS", "SN", "NS", "OS", "SO"}[pick(0, 5)];
    prepare(LD);
    BOTH(LAPACKE_zgesvd, jobs[0], jobs[1], m, n, s->a, LD, s->values, s->u, LD, s->vt, LD, s->unused);
    SAME(values);
    SAME_SIZES(u);
    SAME_SIZES(vt);
    BOTH(LAPACKE_zgesdd, 'S', m, n, s->a, LD, s->values, s->u, LD, s->vt, LD);
    SAME(values);
    SAME_SIZES(u);
    SAME_SIZES(vt);
}

static void ranks(int layout, int m, int n) {
    int fixed = pick(0, n - 1);
    prepare(LD);
    given.pivots[fixed] = pick(0, 1);
    BOTH(LAPACKE_zgeqp3, m, n, s->a, LD, s->pivots, s->tau);
    EQUAL(pivots);
    SAME(a);
    SAME(tau);
    char uplo = "LU"[pick(0, 1)];
    BOTH(LAPACKE_zpstrf, uplo, n, s->b, LD, s->pivots, &s->count, -1.0);
    EQUAL(pivots);
    EQUAL(count);
    SAME(b);

    /* The larger cut-off drops singular values that are not rounding errors. */
    for (double rcond = 1e-9; rcond < 1; rcond *= 3e8) {
        prepare(pick(0, MOST));
        BOTH(LAPACKE_zgelsd, m, n, 3, s->a, LD, s->b, LD, s->values, rcond, &s->count);
        for (int i = 0; i < LEN; i++)
            if ((layout == LAPACK_COL_MAJOR ? i % LD : i / LD) >= n) states[0].b[i] = states[1].b[i] = 0;
        EQUAL(count);
        SAME(values);
        SAME(b);
        BOTH(LAPACKE_zgelsy, m, n, 3, s->a, LD, s->b, LD, s->pivots, rcond, &s->count);
        for (int i = 0; i < LEN; i++)
            if ((layout == LAPACK_COL_MAJOR ? i % LD : i / LD) >= n) states[0].b[i] = states[1].b[i] = 0;
        EQUAL(count);
        SAME(b);
    }
}

/* None shrinks as n grows, a float is rounded up, and a size that an integer cannot hold is an error. */
static void large_workspaces(void) {
    const integer query = -1, orders[] = {2895, 18919, 26753, 26754, 32766, 32767};
    double last[4] = {0}, largest = sizeof(integer) == 8 ? 0x1p63 : INT32_MAX;
    for (int k = 0; k < 6; k++) {
        integer n = orders[k], integers, info[4];
        double sizes[4], least[2] = {1 + 6.0 * n + 2.0 * n * n, 7.0 * n + 3.0 * n * n};
        float single;
        dsyevd_("V", "L", &n, 0, &n, 0, &sizes[0], &query, &integers, &query, &info[0]);
        dgesdd_("S", &n, &n, 0, &n, 0, 0, &n, 0, &n, &sizes[1], &query, 0, &info[1]);
        ssyevd_("V", "L", &n, 0, &n, 0, &single, &query, &integers, &query, &info[2]);
        sizes[2] = single;
        sgesdd_("S", &n, &n, 0, &n, 0, 0, &n, 0, &n, &single, &query, 0, &info[3]);
        sizes[3] = single;
        for (int i = 0; i < 4; i++) {
            snprintf(about, sizeof about, "query %d of order %d", i, (int)n);
            CHECK(info[i] == (least[i % 2] <= largest ? 0 : i % 2 ? -12 : -8));
            if (info[i] == 0) CHECK(sizes[i] >= least[i % 2] && sizes[i] >= last[i] && sizes[i] <= largest);
            last[i] = sizes[i];
        }
    }
}

static void what_is_not_finite(void) {
    const integer n = 2, len = 200;
    strcpy(about, "NaN and infinity");
    for (int k = 0; k < 2; k++) {
        double bad[4] = {k ? NAN : INFINITY, 3, 3, 1}, a[4], w[2], u[4], vt[4], tau[2], work[200];
        integer integers[200], pivots[2] = {0}, info;
        dsyevd_("V", "L", &n, memcpy(a, bad, sizeof a), &n, w, work, &len, integers, &len, &info);
        CHECK(info > 0 && isnan(w[0]) && isnan(w[1]));
        dgesdd_("S", &n, &n, memcpy(a, bad, sizeof a), &n, w, u, &n, vt, &n, work, &len, integers, &info);
        CHECK(info == -4 && isnan(w[1]));
        dgesvd_("S", "S", &n, &n, memcpy(a, bad, sizeof a), &n, w, u, &n, vt, &n, work, &len, &info);
        CHECK(info > 0 && isnan(w[1]) && isnan(u[3]));
        dgeqp3_(&n, &n, memcpy(a, bad, sizeof a), &n, pivots, tau, work, &len, &info);
        CHECK(info == 0 && isnan(a[3]) && pivots[0] == 1 && pivots[1] == 2);
    }
}

/* What is left beyond the rank is the Schur complement, so a caller sees if the matrix is indefinite. */
static void remainders(void) {
    double semidefinite[16] = {2, 3, 1, 4, 0, 9, 3, 6, 0, 0, 1, 2, 0, 0, 0, 8}, indefinite[9] = {4, 0, 0, 0, 0, 1};
    const double factor[16] = {3, 2, 1, 1, 0, 2, 0, 1};
    integer pivots[4], rank;
    strcpy(about, "pstrf");
    CHECK(LAPACKE_dpstrf(LAPACK_COL_MAJOR, 'L', 4, semidefinite, 4, pivots, &rank, -1) == 1 && rank == 2);
    CHECK(pivots[0] == 2 && pivots[1] == 4 && pivots[2] == 3 && is_near(semidefinite, factor, 16, 0));
    CHECK(LAPACKE_dpstrf(LAPACK_COL_MAJOR, 'L', 3, indefinite, 3, pivots, &rank, -1) == 1 && indefinite[5] == 1);
}

int main(int argc, char **argv) {
    /* Ours is linked statically and not exported, so the reference calls only itself. */
    reference = dlopen(REFERENCE, RTLD_NOW);
    CHECK(reference && argc == 2 && THEIRS(zheevd_) && THEIRS(zheevd_) != zheevd_);
    srand48(7);
    for (int round = 0; round < atoi(argv[1]); round++) {
        int layout = pick(101, 102), m = pick(1, MOST), n = pick(1, MOST);
        eigenvalues(layout, m, n);
        singular_values(layout, m, n);
        ranks(layout, m, n);
    }
    large_workspaces();
    what_is_not_finite();
    remainders();
    printf("%s rounds of spectra agree with the reference\n", argv[1]);
}
