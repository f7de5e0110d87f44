/*
 * Protobuf's wire format, read in place. Nothing here recurses, or allocates by a declared size.
 *
 * Like the graph's builders, these functions fail by filling the job's error and jumping to the
 * reader's `escape`. All that they make is in an arena, so nothing is lost by that.
 */
#pragma once

#include "core/base/job.h"

#include <setjmp.h>

typedef struct td_pb_reader {
    td_job *job; /* has the error, and what is needed only while reading */
    jmp_buf escape;
    int64_t work_left; /* in fields and copied bytes, since a message may be read many times */
} td_pb_reader;

/* A message, a string, or packed numbers. */
typedef struct td_pb_bytes {
    const uint8_t *start;
    size_t size;
} td_pb_bytes;

typedef enum td_pb_type { TD_PB_VARINT, TD_PB_FIXED64, TD_PB_BYTES, TD_PB_FIXED32 = 5 } td_pb_type;

typedef struct td_pb_field {
    uint64_t number;
    td_pb_type type;
    uint64_t value;    /* or 0, for bytes */
    td_pb_bytes bytes; /* or none, for a number */
    size_t repeats;    /* from td_pb_index */
} td_pb_field;

td_pb_reader td_pb_reader_for(td_job *job, size_t file_size);

_Noreturn TD_PRINTF(3, 4) void td_pb_refuse(td_pb_reader *reader, td_status code,
                                            const char *format, ...);

/* Escapes unless `status` is TD_OK, with the error of `job`. */
void td_pb_try(td_pb_reader *reader, const td_job *job, td_status status);

void *td_pb_alloc(td_pb_reader *reader, td_job *job, size_t count, size_t size);

/* Counts toward the limit on work, and checks the deadline now and then. */
void td_pb_charge(td_pb_reader *reader, size_t work);

/* Takes the next field from the front of `rest`; or the next that has `number`. */
bool td_pb_next(td_pb_reader *reader, td_pb_bytes *rest, td_pb_field *field);
bool td_pb_find(td_pb_reader *reader, td_pb_bytes *rest, uint64_t number, td_pb_bytes *bytes);

/* Sets fields[n], for each n below `count`, to the last field that has that number, or to zeros. */
void td_pb_index(td_pb_reader *reader, td_pb_bytes message, td_pb_field *fields, size_t count);

/* A copy, in the arena of `job`. */
const char *td_pb_text(td_pb_reader *reader, td_job *job, td_pb_bytes bytes);

/*
 * Counts the numbers of a repeated field, packed or not. Unless `out` is NULL, it also writes the
 * low `size` bytes of each there.
 */
size_t td_pb_numbers(td_pb_reader *reader, td_pb_bytes message, uint64_t number, td_pb_type type,
                     void *out, size_t size);
