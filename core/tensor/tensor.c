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
