file(GLOB support CONFIGURE_DEPENDS support/*.c)
file(GLOB targets CONFIGURE_DEPENDS fuzz_*.c)
add_library(td_fuzz STATIC ${support})
target_link_libraries(td_fuzz PUBLIC td_server)

add_executable(write_examples write_examples.c)
target_link_libraries(write_examples PRIVATE td_ops)

# Without libFuzzer the targets are only compiled, for the warnings and for clang-tidy.
if(NOT TENSORD_FUZZ)
    add_library(td_fuzz_targets OBJECT ${targets})
    target_link_libraries(td_fuzz_targets PRIVATE td_fuzz)
    return()
endif()

# Tracing the values that kernels compare would cost more than the kernels do.
target_compile_options(td_kernels_baseline PRIVATE -fno-sanitize-coverage=trace-cmp)

add_custom_target(fuzz DEPENDS write_examples)
foreach(source ${targets})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE td_fuzz)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
    add_dependencies(fuzz ${name})
endforeach()
