/* Checks a step's arguments against its op's row. */
#pragma once

#include "core/ops/call.h"
#include "core/run/scope.h"

/* Fills one of `arguments` for each parameter. Fails by escaping. */
void td_bind_arguments(td_scope *scope, const td_step *step, td_argument *arguments);

/* One operand; NULL where a dry run does not know it. */
td_ref td_bind_tensor(td_scope *scope, const td_param *param, const td_arg *arg);

/* Visits the binding of each name that the step reads. */
typedef void td_operand_visitor(td_scope *scope, td_binding *binding, int step_number);
void td_visit_operands(td_scope *scope, const td_step *step, td_operand_visitor *visit,
                       int step_number);

/* A literal as a value that remembers whether it is typed. */
td_ref td_literal_value(td_scope *scope, const td_literal *literal);

/* A tensor's `value`, which may be NULL; a choice's `text`; `ints`; `items`; or else a `number`. */
typedef struct td_named_argument {
    const char *name;
    td_argument argument;
} td_named_argument;

enum { TD_MOST_INVOKED_PARAMS = 8 };

/* Lowers an op of the table, with its defaults, as part of another. Returns its results. */
const td_ref *td_invoke(const td_call *outer, const td_op *op, const td_named_argument *given,
                        size_t count);
