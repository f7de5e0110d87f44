pkg_check_modules(CJSON REQUIRED IMPORTED_TARGET libcjson)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c *.cpp)
add_library(td_proto STATIC ${sources})
target_link_libraries(td_proto PUBLIC td_store PkgConfig::CJSON)
