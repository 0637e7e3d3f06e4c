/* Vectors of the real type of arithmetic that is being compiled. */
#pragma once

#include "cpu/vector.h"
#include "device/number.h"

#if TW_INTEGER
typedef tw_part_bits lane;
#else
typedef tw_part lane;
#endif
typedef lane lanes __attribute__((vector_size(TW_VECTOR_BYTES)));
typedef tw_part_bits lane_indices __attribute__((vector_size(TW_VECTOR_BYTES)));
enum { LANES = TW_VECTOR_BYTES / sizeof(lane) };

/* Lane n of the result is lane from[n] of `low` and `high` joined. */
TW_INLINE lanes shuffle(lanes low, lanes high, lane_indices from) {
#ifdef __clang__
    lanes picked;
    for (int n = 0; n < LANES; n++)
        picked[n] = from[n] < LANES ? low[from[n]] : high[from[n] - LANES];
    return picked;
#else
    return __builtin_shuffle(low, high, from);
#endif
}

TW_INLINE lane_indices count_up(int first, int step) {
    lane_indices counts;
    for (int n = 0; n < LANES; n++)
        counts[n] = (tw_part_bits)first + (tw_part_bits)n * (tw_part_bits)step;
    return counts;
}

TW_INLINE lanes pick(lanes low, lanes high, int first, int step) {
    return shuffle(low, high, count_up(first, step));
}

TW_INLINE lanes spread(lane value) {
    return pick((lanes){value}, (lanes){0}, 0, 0);
}

/* The lanes of `a` and `b` by turns, from lane `first` on. */
TW_INLINE lanes interleave(lanes a, lanes b, int first) {
    lane_indices from;
    TW_UNROLL_FULLY
    for (int n = 0; n < LANES; n++)
        from[n] = (tw_part_bits)first + (tw_part_bits)n / 2 + (tw_part_bits)n % 2 * LANES;
    return shuffle(a, b, from);
}

/* Interleaving a square's upper rows with its lower ones, log2(LANES) times over, transposes it. */
TW_INLINE void turn_square(const lane *from, i64 from_pitch, lane *to, i64 to_pitch) {
    lanes rows[2][LANES];
    TW_UNROLL_FULLY
    for (int r = 0; r < LANES; r++)
        rows[0][r] = (lanes)tw_vector_load(from + r * from_pitch);
    TW_UNROLL_FULLY
    for (int round = 0; round < __builtin_ctz(LANES); round++) {
        TW_UNROLL_FULLY
        for (int r = 0; r < LANES; r++)
            rows[~round & 1][r] =
                interleave(rows[round & 1][r / 2], rows[round & 1][(r + LANES) / 2], r % 2 * LANES / 2);
    }
    TW_UNROLL_FULLY
    for (int r = 0; r < LANES; r++)
        tw_vector_store(to + r * to_pitch, (tw_vector)rows[__builtin_ctz(LANES) & 1][r]);
}
