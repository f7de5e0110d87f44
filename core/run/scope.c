#include "core/run/scope.h"

#include "core/base/name.h"
#include "core/base/suggest.h"
#include "core/graph/views.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    MOST_NAMES_SEARCHED = 256,
    MOST_EDITS_SUGGESTED = 2,
    FEWEST_SLOTS = 16,
    SLOTS_FOR_A_NAME = 4
};

/* The catalog only lends each name. */
typedef struct stored_suggestion {
    td_suggestion *suggestion;
    char nearest[TD_MAX_NAME_BYTES + 1];
} stored_suggestion;

static void offer_stored(const char *name, void *context)
{
    stored_suggestion *self = context;
    if (td_program_in_key(name))
        return;
    td_suggestion_offer(self->suggestion, name);
    if (self->suggestion->nearest == name)
        self->suggestion->nearest = memcpy(self->nearest, name, strlen(name) + 1);
}

static void offer_local(void *binding, void *suggestion)
{
    if (binding && ((const td_binding *)binding)->is_local)
        td_suggestion_offer(suggestion, ((const td_binding *)binding)->name);
}

td_status td_missing_tensor(const td_scope *scope, const char *name, const char *param,
                            td_error *error)
{
    td_suggestion suggestion = {.typed = name};
    td_catalog *catalog = scope->frame->catalog;
    stored_suggestion stored = {&suggestion};
    if (catalog)
        catalog->visit_names(catalog, offer_stored, &stored);
    if (scope->binding_count <= MOST_NAMES_SEARCHED) {
        for (size_t i = 0; i < scope->slot_count; i++)
            offer_local(scope->slots[i], &suggestion);
        td_table_visit(&scope->overflow, offer_local, &suggestion);
    }
    if (suggestion.distance > 0 && suggestion.distance <= MOST_EDITS_SUGGESTED &&
        (size_t)suggestion.distance < strlen(name))
        return td_fail_param(error, TD_TENSOR_NOT_FOUND, param,
                             "there is no tensor '%s'; did you mean '%s'?", name,
                             suggestion.nearest);
    return td_fail_param(error, TD_TENSOR_NOT_FOUND, param, "there is no tensor '%s'%s", name,
                         catalog ? "" : ": a call with no session has only its inputs");
}

static td_binding *new_binding(td_scope *scope, const char *name, size_t length, const char *param)
{
    td_error *error = &scope->graph->job->error;
    bool is_checked = scope->root || (scope->names_programs && td_program_in_key(name));
    td_status status = is_checked ? TD_OK : td_check_name("tensor", name, length, error);
    if (status != TD_OK)
        error->param = param;
    td_try(scope->graph, status);

    td_binding *binding = td_graph_alloc(scope->graph, 1, sizeof *binding);
    binding->name = name;
    binding->last_read = TD_NO_STEP;
    binding->last_read_of_value = &binding->last_read;
    scope->binding_count++;
    return binding;
}

void td_scope_reserve(td_scope *scope, size_t name_count)
{
    scope->slot_count = FEWEST_SLOTS;
    while (scope->slot_count < SLOTS_FOR_A_NAME * name_count)
        scope->slot_count *= 2;
    scope->slots = td_graph_alloc(scope->graph, scope->slot_count, sizeof(td_binding *));
}

td_binding *td_binding_of(td_scope *scope, const char *name, const char *param)
{
    size_t length = strlen(name);
    td_binding **slot = &scope->slots[XXH3_64bits(name, length) & (scope->slot_count - 1)];
    if (!*slot)
        return *slot = new_binding(scope, name, length, param);
    if (strcmp((*slot)->name, name) == 0)
        return *slot;

    td_binding *binding = td_table_find(&scope->overflow, name);
    if (!binding) {
        binding = new_binding(scope, name, length, param);
        td_try(scope->graph, td_table_add(&scope->overflow, binding, &scope->graph->job->error));
    }
    return binding;
}

td_scope *td_scope_open(td_scope *caller, const td_link *link)
{
    const td_definition *definition = link->definition;
    td_scope *root = caller->root ? caller->root : caller;
    td_scope *scope = td_graph_alloc(root->graph, 1, sizeof *scope);
    *scope = (td_scope){root->graph, root->frame,       definition,   .root = root,
                        link,        root->graph->step, root->earlier};
    root->earlier = scope;
    td_scope_reserve(scope, definition->program.step_count + definition->program.input_count +
                                definition->parameter_count + definition->tensor_count);
    for (size_t i = 0; link->session && i < definition->tensor_count; i++)
        td_binding_of(scope, definition->tensors[i], NULL)->reference = &link->tensors[i];
    return scope;
}

void td_scope_close(td_scope *root)
{
    td_table_clear(&root->overflow, NULL);
    for (; root->earlier; root->earlier = root->earlier->earlier)
        td_table_clear(&root->earlier->overflow, NULL);
}

/* Moves from a name in any scope to the root's, which has the stored tensor. */
static td_binding *in_root(td_scope **scope, td_binding *binding)
{
    if (!(*scope)->root)
        return binding;
    *scope = (*scope)->root;
    if (!binding->in_root)
        binding->in_root = td_binding_of(*scope, binding->name, NULL);
    return binding->in_root;
}

static bool is_stored(const td_binding *binding)
{
    return binding->written ? !binding->is_deleted : binding->lookup.entry != NULL;
}

