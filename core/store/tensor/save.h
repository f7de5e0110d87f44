/* Writing a large tensor as chunks. The blobs are the job's until a commit claims them. */
#pragma once

#include "core/store/tensor/stored.h"

typedef struct td_save {
    const td_tensor *tensor;

    /* Or NULL. The tensor differs from this only in the ranges, so other chunks may be kept. */
    const td_storage *base;
    const td_range *ranges;
    size_t range_count;
} td_save;

/* Gives a new map, with no patches. */
TD_MUST_CHECK td_status td_save_chunks(td_store *store, td_job *job, const td_save *save,
                                       td_chunk_map **map);

/* Writes whole chunks of an unfinished map, from `first` on, into the blob with this id. */
TD_MUST_CHECK td_status td_save_blob(td_store *store, td_job *job, td_chunk_map *map, int64_t first,
                                     const td_blob *blob);

/* The bytes in a blob whose contents must first be gathered in memory. */
int64_t td_staged_blob_bytes(const td_job *job);
