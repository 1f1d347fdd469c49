/* A call that fails for a reason that LAPACK does not have leaves nothing that looks like an answer. */
#include <complex.h>
#include <malloc.h>
#include <math.h>
#include <stdio.h>
#include <sys/resource.h>
#include <tilework_lapack.h>
#include <unistd.h>

#define CHECK(condition) \
    if (!(condition)) return printf("line %d: not %s\n", __LINE__, #condition), 1

enum { N = 1000, LD = N + 1 };
static double complex a[LD * N], b[N], tau[N];
static int ipiv[N];

static void reset(void) {
    for (int k = 0; k < LD * N; k++) a[k] = k % LD == k / LD ? N : 0.5;
    for (int i = 0; i < N; i++) b[i] = tau[i] = 1, ipiv[i] = 0;
}

static int count_nan(const double complex *x, int len) {
    int count = 0;
    for (int k = 0; k < len; k++) count += isnan(creal(x[k])) && isnan(cimag(x[k]));
    return count;
}

int main(void) {
    /* One call reads the tuning. After it the process has room only for small allocations. */
    struct rlimit limit;
    long pages;
    mallopt(M_MMAP_THRESHOLD, 1 << 16); /* So the heap keeps no large block that is freed. */
    reset();
    CHECK(LAPACKE_zpotrf(LAPACK_COL_MAJOR, 'L', 2, a, LD) == 0);
    CHECK(fscanf(fopen("/proc/self/statm", "r"), "%ld", &pages) == 1 && !getrlimit(RLIMIT_AS, &limit));
    limit.rlim_cur = pages * sysconf(_SC_PAGESIZE) + (1 << 20);
    CHECK(!setrlimit(RLIMIT_AS, &limit));

    reset();
    CHECK(LAPACKE_zpotri(LAPACK_COL_MAJOR, 'U', N, a, LD) == TILEWORK_OUT_OF_MEMORY);
    CHECK(count_nan(a, LD * N) == N * (N + 1) / 2 && a[1] == 0.5);
    reset();
    CHECK(LAPACKE_zgesv(LAPACK_COL_MAJOR, N, 1, a, LD, ipiv, b, N) == TILEWORK_OUT_OF_MEMORY);
    CHECK(count_nan(a, LD * N) == N * N && count_nan(b, N) == N && ipiv[0] == 1 && ipiv[N - 1] == N);
    reset();
    CHECK(LAPACKE_zpotrs(LAPACK_COL_MAJOR, 'L', N / 2, N / 2, a, LD, a + N / 2 * LD, LD) == TILEWORK_OUT_OF_MEMORY);
    CHECK(count_nan(a, LD * N / 2) == 0 && count_nan(a, LD * N) == N * N / 4);
    reset();
    CHECK(LAPACKE_zgeqrf(LAPACK_COL_MAJOR, N, N, a, LD, tau) == TILEWORK_OUT_OF_MEMORY);
    CHECK(count_nan(a, LD * N) == N * N && count_nan(tau, N) == N);
}
