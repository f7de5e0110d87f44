/*
 * With no dtype stated, a tensor holds int64 until a float comes, and is then converted where it
 * is. One of only booleans is narrowed at the end.
 */
#include "proto/csv/table.h"

#include "core/base/checked.h"

#include <inttypes.h>
#include <string.h>

typedef struct csv_tensor {
    td_block block;
    uint8_t kinds;     /* of its values so far */
    int64_t wide_line; /* and the slot, of its first TD_CSV_WIDE_INTEGER */
    int wide_slot;
} csv_tensor;

struct td_csv_table {
    td_job *job;
    const td_csv_layout *layout;
    const td_wire *wire;
    const char **names; /* of the slots */
    bool is_matrix;
    csv_tensor *tensors;
    int count;
    int width;    /* of each tensor, in slots */
    int64_t size; /* of an element */
    int64_t rows;
    int64_t room; /* in rows */
};

static void free_blocks(void *table)
{
    td_csv_table *self = table;
    for (int i = 0; i < self->count; i++)
        td_block_free(&self->tensors[i].block);
}

td_status td_csv_table_new(td_job *job, const td_csv_layout *layout, const td_wire *wire,
                           bool is_matrix, td_csv_table **table)
{
    int count = is_matrix ? 1 : layout->slot_count;
    td_csv_table *self = td_job_alloc(job, 1, sizeof *self);
    csv_tensor *tensors = td_job_alloc(job, (size_t)count, sizeof *tensors);
    const char **names = td_job_alloc(job, (size_t)layout->slot_count, sizeof *names);
    if (!self || !tensors || !names)
        return TD_OUT_OF_MEMORY;
    for (int i = 0; i < layout->width; i++) {
        if (layout->slots[i] != TD_CSV_LEFT_OUT)
            names[layout->slots[i]] = layout->names[i];
    }
    *self = (td_csv_table){job, layout, wire, names, is_matrix, tensors, count};
    self->width = layout->slot_count / count;
    self->size = td_dtype_size(wire->states_dtype ? wire->dtype : TD_INT64);
    *table = self;
    return td_job_defer(job, free_blocks, self);
}

int64_t td_csv_table_rows(const td_csv_table *self)
{
    return self->rows;
}

td_status td_csv_table_reserve(td_csv_table *self, int64_t rows, int64_t expected)
{
    if (rows <= self->room)
        return TD_OK;
    td_job *job = self->job;
    int64_t row_bytes = self->layout->slot_count * self->size;
    int64_t extra_bytes = 0;
    if (expected < rows || !td_checked_mul(expected - self->room, row_bytes, &extra_bytes) ||
        !td_budget_can_spare(job->budget, (size_t)extra_bytes))
        expected = rows + rows / 16;

    size_t size = (size_t)(expected * self->width * self->size);
    for (int i = 0; i < self->count; i++) {
        td_block *block = &self->tensors[i].block;
        TD_TRY(block->data ? td_block_resize(block, size, &job->error)
                           : td_block_new(job->budget, size, block, &job->error));
    }
    self->room = expected;
    return TD_OK;
}

/* Adding rows. */

static void find_wide_integer(const td_csv_table *self, csv_tensor *tensor, const td_csv_part *part,
                              int64_t line)
{
    int slots = self->layout->slot_count;
    int first = (int)(tensor - self->tensors);
    for (int64_t row = 0; row < part->row_count && !tensor->wide_line; row++) {
        const uint8_t *kinds = part->kinds + row * slots;
        const uint8_t *found = memchr(kinds + first, TD_CSV_WIDE_INTEGER, (size_t)self->width);
        if (found) {
            tensor->wide_line = line + part->lines[row];
            tensor->wide_slot = (int)(found - kinds);
        }
    }
}

static td_status widen(const td_csv_table *self, csv_tensor *tensor, uint8_t kinds)
{
    bool becomes_float = kinds & ~tensor->kinds & TD_CSV_FLOAT;
    tensor->kinds |= kinds;
    if (tensor->kinds & TD_CSV_FLOAT && tensor->wide_line)
        return td_fail_param(&self->job->error, TD_INVALID_VALUE, "dtype",
                             "line %" PRId64 ", column '%.255s': float64, which other cells need, "
                             "would round this integer; add ?dtype=float64 to allow that, or read "
                             "the column by itself",
                             tensor->wide_line, self->names[tensor->wide_slot]);
    td_csv_value *values = tensor->block.data;
    for (int64_t i = 0; becomes_float && i < self->rows * self->width; i++)
        values[i].real = (double)values[i].integer;
    return TD_OK;
}

