#include "core/store/tensor/fetch.h"

/* Maps. */

typedef struct map_fetch {
    td_job *job;
    int64_t id;
    td_chunk_map **map;
} map_fetch;

static td_status take_map(void *context, const td_field *body)
{
    const map_fetch *wanted = context;
    return td_chunk_map_decode(wanted->job, wanted->id, body, wanted->map);
}

td_status td_fetch_map(td_db_handle *handle, int64_t id, td_chunk_map **map)
{
    td_statement read = {
        TD_SQL_READ_PARTS, {{id}, {0}, {1}}, take_map, &(map_fetch){handle->job, id, map}};
    TD_TRY(td_db_run(handle, &read));
    return read.rows > 0
               ? TD_OK
               : td_fail(&handle->job->error, TD_SESSION_DAMAGED, "a chunk map is missing");
}

/* Patches. They join the log only once all have passed their checksum. */

typedef struct patch_fetch {
    td_job *job;
    int64_t size; /* the tensor's */
    td_patch *first;
    td_patch *last;
} patch_fetch;

static td_status take_patch(void *context, const td_field *body)
{
    patch_fetch *found = context;
    td_patch *patch = NULL;
    TD_TRY(td_patch_copy(found->job, body->data, body->size, found->size, &patch));
    if (found->last)
        found->last->next = patch;
    else
        found->first = patch;
    found->last = patch;
    return TD_OK;
}

/* Gives TD_STORE_BUSY if the log has grown past `known` meanwhile. */
static td_status fetch_patches(const td_fetch *fetch, const td_tensor_row *row,
                               const td_storage *known, td_chunk_map *map)
{
    td_job *job = fetch->handle->job;
    patch_fetch found = {job, td_row_bytes(row)};
    int64_t number = known ? known->patch_count : 0;
    td_status status = number < row->storage.patch_count
                           ? td_patch_log_fit(&map->patches, job, found.size)
                           : TD_OK;
    if (status == TD_OK)
        status = td_read_patches(fetch->handle, &row->storage, known, take_patch, &found);
    for (td_patch *patch = found.first, *next = NULL; patch; patch = next) {
        next = atomic_exchange(&patch->next, NULL);
        if (status == TD_OK && !td_patch_log_add(&map->patches, patch, ++number))
            status = td_fail(&job->error, TD_STORE_BUSY, "another request read the patches first");
        if (status != TD_OK)
            td_patch_free(patch);
    }
    return status;
}

static td_status fetch_storage(const td_fetch *fetch, td_tensor_row *row)
{
    enum { SHARE_OF_MEMORY = 4 };
    td_storage *storage = &row->storage;
    const td_storage *known = fetch->known;
    td_job *job = fetch->handle->job;
    size_t room = fetch->patch_room ? (size_t)fetch->patch_room
                                    : td_budget_ceiling(job->budget) / SHARE_OF_MEMORY;
    storage->is_spilled = (size_t)storage->patch_bytes > room;
    if (known && known->map && known->map_id == storage->map_id && !known->is_spilled &&
        !storage->is_spilled && known->patch_count <= storage->patch_count) {
        td_status status = fetch_patches(fetch, row, known, known->map);
        if (status == TD_OK)
            storage->map = td_chunk_map_retain(known->map);
        if (status != TD_STORE_BUSY && status != TD_SESSION_DAMAGED) /* as after a restore */
            return status;
    }
    TD_TRY(td_fetch_map(fetch->handle, storage->map_id, &storage->map));
    return storage->is_spilled ? TD_OK : fetch_patches(fetch, row, NULL, storage->map);
}

/* The tensor's own row. */

typedef struct row_fetch {
    const td_fetch *fetch;
    td_stored *stored;
} row_fetch;

static td_status take_row(void *context, const td_field *fields)
{
    row_fetch *found = context;
    const td_fetch *fetch = found->fetch;
    td_job *job = fetch->handle->job;
    td_tensor_row row;
    td_status status = td_decode_tensor_row(fetch->key, &fields[0], &row, &job->error);
    if (status != TD_OK && fetch->needs_elements)
        return status;
    if (status != TD_OK)
        row = (td_tensor_row){TD_UINT8, {1, {0}}, .storage.map_id = TD_UNKNOWN_MAP};
    TD_TRY(td_stored_new(job, fetch->key.name, &row, &found->stored));
    if (!fetch->needs_elements || row.storage.map_id)
        return TD_OK;
    const td_field *elements = &fields[1];
    if ((int64_t)elements->size != td_row_bytes(&row) ||
        td_chunk_checksum(elements->data, elements->size) != row.storage.checksum)
        return td_fail(&job->error, TD_SESSION_DAMAGED, "its elements fail their checksum");
    TD_TRY(td_buffer_new(job, fetch->space, elements->size, &found->stored->buffer));
    if (elements->size == 0)
        return TD_OK;
    return td_buffer_write(found->stored->buffer, job, 0, (int64_t)elements->size, elements->data);
}

td_status td_fetch_stored(const td_fetch *fetch, td_stored **stored)
{
    row_fetch found = {fetch};
    td_status status = td_db_run(
        fetch->handle,
        &(td_statement){fetch->needs_elements ? TD_SQL_READ_TENSOR : TD_SQL_DESCRIBE_TENSOR,
                        {{fetch->key.session}, td_text_field(fetch->key.name)},
                        take_row,
                        &found});
    if (status == TD_OK && found.stored && found.stored->row.storage.map_id &&
        fetch->needs_elements)
        status = fetch_storage(fetch, &found.stored->row);
    if (status == TD_OK)
        *stored = found.stored;
    else
        td_stored_release(found.stored);
    return status;
}
