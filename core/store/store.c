/*
 * The directory of sessions. Its lock is held only to find, add or remove one. A request that has
 * found its session goes on even if the session is deleted meanwhile: it counts as having come just
 * before.
 */
#include "core/store/store.h"

#include "core/base/name.h"
#include "core/store/session.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { KEY_SEPARATOR = '\n', MOST_HURRIED_SESSIONS = 64, EXPIRIES_AT_ONCE = 256 };

struct td_store {
    const td_devices *devices;
    pthread_mutex_t lock;
    td_table sessions; /* each holds one reference */
};

typedef struct session_key {
    char text[2 * TD_MAX_NAME_BYTES + 2];
    size_t name_offset;
} session_key;

td_store *td_store_new(const td_devices *devices)
{
    td_store *store = calloc(1, sizeof *store);
    if (store) {
        store->devices = devices;
        pthread_mutex_init(&store->lock, NULL);
    }
    return store;
}

static void release_session(void *session)
{
    td_session_release(session);
}

void td_store_free(td_store *store)
{
    if (!store)
        return;
    td_table_clear(&store->sessions, release_session);
    pthread_mutex_destroy(&store->lock);
    free(store);
}

/* Finding sessions. */

static void start_key(const td_job *job, session_key *key)
{
    size_t length = strnlen(job->tenant, TD_MAX_NAME_BYTES);
    memcpy(key->text, job->tenant, length);
    key->text[length] = KEY_SEPARATOR;
    key->name_offset = length + 1;
}

static td_status make_key(td_job *job, const char *name, session_key *key)
{
    size_t length = strlen(name);
    TD_TRY(td_check_name("session", name, length, &job->error));
    start_key(job, key);
    memcpy(key->text + key->name_offset, name, length + 1);
    return TD_OK;
}

/* A session that a request is using is not idle. Call with the store locked. */
static bool has_expired(const td_session *session)
{
    return session->ttl_ns > 0 && session->references == 1 &&
           td_now_ns() - session->last_used_ns >= session->ttl_ns;
}

static td_status no_such_session(td_job *job, const char *name)
{
    return td_fail(&job->error, TD_SESSION_NOT_FOUND,
                   "there is no session '%s'; a PUT to its URL creates it", name);
}

/* Gives the caller a reference: its own, or with `remove`, the directory's. */
static td_status find(td_store *store, td_job *job, const char *name, bool remove,
                      td_session **session)
{
    session_key key;
    TD_TRY(make_key(job, name, &key));
    pthread_mutex_lock(&store->lock);
    td_session *found = td_table_find(&store->sessions, key.text);
    *session = found && !has_expired(found) ? found : NULL;
    if (*session && remove)
        td_table_remove(&store->sessions, found);
    else if (*session)
        td_session_retain(found);
    pthread_mutex_unlock(&store->lock);
    return *session ? TD_OK : no_such_session(job, name);
}

static td_status finish_using(td_session *session, td_status status)
{
    session->last_used_ns = td_now_ns();
    td_session_release(session);
    return status;
}

static td_status describe(const td_session *session, td_job *job, td_session_info *info)
{
    *info = (td_session_info){.name = td_job_copy_text(job, session->name, strlen(session->name)),
                              .durable = session->durable,
                              .ttl_seconds = (double)session->ttl_ns / 1e9,
                              .device = session->device->name,
                              .tensor_count = session->tensor_count,
                              .bytes = session->bytes};
    return info->name ? TD_OK : TD_OUT_OF_MEMORY;
}

/* Creating. */

static int64_t ttl_ns_of(const td_session_request *request)
{
    return (int64_t)fmin(ceil(request->ttl_seconds * 1e9), 0x1p62);
}

static td_status check_settings(const td_session *session, const td_session_request *request,
                                const td_device *device, td_error *error)
{
    if (request->states_durable && request->durable != session->durable)
        return td_fail_param(error, TD_SESSION_CONFLICT, "durable",
                             "session '%s' exists with durable %s, which cannot change",
                             session->name, session->durable ? "true" : "false");
    if (request->device && device != session->device)
        return td_fail_param(error, TD_SESSION_CONFLICT, "device",
                             "session '%s' exists on device %s, which cannot change", session->name,
                             session->device->name);
    return TD_OK;
}

static td_status revisit(td_session *session, td_job *job, const td_session_request *request,
                         const td_device *device, td_session_info *info)
{
    TD_TRY(check_settings(session, request, device, &job->error));
    TD_TRY(describe(session, job, info));
    if (request->states_ttl) {
        session->ttl_ns = ttl_ns_of(request);
        info->ttl_seconds = (double)session->ttl_ns / 1e9;
    }
    session->last_used_ns = td_now_ns();
    return TD_OK;
}

static td_status create(td_store *store, td_job *job, const session_key *key,
                        const td_session_request *request, td_device *device, td_session_info *info)
{
    if (store->sessions.count >= TD_MAX_SESSIONS)
        return td_fail(&job->error, TD_LIMIT_EXCEEDED, "the server holds at most %d sessions",
                       TD_MAX_SESSIONS);
    td_session *session = NULL;
    TD_TRY(td_session_new(job, key->text, key->name_offset, &session));
    session->device = device;
    session->durable = !request->states_durable || request->durable;
    session->ttl_ns = request->states_ttl ? ttl_ns_of(request) : 0;

    td_status status = describe(session, job, info);
    if (status == TD_OK)
        status = td_table_add(&store->sessions, session, &job->error);
    if (status != TD_OK)
        td_session_release(session);
    return status;
}