__attribute__((always_inline)) static inline void
copy_elements(char *to, const td_csv_value *from, int64_t count, int64_t step, size_t size)
{
    for (int64_t i = 0; i < count; i++, to += size, from += step)
        memcpy(to, from, size);
}

/* A matrix takes every value in turn, and a vector one of each row. */
static void copy_values(const td_csv_table *self, const td_csv_part *part, int first, uint8_t kinds)
{
    const csv_tensor *tensor = &self->tensors[first];
    char *to = (char *)tensor->block.data + self->rows * self->width * self->size;
    const td_csv_value *from = part->values + first;
    int64_t count = part->row_count * self->width;
    int64_t step = self->count;
    if (tensor->kinds & TD_CSV_FLOAT && kinds != TD_CSV_FLOAT) {
        const uint8_t *kind = part->kinds + first;
        for (int64_t i = 0, at = 0; i < count; i++, at += step)
            ((double *)to)[i] = kind[at] == TD_CSV_FLOAT ? from[at].real : (double)from[at].integer;
    } else if (self->size == sizeof *from && step == 1) {
        memcpy(to, from, (size_t)count * sizeof *from);
    } else {
        switch (self->size) {
        case 1: copy_elements(to, from, count, step, 1); break;
        case 2: copy_elements(to, from, count, step, 2); break;
        case 4: copy_elements(to, from, count, step, 4); break;
        default: copy_elements(to, from, count, step, 8); break;
        }
    }
}

td_status td_csv_table_add(td_csv_table *self, const td_csv_part *part, int64_t line)
{
    for (int i = 0; i < self->count && part->row_count > 0; i++) {
        uint8_t kinds = 0;
        for (int slot = i; slot < i + self->width; slot++)
            kinds |= part->slot_kinds[slot];
        if (kinds & TD_CSV_WIDE_INTEGER)
            find_wide_integer(self, &self->tensors[i], part, line);
        TD_TRY(widen(self, &self->tensors[i], kinds));
        copy_values(self, part, i, kinds);
    }
    self->rows += part->row_count;
    return TD_OK;
}

/* Finishing. */

/* One row or one column takes any stated shape of its size, as flat JSON does. */
static td_status shape_tensor(const td_csv_table *self, td_tensor *tensor)
{
    const td_wire *wire = self->wire;
    tensor->shape = (td_shape){1 + self->is_matrix, {self->rows, self->width}};
    if (wire->states_shape && (self->rows == 1 || self->width == 1) &&
        td_shape_count(&wire->shape) == self->rows * self->width)
        tensor->shape = wire->shape;
    td_status status = td_wire_agrees(wire, tensor->dtype, &tensor->shape, &self->job->error);
    if (status == TD_OK)
        return TD_OK;
    td_error cause = self->job->error;
    return td_fail_param(&self->job->error, status, cause.param,
                         "%.600s as CSV; if it is raw bytes, send Content-Type: "
                         "application/octet-stream",
                         cause.detail);
}

static td_status finish_tensor(const td_csv_table *self, csv_tensor *made, td_tensor *tensor)
{
    td_job *job = self->job;
    tensor->dtype = self->wire->states_dtype     ? self->wire->dtype
                    : made->kinds & TD_CSV_FLOAT ? TD_FLOAT64
                    : made->kinds == TD_CSV_BOOL ? TD_BOOL
                                                 : TD_INT64;
    TD_TRY(shape_tensor(self, tensor));
    uint8_t *bytes = made->block.data;
    for (int64_t i = 0; made->kinds == TD_CSV_BOOL && i < self->rows * self->width; i++)
        bytes[i] = bytes[i * self->size];

    /* A little slack is kept, since the next upload of such a file can then reuse the block. */
    size_t size = (size_t)td_tensor_bytes(tensor);
    if (made->block.capacity > size + size / 4)
        TD_TRY(td_block_resize(&made->block, size, &job->error));
    td_block block = made->block;
    made->block = (td_block){0};
    TD_TRY(td_buffer_adopt(job, &block, &tensor->buffer));
    return td_buffer_give_to_job(job, tensor->buffer);
}

td_status td_csv_table_finish(td_csv_table *self, td_body_contents *contents)
{
    td_input *inputs = td_job_alloc(self->job, (size_t)self->count, sizeof *inputs);
    if (!inputs)
        return TD_OUT_OF_MEMORY;
    *contents = (td_body_contents){inputs, (size_t)self->count};
    for (int i = 0; i < self->count; i++) {
        inputs[i].name = self->names[i];
        TD_TRY(finish_tensor(self, &self->tensors[i], &inputs[i].literal.tensor));
    }
    return TD_OK;
}
