# The CUDA back end: a module that the executable loads, built wherever nvcc is found.

option(TENSORD_CUDA "Build the CUDA back end, if nvcc is found" ON)

file(GLOB TENSORD_CUDA_SOURCES CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/core/backend/cuda/*.cu)
include(${PROJECT_SOURCE_DIR}/cmake/KernelHeaders.cmake)
write_kernel_headers(${PROJECT_BINARY_DIR}/kernel_headers.cu)
list(APPEND TENSORD_CUDA_SOURCES ${PROJECT_BINARY_DIR}/kernel_headers.cu)

# The driver does not run under the sanitizers. Those builds have the emulator: see tests/cuda.
if(NOT TENSORD_CUDA OR TENSORD_SANITIZE)
    file(REMOVE ${PROJECT_BINARY_DIR}/tensord-cuda.so) # one from an earlier build would go stale
    return()
endif()
find_program(CMAKE_CUDA_COMPILER NAMES $ENV{CUDACXX} nvcc PATHS /usr/local/cuda/bin)
if(NOT CMAKE_CUDA_COMPILER)
    message(STATUS "There is no nvcc, so the CUDA back end will not be built")
    return()
endif()

# Code for Hopper, and PTX that the driver compiles for any other GPU from Turing on.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
    set(CMAKE_CUDA_ARCHITECTURES "90-real;75-virtual" CACHE STRING "GPUs to compile for")
endif()
enable_language(CUDA)
if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12.8)
    message(WARNING "The CUDA back end will not be built: loading compiled kernels needs CUDA 12.8")
    return()
endif()
set(CMAKE_CUDA_FLAGS_RELEASE "-O2 -DNDEBUG")

add_library(tensord_cuda MODULE ${TENSORD_CUDA_SOURCES})
add_dependencies(tensord tensord_cuda)
target_link_libraries(tensord_cuda PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(tensord_cuda PROPERTIES
    OUTPUT_NAME tensord-cuda
    PREFIX ""
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
    CUDA_STANDARD 17
    CUDA_RUNTIME_LIBRARY Static
    CUDA_VISIBILITY_PRESET hidden)

# With no fused multiply-add, arithmetic gives the CPU's bits.
target_compile_options(tensord_cuda PRIVATE --fmad=false --extended-lambda -Xptxas=--warn-on-spills
    -Xcompiler=-Wall,-Wextra,-Wshadow,-Wno-missing-field-initializers)
if(TENSORD_WERROR)
    target_compile_options(tensord_cuda PRIVATE --Werror=all-warnings -Xptxas=--warning-as-error)
endif()
