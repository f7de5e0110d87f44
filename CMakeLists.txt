cmake_minimum_required(VERSION 3.22)
project(tensord VERSION 0.1.0 DESCRIPTION "Tensor compute over HTTP" LANGUAGES C CXX)

option(TENSORD_WERROR "Treat warnings as errors" OFF)
option(TENSORD_TESTS "Build the unit tests, which need cmocka" OFF)
option(TENSORD_FUZZ "Build the fuzz targets, which need clang and TENSORD_SANITIZE" OFF)
set(TENSORD_SANITIZE "" CACHE STRING "Sanitizers to build with: address,undefined or thread")

include(cmake/Compiler.cmake)

find_package(PkgConfig REQUIRED)
set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)

add_subdirectory(core)
add_subdirectory(proto)
add_subdirectory(server)
include(cmake/Cuda.cmake)

if(TENSORD_TESTS)
    enable_testing()
    add_subdirectory(tests/unit)
endif()
if(TENSORD_FUZZ OR TENSORD_TESTS)
    add_subdirectory(tests/fuzz)
endif()
if(TENSORD_SANITIZE MATCHES address)
    add_subdirectory(tests/cuda)
endif()
