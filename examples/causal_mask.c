/* Masks attention scores so that no position sees a later one: on the first GPU, or on the CPU if there is
 * none. */
#include <tilewright.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static void require(tw_status status) {
    if (status == TW_OK) return;
    fprintf(stderr, "%s\n", tw_last_error());
    exit(1);
}

int main(void) {
    float scores[3][3] = {{1, 2, 3}, {4, 5, 6}, {7, 8, 9}};
    tw_context *context = NULL;
    require(tw_context_create(NULL, &context));
    tw_device device = {TW_CUDA, 0};
    tw_device_info info;
    if (tw_device_describe(context, device, &info) != TW_OK) device.type = TW_CPU;

    tw_tensor x = tw_dense(NULL, TW_FLOAT32, device, 2, (int64_t[]){3, 3});
    require(tw_allocate(context, device, sizeof scores, &x.data));
    require(tw_copy(context, device, x.data, scores, sizeof scores));

    const tw_band_options options = {.size = sizeof options, .fill = tw_real(-INFINITY)};
    require(tw_tril(context, &x, 0, &x, &options, NULL)); /* in place, on the default stream */

    require(tw_copy(context, device, scores, x.data, sizeof scores));
    for (int i = 0; i < 3; i++)
        printf("%g %g %g\n", scores[i][0], scores[i][1], scores[i][2]);
    tw_free(context, device, x.data);
    tw_context_destroy(context);
    return 0;
}
