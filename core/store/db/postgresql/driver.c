/*
 * A PostgreSQL database that any number of replicas share. Blobs are rows of uncompressed chunks.
 * Each statement costs one round trip, since whatever must precede or follow it is pipelined.
 */
#include "core/store/db/postgresql/connection.h"
#include "core/store/db/postgresql/url.h"

#include <endian.h>
#include <stdio.h>
#include <stdlib.h>

enum { BYTEA_OID = 17, BIGINT_OID = 20, BINARY = 1, MOST_STEPS = TD_MOST_CHAINED + 7 };

/* Deleting a large blob is one long statement. */
enum { BULK_TIMEOUT_SECONDS = 600 };

/* Locks other than a session's, such as those of a table being vacuumed, are worth waiting for. */
enum { SHORT_WAITS_IN_A_LONG_ONE = 100 };

/* A reload can turn synchronous_commit off at any time, so each transaction pins it. */
#define SYNCHRONOUS_COMMIT                                                                         \
    " set_config('synchronous_commit', CASE current_setting('synchronous_commit')"                 \
    "  WHEN 'off' THEN 'on' ELSE current_setting('synchronous_commit') END, true)"

static const char *const own_texts[TD_PG_SQL_COUNT] = {
    [TD_PG_BEGIN_SNAPSHOT] = "BEGIN isolation level repeatable read, read only",
    [TD_PG_BEGIN_CHANGE] = "BEGIN isolation level read committed",
    [TD_PG_NO_TIMEOUT] = "SET LOCAL statement_timeout = 0",
    [TD_PG_CONFIGURE] = "SELECT" TD_PG_SETTINGS("true"),
    [TD_PG_CHECK] = "SELECT" TD_PG_WHY_READ_ONLY "," SYNCHRONOUS_COMMIT,
    [TD_PG_WAIT_LONG] = "SET LOCAL lock_timeout = '10s'",
    [TD_PG_COMMIT] = "COMMIT",
};

/*
 * The idle time-out misses a replica that froze halfway through sending a statement or reading its
 * answer. So a replica that had to wait for a lock terminates such transactions.
 */
static const char end_stalled_writers[] =
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
    " WHERE datname = current_database() AND usename = session_user"
    " AND application_name = current_setting('application_name') AND backend_xid IS NOT NULL"
    " AND state = 'active' AND wait_event IN ('ClientRead', 'ClientWrite')"
    " AND query LIKE '%tensord\\_%' AND state_change < now() - interval '5s'";

/* Pipelines. */

/* Statements sent in one round trip. Without a BEGIN, they form an implicit transaction. */
typedef struct pipeline {
    struct step {
        int sql;
        td_statement *statement; /* NULL for one of the driver's own */
        PGresult *result;
        bool prepares; /* it is this connection's first use of the statement */
    } steps[MOST_STEPS];
    int count;
} pipeline;

static void add_step(pipeline *line, int sql, td_statement *statement)
{
    line->steps[line->count++] = (struct step){sql, statement};
}

static void clear_results(pipeline *line)
{
    for (int i = 0; i < line->count; i++) {
        PQclear(line->steps[i].result);
        line->steps[i].result = NULL;
    }
}

/* Adds any transaction set-up to a statement. A lone read on a direct connection needs none. */
static pipeline build_pipeline(const td_pg_connection *self, td_statement *statement)
{
    pipeline line = {.count = 0};
    bool opens = self->in_transaction ? !self->has_begun : self->is_pooled;
    bool is_snapshot = self->in_transaction && self->kind == TD_SNAPSHOT;
    if (opens)
        add_step(&line, is_snapshot ? TD_PG_BEGIN_SNAPSHOT : TD_PG_BEGIN_CHANGE, NULL);
    if (opens && self->is_pooled) { /* the first is too quick to be timed out */
        add_step(&line, TD_PG_NO_TIMEOUT, NULL);
        add_step(&line, TD_PG_CONFIGURE, NULL);
    }
    if (opens || (!self->in_transaction && td_sql_writes(statement->sql)))
        add_step(&line, TD_PG_CHECK, NULL);
    if (opens && is_snapshot)
        add_step(&line, TD_PG_WAIT_LONG, NULL);

    add_step(&line, (int)statement->sql, statement);
    for (td_statement *each = statement->then; each; each = each->then)
        add_step(&line, (int)each->sql, each);
    if (statement->sql == TD_SQL_LOCK_HEAD)
        add_step(&line, TD_PG_WAIT_LONG, NULL);
    if (opens && !self->in_transaction)
        add_step(&line, TD_PG_COMMIT, NULL);
    return line;
}

