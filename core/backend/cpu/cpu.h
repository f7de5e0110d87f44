/* The CPU back end. */
#pragma once

#include "core/backend/backend.h"
#include "core/base/pool.h"

/*
 * Starts a compute pool of `threads`. `level` is the name of a CPU level, or NULL for the best that
 * this machine runs; one that it cannot run is an error. Free the device with its `close`.
 */
TD_MUST_CHECK td_status td_cpu_open(int threads, const char *level, td_device **device,
                                    td_error *error);

const char *td_cpu_level(const td_device *device);
td_pool *td_cpu_pool(const td_device *device);

/* The levels that this machine runs, lowest first; NULL past the last. */
const char *td_cpu_level_at(int number);
