#include "core/run/program.h"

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
