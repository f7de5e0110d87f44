# The CUDA back end's own sources, compiled for the host over the emulator in shim/. The module goes
# to a folder of its own, with a copy of the executable, so that no other tensord ever loads it.

add_library(emulator OBJECT EXCLUDE_FROM_ALL shim/runtime.cpp shim/streams.cpp shim/threads.cpp)
target_include_directories(emulator PUBLIC shim)
target_compile_options(emulator PUBLIC -std=gnu++17 -fno-strict-aliasing -Wno-unknown-pragmas)
set_target_properties(emulator PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)

set(sources ${TENSORD_CUDA_SOURCES})
list(FILTER sources EXCLUDE REGEX "/sort\\.cu$")
set_source_files_properties(${sources} PROPERTIES LANGUAGE CXX)

add_library(emulated_cuda MODULE EXCLUDE_FROM_ALL ${sources} shim/cublas.cpp shim/nvrtc.cpp
    shim/sort.cpp)
target_link_libraries(emulated_cuda PRIVATE emulator)
target_compile_options(emulated_cuda PRIVATE -include cuda_runtime.h) # as nvcc does
set(kernel_compiler "${CMAKE_CXX_COMPILER} -include ${CMAKE_CURRENT_SOURCE_DIR}/shim/language.h")
if(TENSORD_SANITIZE)
    string(APPEND kernel_compiler " -fsanitize=${TENSORD_SANITIZE} -fno-sanitize-recover=all")
endif()
target_compile_definitions(emulated_cuda PRIVATE TD_MOST_QUEUED_WORK=16384)
set_source_files_properties(shim/nvrtc.cpp PROPERTIES COMPILE_DEFINITIONS
    "KERNEL_COMPILER=\"${kernel_compiler}\"")
set_target_properties(emulated_cuda PROPERTIES
    OUTPUT_NAME tensord-cuda
    PREFIX ""
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/emulated
    CXX_VISIBILITY_PRESET hidden)

add_executable(test_streams EXCLUDE_FROM_ALL test_streams.cpp)
target_link_libraries(test_streams PRIVATE emulator Threads::Threads)
set_target_properties(test_streams PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/emulated)

add_custom_target(emulated
    COMMAND ${CMAKE_COMMAND} -E copy_if_different $<TARGET_FILE:tensord> ${PROJECT_BINARY_DIR}/emulated
    DEPENDS tensord emulated_cuda test_streams)
