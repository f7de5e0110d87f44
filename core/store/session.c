#include "core/store/session.h"

#include "core/base/checked.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>

enum { LOCK_POLL_NS = 50000000, MOST_HURRIED_ENTRIES = 64 };

/* An entry, followed by its name. Its tensor has no buffer while it is only reserved. */
typedef struct stored_entry {
    td_entry entry;
    td_block memory;
    char name[];
} stored_entry;

td_status td_random_id(char id[17], td_error *error)
{
    uint64_t bits = 0;
    if (getrandom(&bits, sizeof bits, 0) != sizeof bits)
        return td_fail(error, TD_OVERLOADED, "the system gave no random bytes");
    (void)snprintf(id, 17, "%016" PRIx64, bits);
    return TD_OK;
}

td_status td_session_new(td_job *job, const char *key, size_t name_offset, td_session **session)
{
    char id[17];
    td_block memory;
    size_t key_size = strlen(key) + 1;
    TD_TRY(td_random_id(id, &job->error));
    TD_TRY(td_block_new(job->budget, sizeof(td_session) + key_size, &memory, &job->error));

    td_session *made = memory.data;
    const char *kept_key = memcpy(made + 1, key, key_size);
    *made = (td_session){.key = kept_key,
                         .name = kept_key + name_offset,
                         .references = 1,
                         .last_used_ns = td_now_ns(),
                         .memory = memory,
                         .lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP};
    memcpy(made->id, id, sizeof id);
    *session = made;
    return TD_OK;
}

td_session *td_session_retain(td_session *session)
{
    session->references++;
    return session;
}

static void free_entry(void *object)
{
    stored_entry *stored = object;
    td_buffer_release(stored->entry.tensor.buffer);
    td_block_free(&stored->memory);
}

void td_session_release(td_session *session)
{
    if (--session->references > 0)
        return;
    td_table_clear(&session->tensors, free_entry);
    pthread_rwlock_destroy(&session->lock);
    td_block_free(&session->memory);
}

/* Waits in slices, so that a deadline or a vanished client ends the wait. */
static td_status lock(td_session *session, td_job *job, bool to_write)
{
    if ((to_write ? pthread_rwlock_trywrlock : pthread_rwlock_tryrdlock)(&session->lock) == 0)
        return TD_OK;
    if (job->hurried)
        return td_fail(&job->error, TD_NEEDS_WORKER, "the session is busy");
    for (;;) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_nsec += LOCK_POLL_NS;
        until.tv_sec += until.tv_nsec / 1000000000;
        until.tv_nsec %= 1000000000;
        if ((to_write ? pthread_rwlock_timedwrlock : pthread_rwlock_timedrdlock)(&session->lock,
                                                                                 &until) == 0)
            return TD_OK;
        TD_TRY(td_job_check(job));
    }
}

/* Committing. New names are reserved before computing, so that the commit itself cannot fail. */

static td_status reserve_name(td_session *session, td_job *job, const char *name)
{
    td_block memory;
    size_t name_size = strlen(name) + 1;
    TD_TRY(td_block_new(job->budget, sizeof(stored_entry) + name_size, &memory, &job->error));
    stored_entry *stored = memory.data;
    *stored = (stored_entry){.entry.name = stored->name, .memory = memory};
    memcpy(stored->name, name, name_size);

    td_status status = td_table_add(&session->tensors, stored, &job->error);
    if (status != TD_OK)
        free_entry(stored);
    return status;
}

static td_status reserve_names(td_session *session, td_job *job, const td_outcome *outcome)
{
    for (size_t i = 0; i < outcome->stored_count; i++) {
        if (!outcome->stored[i].created)
            continue;
        if (session->tensors.count - outcome->deleted_count >= TD_MAX_SESSION_TENSORS)
            return td_fail(&job->error, TD_LIMIT_EXCEEDED, "a session holds at most %d tensors",
                           TD_MAX_SESSION_TENSORS);
        TD_TRY(reserve_name(session, job, outcome->stored[i].name));
    }
    return TD_OK;
}