static bool send_step(const td_pg_connection *self, const struct step *step)
{
    int count = step->statement ? td_sql_param_count(step->statement->sql) : 0;
    uint64_t numbers[TD_MAX_FIELDS];
    const char *values[TD_MAX_FIELDS];
    int lengths[TD_MAX_FIELDS];
    int formats[TD_MAX_FIELDS];
    Oid types[TD_MAX_FIELDS];
    for (int i = 0; i < count; i++) {
        const td_field *param = &step->statement->params[i];
        numbers[i] = htobe64((uint64_t)param->number);
        values[i] = param->data ? param->data : (const void *)&numbers[i];
        lengths[i] = (int)(param->data ? param->size : sizeof *numbers);
        formats[i] = BINARY;
        types[i] = param->data ? BYTEA_OID : BIGINT_OID;
    }

    const char *text = step->statement ? td_sql_text(step->statement->sql) : own_texts[step->sql];
    if (self->is_pooled)
        return PQsendQueryParams(self->handle, text, count, types, values, lengths, formats,
                                 BINARY);
    char name[16];
    (void)snprintf(name, sizeof name, "s%d", step->sql);
    return (!step->prepares || PQsendPrepare(self->handle, name, text, count, types)) &&
           PQsendQueryPrepared(self->handle, name, count, values, lengths, formats, BINARY);
}

static void receive_step(td_pg_connection *self, struct step *step)
{
    int timeout = step->sql == TD_SQL_DELETE_BLOB ? BULK_TIMEOUT_SECONDS : TD_PG_TIMEOUT_SECONDS;
    step->result = td_pg_result(self, timeout);
    if (!step->prepares || !step->result)
        return;

    /* That was the result of preparing the statement; the result of running it follows. */
    self->prepared[step->sql] = td_pg_succeeded(step->result);
    PGresult *executed = td_pg_result(self, timeout);
    PQclear(self->prepared[step->sql] ? step->result : executed);
    if (self->prepared[step->sql])
        step->result = executed;
}

/* An implicit transaction commits at the pipeline's sync point, which can therefore fail too. */
static PGresult *receive_end(td_pg_connection *self)
{
    PGresult *failure = NULL;
    for (int left = 3; left > 0 && td_pg_await_result(self, TD_PG_TIMEOUT_SECONDS); left--) {
        PGresult *next = PQgetResult(self->handle); /* the error, NULL, and then the end */
        bool is_end = PQresultStatus(next) == PGRES_PIPELINE_SYNC;
        if (failure || is_end)
            PQclear(next);
        else
            failure = next;
        if (is_end)
            break;
    }
    return failure;
}

/* Sends and receives a pipeline. Returns the failed step, after which none ran, or NULL. */
static const struct step *exchange(td_pg_connection *self, pipeline *line)
{
    /* An abandoned earlier pipeline's results would be mistaken for this one's. */
    bool was_sent =
        PQpipelineStatus(self->handle) == PQ_PIPELINE_OFF && PQenterPipelineMode(self->handle);
    bool is_sent[TD_PG_SQL_COUNT] = {0};
    for (struct step *step = line->steps; was_sent && step < line->steps + line->count; step++) {
        step->prepares = !self->is_pooled && !self->prepared[step->sql] && !is_sent[step->sql];
        was_sent = is_sent[step->sql] = send_step(self, step);
    }
    bool is_whole = was_sent && PQpipelineSync(self->handle);

    const struct step *failed = NULL;
    for (struct step *step = line->steps; step < line->steps + line->count; step++) {
        if (is_whole)
            receive_step(self, step);
        is_whole = is_whole && step->result;
        if (!failed && !td_pg_succeeded(step->result))
            failed = step;
    }
    PGresult *late_failure = is_whole ? receive_end(self) : NULL;
    is_whole = is_whole && PQexitPipelineMode(self->handle);
    if (!is_whole)
        self->base.broken = true;
    if (failed || (is_whole && !late_failure)) {
        PQclear(late_failure);
        return failed;
    }
    struct step *last = &line->steps[line->count - 1];
    PQclear(last->result);
    last->result = late_failure;
    return last;
}

