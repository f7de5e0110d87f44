pkg_check_modules(CJSON REQUIRED IMPORTED_TARGET libcjson)
find_path(FAST_FLOAT_INCLUDE_DIR fast_float/fast_float.h REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c *.cpp)
add_library(td_proto STATIC ${sources})
target_include_directories(td_proto SYSTEM PRIVATE ${FAST_FLOAT_INCLUDE_DIR})
target_link_libraries(td_proto PUBLIC td_store PkgConfig::CJSON)

# Not every distribution packages Dragonbox. Without it floats print the same, but more slowly.
find_package(dragonbox QUIET)
if(dragonbox_FOUND)
    target_link_libraries(td_proto PRIVATE dragonbox::dragonbox)
endif()
