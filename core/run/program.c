#include "core/run/program.h"

#include "core/base/checked.h"
#include "core/run/link.h"

#include <inttypes.h>

static bool step_writes(const td_step *step)
{
    return step->in_place || step->out.count > 0 ||
           (step->op && step->op->traits & TD_REMOVES_INPUT);
}

static bool has_writes(const td_program *program)
{
    bool writes = program->discard_count > 0 || (program->link && program->link->writes);
    for (size_t i = 0; i < program->step_count && !writes; i++)
        writes = step_writes(&program->steps[i]);
    return writes;
}

bool td_program_writes(const td_program *program)
{
    return program->purpose == TD_TO_RUN && has_writes(program);
}

/* Computing the steps that a shape depends on could overwrite a stored tensor in place. */
bool td_program_is_dry(const td_program *program)
{
    return program->purpose == TD_TO_TRY ||
           (program->purpose == TD_TO_DESCRIBE && (program->has_parameters || has_writes(program)));
}

const td_tensor *td_step_upload(const td_step *step)
{
    const td_arg *input = step->op && step->op->traits & TD_IS_IDENTITY ? step->args[0] : NULL;
    bool uploads = step->out.count > 0 && input && input->kind == TD_ARG_LITERAL;
    return uploads ? &input->literal->tensor : NULL;
}

td_status td_make_upload(td_job *job, const td_literal *literal, const char *name, td_step *step)
{
    struct {
        td_arg input;
        const td_arg *args[1];
        const char *out;
    } *parts = td_job_alloc(job, 1, sizeof *parts);
    if (!parts)
        return TD_OUT_OF_MEMORY;
    parts->input = (td_arg){TD_ARG_LITERAL, .literal = literal};
    parts->args[0] = &parts->input;
    parts->out = name;
    *step = (td_step){.args = parts->args, .out = {&parts->out, 1}};
    return td_op_find("clone", &step->op, &step->in_place, &job->error);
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
