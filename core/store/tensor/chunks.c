#include "core/store/tensor/chunks.h"

#include "core/base/checked.h"

#include <stdlib.h>

td_status td_chunk_map_new(td_job *job, int64_t size, td_chunk_map **map)
{
    int64_t id = 0, count = td_ceil_div(size, TD_CHUNK_BYTES);
    td_block memory;
    TD_TRY(td_random_blob_id(TD_MAP_TAG, &id, &job->error));
    size_t bytes = sizeof **map + (size_t)count * (sizeof(td_chunk) + sizeof(int64_t));
    TD_TRY(td_block_new(job->budget, bytes, &memory, &job->error));
    td_chunk_map *made = memory.data;
    td_chunk *chunks = memset(made + 1, 0, (size_t)count * sizeof *chunks);
    *made = (td_chunk_map){id,
                           size,
                           count,
                           chunks,
                           .blobs = (int64_t *)(chunks + count),
                           .patches.lock = PTHREAD_MUTEX_INITIALIZER,
                           .references = 1,
                           .memory = memory};
    *map = made;
    return TD_OK;
}

static int compare_ids(const void *a, const void *b)
{
    int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

void td_chunk_map_finish(td_chunk_map *map)
{
    size_t listed = 0;
    for (int64_t i = 0; i < map->count; i++) {
        if (i == 0 || map->chunks[i].blob != map->chunks[i - 1].blob)
            map->blobs[listed++] = map->chunks[i].blob;
    }
    qsort(map->blobs, listed, sizeof *map->blobs, compare_ids);
    map->blob_count = 0;
    for (size_t i = 0; i < listed; i++) {
        if (i == 0 || map->blobs[i] != map->blobs[map->blob_count - 1])
            map->blobs[map->blob_count++] = map->blobs[i];
    }
}

const int64_t *td_chunk_map_find_blob(const td_chunk_map *map, int64_t id)
{
    return bsearch(&id, map->blobs, (size_t)map->blob_count, sizeof *map->blobs, compare_ids);
}

td_chunk_map *td_chunk_map_retain(td_chunk_map *map)
{
    map->references++;
    return map;
}

void td_chunk_map_release(td_chunk_map *map)
{
    if (!map || --map->references > 0)
        return;
    for (int64_t i = 0; i < map->count; i++)
        td_cache_drop(&map->chunks[i].cached);
    td_patch_log_finish(&map->patches);
    td_block_free(&map->memory);
}

static void release_for_job(void *map)
{
    td_chunk_map_release(map);
}

td_status td_chunk_map_give_to_job(td_job *job, td_chunk_map *map)
{
    return td_job_defer(job, release_for_job, map);
}

/* Rows. Chunks that follow each other in one blob are described together. */

static void put_map(td_encoder *out, const td_chunk_map *map)
{
    td_put_number(out, map->size);
    for (const td_chunk *run = map->chunks, *end = run + map->count; run < end;) {
        int64_t length = 1;
        while (run + length < end && run[length].blob == run->blob &&
               run[length].number == run->number + length)
            length++;
        td_put_word(out, (uint64_t)run->blob);
        td_put_number(out, run->blob_chunks);
        td_put_number(out, run->number);
        td_put_number(out, length);
        while (length-- > 0)
            td_put_word(out, run++->checksum);
    }
}

td_status td_chunk_map_encode(td_job *job, const td_chunk_map *map, td_field *body)
{
    td_encoder out = {.size = TD_SEAL_BYTES};
    put_map(&out, map);
    out = (td_encoder){td_job_alloc(job, out.size, 1), TD_SEAL_BYTES};
    if (!out.data)
        return TD_OUT_OF_MEMORY;
    put_map(&out, map);
    td_seal(out.data, out.size, (uint64_t)map->id);
    *body = td_bytes_field(out.data, out.size);
    return TD_OK;
}

td_status td_chunk_map_decode(td_job *job, int64_t id, const td_field *body, td_chunk_map **map)
{
    td_decoder in;
    TD_TRY(td_unseal(body, (uint64_t)id, &in, &job->error));
    td_chunk_map *made = NULL;
    TD_TRY(td_chunk_map_new(job, td_get_below(&in, (int64_t)body->size * TD_CHUNK_BYTES), &made));
    made->id = id;
    for (td_chunk *next = made->chunks, *end = next + made->count; next < end && !in.failed;) {
        td_chunk chunk = {.blob = (int64_t)td_get_word(&in)};
        chunk.blob_chunks = (int32_t)td_get_below(&in, TD_MOST_BLOB_CHUNKS + 1);
        chunk.number = (int32_t)td_get_below(&in, TD_MOST_BLOB_CHUNKS);
        for (int64_t left = td_get_below(&in, end - next + 1); left > 0; left--, chunk.number++) {
            chunk.checksum = td_get_word(&in);
            *next++ = chunk;
        }
    }
    td_chunk_map_finish(made);
    if (in.failed)
        td_chunk_map_release(made);
    else
        *map = made;
    return td_check_decoded(&in, &job->error);
}

/* Reading. A checksum covers a whole chunk, so part of one is read by way of a copy of it. */

static td_chunk_read read_of(const td_chunk_map *map, int64_t index, void *to)
{
    const td_chunk *chunk = &map->chunks[index];
    return (td_chunk_read){chunk->blob,
                           chunk->number,
                           (int64_t)chunk->number * TD_CHUNK_BYTES,
                           (size_t)td_min(TD_CHUNK_BYTES, map->size - index * TD_CHUNK_BYTES),
                           to,
                           &chunk->checksum};
}

typedef struct chunk_fill {
    td_store *store;
    td_job *job;
    td_chunk_read read;
    td_status status;
} chunk_fill;

static bool fill_chunk(void *context, void *data)
{
    chunk_fill *fill = context;
    fill->read.data = data;
    fill->status = td_blobs_read(fill->store, fill->job, &fill->read, 1);
    return fill->status == TD_OK;
}

static td_status read_in_part(td_store *store, td_job *job, td_chunk_map *map, td_range range,
                              bool may_cache, void *to)
{
    int64_t index = range.first / TD_CHUNK_BYTES;
    chunk_fill fill = {store, job, read_of(map, index, NULL)};
    td_cache_entry *cached = td_cache_get(
        job->tenant_budget, &(td_cache_request){&map->chunks[index].cached, .size = fill.read.size,
                                                .may_fill = may_cache, fill_chunk, &fill});
    td_block own = {0};
    if (!cached && fill.status == TD_OK) {
        TD_TRY(td_block_new(job->budget, fill.read.size, &own, &job->error));
        fill_chunk(&fill, own.data);
    }
    if (fill.status == TD_OK)
        memcpy(to,
               (char *)(cached ? td_cache_data(cached) : own.data) + range.first % TD_CHUNK_BYTES,
               (size_t)range.count);
    td_cache_release(cached);
    td_block_free(&own);
    return fill.status;
}

td_status td_read_chunks(td_store *store, td_job *job, td_chunk_map *map, td_range range, void *to)
{
    td_chunk_read whole[TD_MOST_CHUNK_READS];
    size_t count = 0;
    for (int64_t at = range.first, end = td_range_end(range); at < end;) {
        char *place = (char *)to + (at - range.first);
        td_chunk_read read = read_of(map, at / TD_CHUNK_BYTES, place);
        int64_t size = td_min(end - at, TD_CHUNK_BYTES - at % TD_CHUNK_BYTES);
        if (size == (int64_t)read.size)
            whole[count++] = read;
        else
            TD_TRY(read_in_part(store, job, map, (td_range){at, size}, range.count < TD_CHUNK_BYTES,
                                place));
        at += size;
        if (count == TD_MOST_CHUNK_READS || at == end) {
            TD_TRY(td_blobs_read(store, job, whole, count));
            count = 0;
        }
    }
    return TD_OK;
}
