/* The overlap search against marking every byte. */
#include "core/layout.h"
#include "harness.h"

enum { MIDDLE = 4096 };

static tw_layout draw_small(void) {
    tw_layout layout = {.dtype = (tw_dtype)(TW_INT8 + draw(3)), .rank = (int)draw(5)};
    for (int a = 0; a < layout.rank; a++) {
        layout.shape[a] = 1 + draw(4);
        layout.strides[a] = draw(61) - 30;
    }
    CHECK_OK(tw_layout_finish("x", &layout));
    return layout;
}

/* Returns whether some byte was marked twice. */
static bool mark(const tw_layout *layout, unsigned char *origin) {
    bool twice = false;
    for (int64_t n = 0; n < layout->count; n++) {
        int64_t rest = n, at = 0;
        for (int a = 0; a < layout->rank; rest /= layout->shape[a++])
            at += rest % layout->shape[a] * layout->strides[a];
        for (int b = 0; b < tw_element_size(layout); b++) {
            twice |= origin[at * tw_element_size(layout) + b];
            origin[at * tw_element_size(layout) + b] = 1;
        }
    }
    return twice;
}

void test_overlap(void) {
    for (int round = 0; round < scaled(20000); round++) {
        unsigned char first[2 * MIDDLE] = {0}, second[2 * MIDDLE] = {0};
        const tw_layout a = draw_small(), b = draw_small();
        const int64_t distance = draw(200) - 100;
        CHECK(mark(&a, first + MIDDLE) == tw_overlaps_itself(&a));
        mark(&b, second + MIDDLE + distance);
        bool shared = false;
        for (int at = 0; at < 2 * MIDDLE; at++)
            shared |= first[at] & second[at];
        CHECK(shared == tw_overlap(&a, first + MIDDLE, &b, first + MIDDLE + distance));
    }
}
