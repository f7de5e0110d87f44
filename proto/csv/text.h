/* A CSV file's text as it arrives: in UTF-8 if it came in UTF-16, and with no byte order mark. */
#pragma once

#include "proto/formats/byte_queue.h"

#include <iconv.h>

typedef struct td_csv_text {
    td_byte_queue queue; /* a NUL follows it */
    bool is_utf16;

    /* Private. */
    bool has_begun;
    iconv_t converter;
    td_byte_queue units; /* the start of a character whose end is yet to come */
} td_csv_text;

/* The job frees it. */
TD_MUST_CHECK td_status td_csv_text_init(td_csv_text *text, td_job *job);

/* The first piece must hold all of any byte order mark. */
TD_MUST_CHECK td_status td_csv_text_feed(td_csv_text *text, const char *bytes, size_t size);

/* Ends the last line, if the file did not. */
TD_MUST_CHECK td_status td_csv_text_end(td_csv_text *text);
