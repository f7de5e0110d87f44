/* SQLite, in a folder that one process owns. With no folder, the database lives in memory. */
#include "core/store/db/driver.h"

#include <errno.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { BUSY_MS = 10000 };

typedef struct sqlite_db {
    td_db db;
    td_folder folder;
} sqlite_db;

typedef struct sqlite_connection {
    td_db_connection base;
    const td_folder *folder; /* or NULL */
    sqlite3 *handle;
    sqlite3_stmt *prepared[TD_SQL_COUNT];
    bool has_spare; /* as checked in this transaction */
} sqlite_connection;

static bool grows_the_store(td_sql sql)
{
    return sql == TD_SQL_ADD_SESSION || sql == TD_SQL_PUT_TENSOR || sql == TD_SQL_ADD_BLOB;
}

/* Errors. */

static td_status logged(const td_db *db, td_status status, const td_error *error)
{
    td_logger_write(db->logger, TD_STORE_ERROR, "%s", error->detail);
    return status;
}

static td_status no_space(const sqlite_connection *self, const char *why, td_error *error)
{
    td_release_spare(self->folder);
    return td_fail(error, TD_DISK_FULL, "the store has no space left, so nothing was changed: %s",
                   why);
}

static td_status classify(const sqlite_connection *self, bool committing, td_error *error)
{
    sqlite3 *handle = self->handle;
    int code = sqlite3_extended_errcode(handle);
    bool is_io = (code & 0xFF) == SQLITE_IOERR;
    bool syncing = code == SQLITE_IOERR_FSYNC || code == SQLITE_IOERR_DIR_FSYNC;
    bool is_full =
        code == SQLITE_FULL ||
        (is_io && !syncing &&
         (td_means_disk_full(errno) || td_means_disk_full(sqlite3_system_errno(handle))));
    char why[512];
    errno = sqlite3_system_errno(handle) ? sqlite3_system_errno(handle) : errno;
    (void)snprintf(why, sizeof why,
                   errno && (is_io || (code & 0xFF) == SQLITE_CANTOPEN) ? "%s (code %d, %m)"
                                                                        : "%s (code %d)",
                   sqlite3_errmsg(handle), code);
    if (is_full)
        return no_space(self, why, error);
    if (code == SQLITE_NOMEM)
        return td_fail(error, TD_OUT_OF_MEMORY, "the store ran out of memory");
    if (committing && is_io)
        return td_fail(error, TD_OUTCOME_UNKNOWN,
                       "the disk failed during the commit, which happened wholly or not at all: %s",
                       why);
    return td_fail(error,
                   (code & 0xFF) == SQLITE_CORRUPT ? TD_SESSION_DAMAGED : TD_STORE_UNAVAILABLE,
                   "the store failed: %s", why);
}

static td_status failure(const sqlite_connection *self, bool committing, td_error *error)
{
    return logged(self->base.db, classify(self, committing, error), error);
}

/* Statements. */

static td_status command(td_db_connection *base, const char *sql, td_error *error)
{
    const sqlite_connection *self = (sqlite_connection *)base;
    errno = 0;
    if (sqlite3_exec(self->handle, sql, NULL, NULL, NULL) == SQLITE_OK)
        return TD_OK;
    return failure(self, strcmp(sql, "COMMIT") == 0, error);
}

