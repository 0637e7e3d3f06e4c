#pragma once

#include "gpu/driver.h"

/* Finds an NVRTC of CUDA `newest_major` or earlier. It is not loaded until a kernel misses the cache. */
tw_status tw_nvrtc_find(const char *folders, int newest_major, tw_compiler *compiler);
