#include "core/store/blob/garbage.h"

#include "core/store/internal.h"
#include "core/store/tensor/chunks.h"

#include <stdlib.h>
#include <sys/file.h>

enum { COLLECTED_AT_ONCE = 64 };

enum {
    SLOW_SEARCH_US = 400000,   /* a pin with no map holds up collection once it is this old */
    LOCAL_GRACE_US = 500000,   /* longer than that */
    SHARED_GRACE_US = 1900000, /* and than a few renewals of a lease */
};

/* Rows are deleted this many to a commit, which the spare file of a full disk has room for. */
enum { DELETED_AT_ONCE = 128 };

typedef struct td_abandoned {
    td_blob_series series;
    struct td_abandoned *next;
} abandoned;

/* Pins. */

void td_pin_blobs(td_store *store, td_blob_pin *pin, td_chunk_map *map)
{
    *pin = (td_blob_pin){map, td_now_ns(), pin->is_for_write};
    pthread_mutex_lock(&store->garbage.lock);
    LIST_INSERT_HEAD(&store->garbage.pins, pin, link);
    if (map)
        map->pins++;
    pthread_mutex_unlock(&store->garbage.lock);
}

void td_unpin_blobs(td_store *store, td_blob_pin *pin)
{
    if (pin->since_ns == 0)
        return;
    pthread_mutex_lock(&store->garbage.lock);
    LIST_REMOVE(pin, link);
    if (pin->map)
        pin->map->pins--;
    pthread_mutex_unlock(&store->garbage.lock);
    pin->since_ns = 0;
}

int64_t td_pinned_bytes(td_store *store, const td_budget *budget)
{
    int64_t bytes = 0;
    pthread_mutex_lock(&store->garbage.lock);
    for (td_blob_pin *pin = LIST_FIRST(&store->garbage.pins); pin; pin = LIST_NEXT(pin, link)) {
        if (pin->map && !pin->is_for_write && pin->map->memory.budget == budget)
            bytes += pin->map->size / pin->map->pins;
    }
    pthread_mutex_unlock(&store->garbage.lock);
    return bytes;
}

/* Counts them all, but writes no more than `room`. */
static size_t copy_pinned(td_garbage *garbage, int64_t *ids, size_t room)
{
    size_t count = 0;
    int64_t slow_ns = td_now_ns() - SLOW_SEARCH_US * INT64_C(1000);
    pthread_mutex_lock(&garbage->lock);
    for (const td_blob_pin *pin = LIST_FIRST(&garbage->pins); pin; pin = LIST_NEXT(pin, link)) {
        if ((pin->map || pin->since_ns < slow_ns) && count++ < room)
            ids[count - 1] = pin->map ? pin->map->id : 0;
        for (int64_t i = 0; pin->map && i < pin->map->blob_count; i++) {
            if (count++ < room)
                ids[count - 1] = pin->map->blobs[i];
        }
    }
    pthread_mutex_unlock(&garbage->lock);
    return count;
}

td_status td_list_pinned_blobs(td_store *store, td_job *job, const int64_t **ids, size_t *count)
{
    int64_t *copy = NULL;
    for (size_t room = 0; (*count = copy_pinned(&store->garbage, copy, room)) > room;) {
        room = 2 * *count;
        if (!(copy = td_job_alloc(job, room, sizeof *copy)))
            return TD_OUT_OF_MEMORY;
    }
    *ids = copy;
    return TD_OK;
}

/* Abandoning. If there is no memory to note them, the blobs wait until this replica has ended. */

static void push(td_garbage *garbage, abandoned *entry)
{
    pthread_mutex_lock(&garbage->lock);
    entry->next = garbage->abandoned;
    garbage->abandoned = entry;
    pthread_mutex_unlock(&garbage->lock);
}

static abandoned *pop(td_garbage *garbage)
{
    pthread_mutex_lock(&garbage->lock);
    abandoned *entry = garbage->abandoned;
    garbage->abandoned = entry ? entry->next : NULL;
    pthread_mutex_unlock(&garbage->lock);
    return entry;
}

void td_abandon_blobs(td_store *store, td_blob_series series)
{
    abandoned *entry = malloc(sizeof *entry);
    if (!entry)
        return;
    entry->series = series;
    push(&store->garbage, entry);
}

static td_status record_abandoned(td_store *store, td_db_handle *handle)
{
    for (abandoned *entry; (entry = pop(&store->garbage)); free(entry)) {
        const td_blob_series *series = &entry->series;
        td_status status =
            td_db_run(handle, &(td_statement){TD_SQL_ABANDON_BLOBS,
                                              {{series->writer}, {series->first}, {series->last}}});
        if (status != TD_OK) {
            push(&store->garbage, entry);
            return status;
        }
    }
    return TD_OK;
}

void td_garbage_finish(td_garbage *garbage)
{
    for (abandoned *entry; (entry = pop(garbage));)
        free(entry);
}

