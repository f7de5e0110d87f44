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

static td_status injected_fault(td_link *link)
{
    if (link->db->calls_to_fault < 0 || atomic_fetch_sub(&link->db->calls_to_fault, 1) != 0)
        return TD_OK;
    return td_fail(&link->job->error, TD_STORE_UNAVAILABLE, "the store failed, as a test asked");
}

/* Statements. */

td_status td_deliver_row(td_statement *statement, const td_field *row)
{
    statement->rows++;
    statement->first = row[0].number;
    return statement->on_row ? statement->on_row(statement->context, row) : TD_OK;
}

static td_status take(td_link *link, bool to_write, td_db_connection **connection)
{
    td_purpose purpose = to_write ? TD_TO_WRITE : TD_TO_READ;
    return td_db_pool_take(link->db, link->job, link->is_for_lease ? TD_FOR_LEASE : purpose,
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

td_status td_db_run(td_link *link, td_statement *statement)
{
    TD_TRY(injected_fault(link));
    td_db_connection *connection = link->held;
    if (!connection)
        TD_TRY(take(link, td_sql_writes(statement->sql), &connection));

    for (td_statement *each = statement; each; each = each->then)
        each->rows = each->first = 0;
    lock_for(connection, link->job);
    td_status status = link->db->driver->run(connection, statement, &link->job->error);
    unlock(connection);
    if (!link->held)
        td_db_pool_return(connection);
    return status;
}

td_status td_db_begin(td_link *link, td_transaction kind)
{
    TD_TRY(injected_fault(link));
    td_db_connection *connection = NULL;
    TD_TRY(take(link, kind == TD_CHANGE, &connection));
    link->held = connection;
    lock_for(connection, link->job);
    td_status status = link->db->driver->begin(connection, kind, &link->job->error);
    unlock(connection);
    return status == TD_OK ? TD_OK : td_db_end(link, status);
}

td_status td_db_end(td_link *link, td_status status)
{
    td_db_connection *connection = link->held;
    if (!connection)
        return status;
    if (status == TD_OK)
        status = injected_fault(link);
    lock_for(connection, link->job);
    if (status == TD_OK)
        status = link->db->driver->commit(connection, &link->job->error);
    if (status != TD_OK)
        link->db->driver->roll_back(connection);
    unlock(connection);
    td_db_pool_return(connection);
    link->held = NULL;
    return status;
}

td_status td_db_change(td_link *link, td_status (*body)(td_link *, void *), void *context)
{
    for (bool is_first = true;; is_first = false) {
        TD_TRY(td_db_begin(link, TD_CHANGE));
        td_status status = td_db_end(link, body(link, context));
        bool may_have_room = is_first && status == TD_DISK_FULL; /* SQLite frees its spare */
        if (status != TD_STORE_BUSY && !may_have_room)
            return status;
        TD_TRY(td_job_check(link->job));
    }
}

void td_db_shrink(td_link *link)
{
    td_db_connection *connection = NULL;
    if (!link->db->driver->shrink || take(link, true, &connection) != TD_OK)
        return;
    (void)!link->db->driver->shrink(connection, &link->job->error);
    td_db_pool_return(connection);
}

/* Chunks. */

td_status td_db_write_chunk(td_link *link, const td_chunk *chunk)
{
    TD_TRY(injected_fault(link));
    return link->db->driver->write_chunk(link, chunk);
}

td_status td_db_read_chunk(td_link *link, const td_chunk *chunk)
{
    TD_TRY(injected_fault(link));
    return link->db->driver->read_chunk(link, chunk);
}

void td_db_drop_chunks(td_db *db, int64_t blob)
{
    if (db->driver->drop_chunks)
        db->driver->drop_chunks(db, blob);
}
