#include "core/run/scope.h"

#include "core/base/name.h"
#include "core/base/suggest.h"
#include "core/graph/views.h"

#include <string.h>
#include <xxhash.h>

enum { MOST_NAMES_SEARCHED = 256, MOST_EDITS_SUGGESTED = 2, FEWEST_STEPS_HASHED = 64 };

static void offer_stored(void *entry, void *suggestion)
{
    td_suggestion_offer(suggestion, ((const td_entry *)entry)->name);
}

static void offer_local(void *binding, void *suggestion)
{
    if (((const td_binding *)binding)->is_local)
        td_suggestion_offer(suggestion, ((const td_binding *)binding)->name);
}

td_status td_missing_tensor(const td_scope *scope, const char *name, const char *param,
                            td_error *error)
{
    td_suggestion suggestion = {.typed = name};
    if (scope->session && scope->session->count <= MOST_NAMES_SEARCHED)
        td_table_visit(scope->session, offer_stored, &suggestion);
    if (scope->bindings.count <= MOST_NAMES_SEARCHED)
        td_table_visit(&scope->bindings, offer_local, &suggestion);
    if (suggestion.distance > 0 && suggestion.distance <= MOST_EDITS_SUGGESTED &&
        (size_t)suggestion.distance < strlen(name))
        return td_fail_param(error, TD_TENSOR_NOT_FOUND, param,
                             "there is no tensor '%s'; did you mean '%s'?", name,
                             suggestion.nearest);
    return td_fail_param(error, TD_TENSOR_NOT_FOUND, param, "there is no tensor '%s'%s", name,
                         scope->session ? "" : ": a call with no session has only its inputs");
}

static td_binding *find_or_add(td_scope *scope, const char *name, const char *param)
{
    td_binding *binding = td_table_find(&scope->bindings, name);
    if (binding)
        return binding;

    td_error *error = &scope->graph->job->error;
    td_status status = td_check_name("tensor", name, strlen(name), error);
    if (status != TD_OK)
        error->param = param;
    td_try(scope->graph, status);

    binding = td_graph_alloc(scope->graph, 1, sizeof *binding);
    binding->name = name;
    binding->last_read = TD_NO_STEP;
    binding->last_read_of_value = &binding->last_read;
    binding->entry = scope->session ? td_table_find(scope->session, name) : NULL;
    binding->exists = binding->entry != NULL;
    td_try(scope->graph, td_table_add(&scope->bindings, binding, error));
    return binding;
}

void td_scope_reserve(td_scope *scope, size_t step_count)
{
    if (step_count < FEWEST_STEPS_HASHED)
        return;
    scope->recent_count = 4 * step_count + 1;
    scope->recent = td_graph_alloc(scope->graph, scope->recent_count, sizeof(td_binding *));
}

td_binding *td_binding_of(td_scope *scope, const char *name, const char *param)
{
    if (!scope->recent)
        return find_or_add(scope, name, param);
    td_binding **recent = &scope->recent[XXH3_64bits(name, strlen(name)) % scope->recent_count];
    if (!*recent || strcmp((*recent)->name, name) != 0)
        *recent = find_or_add(scope, name, param);
    return *recent;
}

static void replace(td_scope *scope, td_ref *held, td_ref value)
{
    if (value)
        td_frame_hold(scope->frame, value->node);
    if (*held)
        td_frame_release(scope->frame, (*held)->node);
    *held = value;
}

td_ref td_scope_read(td_scope *scope, td_binding *binding, const char *param)
{
    td_graph *graph = scope->graph;
    if (!binding->is_local && !binding->exists)
        td_try(graph, td_missing_tensor(scope, binding->name, param, &graph->job->error));
    if (!binding->is_local && !binding->written && !binding->stored)
        replace(scope, &binding->stored, td_leaf(graph, &binding->entry->tensor, binding->name));

    td_ref value = binding->is_local ? binding->local : binding->stored;
    if (!value)
        td_refuse(graph, TD_SHAPE_UNKNOWN, param, "the shape of '%s' depends on data",
                  binding->name);
    if (value->name == binding->name)
        return value;
    td_value *named = td_derive(value);
    named->untyped = value->untyped;
    named->rounded = value->rounded;
    named->inferred = value->inferred;
    named->name = binding->name;
    *(binding->is_local ? &binding->local : &binding->stored) = named;
    return named;
}

void td_scope_set_local(td_scope *scope, td_binding *binding, td_ref value)
{
    binding->is_local = true;
    replace(scope, &binding->local, value);
}

void td_scope_retire(td_scope *scope, td_binding *binding, int step)
{
    if (binding->last_read <= step)
        replace(scope, &binding->local, NULL);
}

void td_scope_require_writable(td_scope *scope, const td_binding *binding, const char *param)
{
    if (binding->is_local)
        td_refuse(scope->graph, TD_INVALID_PARAMETER, param,
                  "'%s' is an input or a temporary, and only stored tensors can be written; "
                  "rebind it with \"as\"",
                  binding->name);
    if (!scope->session)
        td_refuse(scope->graph, TD_INVALID_PARAMETER, param,
                  "'%s' cannot be written, since this call has no session", binding->name);
}

void td_scope_store(td_scope *scope, td_binding *binding, td_ref value)
{
    if (!binding->written) {
        if (binding->stored)
            td_frame_donate(scope->frame, binding->stored->node);
        *(scope->last_written ? &scope->last_written->next_written : &scope->first_written) =
            binding;
        scope->last_written = binding;
        scope->written_count++;
    }
    binding->written = true;
    binding->exists = true;
    replace(scope, &binding->stored, value);
}

void td_scope_delete(td_scope *scope, td_binding *binding)
{
    td_scope_store(scope, binding, NULL);
    binding->exists = false;
}