static void replace(td_scope *scope, td_ref *held, td_ref value)
{
    if (value)
        td_frame_hold(scope->frame, value->node);
    if (*held)
        td_frame_release(scope->frame, (*held)->node);
    *held = value;
}

static void forget_local(void *binding, void *unused)
{
    (void)unused;
    if (binding)
        ((td_binding *)binding)->is_local = false;
}

void td_scope_forget_locals(td_scope *scope)
{
    for (size_t i = 0; i < scope->slot_count; i++)
        forget_local(scope->slots[i], NULL);
    td_table_visit(&scope->overflow, forget_local, NULL);
}

void td_scope_ask_for(td_scope *scope, td_binding *binding, bool needs_elements)
{
    if (binding->reference)
        return;
    binding = in_root(&scope, binding);
    if (!binding->lookup.name) {
        binding->lookup = (td_lookup){binding->name, .next = scope->lookups};
        scope->lookups = &binding->lookup;
    }
    binding->lookup.needs_elements |= needs_elements;
}

/* A GPU that is short of memory takes a large literal a window at a time. */
td_ref td_scope_leaf(td_scope *scope, const td_tensor *tensor, const char *name)
{
    td_frame *frame = scope->frame;
    td_tensor leaf = *tensor;
    if (frame->streams_large && leaf.buffer && leaf.buffer->space != frame->device->space &&
        td_tensor_bytes(&leaf) > td_window_bytes(frame->job))
        td_try(scope->graph, td_stream_from_buffer(frame->job, &leaf));
    frame->may_stream |= !leaf.buffer && leaf.backing;
    return td_leaf(scope->graph, &leaf, name);
}

static td_ref read_named(td_scope *scope, td_ref *held, const char *name, const char *param)
{
    td_ref value = *held;
    if (!value)
        td_refuse(scope->graph, TD_SHAPE_UNKNOWN, param, "the shape of '%s' depends on data", name);
    if (value->name == name)
        return value;
    td_value *named = td_derive(value);
    named->untyped = value->untyped;
    named->rounded = value->rounded;
    named->inferred = value->inferred;
    named->name = name;
    return *held = named;
}

static td_ref read_stored(td_scope *named_in, td_binding *binding, const char *param)
{
    td_scope *scope = named_in;
    if (binding->reference) {
        if (binding->reference->is_absent)
            td_refuse(scope->graph, TD_TENSOR_NOT_FOUND, param,
                      "there is no tensor '%s' in session '%s'", binding->name,
                      binding->reference->session);
        if (!binding->stored)
            replace(scope, &binding->stored,
                    td_scope_leaf(scope, &binding->reference->tensor, binding->name));
        return read_named(scope, &binding->stored, binding->name, param);
    }
    binding = in_root(&scope, binding);
    if (!is_stored(binding))
        td_try(scope->graph,
               td_missing_tensor(named_in, binding->name, param, &scope->graph->job->error));
    if (!binding->written && !binding->stored) {
        const td_entry *entry = binding->lookup.entry;
        replace(scope, &binding->stored, td_scope_leaf(scope, &entry->tensor, binding->name));
        td_slot_of(scope->frame, binding->stored->node)->entry = entry;
    }
    return read_named(scope, &binding->stored, binding->name, param);
}

td_ref td_scope_read(td_scope *scope, td_binding *binding, const char *param)
{
    if (binding->is_local && binding->local && scope->root && !scope->definition->json)
        return binding->local;
    return binding->is_local ? read_named(scope, &binding->local, binding->name, param)
                             : read_stored(scope, binding, param);
}

td_ref td_scope_read_if_known(td_scope *scope, td_binding *binding, const char *param)
{
    const td_binding *shared = binding->in_root ? binding->in_root : binding;
    bool is_unknown = binding->is_local ? !binding->local
                                        : shared->written && is_stored(shared) && !shared->stored;
    return is_unknown ? NULL : td_scope_read(scope, binding, param);
}

td_ref td_scope_read_reference(td_scope *scope, const td_reference *reference, const char *param)
{
    if (scope->root) {
        reference = &scope->link->references[reference->number];
        scope = scope->root;
    }
    if (reference->is_own)
        return read_stored(scope, td_binding_of(scope, reference->name, param), param);
    td_ref leaf = td_scope_leaf(scope, &reference->tensor, reference->name);
    return read_named(scope, &leaf, reference->name, param);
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
    if (!scope->frame->catalog)
        td_refuse(scope->graph, TD_INVALID_PARAMETER, param,
                  "'%s' cannot be written, since this call has no session", binding->name);
}

void td_scope_store(td_scope *scope, td_binding *binding, td_ref value)
{
    binding = in_root(&scope, binding);
    if (!binding->written) {
        if (binding->stored)
            td_frame_donate(scope->frame, binding->stored->node);
        *(scope->last_written ? &scope->last_written->next_written : &scope->first_written) =
            binding;
        scope->last_written = binding;
        scope->written_count++;
    }
    binding->written = true;
    binding->is_deleted = false;
    replace(scope, &binding->stored, value);
}

void td_scope_delete(td_scope *scope, td_binding *binding)
{
    binding = in_root(&scope, binding);
    td_scope_store(scope, binding, NULL);
    binding->is_deleted = true;
}
