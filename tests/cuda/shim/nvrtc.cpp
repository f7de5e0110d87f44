/*
 * Compiles a kernel for the host, as a shared library whose path then stands for its machine code.
 *
 * EMULATOR_KERNELS gets a folder for each set of headers, with those headers, the options, and each
 * source and its library. Other servers reuse the libraries, and tests/cuda/real_nvrtc.py the rest.
 */
#include "nvrtc.h"

#include "cuda_runtime.h"

#include <dlfcn.h>
#include <filesystem>
#include <fstream>
#include <set>
#include <unistd.h>
#include <vector>

namespace fs = std::filesystem;

struct emulated_program {
    std::string source;
    fs::path folder;
    std::string library;
    std::string log;
};

namespace
{

std::string digest(const std::string &text)
{
    return std::to_string(std::hash<std::string>()(text));
}

/* Other threads and servers may be making the same file. */
std::string draft_of(const fs::path &path)
{
    return path.string() + "." + std::to_string(gettid());
}

void write_once(const fs::path &path, const std::string &text)
{
    if (fs::exists(path))
        return;
    fs::create_directories(path.parent_path());
    std::ofstream(draft_of(path)) << text;
    fs::rename(draft_of(path), path);
}

/* The host's own C library serves, so the headers are found only by their quoted names. */
bool build_library(emulated_program *program, const fs::path &source)
{
    Dl_info module;
    dladdr((void *)build_library, &module);
    std::string draft = draft_of(program->library);
    std::string command =
        "echo 'extern \"C\" const auto entry = emulator::describe<kernel>(kernel);'"
        " | " KERNEL_COMPILER " -std=gnu++17 -shared -fPIC -ffp-contract=off"
        " -fno-strict-aliasing -fno-gnu-unique -Wl,-Bsymbolic -iquote '" +
        program->folder.string() + "' -include '" + source.string() + "' -x c++ - -x none '" +
        module.dli_fname + "' -o '" + draft + "' 2>&1";
    FILE *output = popen(command.c_str(), "r");
    for (int next; (next = fgetc(output)) != EOF;)
        program->log += (char)next;
    return pclose(output) == 0 && rename(draft.c_str(), program->library.c_str()) == 0;
}

const emulator::symbols functions = {
    {"nvrtcGetErrorString", (void *)nvrtcGetErrorString},
    {"nvrtcCreateProgram", (void *)nvrtcCreateProgram},
    {"nvrtcDestroyProgram", (void *)nvrtcDestroyProgram},
    {"nvrtcCompileProgram", (void *)nvrtcCompileProgram},
    {"nvrtcGetProgramLogSize", (void *)nvrtcGetProgramLogSize},
    {"nvrtcGetProgramLog", (void *)nvrtcGetProgramLog},
    {"nvrtcGetCUBINSize", (void *)nvrtcGetCUBINSize},
    {"nvrtcGetCUBIN", (void *)nvrtcGetCUBIN},
};

} // namespace

const emulator::symbols *emulator::nvrtc()
{
    return getenv("EMULATOR_KERNELS") ? &functions : nullptr;
}

const char *nvrtcGetErrorString(nvrtcResult)
{
    return "an emulated fault";
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *program, const char *source, const char *,
                               int header_count, const char *const *headers,
                               const char *const *header_names)
{
    if (std::set<std::string>(header_names, header_names + header_count).size() !=
        (size_t)header_count)
        return NVRTC_ERROR_INVALID_INPUT;
    std::string all;
    for (int i = 0; i < header_count; i++)
        all += headers[i];
    *program = new emulated_program{source, fs::path(getenv("EMULATOR_KERNELS")) / digest(all)};
    for (int i = 0; i < header_count; i++)
        write_once((*program)->folder / header_names[i], headers[i]);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *program)
{
    delete *program;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int option_count, const char *const *options)
{
    if (program->source.empty())
        return NVRTC_SUCCESS;
    if (emulator::setting("EMULATOR_BAD_NVRTC", 0))
        return NVRTC_ERROR_COMPILATION;
    std::string lines;
    for (int i = 0; i < option_count; i++)
        lines += std::string(options[i]) + "\n";
    write_once(program->folder / "options", lines);

    fs::path source = program->folder / (digest(program->source) + ".cu");
    write_once(source, program->source);
    program->library = fs::path(source).replace_extension("so");
    bool built = fs::exists(program->library) || build_library(program, source);
    emulator::trace("compile\n");
    return built ? NVRTC_SUCCESS : NVRTC_ERROR_COMPILATION;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t *size)
{
    *size = program->log.size() + 1;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char *log)
{
    strcpy(log, program->log.c_str());
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t *size)
{
    *size = program->library.size() + 1;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char *cubin)
{
    strcpy(cubin, program->library.c_str());
    return NVRTC_SUCCESS;
}

/* The runtime's part. */

cudaError_t cudaLibraryLoadData(cudaLibrary_t *library, const void *code, void *, void *, int,
                                void *, void *, int)
{
    *library = (cudaLibrary_t)emulator::real_dlopen(static_cast<const char *>(code), RTLD_NOW);
    emulator::insist(*library, *library ? "" : dlerror());
    return emulator::status();
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t *kernel, cudaLibrary_t library, const char *name)
{
    emulator::insist(emulator::real_dlsym(library, name), "a library has no such kernel");
    *kernel = static_cast<cudaKernel_t>(emulator::real_dlsym(library, "entry"));
    return emulator::status();
}

cudaError_t cudaLibraryUnload(cudaLibrary_t library)
{
    dlclose(library);
    return emulator::status();
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, cudaKernel_t kernel,
                                void **arguments)
{
    std::vector<std::vector<char>> copies;
    for (size_t size : kernel->sizes) {
        const char *bytes = static_cast<const char *>(*arguments++);
        copies.emplace_back(bytes, bytes + size);
    }
    emulator::trace("compiled\n");
    return emulator::launch(*config, [kernel, copies]() mutable {
        void *const pointers[] = {copies[0].data(), copies[1].data(), copies[2].data()};
        kernel->call(pointers);
    });
}
