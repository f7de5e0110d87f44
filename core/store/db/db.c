#include "core/store/db/driver.h"

#include "core/base/wait.h"

#include <inttypes.h>

static bool is_url(const char *place, const char *scheme)
{
    return place && strncmp(place, scheme, strlen(scheme)) == 0;
}

/* Taken for a folder, it would be quoted in messages, password and all. */
static bool is_mistyped_url(const char *place)
{
    const char *colon = strchr(place, ':');
    return strstr(place, "://") || strstr(place, "password=") || (colon && strchr(colon, '@'));
}

td_status td_db_open(const char *place, td_db **db, td_error *error)
{
    if (is_url(place, "postgresql://") || is_url(place, "postgres://"))
        TD_TRY(td_open_postgresql(place, db, error));
    else if (place && is_mistyped_url(place))
        return td_fail(error, TD_INVALID_PARAMETER,
                       "the store must be a folder, a postgresql:// URL, or 'memory'");
    else
        TD_TRY(td_open_sqlite(place, db, error));

    pthread_mutex_init(&(*db)->lock, NULL);
    pthread_cond_init(&(*db)->writers.freed, NULL);
    pthread_cond_init(&(*db)->readers.freed, NULL);
    (*db)->calls_to_fault = -1;
    return TD_OK;
}

static void disconnect(td_db *db, td_connection *connection)
{
    pthread_mutex_destroy(&connection->in_use);
    db->driver->disconnect(connection);
}

