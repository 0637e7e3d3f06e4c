/* Whether views share a byte is a bounded knapsack problem: is there a sum of strides, each taken 0 to `most`
 * times, in a given interval? Taking the largest stride first leaves one or two candidates per axis for any
 * view made by slicing, so the search is short unless the strides were contrived. */
#include "core/integer.h"
#include "core/layout.h"

enum { SEARCH_STEPS = 1 << 16 };

typedef struct term {
    int64_t stride, most;
} term;

typedef struct sum {
    int count;
    term terms[2 * TW_MAX_RANK]; /* largest stride first */
} sum;

static void add_terms(sum *s, const tw_layout *layout) {
    for (int a = 0; a < layout->rank; a++) {
        if (!layout->strides[a]) continue;
        const term added = {tw_abs(layout->strides[a]) * tw_element_size(layout), layout->shape[a] - 1};
        int at = s->count++;
        for (; at > 0 && s->terms[at - 1].stride < added.stride; at--)
            s->terms[at] = s->terms[at - 1];
        s->terms[at] = added;
    }
}

static int64_t reach(const term *terms, int count) {
    int64_t total = 0;
    for (int t = 0; t < count; t++)
        total += terms[t].stride * terms[t].most;
    return total;
}

static bool solvable(const term *terms, int count, int64_t low, int64_t high, int *steps) {
    if (high < 0) return false;
    if (low <= 0) return true;
    if (count == 0) return false;
    const int64_t stride = terms->stride, rest = reach(terms + 1, count - 1);
    const int64_t last = tw_min(terms->most, high / stride);
    for (int64_t n = tw_ceil_div(tw_max(low - rest, 0), stride); n <= last; n++)
        if (--*steps < 0 || solvable(terms + 1, count - 1, low - n * stride, high - n * stride, steps))
            return true;
    return false;
}

bool tw_overlaps_itself(const tw_layout *layout) {
    if (layout->count <= 1) return false;
    for (int a = 0; a < layout->rank; a++)
        if (layout->shape[a] > 1 && !layout->strides[a]) return true;
    sum s;
    s.count = 0;
    add_terms(&s, layout);
    /* Two indices collide if they differ by 1 to `most` on some axis and by -most to most on the later ones.
     */
    int steps = SEARCH_STEPS;
    int64_t rest = 0;
    for (int t = s.count; t-- > 0;) {
        const term axis = s.terms[t];
        s.terms[t].most = axis.most - 1;
        if (solvable(s.terms + t, s.count - t, rest - axis.stride, rest - axis.stride, &steps)) return true;
        s.terms[t].most = 2 * axis.most;
        rest += axis.stride * axis.most;
    }
    return false;
}

bool tw_overlap(const tw_layout *a, const void *a_data, const tw_layout *b, const void *b_data) {
    /* From a's first byte, a's elements count up and b's count down from its last byte. */
    const int64_t distance =
        (int64_t)((uintptr_t)b_data + (uintptr_t)b->end - (uintptr_t)a_data - (uintptr_t)a->begin);
    if (!a->count || !b->count || distance <= 0 || distance >= a->end - a->begin + b->end - b->begin)
        return false;
    sum s;
    s.count = 0;
    add_terms(&s, a);
    add_terms(&s, b);
    int kept = 0;
    for (int t = 0; t < s.count; t++) {
        if (kept && s.terms[kept - 1].stride == s.terms[t].stride)
            s.terms[kept - 1].most += s.terms[t].most;
        else
            s.terms[kept++] = s.terms[t];
    }
    int steps = SEARCH_STEPS;
    return solvable(s.terms, kept, distance - tw_element_size(a) - tw_element_size(b) + 1, distance - 1,
                    &steps);
}