/* Statements. */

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

/* A lone read has no TD_PG_CHECK step, but the server reports this setting whenever it changes. */
static const char *why_read_only(const td_pg_connection *self, const pipeline *line)
{
    for (int i = 0; i < line->count; i++) {
        const PGresult *result = line->steps[i].result;
        if (line->steps[i].sql == TD_PG_CHECK)
            return PQgetisnull(result, 0, 0) ? NULL : PQgetvalue(result, 0, 0);
    }
    const char *setting = PQparameterStatus(self->handle, "default_transaction_read_only");
    return !self->in_transaction && setting && strcmp(setting, "on") == 0 ? TD_PG_SET_READ_ONLY
                                                                          : NULL;
}

static void end_transaction(td_pg_connection *self)
{
    if (self->base.broken || PQtransactionStatus(self->handle) == PQTRANS_IDLE)
        return;
    PGresult *result = td_pg_query(self, "ROLLBACK", TD_PG_TIMEOUT_SECONDS);
    if (!td_pg_succeeded(result))
        self->base.broken = true;
    PQclear(result);
}

static td_status status_of(td_pg_connection *self, const pipeline *line, const struct step *failed,
                           td_error *error)
{
    if (failed)
        return td_pg_check(self, failed->result, error);
    const char *why = why_read_only(self, line);
    if (!why)
        return TD_OK;
    td_status status = td_pg_leave_read_only(self, why, error);
    td_logger_write(self->base.db->logger, TD_STORE_ERROR, "%s", error->detail);
    return status;
}

/* Through a pooler, the role's statement_timeout holds until the steps that lift it have run. */
static td_status execute(td_pg_connection *self, pipeline *line, td_error *error)
{
    const struct step *failed = exchange(self, line);
    for (int left = TD_PG_MOST_CANCELLATIONS; left > 0 && failed && !self->base.broken; left--) {
        bool is_early = self->is_pooled && !self->has_begun && !failed->statement;
        if (!is_early || !td_pg_was_cancelled(failed->result))
            break;
        end_transaction(self);
        clear_results(line);
        failed = exchange(self, line);
    }
    self->has_begun = self->in_transaction;
    td_status status = status_of(self, line, failed, error);
    if (status != TD_OK && !self->in_transaction)
        end_transaction(self);
    return status;
}

static int attempts_for(const td_pg_connection *self, td_sql sql)
{
    bool takes_a_row = sql == TD_SQL_TOUCH_SESSION || sql == TD_SQL_DELETE_IF_DEAD;
    return takes_a_row || self->in_transaction ? 1 : SHORT_WAITS_IN_A_LONG_ONE;
}

static td_status run(td_db_connection *base, td_statement *statement, td_error *error)
{
    td_pg_connection *self = (td_pg_connection *)base;
    pipeline line = build_pipeline(self, statement);
    td_status status = execute(self, &line, error);
    for (int left = attempts_for(self, statement->sql) - 1;
         left > 0 && status == TD_STORE_BUSY && !base->broken && !td_job_should_stop(base->job);
         left--) {
        clear_results(&line);
        status = execute(self, &line, error);
    }

    /* Handling a row can outlast the idle time-out, so allow keep-alives meanwhile. */
    pthread_mutex_unlock(&base->in_use);
    for (int i = 0; status == TD_OK && i < line.count; i++) {
        if (line.steps[i].statement)
            status = deliver(line.steps[i].result, line.steps[i].statement);
    }
    clear_results(&line);
    pthread_mutex_lock(&base->in_use);
    return status;
}

