/* What LAPACK's own tests leave out, judged against the reference LAPACK and LAPACKE in one process:
 * bad arguments, workspace queries, NaN and infinity, the row-major forms, and what failure leaves. */
#define _GNU_SOURCE
#include <complex.h>
#include <math.h>
#include <setjmp.h>

#include "reference.h"

#define CHECK(condition) \
    if (!(condition)) (printf("line %d, %s: not %s\n", __LINE__, about, #condition), exit(1))

enum { MOST = 40, LD = MOST + 3, LEN = LD * LD };
static char about[200], complaint[64];
static jmp_buf *escape;
static int complaints_by_suffix;

void xerbla_(const char *name, const integer *position, size_t len) {
    snprintf(complaint, sizeof complaint, "%.*s %lld", (int)len, name, (long long)*position);
    if (escape) longjmp(*escape, 1);
}

void LAPACKE_xerbla(const char *name, integer info) {
    snprintf(complaint, sizeof complaint, "%s %lld", name, (long long)info);
}

#ifdef SUFFIXED
void xerbla_64_(const char *name, const integer *position, size_t len) {
    complaints_by_suffix++, xerbla_(name, position, len);
}

void OUR_LAPACKE_XERBLA(const char *name, integer info) { complaints_by_suffix++, LAPACKE_xerbla(name, info); }
#endif

static int pick(int low, int high) { return low + (int)(drand48() * (high - low + 1)); }

/* Everything that a call reads and writes. */
typedef struct {
    double complex a[LEN], b[LEN], tau[LD], work[LEN * 4];
    integer ipiv[LD], info;
    char complaint[64];
} State;

typedef struct {
    integer layout, m, n, k, nrhs, lda, ldb, lwork;
    char uplo, trans, side;
} Arguments;

#define ROUTINES(PLAIN, WORK)                                                                 \
    PLAIN(zpotrf, V(uplo), V(n), s->a, V(lda))                                                \
    PLAIN(zpotrs, V(uplo), V(n), V(nrhs), s->a, V(lda), s->b, V(ldb))                         \
    PLAIN(zposv, V(uplo), V(n), V(nrhs), s->a, V(lda), s->b, V(ldb))                          \
    PLAIN(zpotri, V(uplo), V(n), s->a, V(lda))                                                \
    PLAIN(zgetrf, V(m), V(n), s->a, V(lda), s->ipiv)                                          \
    PLAIN(zgetrs, V(trans), V(n), V(nrhs), s->a, V(lda), s->ipiv, s->b, V(ldb))               \
    PLAIN(zgesv, V(n), V(nrhs), s->a, V(lda), s->ipiv, s->b, V(ldb))                          \
    WORK(zgetri, V(n), s->a, V(lda), s->ipiv)                                                 \
    WORK(zgeqrf, V(m), V(n), s->a, V(lda), s->tau)                                            \
    WORK(zungqr, V(m), V(n), V(k), s->a, V(lda), s->tau)                                      \
    WORK(zunmqr, V(side), V(trans), V(m), V(n), V(k), s->a, V(lda), s->tau, s->b, V(ldb))     \
    WORK(zhetrf, V(uplo), V(n), s->a, V(lda), s->ipiv)                                        \
    PLAIN(zhetrs, V(uplo), V(n), V(nrhs), s->a, V(lda), s->ipiv, s->b, V(ldb))                \
    WORK(zsysv, V(uplo), V(n), V(nrhs), s->a, V(lda), s->ipiv, s->b, V(ldb))                  \
    WORK(zgels, V(trans), V(m), V(n), V(nrhs), s->a, V(lda), s->b, V(ldb))

enum { POTRF, POTRS, POSV, POTRI, GETRF, GETRS, GESV, GETRI, GEQRF, UNGQR, UNMQR, HETRF, HETRS, SYSV, GELS, COUNT };
enum { FORTRAN, PLAIN_FORM, WORK_FORM };
#define OF(name) (is_ours ? name : THEIRS(name))

static void call(int is_ours, int routine, int form, Arguments x, State *s) {
    int place = 0;
    complaint[0] = complaints_by_suffix = 0;
    s->info = -99;
#define V(name) &x.name
#define PLAIN(name, ...) if (place++ == routine && form == FORTRAN) OF(name##_)(__VA_ARGS__, &s->info);
#define WORK(name, ...) PLAIN(name, __VA_ARGS__, s->work, &x.lwork)
    ROUTINES(PLAIN, WORK)
#undef V
#undef PLAIN
#undef WORK
#define V(name) x.name
#define FORM(which, name, ...) if (place == routine && form == which) s->info = OF(name)(x.layout, __VA_ARGS__);
#define PLAIN(name, ...) \
    FORM(PLAIN_FORM, LAPACKE_##name, __VA_ARGS__) FORM(WORK_FORM, LAPACKE_##name##_work, __VA_ARGS__) place++;
#define WORK(name, ...)                           \
    FORM(PLAIN_FORM, LAPACKE_##name, __VA_ARGS__) \
    FORM(WORK_FORM, LAPACKE_##name##_work, __VA_ARGS__, s->work, x.lwork) place++;
    place = 0;
    ROUTINES(PLAIN, WORK)
    strcpy(s->complaint, complaint);
    CHECK(complaints_by_suffix == (complaint[0] && is_ours && sizeof(integer) == 8));
}

static int is_near(const double complex *ours, const double complex *theirs, int len) {
    for (int i = 0; i < len; i++)
        if (memcmp(&ours[i], &theirs[i], sizeof *ours) && !(cabs(ours[i] - theirs[i]) <= 1e-9 * (1 + cabs(theirs[i]))))
            return 0;
    return 1;
}

/* Good arguments for a routine, and data that is well conditioned. */
static Arguments prepare(int routine, int form, State *s) {
    Arguments x = {form == FORTRAN ? LAPACK_COL_MAJOR : pick(101, 102), pick(0, MOST), pick(0, MOST), 0, pick(0, 11),
                   pick(MOST, LD), pick(MOST, LD), LEN * 4, "LUlu"[pick(0, 3)], "NCnT"[pick(0, 2 + (routine == GETRS))],
                   "LR"[pick(0, 1)]};
    if (!pick(0, 5)) x.m %= 3, x.n %= 3;
    /* At order 0, LAPACK 3.11 asks for a workspace that it then refuses. */
    if ((routine == GETRI || (routine >= HETRF && routine <= SYSV)) && x.n == 0) x.n = 1;
    if (routine == UNGQR) x.n = pick(0, x.m);
    x.k = pick(0, routine == UNMQR && x.side == 'L' ? x.m : x.n);
    memset(s, 0, sizeof *s);
    for (int i = 0; i < LEN; i++) {
        s->a[i] = CMPLX(drand48() - 0.5, drand48() - 0.5) / 4;
        s->b[i] = CMPLX(drand48(), drand48());
    }
    for (int i = 0; i < MOST; i++) {
        if (routine != GETRF && routine != HETRF && routine != SYSV) s->a[i + i * x.lda] = 4 + drand48();
        s->tau[i] = pick(0, 7) ? CMPLX(drand48(), drand48() / 4) : 0;
        s->ipiv[i] = i < x.n ? pick(1, x.n) : 0;
    }
    if (routine == HETRS) {
        for (int i = 0; i < MOST; i++) s->a[i + i * x.lda] = drand48() / 8;
        CHECK(!THEIRS(LAPACKE_zhetrf)(x.layout, x.uplo, x.n, s->a, x.lda, s->ipiv));
    }
    return x;
}

static State given, ours, theirs;

static void both(int routine, int form, Arguments x) {
    snprintf(about, sizeof about, "routine %d, form %d, layout %d, %c%c%c, m %d, n %d, k %d, nrhs %d, ld %d %d, lwork %d",
             routine, form, (int)x.layout, x.uplo, x.trans, x.side, (int)x.m, (int)x.n, (int)x.k, (int)x.nrhs, (int)x.lda,
             (int)x.ldb, (int)x.lwork);
    ours = theirs = given;
    call(1, routine, form, x, &ours);
    call(0, routine, form, x, &theirs);
    snprintf(strchr(about, 0), 40, ", info %d and %d", (int)ours.info, (int)theirs.info);
    CHECK(ours.info == theirs.info);
    CHECK(!strcmp(ours.complaint, theirs.complaint));
}

static void same_results(void) {
    CHECK(is_near(ours.a, theirs.a, LEN) && is_near(ours.b, theirs.b, LEN) && is_near(ours.tau, theirs.tau, LD));
    CHECK(!memcmp(ours.ipiv, theirs.ipiv, sizeof ours.ipiv));
}

static void good_calls_and_queries(int routine, int form) {
    Arguments x = prepare(routine, form, &given);
    both(routine, form, x);
    CHECK(ours.info == 0);
    same_results();
    x.lwork = -1;
    both(routine, form, x);
    same_results();
    CHECK(ours.work[0] == theirs.work[0]);
}

static void one_argument_that_may_be_bad(int routine, int form) {
    Arguments x = prepare(routine, form, &given);
    integer *numbers[] = {&x.m, &x.n, &x.k, &x.nrhs, &x.layout}, which = pick(0, 10);
    char *letters[] = {&x.uplo, &x.trans, &x.side};
    if (which < 5) *numbers[which] = -1;
    else if (which < 8) *letters[which - 5] = 'X';
    else if (which < 10) *(which == 8 ? &x.lda : &x.ldb) = pick(-1, 0) + pick(0, 1) * pick(1, MOST);
    else x.lwork = pick(-2, 2 * MOST);
    if (form == PLAIN_FORM && which >= 8 && which < 10) return; /* LAPACKE's search for NaN trusts them. */
    both(routine, form, x);
    if (ours.info < 0) same_results();
}

/* NaN, infinity or a column of zeros. */
static void one_odd_entry(int routine, int form) {
    Arguments x = prepare(routine, form, &given);
    if (x.m < 1 || x.n < 1) return;
    int j = pick(0, (x.m < x.n ? x.m : x.n) - 1), i = pick(0, 1) ? j : pick(0, j), kind = pick(0, 2);
    for (int p = 0; p < MOST && kind == 2; p++) given.a[p + j * x.lda] = given.a[j + p * x.lda] = 0;
    if (kind < 2) given.a[i + j * x.lda] = given.a[j + i * x.lda] = kind ? INFINITY : NAN;
    if (routine == GELS && kind == 1) {
        /* Scaling leaves zeros and NaN, and `info` depends on how far the NaN spreads. */
        ours = given;
        call(1, routine, form, x, &ours);
        CHECK(ours.info > 0 || x.nrhs == 0 || isnan(creal(ours.b[0])));
        return;
    }
    if ((routine == HETRF || routine == SYSV) && kind < 2 && (kind == 1 || form != PLAIN_FORM)) {
        /* Which pivot is the first to be NaN depends on the BLAS, and so does whether infinity makes one. */
        ours = given;
        call(1, routine, form, x, &ours);
        int shows = 0;
        for (int p = 0; p < LEN; p++) shows += !isfinite(cabs(ours.a[p]));
        CHECK(ours.info > 0 || (kind == 1 && ours.info == 0 && shows > (i != j)));
        return;
    }
    both(routine, form, x);
    if (ours.info < 0 || (kind == 2 && (routine == GETRF || routine == GESV || routine == HETRF))) same_results();
    if (routine == POTRF && ours.info == 0) same_results();
    for (int p = 0; routine == POTRF && p < ours.info - 1; p++)
        for (int q = 0; q < ours.info - 1; q++) CHECK(is_near(&ours.a[p + q * x.lda], &theirs.a[p + q * x.lda], 1));
    for (int p = 0; routine == GETRF && ours.info >= 0 && p < x.m && p < x.n; p++)
        CHECK(p < ours.ipiv[p] && ours.ipiv[p] <= x.m);
    if (kind == 0 && ours.info == 0 && (routine == GETRF || routine == GEQRF))
        CHECK(isnan(creal(ours.a[j + j * x.lda])));
}

static void what_lapack_leaves_undefined(void) {
    double a[4] = {1, 0, 0, 1}, b[2] = {1, 2};
    integer ipiv[2] = {1, 3}, info, two = 2, one = 1;
    strcpy(about, "a pivot outside the matrix, and a null array");
    dgetrs_("N", &two, &one, a, &two, ipiv, b, &two, &info);
    CHECK(info == -6 && !strcmp(complaint, "DGETRS 6"));
    dsytrs_("L", &two, &one, a, &two, ipiv, b, &two, &info);
    CHECK(info == -6 && !strcmp(complaint, "DSYTRS 6"));
    CHECK(LAPACKE_dsytrs(LAPACK_COL_MAJOR, 'L', 2, 1, a, 2, (integer[]){1, 1}, b, 2) == -7);
    CHECK(LAPACKE_dpotrf(LAPACK_COL_MAJOR, 'L', 2, NULL, 2) == -4);
    CHECK(LAPACKE_dpotrf(LAPACK_COL_MAJOR, 'L', 0, NULL, 1) == 0);
    CHECK(LAPACKE_dgetri(LAPACK_COL_MAJOR, 0, NULL, 1, NULL) == 0);

    strcpy(about, "a workspace that single precision cannot count");
    float length;
    CHECK(!LAPACKE_sgetri_work(LAPACK_COL_MAJOR, (1 << 30) + 1, NULL, (1 << 30) + 1, NULL, &length, -1));
    CHECK((double)length >= (1 << 30) + 1);

    strcpy(about, "a handler that jumps");
    jmp_buf back;
    escape = &back;
    if (!setjmp(back)) {
        dpotrf_("X", &two, a, &two, &info);
        CHECK(!"returned");
    }
    escape = NULL;
    CHECK(LAPACKE_dpotrf(LAPACK_ROW_MAJOR, 'U', 2, a, 2) == 0);
}

/* The upper half of a 64-bit integer counts. */
static void numbers_beyond_32_bits(void) {
#ifdef SUFFIXED
    const integer big = (integer)1 << 32;
    double a[4] = {1, 0, 0, 1}, b[2] = {1, 2}, length;
    integer integers;
    strcpy(about, "numbers beyond 32 bits");
    CHECK(LAPACKE_dpotrf(LAPACK_COL_MAJOR, 'L', 2 - big, a, 2) == -3);
    CHECK(LAPACKE_dpotrf(LAPACK_COL_MAJOR, 'L', 1, a, big) == 0);
    CHECK(LAPACKE_dgetrs(LAPACK_COL_MAJOR, 'N', 2, 1, a, 2, (integer[]){1 + big, 2}, b, 2) == -7);
    CHECK(LAPACKE_dsytrs(LAPACK_COL_MAJOR, 'L', 2, 1, a, 2, (integer[]){1 + big, 2}, b, 2) == -7);
    CHECK(!LAPACKE_dsyevd_work(LAPACK_COL_MAJOR, 'V', 'L', big / 4, 0, big, 0, &length, -1, &integers, -1));
    CHECK(length >= 0x1p61 && integers == 3 + 5 * (big / 4));
    CHECK(LAPACKE_dsyevd_work(LAPACK_COL_MAJOR, 'V', 'L', big, 0, big, 0, &length, -1, &integers, -1) == -9);
    CHECK(LAPACKE_dgesdd_work(LAPACK_COL_MAJOR, 'S', big, big, 0, big, 0, 0, big, 0, big, &length, -1, 0) == -13);
    CHECK(LAPACKE_dgetri_work(LAPACK_COL_MAJOR, INT64_MAX, 0, INT64_MAX, 0, &length, -1) == -2);
#endif
}

static void known_answers(void) {
    strcpy(about, "known answers");
    double a[81] = {2, 1, 4, 5, 2, 2, 4, 5, 4};
    integer ipiv[9], info, n = 3;
    dgetrf_(&n, &n, a, &n, ipiv, &info);
    CHECK(info == 0 && ipiv[0] == 3 && ipiv[1] == 3 && ipiv[2] == 3 && a[8] == 3.25);

    n = 5;
    for (int k = 0; k < n * n; k++) a[k] = 1 + fmin(k % n, k / n);
    a[3 + 3 * n] = NAN;
    dpotrf_("L", &n, a, &n, &info);
    CHECK(info == 4);

    n = 9;
    for (int k = 0; k < n * n; k++) a[k] = NAN;
    dgetrf_(&n, &n, a, &n, ipiv, &info);
    for (int i = 0; i < n; i++) CHECK(i < ipiv[i] && ipiv[i] <= n);
}

int main(int argc, char **argv) {
    /* Ours is linked statically and not exported, so the reference calls only itself. */
    reference = dlopen(REFERENCE, RTLD_NOW);
    CHECK(reference && argc == 2 && THEIRS(zpotrf_) && THEIRS(zpotrf_) != zpotrf_);
    srand48(7);
    for (int round = 0; round < atoi(argv[1]); round++) {
        good_calls_and_queries(round % COUNT, pick(0, 2));
        one_argument_that_may_be_bad(round % COUNT, pick(0, 2));
        one_odd_entry(round % COUNT, pick(0, 2));
    }
    what_lapack_leaves_undefined();
    numbers_beyond_32_bits();
    known_answers();
    printf("%s rounds agree with the reference\n", argv[1]);
}
