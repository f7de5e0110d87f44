#include "core/store/session/session.h"

enum { MOST_NONBLOCKING_ENTRIES = 64 };

td_status td_session_new(td_job *job, const td_head *head, td_device *device, td_session **session)
{
    td_block memory;
    size_t key_size = strlen(head->key) + 1;
    TD_TRY(td_block_new(job->tenant_budget, sizeof(td_session) + key_size, &memory, &job->error));
    td_session *made = memory.data;
    *made = (td_session){.key = memcpy(made + 1, head->key, key_size),
                         .owner = head->owner,
                         .budget = job->tenant_budget,
                         .memory = memory,
                         .references = 1,
                         .last_used_ns = td_now_ns(),
                         .durable = head->durable,
                         .tensor_count = head->tensors,
                         .bytes = head->bytes,
                         .lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
                         .contents = {head->id, device},
                         .loaded = head->batches == 0,
                         .head = *head,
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

void td_session_release(td_session *session)
{
    if (!session || --session->references > 0)
        return;
    td_contents_clear(&session->contents);
    pthread_mutex_destroy(&session->queue.lock);
    pthread_rwlock_destroy(&session->lock);
    td_block_free(&session->memory);
}

void td_session_note_expiry(td_session *session, const td_head *head)
{
    int64_t gone_at_ns = td_now_ns() + (head->ttl_us > 0 ? head->left_us * 1000 : 0);
    session->ttl_us = head->ttl_us;
    session->gone_at_ns = head->ttl_us > 0 ? gone_at_ns : INT64_MAX;
    session->touch_at_ns = head->ttl_us > 0 ? gone_at_ns - head->ttl_us * 1000 : INT64_MAX;
}

void td_session_set_head(td_session *session, const td_head *head)
{
    session->head = *head;
    session->head_set_ns = td_now_ns();
    session->loaded = true;
}

void td_session_publish(td_session *session)
{
    session->tensor_count = (int64_t)session->contents.tensors.count;
    session->bytes = session->contents.bytes;
}

void td_session_unload(td_session *session)
{
    td_contents_clear(&session->contents);
    session->loaded = false;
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
    td_page *page = list->page;
    if (list->status != TD_OK || page->more ||
        (page->after && strcmp(entry->name, page->after) <= 0))
        return;
    page->more = page->count == page->limit;
    if (page->more)
        return;
    td_descriptor *descriptor = &list->tensors[page->count++];
    *descriptor = td_describe(entry);
    descriptor->name = td_job_copy_text(list->job, entry->name, strlen(entry->name));
    if (!descriptor->name)
        list->status = TD_OUT_OF_MEMORY;
}

td_status td_session_list(td_session *session, td_job *job, td_page *page, td_descriptor **tensors)
{
    const td_table *table = &session->contents.tensors;
    if (job->nonblocking && table->count > MOST_NONBLOCKING_ENTRIES)
        return td_fail(&job->error, TD_WOULD_BLOCK, "the listing needs a worker");
    *page = (td_page){.after = page->after, .limit = page->limit};
    *tensors = td_job_alloc(job, page->limit < table->count ? page->limit : table->count,
                            sizeof **tensors);
    listing list = {job, page, *tensors, *tensors ? TD_OK : TD_OUT_OF_MEMORY};
    td_table_visit(table, list_entry, &list);
    return list.status;
}
