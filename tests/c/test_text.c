/* Problem lines: spellings, round trips and refusals. */
#include "harness.h"

#include <string.h>

static void check_prints_as(const char *line, const char *expected) {
    tw_problem *problem = NULL;
    char printed[2048];
    if (!CHECK_THAT(tw_problem_parse(line, &problem) == TW_OK, "%s: %s", line, tw_last_error())) return;
    CHECK(tw_problem_print(problem, printed, sizeof printed) == tw_problem_print(problem, NULL, 0));
    CHECK_THAT(strcmp(printed, expected) == 0, "'%s' prints as '%s', not '%s'", line, printed, expected);
    tw_problem_destroy(problem);
}

static void refusals(void) {
    static const char *const refused[][2] = {
        {" \r\n", "empty"},
        {"trim float32 4x4", "'trim' is not an operator; the operators are triu"},
        {"triu", "needs a type"},
        {"triu float32", "needs the shape of x"},
        {"triu float32 4x", "x is '4x'"},
        {"triu float32 4x4 4x4", "one operand too many"},
        {"triu float32 4x4@1", "one stride per axis"},
        {"triu float32 4", "rank 2 or more"},
        {"triu float32 4x-4", "negative"},
        {"triu float32 99999999999x99999999999", "overflows"},
        {"triu float32 1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1", "up to 16 sizes"},
        {"triu float32 4x4 k=1.5", "k is '1.5'; it must be a 64-bit integer"},
        {"triu float32 4x4 k=1 k=2", "k is given twice"},
        {"triu float32 4x4 fill=1,5", "fill is '1,5'; it must be a number"},
        {"triu float32 4x4 lower=1", "no argument 'lower'; it has k fill out inplace"},
        {"triu float32 4x4 inplace=1 out=4x4", "exclude each other"},
        {"triu float32 3x3@0,0 inplace=1", "overlap itself"},
        {"band_part float32 4x4 lower=1", "needs upper="},
    };
    tw_problem *problem = NULL;
    for (int r = 0; r < TW_COUNT(refused); r++)
        CHECK_ERROR(tw_problem_parse(refused[r][0], &problem), TW_ERROR_VALUE, refused[r][1]);
    CHECK_ERROR(tw_problem_parse("triu float 4x4", &problem), TW_ERROR_TYPE, "'float' is not a type");
}

/* Whatever a damaged line parses to must print as a line that is its own canonical form. */
static void mutations(void) {
    static const char alphabet[] = "0123456789x@,.:=-+ tjeT\t\xff";
    int cases = 0;
    while (self_test_cases[cases])
        cases++;
    for (int round = 0; round < scaled(20000); round++) {
        char line[256] = "", printed[2048];
        strncpy(line, self_test_cases[draw(cases)], sizeof line - 1);
        for (int64_t edits = draw(3); edits > 0; edits--)
            line[draw((int64_t)strlen(line))] = alphabet[draw(sizeof alphabet - 1)];
        tw_problem *problem = NULL;
        if (tw_problem_parse(line, &problem) != TW_OK) continue;
        tw_problem_print(problem, printed, sizeof printed);
        check_prints_as(printed, printed);
        tw_problem_destroy(problem);
    }
}

static void check_traffic(const char *line, uint64_t read, uint64_t written) {
    tw_problem *problem = NULL;
    uint64_t found[2] = {0};
    if (CHECK_OK(tw_problem_parse(line, &problem))) tw_problem_traffic(problem, &found[0], &found[1]);
    CHECK_THAT(found[0] == read && found[1] == written, "%s reads %lu and writes %lu", line, found[0],
               found[1]);
    tw_problem_destroy(problem);
}

void test_text(void) {
    check_prints_as("  TRIU\tFloat16  4X8.t  K = 1 Fill=-INF\r\n", "triu float16 4x8.T k=1 fill=-inf");
    check_prints_as("tril int8 2x4x8@64,16,1.off3 k=0", "tril int8 2x4x8.half.off3");
    check_prints_as("triu uint64 4x4 fill=18446744073709551615 out=4x4",
                    "triu uint64 4x4 fill=18446744073709551615");
    check_prints_as("triu complex64 4x4@-4,1 fill=0.1-2j out=4x4.T",
                    "triu complex64 4x4@-4,1 fill=0.1-2.0j out=4x4.T");
    check_prints_as("band_part bool 4x4 inplace=1 upper=0 lower=-1",
                    "band_part bool 4x4 lower=-1 upper=0 inplace=1");
    refusals();
    mutations();
    check_traffic("triu float32 2x4x4", 80, 128);
    check_traffic("triu int8 3x5 k=-1 inplace=1", 0, 1);
    check_traffic("band_part int8 5x3 lower=1 upper=0", 6, 15);
    check_traffic("tril int8 5x3 k=-9", 0, 15);
}
