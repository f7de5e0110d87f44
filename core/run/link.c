#include "core/run/link.h"

#include "core/base/name.h"

enum { MOST_NONBLOCKING_NAMES = 64 };

typedef struct linking {
    td_linker *linker;
    td_job *job;
    td_program *linked;
    td_link *root;
    td_condition *conditions; /* the linked program's, once a callee has added any */
    size_t condition_room;
    const td_link *path[TD_MAX_CALL_DEPTH]; /* the calls that lead to the current one */
    int depth;
} linking;

const char *td_program_key(td_job *job, const char *name)
{
    char *key = td_job_alloc(job, sizeof TD_PROGRAM_PREFIX + strlen(name), 1);
    if (key)
        stpcpy(stpcpy(key, TD_PROGRAM_PREFIX), name);
    return key;
}

static bool is_same_session(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

/* What a callee adds to the linked program. */

static void add_reference(linking *self, td_reference *room, td_reference reference)
{
    *room = reference;
    room->next = self->linked->references;
    self->linked->references = room;
}

static td_status add_references(linking *self, td_link *link, const char *version)
{
    const td_definition *definition = link->definition;
    const td_reference *own = definition->program.references;
    size_t own_count = own ? own->number + 1 : 0;
    size_t tensor_count = link->session ? definition->tensor_count : 0;
    const char *key = td_program_key(self->job, link->name);
    link->references = td_job_alloc(self->job, own_count + tensor_count + 1, sizeof *own);
    if (!key || !link->references)
        return TD_OUT_OF_MEMORY;
    link->tensors = link->references + own_count;

    for (; own; own = own->next)
        add_reference(self, &link->references[own->number], *own);
    for (size_t i = 0; i < tensor_count; i++)
        add_reference(self, &link->tensors[i],
                      (td_reference){link->session, definition->tensors[i], .may_be_absent = true});
    if (version)
        add_reference(self, &link->tensors[tensor_count],
                      (td_reference){link->session ? link->session : self->linker->session, key,
                                     .version = version});
    return TD_OK;
}

static td_status add_conditions(linking *self, const td_program *callee)
{
    td_program *linked = self->linked;
    size_t count = linked->condition_count + callee->condition_count;
    if (callee->condition_count == 0)
        return TD_OK;
    if (!self->conditions || count > self->condition_room) {
        self->condition_room = 2 * count;
        if (!(self->conditions = td_job_alloc(self->job, 2 * count, sizeof(td_condition))))
            return TD_OUT_OF_MEMORY;
        for (size_t i = 0; i < linked->condition_count; i++)
            self->conditions[i] = linked->conditions[i];
        linked->conditions = self->conditions;
    }
    for (size_t i = 0; i < callee->condition_count; i++)
        self->conditions[linked->condition_count++] = callee->conditions[i];
    return TD_OK;
}

/* Calls. */

static td_status check_path(const linking *self, const td_link *link)
{
    td_error *error = &self->job->error;
    for (int i = 0; i < self->depth; i++) {
        if (strcmp(self->path[i]->name, link->name) == 0 &&
            is_same_session(self->path[i]->session, link->session))
            return td_fail_param(error, TD_INVALID_PARAMETER, "program",
                                 "this call of '%s' makes a cycle", link->name);
    }
    if (self->depth == TD_MAX_CALL_DEPTH)
        return td_fail(error, TD_LIMIT_EXCEEDED, "calls nest at most %d deep", TD_MAX_CALL_DEPTH);
    return TD_OK;
}

static td_status admit_callee(linking *self, const td_link *link)
{
    td_error *error = &self->job->error;
    const td_definition *definition = link->definition;
    td_link *root = self->root;
    if (link->is_read_only && (definition->writes || definition->program.condition_count > 0))
        return td_fail_param(error, TD_INVALID_PARAMETER, "session",
                             "program '%s' %s, so it can be called only from its own session, by "
                             "a step that names none",
                             link->name, definition->writes ? "writes" : "has an \"if\"");
    root->writes |= definition->writes;
    root->call_count++;
    root->tensor_count += definition->tensor_count;
    if ((root->step_count += definition->program.step_count) > TD_MAX_LINKED_STEPS)
        return td_fail(error, TD_LIMIT_EXCEEDED,
                       "the programs that a request calls are limited to %d steps in all",
                       TD_MAX_LINKED_STEPS);
    if ((root->name_count += definition->name_count) > TD_MAX_LINKED_NAMES)
        return td_fail(error, TD_LIMIT_EXCEEDED,
                       "the programs that a request calls are limited to %d inputs, results and "
                       "items of lists in all",
                       TD_MAX_LINKED_NAMES);
    if (self->job->nonblocking && root->name_count > MOST_NONBLOCKING_NAMES)
        return td_fail(error, TD_WOULD_BLOCK, "the calls are too many to link here");
    return td_job_check(self->job);
}

static td_status link_steps(linking *self, const td_program *program, td_link *link);

static td_status link_call(linking *self, const td_call_site *site, const td_link *caller,
                           td_link *link)
{
    td_linker *linker = self->linker;
    const char *session = site->session ? site->session : caller->session, *version = NULL;
    session = session ? session : linker->session;
    if (!session)
        return td_fail_param(&self->job->error, TD_INVALID_PARAMETER, "session",
                             "a request with no session must name the program's");
    link->name = site->program;
    link->is_read_only = site->session || caller->is_read_only;
    link->session = is_same_session(session, linker->session) ? NULL : session;
    TD_TRY(check_path(self, link));
    TD_TRY(linker->find(linker, session, link->name, &link->definition, &version));
    TD_TRY(admit_callee(self, link));
    TD_TRY(add_references(self, link, version));
    TD_TRY(add_conditions(self, &link->definition->program));

    self->path[self->depth++] = link;
    td_status status = link_steps(self, &link->definition->program, link);
    self->depth--;
    return status;
}

static td_status link_steps(linking *self, const td_program *program, td_link *link)
{
    if (program->call_count == 0)
        return TD_OK;
    td_link *callee = link->callees = td_job_alloc(self->job, program->call_count, sizeof *link);
    if (!callee)
        return TD_OUT_OF_MEMORY;
    for (size_t i = 0; i < program->step_count; i++) {
        const td_call_site *site = program->steps[i].call;
        td_status status = site ? link_call(self, site, link, callee++) : TD_OK;
        if (status == TD_OK)
            continue;
        td_error *error = &self->job->error;
        int counted_depth = self->linked->is_one_call;
        if (self->depth > counted_depth && error->step == TD_NO_STEP)
            status = td_locate(error, "program '%s', step %zu", link->name, i);
        if (self->depth >= counted_depth)
            error->step = (int)i;
        return status;
    }
    return TD_OK;
}

/* Returns each result of the last step under its own name. */
static td_status return_results(linking *self)
{
    td_program *linked = self->linked;
    td_step *steps = td_job_alloc(self->job, linked->step_count, sizeof *steps);
    if (!steps)
        return TD_OUT_OF_MEMORY;
    linked->steps = memcpy(steps, linked->steps, linked->step_count * sizeof *steps);
    td_step *last = &steps[linked->step_count - 1];
    const td_program *callee = &self->root->callees[linked->call_count - 1].definition->program;
    last->as = last->call->picks.count > 0
                   ? last->call->picks
                   : (td_targets){callee->returns, (int)callee->return_count};
    linked->returns = last->as.names;
    linked->return_count = (size_t)last->as.count;
    return TD_OK;
}

td_status td_link_program(td_linker *linker, const td_program *program, const td_program **linked)
{
    td_job *job = linker->job;
    linking self = {linker, job, td_job_alloc(job, 1, sizeof *program),
                    td_job_alloc(job, 1, sizeof(td_link))};
    if (!self.linked || !self.root)
        return TD_OUT_OF_MEMORY;
    *self.linked = *program;
    self.linked->link = self.root;
    *linked = self.linked;
    TD_TRY(link_steps(&self, program, self.root));
    return program->is_one_call ? return_results(&self) : TD_OK;
}
