#include "plan/config.h"

#include "core/status.h"

#include <stdlib.h>
#include <string.h>

const tw_knob tw_cpu_knobs[] = {
    {.name = "isa", .names = {"baseline", "avx2", "avx512"}},
    {.name = "tasks", .numbers = {1, 4, 16}},             /* for each thread, at most */
    {.name = "grain", .numbers = {32, 128, 512, 2048}},   /* KiB that a task moves, at least */
    {.name = "block", .numbers = {256, 512, 1024, 2048}}, /* bytes in a row of a matmul's block, at most */
    {.name = "sums", .names = {"tiles", "dots", "abreast", "words", "amx"}}, /* see MATMUL_BY_TILES */
    {0}};

int tw_knob_value(const tw_knob *knob, int index) {
    if (index >= TW_MAX_KNOB_VALUES) return TW_UNSET;
    if (knob->names[index]) return index;
    return knob->numbers[index] ? knob->numbers[index] : TW_UNSET;
}

static void print_value(tw_text *text, const tw_knob *knob, int value) {
    if (knob->names[0])
        tw_text_add(text, "%s", knob->names[value]);
    else
        tw_text_add(text, "%d", value);
}

static const tw_knob *find_knob(const tw_knob *knobs, const char *name) {
    while (knobs->name && strcmp(knobs->name, name) != 0)
        knobs++;
    return knobs->name ? knobs : NULL;
}

static int parse_value(const tw_knob *knob, const char *text) {
    char *end = NULL;
    const long number = strtol(text, &end, 10);
    const bool numeric = end != text && !*end;
    if (knob->range[1])
        return numeric && number >= knob->range[0] && number <= knob->range[1] ? (int)number : TW_UNSET;
    for (int v = 0; tw_knob_value(knob, v) != TW_UNSET; v++)
        if (knob->names[0] ? strcmp(text, knob->names[v]) == 0 : numeric && number == knob->numbers[v])
            return tw_knob_value(knob, v);
    return TW_UNSET;
}

static tw_status parse_word(const tw_knob *knobs, const tw_word *word, tw_config *config) {
    const tw_knob *knob = find_knob(knobs, word->key);
    if (knob) config->value[knob - knobs] = parse_value(knob, word->value);
    if (knob && config->value[knob - knobs] != TW_UNSET) return TW_OK;
    char choices[512];
    tw_text known = tw_text_over(choices, sizeof choices);
    for (knob = knobs; knob->name; knob++) {
        tw_text_add(&known, " %s=", knob->name);
        if (knob->range[1]) tw_text_add(&known, "%d..%d", knob->range[0], knob->range[1]);
        for (int v = 0; tw_knob_value(knob, v) != TW_UNSET; v++) {
            if (v) tw_text_add(&known, "|");
            print_value(&known, knob, tw_knob_value(knob, v));
        }
    }
    return TW_FAIL(TW_ERROR_VALUE, "config has '%s%s%s'; the choices are%s", word->key,
                   word->key[0] ? "=" : "", word->value, choices);
}

bool tw_config_starts_with(const tw_knob *knobs, const char *text) {
    tw_word word;
    return tw_next_word(&text, &word) && find_knob(knobs, word.key);
}

tw_status tw_config_parse(const tw_knob *knobs, const char *text, tw_config *config) {
    tw_config_clear(config);
    tw_word word;
    while (tw_next_word(&text, &word))
        TW_TRY(parse_word(knobs, &word, config));
    return TW_OK;
}

void tw_config_print(tw_text *text, const tw_knob *knobs, const tw_config *config) {
    const char *space = "";
    for (int k = 0; knobs[k].name; k++) {
        if (config->value[k] == TW_UNSET) continue;
        tw_text_add(text, "%s%s=", space, knobs[k].name);
        print_value(text, &knobs[k], config->value[k]);
        space = " ";
    }
}
