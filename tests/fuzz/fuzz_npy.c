/* A tensor with no Content-Type: npy, raw if the query has a shape, or whatever it looks like. */
#include "tests/fuzz/support/upload.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_upload(TD_BODY_TENSOR, NULL, (bytes){(const char *)data, size});
    return 0;
}
