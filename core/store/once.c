#include "core/store/once.h"

#include "core/store/directory.h"

#include <inttypes.h>

enum { ROW_BYTES = 128 }; /* with its indexes, apart from the key and the reply */

typedef struct recollection {
    td_job *job;
    td_once *once;
} recollection;

static td_status take_reply(void *context, const td_field *row)
{
    const recollection *asked = context;
    td_once *once = asked->once;
    if (row[0].size != sizeof once->fingerprint ||
        memcmp(row[0].data, once->fingerprint, row[0].size) != 0)
        return td_fail(&asked->job->error, TD_KEY_REUSED,
                       "the idempotency key '%s' was used for a different request", once->key);
    if (row[1].size == 0)
        return td_fail(
            &asked->job->error, TD_ALREADY_APPLIED,
            "this write was applied under the idempotency key '%s', but its reply was too "
            "large to keep",
            once->key);
    once->earlier_reply = td_job_copy_text(asked->job, row[1].data, row[1].size);
    once->earlier_size = row[1].size;
    return once->earlier_reply ? TD_OK : TD_OUT_OF_MEMORY;
}

td_status td_once_recall(td_link *link, td_once *once)
{
    if (!once)
        return TD_OK;
    td_key name = td_join_key(link->job->tenant, once->key);
    return td_db_run(link, &(td_statement){TD_SQL_FIND_REPLY,
                                           {td_text_field(name.text)},
                                           take_reply,
                                           &(recollection){link->job, once}});
}

td_field td_once_render(const td_once *once)
{
    const void *reply = NULL;
    size_t size = 0;
    if (once)
        once->render(once->context, &reply, &size);
    return td_bytes_field(reply, size);
}

/* Charges the tenant, if the database is in memory. */
static bool has_room(const td_link *link, size_t size)
{
    td_allowance *room = link->job->key_room;
    return !room || strcmp(td_db_kind(link->db), "memory") != 0 ||
           td_allowance_spend(room, (int64_t)size, td_now_ns());
}

td_status td_once_remember(td_link *link, const char *tenant, const td_once *once, td_field reply)
{
    if (!once)
        return TD_OK;
    td_key name = td_join_key(tenant, once->key);
    if (!has_room(link, ROW_BYTES + 2 * strlen(name.text) + reply.size))
        return td_fail_param(
            &link->job->error, TD_LIMIT_EXCEEDED, "Idempotency-Key",
            "the idempotency keys of scratch sessions, with their replies, have filled "
            "max_scratch_key_bytes, which is %" PRId64 " an hour",
            td_allowance_limit(link->job->key_room));
    td_statement add = {TD_SQL_ADD_REPLY,
                        {td_text_field(name.text),
                         td_bytes_field(once->fingerprint, sizeof once->fingerprint),
                         reply,
                         {TD_IDEMPOTENCY_SECONDS * INT64_C(1000000)}}};
    TD_TRY(td_db_run(link, &add));
    if (add.rows == 1)
        return TD_OK;
    return td_fail(&link->job->error, TD_STORE_BUSY,
                   "an idempotency key was in use by another request");
}

void td_once_settle(td_link *link, const td_once *once, const td_field *reply)
{
    if (!once || (reply && !has_room(link, reply->size)))
        return;
    td_job own; /* the caller's job may be stopped, and holds the error that matters */
    td_job_init(&own, link->job->tenant, link->job->budget);
    td_key name = td_join_key(own.tenant, once->key);
    td_statement settle = {reply ? TD_SQL_SET_REPLY : TD_SQL_DELETE_REPLY,
                           {td_text_field(name.text), reply ? *reply : (td_field){0}}};
    (void)!td_db_run(&(td_link){link->db, &own},
                     &settle); /* a repeat is then told already_applied */
    td_job_finish(&own);
}
