#include "core/exec/modules.h"

#include "core/exec/self_test.h"
#include "core/ops/module.h"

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

static td_status add_if_sound(td_devices *devices, td_device *gpu, td_budget *budget,
                              td_error *error)
{
    td_job job;
    td_job_init(&job, NULL, budget);
    td_status status = td_self_test(gpu, devices->all[0], &job);
    td_job_finish(&job);
    if (status == TD_OK) {
        devices->all[devices->count++] = gpu;
        return TD_OK;
    }
    gpu->close(gpu);
    return td_fail(error, TD_DEVICE_FAILED, "the self-test failed: %s", job.error.detail);
}

/* Fails, for the first GPU's reason, unless one is added. */
static td_status add_gpus(td_devices *devices, size_t memory_limit, td_budget *budget,
                          td_error *first_error)
{
    td_module_opener *opener = NULL;
    TD_TRY(load(&opener, first_error));
    for (int number = 0; opener && number < TD_MAX_DEVICES - 1; number++) {
        td_device *gpu = NULL;
        td_error later_error;
        td_error *error = number == 0 ? first_error : &later_error;
        td_status status = opener(number, memory_limit, &gpu, error);
        if (status == TD_DEVICE_NOT_FOUND)
            break;
        if (status != TD_OK || add_if_sound(devices, gpu, budget, error) != TD_OK)
            fprintf(stderr, "tensord: not offering GPU %d: %s\n", number, error->detail);
    }
    return devices->count > 1 ? TD_OK : TD_DEVICE_NOT_FOUND;
}

void td_open_gpus(td_devices *devices, size_t memory_limit, td_budget *budget)
{
    td_error error;
    if (add_gpus(devices, memory_limit, budget, &error) != TD_OK)
        snprintf(devices->why_no_gpu, sizeof devices->why_no_gpu, "%.255s", error.detail);
}
