/* Loads the CUDA back end, which is found by its place relative to the executable. */
#pragma once

#include "core/exec/devices.h"

/*
 * Adds each GPU that opens and passes its self-test to `devices`, which holds the CPU, or says why
 * there is none. `memory_limit` is as in module.h. The tests are charged to `budget`.
 */
void td_open_gpus(td_devices *devices, size_t memory_limit, td_budget *budget);
