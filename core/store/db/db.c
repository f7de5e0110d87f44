#include "core/store/db/driver.h"

#include <inttypes.h>

static bool is_url(const char *place, const char *scheme)
{
    return place && strncmp(place, scheme, strlen(scheme)) == 0;
}

/* A mistyped URL must not pass for a folder, which messages would quote, password and all. */
static bool is_mistyped_url(const char *place)
{
    const char *colon = strchr(place, ':');
    return strstr(place, "://") || strstr(place, "password=") || (colon && strchr(colon, '@'));
}

static td_status prepare(td_db *db, td_error *error)
{
    td_job job;
    td_db_connection *connection = NULL;
    td_job_init(&job, "", NULL);
    td_status status = td_db_pool_take(db, &job, TD_FOR_LEASE, &connection);
    *error = job.error;
    td_job_finish(&job);
    TD_TRY(status);
    status = db->driver->prepare(connection, error);
    td_db_pool_return(connection);
    return status;
}

td_status td_db_open(const char *place, bool only_reads, td_logger *logger, td_db **db,
                     td_error *error)
{
    if (is_url(place, "postgresql://") || is_url(place, "postgres://"))
        TD_TRY(td_open_postgresql(place, logger, db, error));
    else if (place && is_mistyped_url(place))
        return td_fail(error, TD_INVALID_PARAMETER,
                       "the store must be a folder, a postgresql:// URL, or 'memory'");
    else
        TD_TRY(td_open_sqlite(place, only_reads, logger, db, error));

    td_db_pool_init(*db);
    (*db)->calls_to_fault = -1;
    (*db)->only_reads = only_reads;
    return (*db)->is_shared ? prepare(*db, error) : TD_OK;
}

void td_db_close(td_db *db)
{
    if (!db)
        return;
    td_db_pool_close(db);
    db->driver->close(db);
}

const char *td_db_kind(const td_db *db)
{
    return db->kind;
}

bool td_db_is_shared(const td_db *db)
{
    return db->is_shared;
}

int64_t td_db_format(const td_db *db)
{
    return db->format;
}

int td_db_blob_folder(const td_db *db)
{
    return db->folder ? db->folder->blobs : -1;
}

/* A standby has all of these in common with its primary. A shared host may hide the last. */
td_status td_db_home(td_db_handle *handle, int64_t *home)
{
    *home = handle->db->folder ? handle->db->folder->home : 0;
    if (!handle->db->is_shared)
        return TD_OK;
    td_statement may_read = {TD_SQL_MAY_READ_CLUSTER_ID}, cluster = {TD_SQL_READ_CLUSTER_ID};
    td_statement tables = {TD_SQL_READ_POSTGRESQL_HOME, .then = &may_read};
    TD_TRY(td_db_run(handle, &tables));
    TD_TRY(may_read.rows > 0 ? td_db_run(handle, &cluster) : TD_OK);
    *home = tables.first ^ cluster.first;
    return TD_OK;
}

td_status td_check_format(int64_t found, td_error *error)
{
    if (found >= 1 && found <= TD_STORE_FORMAT)
        return TD_OK;
    return td_fail(error, TD_STORE_UNAVAILABLE,
                   "the store has format %" PRId64
                   ", and this tensord reads formats 1 to %d; it was left "
                   "as it is, for a newer tensord",
                   found, TD_STORE_FORMAT);
}

bool td_db_fail_after(td_db *db, int64_t count)
{
    return atomic_exchange(&db->calls_to_fault, count) < 0;
}

td_status td_db_injected_fault(td_db_handle *handle)
{
    if (handle->db->calls_to_fault < 0 || atomic_fetch_sub(&handle->db->calls_to_fault, 1) != 0)
        return TD_OK;
    return td_fail(&handle->job->error, TD_STORE_UNAVAILABLE, "the store failed, as a test asked");
}

/* Statements. */

td_status td_deliver_row(td_statement *statement, const td_field *row)
{
    statement->rows++;
    statement->first = row[0].number;
    return statement->on_row ? statement->on_row(statement->context, row) : TD_OK;
}

