/* A C program on the LAPACK drop-in: it interpolates scattered heights with radial basis functions.
 *
 *     bindings/lapack/install ~/.local
 *     export PKG_CONFIG_PATH=~/.local/lib/pkgconfig LD_LIBRARY_PATH=~/.local/lib
 *     cc examples/drop_in.c $(pkg-config --cflags --libs tilework-lapack) -lm -o drop_in && ./drop_in
 *
 * Nothing in it is particular to tilework: with lapacke.h and -llapacke it runs on any LAPACK. */

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <tilework_lapack.h>

enum { POINTS = 1500, PROBES = 200 };

typedef struct {
    double x, y;
} Point;

/* Points that cover the unit square evenly. */
static Point point(int i) { return (Point){fmod(0.5 + i * 0.7548776662, 1), fmod(0.5 + i * 0.5698402910, 1)}; }

static double height(Point p) { return sin(5 * p.x) * cos(3 * p.y); }

/* Matern's function, whose matrices are positive definite. */
static double basis(Point p, Point q) {
    double r = 8 * hypot(p.x - q.x, p.y - q.y);
    return (1 + r) * exp(-r);
}

int main(void) {
    double *a = malloc(sizeof *a * POINTS * POINTS), weights[POINTS];
    if (!a) return 1;
    for (int j = 0; j < POINTS; j++) {
        weights[j] = height(point(j));
        for (int i = j; i < POINTS; i++) a[i + j * POINTS] = basis(point(i), point(j));
    }

    int info = LAPACKE_dposv(LAPACK_COL_MAJOR, 'L', POINTS, 1, a, POINTS, weights, POINTS);
    free(a);
    if (info != 0) {
        fprintf(stderr, "dposv: info = %d\n", info);
        return 1;
    }

    double squares = 0;
    for (int i = POINTS; i < POINTS + PROBES; i++) {
        double error = height(point(i));
        for (int j = 0; j < POINTS; j++) error -= weights[j] * basis(point(i), point(j));
        squares += error * error;
    }
    double error = sqrt(squares / PROBES);
    printf("%d points; the root mean square error at %d others is %.1e\n", POINTS, PROBES, error);
    return !(error < 1e-3);
}
