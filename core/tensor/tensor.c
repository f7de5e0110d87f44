#include "core/tensor/tensor.h"

td_status td_tensor_new(td_job *job, td_dtype dtype, const td_shape *shape, td_tensor *tensor)
{
    TD_TRY(td_shape_check(shape, &job->error));
    td_tensor made = {.dtype = dtype, .shape = *shape};
    TD_TRY(td_buffer_new(job, NULL, (size_t)td_tensor_bytes(&made), &made.buffer));
    TD_TRY(td_buffer_give_to_job(job, made.buffer));
    *tensor = made;
    return TD_OK;
}

td_status td_tensor_read(const td_tensor *tensor, td_job *job, int64_t offset, int64_t size,
                         void *to)
{
    if (size == 0)
        return TD_OK;
    return tensor->buffer ? td_buffer_read(tensor->buffer, job, offset, size, to)
                          : tensor->backing->read(tensor->backing, job, offset, size, to);
}
