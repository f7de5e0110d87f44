#include "core/store/session/view.h"

#include "core/base/checked.h"
#include "core/base/wait.h"
#include "core/store/session/batch.h"
#include "core/store/session/cache.h"
#include "core/store/tensor/fetch.h"

enum { MOST_NAMES_SUGGESTED = 256 };

/* Snapshots. */

td_status td_check_head(const td_session *session, const td_head *head, td_error *error)
{
    if (head->id == 0)
        return td_no_such_session(session->key, error);
    if (head->commits >= 0)
        return TD_OK;
    return td_fail(error, TD_SESSION_DAMAGED,
                   "session '%s' could not be migrated from format 1. The log says why, and each "
                   "start tries again; or delete it",
                   td_name_in_key(session->key));
}

td_status td_end_snapshot(td_db_handle *handle, td_status status)
{
    td_error cause = handle->job->error;
    (void)!td_db_end(handle, status);
    handle->job->error = cause;
    return status;
}

td_status td_begin_snapshot(td_db_handle *handle, td_session *session, td_head *head)
{
    int64_t asked_ns = td_now_ns();
    TD_TRY(td_db_begin(handle, TD_SNAPSHOT));
    td_status status =
        td_fetch_head(handle, (td_statement){TD_SQL_READ_HEAD, {{session->id}}}, head);
    if (status == TD_OK)
        status = td_check_head(session, head, &handle->job->error);
    if (status != TD_OK)
        return td_end_snapshot(handle, status);
    pthread_mutex_lock(&session->lock);
    td_cache_advance(session, head, asked_ns);
    pthread_mutex_unlock(&session->lock);
    return TD_OK;
}

/* One name. */

static bool is_ready(const td_stored *stored, td_pin_mode mode)
{
    if (!stored || mode == TD_PIN_NAME)
        return true;
    bool needs_no_buffer = mode == TD_PIN_CHUNKS && stored->row.storage.map;
    return needs_no_buffer || (td_has_elements(stored) && !stored->is_claimed);
}

/* A delete runs on a small budget of its own. Nothing evicts from that, so it caches nothing. */
static void adopt(td_pin *pin, td_job *job, int64_t stamp, const char *name, td_stored *fetched)
{
    td_session *session = pin->session;
    const td_stored *cached = td_table_find(&session->tensors, name);
    if (cached && fetched)
        td_cache_inherit(fetched, cached);
    bool is_better = !cached || !(td_has_elements(cached) || cached->is_claimed) ||
                     (cached->is_stale && (!fetched || td_has_elements(fetched)));
    bool is_unfit = fetched && (fetched->row.storage.is_spilled ||
                                fetched->row.storage.map_id == TD_UNKNOWN_MAP);
    if (is_better && !is_unfit && job->budget == job->tenant_budget)
        td_cache_put(session, stamp, name, fetched);
}

td_status td_pin_as_of(td_pin *pin, td_db_handle *handle, int64_t stamp, const char *name,
                       td_pin_mode mode)
{
    td_session *session = pin->session;
    td_job *job = handle->job;
    td_stored *stored = NULL;
    pthread_mutex_lock(&session->lock);
    bool is_cached = td_cache_find(session, stamp, name, &stored) && is_ready(stored, mode);
    if (is_cached && stored)
        td_pin_take(pin, stored, mode);
    td_stored *earlier = is_cached ? NULL : td_table_find(&session->tensors, name);
    if (earlier)
        td_stored_retain(earlier);
    pthread_mutex_unlock(&session->lock);
    if (is_cached)
        return TD_OK;

    td_fetch fetch = {handle,
                      {session->id, name},
                      mode != TD_PIN_NAME,
                      session->device->space,
                      earlier ? &earlier->row.storage : NULL,
                      pin->patch_room};
    td_status status = td_fetch_stored(&fetch, &stored);
    td_stored_release(earlier);
    TD_TRY(td_explain_damage(session, name, status, &job->error));
    if (stored && stored->buffer && fetch.space) /* other threads will use the buffer */
        status = session->device->finish(session->device, job);
    pthread_mutex_lock(&session->lock);
    if (status == TD_OK)
        adopt(pin, job, stamp, name, stored);
    if (status == TD_OK && stored)
        td_pin_take(pin, stored, mode);
    pthread_mutex_unlock(&session->lock);
    td_stored_release(stored);
    return status;
}

/* All of a program's names. */

static td_pin_mode mode_for(const td_session_view *view, const td_lookup *lookup)
{
    if (!lookup->needs_elements)
        return TD_PIN_NAME;
    if (view->is_short_of_memory && td_is_logged(view->session))
        return TD_PIN_CHUNKS;
    return view->batch ? TD_PIN_WRITER : TD_PIN_READER;
}

