/*
 * Inflates a gzip stream with zlib. A little input can make a thousand times as much, so feeding
 * only gathers bytes, and inflating them is apart, for a job that may block.
 */
#pragma once

#include "core/base/job.h"

#define TD_GZIP_MAGIC "\x1F\x8B"

/* Takes each inflated piece. It enforces the limits, since its failure stops the inflating. */
typedef td_status td_sink(void *context, const void *bytes, size_t size);

typedef struct td_gzip td_gzip;

/* The job owns it. */
TD_MUST_CHECK td_status td_gzip_new(td_job *job, td_sink *sink, void *context, td_gzip **gzip);

TD_MUST_CHECK td_status td_gzip_feed(td_gzip *gzip, const void *bytes, size_t size);
bool td_gzip_must_flush(const td_gzip *gzip);
TD_MUST_CHECK td_status td_gzip_flush(td_gzip *gzip);

/* How many bytes each has inflated to so far. Call it from the sink. */
double td_gzip_ratio(const td_gzip *gzip);

/* Flushes the rest, and checks that the stream is whole. May be repeated. */
TD_MUST_CHECK td_status td_gzip_end(td_gzip *gzip);
