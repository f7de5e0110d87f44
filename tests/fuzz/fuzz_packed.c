/* An untyped file of tensors, seeded with npz and gzip. */
#include "tests/fuzz/support/upload.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_upload(TD_BODY_FILE, NULL, (bytes){(const char *)data, size});
    return 0;
}
