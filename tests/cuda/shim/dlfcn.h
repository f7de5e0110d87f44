/* The back end finds the emulated libraries with dlopen and dlsym, as it does the real ones. */
#pragma once
#pragma GCC system_header

#include_next <dlfcn.h>
#include <map>
#include <string>

namespace emulator
{

using symbols = std::map<std::string, void *>;

/* Null if it is not installed. */
const symbols *cublas();
const symbols *nvrtc();

inline constexpr auto real_dlopen = dlopen;
inline constexpr auto real_dlsym = dlsym;

/* For one that is not installed, the system's loader finds no such release, and says so. */
inline void *open_library(const std::string &name, int flags)
{
    const symbols *library = name.find("cublas") != std::string::npos ? cublas() : nvrtc();
    return library ? const_cast<symbols *>(library) : real_dlopen(name.c_str(), flags);
}

inline void *find_symbol(void *library, const char *name)
{
    return static_cast<symbols *>(library)->at(name);
}

} // namespace emulator

#define dlopen emulator::open_library
#define dlsym emulator::find_symbol
