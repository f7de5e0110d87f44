#include "core/backend/devices.h"

#include <string.h>

td_status td_devices_find(const td_devices *devices, const char *name, td_device **device,
                          td_error *error)
{
    const char *wanted = !name ? "cpu" : strcmp(name, "cuda") == 0 ? "cuda:0" : name;
    for (int i = 0; i < devices->count; i++) {
        if (strcmp(devices->all[i]->name, wanted) == 0) {
            *device = devices->all[i];
            return TD_OK;
        }
    }
    if (devices->count == 1)
        return td_fail_param(error, TD_DEVICE_NOT_FOUND, "device",
                             "there is no device '%.64s', only 'cpu': %s", wanted,
                             devices->why_no_gpu);
    return td_fail_param(error, TD_DEVICE_NOT_FOUND, "device",
                         "there is no device '%.64s'; /v1/info lists those there are", wanted);
}
