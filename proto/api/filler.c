#include "proto/api/filler.h"

#include "core/base/checked.h"

#include <string.h>

/* Allocates all the buffers or none. */
static td_status allocate_tensors(td_job *job, const td_body_contents *contents)
{
    td_status status = TD_OK;
    for (size_t i = 0; i < contents->tensor_count && status == TD_OK; i++) {
        td_tensor *tensor = &contents->tensors[i].literal.tensor;
        status = td_buffer_new(job, NULL, (size_t)td_tensor_bytes(tensor), &tensor->buffer);
    }
    for (size_t i = 0; i < contents->tensor_count; i++) {
        td_buffer **buffer = &contents->tensors[i].literal.tensor.buffer;
        if (status == TD_OK)
            status = td_buffer_give_to_job(job, *buffer);
        else
            td_buffer_release(*buffer);
        *buffer = status == TD_OK ? *buffer : NULL;
    }
    return status;
}

/* An upload of over half of memory would push out all else, and might not be used soon. */
static td_status make_room(td_filler *self, td_job *job, td_store *store, int64_t size)
{
    bool can_spill = store && !self->contents->column_major;
    size_t needed = (size_t)size + self->contents->tensor_count * TD_IMPORT_BYTES_OF_A_TENSOR;
    bool should_spill = can_spill && needed > td_budget_ceiling(job->budget) / 2;
    td_status status = should_spill ? TD_OUT_OF_MEMORY : allocate_tensors(job, self->contents);
    if (status != TD_OUT_OF_MEMORY || !store)
        return status;
    if (can_spill)
        return td_spill_begin(store, job, self->contents, size, &self->spill);
    td_error cause = job->error;
    return td_fail(&job->error, status,
                   "a file in Fortran order is reordered in memory, so save it in C order: %.400s",
                   cause.detail);
}

td_status td_filler_begin(td_filler *self, td_job *job, td_store *store, td_body_contents *contents,
                          int64_t size)
{
    *self = (td_filler){.contents = contents};
    TD_TRY(make_room(self, job, store, size));
    if (contents->column_major)
        return td_transposer_new(job, &contents->tensors->literal.tensor, &self->transposer);
    return TD_OK;
}

td_status td_filler_feed(td_filler *self, const char *bytes, int64_t size)
{
    if (self->spill)
        return td_spill_feed(self->spill, bytes, size);
    if (self->transposer) {
        td_transposer_feed(self->transposer, bytes, (size_t)size);
        return TD_OK;
    }

    while (size > 0) {
        const td_tensor *tensor = &self->contents->tensors[self->filling].literal.tensor;
        int64_t room = td_tensor_bytes(tensor) - self->filled;
        int64_t taken = td_min(size, room);
        memcpy((char *)td_tensor_data(tensor) + self->filled, bytes, (size_t)taken);
        bytes += taken;
        size -= taken;
        self->filled = taken < room ? self->filled + taken : 0;
        self->filling += taken == room;
    }
    return TD_OK;
}

void td_filler_finish(const td_filler *self)
{
    const td_body_contents *contents = self->contents;
    for (size_t i = 0; i < contents->tensor_count && !self->spill; i++) {
        const td_tensor *tensor = &contents->tensors[i].literal.tensor;
        td_normalise_elements(tensor->dtype, td_tensor_data(tensor), td_shape_count(&tensor->shape),
                              contents->big_endian);
    }
}
