#include "core/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define SPACES " \t\r\n"

tw_text tw_text_over(char *buffer, size_t capacity) {
    if (capacity) buffer[0] = 0;
    return (tw_text){buffer, capacity, 0};
}

void tw_text_add(tw_text *text, const char *format, ...) {
    const size_t room = text->length < text->capacity ? text->capacity - text->length : 0;
    va_list list;
    va_start(list, format);
    const int added = vsnprintf(room ? text->buffer + text->length : NULL, room, format, list);
    va_end(list);
    if (added > 0) text->length += (size_t)added;
}

/* Not tolower(), whose answer depends on the program's locale. */
static bool take_lowered(const char **cursor, size_t length, char *to, size_t capacity) {
    size_t n = 0;
    for (; n < length && n + 1 < capacity; n++) {
        const char c = (*cursor)[n];
        to[n] = (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
    }
    to[n] = 0;
    *cursor += length;
    return n == length;
}

bool tw_next_word(const char **cursor, tw_word *word) {
    *cursor += strspn(*cursor, SPACES);
    if (!**cursor) return false;
    const size_t length = strcspn(*cursor, SPACES "=");
    const char *after = *cursor + length + strspn(*cursor + length, SPACES);
    word->key[0] = 0;
    word->too_long = false;
    if (length && *after == '=') {
        word->too_long = !take_lowered(cursor, length, word->key, sizeof word->key);
        *cursor = after + 1 + strspn(after + 1, SPACES);
    }
    word->too_long |= !take_lowered(cursor, strcspn(*cursor, SPACES), word->value, sizeof word->value);
    return true;
}