void td_db_close(td_db *db)
{
    if (!db)
        return;
    td_connections *sets[] = {&db->readers, &db->writers};
    for (size_t i = 0; i < TD_COUNT_OF(sets); i++) {
        for (td_connection *connection = sets[i]->all, *next; connection; connection = next) {
            next = connection->next;
            disconnect(db, connection);
        }
        pthread_cond_destroy(&sets[i]->freed);
    }
    pthread_mutex_destroy(&db->lock);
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

static td_status planned_fault(td_link *link)
{
    if (link->db->calls_to_fault < 0 || atomic_fetch_sub(&link->db->calls_to_fault, 1) != 0)
        return TD_OK;
    return td_fail(&link->job->error, TD_STORE_UNAVAILABLE, "the store failed, as a test asked");
}

/* Connections. */

static void give_back(td_db *db, td_connections *set, td_connection *connection)
{
    bool discard = !connection || connection->broken;
    pthread_mutex_lock(&db->lock);
    for (td_connection **link = &set->all; discard && *link; link = &(*link)->next) {
        if (*link == connection) {
            *link = connection->next;
            break;
        }
    }
    if (discard)
        set->count--;
    else
        connection->taken = false;
    pthread_cond_signal(&set->freed);
    pthread_mutex_unlock(&db->lock);

    if (discard && connection) {
        pthread_mutex_lock(&connection->in_use); /* a keep-alive may be looking at it */
        pthread_mutex_unlock(&connection->in_use);
        disconnect(db, connection);
    }
}

/* Takes an idle connection, or else the right to open one, which leaves `connection` NULL. */
static td_status await_turn(td_link *link, td_connections *set, td_connection **connection)
{
    td_status status = TD_OK;
    pthread_mutex_lock(&link->db->lock);
    while (status == TD_OK) {
        *connection = set->all;
        while (*connection && (*connection)->taken)
            *connection = (*connection)->next;
        if (*connection)
            (*connection)->taken = true;
        else if (set->count < set->limit)
            set->count++;
        else {
            status = td_wait(&set->freed, &link->db->lock, link->job);
            continue;
        }
        break;
    }
    pthread_mutex_unlock(&link->db->lock);
    return status;
}

static td_status open_connection(td_link *link, td_connections *set, td_connection **connection)
{
    td_db *db = link->db;
    td_status status = db->driver->connect(db, connection, &link->job->error);
    if (status != TD_OK) {
        give_back(db, set, NULL);
        return status;
    }
    (*connection)->in_use = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    (*connection)->taken = true;
    pthread_mutex_lock(&db->lock);
    (*connection)->set = set;
    (*connection)->next = set->all;
    set->all = *connection;
    pthread_mutex_unlock(&db->lock);
    return TD_OK;
}

static td_status take(td_link *link, bool to_write, td_connection **connection)
{
    td_db *db = link->db;
    td_connections *set = to_write || db->readers.limit == 0 ? &db->writers : &db->readers;
    if (link->job->hurried)
        return td_fail(&link->job->error, TD_NEEDS_WORKER, "the store needs a worker");
    for (;;) {
        TD_TRY(await_turn(link, set, connection));
        if (!*connection)
            return open_connection(link, set, connection);
        if (!db->driver->is_alive || db->driver->is_alive(*connection))
            return TD_OK;
        (*connection)->broken = true;
        give_back(db, set, *connection);
    }
}

static void keep_set_alive(td_db *db, const td_connections *set)
{
    td_connection *open[TD_MOST_CONNECTIONS];
    int count = 0;
    pthread_mutex_lock(&db->lock);
    for (td_connection *connection = set->all; connection; connection = connection->next) {
        if (connection->taken && pthread_mutex_trylock(&connection->in_use) == 0)
            open[count++] = connection;
    }
    pthread_mutex_unlock(&db->lock);

    for (int i = 0; i < count; i++) {
        td_error ignored; /* the transaction's owner meets the same failure */
        if (open[i]->in_transaction)
            (void)!db->driver->command(open[i], "SELECT 1", &ignored);
        pthread_mutex_unlock(&open[i]->in_use);
    }
}

void td_db_keep_alive(td_db *db)
{
    keep_set_alive(db, &db->writers);
    keep_set_alive(db, &db->readers);
}

/* Statements. */

td_status td_deliver_row(td_statement *statement, const td_field *row)
{
    statement->rows++;
    statement->first = row[0].number;
    return statement->on_row ? statement->on_row(statement->context, row) : TD_OK;
}

td_status td_db_run(td_link *link, td_statement *statement)
{
    TD_TRY(planned_fault(link));
    td_connection *connection = link->held;
    if (!connection)
        TD_TRY(take(link, td_sql_writes(statement->sql), &connection));

    statement->rows = statement->first = 0;
    pthread_mutex_lock(&connection->in_use);
    connection->job = link->job;
    td_status status = link->db->driver->run(connection, statement, &link->job->error);
    connection->job = NULL;
    pthread_mutex_unlock(&connection->in_use);
    if (!link->held)
        give_back(link->db, connection->set, connection);
    return status;
}

static td_status command(td_link *link, const char *sql, bool opens, td_error *error)
{
    td_connection *connection = link->held;
    pthread_mutex_lock(&connection->in_use);
    connection->job = link->job;
    td_status status = link->db->driver->command(connection, sql, error);
    connection->job = NULL;
    connection->in_transaction = opens;
    pthread_mutex_unlock(&connection->in_use);
    return status;
}

static void let_go(td_link *link)
{
    give_back(link->db, link->held->set, link->held);
    link->held = NULL;
}

td_status td_db_begin(td_link *link, td_transaction kind)
{
    TD_TRY(planned_fault(link));
    td_connection *connection = NULL;
    TD_TRY(take(link, kind == TD_CHANGE, &connection));
    link->held = connection;
    td_status status = command(link, link->db->driver->begin[kind], true, &link->job->error);
    return status == TD_OK ? TD_OK : td_db_end(link, status);
}

td_status td_db_end(td_link *link, td_status status)
{
    if (!link->held)
        return status;
    if (status == TD_OK)
        status = planned_fault(link);
    if (status == TD_OK)
        status = command(link, "COMMIT", false, &link->job->error);

    td_error ignored; /* it fails if the transaction is already gone, which is as good */
    if (status != TD_OK)
        (void)!command(link, "ROLLBACK", false, &ignored);
    let_go(link);
    return status;
}

td_status td_db_change(td_link *link, td_status (*body)(td_link *, void *), void *context)
{
    for (bool is_first = true;; is_first = false) {
        TD_TRY(td_db_begin(link, TD_CHANGE));
        td_status status = td_db_end(link, body(link, context));
        bool may_have_room = is_first && status == TD_DISK_FULL; /* if the driver had some spare */
        if (status != TD_STORE_BUSY && !may_have_room)
            return status;
        TD_TRY(td_job_check(link->job));
    }
}

void td_db_shrink(td_link *link)
{
    td_connection *connection = NULL;
    if (!link->db->driver->shrink || take(link, true, &connection) != TD_OK)
        return;
    (void)!link->db->driver->shrink(connection, &link->job->error);
    give_back(link->db, connection->set, connection);
}

/* Chunks. */

td_status td_db_write_chunk(td_link *link, const td_chunk *chunk)
{
    TD_TRY(planned_fault(link));
    return link->db->driver->write_chunk(link, chunk);
}

td_status td_db_read_chunk(td_link *link, const td_chunk *chunk)
{
    TD_TRY(planned_fault(link));
    return link->db->driver->read_chunk(link, chunk);
}

void td_db_drop_chunks(td_db *db, int64_t blob)
{
    if (db->driver->drop_chunks)
        db->driver->drop_chunks(db, blob);
}
