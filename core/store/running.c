/* Running programs: on a session or on none, with the tensors that they name in other sessions. */
#include "core/store/running.h"

#include "core/run/execution.h"
#include "core/run/link.h"
#include "core/store/programs/definitions.h"
#include "core/store/session/directory.h"
#include "core/store/session/eviction.h"
#include "core/store/session/idempotency.h"
#include "core/store/session/references.h"
#include "core/store/session/write.h"
#include "core/store/session/write_queue.h"

#include <math.h>

/* A nonblocking job may cost as much as a few thread hand-overs, and never waits for a GPU. */
double td_max_cost_for(const td_job *job, const td_device *device)
{
    return !job->nonblocking ? INFINITY : device->space ? 0 : 1 << 21;
}

/* Reading. */

static td_status execute(td_run *run, td_device *device, td_catalog *catalog)
{
    td_execution_options options = {device, catalog, td_max_cost_for(run->job, device),
                                    run->streams_large};
    td_execution *execution = NULL;
    TD_TRY(td_execution_begin(run->job, &options, run->program, run->outcome, &execution));
    td_status status = td_execution_run(execution);
    run->could_save_memory |= td_execution_may_stream(execution);
    run->streams_results = td_execution_end(execution, status == TD_OK);
    return status;
}

static td_status read_session(const td_run_place *place, td_run *run)
{
    td_session_view *view = NULL;
    TD_TRY(td_view_new(place->store, run->job, place->session, &view));
    view->is_short_of_memory = run->is_short_of_memory;
    td_status status = execute(run, place->device, &view->catalog);
    run->could_save_memory |= td_view_could_save_memory(view);
    td_view_end(view, run->streams_results);
    return status;
}

/* Writing to an unlogged session. Its key is stored first, since the write cannot be undone. */

static td_status write_with_key(td_batch *batch, td_run *run)
{
    td_db_handle handle = {batch->store->scratch_db, run->job};
    TD_TRY(td_idempotency_remember(&handle, run->job->tenant, run->idempotency, td_text_field("")));
    td_batch_add(batch, run);
    bool is_done = run->status == TD_OK;
    td_field reply = is_done ? td_idempotency_render(run->idempotency) : (td_field){0};
    td_idempotency_settle(&handle, run->idempotency, is_done ? &reply : NULL);
    return run->status;
}

static td_status write_unlogged(const td_run_place *place, td_run *run)
{
    td_status status = TD_OK;
    if (!td_idempotency_is_new(place->store, &(td_db_handle){place->store->db, run->job},
                               run->idempotency, &status))
        return status;
    td_batch batch;
    TD_TRY(td_batch_open(&batch, place->store, place->session, run->job));
    status = write_with_key(&batch, run);
    td_batch_commit(&batch);
    return status;
}

/* Attempts. */

static td_status run_resolved(const td_run_place *place, td_run *run)
{
    if (!place->session)
        return execute(run, place->device, NULL);
    if (!td_program_writes(run->program))
        return read_session(place, run);
    return td_is_logged(place->session) ? td_write_logged(place->store, place->session, run)
                                        : write_unlogged(place, run);
}

/* Other sessions are read before a write takes its turn, so that no write waits for another's. */
static td_status run_linked(const td_run_place *place, td_run *run)
{
    run->streams_results = false;
    if (!run->program->references)
        return run_resolved(place, run);
    td_other_session *others = NULL;
    td_status status =
        td_resolve_references(place->store, run, place->session, place->device, &others);
    if (status == TD_OK)
        status = run_resolved(place, run);
    td_release_references(others, run);
    return status;
}

static td_status run_once(const td_run_place *place, td_run *run)
{
    const td_program *unlinked = run->program, *linked = NULL;
    if (unlinked->call_count == 0)
        return run_linked(place, run);
    TD_TRY(td_link_at(place, run->job, unlinked, &linked));
    run->calls_write = linked->link->writes;
    if (run->must_not_write && td_program_writes(linked))
        return td_fail(&run->job->error, TD_FORBIDDEN,
                       "this token may read and compute, but the program writes");
    run->program = linked;
    td_status status = run_linked(place, run);
    run->program = unlinked;
    return status;
}

/*
 * The heap evicts from the host by itself. This evicts from a device, or else saves memory. It
 * spares what the run's own attempts have used, since the next would only load that again.
 */
static td_status make_room(const td_run_place *place, td_run *run, int64_t began_ns)
{
    if (run->job->nonblocking && (place->store->is_durable || run->could_save_memory))
        return td_fail(&run->job->error, TD_WOULD_BLOCK, "making room needs a worker");
    if (place->device->space && td_evict(place->store, NULL, place->device->space, began_ns))
        return TD_OK;
    if (run->is_short_of_memory || !run->could_save_memory)
        return TD_OUT_OF_MEMORY;
    run->is_short_of_memory = true;
    run->streams_large = run->program->references || run->program->call_count > 0 ||
                         !place->session || td_is_logged(place->session);
    return TD_OK;
}

/* A replica that stalls may miss blobs that were rightly deleted, so damage must be seen twice. */
td_status td_run_at(const td_run_place *place, td_run *run)
{
    int64_t began_ns = place->session ? place->session->last_used_ns : td_now_ns();
    for (bool saw_damage = false;;) {
        td_status status = run_once(place, run);
        if (status == TD_OUT_OF_MEMORY)
            TD_TRY(make_room(place, run, began_ns));
        else if (status == TD_PROGRAM_CHANGED && run->program->call_count > 0)
            TD_TRY(td_job_check(run->job));
        else if (status != TD_SESSION_DAMAGED || saw_damage)
            return status;
        saw_damage |= status == TD_SESSION_DAMAGED;
        if (saw_damage && place->session)
            td_session_doubt(place->session);
    }
}

typedef struct session_run {
    const char *session;
    td_run *run;
} session_run;

static td_status attempt_run(td_store *store, void *context)
{
    const session_run *self = context;
    td_session *found = NULL;
    TD_TRY(td_use_session(store, self->run->job, self->session, &found));
    td_status status = td_run_at(&(td_run_place){store, found, found->device}, self->run);
    td_session_release(found);
    return status;
}

td_status td_store_run(td_store *store, const char *session, td_run *run)
{
    session_run self = {session, run};
    return td_idempotency_write(store,
                                &(td_keyed_write){run->job, run->idempotency, attempt_run, &self,
                                                  .must_not_wait = run->on_ready != NULL});
}

td_status td_store_run_alone(td_store *store, td_job *job, const char *device,
                             const td_program *program, td_outcome *outcome)
{
    td_run_place place = {store};
    TD_TRY(td_devices_find(store->options.devices, device, &place.device, &job->error));
    return td_run_at(&place, &(td_run){job, program, .outcome = outcome});
}
