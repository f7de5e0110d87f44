#include "core/store/db/postgresql/connection.h"

#include "core/store/db/postgresql/url.h"

#include <ctype.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#define END_IF_READ_ONLY                                                                           \
    "SELECT pg_terminate_backend(pg_backend_pid())"                                                \
    " WHERE current_setting('transaction_read_only')::bool"

/* How long to wait for a pooler's server process, and at start, for room on a full server. */
enum { EXTRA_WAIT_SECONDS = 1, WAIT_SECONDS = 3, START_WAIT_SECONDS = 10 };

typedef struct reason {
    char text[640];
} reason;

/* libpq's messages run over several lines. */
static reason one_line(const char *message)
{
    reason line = {""};
    size_t size = 0;
    for (; *message && size < sizeof line.text - 1; message++) {
        if (!iscntrl((unsigned char)*message))
            line.text[size++] = *message;
        else if (message[1] && !iscntrl((unsigned char)message[1]))
            line.text[size++] = ' ';
    }
    return line;
}

/* The server's primary message if it sent one, without its details, which may quote a row. */
static reason reason_for(const td_pg_connection *self, const PGresult *result)
{
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (!state || !message) {
        message = result ? PQresultErrorMessage(result) : PQerrorMessage(self->handle);
        return one_line(*message ? message : "the server did not answer in time");
    }
    reason full;
    (void)snprintf(full.text, sizeof full.text, "%.600s (SQLSTATE %s)", message, state);
    return one_line(full.text);
}

/* Results. */

/* A stopped job gives up after one second of silence. */
bool td_pg_await_result(td_pg_connection *self, int timeout_seconds)
{
    for (int silent_seconds = 0; PQisBusy(self->handle);) {
        struct pollfd socket = {PQsocket(self->handle), POLLIN};
        int ready = poll(&socket, 1, 1000);
        silent_seconds = ready > 0 ? 0 : silent_seconds + 1;
        if (ready > 0 ? !PQconsumeInput(self->handle)
                      : silent_seconds >= timeout_seconds ||
                            (self->base.job && td_job_should_stop(self->base.job))) {
            self->base.broken = true;
            return false;
        }
    }
    return true;
}

PGresult *td_pg_result(td_pg_connection *self, int timeout_seconds)
{
    PGresult *last = NULL;
    while (td_pg_await_result(self, timeout_seconds)) {
        PGresult *next = PQgetResult(self->handle);
        if (!next)
            return last;
        PQclear(last);
        last = next;
    }
    if (!td_pg_succeeded(last)) /* the error says why the server hung up */
        return last;
    PQclear(last);
    return NULL;
}

PGresult *td_pg_query(td_pg_connection *self, const char *sql, int timeout_seconds)
{
    return PQsendQuery(self->handle, sql) ? td_pg_result(self, timeout_seconds) : NULL;
}

bool td_pg_succeeded(const PGresult *result)
{
    ExecStatusType status = PQresultStatus(result);
    return status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK;
}

/* `sqlstate` may be only the two characters of a class. */
static bool has_state(const PGresult *result, const char *sqlstate)
{
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    return state && strncmp(state, sqlstate, strlen(sqlstate)) == 0;
}

bool td_pg_was_cancelled(const PGresult *result)
{
    return has_state(result, "57014"); /* query_canceled */
}

/* Failures. */

static td_status logged(const td_pg_connection *self, td_status status, const td_error *error)
{
    td_logger_write(self->base.db->logger,
                    status == TD_STORE_BUSY ? TD_STORE_WARNING : TD_STORE_ERROR, "%s",
                    error->detail);
    return status;
}

/* A pooler would keep a server process that started read-only, so this terminates that too. */
td_status td_pg_leave_read_only(td_pg_connection *self, const char *why, td_error *error)
{
    bool in_transaction = PQtransactionStatus(self->handle) != PQTRANS_IDLE;
    if (self->is_pooled)
        PQclear(
            td_pg_query(self, in_transaction ? "ROLLBACK;" END_IF_READ_ONLY : END_IF_READ_ONLY, 1));
    self->base.broken = self->base.found_read_only = true;
    return td_fail(error, TD_STORE_UNAVAILABLE, "the database takes no writes: %s", why);
}

/* A pooler gives class 08 for the loss of its own connection to the server. */
static bool is_lost(const td_pg_connection *self, const PGresult *result)
{
    const char *severity = PQresultErrorField(result, PG_DIAG_SEVERITY_NONLOCALIZED);
    return !severity || strcmp(severity, "ERROR") != 0 || has_state(result, "08") ||
           PQstatus(self->handle) != CONNECTION_OK;
}

