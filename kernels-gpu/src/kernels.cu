// What cuBLAS and cuSOLVER lack. One of each kernel serves every precision:
// an entry is `words` 32-bit words, of which a real number takes `real_words`.
//
// No thread waits for another, and the file is also valid C, so tests can run it on a processor.

#ifndef KERNEL
#define KERNEL extern "C" __global__ void
#endif

typedef unsigned int word;
typedef unsigned long long u64;
typedef long long i64;

#define FOR_EACH(index, count)                                                 \
    for (u64 index = blockIdx.x * (u64)blockDim.x + threadIdx.x; index < (count); \
         index += gridDim.x * (u64)blockDim.x)

// Tiles one below the other, of which only the last may be shorter. Their columns are `stride`
// entries apart, or end to end if that is 0.
typedef struct {
    u64 rows, tile_rows, stride, columns, words;
    word *tiles[448];
} Column;

// Lowers `first` to each column that holds NaN or infinity. Column j is `length` real numbers, and
// starts at real number j * stride.
KERNEL find_not_finite(const word *a, u64 stride, u64 length, u64 columns, u64 real_words,
                       int *first) {
    word exponent = real_words == 1 ? 0x7f800000u : 0x7ff00000u;
    FOR_EACH(k, length * columns) {
        u64 j = k / length;
        word top = a[(j * stride + k % length + 1) * real_words - 1];
        if ((top & exponent) == exponent) atomicMin(first, (int)j);
    }
}

// Lowers `first` to the last row of each leading minor of a triangle that holds NaN or infinity.
KERNEL find_not_finite_minor(const word *a, u64 stride, u64 order, u64 words, u64 real_words,
                             u64 is_upper, int *first) {
    word exponent = real_words == 1 ? 0x7f800000u : 0x7ff00000u;
    FOR_EACH(k, order * order) {
        u64 i = k % order, j = k / order;
        if (is_upper ? i > j : i < j) continue;
        for (u64 w = real_words; w <= words; w += real_words) {
            word top = a[(j * stride + i) * words + w - 1];
            if ((top & exponent) == exponent) atomicMin(first, (int)(i > j ? i : j));
        }
    }
}

// Sets every word of the columns from `first` on to `pattern`. A column is `length` words.
KERNEL fill_columns(word *a, u64 length, u64 columns, const int *first, u64 pattern) {
    u64 kept = (u64)*first < columns ? (u64)*first : columns;
    FOR_EACH(k, length * (columns - kept)) a[length * kept + k] = (word)pattern;
}

// Turns the pivots of a panel, counted from 1, into rows of the matrix, counted from 0. NaN can
// lead to a pivot outside the panel, which becomes no swap.
KERNEL adopt_pivots(const int *pivots, u64 count, u64 rows, u64 start, u64 *swaps) {
    FOR_EACH(i, count) {
        u64 row = (u64)pivots[i] - 1;
        swaps[i] = start + (i <= row && row < rows ? row : i);
    }
}

// Swap i exchanges rows first + i and swaps[i] - start. Lists the 2 * count rows that they touch
// in `moves`, and after those the places where each ends up. A row may be listed twice.
KERNEL trace_swaps(const u64 *swaps, u64 count, u64 first, u64 start, u64 *moves) {
    FOR_EACH(k, 2 * count) {
        u64 row = k < count ? first + k : swaps[k - count] - start;
        moves[k] = row;
        for (u64 i = 0; i < count; i++) {
            u64 other = swaps[i] - start;
            row = row == first + i ? other : row == other ? first + i : row;
        }
        moves[2 * count + k] = row;
    }
}

// Copies the listed rows of a column of tiles to a buffer of `count` rows, or back.
KERNEL move_rows(Column column, const u64 *rows, u64 count, word *buffer, u64 to_buffer) {
    FOR_EACH(k, count * column.columns) {
        u64 row = rows[k % count];
        if (row >= column.rows) continue;
        u64 tile = row / column.tile_rows, below = column.rows - tile * column.tile_rows;
        u64 height = below < column.tile_rows ? below : column.tile_rows;
        u64 stride = column.stride ? column.stride : height;
        word *entry = column.tiles[tile] + (k / count * stride + row % column.tile_rows) * column.words;
        word *kept = buffer + k * column.words;
        for (u64 w = 0; w < column.words; w++) {
            if (to_buffer) kept[w] = entry[w];
            else entry[w] = kept[w];
        }
    }
}

