#include "proto/formats/elements.h"

#include "core/base/checked.h"

#include <inttypes.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "buffers go on the wire as they are");

enum { BATCH_BYTES = 2 << 20 };

td_status td_check_raw_size(const td_tensor *tensor, const char *what, int64_t size,
                            td_error *error)
{
    if (size == td_tensor_bytes(tensor))
        return TD_OK;
    return td_fail(error, TD_INVALID_SHAPE,
                   "%s has %" PRId64 " bytes, but %s of shape %s takes %" PRId64, what, size,
                   td_dtype_name(tensor->dtype), td_shape_text(&tensor->shape).text,
                   td_tensor_bytes(tensor));
}

static void swap_bytes(void *data, int64_t count, int64_t size)
{
    if (size == 2) {
        for (uint16_t *element = data; count-- > 0; element++)
            *element = __builtin_bswap16(*element);
    } else if (size == 4) {
        for (uint32_t *element = data; count-- > 0; element++)
            *element = __builtin_bswap32(*element);
    } else if (size == 8) {
        for (uint64_t *element = data; count-- > 0; element++)
            *element = __builtin_bswap64(*element);
    }
}

/* The fixed inner length lets this vectorise. */
static void normalise_bools(uint8_t *bools, int64_t count)
{
    enum { STRIDE = 64 };
    for (; count >= STRIDE; count -= STRIDE, bools += STRIDE) {
        for (int i = 0; i < STRIDE; i++)
            bools[i] = bools[i] != 0;
    }
    for (int64_t i = 0; i < count; i++)
        bools[i] = bools[i] != 0;
}

void td_normalise_elements(td_dtype dtype, void *data, int64_t count, bool big_endian)
{
    if (dtype == TD_BOOL)
        normalise_bools(data, count);
    else if (big_endian)
        swap_bytes(data, count, td_dtype_size(dtype));
}

struct td_transposer {
    char *data;
    int64_t element_size;
    td_layout arrival; /* the tensor, walked in the order that its elements come */
    int64_t placed;    /* elements */
    char *batch;
    int64_t gathered; /* bytes */
};

td_status td_transposer_new(td_job *job, const td_tensor *tensor, td_transposer **transposer)
{
    td_layout row_major = td_layout_row_major(&tensor->shape);
    td_layout arrival = {0};
    for (int d = tensor->shape.rank - 1; d >= 0; d--) {
        if (tensor->shape.dims[d] > 1)
            td_layout_append(&arrival, tensor->shape.dims[d], row_major.strides[d]);
    }
    *transposer = NULL;
    if (arrival.shape.rank < 2 || td_tensor_bytes(tensor) == 0)
        return TD_OK;

    td_transposer *made = td_job_alloc(job, 1, sizeof *made);
    char *batch = td_job_alloc(job, (size_t)td_min(td_tensor_bytes(tensor), BATCH_BYTES), 1);
    if (!made || !batch)
        return TD_OUT_OF_MEMORY;
    *made = (td_transposer){.data = td_tensor_data(tensor),
                            .element_size = td_dtype_size(tensor->dtype),
                            .arrival = arrival,
                            .batch = batch};
    *transposer = made;
    return TD_OK;
}

/* Elements a slab apart in the stream differ only in their last index, so they land adjacently. */
__attribute__((always_inline)) static inline void place_batch_of(td_transposer *self, int64_t size)
{
    const td_layout *arrival = &self->arrival;
    int fastest = arrival->shape.rank - 1;
    int64_t line = arrival->shape.dims[fastest];
    int64_t stride = arrival->strides[fastest] * size;
    int64_t slab = td_shape_span(&arrival->shape, 1, arrival->shape.rank);
    int64_t count = self->gathered / size;
    const char *batch = self->batch;

    for (int64_t first = 0, starts = td_min(slab, count); first < starts;) {
        int64_t position = self->placed + first;
        char *run = self->data + td_layout_locate(arrival, position) * size;
        int64_t line_end = td_min(starts, first + line - position % line);
        for (int64_t step = 0; first < line_end; first++, step += stride) {
            char *to = run + step;
            for (int64_t from = first; from < count; from += slab, to += size)
                memcpy(to, batch + from * size, (size_t)size);
        }
    }
    self->placed += count;
    self->gathered = 0;
}

static void place_batch(td_transposer *self)
{
    switch (self->element_size) {
    case 1: place_batch_of(self, 1); break;
    case 2: place_batch_of(self, 2); break;
    case 4: place_batch_of(self, 4); break;
    default: place_batch_of(self, 8); break;
    }
}

void td_transposer_feed(td_transposer *self, const void *bytes, size_t size)
{
    const char *from = bytes;
    for (const char *end = from + size; from < end;) {
        int64_t unplaced = td_shape_count(&self->arrival.shape) - self->placed;
        int64_t batch_size = td_min(unplaced * self->element_size, BATCH_BYTES);
        int64_t taken = td_min(end - from, batch_size - self->gathered);
        memcpy(self->batch + self->gathered, from, (size_t)taken);
        from += taken;
        self->gathered += taken;
        if (self->gathered == batch_size)
            place_batch(self);
    }
}
