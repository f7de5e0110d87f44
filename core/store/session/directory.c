#include "core/store/session/directory.h"

#include "core/base/wait.h"
#include "core/store/session/cache.h"

#include <xxhash.h>

enum { MOST_PICKED = 256 };

/* memcpy would be slower, as compilers expand a bounded one to a string instruction. */
static char *append_name(char *end, const char *name)
{
    for (int i = 0; i < TD_MAX_NAME_BYTES && name[i]; i++)
        *end++ = name[i];
    return end;
}

static void join(const char *tenant, const char *name, td_key *key)
{
    char *end = append_name(key->text, tenant);
    *end = TD_KEY_SEPARATOR;
    *append_name(end + 1, name) = '\0';
}

td_key td_join_key(const char *tenant, const char *name)
{
    td_key key;
    join(tenant, name, &key);
    return key;
}

td_key td_past_every_name(const char *tenant)
{
    return td_join_key(tenant, "\xFF"); /* a byte that UTF-8 never uses */
}

td_status td_make_key(td_job *job, const char *name, td_key *key)
{
    TD_TRY(td_check_name("session", name, strlen(name), &job->error));
    join(job->tenant, name, key);
    return TD_OK;
}

/* Entries. */

td_session *td_cached_session(td_store *store, const char *key)
{
    pthread_rwlock_rdlock(&store->directory_lock);
    td_session *session = td_table_find(&store->directory, key);
    if (session)
        td_session_retain(session);
    pthread_rwlock_unlock(&store->directory_lock);
    return session;
}

pthread_rwlock_t *td_name_lock(td_store *store, const char *key)
{
    return &store->name_locks[XXH3_64bits(key, strlen(key)) % TD_NAME_LOCKS];
}

void td_note_row(td_store *store, const char *key, const td_head *head)
{
    pthread_rwlock_wrlock(&store->directory_lock);
    td_session *session = td_table_find(&store->directory, key);
    bool ended = session && session->id != head->id;
    if (ended)
        td_table_remove(&store->directory, session);
    else if (session)
        td_session_note_expiry(session, head);
    pthread_rwlock_unlock(&store->directory_lock);
    if (ended)
        td_session_release(session);
}

static td_status add_entry(td_store *store, td_job *job, const td_head *head, td_session **session)
{
    td_device *device = NULL;
    TD_TRY(td_devices_find(store->options.devices, head->device, &device, &job->error));
    TD_TRY(td_session_new(job, head, device, session));
    td_session_note_expiry(*session, head);

    pthread_rwlock_wrlock(&store->directory_lock);
    td_status status = td_table_add(&store->directory, *session, &job->error);
    if (status == TD_OK)
        td_session_retain(*session);
    pthread_rwlock_unlock(&store->directory_lock);
    if (status != TD_OK)
        td_session_release(*session);
    return status;
}

/* Finding. */

/*
 * An expired session ends only when its row is deleted. Otherwise a write in progress could revive
 * a session that had been reported gone.
 */
static td_status fetch_live_row(td_db_handle *handle, int64_t replica, const char *key,
                                td_head *head)
{
    td_statement find = {TD_SQL_FIND_SESSION, {{replica}, td_text_field(key)}};
    TD_TRY(td_fetch_head(handle, find, head));
    if (head->ttl_us == 0 || head->left_us > 0)
        return TD_OK;
    td_status status =
        td_db_run(handle, &(td_statement){TD_SQL_DELETE_IF_DEAD, {{replica}, td_text_field(key)}});
    if (status == TD_OK)
        return td_fetch_head(handle, find, head);
    if (handle->held || (status != TD_STORE_BUSY && status != TD_DISK_FULL))
        return status;
    if (status == TD_DISK_FULL) /* a full disk also keeps writes from reviving it */
        *head = (td_head){.id = 0};
    return TD_OK;
}

td_status td_find_row(td_store *store, td_db_handle *handle, const char *key, td_head *head)
{
    int64_t replica = store->replica;
    TD_TRY(fetch_live_row(handle, replica, key, head));
    if (head->owner == 0 || (head->owner == replica && td_now_ns() < store->lease_ends_ns))
        return TD_OK;
    if (head->owner == replica)
        return td_fail(&handle->job->error, TD_STORE_UNAVAILABLE,
                       "this replica's lease on its scratch sessions is being renewed");
    return td_fail(&handle->job->error, TD_SESSION_ELSEWHERE,
                   "'%s' is a scratch session in another replica's memory; route by session name",
                   td_name_in_key(key));
}

static bool needs_touch(const td_head *head)
{
    return head->ttl_us > 0 && head->left_us < head->ttl_us;
}

/* Refreshes the TTL. Failure is ignored: the disk may be full, or a writer about to refresh it. */
static void touch(td_db_handle *handle, td_head *head)
{
    td_head touched;
    if (needs_touch(head) &&
        td_fetch_head(handle, (td_statement){TD_SQL_TOUCH_SESSION, {{head->id}}}, &touched) ==
            TD_OK)
        *head = touched;
}

