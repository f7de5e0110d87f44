/*
 * Reads a CSV file as it arrives, a window of text at a time, so that only its tensors are held
 * whole. Feeding only gathers text; reading it takes a while, so it is apart.
 */
#pragma once

#include "proto/formats/contents.h"

typedef struct td_csv_reader td_csv_reader;

/* The job owns it. It borrows the plan: TD_BODY_TENSOR gives a matrix, and TD_BODY_FILE vectors. */
TD_MUST_CHECK td_status td_csv_begin(td_job *job, const td_body_plan *plan, td_csv_reader **reader);

/* The first piece must hold all of any byte order mark. */
TD_MUST_CHECK td_status td_csv_feed(td_csv_reader *reader, const char *bytes, size_t size);
bool td_csv_must_flush(const td_csv_reader *reader);
TD_MUST_CHECK td_status td_csv_flush(td_csv_reader *reader);

/* May give TD_WOULD_BLOCK, having done nothing. */
TD_MUST_CHECK td_status td_csv_end(td_csv_reader *reader, td_body_contents *contents);
