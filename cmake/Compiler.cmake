# Language levels and flags for every target.

if(NOT CMAKE_BUILD_TYPE AND NOT TENSORD_SANITIZE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_C_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include_directories(${PROJECT_SOURCE_DIR})
add_compile_definitions(_GNU_SOURCE)

# A fused multiply-add rounds differently, so results would depend on the CPU level.
set(host_flags -ffp-contract=off -fno-math-errno -fno-trapping-math -fno-plt -fstack-protector-strong
    -Wall -Wextra -Wshadow -Wvla -Wformat=2 -Wno-missing-field-initializers)
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    # GCC would copy and clear each layout with a string instruction, which takes 20 ns to start.
    list(APPEND host_flags -mstringop-strategy=libcall)
endif()
if(TENSORD_WERROR)
    list(APPEND host_flags -Werror)
endif()
if(TENSORD_SANITIZE)
    list(APPEND host_flags -O1 -g1 -fno-omit-frame-pointer
        -fsanitize=${TENSORD_SANITIZE} -fno-sanitize-recover=all)
    add_link_options(-fsanitize=${TENSORD_SANITIZE})
endif()
if(TENSORD_FUZZ)
    # core/base/memory.c poisons its own blocks under gcc's name for ASan, which clang 14 lacks.
    # Warnings are left to the gcc build; clang has hundreds, of loops that sanitizers keep scalar.
    list(APPEND host_flags -fsanitize=fuzzer-no-link -D__SANITIZE_ADDRESS__ -w)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${host_flags}>"
    "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>")
