/*
 * NVIDIA's libraries are hundreds of megabytes that a machine with no GPU should neither need nor
 * wait for. So each is loaded once a GPU has been found, and not by the dynamic linker.
 */
#pragma once

#include "core/backend/cuda/gpu.cuh"

#include <dlfcn.h>
#include <stdio.h>

/* It stays loaded. */
class td_library
{
  public:
    td_library(const char *name, int major_version)
    {
        char file[32];
        snprintf(file, sizeof file, "lib%s.so.%d", name, major_version);
        handle = dlopen(file, RTLD_NOW);
    }

    template <typename Function> bool find(const char *name, Function **function) const
    {
        *function = handle ? reinterpret_cast<Function *>(dlsym(handle, name)) : nullptr;
        return *function != nullptr;
    }

    /* Says why the last `find` failed. */
    TD_MUST_CHECK td_status failure(td_error *error) const
    {
        return td_fail(error, TD_DEVICE_FAILED, "%s", dlerror());
    }

  private:
    void *handle;
};