// Puts ones on the diagonal of the leading square, and zeros above it. Columns are `stride`
// entries apart.
KERNEL unit_lower(word *a, u64 stride, u64 order, u64 words, u64 real_words) {
    FOR_EACH(k, order * order) {
        u64 i = k % order, j = k / order;
        if (i > j) continue;
        word *entry = a + (j * stride + i) * words;
        for (u64 w = 0; w < words; w++) entry[w] = 0;
        if (i == j) entry[real_words - 1] = real_words == 1 ? 0x3f800000u : 0x3ff00000u;
    }
}

// Writes the addresses of the first `count` tiles to `list`.
KERNEL list_tiles(Column column, u64 count, word **list) {
    FOR_EACH(k, count) list[k] = column.tiles[k];
}

// Adds `count` matrices that lie end to end, and C itself if it `keeps` its value, into C. Sizes
// are in real numbers.
KERNEL add_up(const word *parts, u64 count, u64 length, u64 columns, u64 real_words, word *c,
              u64 stride, u64 keeps) {
    FOR_EACH(k, length * columns) {
        u64 at = k / length * stride + k % length;
        if (real_words == 1) {
            float sum = keeps ? ((float *)c)[at] : 0;
            for (u64 p = 0; p < count; p++) sum += ((const float *)parts)[p * length * columns + k];
            ((float *)c)[at] = sum;
        } else {
            double sum = keeps ? ((double *)c)[at] : 0;
            for (u64 p = 0; p < count; p++) sum += ((const double *)parts)[p * length * columns + k];
            ((double *)c)[at] = sum;
        }
    }
}

// Copies a matrix of any strides to another, or to itself. `part` 1 takes the lower triangle and
// 2 the upper, with zeros for the rest. A block of threads has a patch of 16 by 16 entries, so
// that it reads and writes whole cache lines whichever way the matrices lie.
KERNEL copy_matrix(const word *from, i64 from_down, i64 from_across, word *to, i64 to_down,
                   i64 to_across, u64 rows, u64 columns, u64 words, u64 part, u64 conjugates) {
    u64 patches_down = (rows + 15) / 16;
    FOR_EACH(k, patches_down * ((columns + 15) / 16) * 256) {
        i64 i = k / 256 % patches_down * 16 + k % 16, j = k / 256 / patches_down * 16 + k / 16 % 16;
        if (i >= (i64)rows || j >= (i64)columns) continue;
        const word *source = from + (i * from_down + j * from_across) * (i64)words;
        word *target = to + (i * to_down + j * to_across) * (i64)words;
        int is_zero = (part == 1 && i < j) || (part == 2 && i > j);
        for (u64 w = 0; w < words; w++)
            target[w] = is_zero ? 0 : source[w] ^ (conjugates && w == words - 1 ? 0x80000000u : 0);
    }
}

// For every `lanes`-th row of each column, or of its part in the upper triangle: the largest real
// number, and the sum of the squares over the square of that. NaN or infinity shows in those.
KERNEL column_lengths(const word *a, i64 down, i64 across, u64 rows, u64 columns, u64 words,
                      u64 real_words, u64 is_upper, u64 lanes, double *pairs) {
    FOR_EACH(k, lanes * columns) {
        i64 j = k / lanes, end = is_upper && j < (i64)rows ? j + 1 : (i64)rows;
        double largest = 0, sum = 0;
        for (i64 i = k % lanes; i < end; i += lanes) {
            const word *entry = a + (i * down + j * across) * (i64)words;
            for (u64 w = 0; w < words; w += real_words) {
                double x = real_words == 1 ? *(const float *)(entry + w) : *(const double *)(entry + w);
                x = x < 0 ? -x : x;
                if (x > largest) sum = 1 + sum * (largest / x) * (largest / x), largest = x;
                else if (x != 0) sum += (x / largest) * (x / largest);
            }
        }
        pairs[2 * k] = largest, pairs[2 * k + 1] = sum;
    }
}
