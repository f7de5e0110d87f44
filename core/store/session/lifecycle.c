/* Creating, describing, listing and deleting sessions. */
#include "core/base/wait.h"
#include "core/store/session/directory.h"
#include "core/store/session/idempotency.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* Describing. */

/* An unlogged session's totals are in memory, if it has been used at all. */
static td_status describe_row(td_store *store, td_job *job, const td_head *head,
                              td_session_info *info)
{
    const char *name = td_name_in_key(head->key);
    *info = (td_session_info){.name = td_job_copy_text(job, name, strlen(name)),
                              .durable = head->durable,
                              .ttl_seconds = (double)head->ttl_us / 1e6,
                              .device = td_job_copy_text(job, head->device, strlen(head->device)),
                              .is_on_disk = head->owner == 0,
                              .tensor_count = head->tensors,
                              .bytes = head->bytes};
    td_session *cached = head->owner ? td_cached_session(store, head->key) : NULL;
    if (cached && cached->id == head->id)
        td_session_count(cached, info);
    td_session_release(cached);
    return info->name && info->device ? TD_OK : TD_OUT_OF_MEMORY;
}

td_status td_store_describe_session(td_store *store, td_job *job, const char *name,
                                    td_session_info *info)
{
    td_key key;
    td_head head;
    td_session *session = NULL;
    TD_TRY(td_make_key(job, name, &key));
    TD_TRY(td_find_session(store, job, key.text, &session, &head));
    if (head.id == 0) {
        pthread_mutex_lock(&session->lock);
        head = session->head;
        pthread_mutex_unlock(&session->lock);
        head.ttl_us = session->ttl_us;
    }
    td_session_release(session);
    return describe_row(store, job, &head, info);
}

typedef struct session_listing {
    td_store *store;
    td_job *job;
    td_page *page;
    td_session_info *sessions;
} session_listing;

static td_status list_row(void *context, const td_field *row)
{
    const session_listing *list = context;
    td_head head;
    td_head_from_row(&head, row);
    list->page->more = list->page->count == list->page->limit;
    if (list->page->more)
        return TD_OK;
    return describe_row(list->store, list->job, &head, &list->sessions[list->page->count++]);
}

td_status td_store_list_sessions(td_store *store, td_job *job, td_page *page,
                                 td_session_info **sessions)
{
    *page = (td_page){.after = page->after, .limit = page->limit};
    *sessions = td_job_alloc(job, page->limit, sizeof **sessions);
    if (!*sessions)
        return TD_OUT_OF_MEMORY;
    td_key after = td_join_key(job->tenant, page->after ? page->after : "");
    td_key end = td_past_every_name(job->tenant);
    return td_db_run(&(td_db_handle){store->db, job},
                     &(td_statement){TD_SQL_LIST_SESSIONS,
                                     {{store->replica},
                                      td_text_field(after.text),
                                      td_text_field(end.text),
                                      {(int64_t)page->limit + 1}},
                                     list_row,
                                     &(session_listing){store, job, page, *sessions}});
}

/* Changing. */

typedef struct change {
    td_store *store;
    td_job *job;
    td_key key;
    td_idempotency *idempotency;
    td_status (*make)(struct change *self, td_db_handle *handle);
    td_head head; /* the row, updated by `make` */

    /* For a PUT. */
    const td_session_request *request;
    const td_device *device;
    td_session_info *info;
    bool *created;
} change;

/* Reads the idempotency key after the row, so a duplicate's change is never seen without it. */
static td_status transact(td_db_handle *handle, void *context)
{
    change *self = context;
    td_status found = td_find_row(self->store, handle, self->key.text, &self->head);
    td_status recalled = TD_OK;
    if ((found == TD_OK || found == TD_SESSION_ELSEWHERE) &&
        !td_idempotency_is_new(self->store, handle, self->idempotency, &recalled))
        return recalled;
    TD_TRY(found);
    TD_TRY(self->make(self, handle));
    return td_idempotency_remember(handle, handle->job->tenant, self->idempotency,
                                   td_idempotency_render(self->idempotency));
}

static td_status attempt_change(td_store *store, void *context)
{
    change *self = context;
    td_job *job = self->job;
    const char *key = self->key.text;
    if (job->nonblocking)
        return td_fail(&job->error, TD_WOULD_BLOCK, "a commit needs a worker");
    TD_TRY(td_lock(td_name_lock(store, key), true, job));
    td_status status = td_db_change(&(td_db_handle){store->db, job}, transact, self);
    if (status == TD_OK && !td_is_repeat(self->idempotency))
        td_note_row(store, key, &self->head);

    td_session *doubtful = status == TD_OUTCOME_UNKNOWN ? td_cached_session(store, key) : NULL;
    if (doubtful)
        doubtful->touch_at_ns = 0; /* so that its next use asks the database */
    td_session_release(doubtful);
    pthread_rwlock_unlock(td_name_lock(store, key));
    return status;
}

