#include "core/backend/cuda/nvrtc.cuh"

#include "core/backend/cuda/library.cuh"

#include <nvrtc.h>

struct td_nvrtc::functions {
    decltype(nvrtcCreateProgram) *create;
    decltype(nvrtcDestroyProgram) *destroy;
    decltype(nvrtcCompileProgram) *compile;
    decltype(nvrtcGetErrorString) *describe;
    decltype(nvrtcGetProgramLogSize) *log_size;
    decltype(nvrtcGetProgramLog) *log;
    decltype(nvrtcGetCUBINSize) *cubin_size;
    decltype(nvrtcGetCUBIN) *cubin;
};

td_nvrtc::td_nvrtc() : call(std::make_unique<functions>())
{
}

td_nvrtc::~td_nvrtc() = default;

td_status td_nvrtc::open(int major, int minor, td_error *error)
{
    td_library library("nvrtc", CUDART_VERSION / 1000);
    if (!library.find("nvrtcCreateProgram", &call->create) ||
        !library.find("nvrtcDestroyProgram", &call->destroy) ||
        !library.find("nvrtcCompileProgram", &call->compile) ||
        !library.find("nvrtcGetErrorString", &call->describe) ||
        !library.find("nvrtcGetProgramLogSize", &call->log_size) ||
        !library.find("nvrtcGetProgramLog", &call->log) ||
        !library.find("nvrtcGetCUBINSize", &call->cubin_size) ||
        !library.find("nvrtcGetCUBIN", &call->cubin))
        return library.failure(error);
    architecture = "--gpu-architecture=sm_" + std::to_string(10 * major + minor);
    std::string cubin;
    return compile("", &cubin, error);
}

td_status td_nvrtc::compile(const std::string &source, std::string *cubin, td_error *error) const
{
    /* With no fused multiply-add, arithmetic gives the interpreter's bits, and the CPU's. */
    const char *const options[] = {architecture.c_str(), "--std=c++17", "--fmad=false",
                                   "--device-int128", "--device-as-default-execution-space"};
    nvrtcProgram program = nullptr;
    nvrtcResult result =
        call->create(&program, source.c_str(), "kernel.cu", td_kernel_headers.count,
                     td_kernel_headers.texts, td_kernel_headers.names);
    if (result != NVRTC_SUCCESS)
        return td_fail(error, TD_DEVICE_FAILED, "NVRTC failed: %s", call->describe(result));
    std::unique_ptr<nvrtcProgram, decltype(call->destroy)> owner(&program, call->destroy);

    result = call->compile(program, sizeof options / sizeof *options, options);
    size_t size = 0;
    if (result == NVRTC_SUCCESS)
        result = call->cubin_size(program, &size);
    cubin->resize(size);
    if (result == NVRTC_SUCCESS)
        result = call->cubin(program, cubin->data());
    if (result == NVRTC_SUCCESS)
        return TD_OK;

    (void)call->log_size(program, &size);
    std::string log(size, '\0');
    (void)call->log(program, log.data());
    return td_fail(error, TD_DEVICE_FAILED, "NVRTC failed: %s: %s", call->describe(result),
                   log.c_str());
}