typedef enum table_answer { HAS_ALL, MUST_WAIT, MUST_FETCH } table_answer;

/* Needs the session's lock. It pins all or none, and leaves each version in its pin meanwhile. */
static table_answer pin_from_table(td_session_view *view, td_lookup *first)
{
    td_session *session = view->session;
    table_answer answer = session->is_in_doubt || session->head.commits < 0 ? MUST_FETCH : HAS_ALL;
    td_pin *pin = view->pins;
    for (const td_lookup *each = first; each && answer != MUST_FETCH; each = each->next, pin++) {
        if (!td_cache_find(session, session->head.stamp, each->name, &pin->stored))
            answer = MUST_FETCH;
        else if (!is_ready(pin->stored, mode_for(view, each)))
            answer = pin->stored->is_claimed ? MUST_WAIT : MUST_FETCH;
    }
    pin = view->pins;
    for (const td_lookup *each = first; each; each = each->next, pin++) {
        if (answer == HAS_ALL && pin->stored)
            td_pin_take(pin, pin->stored, mode_for(view, each));
        else
            pin->stored = NULL;
    }
    return answer;
}

static td_status pin_from_snapshot(td_session_view *view, td_job *job, td_lookup *first)
{
    td_db_handle handle = {view->store->db, job};
    td_blob_pin any = {0};
    td_head head;
    td_pin_blobs(view->store, &any, NULL);
    td_status status = td_begin_snapshot(&handle, view->session, &head);
    td_pin *pin = view->pins;
    for (const td_lookup *each = first; each && status == TD_OK; each = each->next)
        status = td_pin_as_of(pin++, &handle, head.stamp, each->name, mode_for(view, each));
    td_unpin_blobs(view->store, &any);
    return td_end_snapshot(&handle, status);
}

td_status td_await_claim(td_session *session, td_job *job)
{
    if (job->nonblocking)
        return td_fail(&job->error, TD_WOULD_BLOCK, "a write is under way");
    session->waiting_readers++;
    td_status status = td_wait(&session->changed, &session->lock, job);
    if (--session->waiting_readers == 0)
        pthread_cond_broadcast(&session->changed);
    return status;
}

static td_status pin_to_read(td_session_view *view, td_job *job, td_lookup *first)
{
    td_session *session = view->session;
    td_status status = TD_OK;
    table_answer answer = HAS_ALL;
    pthread_mutex_lock(&session->lock);
    while (status == TD_OK && (answer = pin_from_table(view, first)) == MUST_WAIT)
        status = td_await_claim(session, job);
    pthread_mutex_unlock(&session->lock);
    return status == TD_OK && answer == MUST_FETCH ? pin_from_snapshot(view, job, first) : status;
}

/* Nothing else can write to the session, so the database needs no snapshot. */
static td_status pin_to_write(td_session_view *view, td_job *job, td_lookup *first)
{
    td_db_handle handle = td_handle_for(view->store, job);
    td_pin *pin = view->pins;
    for (const td_lookup *each = first; each; each = each->next, pin++) {
        td_stored *staged = NULL;
        if (!td_batch_find(view->batch, each->name, &staged)) {
            TD_TRY(td_pin_as_of(pin, &handle, view->batch->head.stamp, each->name,
                                mode_for(view, each)));
        } else if (staged) {
            pthread_mutex_lock(&view->session->lock);
            td_pin_take(pin, staged, mode_for(view, each));
            pthread_mutex_unlock(&view->session->lock);
        }
    }
    return TD_OK;
}

static td_status pin_all(td_catalog *catalog, td_job *job, td_lookup *first)
{
    td_session_view *view = (td_session_view *)catalog;
    size_t count = 0;
    for (const td_lookup *each = first; each; each = each->next)
        count++;
    if (!(view->pins = td_job_alloc(job, count, sizeof *view->pins)))
        return TD_OUT_OF_MEMORY;
    for (; view->pin_count < count; view->pin_count++) {
        view->pins[view->pin_count].store = view->store;
        view->pins[view->pin_count].session = view->session;
    }
    TD_TRY((view->batch ? pin_to_write : pin_to_read)(view, job, first));
    const td_pin *pin = view->pins;
    for (td_lookup *each = first; each; each = each->next, pin++)
        each->entry = pin->stored ? &pin->entry : NULL;
    return TD_OK;
}

/* Claims. */

