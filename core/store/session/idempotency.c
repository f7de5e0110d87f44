#include "core/store/session/idempotency.h"

#include "core/base/wait.h"
#include "core/store/quota.h"
#include "core/store/session/directory.h"

#include <inttypes.h>
#include <poll.h>
#include <xxhash.h>

enum { ROW_BYTES = 128 }; /* a row's overhead with its indexes, without the key and the reply */

enum { POLL_MS = 10 };

/* Replies. */

typedef struct reply_lookup {
    td_job *job;
    td_idempotency *idempotency;
} reply_lookup;

static td_status take_reply(void *context, const td_field *row)
{
    const reply_lookup *asked = context;
    td_idempotency *idempotency = asked->idempotency;
    if (row[0].size != sizeof idempotency->fingerprint ||
        memcmp(row[0].data, idempotency->fingerprint, row[0].size) != 0)
        return td_fail(&asked->job->error, TD_KEY_REUSED,
                       "the idempotency key '%s' was used for a different request",
                       idempotency->key);
    if (row[1].size == 0)
        return td_fail(
            &asked->job->error, TD_ALREADY_APPLIED,
            "this write was applied under the idempotency key '%s', but its reply was too "
            "large to keep",
            idempotency->key);
    idempotency->earlier_reply = td_job_copy_text(asked->job, row[1].data, row[1].size);
    idempotency->earlier_size = row[1].size;
    if (idempotency->earlier_reply)
        return TD_OK;
    return td_fail(&asked->job->error, TD_ALREADY_APPLIED,
                   "this write was applied under the idempotency key '%s', but there is no memory "
                   "for its reply",
                   idempotency->key);
}

static uint64_t hash_of(const td_key *name)
{
    return XXH3_64bits(name->text, strlen(name->text));
}

static td_status key_is_held(td_error *error)
{
    return td_fail(error, TD_STORE_UNAVAILABLE, "another request with that key is under way");
}

/* The reply, or an error about it, goes to `job`, which may differ from the handle's job. */
static td_status look_up(td_db_handle *handle, td_job *job, td_idempotency *idempotency)
{
    td_key name = td_join_key(job->tenant, idempotency->key);
    reply_lookup asked = {job, idempotency};
    td_statement find = {TD_SQL_FIND_REPLY, {td_text_field(name.text)}, take_reply, &asked};
    td_statement lock = {TD_SQL_LOCK_KEY, {{(int64_t)hash_of(&name)}}, .then = &find};
    bool is_shared = td_db_is_shared(handle->db);
    idempotency->is_held_elsewhere = false;
    TD_TRY(td_db_run(handle, is_shared ? &lock : &find));
    idempotency->is_held_elsewhere = is_shared && lock.rows == 0 && find.rows == 0;
    return idempotency->is_held_elsewhere ? key_is_held(&handle->job->error) : TD_OK;
}

/* Looks in both databases, since the key may have been used on a scratch or a logged session. */
static td_status recall(td_store *store, td_db_handle *handle, td_job *job,
                        td_idempotency *idempotency)
{
    td_budget *spare_budget = job->spare_budget;
    job->spare_budget = store->options.budget; /* lack of memory must not hide a reply */
    td_status status = TD_OK;
    if (store->scratch_db != handle->db)
        status = look_up(&(td_db_handle){store->scratch_db, handle->job}, job, idempotency);
    if (status == TD_OK && !td_is_repeat(idempotency))
        status = look_up(handle, job, idempotency);
    job->spare_budget = spare_budget;
    idempotency->is_unused = status == TD_OK && !td_is_repeat(idempotency);
    return status;
}

bool td_idempotency_is_new(td_store *store, td_db_handle *handle, td_idempotency *idempotency,
                           td_status *status)
{
    *status = idempotency ? recall(store, handle, handle->job, idempotency) : TD_OK;
    return *status == TD_OK && !td_is_repeat(idempotency);
}

