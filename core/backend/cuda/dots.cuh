/* A tall table's rows, each paired with a few float32 vectors in one pass over the table. */
#pragma once

#include "core/backend/cuda/tiles.cuh"

enum { TD_MOST_QUERIES = 8 };

/* One vector, which is aligned to 16 bytes, and where its result for each row goes. */
struct td_pass_query {
    const float *elements;
    float *out;
    int64_t out_step;
};

/* A query's results have the same bits whichever others share its pass. */
struct td_pass {
    td_term term;
    td_matrices table;
    int query_count;
    td_pass_query queries[TD_MOST_QUERIES];
};

/* Whether a pass can read this one matrix where it lies, and has the rows to keep a GPU busy. */
bool td_suits_pass(const td_matrices &table);

TD_MUST_CHECK td_status td_run_pass(td_stream stream, const td_pass &pass);