static td_status take(td_db_handle *handle, bool to_write, td_db_connection **connection)
{
    td_purpose purpose = to_write ? TD_TO_WRITE : TD_TO_READ;
    return td_db_pool_take(handle->db, handle->job, handle->is_for_lease ? TD_FOR_LEASE : purpose,
                           connection);
}

static void lock_for(td_db_connection *connection, const td_job *job)
{
    pthread_mutex_lock(&connection->in_use);
    connection->job = job;
}

static void unlock(td_db_connection *connection)
{
    connection->job = NULL;
    pthread_mutex_unlock(&connection->in_use);
}

td_status td_db_run(td_db_handle *handle, td_statement *statement)
{
    TD_TRY(td_db_injected_fault(handle));
    td_db_connection *connection = handle->held;
    if (!connection)
        TD_TRY(take(handle, td_sql_writes(statement->sql), &connection));

    for (td_statement *each = statement; each; each = each->then)
        each->rows = each->first = 0;
    lock_for(connection, handle->job);
    td_status status = handle->db->driver->run(connection, statement, &handle->job->error);
    unlock(connection);
    if (!handle->held)
        td_db_pool_return(connection);
    for (const td_statement *each = statement; status == TD_OK && each; each = each->then) {
        if (each->if_no_rows && each->rows == 0)
            return td_fail(&handle->job->error, TD_STORE_UNAVAILABLE, "%s", each->if_no_rows);
    }
    return status;
}

td_status td_db_flush(td_db_queue *queue)
{
    int count = queue->count;
    queue->count = 0;
    for (int i = 0; i + 1 < count; i++)
        queue->statements[i].then = &queue->statements[i + 1];
    return count > 0 ? td_db_run(queue->handle, queue->statements) : TD_OK;
}

td_status td_db_enqueue(td_db_queue *queue, const td_statement *statement)
{
    queue->statements[queue->count++] = *statement;
    return queue->count == TD_MOST_CHAINED ? td_db_flush(queue) : TD_OK;
}

td_status td_db_begin(td_db_handle *handle, td_transaction kind)
{
    TD_TRY(td_db_injected_fault(handle));
    td_db_connection *connection = NULL;
    TD_TRY(take(handle, kind == TD_CHANGE, &connection));
    handle->held = connection;
    lock_for(connection, handle->job);
    td_status status = handle->db->driver->begin(connection, kind, &handle->job->error);
    unlock(connection);
    return status == TD_OK ? TD_OK : td_db_end(handle, status);
}

td_status td_db_end(td_db_handle *handle, td_status status)
{
    td_db_connection *connection = handle->held;
    if (!connection)
        return status;
    if (status == TD_OK)
        status = td_db_injected_fault(handle);
    lock_for(connection, handle->job);
    if (status == TD_OK)
        status = handle->db->driver->commit(connection, &handle->job->error);
    if (status != TD_OK)
        handle->db->driver->roll_back(connection);
    unlock(connection);
    td_db_pool_return(connection);
    handle->held = NULL;
    return status;
}

td_status td_db_change(td_db_handle *handle, td_status (*body)(td_db_handle *, void *),
                       void *context)
{
    for (bool is_first = true;; is_first = false) {
        TD_TRY(td_db_begin(handle, TD_CHANGE));
        td_status status = td_db_end(handle, body(handle, context));
        bool may_have_room = is_first && status == TD_DISK_FULL; /* SQLite frees its spare */
        if (status != TD_STORE_BUSY && !may_have_room)
            return status;
        TD_TRY(td_job_check(handle->job));
    }
}

td_status td_db_shrink(td_db_handle *handle, bool erases)
{
    td_db_connection *connection = NULL;
    TD_TRY(take(handle, true, &connection));
    lock_for(connection, handle->job);
    td_status status = handle->db->driver->shrink(connection, erases, &handle->job->error);
    unlock(connection);
    td_db_pool_return(connection);
    return status;
}

td_status td_db_copy(td_db_handle *handle, const char *folder)
{
    td_db_connection *connection = NULL;
    TD_TRY(take(handle, false, &connection));
    td_status status = td_copy_sqlite(connection, folder, &handle->job->error);
    td_db_pool_return(connection);
    return status;
}
