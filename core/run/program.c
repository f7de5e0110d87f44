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
