#include "core/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MESSAGE_BYTES = 2048, LARGEST_OPTIONS = 4096 };

static _Thread_local char message[MESSAGE_BYTES];

void tw_set_error(const char *format, ...) {
    char text[MESSAGE_BYTES];
    va_list list;
    va_start(list, format);
    vsnprintf(text, sizeof text, format, list);
    va_end(list);
    memcpy(message, text, strlen(text) + 1);
}

const char *tw_last_error(void) {
    return message;
}

const char *tw_version(void) {
    return TW_VERSION;
}

tw_status tw_read_options(void *to, size_t size, const void *from) {
    memset(to, 0, size);
    if (!from) return TW_OK;
    const size_t given = *(const size_t *)from;
    if (given < sizeof(size_t) || given > LARGEST_OPTIONS)
        return TW_FAIL(TW_ERROR_VALUE, "options.size is %zu; set it to sizeof the options struct", given);
    for (size_t at = size; at < given; at++)
        if (((const char *)from)[at])
            return TW_FAIL(TW_ERROR_VALUE,
                           "options sets a field at byte %zu, which Tilewright %s does not have", at,
                           TW_VERSION);
    memcpy(to, from, given < size ? given : size);
    return TW_OK;
}