static td_status command(td_pg_connection *self, const char *sql, td_error *error)
{
    PGresult *result = td_pg_query(self, sql, TD_PG_TIMEOUT_SECONDS);
    td_status status = td_pg_check(self, result, error);
    PQclear(result);
    return status;
}

/* Transactions. */

static td_status begin(td_db_connection *base, td_transaction kind, td_error *error)
{
    (void)error;
    td_pg_connection *self = (td_pg_connection *)base;
    self->in_transaction = true;
    self->kind = kind;
    return TD_OK;
}

/*
 * A COMMIT of a transaction that has failed reports success, but rolls back. One whose wait for a
 * synchronous standby is cancelled reports success too, with only a warning.
 */
static td_status commit(td_db_connection *base, td_error *error)
{
    td_pg_connection *self = (td_pg_connection *)base;
    bool has_begun = self->has_begun;
    self->in_transaction = self->has_begun = self->was_warned = false;
    if (!has_begun)
        return TD_OK;
    if (PQtransactionStatus(self->handle) != PQTRANS_INTRANS)
        return td_fail(error, TD_STORE_UNAVAILABLE, "the database ended the transaction");
    td_status status = command(self, "COMMIT", error);
    if (status == TD_OK ? !self->was_warned : !base->broken)
        return status;
    return td_fail(error, TD_OUTCOME_UNKNOWN,
                   "the database did not confirm the commit, which happened wholly or not at all");
}

static void roll_back(td_db_connection *base)
{
    td_pg_connection *self = (td_pg_connection *)base;
    td_error ignored;
    self->in_transaction = self->has_begun = false;
    end_transaction(self);
    if (self->met_held_lock && !base->broken)
        (void)!command(self, end_stalled_writers, &ignored);
    self->met_held_lock = false;
}

static void keep_alive(td_db_connection *base)
{
    td_pg_connection *self = (td_pg_connection *)base;
    td_error ignored; /* the transaction's owner will see the same failure */
    if (self->has_begun && PQtransactionStatus(self->handle) == PQTRANS_INTRANS)
        (void)!command(self, "SELECT 1", &ignored);
}

/* Deleted rows keep their space, and their bytes, until their table is vacuumed. */
static td_status shrink(td_db_connection *base, bool erases, td_error *error)
{
    if (!erases)
        return TD_OK;
    td_pg_connection *self = (td_pg_connection *)base;
    PGresult *result =
        td_pg_query(self, "VACUUM (SKIP_LOCKED) tensord_chunks, tensord_descriptors, tensord_parts",
                    BULK_TIMEOUT_SECONDS);
    td_status status = td_pg_check(self, result, error);
    PQclear(result);
    return status;
}

/* Starting. */

static td_status read_number(td_pg_connection *self, const char *sql, int64_t *number,
                             td_error *error)
{
    PGresult *result = td_pg_query(self, sql, BULK_TIMEOUT_SECONDS);
    td_status status = td_pg_check(self, result, error);
    *number = PQntuples(result) > 0 ? strtoll(PQgetvalue(result, 0, 0), NULL, 10) : 0;
    PQclear(result);
    return status;
}

static td_status create_schema(td_pg_connection *self, td_error *error)
{
    TD_TRY(command(self, "CREATE TABLE tensord_format AS SELECT 0::bigint AS version", error));
    TD_TRY(command(self, td_sql_schema, error));
    return command(self,
                   "CREATE TABLE tensord_chunks ("
                   "  blob BIGINT NOT NULL REFERENCES tensord_blobs ON DELETE CASCADE,"
                   "  number BIGINT NOT NULL, data BYTEA NOT NULL, PRIMARY KEY (blob, number));"
                   "ALTER TABLE tensord_chunks ALTER data SET STORAGE EXTERNAL;"
                   "CREATE FUNCTION tensord_now() RETURNS bigint LANGUAGE sql STABLE AS"
                   "  'SELECT (extract(epoch FROM statement_timestamp()) * 1000000)::bigint'",
                   error);
}

