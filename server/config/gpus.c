#include "server/config/gpus.h"

#include "core/backend/modules.h"

#include <string.h>

static void log_report(const td_gpu_report *gpu, const td_settings *settings)
{
    for (int i = 0; i < TD_SELF_TEST_COUNT; i++) {
        if (gpu->self_tests[i].result == TD_TEST_FAILED)
            td_log(TD_ERROR, "%s failed its %s self-test: %s", gpu->name, td_self_test_name(i),
                   gpu->self_tests[i].why);
    }
    if (*gpu->why_no_cublas)
        td_log(TD_WARN, "%s has no cuBLAS, so its matrix products will be slow: %s", gpu->name,
               gpu->why_no_cublas);
    if (*gpu->why_no_nvrtc)
        td_log(TD_WARN, "%s compiles no kernels, so its ops will be slower: %s", gpu->name,
               gpu->why_no_nvrtc);
    if (*gpu->why_not_offered)
        td_log(TD_ERROR, "%s is not offered: %s", gpu->name, gpu->why_not_offered);
    else if (strcmp(settings->gpu_self_test, "all") != 0)
        td_log(TD_WARN, "%s is offered without all its self-tests, so its answers may be wrong",
               gpu->name);
    else
        td_log(TD_INFO, "%s passed its self-tests", gpu->name);
}

static void log_failed_compile(const char *device, const char *why)
{
    td_log(TD_WARN, "%s could not compile a kernel, and will interpret it: %s", device, why);
}

td_status td_start_gpus(const td_settings *settings, td_budget *budget, td_devices *devices,
                        td_error *error)
{
    td_open_gpus(devices, &(td_gpu_options){{(size_t)settings->max_device_memory,
                                             settings->gpu_compile, log_failed_compile},
                                            settings->gpu_self_test,
                                            budget});
    for (int i = 0; i < devices->gpu_count; i++)
        log_report(&devices->gpus[i], settings);
    if (!settings->require_gpu)
        return TD_OK;

    /* Sessions name their GPU, so a working one cannot replace one that has failed. */
    for (int i = 0; i < devices->gpu_count; i++) {
        const td_gpu_report *gpu = &devices->gpus[i];
        if (*gpu->why_not_offered)
            return td_fail(error, TD_DEVICE_FAILED, "--require-gpu is set, but %s is unusable: %s",
                           gpu->name, gpu->why_not_offered);
    }
    if (devices->gpu_count == 0)
        return td_fail(error, TD_DEVICE_NOT_FOUND, "--require-gpu is set, but there is no GPU: %s",
                       devices->why_no_gpu);
    return TD_OK;
}
