// What cuBLAS and cuSOLVER lack. These kernels only move and inspect bits, so one of each serves
// every precision: an entry is `words` 32-bit words, of which a real number takes `real_words`.
//
// No thread waits for another, and the file is also valid C, so tests can run it on a processor.

#ifndef KERNEL
#define KERNEL extern "C" __global__ void
#endif

typedef unsigned int word;
typedef unsigned long long u64;

#define FOR_EACH(index, count)                                                 \
    for (u64 index = blockIdx.x * (u64)blockDim.x + threadIdx.x; index < (count); \
         index += gridDim.x * (u64)blockDim.x)

// Tiles one below the other, each stored by columns with no gaps. Only the last may be shorter.
typedef struct {
    u64 rows, tile_rows, columns, words;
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
        word *entry = column.tiles[tile] + (k / count * height + row % column.tile_rows) * column.words;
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
