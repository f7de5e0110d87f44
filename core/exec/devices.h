/* The devices that this process computes on. */
#pragma once

#include "core/ops/device.h"

enum { TD_MAX_DEVICES = 17 };

/* Filled at start, and constant afterwards. The first device is the CPU. */
typedef struct td_devices {
    td_device *all[TD_MAX_DEVICES];
    int count;
    char why_no_gpu[256]; /* empty if there is one */
} td_devices;

/* NULL means the CPU, and "cuda" means "cuda:0". */
TD_MUST_CHECK td_status td_devices_find(const td_devices *devices, const char *name,
                                        td_device **device, td_error *error);