/* A small logged tensor is written whole in any case, so a copy is cheap, and stops no reader. */
static bool claim(td_catalog *catalog, const td_entry *entry, int64_t patience_ns)
{
    enum { SESSION_AND_CALLER = 2, LONGEST_WAIT_NS = 2000000000 };
    td_session_view *view = (td_session_view *)catalog;
    const td_pin *pin = (const td_pin *)entry;
    td_session *session = view->session;
    td_stored *stored = pin->stored;
    if (td_is_logged(session) && !stored->row.storage.map)
        return false;
    const td_job *job = view->job;
    bool cannot_copy = view->is_short_of_memory && !job->nonblocking;
    patience_ns = cannot_copy ? LONGEST_WAIT_NS : patience_ns;
    int64_t until_ns = patience_ns ? td_min(td_now_ns() + patience_ns, job->deadline_ns) : 0;

    pthread_mutex_lock(&session->lock);
    stored->is_claimed = true;
    for (int64_t left_ns;
         stored->readers > 0 && until_ns && (left_ns = until_ns - td_now_ns()) > 0;)
        td_wait_at_most(&session->changed, &session->lock, left_ns);
    bool is_alone = stored->buffer && td_buffer_references(stored->buffer) == SESSION_AND_CALLER &&
                    (!entry->tensor.buffer || entry->tensor.buffer == stored->buffer);
    stored->is_claimed = is_alone;
    view->met_readers |= stored->readers > 0;
    if (!is_alone && session->waiting_readers > 0)
        pthread_cond_broadcast(&session->changed);
    pthread_mutex_unlock(&session->lock);
    return is_alone;
}

/* The rest. */

typedef struct name_visit {
    void (*visit)(const char *name, void *context);
    void *context;
} name_visit;

static void visit_name(void *entry, void *context)
{
    const td_stored *stored = entry;
    const name_visit *each = context;
    if (!stored->is_stale && !stored->is_reserved)
        each->visit(stored->name, each->context);
}

static void visit_names(td_catalog *catalog, void (*visit)(const char *name, void *context),
                        void *context)
{
    td_session *session = ((td_session_view *)catalog)->session;
    pthread_mutex_lock(&session->lock);
    if (session->tensors.count <= MOST_NAMES_SUGGESTED)
        td_table_visit(&session->tensors, visit_name, &(name_visit){visit, context});
    pthread_mutex_unlock(&session->lock);
}

bool td_view_could_save_memory(const td_session_view *view)
{
    bool could = view->met_readers || (view->batch && view->catalog.stores_streamed);
    for (size_t i = 0; i < view->pin_count; i++)
        could |= view->pins[i].entry.tensor.backing != NULL;
    return could;
}

void td_view_settle_claims(td_session_view *view, bool were_overwritten, bool were_replaced)
{
    td_session *session = view->session;
    pthread_mutex_lock(&session->lock);
    for (size_t i = 0; i < view->pin_count; i++) {
        td_stored *stored = view->pins[i].stored;
        if (!stored || !stored->is_claimed)
            continue;
        stored->is_claimed = were_replaced;
        if (were_replaced || (were_overwritten && stored->row.storage.map)) {
            td_buffer_release(stored->buffer);
            stored->buffer = NULL;
        }
    }
    if (!were_replaced && session->waiting_readers > 0)
        pthread_cond_broadcast(&session->changed);
    pthread_mutex_unlock(&session->lock);
}

void td_view_end(td_session_view *view, bool keeps_backings)
{
    if (!view->session)
        return;
    bool has_buffers = false;
    for (size_t i = 0; i < view->pin_count; i++)
        has_buffers |= view->pins[i].is_reading || view->pins[i].is_borrowing;
    if (has_buffers) {
        pthread_mutex_lock(&view->session->lock);
        for (size_t i = 0; i < view->pin_count; i++)
            td_pin_drop_buffer(&view->pins[i]);
        pthread_mutex_unlock(&view->session->lock);
    }
    for (size_t i = 0; i < view->pin_count; i++) {
        if (!keeps_backings || view->pins[i].entry.tensor.buffer)
            td_pin_release(&view->pins[i]);
    }
    if (keeps_backings)
        return;
    td_session_release(view->session);
    view->session = NULL;
}

static void end_with_job(void *view)
{
    td_view_end(view, false);
}

td_status td_view_new(td_store *store, td_job *job, td_session *session, td_session_view **view)
{
    td_session_view *made = *view = td_job_alloc(job, 1, sizeof *made);
    if (!made)
        return TD_OUT_OF_MEMORY;
    *made = (td_session_view){{pin_all, claim, visit_names, td_is_logged(session)},
                              store,
                              job,
                              td_session_retain(session)};
    return td_job_defer(job, end_with_job, made);
}
