/* Random shapes and layouts. */
#include "core/text.h"
#include "harness.h"

#include <inttypes.h>

static void shuffle(int *order, int count) {
    for (int n = count; n > 1; n--) {
        const int64_t other = draw(n);
        const int last = order[n - 1];
        order[n - 1] = order[other];
        order[other] = last;
    }
}

void draw_shape(int rank, int64_t elements, int64_t *shape) {
    int order[TW_MAX_RANK];
    for (int a = 0; a < rank; a++)
        order[a] = a;
    shuffle(order, rank);
    for (int n = 0; n < rank; n++) {
        const int most_bits = tw_ceil_log2(elements) / (rank - n > 2 && draw(4) ? rank - n - 1 : 1);
        const int64_t power = (int64_t)1 << (n == rank - 1 && draw(2) ? most_bits : draw(most_bits + 1));
        const int64_t size = tw_max(1, draw(2) ? power - 1 + draw(3) : power - draw(power) / 2);
        shape[order[n]] = draw(200) ? size : 0;
        elements = tw_max(elements / size, 1);
    }
}

operand_text draw_layout(int rank, const int64_t *shape, bool is_input) {
    int order[TW_MAX_RANK];
    int64_t strides[TW_MAX_RANK], stride = draw(12) ? 1 : 2 + draw(2);
    for (int a = 0; a < rank; a++)
        order[a] = rank - 1 - a;
    if (!draw(3)) shuffle(order, rank);
    const bool padded = !draw(3), reversed = !draw(6), broadcast = is_input && !draw(6);
    for (int n = 0; n < rank; n++) {
        const int a = order[n];
        strides[a] = broadcast && !draw(3) ? 0 : reversed && draw(2) ? -stride : stride;
        if (strides[a]) stride *= tw_max(shape[a], 1);
        if (padded && draw(2)) stride = draw(2) ? tw_round_up(stride, 16) : stride + draw(4);
    }
    operand_text operand;
    tw_text text = tw_text_over(operand.text, sizeof operand.text);
    if (!rank) tw_text_add(&text, "scalar");
    for (int a = 0; a < rank; a++)
        tw_text_add(&text, "%s%" PRId64, a ? "x" : "", shape[a]);
    for (int a = 0; a < rank; a++)
        tw_text_add(&text, "%s%" PRId64, a ? "," : "@", strides[a]);
    if (!draw(3)) tw_text_add(&text, ".off%" PRId64, draw(40));
    return operand;
}
