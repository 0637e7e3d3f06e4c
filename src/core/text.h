/* Appending to a fixed buffer, and splitting a line into words. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* `length` counts what did not fit too, as snprintf does. */
typedef struct tw_text {
    char *buffer;
    size_t capacity, length;
} tw_text;

tw_text tw_text_over(char *buffer, size_t capacity);
__attribute__((format(printf, 2, 3))) void tw_text_add(tw_text *text, const char *format, ...);

/* "value" or "key=value", in lower case. */
typedef struct tw_word {
    char key[32], value[1024];
    bool too_long;
} tw_word;

/* Reads the next word and moves `cursor` past it; false at the end. Spaces around '=' do not count. */
bool tw_next_word(const char **cursor, tw_word *word);
