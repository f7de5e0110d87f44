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

td_status td_db_open(const char *place, td_logger *logger, td_db **db, td_error *error)
{
    if (is_url(place, "postgresql://") || is_url(place, "postgres://"))
        TD_TRY(td_open_postgresql(place, logger, db, error));
    else if (place && is_mistyped_url(place))
        return td_fail(error, TD_INVALID_PARAMETER,
                       "the store must be a folder, a postgresql:// URL, or 'memory'");
    else
        TD_TRY(td_open_sqlite(place, logger, db, error));

    td_db_pool_init(*db);
    (*db)->calls_to_fault = -1;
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

td_status td_check_format(int64_t found, td_error *error)
{
    if (found == TD_STORE_FORMAT)
        return TD_OK;
    return td_fail(error, TD_STORE_UNAVAILABLE,
                   "the store has format %" PRId64
                   ", and this tensord reads format %d; it was left "
                   "as it is, for a newer tensord",
                   found, TD_STORE_FORMAT);
}

bool td_db_fail_after(td_db *db, int64_t count)
{
    return atomic_exchange(&db->calls_to_fault, count) < 0;
}

static td_status injected_fault(td_db_handle *handle)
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
    TD_TRY(injected_fault(handle));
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
    return status;
}

td_status td_db_begin(td_db_handle *handle, td_transaction kind)
{
    TD_TRY(injected_fault(handle));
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
        status = injected_fault(handle);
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

void td_db_shrink(td_db_handle *handle)
{
    td_db_connection *connection = NULL;
    if (!handle->db->driver->shrink || take(handle, true, &connection) != TD_OK)
        return;
    (void)!handle->db->driver->shrink(connection, &handle->job->error);
    td_db_pool_return(connection);
}

/* Chunks. */

td_status td_db_write_chunk(td_db_handle *handle, const td_chunk *chunk)
{
    TD_TRY(injected_fault(handle));
    return handle->db->driver->write_chunk(handle, chunk);
}

td_status td_db_read_chunk(td_db_handle *handle, const td_chunk *chunk)
{
    TD_TRY(injected_fault(handle));
    return handle->db->driver->read_chunk(handle, chunk);
}

void td_db_drop_chunks(td_db *db, int64_t blob)
{
    if (db->driver->drop_chunks)
        db->driver->drop_chunks(db, blob);
}