td_field td_idempotency_render(const td_idempotency *idempotency)
{
    const void *reply = NULL;
    size_t size = 0;
    if (idempotency)
        idempotency->render(idempotency->context, &reply, &size);
    return td_bytes_field(reply, size);
}

/* Charges `size` to the tenant's key quota, if the database is in memory. */
static bool has_room(const td_db_handle *handle, size_t size)
{
    td_rate_limit *room = handle->job->key_quota;
    return !room || strcmp(td_db_kind(handle->db), "memory") != 0 ||
           td_rate_limit_spend(room, (int64_t)size, td_now_ns());
}

td_status td_idempotency_remember(td_db_handle *handle, const char *tenant,
                                  td_idempotency *idempotency, td_field reply)
{
    if (!idempotency)
        return TD_OK;
    td_key name = td_join_key(tenant, idempotency->key);
    if (!has_room(handle, ROW_BYTES + 2 * strlen(name.text) + reply.size))
        return td_fail_param(
            &handle->job->error, TD_LIMIT_EXCEEDED, "Idempotency-Key",
            "the idempotency keys of scratch sessions, with their replies, have filled "
            "max_scratch_key_bytes, which is %" PRId64 " an hour",
            td_rate_limit_limit(handle->job->key_quota));
    if (reply.size > 0 && !td_quota_spend_on_key(handle->job->disk_quota, (int64_t)reply.size))
        reply = td_text_field(""); /* as if it were too large to keep */
    td_statement add = {TD_SQL_ADD_REPLY,
                        {td_text_field(name.text),
                         td_bytes_field(idempotency->fingerprint, sizeof idempotency->fingerprint),
                         reply,
                         {TD_IDEMPOTENCY_SECONDS * INT64_C(1000000)}}};
    return td_db_run(handle, &add);
}

void td_idempotency_settle(td_db_handle *handle, const td_idempotency *idempotency,
                           const td_field *reply)
{
    if (!idempotency || (reply && !has_room(handle, reply->size)))
        return;
    td_job own; /* the caller's job may be stopped, and its error must be kept */
    td_job_init(&own, handle->job->tenant, handle->job->budget);
    td_key name = td_join_key(own.tenant, idempotency->key);
    td_statement settle = {reply ? TD_SQL_SET_REPLY : TD_SQL_DELETE_REPLY,
                           {td_text_field(name.text), reply ? *reply : (td_field){0}}};
    /* If this fails, a repeat gets already_applied. */
    (void)!td_db_run(&(td_db_handle){handle->db, &own}, &settle);
    td_job_finish(&own);
}

/* Holding keys. */

/* Call with keys_lock held. */
static const td_idempotency *holder_of(const td_store *store, uint64_t hash)
{
    const td_idempotency *holder = LIST_FIRST(&store->held_keys);
    while (holder && holder->hash != hash)
        holder = LIST_NEXT(holder, place);
    return holder;
}

/* Takes the key. With `may_wait`, it waits for the key's holder until the job should stop. */
static bool hold(td_store *store, const td_job *job, td_idempotency *idempotency, bool may_wait)
{
    td_key name = td_join_key(job->tenant, idempotency->key);
    idempotency->hash = hash_of(&name);
    idempotency->is_unused = idempotency->is_held_elsewhere = false;
    pthread_mutex_lock(&store->keys_lock);
    const td_idempotency *holder = NULL;
    while ((holder = holder_of(store, idempotency->hash)) && may_wait && !td_job_should_stop(job))
        td_wait_at_most(&store->key_released, &store->keys_lock, POLL_MS * TD_SECOND_NS / 1000);
    idempotency->is_held = !holder;
    if (!holder)
        LIST_INSERT_HEAD(&store->held_keys, idempotency, place);
    pthread_mutex_unlock(&store->keys_lock);
    return !holder;
}

bool td_idempotency_try_hold(td_store *store, const td_job *job, td_idempotency *idempotency)
{
    return !idempotency || hold(store, job, idempotency, false);
}

