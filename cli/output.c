#include "command.h"

#include <math.h>
#include <stdio.h>

static bool in_object;

static void json_key(const char *key) {
    printf("%s\"%s\": ", in_object ? ", " : "{", key);
    in_object = true;
}

/* Everything outside printable ASCII is escaped byte by byte, so that the line is valid whatever was typed.
 */
void json_string(const char *key, const char *value) {
    json_key(key);
    putchar('"');
    for (const unsigned char *c = (const unsigned char *)value; *c; c++)
        printf(*c < ' ' || *c > '~' || *c == '"' || *c == '\\' ? "\\u%04x" : "%c", *c);
    putchar('"');
}

void json_number(const char *key, double value) {
    json_key(key);
    if (isfinite(value))
        printf("%.12g", value);
    else
        printf("null");
}

void json_bool(const char *key, bool value) {
    json_key(key);
    printf(value ? "true" : "false");
}

void json_end(void) {
    puts("}");
    in_object = false;
}

void report_failure(const command *c, const char *problem, const char *reason) {
    if (!c->json) {
        fflush(stdout);
        fprintf(stderr, "tilewright: %s: %s\n", problem, reason);
        return;
    }
    json_string("problem", problem);
    json_string("error", reason);
    json_end();
}
