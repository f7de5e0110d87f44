/*
 * A folder that one process owns:
 *
 *   format      the format's version, as text; the owner holds a lock on it
 *   store.db    SQLite, in WAL mode, syncing every commit
 *   blobs/<id>  one file for each blob
 *   spare       room that is set aside for when the disk is full
 *
 * With no folder, the database lives in memory and has no blobs.
 */
#include "core/store/db/driver.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { SPARE_BYTES = 4 << 20 };

typedef struct sqlite_db {
    td_db db;
    char *path; /* of the database */
    int format_file;
    int spare_file;
    int blob_folder;
} sqlite_db;

typedef struct sqlite_connection {
    td_db_connection base;
    const sqlite_db *folder;
    sqlite3 *handle;
    sqlite3_stmt *prepared[TD_SQL_COUNT];
} sqlite_connection;

/*
 * The spare file. Even a deletion needs room for its commit, so without it a store that had filled
 * its disk could never be emptied. It is truncated when the disk is full, and must be allocated
 * again before the store may grow.
 */

static bool lacks_spare(const sqlite_db *self)
{
    return self->spare_file >= 0 && lseek(self->spare_file, 0, SEEK_END) < SPARE_BYTES;
}

static void release_spare(const sqlite_db *self)
{
    if (self->spare_file >= 0)
        (void)!ftruncate(self->spare_file, 0);
}

/* Returns an error number, or 0. */
static int reserve_spare(const sqlite_db *self)
{
    int number = lacks_spare(self) ? posix_fallocate(self->spare_file, 0, SPARE_BYTES) : 0;
    if (number != 0)
        release_spare(self);
    return number;
}

static bool grows_the_store(td_sql sql)
{
    return sql == TD_SQL_ADD_SESSION || sql == TD_SQL_ADD_BATCH || sql == TD_SQL_ADD_BLOB;
}

/* Errors. */

static bool means_full(int number)
{
    return number == ENOSPC || number == EDQUOT || number == EFBIG;
}

static td_status system_failure(const char *action, td_error *error)
{
    return td_fail(error, means_full(errno) ? TD_DISK_FULL : TD_STORE_UNAVAILABLE,
                   "the store cannot %s: %m", action);
}

static td_status logged(const td_db *db, td_status status, const td_error *error)
{
    td_logger_write(db->logger, TD_STORE_ERROR, "%s", error->detail);
    return status;
}

