#include "core/store/session/session.h"

#include "core/base/name.h"
#include "core/store/tensor/stored.h"

td_status td_session_new(td_job *job, const td_head *head, td_device *device, td_session **session)
{
    int64_t epoch = 0;
    td_block memory;
    size_t key_size = strlen(head->key) + 1;
    TD_TRY(td_random_id(&epoch, &job->error));
    TD_TRY(td_block_new(job->tenant_budget, sizeof(td_session) + key_size, &memory, &job->error));
    td_session *made = memory.data;
    *made = (td_session){.key = memcpy(made + 1, head->key, key_size),
                         .id = head->id,
                         .owner = head->owner,
                         .device = device,
                         .budget = job->tenant_budget,
                         .memory = memory,
                         .references = 1,
                         .last_used_ns = td_now_ns(),
                         .durable = head->durable,
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .changed = PTHREAD_COND_INITIALIZER,
                         .head = *head,
                         .write_lock = PTHREAD_RWLOCK_INITIALIZER,
                         .epoch = epoch,
                         .next_number = 1,
                         .queue.lock = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&made->queue.waiting);
    *session = made;
    return TD_OK;
}

td_session *td_session_retain(td_session *session)
{
    session->references++;
    return session;
}

static void release_stored(void *stored)
{
    td_stored_release(stored);
}

void td_session_release(td_session *session)
{
    if (!session || --session->references > 0)
        return;
    td_table_clear(&session->tensors, release_stored);
    pthread_mutex_destroy(&session->queue.lock);
    pthread_rwlock_destroy(&session->write_lock);
    pthread_cond_destroy(&session->changed);
    pthread_mutex_destroy(&session->lock);
    td_block_free(&session->memory);
}

void td_session_note_expiry(td_session *session, const td_head *head)
{
    int64_t gone_at_ns = td_now_ns() + (head->ttl_us > 0 ? head->left_us * 1000 : 0);
    session->ttl_us = head->ttl_us;
    session->gone_at_ns = head->ttl_us > 0 ? gone_at_ns : INT64_MAX;
    session->touch_at_ns = head->ttl_us > 0 ? gone_at_ns - head->ttl_us * 1000 : INT64_MAX;
}

void td_session_doubt(td_session *session)
{
    pthread_mutex_lock(&session->lock);
    session->is_in_doubt = td_is_logged(session);
    pthread_mutex_unlock(&session->lock);
}

void td_session_count(td_session *session, td_session_info *info)
{
    pthread_mutex_lock(&session->lock);
    info->tensor_count = session->head.tensors;
    info->bytes = session->head.bytes;
    pthread_mutex_unlock(&session->lock);
}

td_status td_explain_damage(const td_session *session, const char *tensor, td_status status,
                            td_error *error)
{
    if (status != TD_SESSION_DAMAGED)
        return status;
    td_error cause = *error;
    const char *name = td_name_in_key(session->key);
    if (!tensor)
        return td_fail(
            error, status,
            "session '%s' is damaged in the store: %.300s. Restore a backup, or delete it", name,
            cause.detail);
    const char *program = td_program_in_key(tensor);
    return td_fail(error, status,
                   "%s '%s' of session '%s' is damaged in the store: %.150s. Restore a backup, "
                   "or replace or delete it",
                   program ? "program" : "tensor", program ? program : tensor, name, cause.detail);
}