/* Collecting. */

typedef struct condemned_blobs {
    int64_t ids[COLLECTED_AT_ONCE];
    size_t count;
} condemned_blobs;

static td_status note_condemned(void *context, const td_field *row)
{
    condemned_blobs *found = context;
    found->ids[found->count++] = row->number;
    return TD_OK;
}

static td_status spare_pinned(void *context, const td_field *pins)
{
    condemned_blobs *found = context;
    for (size_t at = 0; at + sizeof(int64_t) <= pins->size; at += sizeof(int64_t)) {
        int64_t pinned = 0;
        memcpy(&pinned, (const char *)pins->data + at, sizeof pinned);
        for (size_t i = found->count; i-- > 0;) {
            if (pinned == 0 || pinned == found->ids[i])
                found->ids[i] = found->ids[--found->count];
        }
    }
    return TD_OK;
}

static td_status delete_in_pages(td_store *store, td_db_handle *handle, td_sql sql, int64_t id)
{
    td_statement page = {sql, {{id}, {DELETED_AT_ONCE}}};
    do {
        TD_TRY(td_job_check(handle->job));
        TD_TRY(td_db_run(handle, &page));
        store->garbage.needs_erasing |=
            page.rows > (sql == TD_SQL_DELETE_SOME_PARTS); /* not a lone map */
    } while (page.rows == DELETED_AT_ONCE);
    return TD_OK;
}

/* PostgreSQL deletes a session's tensors with it; SQLite notes the session in a grave. */
static td_status clear_graves(td_store *store, td_db_handle *handle)
{
    for (td_statement next = {TD_SQL_NEXT_GRAVE};;) {
        TD_TRY(td_db_run(handle, &next));
        if (next.rows == 0)
            return TD_OK;
        TD_TRY(delete_in_pages(store, handle, TD_SQL_DELETE_SOME_TENSORS, next.first));
        TD_TRY(td_db_run(handle, &(td_statement){TD_SQL_DELETE_GRAVE, {{next.first}}}));
    }
}

static td_status delete_rows(td_db_handle *handle, void *context)
{
    const condemned_blobs *found = context;
    td_db_queue queue = {handle};
    for (size_t i = 0; i < found->count; i++)
        TD_TRY(td_db_enqueue(&queue, &(td_statement){TD_SQL_DELETE_BLOB, {{found->ids[i]}}}));
    return td_db_flush(&queue);
}

/* A row is deleted last, so that a crash orphans no file. A backup may hold the files' lock. */
static td_status delete_unpinned(td_store *store, td_db_handle *handle, condemned_blobs *found)
{
    const int64_t *pinned = NULL;
    size_t count = 0;
    TD_TRY(td_list_pinned_blobs(store, handle->job, &pinned, &count));
    TD_TRY(spare_pinned(found, &(td_field){.data = pinned, .size = count * sizeof *pinned}));
    TD_TRY(td_db_run(handle,
                     &(td_statement){TD_SQL_LIST_PINS, {{store->replica}}, spare_pinned, found}));
    int folder = td_db_blob_folder(store->db);
    if (found->count == 0 || (folder >= 0 && flock(folder, LOCK_EX | LOCK_NB) != 0))
        return TD_OK;
    td_status status = td_blobs_remove(store, handle->job, found->ids, found->count);
    if (folder >= 0)
        flock(folder, LOCK_UN);
    TD_TRY(status);
    for (size_t i = 0; i < found->count; i++) {
        if (td_is_map_id(found->ids[i]))
            TD_TRY(delete_in_pages(store, handle, TD_SQL_DELETE_SOME_PARTS, found->ids[i]));
    }
    store->garbage.needs_erasing |= td_db_is_shared(store->db);
    return td_db_change(handle, delete_rows, found);
}

td_status td_collect_garbage(td_store *store, td_job *job)
{
    td_db_handle handle = {store->db, job};
    int64_t grace_us = td_db_is_shared(store->db) ? SHARED_GRACE_US : LOCAL_GRACE_US;
    for (int64_t after = 0; after >= 0;) {
        condemned_blobs found = {.count = 0};
        TD_TRY(td_db_run(&handle, &(td_statement){TD_SQL_LIST_CONDEMNED_BLOBS,
                                                  {{after}, {COLLECTED_AT_ONCE}, {grace_us}},
                                                  note_condemned,
                                                  &found}));
        after = found.count == COLLECTED_AT_ONCE ? found.ids[found.count - 1] : -1;
        if (found.count > 0)
            TD_TRY(delete_unpinned(store, &handle, &found));
    }
    TD_TRY(record_abandoned(store, &handle));
    TD_TRY(td_db_run(&handle, &(td_statement){TD_SQL_CONDEMN_BLOBS, {{store->replica}}}));
    return td_db_is_shared(store->db) ? TD_OK : clear_graves(store, &handle);
}
