/*
 * The time and memory of each part of a run. Recording never fails a run, which may be past its
 * point of no return: a part for which there is no memory is left out.
 */
#pragma once

#include "core/run/frame.h"

struct td_place;

typedef struct td_profiled_step {
    int place;
    int number; /* in its own program */
    const char *op;
    const char *program; /* NULL for the request's own */
    const char *node;    /* or NULL */
} td_profiled_step;

typedef struct td_profiled_part {
    const char *kind;
    int64_t start_ns;
    int64_t ns;
    int64_t bytes;
    int64_t held_bytes;
    td_profiled_step *steps;
    size_t step_count;
    struct td_profiled_part *next;
} td_profiled_part;

typedef struct td_profile {
    int64_t ns;
    td_profiled_part *first;

    /* Private. */
    int64_t began_ns;
    int64_t parts_ns;
    td_profiled_part *last;
    td_profiled_part *stream;  /* the last such part, which later streaming adds to */
    int64_t stream_node_count; /* unless the graph has grown from this */
    struct td_held_result *held;
    td_node_table visits;
    int *places; /* of the part being recorded */
    size_t place_count;
    int visit;
} td_profile;

TD_MUST_CHECK td_status td_profile_begin(td_frame *frame);

/* The rest do nothing for a frame that has no profile. */

typedef struct td_stopwatch {
    int64_t now_ns;
    int64_t parts_ns; /* so that a part's time leaves out that of the parts within it */
} td_stopwatch;

td_stopwatch td_start_part(const td_frame *frame);

/* Call this before the items' inputs are released. */
TD_MUST_CHECK td_status td_record_items(td_frame *frame, td_stopwatch watch,
                                        const td_plan_item *items, int count);
void td_record_stream(td_frame *frame, td_stopwatch watch);

const td_profile *td_profile_end(td_frame *frame, const struct td_place *places);
