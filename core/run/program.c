#include "core/run/program.h"

#include "core/base/checked.h"

#include <inttypes.h>

bool td_program_writes(const td_program *program)
{
    for (size_t i = 0; i < program->step_count; i++) {
        const td_step *step = &program->steps[i];
        if (step->in_place || step->out.count > 0 || (step->op->traits & TD_REMOVES_INPUT))
            return true;
    }
    return false;
}

const td_tensor *td_step_upload(const td_step *step)
{
    const td_arg *input = step->op->traits & TD_IS_IDENTITY ? step->args[0] : NULL;
    bool uploads = step->out.count > 0 && input && input->kind == TD_ARG_LITERAL;
    return uploads ? &input->literal->tensor : NULL;
}

/* An empty tensor has no bytes, but as text it may have rows. */
static int64_t returned_size(const td_tensor *tensor)
{
    int64_t rows = 1;
    for (int d = 0; d < tensor->shape.rank; d++) {
        if (tensor->shape.dims[d] == 0)
            return rows;
        rows = td_min(rows * td_min(tensor->shape.dims[d], TD_MAX_EMPTY_ROWS), TD_MAX_EMPTY_ROWS);
    }
    return td_tensor_bytes(tensor);
}

/* A tensor that can be neither held in memory nor streamed is left to fail for that. */
td_status td_check_reply_size(td_job *job, const td_outcome *outcome, int64_t limit)
{
    int64_t left = limit;
    for (size_t i = 0; i < outcome->result_count && left >= 0; i++) {
        const td_result *result = &outcome->results[i];
        int64_t size = result->stored ? 0 : returned_size(&result->tensor);
        bool is_possible =
            result->tensor.backing || (size_t)size <= td_budget_heap_limit(job->tenant_budget);
        left -= is_possible ? size : 0;
    }
    if (limit == 0 || left >= 0)
        return TD_OK;
    return td_fail(&job->error, TD_LIMIT_EXCEEDED,
                   "the tensors to be returned pass --max-reply, which is %" PRId64
                   " bytes; store them with \"out\", or read them in slices, with ?slice=",
                   limit);
}