td_status td_store_put_session(td_store *store, td_job *job, const char *name,
                               const td_session_request *request, td_session_info *info,
                               bool *created)
{
    char random_name[2 * 16 + 1];
    if (!name) {
        TD_TRY(td_random_id(random_name, &job->error));
        TD_TRY(td_random_id(random_name + 16, &job->error));
    }
    session_key key;
    td_device *device = NULL;
    TD_TRY(make_key(job, name ? name : random_name, &key));
    TD_TRY(td_devices_find(store->devices, request->device, &device, &job->error));

    pthread_mutex_lock(&store->lock);
    td_session *found = td_table_find(&store->sessions, key.text);
    bool expired = found && has_expired(found);
    if (expired)
        td_table_remove(&store->sessions, found);
    *created = !found || expired;
    td_status status = *created ? create(store, job, &key, request, device, info)
                                : revisit(found, job, request, device, info);
    pthread_mutex_unlock(&store->lock);
    if (expired)
        td_session_release(found);
    return status;
}

/* Describing and removing. */

td_status td_store_describe_session(td_store *store, td_job *job, const char *name,
                                    td_session_info *info)
{
    td_session *session = NULL;
    TD_TRY(find(store, job, name, false, &session));
    return finish_using(session, describe(session, job, info));
}

td_status td_store_delete_session(td_store *store, td_job *job, const char *name)
{
    if (job->hurried)
        return td_fail(&job->error, TD_NEEDS_WORKER, "freeing a session needs a worker");
    td_session *session = NULL;
    TD_TRY(find(store, job, name, true, &session));
    td_session_release(session);
    return TD_OK;
}

typedef struct harvest {
    td_session *sessions[EXPIRIES_AT_ONCE];
    int count;
} harvest;

static void collect_expired(void *session, void *context)
{
    harvest *expired = context;
    if (expired->count < EXPIRIES_AT_ONCE && has_expired(session))
        expired->sessions[expired->count++] = session;
}

void td_store_expire(td_store *store)
{
    harvest expired;
    do {
        expired.count = 0;
        pthread_mutex_lock(&store->lock);
        td_table_visit(&store->sessions, collect_expired, &expired);
        for (int i = 0; i < expired.count; i++)
            td_table_remove(&store->sessions, expired.sessions[i]);
        pthread_mutex_unlock(&store->lock);
        for (int i = 0; i < expired.count; i++)
            td_session_release(expired.sessions[i]);
    } while (expired.count == EXPIRIES_AT_ONCE);
}

typedef struct listing {
    td_job *job;
    session_key prefix;
    td_page *page;
    td_session_info *sessions;
    td_status status;
} listing;

static void list_session(void *object, void *context)
{
    const td_session *session = object;
    listing *list = context;
    bool visible = strncmp(session->key, list->prefix.text, list->prefix.name_offset) == 0 &&
                   !has_expired(session);
    if (list->status == TD_OK && visible && td_page_admits(list->page, session->name))
        list->status = describe(session, list->job, &list->sessions[list->page->count - 1]);
}

td_status td_store_list_sessions(td_store *store, td_job *job, td_page *page,
                                 td_session_info **sessions)
{
    *page = (td_page){.after = page->after, .limit = page->limit};
    listing list = {.job = job, .page = page};
    start_key(job, &list.prefix);

    pthread_mutex_lock(&store->lock);
    size_t count = store->sessions.count;
    if (job->hurried && count > MOST_HURRIED_SESSIONS) {
        list.status = td_fail(&job->error, TD_NEEDS_WORKER, "the listing needs a worker");
    } else {
        list.sessions =
            td_job_alloc(job, page->limit < count ? page->limit : count, sizeof **sessions);
        list.status = list.sessions ? TD_OK : TD_OUT_OF_MEMORY;
        td_table_visit(&store->sessions, list_session, &list);
    }
    pthread_mutex_unlock(&store->lock);
    *sessions = list.sessions;
    return list.status;
}

/* Using a session's tensors. */

td_status td_store_list_tensors(td_store *store, td_job *job, const char *session, td_page *page,
                                td_descriptor **tensors)
{
    td_session *found = NULL;
    TD_TRY(find(store, job, session, false, &found));
    return finish_using(found, td_session_list(found, job, page, tensors));
}

td_status td_store_run(td_store *store, td_job *job, const char *session, const td_program *program,
                       td_outcome *outcome)
{
    td_session *found = NULL;
    TD_TRY(find(store, job, session, false, &found));
    return finish_using(found, td_session_run(found, job, program, outcome));
}

td_status td_store_run_alone(td_store *store, td_job *job, const char *device,
                             const td_program *program, td_outcome *outcome)
{
    td_device *found = NULL;
    td_execution *execution = NULL;
    TD_TRY(td_devices_find(store->devices, device, &found, &job->error));
    TD_TRY(td_plan(job, found, NULL, program, outcome, &execution));
    td_status status = td_compute(execution);
    td_execution_end(execution, status == TD_OK);
    return status;
}
