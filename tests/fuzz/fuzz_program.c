/* An op or a program: a path below the session's, a newline and a body. */
#include "tests/fuzz/support/service.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    bytes body = (bytes){(const char *)data, size};
    bytes path = take_until(&body, '\n');
    post(path, body, NULL);
    return 0;
}
