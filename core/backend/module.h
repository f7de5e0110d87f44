/*
 * A back end that is loaded at run time, so that the executable starts where its libraries are
 * missing. It is built with the executable, and calls the core's functions there.
 */
#pragma once

#include "core/backend/backend.h"

/*
 * What a module exports. Opens its device `number`, counting from 0, which may take `memory_limit`
 * bytes, or a default share of its memory if that is 0. TD_DEVICE_NOT_FOUND past the last device.
 * A device works without its BLAS library, but slowly: `blas_error` says whether that loaded.
 */
typedef td_status td_module_opener(int number, size_t memory_limit, td_device **device,
                                   td_error *blas_error, td_error *error);

td_module_opener td_module_open;
