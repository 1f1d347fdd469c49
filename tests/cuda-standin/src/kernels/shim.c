// Runs the back end's CUDA C on the processor, one thread after another.

#define KERNEL static inline void

// The stand-in's lock lets one kernel run at a time.
static struct { unsigned x; } gridDim, blockDim, blockIdx, threadIdx;

static int atomicMin(int *place, int value) {
    int old = *place;
    if (value < old) *place = value;
    return old;
}

#include "kernels.cu"

// `a` holds the arguments, eight bytes to a slot. The build fails if a kernel's parameters change.
#define TWIN(kernel, parameters, ...)                                                        \
    _Static_assert(_Generic(kernel, void (*) parameters: 1, default: 0), #kernel " changed"); \
    void twin_##kernel(unsigned blocks, unsigned threads, const u64 *order, const u64 *a) {  \
        gridDim.x = blocks, blockDim.x = threads;                                            \
        for (u64 i = 0; i < (u64)blocks * threads; i++) {                                    \
            blockIdx.x = order[i] / threads, threadIdx.x = order[i] % threads;               \
            kernel(__VA_ARGS__);                                                             \
        }                                                                                    \
    }

_Static_assert(sizeof(Column) == 453 * sizeof(u64), "Column changed");

TWIN(find_not_finite, (const word *, u64, u64, u64, u64, int *),
     (word *)a[0], a[1], a[2], a[3], a[4], (int *)a[5])
TWIN(adopt_pivots, (const int *, u64, u64, u64, u64 *),
     (int *)a[0], a[1], a[2], a[3], (u64 *)a[4])
TWIN(trace_swaps, (const u64 *, u64, u64, u64, u64 *),
     (u64 *)a[0], a[1], a[2], a[3], (u64 *)a[4])
TWIN(move_rows, (Column, const u64 *, u64, word *, u64),
     *(const Column *)a, (u64 *)a[453], a[454], (word *)a[455], a[456])
TWIN(unit_lower, (word *, u64, u64, u64, u64),
     (word *)a[0], a[1], a[2], a[3], a[4])
TWIN(list_tiles, (Column, u64, word **), *(const Column *)a, a[453], (word **)a[454])
TWIN(find_not_finite_minor, (const word *, u64, u64, u64, u64, u64, int *),
     (word *)a[0], a[1], a[2], a[3], a[4], a[5], (int *)a[6])
TWIN(fill_columns, (word *, u64, u64, const int *, u64),
     (word *)a[0], a[1], a[2], (int *)a[3], a[4])
TWIN(add_up, (const word *, u64, u64, u64, u64, word *, u64, u64),
     (word *)a[0], a[1], a[2], a[3], a[4], (word *)a[5], a[6], a[7])
TWIN(copy_matrix, (const word *, i64, i64, word *, i64, i64, u64, u64, u64, u64, u64),
     (word *)a[0], a[1], a[2], (word *)a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10])
TWIN(column_lengths, (const word *, i64, i64, u64, u64, u64, u64, u64, u64, double *),
     (word *)a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], (double *)a[9])
