/*
 * Writes compact JSON into a job's arena, placing the commas itself.
 *
 * Start as {.job = job}. If memory runs out, the writer fills the job's error, sets `failed` and
 * ignores what follows, so one check at the end is enough.
 */
#pragma once

#include "core/base/job.h"

typedef struct td_writer {
    td_job *job; /* NULL to stay within the `text` and `capacity` given at the start */
    char *text;  /* has no NUL */
    size_t length;
    size_t capacity;
    bool failed;
} td_writer;

/* `bracket` is '{' or '[', and then '}' or ']'. */
void td_write_open(td_writer *writer, char bracket);
void td_write_close(td_writer *writer, char bracket);

/* Returns `writer`, so that a member is one line: td_write_int(td_write_key(writer, "n"), 1). */
td_writer *td_write_key(td_writer *writer, const char *key);

/* NULL is written as null, and a byte that is not UTF-8 as U+FFFD. */
void td_write_string(td_writer *writer, const char *text);
void td_write_text(td_writer *writer, const char *text, size_t length);

/* An array of up to `most` strings, or of those before the first NULL. */
void td_write_strings(td_writer *writer, const char *const *texts, size_t most);

void td_write_int(td_writer *writer, int64_t value);
void td_write_ints(td_writer *writer, const int64_t *values, int count);
void td_write_bool(td_writer *writer, bool value);

/* A finite number, with no fraction if it is whole. */
void td_write_number(td_writer *writer, double value);

/* A value that is JSON already. */
void td_write_json(td_writer *writer, const char *json);

/* Bytes as they are, with no comma before them. */
void td_write_bytes(td_writer *writer, const void *bytes, size_t size);

TD_MUST_CHECK td_status td_writer_status(const td_writer *writer);
