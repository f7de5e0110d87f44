#include "core/base/checked.h"
#include "core/store/blob/blobs.h"
#include "core/store/migration/v1.h"

#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

enum { V1_CHUNK_BYTES = 4 << 20 };

/* Blobs. */

static td_status read_blob(td_backing *backing, td_job *job, int64_t offset, int64_t size, void *to)
{
    td_v1_reader *self = (td_v1_reader *)backing;
    self->checksum = offset > 0 ? self->checksum : 0;
    for (int64_t at = offset; at < offset + size; at += V1_CHUNK_BYTES) {
        td_chunk_read read = {self->blob.id, at / V1_CHUNK_BYTES, at,
                              (size_t)td_min(V1_CHUNK_BYTES, offset + size - at),
                              (char *)to + (at - offset)};
        TD_TRY(td_blobs_read(self->store, job, &read, 1));
        self->checksum = XXH3_64bits_withSeed(read.data, read.size, self->checksum);
    }
    if (offset + size < self->blob.size || self->checksum == self->blob.checksum)
        return TD_OK;
    return td_fail(&job->error, TD_SESSION_DAMAGED, "blob %s fails its checksum",
                   td_name_of_blob(self->blob.id).text);
}

td_v1_reader td_v1_reader_of(td_store *store, td_v1_blob blob)
{
    return (td_v1_reader){{read_blob}, store, blob};
}

td_status td_v1_bring_into_memory(td_store *store, td_job *job, td_v1_elements *elements)
{
    if (elements->buffer)
        return TD_OK;
    td_v1_reader reader = td_v1_reader_of(store, elements->blob);
    return td_backing_copy(&reader.backing, job, NULL, elements->blob.size, &elements->buffer);
}

static td_v1_blob get_blob(td_decoder *in)
{
    td_v1_blob blob = {0};
    if (td_get_below(in, 2) == 1) {
        blob.id = (int64_t)td_get_word(in);
        blob.size = (int64_t)td_get_word(in);
        blob.checksum = td_get_word(in);
    }
    return blob;
}

td_status td_v1_get_payload(td_decoder *in, td_job *job, int64_t size, td_v1_elements *elements)
{
    *elements = (td_v1_elements){.blob = get_blob(in)};
    const void *bytes = elements->blob.id ? NULL : td_get_bytes(in, (size_t)size);
    in->failed |= elements->blob.id && elements->blob.size != size;
    TD_TRY(td_check_decoded(in, &job->error));
    if (!bytes)
        return TD_OK;
    TD_TRY(td_buffer_new(job, NULL, (size_t)size, &elements->buffer));
    return td_buffer_write(elements->buffer, job, 0, size, bytes);
}

/* The table. */

static void free_tensor(void *object)
{
    td_buffer_release(((td_v1_tensor *)object)->elements.buffer);
    free(object);
}

void td_v1_clear(td_v1_session *session)
{
    td_table_clear(&session->tensors, free_tensor);
}

void td_v1_remove(td_v1_session *session, const char *name)
{
    td_v1_tensor *found = td_table_find(&session->tensors, name);
    if (!found)
        return;
    td_table_remove(&session->tensors, found);
    free_tensor(found);
}

td_status td_v1_set(td_v1_session *session, td_job *job, const td_v1_tensor *tensor)
{
    size_t name_size = strlen(tensor->name) + 1;
    td_v1_tensor *made = malloc(sizeof *made + name_size);
    if (!made)
        return td_fail(&job->error, TD_OUT_OF_MEMORY, "the system refused the memory for a name");
    *made = *tensor;
    made->name = memcpy(made->text, tensor->name, name_size);
    if (made->elements.buffer)
        td_buffer_retain(made->elements.buffer);
    td_v1_remove(session, made->name);
    td_status status = td_table_add(&session->tensors, made, &job->error);
    if (status != TD_OK)
        free_tensor(made);
    return status;
}

/* Rows. */

