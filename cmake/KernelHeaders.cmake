# Writes the source file that holds the headers which NVRTC needs to compile a generated kernel.

# Appends to `names` and `texts`.
function(embed_header file name)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${file})
    file(READ ${PROJECT_SOURCE_DIR}/${file} text)
    set(names "${names}\"${name}\",\n" PARENT_SCOPE)
    set(texts "${texts}R\"header(${text})header\",\n" PARENT_SCOPE)
endfunction()

function(write_kernel_headers output)
    set(names "")
    set(texts "")
    file(GLOB files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
        ${PROJECT_SOURCE_DIR}/core/backend/cuda/kernels/*.cuh
        ${PROJECT_SOURCE_DIR}/core/backend/scalar/*.h)
    foreach(file IN LISTS files ITEMS core/graph/primitives.h core/tensor/dtype.h core/tensor/half.h)
        embed_header(${file} ${file})
    endforeach()
    foreach(name float.h math.h stdbool.h stddef.h stdint.h string.h)
        embed_header(core/backend/cuda/kernels/libc.cuh ${name})
    endforeach()

    file(CONFIGURE OUTPUT ${output} @ONLY CONTENT [[
#include "core/backend/cuda/nvrtc.cuh"

static const char *const names[] = {
@names@};
static const char *const texts[] = {
@texts@};
const td_embedded_headers td_kernel_headers = {sizeof names / sizeof *names, names, texts};
]])
endfunction()