static td_status make_change(change *self)
{
    return td_idempotency_write(
        self->store, &(td_keyed_write){self->job, self->idempotency, attempt_change, self});
}

static td_status lost_race(td_db_handle *handle)
{
    return td_fail(&handle->job->error, TD_STORE_BUSY, "another replica is changing the session");
}

static int64_t ttl_us_of(const td_session_request *request)
{
    return request->states_ttl ? (int64_t)fmin(ceil(request->ttl_seconds * 1e6), 0x1p52) : 0;
}

static td_status create(change *self, td_db_handle *handle)
{
    td_store *store = self->store;
    td_field key = td_text_field(self->key.text);
    td_key start = td_join_key(handle->job->tenant, "");
    td_key end = td_past_every_name(handle->job->tenant);
    td_statement count = {TD_SQL_COUNT_SESSIONS,
                          {td_text_field(start.text), td_text_field(end.text)}};
    TD_TRY(td_db_run(handle, &(td_statement){TD_SQL_DELETE_IF_DEAD, {{store->replica}, key}}));
    TD_TRY(td_db_run(handle, &count));
    if (count.first >= TD_MAX_SESSIONS)
        return td_fail(&handle->job->error, TD_LIMIT_EXCEEDED, "a tenant has at most %d sessions",
                       TD_MAX_SESSIONS);

    int64_t id = 0;
    TD_TRY(td_random_id(&id, &handle->job->error));
    bool durable = !self->request->states_durable || self->request->durable;
    td_statement add = {TD_SQL_ADD_SESSION,
                        {{id},
                         key,
                         {durable},
                         td_text_field(self->device->name),
                         {ttl_us_of(self->request)},
                         {durable && store->is_durable ? 0 : store->replica}}};
    return td_fetch_head(handle, add, &self->head);
}

static td_status revisit(change *self, td_db_handle *handle)
{
    const td_session_request *request = self->request;
    td_head *head = &self->head;
    const char *name = td_name_in_key(head->key);
    if (request->states_durable && request->durable != head->durable)
        return td_fail_param(&handle->job->error, TD_SESSION_CONFLICT, "durable",
                             "session '%s' exists with durable %s, which cannot change", name,
                             head->durable ? "true" : "false");
    if (request->device && strcmp(self->device->name, head->device) != 0)
        return td_fail_param(&handle->job->error, TD_SESSION_CONFLICT, "device",
                             "session '%s' exists on device %s, which cannot change", name,
                             head->device);
    int64_t ttl_us = request->states_ttl ? ttl_us_of(request) : head->ttl_us;
    if (ttl_us == 0 && head->ttl_us == 0)
        return TD_OK;
    return td_fetch_head(handle, (td_statement){TD_SQL_SET_TTL, {{head->id}, {ttl_us}}}, head);
}

static td_status put(change *self, td_db_handle *handle)
{
    *self->created = self->head.id == 0;
    TD_TRY(*self->created ? create(self, handle) : revisit(self, handle));
    return self->head.id ? describe_row(self->store, handle->job, &self->head, self->info)
                         : lost_race(handle);
}

td_status td_store_put_session(td_store *store, td_job *job, const char *name,
                               const td_session_request *request, td_idempotency *idempotency,
                               td_session_info *info, bool *created)
{
    char random_name[33];
    if (!name) {
        int64_t halves[2] = {0};
        TD_TRY(td_random_id(&halves[0], &job->error));
        TD_TRY(td_random_id(&halves[1], &job->error));
        (void)snprintf(random_name, sizeof random_name, "%016" PRIx64 "%016" PRIx64,
                       (uint64_t)halves[0], (uint64_t)halves[1]);
    }
    td_device *device = NULL;
    td_status found =
        td_devices_find(store->options.devices, request->device, &device, &job->error);
    if (found != TD_OK) /* the first attempt may have run on a replica with that device */
        return td_store_check_repeat(store, job, idempotency, found);
    change self = {store,
                   job,
                   .idempotency = idempotency,
                   .make = put,
                   .request = request,
                   .device = device,
                   .info = info,
                   .created = created};
    TD_TRY(td_make_key(job, name ? name : random_name, &self.key));
    return make_change(&self);
}

static td_status delete_row(change *self, td_db_handle *handle)
{
    if (self->head.id == 0)
        return td_no_such_session(self->key.text, &handle->job->error);
    td_statement removal = {TD_SQL_DELETE_SESSION, {{self->head.id}}};
    TD_TRY(td_db_run(handle, &removal));
    self->head.id = 0;
    self->store->garbage.needs_erasing |= self->head.owner == 0;
    return removal.rows > 0 ? TD_OK : lost_race(handle);
}

td_status td_store_delete_session(td_store *store, td_job *job, const char *name,
                                  td_idempotency *idempotency)
{
    change self = {store, job, .idempotency = idempotency, .make = delete_row};
    TD_TRY(td_make_key(job, name, &self.key));
    return make_change(&self);
}
