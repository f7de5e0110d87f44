#include "proto/api/spill.h"

#include "core/base/checked.h"
#include "core/store/spool.h"
#include "proto/formats/elements.h"
#include "proto/formats/sniff.h"

#include <string.h>

/* A large tensor has a spool of its own, which it can keep. A run of small ones shares one. */
struct td_spill {
    td_store *store;
    td_job *job;
    td_body_contents *contents;
    size_t filling; /* the tensor that the next byte belongs to */
    int64_t filled; /* the bytes of that tensor received so far */

    td_spool *spool;
    int64_t spool_left; /* its bytes that have yet to be gathered */
    td_block staging;
    int64_t room;
    int64_t staged;
    td_block backlog;
    int64_t backlog_size;
    bool is_text;
};

static td_tensor *tensor_at(const td_spill *self, size_t number)
{
    return &self->contents->tensors[number].literal.tensor;
}

static void free_blocks(void *object)
{
    td_spill *self = object;
    td_block_free(&self->staging);
    td_block_free(&self->backlog);
}

td_status td_spill_begin(td_store *store, td_job *job, td_body_contents *contents, int64_t size,
                         td_spill **spill)
{
    TD_TRY(td_spool_admit(store, job, size));
    td_spill *self = td_job_alloc(job, 1, sizeof *self);
    if (!self)
        return TD_OUT_OF_MEMORY;
    *self = (td_spill){store, job, contents, .room = td_spool_write_bytes(job), .is_text = true};
    TD_TRY(td_job_defer(job, free_blocks, self));
    for (size_t i = 0; i < contents->tensor_count; i++) {
        td_tensor *tensor = tensor_at(self, i);
        if (td_tensor_bytes(tensor) == 0)
            TD_TRY(td_tensor_new(job, tensor->dtype, &tensor->shape, tensor));
    }
    *spill = self;
    return td_block_new(job->budget, (size_t)self->room, &self->staging, &job->error);
}

static td_status begin_spool(td_spill *self)
{
    size_t end = self->filling;
    do
        self->spool_left += td_tensor_bytes(tensor_at(self, end++));
    while (end < self->contents->tensor_count && !td_spool_suits(tensor_at(self, end - 1)) &&
           !td_spool_suits(tensor_at(self, end)));
    TD_TRY(td_spool_new(self->store, self->job, self->spool_left, &self->spool));

    int64_t offset = 0;
    for (size_t i = self->filling; i < end; offset += td_tensor_bytes(tensor_at(self, i++)))
        TD_TRY(td_spool_backing(self->spool, offset, &tensor_at(self, i)->backing));
    return TD_OK;
}

bool td_spill_must_flush(const td_spill *self)
{
    return self->spool && (self->spool_left == 0 || self->staged == self->room);
}

/* Gathers until a write is due, and moves `bytes` and `size` past what it took. */
static td_status gather(td_spill *self, const char **bytes, int64_t *size)
{
    while (*size > 0 && !td_spill_must_flush(self)) {
        const td_tensor *tensor = tensor_at(self, self->filling);
        if (self->filled == td_tensor_bytes(tensor)) {
            self->filling++;
            self->filled = 0;
            continue;
        }
        if (!self->spool)
            TD_TRY(begin_spool(self));
        int64_t taken = td_min(td_min(*size, td_tensor_bytes(tensor) - self->filled),
                               self->room - self->staged);
        char *place = memcpy((char *)self->staging.data + self->staged, *bytes, (size_t)taken);
        self->is_text = self->is_text && td_is_text((unsigned char *)place, (size_t)taken);
        if (tensor->dtype == TD_BOOL)
            td_normalise_elements(TD_BOOL, place, taken, false);
        *bytes += taken;
        *size -= taken;
        self->filled += taken;
        self->staged += taken;
        self->spool_left -= taken;
    }
    return TD_OK;
}

td_status td_spill_feed(td_spill *self, const char *bytes, int64_t size)
{
    TD_TRY(gather(self, &bytes, &size));
    if (size == 0)
        return TD_OK;
    size_t needed = (size_t)(self->backlog_size + size);
    td_error *error = &self->job->error;
    if (needed > self->backlog.capacity)
        TD_TRY(self->backlog.data ? td_block_resize(&self->backlog, needed, error)
                                  : td_block_new(self->job->budget, needed, &self->backlog, error));
    memcpy((char *)self->backlog.data + self->backlog_size, bytes, (size_t)size);
    self->backlog_size += size;
    return TD_OK;
}

td_status td_spill_flush(td_spill *self)
{
    const char *rest = self->backlog.data;
    while (td_spill_must_flush(self)) {
        td_dtype dtype = tensor_at(self, 0)->dtype; /* only a file of one tensor is big-endian */
        if (self->contents->big_endian)
            td_normalise_elements(dtype, self->staging.data, self->staged / td_dtype_size(dtype),
                                  true);
        TD_TRY(td_spool_write(self->spool, self->staging.data, self->staged));
        self->staged = 0;
        self->spool = self->spool_left > 0 ? self->spool : NULL;
        TD_TRY(gather(self, &rest, &self->backlog_size));
    }
    return TD_OK;
}

bool td_spill_is_text(const td_spill *self)
{
    return self->is_text;
}
