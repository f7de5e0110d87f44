#include "core/store/tensor/save.h"

#include "core/base/checked.h"
#include "core/store/internal.h"

int64_t td_staged_blob_bytes(const td_job *job)
{
    return td_max(td_window_bytes(job), TD_CHUNK_BYTES);
}

/* Writing blobs. */

/* Blobs that are written together, and the chunk of the map that each of their chunks is. */
typedef struct blob_round {
    td_chunk_map *map;
    td_blob blobs[TD_MOST_BLOB_WRITES];
    size_t blob_count;
    int32_t chunks[TD_MOST_BLOB_WRITES][TD_MOST_BLOB_CHUNKS];
} blob_round;

static void describe_chunk(void *context, int64_t task, int thread_index)
{
    (void)thread_index;
    const blob_round *round = context;
    int64_t which = task / TD_MOST_BLOB_CHUNKS, number = task % TD_MOST_BLOB_CHUNKS;
    const td_blob *blob = &round->blobs[which];
    int64_t at = number * TD_CHUNK_BYTES, size = td_min((int64_t)blob->size - at, TD_CHUNK_BYTES);
    if (size > 0)
        round->map->chunks[round->chunks[which][number]] =
            (td_chunk){blob->id, td_chunk_checksum((const char *)blob->data + at, (size_t)size),
                       (int32_t)number, (int32_t)td_ceil_div((int64_t)blob->size, TD_CHUNK_BYTES)};
}

static td_status write_round(td_store *store, td_job *job, blob_round *round)
{
    size_t count = round->blob_count;
    if (count == 0)
        return TD_OK;
    round->blob_count = 0;
    int64_t tasks = (int64_t)(count - 1) * TD_MOST_BLOB_CHUNKS +
                    td_ceil_div((int64_t)round->blobs[count - 1].size, TD_CHUNK_BYTES);
    TD_TRY(td_job_check(job));
    TD_TRY(td_store_spread(job, tasks, describe_chunk, round));
    return td_blobs_write(store, job, round->blobs, count);
}

td_status td_save_blob(td_store *store, td_job *job, td_chunk_map *map, int64_t first,
                       const td_blob *blob)
{
    blob_round round = {map, {*blob}, 1};
    for (int i = 0; i < TD_MOST_BLOB_CHUNKS; i++)
        round.chunks[0][i] = (int32_t)(first + i);
    return write_round(store, job, &round);
}

/* Choosing the chunks to write. Those are left with a blob of 0. */

static void keep_unchanged(const td_save *save, td_chunk_map *map)
{
    const td_storage *base = save->base;
    for (int64_t i = 0; i < td_min(map->count, base->map->count); i++) {
        if (!td_is_patched(&base->map->patches, base->patch_count, i)) {
            const td_chunk *old = &base->map->chunks[i];
            map->chunks[i] = (td_chunk){old->blob, old->checksum, old->number, old->blob_chunks};
        }
    }
    for (size_t r = 0; r < save->range_count; r++) {
        td_range range = save->ranges[r];
        for (int64_t i = range.first / TD_CHUNK_BYTES; i * TD_CHUNK_BYTES < td_range_end(range);
             i++)
            map->chunks[i].blob = 0;
    }
}

/* A blob is freed only whole, so one that would be left less than half used is given up. */
static td_status drop_sparse_blobs(td_job *job, const td_chunk_map *base, td_chunk_map *map)
{
    int32_t *uses = td_job_alloc(job, (size_t)base->blob_count, sizeof *uses);
    if (!uses)
        return TD_OUT_OF_MEMORY;
    for (int pass = 0; pass < 2; pass++) {
        for (td_chunk *chunk = map->chunks; chunk < map->chunks + map->count; chunk++) {
            const int64_t *found = td_chunk_map_find_blob(base, chunk->blob);
            if (found && pass == 0)
                uses[found - base->blobs]++;
            else if (found && 2 * uses[found - base->blobs] < chunk->blob_chunks)
                chunk->blob = 0;
        }
    }
    return TD_OK;
}

/* Saving. */

typedef struct chunk_saver {
    td_store *store;
    td_job *job;
    const td_tensor *tensor;
    blob_round round;
    int64_t blob_chunks; /* the most in each blob */
    int64_t next_id;
    td_block staging;
} chunk_saver;

