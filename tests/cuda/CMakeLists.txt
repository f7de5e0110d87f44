# The CUDA back end's own sources, compiled for the host over the emulator in shim/. The module goes
# to a folder of its own, with a copy of the executable, so that no other tensord ever loads it.

set(sources ${TENSORD_CUDA_SOURCES})
list(FILTER sources EXCLUDE REGEX "/libraries\\.cu$")
set_source_files_properties(${sources} PROPERTIES LANGUAGE CXX)
file(GLOB shim CONFIGURE_DEPENDS shim/*.cpp)

add_library(emulated_cuda MODULE EXCLUDE_FROM_ALL ${sources} ${shim})
target_include_directories(emulated_cuda PRIVATE shim)
target_compile_definitions(emulated_cuda PRIVATE TD_MOST_QUEUED_WORK=16384)
target_compile_options(emulated_cuda PRIVATE -std=gnu++17 -fno-strict-aliasing -Wno-unknown-pragmas)
set_target_properties(emulated_cuda PROPERTIES
    OUTPUT_NAME tensord-cuda
    PREFIX ""
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/emulated
    CXX_VISIBILITY_PRESET hidden)

add_custom_target(emulated
    COMMAND ${CMAKE_COMMAND} -E copy_if_different $<TARGET_FILE:tensord> ${PROJECT_BINARY_DIR}/emulated
    DEPENDS tensord emulated_cuda)
