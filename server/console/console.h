/* The console's files, which cmake/Console.cmake compiles into the binary. */
#pragma once

#include "proto/api/reply.h"

typedef struct td_console_file {
    const char *path; /* in a URL */
    const char *media_type;
    td_segment contents;
} td_console_file;

/* Ends with an entry whose path is NULL. */
extern const td_console_file td_console_files[];
