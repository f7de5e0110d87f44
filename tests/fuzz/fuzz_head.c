/* A request to any route: "METHOD TARGET", a line for each header, an empty line and a body. */
#include "tests/fuzz/support/service.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    bytes body = (bytes){(const char *)data, size};
    const char *gap = memmem(data, size, "\n\n", 2);
    bytes head = take(&body, gap ? (size_t)(gap - body.data) : size);
    take(&body, 2);
    serve(head, body, NULL);
    return 0;
}
