/* A tensor in JSON. */
#include "tests/fuzz/support/upload.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_upload(TD_BODY_TENSOR, "application/json", (bytes){(const char *)data, size});
    return 0;
}
