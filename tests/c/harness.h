/* The C tests are one program: `tilewright_tests SUITE [BACK_END]`. CTest runs each pair. */
#pragma once

#include "core/integer.h"
#include "plan/schedule.h"
#include "verify/cases.h"

extern tw_context *context;
extern tw_device device;
/* The GPU that `compile` builds for; the back end's name otherwise. */
extern const char *back_end;

__attribute__((format(printf, 4, 5))) bool check_that(bool holds, const char *file, int line,
                                                      const char *format, ...);

#define CHECK_THAT(condition, ...) check_that((condition), __FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) CHECK_THAT(condition, "%s", #condition)
#define CHECK_OK(call) CHECK_THAT((call) == TW_OK, "%s: %s", #call, tw_last_error())
/* The call must fail with this status and a message that contains `words`. */
#define CHECK_ERROR(call, status, words) check_error((call), (status), (words), __FILE__, __LINE__)
void check_error(tw_status found, tw_status wanted, const char *words, const char *file, int line);

/* Verifies a problem on the back end, or compiles it if that is a target such as sm_90. `config` may be NULL.
 */
__attribute__((format(printf, 2, 3))) void check_problem(const char *config, const char *format, ...);
/* Runs it three times; on the CPU, with different numbers of threads. */
void check_same_bits(const char *line);
/* Whether the target, or with NULL the back end, lacks the line's type. If so, checks that it says so. */
bool is_refused(const char *line, const char *target);
/* Ends the program unless the line is a problem and has a plan. */
tw_plan *plan_line(const char *line, const char *config, const char *target, tw_problem **problem);

/* The plan, or the default one for the target of this name, must keep to its target's limits. */
void check_limits(const tw_plan *plan, const char *line);
void check_launches(const char *line, const char *name);
void check_step(const tw_step *step, const tw_target *target, const char *line);

/* Runs `work` in a forked child, which has a minute. Its outcome is waitpid's: 0 if all its checks held. */
int start_child(void (*work)(void));
int outcome_of(int child);

/* For each matrix instruction of the target, visits a problem and a config whose plan has it. */
void each_instruction(const char *target, void (*visit)(const char *line, const char *config));

/* With all that it holds. */
void remove_folder(const char *path);

/* A seeded draw from 0 to count - 1. TILEWRIGHT_TEST_SEED changes the seed. */
int64_t draw(int64_t count);
/* Whether each new kernel variant costs a compilation that CI must wait for. */
bool is_simulated(void);
/* Whether this process should run a case, where several share a suite. */
bool in_shard(int index);
/* `cases`, times TILEWRIGHT_TEST_SCALE, which may be a fraction. */
int scaled(int cases);

typedef struct operand_text {
    char text[768];
} operand_text;

/* A shape of about `elements` elements or fewer, with sizes that favour 0, 1 and the neighbours of powers
 * of 2. */
void draw_shape(int rank, int64_t elements, int64_t *shape);
/* The shape in some layout: dense, permuted, padded, stepped, reversed, offset and, for an input, broadcast.
 */
operand_text draw_layout(int rank, const int64_t *shape, bool is_input);

void test_variants(void), test_compile(void), test_band(void), test_scan(void), test_map(void),
    test_matmul(void), test_tuning(void), test_fuzz(void), test_matmul_plans(void), test_calls(void),
    test_errors(void), test_text(void), test_overlap(void), test_floats(void), test_limits(void),
    test_cache(void), test_threads(void), test_code(void), test_hip_driver(void), test_strides(void),
    test_tensors(void), test_allocations(void), test_growth(void), test_processes(void), test_streams(void);