static td_status classify(td_pg_connection *self, const PGresult *result, td_error *error)
{
    reason why = reason_for(self, result);
    if (is_lost(self, result)) {
        self->base.broken = true;
        return td_fail(error, TD_STORE_UNAVAILABLE, "the connection to the database was lost: %s",
                       why.text);
    }
    if (has_state(result, "25006")) /* read_only_sql_transaction */
        return td_pg_leave_read_only(self, why.text, error);
    if (has_state(result, "53100")) /* disk_full */
        return td_fail(error, TD_DISK_FULL,
                       "the database has no space left, so nothing was changed: %s", why.text);
    /* lock_not_available, deadlock_detected */
    if (has_state(result, "55P03") || has_state(result, "40P01")) {
        self->met_held_lock = true;
        return td_fail(error, TD_STORE_BUSY, "another client of the database holds a lock: %s",
                       why.text);
    }
    /* Only data_corrupted: neither an internal error nor a bad index means that data is lost. */
    return td_fail(error, has_state(result, "XX001") ? TD_SESSION_DAMAGED : TD_STORE_UNAVAILABLE,
                   "the database failed: %s", why.text);
}

td_status td_pg_check(td_pg_connection *self, const PGresult *result, td_error *error)
{
    return td_pg_succeeded(result) ? TD_OK : logged(self, classify(self, result, error), error);
}

/* This also receives the message with which the server ends an idle connection. */
static void on_notice(void *context, const PGresult *notice)
{
    td_pg_connection *self = context;
    const char *severity = PQresultErrorField(notice, PG_DIAG_SEVERITY_NONLOCALIZED);
    bool is_warning = severity && strcmp(severity, "WARNING") == 0;
    self->was_warned |= is_warning;
    if (is_warning || !severity || strcmp(severity, "FATAL") == 0)
        td_logger_write(self->base.db->logger, TD_STORE_WARNING, "the database says: %s",
                        reason_for(self, notice).text);
}

/* Closing. */

void td_pg_disconnect(td_db_connection *connection)
{
    PQfinish(((td_pg_connection *)connection)->handle);
    free(connection);
}

/* An idle connection is readable only if the server is closing it. */
bool td_pg_is_alive(td_db_connection *connection)
{
    PGconn *handle = ((td_pg_connection *)connection)->handle;
    struct pollfd socket = {PQsocket(handle), POLLIN};
    if (socket.fd >= 0 && poll(&socket, 1, 0) == 0)
        return true;
    if (PQconsumeInput(handle))
        (void)PQisBusy(handle); /* passes the server's last message to on_notice */
    return false;
}

/* Opening. */

typedef struct attempt {
    td_pg_db *db;
    bool is_extra;
    int timeout_seconds;
    td_pg_connection *connection; /* with the handle of the last try */
    reason why;                   /* why the last try failed */
} attempt;

/* Retries SQL that lifts the role's statement_timeout, since that time-out may cancel it first. */
static PGresult *query_with_retry(td_pg_connection *self, const char *sql, int timeout_seconds)
{
    PGresult *result = td_pg_query(self, sql, timeout_seconds);
    for (int left = TD_PG_MOST_CANCELLATIONS; left > 0 && td_pg_was_cancelled(result); left--) {
        PQclear(result);
        result = td_pg_query(self, sql, timeout_seconds);
    }
    return result;
}

/*
 * A pooler accepts a connection at once, but answers only when it has a server process to lend. It
 * is detected by the process id that it gives its client, which is not the server's.
 */
static bool set_up(attempt *self)
{
    static const char probe[] =
        "SET LOCAL statement_timeout = 0; SELECT pg_backend_pid()," TD_PG_WHY_READ_ONLY;
    static const char settings[] =
        "SET statement_timeout = 0; SET default_transaction_isolation = 'read committed';"
        "SELECT CASE WHEN current_setting('idle_session_timeout', true) <> '0'"
        " THEN set_config('idle_session_timeout', '0', false) END," TD_PG_SETTINGS("false");
    td_pg_connection *connection = self->connection;
    PGresult *result = query_with_retry(connection, probe, self->timeout_seconds);
    if (PQntuples(result) == 1) {
        connection->is_pooled =
            strtol(PQgetvalue(result, 0, 0), NULL, 10) != PQbackendPID(connection->handle);
        if (!PQgetisnull(result, 0, 1)) {
            td_error ignored;
            self->why = one_line(PQgetvalue(result, 0, 1));
            (void)!td_pg_leave_read_only(connection, self->why.text, &ignored);
        } else if (!connection->is_pooled) {
            PQclear(result);
            result = query_with_retry(connection, settings, TD_PG_TIMEOUT_SECONDS);
        }
    }
    bool answered = PQntuples(result) == 1;
    if (!result && !*PQerrorMessage(connection->handle))
        self->why = one_line("it accepted a connection but did not answer in time, as a pooler "
                             "does that has too many connections");
    else if (!answered)
        self->why = reason_for(connection, result);
    PQclear(result);
    return answered && !connection->base.broken;
}

