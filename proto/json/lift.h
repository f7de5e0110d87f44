/*
 * Prepares JSON for cJSON, which holds every number as a double and spends 64 bytes on each.
 *
 * One pass lifts out the numbers, the booleans, and the arrays that hold no object, and leaves a
 * skeleton with `true` in the place of each. It also refuses what cJSON would let through: invalid
 * UTF-8, control characters, bad \u escapes and \u0000. Whoever reads a lifted array checks its
 * syntax.
 */
#pragma once

#include "core/base/job.h"

/* Part of a document that ends with a NUL. */
typedef struct td_text_span {
    const char *document;
    const char *start;
    const char *end;
} td_text_span;

typedef struct td_lifted {
    const char *start;
    const char *end;
    struct td_lifted *next;
} td_lifted;

typedef struct td_skeleton {
    td_text_span source;
    size_t length;
    td_lifted *lifted; /* in order, and in the job's arena */
} td_skeleton;

/* With `open`, the source is an array, and its items are lifted instead of the array itself. */
TD_MUST_CHECK td_status td_lift(td_job *job, td_text_span source, bool open, td_skeleton *skeleton);

/* `text` needs room for the skeleton's length, and a NUL. */
void td_skeleton_write(const td_skeleton *skeleton, char *text);

/* The place in the source that an offset in the skeleton stands for. */
const char *td_skeleton_locate(const td_skeleton *skeleton, size_t offset);
