# CPack runs this on the staged files, to add what only the package has.

cmake_policy(VERSION 3.22)

set(root "${CPACK_TEMPORARY_DIRECTORY}")
file(COPY "${CMAKE_CURRENT_LIST_DIR}/../tensord.env" DESTINATION "${root}/etc")
file(MAKE_DIRECTORY "${root}/usr/share/lintian/overrides")
file(COPY_FILE "${CMAKE_CURRENT_LIST_DIR}/lintian-overrides"
    "${root}/usr/share/lintian/overrides/tensord")
execute_process(COMMAND gzip --best --no-name --recursive "${root}/usr/share/man"
    COMMAND_ERROR_IS_FATAL ANY)

# The builder's umask must not reach the package. The settings may come to hold a token.
execute_process(COMMAND chmod --recursive u=rwX,go=rX "${root}" COMMAND_ERROR_IS_FATAL ANY)
file(CHMOD "${root}/etc/tensord.env" PERMISSIONS OWNER_READ OWNER_WRITE)
