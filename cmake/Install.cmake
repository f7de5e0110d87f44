# What `cmake --install` puts under its prefix. The image is built without the manual and most of
# deploy/, so those must not be read until then.

include(GNUInstallDirs)

install(TARGETS tensord)

# The executable looks for the module relative to itself, so any prefix will do.
if(TARGET tensord_cuda)
    install(TARGETS tensord_cuda DESTINATION ${CMAKE_INSTALL_LIBDIR}/tensord)
endif()
file(RELATIVE_PATH module_folder ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/tensord)
set_property(SOURCE core/backend/modules.c TARGET_DIRECTORY td_backend
    PROPERTY COMPILE_DEFINITIONS TD_MODULE_FOLDER="${module_folder}")

# Laid out as in the source, so that the pages' links to one another hold.
install(FILES README.md CHANGELOG.md CONTRIBUTING.md TYPE DOC)
install(DIRECTORY docs examples TYPE DOC USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE)
install(FILES deploy/alerts.yaml deploy/tensord.env DESTINATION ${CMAKE_INSTALL_DOCDIR}/deploy)

install(CODE "
    set(built \"$<TARGET_FILE:tensord>\")
    set(version \"${PROJECT_VERSION}\")
    set(bindir \"${CMAKE_INSTALL_BINDIR}\")
    set(libdir \"${CMAKE_INSTALL_LIBDIR}\")
    set(docdir \"${CMAKE_INSTALL_DOCDIR}\")
    set(mandir \"${CMAKE_INSTALL_MANDIR}\")")
install(SCRIPT cmake/InstallTemplates.cmake)
