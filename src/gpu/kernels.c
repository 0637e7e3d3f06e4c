#include "gpu/kernels.h"

#include "core/status.h"
#include "gpu/disk_cache.h"
#include "gpu/sources.h"

#include <inttypes.h>
#include <stdlib.h>

tw_status tw_kernel_image(const tw_compiler *compiler, const tw_target *target, const tw_variant *variant,
                          tw_image *image) {
    char key[TW_CACHE_KEY_BYTES];
    tw_text text = tw_text_over(key, sizeof key);
    tw_text_add(&text, "source %016" PRIx64 " compiler %016" PRIx64 " ", tw_source_digest,
                compiler->identity);
    const char *title = key + text.length;
    tw_variant_print(&text, variant);
    tw_text_add(&text, " for %s", target->name);
    if (tw_disk_cache_read(key, image)) return TW_OK;
    const tw_status status = compiler->compile(compiler, target, variant, image);
    if (status != TW_OK) return TW_FAIL(status, "cannot compile %s: %s", title, tw_last_error());
    tw_disk_cache_write(key, *image);
    return TW_OK;
}

static tw_status load(tw_gpu *gpu, tw_loaded *kernel) {
    tw_image image;
    TW_TRY(tw_kernel_image(&gpu->compiler, &gpu->target, &kernel->variant, &image));
    const tw_status status = gpu->driver->load(gpu, image, kernel);
    free(image.data);
    return status;
}

/* Buckets only ever grow at the head, so a lookup takes no lock. Threads that miss together each add a copy.
 */
tw_status tw_kernel_get(tw_gpu *gpu, const tw_variant *variant, const tw_loaded **kernel) {
    uint32_t hash = (uint32_t)((uintptr_t)variant->kernel >> 4);
    for (uint32_t p = 0; p < TW_MAX_PARAMETERS; p++)
        hash += (uint32_t)variant->value[p] * (p * p * 34 + p * 6 + 1);
    _Atomic(tw_loaded *) *bucket = &gpu->kernels[(hash * 0x9e3779b1U >> 16) % TW_KERNEL_BUCKETS];
    for (*kernel = atomic_load(bucket); *kernel; *kernel = (*kernel)->next)
        if (memcmp(&(*kernel)->variant, variant, sizeof *variant) == 0) return TW_OK;

    tw_loaded *fresh = malloc(sizeof *fresh);
    if (!fresh) return TW_FAIL(TW_ERROR_MEMORY, "no memory for a kernel");
    *fresh = (tw_loaded){.variant = *variant};
    const tw_status status = load(gpu, fresh);
    if (status != TW_OK) {
        free(fresh);
        return status;
    }
    while (!atomic_compare_exchange_weak(bucket, &fresh->next, fresh))
        continue;
    *kernel = fresh;
    return TW_OK;
}

void tw_kernels_unload(tw_gpu *gpu) {
    for (int b = 0; b < TW_KERNEL_BUCKETS; b++)
        for (tw_loaded *kernel = atomic_exchange(&gpu->kernels[b], NULL); kernel;) {
            tw_loaded *next = kernel->next;
            gpu->driver->unload(kernel);
            free(kernel);
            kernel = next;
        }
}
