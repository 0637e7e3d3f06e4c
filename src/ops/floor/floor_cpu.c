#include "core/integer.h"
#include "cpu/vector.h"
#include "ops/floor/floor.h"

void TW_FOR_ISA(tw_floor_cpu)(const void *opaque, int64_t task) {
    const floor_args *args = opaque;
    const int64_t read =
        16 * tw_clamp(args->source_chunks - task * args->source_share, 0, args->source_share);
    const int64_t written = 16 * tw_clamp(args->sink_chunks - task * args->sink_share, 0, args->sink_share);
    const int64_t from = 16 * task * args->source_share, to = 16 * task * args->sink_share,
                  both = tw_min(read, written);
    tw_vector seen = {0};
    for (int64_t at = both; at + TW_VECTOR_BYTES <= read; at += TW_VECTOR_BYTES)
        seen ^= tw_vector_load(args->source + from + at);
    const volatile tw_vector used = seen;
    (void)used;
    if (both) memmove(args->sink + to, args->source + from, (size_t)both);
    if (written > both) memset(args->sink + to + both, 1, (size_t)(written - both));
}
