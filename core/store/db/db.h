/*
 * The database under the store: SQLite or PostgreSQL, behind one set of statements. It does the
 * transactions, the locking and the recovery; tensord has no log file or consensus of its own.
 */
#pragma once

#include "core/base/job.h"
#include "core/store/db/sql.h"
#include "core/store/diagnostics.h"

#include <string.h>

enum { TD_MAX_FIELDS = 12, TD_MOST_CHAINED = 32 };

typedef struct td_db td_db;
typedef struct td_db_connection td_db_connection;

/* An integer, or bytes if `data` is set. A NULL reads as 0. */
typedef struct td_field {
    int64_t number;
    const void *data;
    size_t size;
} td_field;

static inline td_field td_bytes_field(const void *data, size_t size)
{
    return (td_field){.data = size > 0 ? data : "", .size = size};
}

static inline td_field td_text_field(const char *text)
{
    return td_bytes_field(text, strlen(text));
}

/* Copies a field as a string, truncated to fit `size` bytes with its NUL. */
static inline void td_copy_field(char *text, size_t size, const td_field *field)
{
    size_t length = field->size < size ? field->size : size - 1;
    if (length > 0)
        memcpy(text, field->data, length);
    text[length] = '\0';
}

typedef struct td_statement {
    td_sql sql;
    td_field params[TD_MAX_FIELDS];

    /* May run other statements on the handle if that is in a transaction. The row is borrowed. */
    td_status (*on_row)(void *context, const td_field *row);
    void *context;

    /*
     * Or NULL. A chain of up to TD_MOST_CHAINED takes one round trip, and stops at a failure.
     * Outside a transaction, all but the first must be reads.
     */
    struct td_statement *then;

    const char *if_no_rows; /* if set, giving no row is TD_STORE_UNAVAILABLE, with this message */

    int64_t rows;  /* out: how many rows came back */
    int64_t first; /* out: the first field of the last row */
} td_statement;

/* One job's handle on the database. Outside a transaction, each statement commits by itself. */
typedef struct td_db_handle {
    td_db *db;
    td_job *job; /* receives the errors, and its deadline bounds the waits */
    td_db_connection *held;
    bool is_for_lease; /* so it never queues behind other jobs */
} td_db_handle;

/*
 * `place` is a folder, a postgresql:// URL, or NULL for an in-memory database. Every later failure
 * of the database is logged, with its reason. Close `db` even if this fails.
 *
 * It creates the tables, or upgrades those of an older format, unless it `only_reads`. Then the
 * store must exist, and may be in use by a server.
 */
TD_MUST_CHECK td_status td_db_open(const char *place, bool only_reads, td_logger *logger,
                                   td_db **db, td_error *error);
void td_db_close(td_db *db);

/* "sqlite", "postgresql" or "memory". */
const char *td_db_kind(const td_db *db);

/* Whether other processes may be writing to it. */
bool td_db_is_shared(const td_db *db);

TD_MUST_CHECK td_status td_check_format(int64_t found, td_error *error);
int64_t td_db_format(const td_db *db);

/* Where blobs are files: a descriptor of their folder, which the database owns. Otherwise −1. */
int td_db_blob_folder(const td_db *db);

/* A number that changes when the store is copied, or restored from a dump. */
TD_MUST_CHECK td_status td_db_home(td_db_handle *handle, int64_t *home);

/* Copies a folder's database, as of one moment, into a new folder that has no blobs yet. */
TD_MUST_CHECK td_status td_db_copy(td_db_handle *handle, const char *folder);

TD_MUST_CHECK td_status td_db_run(td_db_handle *handle, td_statement *statement);

typedef enum td_transaction { TD_SNAPSHOT, TD_CHANGE } td_transaction;

TD_MUST_CHECK td_status td_db_begin(td_db_handle *handle, td_transaction kind);

/*
 * Commits if `status` is TD_OK, and otherwise rolls back and returns it. Success means synced. Of
 * the failures, only TD_OUTCOME_UNKNOWN may have committed. With no transaction, returns `status`.
 */
TD_MUST_CHECK td_status td_db_end(td_db_handle *handle, td_status status);

/*
 * Runs `body` as one transaction, retrying while it returns TD_STORE_BUSY and the job has time. A
 * full disk gets one retry.
 */
TD_MUST_CHECK td_status td_db_change(td_db_handle *handle,
                                     td_status (*body)(td_db_handle *, void *), void *context);

/* Collects statements of a transaction, and runs them in chains. Set the first two fields. */
typedef struct td_db_queue {
    td_db_handle *handle;
    int count;
    td_statement statements[TD_MOST_CHAINED];
} td_db_queue;

/* The statement's parameters must last until the next flush. */
TD_MUST_CHECK td_status td_db_enqueue(td_db_queue *queue, const td_statement *statement);
TD_MUST_CHECK td_status td_db_flush(td_db_queue *queue);

/*
 * Pool upkeep for a shared database: limits this replica to `share` connections, and closes idle or
 * surplus ones. Fails if it cannot have one open for requests as well as the lease's.
 */
TD_MUST_CHECK td_status td_db_maintain(td_db *db, int64_t share, td_error *error);

/* Pings a shared database only, in each open transaction, so that none times out as idle. */
void td_db_keep_alive(td_db *db);

/* Returns free pages to the file system. With `erases`, it also removes copies of deleted rows. */
TD_MUST_CHECK td_status td_db_shrink(td_db_handle *handle, bool erases);

/* For blob/, whose calls count as the database's in td_db_fail_after. */
TD_MUST_CHECK td_status td_db_injected_fault(td_db_handle *handle);

/* For tests: fails the call after `count` more, once. False if the last fault was still armed. */
bool td_db_fail_after(td_db *db, int64_t count);
