/*
 * A back end that is loaded at run time, so that the executable starts where its libraries are
 * missing. It is built with the executable, and calls the core's functions there.
 */
#pragma once

#include "core/backend/backend.h"

/* When an expression gets a kernel of its own. The bits are the same with or without one. */
typedef enum td_compile_mode {
    TD_COMPILE_AUTO,   /* once it has had enough use, and with no request waiting for it */
    TD_COMPILE_ALWAYS, /* before its first use */
    TD_COMPILE_NEVER,
} td_compile_mode;

typedef struct td_module_options {
    size_t memory_limit; /* of each device, in bytes; or 0, for a default share of its memory */
    td_compile_mode compile;

    /* Told, on any thread, why a kernel that no request was waiting for could not be compiled. */
    void (*report_failed_compile)(const char *device, const char *why);
} td_module_options;

/* A device works without these libraries, but slowly. Each is zeroed, or says why not. */
typedef struct td_module_report {
    td_error blas;
    td_error compiler;
} td_module_report;

/* What a module exports. Opens device `number`, from 0; TD_DEVICE_NOT_FOUND past the last. */
typedef td_status td_module_opener(int number, const td_module_options *options, td_device **device,
                                   td_module_report *report, td_error *error);

td_module_opener td_module_open;
