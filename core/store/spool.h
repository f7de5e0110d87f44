/*
 * A spool takes an upload that does not fit in memory, and writes it to the store as it arrives.
 * Its bytes can then be a program's literals. They are the job's, unless that program stores them.
 */
#pragma once

#include "core/store/store.h"

typedef struct td_spool td_spool;

/* Call before the first spool: fails if an upload of this size could not be stored. */
TD_MUST_CHECK td_status td_spool_admit(td_store *store, td_job *job, int64_t size);

/* The job owns it. It never blocks. */
TD_MUST_CHECK td_status td_spool_new(td_store *store, td_job *job, int64_t size, td_spool **spool);

/* How many bytes to write at a time. All of a spool's writes but the last have one size. */
int64_t td_spool_write_bytes(const td_job *job);

/* Whether a tensor is large enough to keep a spool's chunks, if that holds nothing else. */
bool td_spool_suits(const td_tensor *tensor);

TD_MUST_CHECK td_status td_spool_write(td_spool *spool, const void *bytes, int64_t size);

/* A backing for its bytes from `offset` on, to be read once all have been written. */
TD_MUST_CHECK td_status td_spool_backing(td_spool *spool, int64_t offset, td_backing **backing);

/* The chunks of a tensor that is the whole of a spool; or NULL, for any other. */
struct td_chunk_map *td_spooled_chunks(const td_tensor *tensor);