static td_status no_space(const sqlite_connection *self, const char *why, td_error *error)
{
    release_spare(self->folder);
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
        (is_io && !syncing && (means_full(errno) || means_full(sqlite3_system_errno(handle))));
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

static td_status begin(td_db_connection *base, td_transaction kind, td_error *error)
{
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
    if (grows_the_store(statement->sql) && means_full(reserve_spare(self->folder)))
        return logged(base->db, no_space(self, "the disk has no room for the spare", error), error);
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
 */
static td_status shrink(td_db_connection *base, td_error *error)
{
    enum { MOST_ROUNDS = 32, FREE_PAGES_KEPT = 256 };
    const sqlite_connection *self = (sqlite_connection *)base;
    bool is_full = lacks_spare(self->folder);
    for (int round = 0; round < MOST_ROUNDS; round++) {
        long free_pages = 0;
        TD_TRY(command(base, is_full ? "PRAGMA wal_checkpoint(TRUNCATE)" : "PRAGMA wal_checkpoint",
                       error));
        sqlite3_exec(self->handle, "PRAGMA freelist_count", take_number, &free_pages, NULL);
        if (free_pages <= (is_full ? 0 : FREE_PAGES_KEPT))
            break;
        TD_TRY(command(base, "PRAGMA incremental_vacuum(256)", error));
    }
    return TD_OK;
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

static td_status create_schema(sqlite_connection *self, td_error *error)
{
    if (sqlite3_table_column_metadata(self->handle, NULL, "tensord_sessions", NULL, NULL, NULL,
                                      NULL, NULL, NULL) == SQLITE_OK)
        return TD_OK;
    TD_TRY(command(&self->base,
                   "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; BEGIN", error));
    TD_TRY(command(&self->base, td_sql_schema, error));
    return command(&self->base, "COMMIT", error);
}

static td_status set_up(sqlite_connection *self, const char *path, td_error *error)
{
    enum { BUSY_MS = 10000 };
    if (sqlite3_open_v2(path ? path : ":memory:", &self->handle,
                        SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK ||
        sqlite3_create_function(self->handle, "tensord_now", 0, SQLITE_UTF8 | SQLITE_DETERMINISTIC,
                                NULL, now_in_microseconds, NULL, NULL) != SQLITE_OK)
        return failure(self, false, error);
    sqlite3_busy_timeout(self->handle, BUSY_MS);
    TD_TRY(
        command(&self->base,
                "PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF;"
                "PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 8388608",
                error));
    if (!path) /* 256 MiB */
        TD_TRY(command(&self->base, "PRAGMA max_page_count = 65536", error));
    return create_schema(self, error);
}

static td_status connect_to(td_db *db, bool is_extra, td_db_connection **made, td_error *error)
{
    (void)is_extra;
    sqlite_connection *self = calloc(1, sizeof *self);
    if (!self)
        return td_fail(error, TD_OUT_OF_MEMORY, "there is no memory for a connection to the store");
    self->base.db = db;
    self->folder = (sqlite_db *)db;
    td_status status = set_up(self, self->folder->path, error);
    if (status == TD_DISK_FULL) { /* the spare has just made room */
        sqlite3_close(self->handle);
        status = set_up(self, self->folder->path, error);
    }
    if (status == TD_OK)
        *made = &self->base;
    else
        disconnect(&self->base);
    return status;
}

/* Blobs. */

typedef struct blob_name {
    char text[17];
} blob_name;

static blob_name name_of(int64_t blob)
{
    blob_name name;
    (void)snprintf(name.text, sizeof name.text, "%016" PRIx64, (uint64_t)blob);
    return name;
}

/*
 * Starts each chunk's write-back at once, and waits for the previous chunk's. So few pages are ever
 * dirty, and a small commit's sync is not stuck behind a whole blob.
 */
static bool write_and_sync(const sqlite_db *self, int file, const td_chunk *chunk)
{
    off_t start = chunk->number * TD_CHUNK_BYTES;
    for (size_t done = 0; done < chunk->size;) {
        ssize_t written =
            pwrite(file, (char *)chunk->data + done, chunk->size - done, start + (off_t)done);
        if (written < 0)
            return false;
        done += (size_t)written;
    }
    if (chunk->is_last)
        return fdatasync(file) == 0 && fsync(self->blob_folder) == 0;
    return (sync_file_range(file, start, TD_CHUNK_BYTES, SYNC_FILE_RANGE_WRITE) == 0 &&
            (start == 0 || sync_file_range(file, start - TD_CHUNK_BYTES, TD_CHUNK_BYTES,
                                           SYNC_FILE_RANGE_WAIT_BEFORE) == 0)) ||
           errno == ENOSYS;
}

static void drop_chunks(td_db *db, int64_t blob)
{
    if (unlinkat(((sqlite_db *)db)->blob_folder, name_of(blob).text, 0) != 0 && errno != ENOENT)
        td_logger_write(db->logger, TD_STORE_ERROR, "the store cannot delete a blob: %m");
}

static td_status write_chunk(td_db_handle *handle, const td_chunk *chunk)
{
    const sqlite_db *self = (sqlite_db *)handle->db;
    int file = openat(self->blob_folder, name_of(chunk->blob).text,
                      O_WRONLY | O_CLOEXEC | (chunk->number == 0 ? O_CREAT | O_EXCL : 0), 0600);
    td_status status = file >= 0 && write_and_sync(self, file, chunk)
                           ? TD_OK
                           : system_failure("write a blob", &handle->job->error);
    if (file >= 0)
        close(file);
    if (status == TD_OK)
        return TD_OK;

    /* Delete it now, since on a full disk nothing else can be done until it is gone. */
    drop_chunks(handle->db, chunk->blob);
    return logged(handle->db, status, &handle->job->error);
}

static td_status read_chunk(td_db_handle *handle, const td_chunk *chunk)
{
    blob_name name = name_of(chunk->blob);
    int file = openat(((sqlite_db *)handle->db)->blob_folder, name.text, O_RDONLY | O_CLOEXEC);
    td_error *error = &handle->job->error;
    ssize_t got =
        file < 0 ? -1 : pread(file, chunk->data, chunk->size, chunk->number * TD_CHUNK_BYTES);
    td_status status = TD_OK;
    if (got < 0 && errno != ENOENT) /* other errors do not prove that the blob is lost */
        status = system_failure("read a blob", error);
    else if (got != (ssize_t)chunk->size)
        status = td_fail(error, TD_SESSION_DAMAGED, "blob %s is %s", name.text,
                         file < 0 ? "missing" : "cut short");
    if (file >= 0)
        close(file);
    return status == TD_STORE_UNAVAILABLE ? logged(handle->db, status, error) : status;
}

/* The folder. */

static td_status claim_format(sqlite_db *self, int folder, const char *path, td_error *error)
{
    self->format_file = openat(folder, "format", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (self->format_file < 0)
        return system_failure("open its format file", error);
    if (flock(self->format_file, LOCK_EX | LOCK_NB) != 0)
        return td_fail(error, TD_STORE_UNAVAILABLE,
                       "another tensord is using %s; stop it, or give this one its own --store. "
                       "Replicas share a postgresql:// store, never a folder",
                       path);

    char text[32] = "";
    ssize_t length = read(self->format_file, text, sizeof text - 1);
    if (length > 0)
        return td_check_format(strtoll(text, NULL, 10), error);
    if (length < 0 || dprintf(self->format_file, "%d\n", TD_STORE_FORMAT) < 0 ||
        fsync(self->format_file) != 0)
        return system_failure("write its format file", error);
    return TD_OK;
}

/* SQLite would make its file readable by all, and gives its other files the same mode. */
static td_status fill_folder(sqlite_db *self, int folder, const char *path, td_error *error)
{
    TD_TRY(claim_format(self, folder, path, error));
    int database = openat(folder, "store.db", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (database < 0 || close(database) != 0 ||
        (mkdirat(folder, "blobs", 0700) != 0 && errno != EEXIST))
        return system_failure("create its files", error);
    self->blob_folder = openat(folder, "blobs", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    self->spare_file = openat(folder, "spare", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (self->blob_folder < 0 || self->spare_file < 0 || fsync(folder) != 0 ||
        asprintf(&self->path, "%s/store.db", path) < 0)
        return system_failure("open its files", error);
    reserve_spare(self); /* may fail: a full disk can still be read */
    return TD_OK;
}

static td_status open_folder(sqlite_db *self, const char *path, td_error *error)
{
    bool created = mkdir(path, 0700) == 0;
    int folder = created || errno == EEXIST ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (folder < 0)
        return td_fail(error, TD_STORE_UNAVAILABLE, "cannot use the folder %s: %m", path);

    td_status status = fill_folder(self, folder, path, error);
    int parent = status == TD_OK && created ? openat(folder, "..", O_RDONLY | O_CLOEXEC) : -1;
    if (parent >= 0 && (fsync(parent) | close(parent)) != 0)
        status = system_failure("sync its folder", error);
    close(folder);
    return status;
}

static void close_db(td_db *db)
{
    sqlite_db *self = (sqlite_db *)db;
    if (self->blob_folder >= 0)
        close(self->blob_folder);
    if (self->spare_file >= 0)
        close(self->spare_file);
    if (self->format_file >= 0)
        close(self->format_file);
    free(self->path);
    free(self);
}

static const td_driver driver = {.connect = connect_to,
                                 .disconnect = disconnect,
                                 .run = run,
                                 .begin = begin,
                                 .commit = commit,
                                 .roll_back = roll_back,
                                 .write_chunk = write_chunk,
                                 .read_chunk = read_chunk,
                                 .drop_chunks = drop_chunks,
                                 .shrink = shrink,
                                 .close = close_db};

td_status td_open_sqlite(const char *folder, td_logger *logger, td_db **db, td_error *error)
{
    sqlite_db *self = calloc(1, sizeof *self);
    if (!self)
        return td_fail(error, TD_OUT_OF_MEMORY, "there is no memory for the store");
    self->db.driver = &driver;
    self->db.kind = folder ? "sqlite" : "memory";
    self->db.logger = logger;
    self->db.pool.most[TD_TO_WRITE] = 1;
    self->db.pool.most[TD_TO_READ] = folder ? TD_MOST_READERS : 0;
    self->format_file = self->spare_file = self->blob_folder = -1;

    td_status status = folder ? open_folder(self, folder, error) : TD_OK;
    if (status == TD_OK)
        *db = &self->db;
    else
        close_db(&self->db);
    return status;
}
