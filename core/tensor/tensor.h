/* A tensor: elements in row-major order, from the start of a buffer. */
#pragma once

#include "core/tensor/backing.h"
#include "core/tensor/dtype.h"
#include "core/tensor/shape.h"

/* A plain value: copying it does not retain the buffer. Each holder documents who owns that. */
typedef struct td_tensor {
    td_dtype dtype;
    td_shape shape;
    td_buffer *buffer;   /* NULL if the elements are not in memory */
    td_backing *backing; /* where else they can be read; or NULL */
} td_tensor;

/* Checks the shape, and makes an uninitialised host tensor whose buffer the job owns. */
TD_MUST_CHECK td_status td_tensor_new(td_job *job, td_dtype dtype, const td_shape *shape,
                                      td_tensor *tensor);

/* Copies some of its bytes to host memory, from the buffer or else the backing. */
TD_MUST_CHECK td_status td_tensor_read(const td_tensor *tensor, td_job *job, int64_t offset,
                                       int64_t size, void *to);

static inline void *td_tensor_data(const td_tensor *tensor)
{
    return tensor->buffer->block.data;
}

static inline int64_t td_tensor_bytes(const td_tensor *tensor)
{
    return td_shape_count(&tensor->shape) * td_dtype_size(tensor->dtype);
}
