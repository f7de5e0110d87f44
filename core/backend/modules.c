#include "core/backend/modules.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define MODULE "tensord-cuda.so"
#define INSTALLED_MODULE TD_MODULE_FOLDER "/" MODULE /* relative to the executable */

/* The module is never unloaded: the CUDA runtime leaves threads and exit handlers in it. */
static td_status load(td_module_opener **opener, td_error *error)
{
    char path[PATH_MAX + sizeof INSTALLED_MODULE] = "";
    char *slash = readlink("/proc/self/exe", path, PATH_MAX - 1) > 0 ? strrchr(path, '/') : NULL;
    if (!slash)
        return td_fail(error, TD_DEVICE_NOT_FOUND, "without /proc, " MODULE " cannot be found");
    memcpy(slash + 1, MODULE, sizeof MODULE); /* where a build leaves it */
    if (access(path, F_OK) != 0)
        memcpy(slash + 1, INSTALLED_MODULE, sizeof INSTALLED_MODULE);
    if (access(path, F_OK) != 0)
        return td_fail(error, TD_DEVICE_NOT_FOUND,
                       "this build has no CUDA back end: " MODULE
                       " is neither beside the executable nor in " TD_MODULE_FOLDER);

    void *module = dlopen(path, RTLD_NOW);
    *opener = module ? (td_module_opener *)dlsym(module, "td_module_open") : NULL;
    return *opener ? TD_OK : td_fail(error, TD_DEVICE_NOT_FOUND, "%s", dlerror());
}

/* A failure does not stop the later tests, unless it has lost the GPU. */
static void run_self_tests(td_device *gpu, td_device *cpu, const td_gpu_options *options,
                           td_gpu_report *report)
{
    char failed[128] = "";
    for (int i = 0; i < TD_SELF_TEST_COUNT && gpu->healthy(gpu); i++) {
        const char *name = td_self_test_name(i);
        if (strcmp(options->self_test, "all") != 0 && strcmp(options->self_test, name) != 0)
            continue;
        td_job job;
        td_job_init(&job, NULL, options->budget);
        bool passed = td_self_test(i, gpu, cpu, &job) == TD_OK;
        td_job_finish(&job);
        report->self_tests[i].result = passed ? TD_TEST_PASSED : TD_TEST_FAILED;
        if (passed)
            continue;
        snprintf(report->self_tests[i].why, sizeof report->self_tests[i].why, "%.127s",
                 job.error.detail);
        size_t used = strlen(failed);
        snprintf(failed + used, sizeof failed - used, "%s%s", used ? ", " : "", name);
    }
    if (*failed)
        snprintf(report->why_not_offered, sizeof report->why_not_offered,
                 "it failed the self-tests of %s", failed);
}

/* Fails only if there is no GPU of the next number. */
static td_status add_next_gpu(td_devices *devices, td_module_opener *opener,
                              const td_gpu_options *options, td_error *error)
{
    int number = devices->gpu_count;
    td_device *gpu = NULL;
    td_module_report libraries = {0};
    td_status status = opener(number, &options->module, &gpu, &libraries, error);
    if (status == TD_DEVICE_NOT_FOUND)
        return status;

    td_gpu_report *report = &devices->gpus[devices->gpu_count++];
    snprintf(report->name, sizeof report->name, "cuda:%u", (uint8_t)number);
    if (status != TD_OK) {
        snprintf(report->why_not_offered, sizeof report->why_not_offered, "%.255s", error->detail);
        return TD_OK;
    }
    snprintf(report->why_no_cublas, sizeof report->why_no_cublas, "%.255s", libraries.blas.detail);
    snprintf(report->why_no_nvrtc, sizeof report->why_no_nvrtc, "%.255s",
             libraries.compiler.detail);
    gpu->host = devices->all[0];
    run_self_tests(gpu, devices->all[0], options, report);
    if (*report->why_not_offered)
        gpu->close(gpu);
    else
        devices->all[devices->count++] = gpu;
    return TD_OK;
}

void td_open_gpus(td_devices *devices, const td_gpu_options *options)
{
    td_error error;
    td_module_opener *opener = NULL;
    td_status status = load(&opener, &error);
    while (status == TD_OK && devices->gpu_count < (int)TD_COUNT_OF(devices->gpus))
        status = add_next_gpu(devices, opener, options, &error);

    const td_gpu_report *first = devices->gpus;
    if (devices->gpu_count == 0)
        snprintf(devices->why_no_gpu, sizeof devices->why_no_gpu, "%.255s", error.detail);
    else if (devices->count == 1)
        snprintf(devices->why_no_gpu, sizeof devices->why_no_gpu, "%.15s is not offered: %.220s",
                 first->name, first->why_not_offered);
}
