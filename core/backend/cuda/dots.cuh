/* Dot products or squared distances of a tall table's rows with a few queries, in one pass. */
#pragma once

#include "core/backend/cuda/tiles.cuh"

enum { TD_MOST_QUERIES = 8 };

/* A query vector, aligned to 16 bytes, and where its result for each row goes. */
struct td_pass_query {
    const float *elements;
    float *out;
    int64_t out_step;
};

/* A query's results have the same bits whichever other queries share its pass. */
struct td_pass {
    td_term term;
    td_matrices table;
    int query_count;
    td_pass_query queries[TD_MOST_QUERIES];
};

/* Whether `table` is one matrix that a pass can read in place, with enough rows to fill a GPU. */
bool td_suits_pass(const td_matrices &table);

TD_MUST_CHECK td_status td_run_pass(td_stream stream, const td_pass &pass);
