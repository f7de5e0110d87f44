#include "core/store/session/staged.h"

#include "core/store/internal.h"
#include "core/store/tensor/fetch.h"

typedef struct row_writer {
    td_store *store;
    td_db_queue *queue;
    td_job *job;
    int64_t session;
} row_writer;

static bool changes_map(const td_staged *staged)
{
    return staged->is_set &&
           staged->old_map_id != (staged->stored ? staged->stored->row.storage.map_id : 0);
}

static td_status add_part(const row_writer *self, int64_t map, int64_t number, td_field body)
{
    return td_db_enqueue(self->queue, &(td_statement){TD_SQL_ADD_PART, {{map}, {number}, body}});
}

/* Maps. A blob's row counts the maps that use it. */

static td_status claim_blobs(const row_writer *self, const td_chunk_map *map)
{
    for (int64_t i = 0; map && i < map->blob_count; i++) {
        TD_TRY(td_db_enqueue(
            self->queue,
            &(td_statement){TD_SQL_CLAIM_BLOB,
                            {{self->store->replica}, {map->blobs[i]}, {self->session}},
                            .if_no_rows = "this replica was out of touch for so long that its "
                                          "upload was collected"}));
    }
    return TD_OK;
}

static td_status release(const row_writer *self, int64_t blob)
{
    return td_db_enqueue(self->queue,
                         &(td_statement){TD_SQL_RELEASE_BLOB, {{blob}, {self->session}}});
}

/* A damaged tensor can still be replaced or deleted. Its blobs then go with its session. */
static td_status release_map(const row_writer *self, int64_t id)
{
    td_chunk_map *old = NULL;
    td_status status = td_fetch_map(self->queue->handle, id, &old);
    status = status == TD_SESSION_DAMAGED ? TD_OK : status;
    for (int64_t i = 0; old && status == TD_OK && i < old->blob_count; i++)
        status = release(self, old->blobs[i]);
    td_chunk_map_release(old);
    return status == TD_OK ? release(self, id) : status;
}

static td_status write_parts(const row_writer *self, const td_staged *staged)
{
    const td_storage *storage = staged->stored ? &staged->stored->row.storage : &(td_storage){0};
    if (changes_map(staged) && staged->old_map_id)
        TD_TRY(release_map(self, staged->old_map_id));
    if (changes_map(staged) && storage->map) {
        td_field body;
        TD_TRY(td_chunk_map_encode(self->job, storage->map, &body));
        TD_TRY(td_db_enqueue(
            self->queue, &(td_statement){TD_SQL_ADD_MAP, {{storage->map_id}, {self->session}}}));
        TD_TRY(add_part(self, storage->map_id, 0, body));
    }
    for (const td_patch *next = staged->first_patch; next;) {
        td_field body;
        int64_t number = 0;
        TD_TRY(td_encode_patches(self->job, &next, &body, &number));
        TD_TRY(add_part(self, storage->map_id, number, body));
    }
    return TD_OK;
}

/* Tensors' own rows. */

static td_status put_row(const row_writer *self, td_stored *stored, td_field elements)
{
    uint8_t *body = td_job_alloc(self->job, TD_LONGEST_TENSOR_ROW, 1);
    if (!body)
        return TD_OUT_OF_MEMORY;
    if (!stored->row.storage.map_id)
        stored->row.storage.checksum = td_chunk_checksum(elements.data, elements.size);
    td_field row =
        td_encode_tensor_row((td_tensor_key){self->session, stored->name}, &stored->row, body);
    return td_db_enqueue(
        self->queue,
        &(td_statement){TD_SQL_PUT_TENSOR,
                        {{self->session}, td_text_field(stored->name), row, elements}});
}

/* Elements that are not in host memory are copied there for one row at a time. */
static td_status put_row_by_copy(const row_writer *self, const td_staged *staged)
{
    td_stored *stored = staged->stored;
    td_tensor tensor = {stored->row.dtype, stored->row.shape, stored->buffer, staged->elements};
    size_t size = (size_t)td_tensor_bytes(&tensor);
    td_block copy;
    TD_TRY(td_block_new(self->job->budget, size, &copy, &self->job->error));
    td_status status = td_tensor_read(&tensor, self->job, 0, (int64_t)size, copy.data);
    if (status == TD_OK)
        status = put_row(self, stored, td_bytes_field(copy.data, size));
    if (status == TD_OK)
        status = td_db_flush(self->queue);
    td_block_free(&copy);
    return status;
}

static td_status write_row(const row_writer *self, const td_staged *staged)
{
    td_stored *stored = staged->stored;
    if (!stored)
        return td_db_enqueue(
            self->queue,
            &(td_statement){TD_SQL_DELETE_TENSOR, {{self->session}, td_text_field(staged->name)}});
    if (stored->row.storage.map_id)
        return put_row(self, stored, td_text_field(""));
    if (!stored->buffer || stored->buffer->space)
        return put_row_by_copy(self, staged);
    return put_row(self, stored,
                   td_bytes_field(stored->buffer->block.data, (size_t)td_row_bytes(&stored->row)));
}

/* Every claim comes before any release, since a blob that falls out of use cannot be claimed. */
td_status td_write_staged(td_store *store, td_db_queue *queue, int64_t session, td_staged *first)
{
    row_writer self = {store, queue, queue->handle->job, session};
    for (const td_staged *each = first; each; each = each->next) {
        if (changes_map(each) && each->stored)
            TD_TRY(claim_blobs(&self, each->stored->row.storage.map));
    }
    td_status status = TD_OK;
    while (first && status == TD_OK) { /* the statements' parameters are freed as they go */
        td_arena outer = td_job_nest_arena(self.job);
        for (int i = 0; first && i < TD_MOST_CHAINED && status == TD_OK; i++, first = first->next) {
            status = first->is_set ? write_parts(&self, first) : TD_OK;
            if (first->is_set && status == TD_OK)
                status = write_row(&self, first);
        }
        if (status == TD_OK)
            status = td_db_flush(queue);
        td_job_restore_arena(self.job, outer);
    }
    return status;
}