/* Reads a blob's chunks into the staging memory, taking adjacent ones together. */
static td_status stage(chunk_saver *self, const int32_t *chunks, int64_t count, td_blob *blob)
{
    if (!self->staging.data)
        TD_TRY(
            td_block_new(self->job->budget,
                         (size_t)td_min(self->blob_chunks * TD_CHUNK_BYTES, self->round.map->size),
                         &self->staging, &self->job->error));
    blob->data = self->staging.data;
    for (int64_t first = 0, end = 0; first < count; first = end) {
        do
            end++;
        while (end < count && chunks[end] == chunks[end - 1] + 1);
        int64_t at = first * TD_CHUNK_BYTES;
        TD_TRY(td_tensor_read(self->tensor, self->job, (int64_t)chunks[first] * TD_CHUNK_BYTES,
                              td_min(end * TD_CHUNK_BYTES, (int64_t)blob->size) - at,
                              (char *)self->staging.data + at));
    }
    return TD_OK;
}

/* Makes one blob of the next chunks that have none, and moves `next` past them. */
static td_status add_blob(chunk_saver *self, int64_t *next)
{
    blob_round *round = &self->round;
    const td_chunk_map *map = round->map;
    int32_t *chunks = round->chunks[round->blob_count];
    td_blob *blob = &round->blobs[round->blob_count++];
    *blob = (td_blob){self->next_id};
    self->next_id += TD_BLOB_ID_STEP;
    int64_t count = 0;
    for (; *next < map->count && count < self->blob_chunks; ++*next) {
        if (map->chunks[*next].blob == 0) {
            chunks[count++] = (int32_t)*next;
            blob->size += (size_t)td_min(TD_CHUNK_BYTES, map->size - *next * TD_CHUNK_BYTES);
        }
    }
    const td_buffer *buffer = self->tensor->buffer;
    bool is_direct = buffer && !buffer->space && chunks[count - 1] - chunks[0] == count - 1;
    if (is_direct)
        blob->data = (char *)buffer->block.data + (int64_t)chunks[0] * TD_CHUNK_BYTES;
    else
        TD_TRY(stage(self, chunks, count, blob));
    bool is_full = !is_direct || round->blob_count == TD_MOST_BLOB_WRITES;
    return is_full ? write_round(self->store, self->job, round) : TD_OK;
}

static td_status write_missing(chunk_saver *self)
{
    td_chunk_map *map = self->round.map;
    int64_t missing = 0;
    for (int64_t i = 0; i < map->count; i++)
        missing += map->chunks[i].blob == 0;
    if (missing == 0)
        return TD_OK;
    const td_buffer *buffer = self->tensor->buffer;
    bool needs_no_staging = buffer && !buffer->space && missing == map->count;
    self->blob_chunks =
        needs_no_staging ? TD_MOST_BLOB_CHUNKS : td_staged_blob_bytes(self->job) / TD_CHUNK_BYTES;
    int64_t blob_count = td_ceil_div(missing, self->blob_chunks);
    TD_TRY(td_blobs_check_room(self->store, self->job, (missing - 1) * TD_CHUNK_BYTES));
    TD_TRY(td_blobs_register(self->store, self->job, blob_count, &self->next_id));
    for (int64_t next = 0; blob_count > 0; blob_count--)
        TD_TRY(add_blob(self, &next));
    return write_round(self->store, self->job, &self->round);
}

td_status td_save_chunks(td_store *store, td_job *job, const td_save *save, td_chunk_map **map)
{
    int64_t size = td_tensor_bytes(save->tensor);
    chunk_saver self = {store, job, save->tensor};
    if (!save->base)
        TD_TRY(td_blobs_check_room(store, job, size));
    TD_TRY(td_chunk_map_new(job, size, &self.round.map));
    td_status status = TD_OK;
    if (save->base && !save->base->is_spilled) {
        keep_unchanged(save, self.round.map);
        status = drop_sparse_blobs(job, save->base->map, self.round.map);
    }
    if (status == TD_OK)
        status = write_missing(&self);
    td_block_free(&self.staging);
    if (status != TD_OK) {
        td_chunk_map_release(self.round.map);
        return status;
    }
    td_chunk_map_finish(self.round.map);
    *map = self.round.map;
    return TD_OK;
}
