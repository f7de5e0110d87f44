/* A safetensors file of any number of tensors. */
#include "tests/fuzz/support/upload.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_upload(TD_BODY_FILE, td_format_media_type(TD_FORMAT_SAFETENSORS),
                 (bytes){(const char *)data, size});
    return 0;
}
