/*
 * A CSV file, as a matrix and as columns. The text after a form feed is repeated until the file is
 * longer than a window, which no input is by itself.
 */
#include "tests/fuzz/support/upload.h"

#include <stdlib.h>
#include <string.h>

enum { LONG_BYTES = 160 << 10, ONE_IN = 64 };

static void check(bytes input)
{
    td_body_role role = absorb(1, input) % 2 ? TD_BODY_TENSOR : TD_BODY_FILE;
    check_upload(role, td_format_media_type(TD_FORMAT_CSV), input);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    bytes rows = {(const char *)data, size};
    bytes head = take_until(&rows, '\f');
    if (rows.size == 0) {
        check(head);
        return 0;
    }

    /* Most get only a few copies, since a long file takes the time of hundreds of short ones. */
    size_t copies = absorb(0, rows) % ONE_IN == 0 ? LONG_BYTES / rows.size : 3;
    char *file = malloc(head.size + copies * rows.size + 1);
    REQUIRE(file);
    char *end = mempcpy(file, head.data, head.size);
    while (copies-- > 0)
        end = mempcpy(end, rows.data, rows.size);
    check((bytes){file, (size_t)(end - file)});
    free(file);
    return 0;
}
