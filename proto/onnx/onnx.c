#include "proto/onnx/onnx.h"
td_status td_onnx_strip(td_job *job, const void *file, size_t size, td_tensor *source)
{
    (void)file;
    (void)size;
    (void)source;
    return td_fail(&job->error, TD_UNSUPPORTED_MODEL, "no");
}
td_status td_onnx_import(const char *name, const char *source, size_t size, td_definition *d)
{
    (void)name;
    return td_onnx_strip(&d->job, source, size, NULL);
}
td_status td_onnx_read_weights(td_job *job, const void *file, size_t size, const td_definition *d,
                               td_input **w)
{
    (void)d;
    (void)w;
    return td_onnx_strip(job, file, size, NULL);
}
