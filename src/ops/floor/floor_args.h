#pragma once

#include "device/base.h"

enum { FLOOR_ITEMS = 4 }; /* chunks per GPU thread */

/* Sizes are in chunks of 16 bytes. Each block or task takes its share of both sides, so that reads and writes
 * mix evenly. */
typedef struct floor_args {
    char *sink;
    const char *source;
    i64 sink_chunks, source_chunks;
    i64 sink_share, source_share;
    i64 shares;
} floor_args;
