/* Failing with a message. */
#pragma once

#include "tilewright.h"

/* Sets the calling thread's tw_last_error(), which may itself be one of the arguments. */
__attribute__((format(printf, 1, 2), cold)) void tw_set_error(const char *format, ...);

/* An expression with the value `status`. */
#define TW_FAIL(status, ...) (tw_set_error(__VA_ARGS__), (tw_status)(status))

#define TW_TRY(call)                                                                                         \
    do {                                                                                                     \
        const tw_status tried = (call);                                                                      \
        if (tried != TW_OK) return tried;                                                                    \
    } while (0)

#define TW_REQUIRE_POINTER(pointer)                                                                          \
    do {                                                                                                     \
        if (!(pointer)) return TW_FAIL(TW_ERROR_VALUE, "%s is NULL", #pointer);                              \
    } while (0)

/* Copies a caller's options struct, which may be NULL or of another release's size, over zeroed `to`. */
tw_status tw_read_options(void *to, size_t size, const void *from);