static bool try_to_connect(attempt *self, const td_pg_host *at, const char *target)
{
    /* The URL overrides what comes before it, and what comes after overrides the URL. */
    const char *const keys[] = {"connect_timeout",
                                "tcp_user_timeout",
                                "keepalives_idle",
                                "application_name",
                                "dbname",
                                "host",
                                "hostaddr",
                                "port",
                                "target_session_attrs",
                                NULL};
    const char *const values[] = {"3",      "10000",      "5",      "tensord", self->db->url,
                                  at->host, at->hostaddr, at->port, target,    NULL};
    td_pg_connection *connection = self->connection;
    PQfinish(connection->handle);
    *connection = (td_pg_connection){.base.db = &self->db->db,
                                     .handle = PQconnectdbParams(keys, values, true)};
    PQsetNoticeReceiver(connection->handle, on_notice, connection);
    if (PQstatus(connection->handle) == CONNECTION_OK)
        return set_up(self);
    self->why = reason_for(connection, NULL);
    return false;
}

/*
 * Tries each host in turn, starting with the last that worked, so that a dead one listed before it
 * costs no time. libpq's own search for a primary trusts what a server says at log-in, and
 * PgBouncer keeps repeating what it heard on its first connection. So that search comes last: it
 * covers a name with several addresses, and gives every host's reason.
 */
static bool find_primary(attempt *self)
{
    td_pg_db *db = self->db;
    td_pg_host host;
    int count = td_pg_find_host(db->url, 0, &host);
    reason read_only = {""};
    for (int i = 0; i < (self->is_extra ? 1 : count); i++) {
        int index = (db->last_host + i) % count;
        (void)td_pg_find_host(db->url, index, &host);
        if (try_to_connect(self, &host, "any")) {
            db->last_host = index;
            return true;
        }
        if (self->connection->base.found_read_only)
            read_only = self->why;
    }
    if (count == 1 && !*read_only.text)
        return false;
    if (try_to_connect(self, &(td_pg_host){""}, "read-write"))
        return true;
    if (*read_only.text) { /* libpq does not say why a server is read-only */
        reason search = self->why;
        (void)snprintf(self->why.text, sizeof self->why.text, "%.100s; %.500s", read_only.text,
                       search.text);
    }
    return false;
}

/* libpq gives the SQLSTATE of a refusal only within a verbose message, so this connects again. */
static bool may_have_room_later(PGconn *handle)
{
    PQsetErrorVerbosity(handle, PQERRORS_VERBOSE);
    PQreset(handle);
    return PQstatus(handle) == CONNECTION_OK ||
           strstr(PQerrorMessage(handle), "53300"); /* too_many_connections */
}

static bool await_primary(attempt *self)
{
    int64_t until_ns = td_now_ns() + START_WAIT_SECONDS * TD_SECOND_NS;
    while (!find_primary(self)) {
        PGconn *handle = self->connection->handle;
        if (td_now_ns() >= until_ns || PQstatus(handle) == CONNECTION_OK ||
            !may_have_room_later(handle))
            return false;
        (void)poll(NULL, 0, 250);
    }
    return true;
}

/* After start-up, errors go to clients, so they omit the server's address and the role. */
td_status td_pg_connect(td_db *db, bool is_extra, td_db_connection **connection, td_error *error)
{
    bool started = db->has_started;
    int timeout_seconds = is_extra ? EXTRA_WAIT_SECONDS : WAIT_SECONDS;
    attempt self = {(td_pg_db *)db, is_extra, started ? timeout_seconds : START_WAIT_SECONDS,
                    calloc(1, sizeof *self.connection)};
    if (!self.connection)
        return td_fail(error, TD_OUT_OF_MEMORY, "there is no memory for a connection to the store");
    if (started ? find_primary(&self) : await_primary(&self)) {
        *connection = &self.connection->base;
        return TD_OK;
    }
    td_pg_disconnect(&self.connection->base);
    td_logger_write(db->logger, is_extra ? TD_STORE_WARNING : TD_STORE_ERROR, "%s: %s",
                    is_extra ? "cannot open another connection to the database, so requests queue"
                             : "cannot reach the database",
                    self.why.text);
    return td_fail(error, TD_STORE_UNAVAILABLE, "cannot reach the database: %s",
                   started ? "try again shortly" : self.why.text);
}
