/* A share is at most FLOOR_ITEMS chunks per thread on either side. */
#include "ops/floor/floor_args.h"
#include "platform.h"

TW_KERNEL(tw_floor_kernel, floor_args, 256) {
    tw_await_stream();
    for (i64 share = tw_block(); share < args.shares; share += tw_blocks()) {
        tw_chunk chunks[FLOOR_ITEMS];
        TW_UNROLL
        for (int item = 0; item < FLOOR_ITEMS; item++) {
            const u32 within = (u32)item * tw_threads() + tw_thread();
            const i64 at = share * args.source_share + within;
            const tw_chunk filler = {{within, 1, 2, 3}};
            chunks[item] = within < args.source_share && at < args.source_chunks
                               ? tw_load_chunk(args.source + at * 16)
                               : filler;
        }
        /* A load whose value goes nowhere may be dropped. */
        TW_UNROLL
        for (int item = 1; item < FLOOR_ITEMS; item++)
            chunks[0].word[item] ^= chunks[item].word[0];
        TW_UNROLL
        for (int item = 0; item < FLOOR_ITEMS; item++) {
            const u32 within = (u32)item * tw_threads() + tw_thread();
            const i64 at = share * args.sink_share + within;
            if (within < args.sink_share && at < args.sink_chunks)
                tw_store_chunk(args.sink + at * 16, chunks[item]);
        }
    }
}
