find_path(FAST_FLOAT_INCLUDE_DIR fast_float/fast_float.h REQUIRED)
find_package(dragonbox REQUIRED)
pkg_check_modules(ARCHIVES REQUIRED IMPORTED_TARGET libzip>=1.7 zlib)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c *.cpp)
add_library(td_proto STATIC ${sources})
target_include_directories(td_proto SYSTEM PRIVATE ${FAST_FLOAT_INCLUDE_DIR})
target_link_libraries(td_proto PUBLIC td_store PRIVATE dragonbox::dragonbox PkgConfig::ARCHIVES)

# CMake omits the flag where it is the compiler's default, but it is not clang-tidy 14's.
set_source_files_properties(json/number_text.cpp PROPERTIES COMPILE_OPTIONS -std=gnu++17)
