#include "core/store/log/load.h"

#include "core/store/log/record.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct loader {
    td_session *session;
    td_db_handle *handle;
    int64_t last_number; /* of the rows read so far */
    int64_t chain;
    td_table shared; /* of shared_blob */
} loader;

/* Tensors that shared a buffer when they were saved share one again. */
typedef struct shared_blob {
    const char *key;
    char text[17];
    td_buffer *buffer;
} shared_blob;

static td_status get_buffer(loader *work, td_decoder *in, td_tensor *tensor, td_blob blob)
{
    td_job *job = work->handle->job;
    shared_blob wanted = {0};
    (void)snprintf(wanted.text, sizeof wanted.text, "%" PRIx64, (uint64_t)blob.id);
    const shared_blob *seen = blob.id ? td_table_find(&work->shared, wanted.text) : NULL;
    if (seen) {
        tensor->buffer = td_buffer_retain(seen->buffer);
        return TD_OK;
    }
    shared_blob *noted = blob.id ? td_job_alloc(job, 1, sizeof *noted) : &wanted;
    if (!noted)
        return TD_OUT_OF_MEMORY;
    *noted = wanted;
    noted->key = noted->text;
    if (blob.id)
        TD_TRY(td_table_add(&work->shared, noted, &job->error));
    TD_TRY(td_load_payload(in, work->handle, work->session->contents.device->space,
                           td_tensor_bytes(tensor), blob, &tensor->buffer));
    noted->buffer = tensor->buffer;
    return TD_OK;
}

static td_status load_tensor(void *context, const td_field *row)
{
    loader *work = context;
    td_contents *contents = &work->session->contents;
    td_job *job = work->handle->job;
    td_decoder in;
    work->last_number = row[0].number;
    TD_TRY(td_unseal(&row[1], contents->id, work->last_number, &in, &job->error));

    const char *name = td_get_name(&in);
    td_tensor tensor = {.dtype = td_get_dtype(&in)};
    tensor.shape = td_get_shape(&in);
    td_blob blob = td_get_payload_blob(&in);
    TD_TRY(td_check_decoded(&in, &job->error));
    TD_TRY(td_contents_reserve(contents, job, name));
    TD_TRY(get_buffer(work, &in, &tensor, blob));
    td_contents_set(contents, name, &tensor, work->last_number, blob);
    td_buffer_release(tensor.buffer);
    return TD_OK;
}

static td_status replay_all(loader *work, td_decoder *in)
{
    while (in->at < in->end)
        TD_TRY(td_record_replay(in, work->handle, &work->session->contents));
    return TD_OK;
}

static td_status replay_batch(void *context, const td_field *row)
{
    loader *work = context;
    td_error *error = &work->handle->job->error;
    if (row[0].number != ++work->last_number)
        return td_fail(error, TD_SESSION_DAMAGED, "record %" PRId64 " is missing",
                       work->last_number);
    td_decoder in;
    TD_TRY(td_unseal(&row[1], work->session->contents.id, work->last_number, &in, error));
    work->chain = td_extend_chain(work->chain, row[1].data);
    td_blob blob = td_get_payload_blob(&in);
    if (!blob.id)
        return replay_all(work, &in);

    td_buffer *records = NULL;
    TD_TRY(td_load_payload(&in, work->handle, NULL, blob.size, blob, &records));
    const uint8_t *bytes = records->block.data;
    td_status status = replay_all(work, &(td_decoder){bytes, bytes + blob.size});
    td_buffer_release(records);
    return status;
}

/* Rows come a page at a time, since a driver may hold a whole answer in memory. */
static td_status read_rows(loader *work, td_sql sql, int64_t after, int64_t last,
                           td_status (*on_row)(void *, const td_field *))
{
    td_statement page = {sql, {{work->session->contents.id}}, on_row, work, .rows = 1};
    for (work->last_number = after; work->last_number < last && page.rows > 0;) {
        page.params[1].number = work->last_number;
        TD_TRY(td_db_run(work->handle, &page));
    }
    return TD_OK;
}

static td_status replay_log(loader *work, const td_head *head, int64_t after)
{
    const td_contents *contents = &work->session->contents;
    TD_TRY(read_rows(work, TD_SQL_READ_BATCHES, after, head->batches, replay_batch));
    if (work->last_number == head->batches && contents->writes == head->writes &&
        contents->digest == head->digest)
        return TD_OK;
    return td_fail(&work->handle->job->error, TD_SESSION_DAMAGED,
                   "some of its records are missing");
}

/* Replays onto what is in memory if it can. After a restore or failover, that may have diverged. */
static td_status load(loader *work, const td_head *head)
{
    td_session *session = work->session;
    int64_t batches = session->head.batches;
    if (session->loaded && head->checkpoint <= batches && batches < head->batches) {
        work->chain = session->head.chain;
        td_status status = replay_log(work, head, batches);
        if (status == TD_OK ? work->chain == head->chain : status != TD_SESSION_DAMAGED)
            return status;
    }
    td_contents_clear(&session->contents);
    TD_TRY(read_rows(work, TD_SQL_READ_TENSORS, 0, head->checkpoint_writes, load_tensor));
    session->contents.writes = head->checkpoint_writes;
    TD_TRY(session->contents.device->finish(session->contents.device, work->handle->job));
    return replay_log(work, head, head->checkpoint);
}

td_status td_catch_up_to(td_session *session, td_db_handle *handle, const td_head *head)
{
    td_job *job = handle->job;
    if (head->id == 0)
        return td_no_such_session(session->key, &job->error);
    if (session->loaded && session->head.batches == head->batches &&
        session->head.chain == head->chain) {
        td_session_set_head(session, head);
        return TD_OK;
    }

    /* Loads have no deadline, or a session that takes longer than a request's would never load. */
    td_job own;
    td_job_init(&own, job->tenant, session->budget);
    loader work = {session, &(td_db_handle){handle->db, &own, handle->held}};
    int64_t began_ns = td_now_ns();
    td_status status = load(&work, head);
    td_count_store_op(session->activity, TD_LOAD, began_ns, status);
    td_table_clear(&work.shared, NULL);
    if (status == TD_OK) {
        td_session_set_head(session, head);
    } else {
        (void)!session->contents.device->finish(session->contents.device, job);
        td_session_unload(session);
        job->error = own.error;
        job->error.step = TD_NO_STEP;
    }
    if (status == TD_SESSION_DAMAGED)
        status =
            td_fail(&job->error, status,
                    "session '%s' is damaged in the store: %.400s. Restore a backup, or delete it",
                    td_name_in_key(session->key), own.error.detail);
    td_job_finish(&own);
    return status;
}

td_status td_catch_up(td_session *session, td_db *db, td_job *job)
{
    td_db_handle handle = {db, job};
    td_head head;
    TD_TRY(td_db_begin(&handle, TD_SNAPSHOT));
    td_statement read_head = {TD_SQL_READ_HEAD, {{session->contents.id}}};
    td_status status = td_fetch_head(&handle, read_head, &head);
    if (status == TD_OK)
        status = td_catch_up_to(session, &handle, &head);

    /* A snapshot changed nothing, so a failure to end it can be ignored. */
    td_error cause = job->error;
    (void)!td_db_end(&handle, status);

    /* Deleting a session removes its blob files, even during a snapshot. */
    if (status == TD_SESSION_DAMAGED && td_fetch_head(&handle, read_head, &head) == TD_OK &&
        head.id == 0)
        return td_no_such_session(session->key, &job->error);
    job->error = cause;
    return status;
}
