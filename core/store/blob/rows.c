/* Blobs as rows of PostgreSQL, one for each chunk. */
#include "core/base/checked.h"
#include "core/store/blob/blobs.h"
#include "core/store/internal.h"

/* libpq holds a round trip's chunks in memory that no budget counts. */
enum { CHUNKS_IN_A_ROUND_TRIP = 8 };

static td_status add_chunks(td_db_handle *handle, void *context)
{
    const td_blob *blob = context;
    td_db_queue queue = {handle};
    for (int64_t number = 0, at = 0; at < (int64_t)blob->size; number++, at += TD_CHUNK_BYTES) {
        td_field data = td_bytes_field((const char *)blob->data + at,
                                       (size_t)td_min(TD_CHUNK_BYTES, (int64_t)blob->size - at));
        TD_TRY(
            td_db_enqueue(&queue, &(td_statement){TD_SQL_ADD_CHUNK, {{blob->id}, {number}, data}}));
        if (queue.count == CHUNKS_IN_A_ROUND_TRIP)
            TD_TRY(td_db_flush(&queue));
    }
    return td_db_flush(&queue);
}

static td_status write_rows(td_store *store, td_job *job, const td_blob *blobs, size_t count)
{
    td_db_handle handle = td_handle_for(store, job);
    for (size_t i = 0; i < count; i++) {
        td_blob blob = blobs[i];
        TD_TRY(td_job_check(job));
        TD_TRY(handle.held ? add_chunks(&handle, &blob) : td_db_change(&handle, add_chunks, &blob));
    }
    return TD_OK;
}

typedef struct row_read {
    const td_chunk_read *read;
    int64_t received;
} row_read;

static td_status copy_chunk(void *context, const td_field *row)
{
    row_read *wanted = context;
    wanted->received = td_min((int64_t)row[0].size, (int64_t)wanted->read->size);
    memcpy(wanted->read->data, row[0].data, (size_t)wanted->received);
    return TD_OK;
}

static td_status read_rows(td_store *store, td_job *job, const td_chunk_read *reads, size_t count)
{
    td_db_handle handle = td_handle_for(store, job);
    td_db_queue queue = {&handle};
    row_read wanted[TD_MOST_CHUNK_READS];
    for (size_t i = 0; i < count; i++) {
        wanted[i] = (row_read){&reads[i], -1};
        TD_TRY(td_db_enqueue(&queue, &(td_statement){TD_SQL_READ_CHUNK,
                                                     {{reads[i].blob}, {reads[i].number}},
                                                     copy_chunk,
                                                     &wanted[i]}));
        if (queue.count == CHUNKS_IN_A_ROUND_TRIP)
            TD_TRY(td_db_flush(&queue));
    }
    TD_TRY(td_db_flush(&queue));
    for (size_t i = 0; i < count; i++)
        TD_TRY(td_check_chunk(&reads[i], wanted[i].received, &job->error));
    return TD_OK;
}

const td_blob_place td_blobs_in_rows = {write_rows, read_rows};
