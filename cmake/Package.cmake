# The Debian package, which `cpack` makes of the same files as `cmake --install`.

set(debian ${PROJECT_SOURCE_DIR}/deploy/debian)

set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${debian}/stage.cmake)
set(CPACK_PACKAGE_CONTACT "tensord maintainers <nobody@tensord.invalid>"
    CACHE STRING "The package's Maintainer field, which dpkg requires")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "tensord keeps named tensors in durable sessions, and runs PyTorch's indexing,
reduction, pairwise, construction and BLAS ops on them. Any language with an
HTTP client can use it, with JSON, CSV, npy, npz, safetensors or raw bytes.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SECTION math)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA
    ${debian}/conffiles ${debian}/postinst ${debian}/prerm ${debian}/postrm)

# dpkg-shlibdeps cannot see OpenBLAS, which is loaded at run time.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS libopenblas0-pthread)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates) # for S3 over HTTPS

include(CPack)