/* Older replicas may still be running. They take their locks in this order, so none deadlocks. */
static td_status upgrade_schema(td_pg_connection *self, td_error *error)
{
    int64_t ignored = 0;
    TD_TRY(read_number(self,
                       "LOCK TABLE tensord_sessions, tensord_batches, tensord_tensors,"
                       " tensord_blobs, tensord_replicas",
                       &ignored, error));
    return read_number(self, td_sql_schema_from_v1, &ignored, error);
}

/* Elements rarely compress, and trying takes longer than writing them. */
static td_status finish_schema(td_pg_connection *self, td_error *error)
{
    char sql[512];
    (void)snprintf(sql, sizeof sql,
                   "ALTER TABLE tensord_descriptors ALTER elements SET STORAGE EXTERNAL,"
                   " ADD FOREIGN KEY (session) REFERENCES tensord_sessions ON DELETE CASCADE;"
                   "ALTER TABLE tensord_parts ALTER body SET STORAGE EXTERNAL;"
                   "UPDATE tensord_format SET version = %d",
                   TD_STORE_FORMAT);
    self->base.db->format = TD_STORE_FORMAT;
    return command(self, sql, error);
}

/* Replicas may all start at once, so they take turns under a lock whose number spells "tensord". */
static td_status prepare(td_db_connection *base, td_error *error)
{
    td_pg_connection *self = (td_pg_connection *)base;
    int64_t found = 0;
    TD_TRY(read_number(
        self,
        "BEGIN isolation level read committed; SET LOCAL statement_timeout = 0;"
        "SELECT" TD_PG_SETTINGS("true") "," SYNCHRONOUS_COMMIT ";"
                                        "SET LOCAL lock_timeout = '60s';"
                                        "SELECT pg_advisory_xact_lock(x'74656e736f7264'::bigint);"
                                        "SELECT count(to_regclass('tensord_format'))",
        &found, error));
    td_db *db = base->db;
    if (!found && db->only_reads)
        return td_fail(error, TD_STORE_UNAVAILABLE, "the database holds no store");
    if (found) {
        TD_TRY(read_number(self, "SELECT version FROM tensord_format", &db->format, error));
        TD_TRY(td_check_format(db->format, error));
    }
    if (db->format < TD_STORE_FORMAT && !db->only_reads) {
        TD_TRY(found ? upgrade_schema(self, error) : create_schema(self, error));
        TD_TRY(finish_schema(self, error));
    }
    return command(self, "COMMIT", error);
}

static void close_db(td_db *db)
{
    td_pg_db *self = (td_pg_db *)db;
    free(self->url);
    free(self);
}

static const td_driver driver = {.connect = td_pg_connect,
                                 .disconnect = td_pg_disconnect,
                                 .prepare = prepare,
                                 .is_alive = td_pg_is_alive,
                                 .keep_alive = keep_alive,
                                 .run = run,
                                 .begin = begin,
                                 .commit = commit,
                                 .roll_back = roll_back,
                                 .shrink = shrink,
                                 .close = close_db};

td_status td_open_postgresql(const char *url, td_logger *logger, td_db **db, td_error *error)
{
    TD_TRY(td_pg_check_url(url, error));
    td_pg_db *self = malloc(sizeof *self);
    char *copy = self ? strdup(url) : NULL;
    if (!copy) {
        free(self);
        return td_fail(error, TD_OUT_OF_MEMORY, "there is no memory for the store");
    }
    *self = (td_pg_db){
        {&driver, "postgresql", .is_shared = true, .logger = logger,
         .pool.most =
             {[TD_TO_READ] = TD_MOST_READERS, [TD_TO_WRITE] = TD_MOST_WRITERS, [TD_FOR_LEASE] = 1}},
        copy};
    *db = &self->db;
    return TD_OK;
}
