#include "core/store/programs/programs.h"

#include "core/run/link.h"
#include "core/store/listing.h"
#include "core/store/programs/definitions.h"
#include "core/store/programs/trials.h"
#include "core/store/session/directory.h"
#include "core/store/session/idempotency.h"

/* Storing and deleting. */

typedef struct change_attempt {
    const char *session;
    td_run *run;
    td_program_change *change;
} change_attempt;

/* The write fails with TD_PROGRAM_CHANGED unless it replaces the version whose weights it deletes.
 */
static td_status discard_old(const td_run_place *place, td_job *job, td_program *program)
{
    td_program_info *old = td_job_alloc(job, 1, sizeof *old);
    td_reference *reference = td_job_alloc(job, 1, sizeof *reference);
    const char *key = td_program_key(job, place->program);
    if (!old || !reference || !key)
        return TD_OUT_OF_MEMORY;
    td_status found =
        td_find_definition(place->store, job, place->session, place->program, true, old);
    bool is_damaged = found == TD_SESSION_DAMAGED; /* so its weights are unknown, and stay */
    if (!td_is_callers_fault(found) && !is_damaged)
        TD_TRY(found);
    bool must_exist = program->condition_count > 0 && !program->conditions->negated;
    if (found == TD_PROGRAM_NOT_FOUND && !place->definition && !must_exist)
        return found;

    size_t count = old->definition ? old->definition->weight_count : 0;
    const char **discards = td_job_alloc(job, count + 1, sizeof *discards);
    if (!discards)
        return TD_OUT_OF_MEMORY;
    for (size_t i = 0; i < count; i++)
        discards[i] = old->definition->weights[i];
    discards[count] = key;
    *reference = (td_reference){td_name_in_key(place->session->key), key, .version = old->version};
    program->references = is_damaged ? NULL : reference;
    program->discards = discards;
    program->discard_count = place->definition ? count : count + 1;
    return TD_OK;
}

static td_status change_at(const td_run_place *place, td_run *run, td_program_change *change)
{
    td_program *program = &change->uploads;
    td_status status = TD_PROGRAM_CHANGED;
    for (run->program = program; status == TD_PROGRAM_CHANGED;) {
        TD_TRY(td_job_check(run->job));
        TD_TRY(discard_old(place, run->job, program));
        if (place->definition)
            TD_TRY(td_try_program(place, run->job, program, &change->info));
        status = td_run_at(place, run);
    }
    return status;
}

static td_status attempt_change(td_store *store, void *context)
{
    const change_attempt *self = context;
    const td_program_info *info = &self->change->info;
    td_session *session = NULL;
    TD_TRY(td_use_session(store, self->run->job, self->session, &session));
    td_run_place place = {store, session, session->device, info->name, info->definition};
    td_status status = change_at(&place, self->run, self->change);
    td_session_release(session);
    return status;
}

td_status td_store_change_program(td_store *store, const char *session, td_run *run,
                                  td_program_change *change)
{
    if (run->job->nonblocking)
        return td_fail(&run->job->error, TD_WOULD_BLOCK, "changing a program needs a worker");
    change->uploads.names_programs = true;
    return td_idempotency_write(store, &(td_keyed_write){run->job, run->idempotency, attempt_change,
                                                         &(change_attempt){session, run, change}});
}

/* Describing. */

static td_status describe(td_store *store, td_job *job, td_session *session, const char *name,
                          td_program_info *info)
{
    if (job->nonblocking)
        return td_fail(&job->error, TD_WOULD_BLOCK, "trying a program needs a worker");
    td_status status = td_find_definition(store, job, session, name, false, info);
    if (status == TD_OK)
        status =
            td_try_program(&(td_run_place){store, session, session->device, name, info->definition},
                           job, &(td_program){0}, info);
    bool is_its_own =
        td_is_callers_fault(status) || status == TD_SESSION_DAMAGED || status == TD_OUT_OF_MEMORY;
    if (!is_its_own || (status == TD_PROGRAM_NOT_FOUND && !info->definition))
        return status;
    td_error cause = job->error;
    td_error *kept = td_job_alloc(job, 1, sizeof *kept);
    if (!(info->problem = kept))
        return TD_OUT_OF_MEMORY;
    *kept = cause;
    info->definition = info->results ? info->definition : NULL;
    return TD_OK;
}

td_status td_store_describe_program(td_store *store, td_job *job, const char *session,
                                    const char *name, td_program_info *info)
{
    td_session *found = NULL;
    TD_TRY(td_use_session(store, job, session, &found));
    td_status status = describe(store, job, found, name, info);
    td_session_release(found);
    return status;
}

/* One that has been deleted since it was listed is left out. */
static td_status list_programs(td_store *store, td_job *job, td_session *session, td_page *page,
                               td_program_visitor *visit, void *context)
{
    td_descriptor *keys = NULL;
    td_page keys_page = {td_program_key(job, page->after ? page->after : ""), page->limit + 1};
    TD_TRY(keys_page.after ? td_list_names(store, job, session, &keys_page, &keys)
                           : TD_OUT_OF_MEMORY);
    for (size_t i = 0; i < keys_page.count && td_program_in_key(keys[i].name); i++) {
        if ((page->more = i == page->limit))
            break;
        td_program_info info;
        page->after = td_program_in_key(keys[i].name);
        td_arena outer = td_job_nest_arena(job);
        td_status status = describe(store, job, session, page->after, &info);
        status = status == TD_OK ? visit(context, &info) : status;
        td_job_restore_arena(job, outer);
        job->error.param = NULL;
        TD_TRY(status == TD_PROGRAM_NOT_FOUND ? TD_OK : status);
    }
    return TD_OK;
}

td_status td_store_list_programs(td_store *store, td_job *job, const char *session, td_page *page,
                                 td_program_visitor *visit, void *context)
{
    if (job->nonblocking)
        return td_fail(&job->error, TD_WOULD_BLOCK, "listing programs needs a worker");
    td_session *found = NULL;
    TD_TRY(td_use_session(store, job, session, &found));
    td_status status = list_programs(store, job, found, page, visit, context);
    td_session_release(found);
    return status;
}
