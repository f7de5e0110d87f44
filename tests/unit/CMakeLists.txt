pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# Each <folder>/test_<topic>.c is a program, built with that folder's other sources.
function(tensord_unit_tests folder)
    file(GLOB tests CONFIGURE_DEPENDS ${folder}/test_*.c)
    file(GLOB support CONFIGURE_DEPENDS ${folder}/*.c)
    list(FILTER support EXCLUDE REGEX "/test_[^/]*$")
    foreach(test ${tests})
        get_filename_component(topic ${test} NAME_WE)
        add_executable(${folder}_${topic} ${test} ${support})
        target_link_libraries(${folder}_${topic} PRIVATE PkgConfig::CMOCKA ${ARGN})
        add_test(NAME ${folder}_${topic} COMMAND ${folder}_${topic})
    endforeach()
endfunction()

tensord_unit_tests(core td_proto td_cpu) # programs are easiest to read as JSON
target_link_options(core_test_cache PRIVATE LINKER:--wrap=td_wait_at_most)
target_link_options(core_test_write_queue PRIVATE LINKER:--wrap=td_now_ns)
tensord_unit_tests(proto td_proto)
tensord_unit_tests(server td_server)
