/* The devices that this process computes on. */
#pragma once

#include "core/backend/self_test.h"

enum { TD_MAX_DEVICES = 17 };

typedef enum td_test_result { TD_TEST_NOT_RUN, TD_TEST_PASSED, TD_TEST_FAILED } td_test_result;

/* What start-up found out about one GPU, offered or not. A reason that does not apply is empty. */
typedef struct td_gpu_report {
    char name[16];
    char why_not_offered[256];
    char why_no_cublas[256];
    char why_no_nvrtc[256];
    struct {
        td_test_result result;
        char why[128];
    } self_tests[TD_SELF_TEST_COUNT];
} td_gpu_report;

/* Filled at start, and constant afterwards. The first device is the CPU. */
typedef struct td_devices {
    td_device *all[TD_MAX_DEVICES];
    int count;
    char why_no_gpu[256]; /* empty if there is a GPU */
    td_gpu_report gpus[TD_MAX_DEVICES - 1];
    int gpu_count;
} td_devices;

/* NULL means the CPU, and "cuda" means "cuda:0". */
TD_MUST_CHECK td_status td_devices_find(const td_devices *devices, const char *name,
                                        td_device **device, td_error *error);
