/*
 * A connection to the primary, either direct or through a pooler such as PgBouncer.
 *
 * A pooler may run each transaction on a different server process, which it also lends to other
 * clients. So a pooled connection uses no prepared statements, and repeats its settings, as local
 * ones, in each transaction.
 */
#pragma once

#include "core/store/db/driver.h"

#include <libpq-fe.h>

/* How long to wait for a database that sends nothing. */
enum { TD_PG_TIMEOUT_SECONDS = 30 };

/* How many times to resend SQL that the role's statement_timeout cancels before we can lift it. */
enum { TD_PG_MOST_CANCELLATIONS = 8 };

/* The statements of sql.h, and then those that only open and close transactions. */
enum {
    TD_PG_BEGIN_SNAPSHOT = TD_SQL_COUNT,
    TD_PG_BEGIN_CHANGE,
    TD_PG_NO_TIMEOUT,
    TD_PG_CONFIGURE,
    TD_PG_CHECK,
    TD_PG_WAIT_LONG,
    TD_PG_COMMIT,
    TD_PG_SQL_COUNT
};

/*
 * Columns that override whatever the role, the database or the URL has set.
 *
 * - tensord has time-outs of its own. The server's would stop a large deletion or load for good.
 * - A frozen replica loses its locks when its transaction has been idle too long; a running one is
 *   kept from that by td_db_keep_alive.
 * - A wait for a session's row is short, so that the caller can look at its deadline.
 */
#define TD_PG_SETTINGS(is_local)                                                                   \
    " set_config('statement_timeout', '0', " is_local "),"                                         \
    " CASE WHEN current_setting('transaction_timeout', true) <> '0'" /* since version 17 */        \
    "  THEN set_config('transaction_timeout', '0', " is_local ") END,"                             \
    " set_config('idle_in_transaction_session_timeout', '5s', " is_local "),"                      \
    " set_config('tcp_user_timeout', '10s', " is_local "),"                                        \
    " set_config('lock_timeout', '100ms', " is_local ")"

/* A column that says why the server takes no writes, or is NULL. */
#define TD_PG_WHY_READ_ONLY                                                                        \
    " CASE WHEN pg_is_in_recovery() THEN 'the server is a standby'"                                \
    "  WHEN current_setting('default_transaction_read_only')::bool"                                \
    "  THEN '" TD_PG_SET_READ_ONLY "' END"
#define TD_PG_SET_READ_ONLY "the database is read-only, by default_transaction_read_only"

typedef struct td_pg_db {
    td_db db;
    char *url;
    int last_host; /* the last that worked; only one thread connects at a time */
} td_pg_db;

typedef struct td_pg_connection {
    td_db_connection base;
    PGconn *handle;
    bool is_pooled;
    bool prepared[TD_PG_SQL_COUNT];

    /* A transaction is begun along with its first statement, which saves a round trip. */
    bool in_transaction;
    td_transaction kind;
    bool has_begun;

    bool met_held_lock;
    bool was_warned;
} td_pg_connection;

TD_MUST_CHECK td_status td_pg_connect(td_db *db, bool is_extra, td_db_connection **connection,
                                      td_error *error);
void td_pg_disconnect(td_db_connection *connection);
bool td_pg_is_alive(td_db_connection *connection);

/* False, with the connection broken, if the next result does not come in time. */
bool td_pg_await_result(td_pg_connection *self, int timeout_seconds);

/* The next statement's last result, like PQexec but with a time-out. NULL if none came. */
PGresult *td_pg_result(td_pg_connection *self, int timeout_seconds);

/* Sends SQL that has no parameters, and gives its answer. */
PGresult *td_pg_query(td_pg_connection *self, const char *sql, int timeout_seconds);

bool td_pg_succeeded(const PGresult *result);
bool td_pg_was_cancelled(const PGresult *result);

/* Turns a result into a status, and logs any failure. `result` may be NULL. */
TD_MUST_CHECK td_status td_pg_check(td_pg_connection *self, const PGresult *result,
                                    td_error *error);

/* Drops a connection to a read-only server, which may be stale, and so must not serve reads. */
TD_MUST_CHECK td_status td_pg_leave_read_only(td_pg_connection *self, const char *why,
                                              td_error *error);
