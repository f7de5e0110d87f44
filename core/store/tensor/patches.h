/*
 * A patch holds the bytes that one small write changed in a large tensor, or appended to it. A
 * tensor's elements are those of its chunks, with its patches applied in order. A checkpoint folds
 * the patches into new chunks.
 */
#pragma once

#include "core/tensor/box.h"
#include "core/tensor/tensor.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct td_patch {
    int64_t number; /* from 1 */
    const uint8_t *body;
    size_t size;
    struct td_patch *_Atomic next;
    td_block memory; /* holds all of it */

    /* Private. */
    struct td_patch_section *sections;
    int64_t section_count;
} td_patch;

/* Patches are only ever added, so each version of a tensor sees the log up to some number. */
typedef struct td_patch_log {
    pthread_mutex_t lock; /* guards the rest, but not the patches' own links */
    td_patch *first;
    td_patch *last;
    td_block by_chunk;
    int64_t chunk_count;
} td_patch_log;

void td_patch_log_finish(td_patch_log *log);

/* Makes a patch of some ranges of a tensor's bytes, as td_change gives them. */
TD_MUST_CHECK td_status td_patch_make(td_job *job, const td_tensor *tensor, const td_range *ranges,
                                      size_t count, td_patch **patch);

/* Makes a patch from a copy of a body, which may change no byte from `limit` on. */
TD_MUST_CHECK td_status td_patch_copy(td_job *job, const void *body, size_t size, int64_t limit,
                                      td_patch **patch);
void td_patch_free(td_patch *patch); /* accepts NULL */

/* Makes room in the log for the patches of a tensor of `size` bytes. */
TD_MUST_CHECK td_status td_patch_log_fit(td_patch_log *log, td_job *job, int64_t size);

/* Takes the patch, and gives it this number, unless the log does not end just before that. */
bool td_patch_log_add(td_patch_log *log, td_patch *patch, int64_t number);

/* The patch with this number; or NULL. It takes time in proportion to the number. */
const td_patch *td_patch_log_find(td_patch_log *log, int64_t number);

/* Whether a patch up to number `last` changes this chunk. */
bool td_is_patched(td_patch_log *log, int64_t last, int64_t chunk);

/* Applies the patches up to number `last` to a range of the tensor's bytes, which is at `to`. */
void td_apply_patches(td_patch_log *log, int64_t last, td_range range, void *to);

/* Applies one body to such a range. Whatever the body holds, nothing outside that is written. */
void td_apply_patch(const void *body, size_t size, td_range range, void *to);
