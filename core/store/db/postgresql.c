/*
 * A PostgreSQL database that any number of replicas share. Blobs are rows of uncompressed chunks.
 *
 * libpq's own messages can quote parts of the URL, so they are shown only once the URL is known to
 * have been split as its writer meant, and only at start.
 */
#include "core/store/db/driver.h"

#include <endian.h>
#include <libpq-fe.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

enum { BYTEA_OID = 17, BIGINT_OID = 20, BINARY = 1, SMALL_READERS = 8 };

/* How long the database may be silent; deleting a large blob is one long statement. */
enum { PATIENCE_SECONDS = 30, BULK_PATIENCE_SECONDS = 600 };

typedef struct remote_db {
    td_db db;
    char *url;
    bool started;
} remote_db;

typedef struct connection {
    td_connection base;
    PGconn *handle;
    bool prepared[TD_SQL_COUNT];
    bool was_kept_waiting;
} connection;

/*
 * A wait for a session's row is short, so that the caller can look at its deadline. Other locks,
 * such as those of a table that is growing or being vacuumed, are worth waiting for.
 */
enum { SHORT_WAITS_IN_A_LONG_ONE = 100 };
#define WAIT_BRIEFLY "SET lock_timeout = '100ms'"
#define WAIT_LONG "SET LOCAL lock_timeout = '10s'"

/*
 * The idle time-out misses a replica that froze halfway through sending a statement or reading its
 * answer. So whoever is kept waiting ends such transactions.
 */
static const char end_stalled_writers[] =
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
    " WHERE datname = current_database() AND usename = session_user"
    " AND application_name = current_setting('application_name') AND backend_xid IS NOT NULL"
    " AND state = 'active' AND wait_event IN ('ClientRead', 'ClientWrite')"
    " AND query LIKE '%tensord\\_%' AND state_change < now() - interval '5s'";

/* Statements. */

