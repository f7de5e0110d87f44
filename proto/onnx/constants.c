/*
 * Exporters make a Constant node of every number, which can be a quarter of a model's nodes.
 * Putting the small ones where they are read spares each call as many steps.
 */
#include "proto/onnx/importer.h"

#include <string.h>

enum { LARGEST_INLINED = 16 };

typedef struct inlined_constant {
    const char *name; /* first, for the table */
    const td_arg *value;
} inlined_constant;

static const td_arg *small_value_of(const td_step *step)
{
    if (strcmp(step->op->name, "Constant") != 0 || step->as.count != 1)
        return NULL;
    for (int i = 0; step->op->params[i].name; i++) {
        const td_arg *arg = step->args[i];
        if (arg)
            return arg->kind == TD_ARG_LITERAL &&
                           td_shape_count(&arg->literal->tensor.shape) <= LARGEST_INLINED
                       ? arg
                       : NULL;
    }
    return NULL;
}

/* The importer made the arguments, so it may still change them. */
static void put_values(const td_table *constants, const td_arg *arg)
{
    for (size_t i = 0; i < arg->item_count; i++)
        put_values(constants, &arg->items[i]);
    const inlined_constant *found =
        arg->kind == TD_ARG_TEXT ? td_table_find(constants, arg->text) : NULL;
    if (found)
        *(td_arg *)arg = *found->value;
}

void td_onnx_inline_constants(td_importer *self)
{
    td_table *constants = td_onnx_new_table(self);
    size_t kept = 0;
    for (const td_step *step = self->steps; step < self->steps + self->step_count; step++) {
        inlined_constant constant = {.value = small_value_of(step)};
        if (constant.value) {
            constant.name = step->as.names[0];
            td_onnx_add(self, constants, &constant, sizeof constant, "constant");
            continue;
        }
        for (int i = 0; step->op->params[i].name; i++) {
            if (step->args[i] && step->op->params[i].type <= TD_PARAM_TENSORS)
                put_values(constants, step->args[i]);
        }
        self->steps[kept++] = *step;
    }
    self->step_count = kept;
}
