# Writes the unit and the man page during the install, since `cmake --install --prefix` and CPack
# choose the paths in them only then. Install.cmake sets the variables.

cmake_policy(VERSION 3.22)

set(unitdir lib/systemd/system) # never lib64 or a multiarch folder
foreach(folder bindir libdir docdir mandir unitdir)
    cmake_path(ABSOLUTE_PATH ${folder} BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}/")
    cmake_path(ABSOLUTE_PATH ${folder} NORMALIZE) # the prefix may itself be relative
endforeach()

macro(install_template name folder)
    message(STATUS "Installing: $ENV{DESTDIR}${folder}/${name}")
    configure_file("${CMAKE_CURRENT_LIST_DIR}/../deploy/${name}.in" "$ENV{DESTDIR}${folder}/${name}"
        @ONLY NO_SOURCE_PERMISSIONS)
    list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${folder}/${name}")
endmacro()

# The page's options are the indented lines of --help, so the two cannot disagree.
execute_process(COMMAND "${built}" --help OUTPUT_VARIABLE help COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCH "  --.*\n  --[^\n]*" options "${help}")
string(REGEX REPLACE "  (--[a-z-]+) ([A-Z]+)  +" ".TP\n.BI \\1 \" \\2\"\n" options "${options}")
string(REGEX REPLACE "  (--[a-z-]+)  +" ".TP\n.B \\1\n" options "${options}")
string(REPLACE " (default: " "\n(default: " options "${options}")
string(REPLACE "-" "\\-" options "${options}")
string(TIMESTAMP date "%Y-%m-%d" UTC)

install_template(tensord.1 "${mandir}/man1")
install_template(tensord.service "${unitdir}")