/*
 * Needs the name's lock. Retains the entry before reading the row: were it written to and evicted
 * in between, a new one would start from a stale row. `session` may be NULL, to make no entry.
 */
static td_status reconcile(td_store *store, td_job *job, const char *key, bool is_use,
                           td_head *head, td_session **session)
{
    td_db_handle handle = {store->db, job};
    td_session *cached = td_cached_session(store, key);
    td_status status = td_find_row(store, &handle, key, head);
    if (status == TD_OK && is_use)
        touch(&handle, head);
    if (status == TD_OK || status == TD_SESSION_ELSEWHERE)
        td_note_row(store, key, head);
    if (status == TD_OK && head->id == 0)
        status = td_no_such_session(key, &job->error);

    if (status == TD_OK && session && cached && cached->id == head->id)
        *session = td_session_retain(cached);
    else if (status == TD_OK && session)
        status = add_entry(store, job, head, session);
    td_session_release(cached);
    return status;
}

static td_status lock_and_reconcile(td_store *store, td_job *job, const char *key, bool is_use,
                                    td_head *head, td_session **session)
{
    TD_TRY(td_lock(td_name_lock(store, key), true, job));
    td_status status = reconcile(store, job, key, is_use, head, session);
    pthread_rwlock_unlock(td_name_lock(store, key));
    return status;
}

static bool is_trusted(const td_store *store, const td_session *session, int64_t now_ns)
{
    bool ours_alone = td_is_logged(session)
                          ? !td_db_is_shared(store->db)
                          : now_ns < store->lease_ends_ns && session->owner == store->replica;
    return ours_alone && now_ns < session->touch_at_ns;
}

/* Lock-free fast path for a shared database: the row matches the entry, and its TTL is fresh. */
static td_status confirm(td_store *store, td_job *job, td_session *cached, td_head *head,
                         bool *confirmed)
{
    if (!td_db_is_shared(store->db) || !td_is_logged(cached))
        return TD_OK;
    TD_TRY(td_find_row(store, &(td_db_handle){store->db, job}, cached->key, head));
    *confirmed = head->id == cached->id && !needs_touch(head);
    if (*confirmed)
        td_session_note_expiry(cached, head);
    return TD_OK;
}

td_status td_find_session(td_store *store, td_job *job, const char *key, td_session **session,
                          td_head *head)
{
    int64_t now_ns = td_now_ns();
    td_session *cached = td_cached_session(store, key);
    bool confirmed = cached && is_trusted(store, cached, now_ns);
    td_status status = TD_OK;
    head->id = 0;
    if (!confirmed && job->nonblocking)
        status = td_fail(&job->error, TD_WOULD_BLOCK, "finding the session needs a worker");
    else if (!confirmed && cached)
        status = confirm(store, job, cached, head, &confirmed);

    if (confirmed)
        *session = cached;
    else
        td_session_release(cached);
    if (!confirmed && status == TD_OK)
        status = lock_and_reconcile(store, job, key, true, head, session);
    TD_TRY(status);
    (*session)->last_used_ns = now_ns;
    if (head->id != 0 && td_is_logged(*session)) {
        pthread_mutex_lock(&(*session)->lock);
        td_cache_advance(*session, head, now_ns);
        pthread_mutex_unlock(&(*session)->lock);
    }
    return TD_OK;
}

td_status td_use_session(td_store *store, td_job *job, const char *name, td_session **session)
{
    td_key key;
    td_head head;
    TD_TRY(td_make_key(job, name, &key));
    return td_find_session(store, job, key.text, session, &head);
}

/* Reviewing. */

typedef struct directory_scan {
    const td_store *store;
    int64_t until_ns;
    td_session *picked[MOST_PICKED];
    int count;
} directory_scan;

static void pick_for_review(void *entry, void *context)
{
    directory_scan *work = context;
    td_session *session = entry;
    bool orphaned = !td_is_logged(session) && session->owner != work->store->replica;
    int64_t due_ns = session->references > 1 ? session->touch_at_ns : session->gone_at_ns;
    if (work->count < MOST_PICKED && (orphaned || due_ns <= work->until_ns))
        work->picked[work->count++] = td_session_retain(session);
}

void td_review_directory(td_store *store, td_job *job)
{
    directory_scan work = {store, .until_ns = td_now_ns()};
    pthread_rwlock_rdlock(&store->directory_lock);
    td_table_visit(&store->directory, pick_for_review, &work);
    pthread_rwlock_unlock(&store->directory_lock);

    for (int i = 0; i < work.count; i++) {
        td_head head;
        td_session *session = work.picked[i];
        (void)!lock_and_reconcile(store, job, session->key, session->references > 2, &head, NULL);
        td_session_release(session);
    }
}