/* Deleted rows are zeroed in their pages, but the WAL has older copies of those. */
static td_status empty_wal(const sqlite_connection *self, td_error *error)
{
    enum { LONGEST_WAIT_MS = 20 }; /* writers wait meanwhile */
    sqlite3_busy_timeout(self->handle, LONGEST_WAIT_MS);
    int result =
        sqlite3_wal_checkpoint_v2(self->handle, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    sqlite3_busy_timeout(self->handle, BUSY_MS);
    if (result == SQLITE_BUSY)
        return td_fail(error, TD_STORE_BUSY, "a reader is using the WAL");
    return result == SQLITE_OK ? TD_OK : failure(self, false, error);
}

/* On a full disk, a deletion commits in the spare's room. Once that is used, the WAL has it. */
static td_status begin(td_db_connection *base, td_transaction kind, td_error *error)
{
    sqlite_connection *self = (sqlite_connection *)base;
    self->has_spare = false;
    if (kind == TD_CHANGE && td_is_nearly_full(self->folder)) {
        td_error ignored;
        if (td_lacks_spare(self->folder))
            (void)!empty_wal(self, &ignored);
        td_release_spare(self->folder);
    }
    return command(base, kind == TD_CHANGE ? "BEGIN IMMEDIATE" : "BEGIN", error);
}

static td_status commit(td_db_connection *base, td_error *error)
{
    return command(base, "COMMIT", error);
}

static void roll_back(td_db_connection *base)
{
    td_error ignored;
    if (!sqlite3_get_autocommit(((sqlite_connection *)base)->handle))
        (void)!command(base, "ROLLBACK", &ignored);
}

/* SQLite numbers `$n` by where it first appears, so each is bound by its name. */
static void bind(sqlite3_stmt *prepared, const td_field *params)
{
    for (int at = 1; at <= sqlite3_bind_parameter_count(prepared); at++) {
        const td_field *param =
            &params[strtol(sqlite3_bind_parameter_name(prepared, at) + 1, NULL, 10) - 1];
        if (param->data)
            sqlite3_bind_blob64(prepared, at, param->data, param->size, SQLITE_STATIC);
        else
            sqlite3_bind_int64(prepared, at, param->number);
    }
}

static td_status deliver(sqlite3_stmt *prepared, td_statement *statement)
{
    td_field row[TD_MAX_FIELDS] = {0};
    for (int at = 0; at < sqlite3_column_count(prepared); at++) {
        if (sqlite3_column_type(prepared, at) != SQLITE_BLOB) {
            row[at].number = sqlite3_column_int64(prepared, at);
            continue;
        }
        const void *data = sqlite3_column_blob(prepared, at);
        row[at] = td_bytes_field(data, (size_t)sqlite3_column_bytes(prepared, at));
    }
    return td_deliver_row(statement, row);
}

static td_status run(td_db_connection *base, td_statement *statement, td_error *error)
{
    sqlite_connection *self = (sqlite_connection *)base;
    sqlite3_stmt **prepared = &self->prepared[statement->sql];
    if (grows_the_store(statement->sql) && !self->has_spare) {
        if (td_means_disk_full(td_reserve_spare(self->folder)))
            return logged(base->db, no_space(self, "the disk has no room for the spare", error),
                          error);
        self->has_spare = true;
    }
    errno = 0;
    if (!*prepared && sqlite3_prepare_v2(self->handle, td_sql_text(statement->sql), -1, prepared,
                                         NULL) != SQLITE_OK)
        return failure(self, false, error);

    bind(*prepared, statement->params);
    td_status status = TD_OK;
    int step = SQLITE_ROW;
    while (status == TD_OK && (step = sqlite3_step(*prepared)) == SQLITE_ROW)
        status = deliver(*prepared, statement);
    if (status == TD_OK && step != SQLITE_DONE)
        status = failure(self, false, error);
    sqlite3_reset(*prepared);
    return status == TD_OK && statement->then ? run(base, statement->then, error) : status;
}

static int take_number(void *number, int count, char **texts, char **names)
{
    (void)count, (void)names;
    *(long *)number = strtol(texts[0], NULL, 10);
    return 0;
}

/*
 * Freed pages leave the file only through the WAL, and then a WAL checkpoint. They go a few at a
 * time, so that the spare's room is enough on a full disk. Truncating the WAL may wait for readers.
 *
 * Zeroing a free page would need room in the WAL, so they are erased by being given back too.
 */
static td_status shrink(td_db_connection *base, bool erases, td_error *error)
{
    enum { MOST_ROUNDS = 32, FREE_PAGES_KEPT = 256 };
    const sqlite_connection *self = (sqlite_connection *)base;
    bool is_full = td_lacks_spare(self->folder);
    for (int round = 0; round < MOST_ROUNDS; round++) {
        long free_pages = 0;
        TD_TRY(is_full ? empty_wal(self, error) : command(base, "PRAGMA wal_checkpoint", error));
        sqlite3_exec(self->handle, "PRAGMA freelist_count", take_number, &free_pages, NULL);
        if (free_pages <= (is_full || erases ? 0 : FREE_PAGES_KEPT))
            return erases && self->folder ? empty_wal(self, error) : TD_OK;
        TD_TRY(command(base, "PRAGMA incremental_vacuum(256)", error));
    }
    return td_fail(error, TD_STORE_BUSY, "some free pages are left");
}

/* Connections. */

static void now_in_microseconds(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count, (void)values;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    sqlite3_result_int64(context, now.tv_sec * INT64_C(1000000) + now.tv_nsec / 1000);
}

static void disconnect(td_db_connection *base)
{
    sqlite_connection *self = (sqlite_connection *)base;
    for (int sql = 0; sql < TD_SQL_COUNT; sql++)
        sqlite3_finalize(self->prepared[sql]);
    sqlite3_close(self->handle);
    free(self);
}

/* Deleting a session's tensors in its own commit could need more room than a full disk has. */
static const char graves[] =
    "CREATE TABLE tensord_graves (session INTEGER PRIMARY KEY);"
    "CREATE TRIGGER tensord_bury AFTER DELETE ON tensord_sessions"
    " WHEN old.tensors > 0 BEGIN INSERT INTO tensord_graves VALUES (old.id); END";

static bool has_table(const sqlite_connection *self, const char *name)
{
    return sqlite3_table_column_metadata(self->handle, NULL, name, NULL, NULL, NULL, NULL, NULL,
                                         NULL) == SQLITE_OK;
}

static td_status create_schema(sqlite_connection *self, td_error *error)
{
    if (has_table(self, "tensord_store"))
        return TD_OK;
    bool is_old = has_table(self, "tensord_sessions");
    if (!is_old && self->folder && self->folder->format != 0)
        return td_fail(error, TD_STORE_UNAVAILABLE,
                       "%s has lost its tables. Restore the folder from a backup, or to start "
                       "empty, remove the folder",
                       self->folder->database);
    TD_TRY(command(&self->base,
                   is_old ? "BEGIN IMMEDIATE"
                          : "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; BEGIN",
                   error));
    TD_TRY(command(&self->base, is_old ? td_sql_schema_from_v1 : td_sql_schema, error));
    TD_TRY(command(&self->base, graves, error));
    return command(&self->base, "COMMIT", error);
}

/* Only a URI can say that a database is immutable, so its path must be escaped. */
static int open_to_read(const td_folder *folder, sqlite3 **handle)
{
    sqlite3_str *uri = sqlite3_str_new(NULL);
    sqlite3_str_appendall(uri, "file:");
    for (const char *at = folder->database; *at; at++)
        sqlite3_str_appendf(uri, "%%%02x", (unsigned char)*at);
    sqlite3_str_appendf(uri, "?immutable=%d", folder->is_idle);
    char *text = sqlite3_str_finish(uri);
    int result = text ? sqlite3_open_v2(text, handle, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, NULL)
                      : SQLITE_NOMEM;
    sqlite3_free(text);
    return result;
}

static td_status set_up(sqlite_connection *self, td_error *error)
{
    bool only_reads = self->base.db->only_reads;
    int opened =
        only_reads
            ? open_to_read(self->folder, &self->handle)
            : sqlite3_open_v2(self->folder ? self->folder->database : ":memory:", &self->handle,
                              SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
    if (opened != SQLITE_OK ||
        sqlite3_create_function(self->handle, "tensord_now", 0, SQLITE_UTF8 | SQLITE_DETERMINISTIC,
                                NULL, now_in_microseconds, NULL, NULL) != SQLITE_OK)
        return failure(self, false, error);
    sqlite3_busy_timeout(self->handle, BUSY_MS);
    TD_TRY(
        command(&self->base,
                "PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST;"
                "PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 8388608",
                error));
    if (!self->folder) /* 256 MiB */
        TD_TRY(command(&self->base, "PRAGMA max_page_count = 65536", error));
    if (only_reads)
        return TD_OK;
    TD_TRY(create_schema(self, error));
    return self->folder ? td_folder_mark_format(self->base.db->folder, error) : TD_OK;
}

static td_status connect_to(td_db *db, bool is_extra, td_db_connection **made, td_error *error)
{
    (void)is_extra;
    sqlite_connection *self = calloc(1, sizeof *self);
    if (!self)
        return td_fail(error, TD_OUT_OF_MEMORY, "there is no memory for a connection to the store");
    self->base.db = db;
    self->folder = db->folder;
    td_status status = set_up(self, error);
    if (status == TD_DISK_FULL) { /* the spare has just made room */
        sqlite3_close(self->handle);
        status = set_up(self, error);
    }
    if (status == TD_OK)
        *made = &self->base;
    else
        disconnect(&self->base);
    return status;
}

/* Whole databases. */

td_status td_copy_sqlite(td_db_connection *connection, const char *folder, td_error *error)
{
    sqlite_connection copy = {.base.db = connection->db};
    char *path = sqlite3_mprintf("%s/store.db", folder);
    bool is_open =
        path && sqlite3_open_v2(path, &copy.handle, SQLITE_OPEN_READWRITE, NULL) == SQLITE_OK;
    sqlite3 *source = ((sqlite_connection *)connection)->handle;
    sqlite3_backup *backup =
        is_open ? sqlite3_backup_init(copy.handle, "main", source, "main") : NULL;
    int copied = backup ? sqlite3_backup_step(backup, -1) : SQLITE_ERROR;
    sqlite3_backup_finish(backup);
    td_status status = TD_OK;
    if (copied != SQLITE_DONE)
        status = td_fail(error, TD_STORE_UNAVAILABLE, "cannot copy the database: %s",
                         backup ? sqlite3_errstr(copied) : sqlite3_errmsg(copy.handle));
    sqlite3_close(copy.handle);
    sqlite3_free(path);
    return status;
}

static void close_db(td_db *db)
{
    if (db->folder)
        td_folder_close(db->folder);
    free(db);
}

static const td_driver driver = {.connect = connect_to,
                                 .disconnect = disconnect,
                                 .run = run,
                                 .begin = begin,
                                 .commit = commit,
                                 .roll_back = roll_back,
                                 .shrink = shrink,
                                 .close = close_db};

td_status td_open_sqlite(const char *path, bool only_reads, td_logger *logger, td_db **db,
                         td_error *error)
{
    sqlite_db *self = malloc(sizeof *self);
    if (!self)
        return td_fail(error, TD_OUT_OF_MEMORY, "there is no memory for the store");
    self->db = (td_db){&driver, path ? "sqlite" : "memory", .folder = path ? &self->folder : NULL,
                       .logger = logger,
                       .pool.most = {[TD_TO_WRITE] = 1, [TD_TO_READ] = path ? TD_MOST_READERS : 0}};
    td_status status = path ? td_folder_open(path, only_reads, &self->folder, error) : TD_OK;
    self->db.format = path && only_reads ? self->folder.format : TD_STORE_FORMAT;
    if (status == TD_OK)
        *db = &self->db;
    else
        close_db(&self->db);
    return status;
}
