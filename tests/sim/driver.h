#pragma once

#include "gpu/driver.h"

/* Device 0 is a small sm_90. Device 1 is a gfx942 with 64 lanes and a launch limit so low that most grids
 * must stride. Kernels are compiled by the host's compiler, under sanitizers. One thread may use it at a
 * time. */
extern const tw_driver sim_driver;
