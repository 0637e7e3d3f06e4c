/* Binding a table of function pointers to a library from dlopen. */
#pragma once

#include "core/status.h"

#include <dlfcn.h>

/* `names` lists the members of `table`, a struct of function pointers, in order. */
static inline tw_status tw_bind_symbols(void *library, const char *title, const char *const *names, int count,
                                        void *table) {
    for (int s = 0; s < count; s++) {
        ((void **)table)[s] = dlsym(library, names[s]);
        if (!((void **)table)[s])
            return TW_FAIL(TW_ERROR_UNAVAILABLE, "%s has no %s; CUDA 12 or later is needed", title, names[s]);
    }
    return TW_OK;
}

/* For lists of the form X(result, name, parameters). */
#define TW_SYMBOL_MEMBER(result, name, parameters)                                                           \
    result(*name) parameters; // NOLINT(bugprone-macro-parentheses)
#define TW_SYMBOL_NAME(result, name, parameters) #name,