typedef struct v1_loader {
    td_v1_session *session;
    td_job *job;
    int64_t last_number; /* of the rows read so far */

    /* The session's head. */
    int64_t batches, writes, checkpoint, checkpoint_writes, digest;
} v1_loader;

static td_status take_head(void *context, const td_field *row)
{
    v1_loader *self = context;
    *self = (v1_loader){self->session, self->job,    0, row[0].number, row[1].number, row[2].number,
                        row[3].number, row[4].number};
    return TD_OK;
}

static td_status unseal(const v1_loader *self, const td_field *body, td_decoder *in)
{
    return td_unseal(body, (uint64_t)(self->session->id ^ self->last_number), in,
                     &self->job->error);
}

static td_status load_tensor(void *context, const td_field *row)
{
    v1_loader *self = context;
    td_decoder in;
    self->last_number = row[0].number;
    TD_TRY(unseal(self, &row[1], &in));
    td_v1_tensor tensor = {td_get_name(&in), .number = self->last_number};
    tensor.dtype = td_get_dtype(&in);
    tensor.shape = td_get_shape(&in);
    TD_TRY(td_v1_get_payload(&in, self->job,
                             td_shape_count(&tensor.shape) * td_dtype_size(tensor.dtype),
                             &tensor.elements));
    td_status status = td_v1_set(self->session, self->job, &tensor);
    td_buffer_release(tensor.elements.buffer);
    return status;
}

static td_status replay_batch(void *context, const td_field *row)
{
    v1_loader *self = context;
    if (row[0].number != ++self->last_number)
        return td_fail(&self->job->error, TD_SESSION_DAMAGED, "record %" PRId64 " is missing",
                       self->last_number);
    td_decoder in;
    TD_TRY(unseal(self, &row[1], &in));
    td_v1_elements records = {.blob = get_blob(&in)};
    if (records.blob.id) {
        TD_TRY(td_v1_bring_into_memory(self->session->store, self->job, &records));
        const uint8_t *bytes = records.buffer->block.data;
        in = (td_decoder){bytes, bytes + records.blob.size};
    }
    td_status status = TD_OK;
    while (status == TD_OK && in.at < in.end)
        status = td_v1_replay(self->session, self->job, &in);
    td_buffer_release(records.buffer);
    return status;
}

/* Rows come a page at a time, since a driver may hold a whole answer in memory. */
static td_status read_rows(v1_loader *self, td_sql sql, int64_t after, int64_t last,
                           td_status (*on_row)(void *, const td_field *))
{
    td_db_handle handle = td_handle_for(self->session->store, self->job);
    td_statement page = {sql, {{self->session->id}}, on_row, self, .rows = 1};
    for (self->last_number = after; self->last_number < last && page.rows > 0;) {
        page.params[1].number = self->last_number;
        TD_TRY(td_db_run(&handle, &page));
    }
    return TD_OK;
}

static void add_to_digest(void *entry, void *digest)
{
    const td_v1_tensor *tensor = entry;
    *(uint64_t *)digest ^=
        XXH3_64bits_withSeed(tensor->name, strlen(tensor->name), (uint64_t)tensor->number);
}

td_status td_v1_load(td_v1_session *session, td_job *job)
{
    v1_loader self = {session, job, .writes = -1};
    td_db_handle handle = td_handle_for(session->store, job);
    TD_TRY(td_db_run(&handle,
                     &(td_statement){TD_SQL_V1_READ_HEAD, {{session->id}}, take_head, &self}));
    TD_TRY(read_rows(&self, TD_SQL_V1_READ_TENSORS, 0, self.checkpoint_writes, load_tensor));
    session->writes = self.checkpoint_writes;
    TD_TRY(read_rows(&self, TD_SQL_V1_READ_BATCHES, self.checkpoint, self.batches, replay_batch));
    uint64_t digest = 0;
    td_table_visit(&session->tensors, add_to_digest, &digest);
    if (self.last_number == self.batches && session->writes == self.writes &&
        digest == (uint64_t)self.digest)
        return TD_OK;
    return td_fail(&job->error, TD_SESSION_DAMAGED, "some of its records are missing");
}
