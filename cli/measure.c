#include "measure.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    ROTATED_BYTES = 256 << 20, /* several times any L2 */
    MOST_SETS = 48,
    BOUNDARY = 256
};

bool rotation_create(rotation *r, const trial *original) {
    *r = (rotation){.original = original};
    size_t largest = 1;
    for (int slot = 0; slot < TW_MAX_OPERANDS; slot++) {
        const buffer *b = &original->buffers[slot];
        r->pitch[slot] = (b->bytes + BOUNDARY - 1) / BOUNDARY * BOUNDARY;
        if (b->bytes > largest) largest = b->bytes;
    }
    const size_t wanted = (ROTATED_BYTES + largest - 1) / largest;
    r->sets = wanted < MOST_SETS ? (int)wanted : MOST_SETS;
    r->calls = r->sets > 1 ? r->sets : 2;
    for (int slot = 0; slot < TW_MAX_OPERANDS && r->sets > 1; slot++) {
        const buffer *b = &original->buffers[slot];
        if (!b->present || b->operand.in_place) continue;
        const size_t bytes = r->pitch[slot] * (size_t)(r->sets - 1);
        if (!verify_ok(tw_allocate(original->context, original->device, bytes, (void **)&r->blocks[slot])))
            return false;
        for (size_t at = 0; at < bytes; at += r->pitch[slot])
            if (!verify_ok(tw_copy(original->context, original->device, r->blocks[slot] + at,
                                   at ? (void *)r->blocks[slot] : b->before, b->bytes)))
                return false;
    }
    return true;
}

void rotation_destroy(rotation *r) {
    for (int slot = 0; r->original && slot < TW_MAX_OPERANDS; slot++)
        tw_free(r->original->context, r->original->device, r->blocks[slot]);
}

static tw_status enqueue(void *user, tw_stream stream) {
    const rotation *r = user;
    tw_status status = TW_OK;
    for (int call = 0; call < r->calls && status == TW_OK; call++) {
        const size_t set = (size_t)(call % r->sets);
        void *data[TW_MAX_OPERANDS] = {0};
        for (int slot = 0; slot < TW_MAX_OPERANDS; slot++) {
            const buffer *b = &r->original->buffers[slot];
            data[slot] = b->operand.in_place ? data[0] : r->original->data[slot];
            if (set && r->blocks[slot]) data[slot] = r->blocks[slot] + (set - 1) * r->pitch[slot] + b->origin;
        }
        status = tw_plan_run(r->plan, data, stream);
    }
    return status;
}

bool rotation_time(rotation *r, const tw_plan *plan, double *seconds) {
    r->plan = plan;
    if (!verify_ok(tw_time(r->original->context, r->original->device, enqueue, r, seconds))) return false;
    *seconds /= r->calls;
    return true;
}

bool time_floor(tw_context *context, tw_device device, uint64_t read, uint64_t written, double *seconds) {
    char line[96];
    snprintf(line, sizeof line, "floor uint8 %" PRIu64 " out=%" PRIu64, (read + 15) / 16 * 16,
             (written + 15) / 16 * 16);
    tw_problem *problem = NULL;
    tw_plan *plan = NULL;
    trial t = {0};
    rotation r = {0};
    const bool ok = verify_ok(tw_problem_parse(line, &problem)) &&
                    verify_ok(tw_plan_create(context, problem, device, NULL, &plan)) &&
                    trial_create(&t, context, problem, device, 1) && rotation_create(&r, &t) &&
                    rotation_time(&r, plan, seconds);
    rotation_destroy(&r);
    trial_destroy(&t);
    tw_plan_destroy(plan);
    tw_problem_destroy(problem);
    return ok;
}
