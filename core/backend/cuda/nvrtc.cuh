/* NVRTC, which compiles CUDA C++ at run time. */
#pragma once

#include "core/backend/cuda/gpu.cuh"

#include <memory>
#include <string>

/* The headers that generated kernels include; the build writes this table. */
struct td_embedded_headers {
    int count;
    const char *const *names;
    const char *const *texts;
};
extern const td_embedded_headers td_kernel_headers;

class td_nvrtc
{
  public:
    td_nvrtc();
    ~td_nvrtc();

    /* Loads the library, and checks that it can compile for that compute capability. */
    TD_MUST_CHECK td_status open(int major, int minor, td_error *error);

    /* Gives machine code. May be called from several threads at once. */
    TD_MUST_CHECK td_status compile(const std::string &source, std::string *cubin,
                                    td_error *error) const;

  private:
    struct functions;
    std::unique_ptr<functions> call;
    std::string architecture;
};
