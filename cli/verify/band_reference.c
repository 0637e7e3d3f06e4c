
#include "trial.h"

#include <string.h>

static bool check(const trial *t) {
    const buffer *out = &t->buffers[0], *x = &t->buffers[1];
    const tw_tensor *shape = &out->operand.tensor;
    const char *op = tw_problem_operator(t->problem);
    const bool triu = strcmp(op, "triu") == 0, tril = strcmp(op, "tril") == 0;
    const int64_t k = trial_argument(t, "k").i, lower = trial_argument(t, "lower").i,
                  upper = trial_argument(t, "upper").i;
    const number fill = round_number(shape->dtype, scalar_number(trial_argument(t, "fill")));
    const unsigned char *filled = NULL; /* a cell that is known to be right */
    int64_t index[TW_MAX_RANK] = {0};
    do {
        const int64_t i = index[shape->rank - 2], j = index[shape->rank - 1];
        bool kept = (lower < 0 || i - j <= lower) && (upper < 0 || j - i <= upper);
        if (triu) kept = j - i >= k;
        if (tril) kept = j - i <= k;
        const unsigned char *found = out->after + offset_at(out, index, shape->rank);
        if (!kept && !filled && same_number(read_number(shape->dtype, found), fill)) filled = found;
        const unsigned char *wanted = kept ? x->before + offset_at(x, index, shape->rank) : filled;
        if (!wanted || memcmp(found, wanted, (size_t)out->size) != 0)
            return wrong_element(out, index, kept ? "the bits of x" : show_number(fill).text);
    } while (next_index(shape, index));
    return true;
}

const reference band_reference = {"band", NULL, check};
