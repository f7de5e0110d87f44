#include "core/store/session/lease.h"

#include "core/base/checked.h"

#include <stdlib.h>

enum { MOST_REPLICAS = 1024 };

/* Left free under the database's limit, for a replica that starts or for an administrator. */
enum { SPARE_CONNECTIONS = 2 };

#define LEASE_US (TD_LEASE_SECONDS * INT64_C(1000000))

/* The replicas' rows, in order of id. */
typedef struct replica_list {
    struct replica {
        int64_t id;
        int64_t alive_until;
        int64_t unchanged_since_ns;
    } replicas[MOST_REPLICAS];
    int count;
} replica_list;

typedef struct td_lease {
    replica_list now;
    replica_list before;
} td_lease;

static td_db_handle link_for(const td_store *store, td_job *job)
{
    return (td_db_handle){store->db, job, .is_for_lease = true};
}

/* If its row is gone, this replica was presumed dead, and registers again under a new id. */
static td_status renew(td_store *store, td_db_handle *handle)
{
    static const int64_t all_blobs = 0;
    int64_t asked_ns = td_now_ns();
    const int64_t *pinned = NULL;
    size_t count = 0;
    if (td_list_pinned_blobs(store, handle->job, &pinned, &count) != TD_OK) {
        pinned = &all_blobs;
        count = 1;
    }
    td_field pins = td_bytes_field(pinned, count * sizeof *pinned);
    td_statement update = {TD_SQL_RENEW_LEASE, {{store->replica}, {LEASE_US}, pins}};
    TD_TRY(td_db_run(handle, &update));
    if (update.rows == 0) {
        int64_t new_id = 0;
        TD_TRY(td_random_id(&new_id, &handle->job->error));
        TD_TRY(td_db_run(handle, &(td_statement){TD_SQL_ADD_LEASE, {{new_id}, {LEASE_US}, pins}}));
        store->replica = new_id;
    }
    store->lease_ends_ns = asked_ns + (TD_LEASE_SECONDS - 1) * TD_SECOND_NS;
    return TD_OK;
}

static int compare_ids(const void *a, const void *b)
{
    int64_t first = ((const struct replica *)a)->id;
    int64_t second = ((const struct replica *)b)->id;
    return (first > second) - (first < second);
}

static td_status note_replica(void *context, const td_field *row)
{
    td_lease *lease = context;
    struct replica seen = {row[0].number, row[1].number, td_now_ns()};
    const struct replica *known = bsearch(&seen, lease->before.replicas,
                                          (size_t)lease->before.count, sizeof seen, compare_ids);
    lease->now.replicas[lease->now.count++] =
        known && known->alive_until == seen.alive_until ? *known : seen;
    return TD_OK;
}

/* Ends the leases that have lapsed, and takes an equal share of the database's connections. */
static td_status review_replicas(td_store *store, td_db_handle *handle)
{
    td_lease *lease = store->lease;
    lease->before = lease->now;
    lease->now.count = 0;
    int64_t lapsed_ns = td_now_ns() - TD_LEASE_SECONDS * TD_SECOND_NS;
    td_statement may_read = {TD_SQL_MAY_READ_CONNECTION_LIMIT};
    TD_TRY(td_db_run(
        handle,
        &(td_statement){TD_SQL_LIST_LEASES, {{MOST_REPLICAS}}, note_replica, lease, &may_read}));
    for (int i = 0; i < lease->now.count; i++) {
        const struct replica *other = &lease->now.replicas[i];
        if (other->unchanged_since_ns < lapsed_ns)
            TD_TRY(td_db_run(handle, &(td_statement){TD_SQL_DELETE_SILENT_LEASE,
                                                     {{other->id}, {other->alive_until}}}));
    }

    /* Shared hosts may hide the catalogues. The pool then learns the limit from refusals. */
    td_statement limit = {TD_SQL_READ_CONNECTION_LIMIT, .first = INT32_MAX};
    if (may_read.rows > 0)
        TD_TRY(td_db_run(handle, &limit));
    return td_db_maintain(store->db,
                          (limit.first - SPARE_CONNECTIONS) / td_max(1, lease->now.count),
                          &handle->job->error);
}

td_status td_lease_begin(td_store *store, td_job *job)
{
    td_db_handle handle = link_for(store, job);
    store->lease = calloc(1, sizeof *store->lease);
    if (!store->lease)
        return td_fail(&job->error, TD_OUT_OF_MEMORY, "there is no memory for the store");
    TD_TRY(renew(store, &handle));
    TD_TRY(review_replicas(store, &handle));
    return renew(store, &handle); /* waiting for a second connection may have outlasted the lease */
}

void td_lease_renew(td_store *store)
{
    td_job job;
    td_job_init(&job, "", store->options.budget);
    td_db_handle handle = link_for(store, &job);
    int64_t began_ns = td_now_ns();
    td_status status = renew(store, &handle);

    /* Whatever delayed this replica may have delayed the others, so restart their timers. */
    if (status != TD_OK || td_now_ns() - began_ns > TD_LEASE_SECONDS * TD_SECOND_NS / 2)
        store->lease->now.count = 0;
    if (status == TD_OK)
        status = review_replicas(store, &handle);

    /* On a full disk reads go on, for as long as the lease does. */
    if (status != TD_DISK_FULL && status != TD_STORE_BUSY) {
        bool was_in_touch = atomic_exchange(&store->in_touch, status == TD_OK);
        if (was_in_touch && status != TD_OK)
            td_logger_write(&store->logger, TD_STORE_ERROR, "lost touch with the database: %s",
                            job.error.detail);
        else if (!was_in_touch && status == TD_OK)
            td_logger_write(&store->logger, TD_STORE_INFO, "back in touch with the database");
    }
    td_job_finish(&job);
}

void td_lease_end(td_store *store)
{
    if (!store->lease)
        return;
    td_job job;
    td_job_init(&job, "", store->options.budget);
    td_db_handle handle = link_for(store, &job);
    (void)!td_db_run(&handle, &(td_statement){TD_SQL_DELETE_LEASE, {{store->replica}}});
    td_job_finish(&job);
    free(store->lease);
}
