pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET libmicrohttpd>=0.9.75 gnutls)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
include(${PROJECT_SOURCE_DIR}/cmake/Console.cmake)
write_console_source(console_files.c)
add_library(td_server STATIC ${sources} ${CMAKE_CURRENT_BINARY_DIR}/console_files.c)
target_link_libraries(td_server PUBLIC td_proto td_cpu PkgConfig::MICROHTTPD)
target_compile_definitions(td_server PUBLIC TD_RELEASE="${PROJECT_VERSION}")

# A back end that is loaded at run time finds the core's functions in the executable.
add_executable(tensord main.c)
target_link_libraries(tensord PRIVATE td_server)
set_target_properties(tensord PROPERTIES
    ENABLE_EXPORTS ON
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