void td_idempotency_release(td_store *store, td_idempotency *idempotency)
{
    if (!idempotency || !idempotency->is_held)
        return;
    idempotency->is_held = false;
    pthread_mutex_lock(&store->keys_lock);
    LIST_REMOVE(idempotency, place);
    pthread_cond_broadcast(&store->key_released);
    pthread_mutex_unlock(&store->keys_lock);
}

/* Failed writes. An error tells the client that nothing changed, which is untrue of a repeat. */

static bool comes_from_the_key(td_status status)
{
    return status == TD_KEY_REUSED || status == TD_ALREADY_APPLIED;
}

static td_status unknown(td_job *job, const td_error *cause, const td_error *why)
{
    return td_fail(&job->error, TD_OUTCOME_UNKNOWN,
                   "an earlier request with this idempotency key may have been applied, and that "
                   "cannot be checked now: %.250s. This one failed: %.300s",
                   why->detail, cause->detail);
}

/*
 * Checks whether a failed write was a repeat. Call with the key held. With `may_wait`, it waits for
 * other replicas to release it. The job may be stopped, so the look-up has its own deadline.
 */
static td_status explain(td_store *store, td_job *job, td_idempotency *idempotency,
                         td_status status, bool may_wait)
{
    if (status == TD_OK || status == TD_OUTCOME_UNKNOWN || status == TD_INVALID_NAME ||
        comes_from_the_key(status) || idempotency->is_unused)
        return status;
    td_error cause = job->error;
    td_job own;
    td_job_init(&own, job->tenant, store->options.budget);

    /* Stopped jobs are answered one by one, so none may wait for an unresponsive database. */
    if (td_job_should_stop(job) && td_store_check(store, &own.error) != TD_OK)
        return unknown(job, &cause, &own.error);
    td_status found = TD_OK;
    do {
        if (found != TD_OK)
            (void)poll(NULL, 0, POLL_MS);
        own.deadline_ns = td_now_ns() + TD_SECOND_NS;
        found = recall(store, &(td_db_handle){store->db, &own}, job, idempotency);
    } while (idempotency->is_held_elsewhere && may_wait && !td_job_should_stop(job));
    td_job_finish(&own);

    if (td_is_repeat(idempotency) || comes_from_the_key(found))
        return found;
    return found == TD_OK ? status : unknown(job, &cause, &own.error);
}

static td_status must_wait(td_job *job)
{
    return td_fail(&job->error, TD_WOULD_BLOCK, "the idempotency key needs a worker that may wait");
}

td_status td_idempotency_write(td_store *store, const td_keyed_write *write)
{
    td_job *job = write->job;
    td_idempotency *idempotency = write->idempotency;
    if (!idempotency)
        return write->attempt(store, write->context);
    if (job->nonblocking)
        return must_wait(job);
    if (!hold(store, job, idempotency, !write->must_not_wait))
        return write->must_not_wait
                   ? must_wait(job)
                   : td_fail(&job->error, TD_OUTCOME_UNKNOWN,
                             "another request with this idempotency key is still under way");

    td_status status = TD_OK;
    bool is_contended = false;
    do {
        status = write->attempt(store, write->context);
        is_contended = idempotency->is_held_elsewhere;
        status = explain(store, job, idempotency, status, !write->must_not_wait);
        if (idempotency->is_held_elsewhere && write->must_not_wait)
            status = must_wait(job);
    } while (is_contended && status == TD_STORE_UNAVAILABLE);
    td_idempotency_release(store, idempotency);
    return status;
}

static td_status fail_again(td_store *store, void *status)
{
    (void)store;
    return *(td_status *)status;
}

td_status td_store_check_repeat(td_store *store, td_job *job, td_idempotency *idempotency,
                                td_status status)
{
    return td_idempotency_write(store, &(td_keyed_write){job, idempotency, fail_again, &status});
}