static td_status failure(connection *self, const PGresult *result, bool committing, td_error *error)
{
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *severity = PQresultErrorField(result, PG_DIAG_SEVERITY_NONLOCALIZED);
    if (!state || !severity || strcmp(severity, "ERROR") != 0 ||
        PQstatus(self->handle) != CONNECTION_OK) {
        self->base.broken = true;
        if (committing)
            return td_fail(
                error, TD_OUTCOME_UNKNOWN,
                "the database was lost during the commit, which happened wholly or not at all");
        return td_fail(error, TD_STORE_UNAVAILABLE, "the connection to the database was lost");
    }
    if (strcmp(state, "53100") == 0)
        return td_fail(error, TD_DISK_FULL,
                       "the database has no space left, so nothing was changed");
    if (strcmp(state, "55P03") == 0) {
        self->was_kept_waiting = true;
        return td_fail(error, TD_STORE_BUSY, "another replica is writing to the session");
    }
    return td_fail(error,
                   strncmp(state, "XX00", 4) == 0 ? TD_SESSION_DAMAGED : TD_STORE_UNAVAILABLE,
                   "the database failed: %s", PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
}

/* False if the database has been silent for too long, or for a second once the job is stopped. */
static bool await_answer(connection *self, int patience_seconds)
{
    for (int silent_seconds = 0; PQisBusy(self->handle);) {
        struct pollfd socket = {PQsocket(self->handle), POLLIN};
        int ready = poll(&socket, 1, 1000);
        silent_seconds = ready > 0 ? 0 : silent_seconds + 1;
        if (ready > 0 ? !PQconsumeInput(self->handle)
                      : silent_seconds >= patience_seconds ||
                            (self->base.job && td_job_should_stop(self->base.job)))
            return false;
    }
    return true;
}

/* The last result of what was just sent, as PQexec would give, but without hanging. NULL if it is
 * lost. */
static PGresult *answer(connection *self, int was_sent, int patience_seconds)
{
    PGresult *last = NULL;
    while (was_sent && await_answer(self, patience_seconds)) {
        PGresult *next = PQgetResult(self->handle);
        if (!next)
            return last;
        PQclear(last);
        last = next;
    }
    PQclear(last);
    self->base.broken = true;
    return NULL;
}

static td_status check(connection *self, const PGresult *result, bool committing, td_error *error)
{
    ExecStatusType status = PQresultStatus(result);
    bool succeeded = status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK;
    return succeeded ? TD_OK : failure(self, result, committing, error);
}

/* A COMMIT of a transaction that has failed reports success, but rolls back. */
static td_status command(td_connection *base, const char *sql, td_error *error)
{
    connection *self = (connection *)base;
    bool committing = strcmp(sql, "COMMIT") == 0;
    if (committing && PQtransactionStatus(self->handle) != PQTRANS_INTRANS)
        return td_fail(error, TD_STORE_UNAVAILABLE, "the database ended the transaction");
    PGresult *result = answer(self, PQsendQuery(self->handle, sql), PATIENCE_SECONDS);
    td_status status = check(self, result, committing, error);
    PQclear(result);
    if (self->was_kept_waiting && strcmp(sql, "ROLLBACK") == 0) {
        self->was_kept_waiting = false;
        PQclear(answer(self, PQsendQuery(self->handle, end_stalled_writers), PATIENCE_SECONDS));
    }
    return status;
}

static td_field field_of(const PGresult *result, int row, int column)
{
    const char *data = PQgetvalue(result, row, column);
    size_t size = (size_t)PQgetlength(result, row, column);
    if (PQftype(result, column) == BYTEA_OID)
        return td_bytes_field(data, size);
    uint64_t big_endian = 0;
    memcpy(&big_endian, data, size == sizeof big_endian ? size : 0);
    return (td_field){(int64_t)be64toh(big_endian)};
}

static td_status deliver(const PGresult *result, td_statement *statement)
{
    for (int row = 0; row < PQntuples(result); row++) {
        td_field fields[TD_MAX_FIELDS] = {0};
        for (int column = 0; column < PQnfields(result); column++)
            fields[column] = field_of(result, row, column);
        TD_TRY(td_deliver_row(statement, fields));
    }
    return TD_OK;
}

static td_status execute(connection *self, const td_statement *statement, PGresult **result,
                         td_error *error)
{
    int count = td_sql_param_count(statement->sql);
    uint64_t numbers[TD_MAX_FIELDS];
    const char *values[TD_MAX_FIELDS];
    int lengths[TD_MAX_FIELDS];
    int formats[TD_MAX_FIELDS];
    Oid types[TD_MAX_FIELDS];
    for (int i = 0; i < count; i++) {
        const td_field *param = &statement->params[i];
        numbers[i] = htobe64((uint64_t)param->number);
        values[i] = param->data ? param->data : (const void *)&numbers[i];
        lengths[i] = (int)(param->data ? param->size : sizeof *numbers);
        formats[i] = BINARY;
        types[i] = param->data ? BYTEA_OID : BIGINT_OID;
    }

    char name[16];
    (void)snprintf(name, sizeof name, "s%d", (int)statement->sql);
    if (!self->prepared[statement->sql]) {
        PGresult *prepared = answer(
            self, PQsendPrepare(self->handle, name, td_sql_text(statement->sql), count, types),
            PATIENCE_SECONDS);
        td_status status = check(self, prepared, false, error);
        PQclear(prepared);
        TD_TRY(status);
        self->prepared[statement->sql] = true;
    }
    *result = answer(
        self, PQsendQueryPrepared(self->handle, name, count, values, lengths, formats, BINARY),
        statement->sql == TD_SQL_DELETE_BLOB ? BULK_PATIENCE_SECONDS : PATIENCE_SECONDS);
    return check(self, *result, false, error);
}

static int attempts_for(const connection *self, td_sql sql)
{
    bool takes_a_row = sql == TD_SQL_TOUCH_SESSION || sql == TD_SQL_DELETE_IF_DEAD;
    return takes_a_row || self->base.in_transaction ? 1 : SHORT_WAITS_IN_A_LONG_ONE;
}

static td_status run(td_connection *base, td_statement *statement, td_error *error)
{
    connection *self = (connection *)base;
    PGresult *result = NULL;
    td_status status = TD_STORE_BUSY;
    for (int left = attempts_for(self, statement->sql); left > 0 && status == TD_STORE_BUSY;
         left--) {
        PQclear(result);
        result = NULL;
        status = execute(self, statement, &result, error);
    }
    if (status == TD_OK && statement->sql == TD_SQL_LOCK_HEAD)
        status = command(base, WAIT_LONG, error);

    /* Replaying a row can outlast the idle time-out, so keep-alives are let in meanwhile. */
    pthread_mutex_unlock(&base->in_use);
    if (status == TD_OK)
        status = deliver(result, statement);
    PQclear(result);
    pthread_mutex_lock(&base->in_use);
    return status;
}

/* Connections. */

static void disconnect(td_connection *base)
{
    PQfinish(((connection *)base)->handle);
    free(base);
}

/* An idle connection has something to read only when the server has said goodbye. */
static bool is_alive(td_connection *base)
{
    struct pollfd socket = {PQsocket(((connection *)base)->handle), POLLIN};
    return socket.fd >= 0 && poll(&socket, 1, 0) == 0;
}

static void ignore_notice(void *context, const char *message)
{
    (void)context, (void)message;
}

/*
 * A frozen replica loses its locks when its transaction has been idle too long; a running one is
 * kept from that by td_db_keep_alive.
 */
static const char settings[] =
    "SET idle_in_transaction_session_timeout = '5s'; SET tcp_user_timeout = '10s';" WAIT_BRIEFLY
    "; SET default_transaction_isolation = 'read committed';"
    "SELECT set_config('synchronous_commit', 'on', false)"
    " WHERE current_setting('synchronous_commit') = 'off'";

static td_status connect_to(td_db *db, td_connection **made, td_error *error)
{
    const remote_db *remote = (remote_db *)db;
    connection *self = calloc(1, sizeof *self);
    if (!self)
        return td_fail(error, TD_OUT_OF_MEMORY, "there is no memory for a connection to the store");

    /* The URL comes last, so that it may override these. */
    const char *const keys[] = {"connect_timeout",  "tcp_user_timeout", "keepalives_idle",
                                "application_name", "dbname",           NULL};
    const char *const values[] = {"3", "10000", "5", "tensord", remote->url, NULL};
    self->handle = PQconnectdbParams(keys, values, true);
    PQsetNoticeProcessor(self->handle, ignore_notice, NULL);
    const char *why = remote->started ? "try again shortly" : PQerrorMessage(self->handle);
    td_status status = PQstatus(self->handle) == CONNECTION_OK
                           ? command(&self->base, settings, error)
                           : td_fail(error, TD_STORE_UNAVAILABLE, "cannot reach the database: %.*s",
                                     (int)strcspn(why, "\n"), why);
    if (status == TD_OK)
        *made = &self->base;
    else
        disconnect(&self->base);
    return status;
}

/* Blobs. */

static td_status write_chunk(td_link *link, const td_chunk *chunk)
{
    return td_db_run(
        link, &(td_statement){
                  TD_SQL_ADD_CHUNK,
                  {{chunk->blob}, {chunk->number}, td_bytes_field(chunk->data, chunk->size)}});
}

static td_status copy_chunk(void *context, const td_field *row)
{
    td_chunk *wanted = context;
    if (row[0].size == wanted->size) {
        memcpy(wanted->data, row[0].data, wanted->size);
        wanted->data = NULL;
    }
    return TD_OK;
}

static td_status read_chunk(td_link *link, const td_chunk *chunk)
{
    td_chunk wanted = *chunk;
    TD_TRY(td_db_run(
        link,
        &(td_statement){TD_SQL_READ_CHUNK, {{chunk->blob}, {chunk->number}}, copy_chunk, &wanted}));
    if (!wanted.data)
        return TD_OK;
    return td_fail(&link->job->error, TD_SESSION_DAMAGED,
                   "a chunk of a blob is missing or cut short");
}

/* Starting. */

/* A password with an unescaped '@' or '/' spills into these, and from there into messages. */
static bool splits_cleanly(const char *url)
{
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    bool clean = options != NULL;
    for (const PQconninfoOption *option = options; clean && option->keyword; option++) {
        if (option->val && strcmp(option->keyword, "port") == 0)
            clean = option->val[strspn(option->val, "0123456789,")] == '\0';
        else if (option->val &&
                 (strcmp(option->keyword, "host") == 0 || strcmp(option->keyword, "dbname") == 0))
            clean = !strchr(option->val, '@');
    }
    PQconninfoFree(options);
    return clean;
}

static td_status read_number(connection *self, const char *sql, int64_t *number, td_error *error)
{
    PGresult *result = PQexecParams(self->handle, sql, 0, NULL, NULL, NULL, NULL, BINARY);
    td_status status = check(self, result, false, error);
    *number = status == TD_OK && PQntuples(result) > 0 ? field_of(result, 0, 0).number : 0;
    PQclear(result);
    return status;
}

/* Replicas may all start at once, so they take turns under a lock whose number spells "tensord". */
static td_status prepare_schema(connection *self, td_error *error)
{
    int64_t found = 0;
    TD_TRY(command(&self->base,
                   "BEGIN; SET LOCAL lock_timeout = '60s';"
                   "SELECT pg_advisory_xact_lock(x'74656e736f7264'::bigint)",
                   error));
    TD_TRY(read_number(self, "SELECT count(to_regclass('tensord_format'))", &found, error));
    if (found) {
        TD_TRY(read_number(self, "SELECT version FROM tensord_format", &found, error));
        return td_check_format(found, error);
    }
    char format[128];
    (void)snprintf(format, sizeof format,
                   "CREATE TABLE tensord_format AS SELECT %d::bigint AS version", TD_STORE_FORMAT);
    TD_TRY(command(&self->base, format, error));
    TD_TRY(command(&self->base, td_sql_schema, error));
    TD_TRY(command(&self->base,
                   "CREATE TABLE tensord_chunks ("
                   "  blob BIGINT NOT NULL REFERENCES tensord_blobs ON DELETE CASCADE,"
                   "  number BIGINT NOT NULL, data BYTEA NOT NULL, PRIMARY KEY (blob, number));"
                   "ALTER TABLE tensord_chunks ALTER data SET STORAGE EXTERNAL;"
                   "CREATE FUNCTION tensord_now() RETURNS bigint LANGUAGE sql STABLE AS"
                   "  'SELECT (extract(epoch FROM statement_timestamp()) * 1000000)::bigint'",
                   error));
    return command(&self->base, "COMMIT", error);
}

static void close_db(td_db *db)
{
    free(((remote_db *)db)->url);
    free(db);
}

static const td_driver driver = {
    .connect = connect_to,
    .disconnect = disconnect,
    .is_alive = is_alive,
    .command = command,
    .run = run,
    .begin = {[TD_SNAPSHOT] = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;" WAIT_LONG,
              [TD_CHANGE] = "BEGIN"},
    .write_chunk = write_chunk,
    .read_chunk = read_chunk,
    .close = close_db};

static td_status start(remote_db *self, td_error *error)
{
    td_connection *first = NULL;
    TD_TRY(connect_to(&self->db, &first, error));
    td_status status = prepare_schema((connection *)first, error);
    disconnect(first);
    self->started = true;
    return status;
}

td_status td_open_postgresql(const char *url, td_db **db, td_error *error)
{
    if (!splits_cleanly(url))
        return td_fail(
            error, TD_INVALID_PARAMETER,
            "cannot read the postgresql:// URL; percent-encode any '@', '/' or '%%' in its "
            "password, or give that in PGPASSWORD");
    remote_db *self = calloc(1, sizeof *self);
    char *copy = self ? strdup(url) : NULL;
    if (!copy) {
        free(self);
        return td_fail(error, TD_OUT_OF_MEMORY, "there is no memory for the store");
    }
    self->url = copy;
    self->db.driver = &driver;
    self->db.kind = "postgresql";
    self->db.is_shared = true;
    self->db.writers.limit = TD_MOST_CONNECTIONS;
    self->db.readers.limit = SMALL_READERS;

    td_status status = start(self, error);
    if (status == TD_OK)
        *db = &self->db;
    else
        close_db(&self->db);
    return status;
}
