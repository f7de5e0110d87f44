/* Loads the CUDA back end, which is found by its place relative to the executable. */
#pragma once

#include "core/backend/devices.h"
#include "core/backend/module.h"

typedef struct td_gpu_options {
    td_module_options module;
    const char *self_test; /* "all", "none", or the name of the one to run */
    td_budget *budget;     /* which the self-tests are charged to */
} td_gpu_options;

/*
 * Reports on each GPU in `devices`, which holds the CPU, and adds those that open and pass their
 * self-tests. If there is none, it says why.
 */
void td_open_gpus(td_devices *devices, const td_gpu_options *options);
