#include "core/store/spool.h"

#include "core/base/checked.h"
#include "core/store/quota.h"
#include "core/store/tensor/save.h"

struct td_spool {
    td_store *store;
    td_job *job;
    td_chunk_map *map;
    int64_t written;
    int64_t next_id;
};

typedef struct spool_backing {
    td_backing backing; /* first, so that it casts to this struct */
    const td_spool *spool;
    int64_t offset;
} spool_backing;

td_status td_spool_admit(td_store *store, td_job *job, int64_t size)
{
    TD_TRY(td_quota_admit_upload(job, size));
    return td_blobs_check_room(store, job, size);
}

bool td_spool_suits(const td_tensor *tensor)
{
    return td_tensor_bytes(tensor) >= TD_SMALLEST_CHUNKED;
}

int64_t td_spool_write_bytes(const td_job *job)
{
    return td_staged_blob_bytes(job);
}

td_status td_spool_new(td_store *store, td_job *job, int64_t size, td_spool **spool)
{
    td_spool *made = *spool = td_job_alloc(job, 1, sizeof *made);
    if (!made)
        return TD_OUT_OF_MEMORY;
    *made = (td_spool){store, job};
    TD_TRY(td_chunk_map_new(job, size, &made->map));
    return td_chunk_map_give_to_job(job, made->map);
}

td_status td_spool_write(td_spool *self, const void *bytes, int64_t size)
{
    if (self->written == 0)
        TD_TRY(td_blobs_register(self->store, self->job, td_ceil_div(self->map->size, size),
                                 &self->next_id));
    TD_TRY(td_save_blob(self->store, self->job, self->map, self->written / TD_CHUNK_BYTES,
                        &(td_blob){self->next_id, bytes, (size_t)size}));
    self->next_id += TD_BLOB_ID_STEP;
    self->written += size;
    if (self->written == self->map->size)
        td_chunk_map_finish(self->map);
    return TD_OK;
}

static td_status read_spool(td_backing *backing, td_job *job, int64_t offset, int64_t size,
                            void *to)
{
    const spool_backing *self = (spool_backing *)backing;
    return td_read_chunks(self->spool->store, job, self->spool->map,
                          (td_range){self->offset + offset, size}, to);
}

td_status td_spool_backing(td_spool *spool, int64_t offset, td_backing **backing)
{
    spool_backing *made = td_job_alloc(spool->job, 1, sizeof *made);
    if (!made)
        return TD_OUT_OF_MEMORY;
    *made = (spool_backing){{read_spool}, spool, offset};
    *backing = &made->backing;
    return TD_OK;
}

td_chunk_map *td_spooled_chunks(const td_tensor *tensor)
{
    if (!tensor->backing || tensor->backing->read != read_spool)
        return NULL;
    td_chunk_map *map = ((const spool_backing *)tensor->backing)->spool->map;
    return map->size == td_tensor_bytes(tensor) ? map : NULL;
}