static void remove_name(td_session *session, const char *name)
{
    td_entry *entry = td_table_find(&session->tensors, name);
    if (!entry)
        return;
    if (entry->tensor.buffer)
        session->bytes -= td_tensor_bytes(&entry->tensor);
    td_table_remove(&session->tensors, entry);
    free_entry(entry);
}

static void commit(td_session *session, const td_execution *execution, td_outcome *outcome)
{
    for (size_t i = 0; i < outcome->stored_count; i++) {
        td_descriptor *written = &outcome->stored[i];
        td_entry *entry = td_table_find(&session->tensors, written->name);
        td_tensor old = entry->tensor;
        entry->tensor = (td_tensor){written->dtype, written->shape,
                                    td_buffer_retain(td_written_buffer(execution, i))};
        session->bytes +=
            td_tensor_bytes(&entry->tensor) - (old.buffer ? td_tensor_bytes(&old) : 0);
        td_buffer_release(old.buffer);

        (void)snprintf(entry->version, sizeof entry->version, "%s-%" PRIu64, session->id,
                       ++session->writes);
        memcpy(written->version, entry->version, sizeof written->version);
    }
    for (size_t i = 0; i < outcome->deleted_count; i++)
        remove_name(session, outcome->deleted[i]);
    if (outcome->stored_count + outcome->deleted_count > 0)
        session->tensor_count = (int64_t)session->tensors.count;
}

static td_status run_locked(td_session *session, td_job *job, const td_program *program,
                            td_outcome *outcome)
{
    td_execution *execution = NULL;
    TD_TRY(td_plan(job, session->device, &session->tensors, program, outcome, &execution));
    td_status status = reserve_names(session, job, outcome);
    if (status == TD_OK)
        status = td_compute(execution);
    if (status == TD_OK)
        commit(session, execution, outcome);
    td_execution_end(execution, status == TD_OK);

    for (size_t i = 0; status != TD_OK && i < outcome->stored_count; i++) {
        if (outcome->stored[i].created)
            remove_name(session, outcome->stored[i].name);
    }
    return status;
}

td_status td_session_run(td_session *session, td_job *job, const td_program *program,
                         td_outcome *outcome)
{
    TD_TRY(lock(session, job, td_program_writes(program)));
    td_status status = run_locked(session, job, program, outcome);
    pthread_rwlock_unlock(&session->lock);
    return status;
}

/* Listing. */

bool td_page_admits(td_page *page, const char *name)
{
    if (page->more || (page->after && strcmp(name, page->after) <= 0))
        return false;
    page->more = page->count == page->limit;
    page->count += !page->more;
    return !page->more;
}

typedef struct listing {
    td_job *job;
    td_page *page;
    td_descriptor *tensors;
    td_status status;
} listing;

static void list_entry(void *object, void *context)
{
    const td_entry *entry = object;
    listing *list = context;
    if (list->status != TD_OK || !td_page_admits(list->page, entry->name))
        return;
    td_descriptor *descriptor = &list->tensors[list->page->count - 1];
    *descriptor = td_describe(entry);
    descriptor->name = td_job_copy_text(list->job, entry->name, strlen(entry->name));
    if (!descriptor->name)
        list->status = TD_OUT_OF_MEMORY;
}

td_status td_session_list(td_session *session, td_job *job, td_page *page, td_descriptor **tensors)
{
    if (job->hurried && session->tensor_count > MOST_HURRIED_ENTRIES)
        return td_fail(&job->error, TD_NEEDS_WORKER, "the listing needs a worker");
    TD_TRY(lock(session, job, false));
    *page = (td_page){.after = page->after, .limit = page->limit};
    size_t room = page->limit < session->tensors.count ? page->limit : session->tensors.count;
    *tensors = td_job_alloc(job, room, sizeof **tensors);
    listing list = {job, page, *tensors, *tensors ? TD_OK : TD_OUT_OF_MEMORY};
    td_table_visit(&session->tensors, list_entry, &list);
    pthread_rwlock_unlock(&session->lock);
    return list.status;
}
