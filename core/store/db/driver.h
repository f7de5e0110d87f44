/* What db.c needs of each database. A driver logs each of its failures, with the reason. */
#pragma once

#include "core/store/db/folder.h"
#include "core/store/db/pool.h"

typedef struct td_driver {
    /* `is_extra` means that the pool can do without this connection, so it should not wait long. */
    td_status (*connect)(td_db *db, bool is_extra, td_db_connection **connection, td_error *error);
    void (*disconnect)(td_db_connection *connection);

    /* These three are for a shared database. The first checks or creates the schema. */
    td_status (*prepare)(td_db_connection *connection, td_error *error);
    bool (*is_alive)(td_db_connection *connection);   /* for an idle connection */
    void (*keep_alive)(td_db_connection *connection); /* see td_db_keep_alive */

    td_status (*run)(td_db_connection *connection, td_statement *statement, td_error *error);

    /* A failed commit must say if its outcome is unknown. `roll_back` may find no transaction. */
    td_status (*begin)(td_db_connection *connection, td_transaction kind, td_error *error);
    td_status (*commit)(td_db_connection *connection, td_error *error);
    void (*roll_back)(td_db_connection *connection);

    td_status (*shrink)(td_db_connection *connection, bool erases, td_error *error);
    void (*close)(td_db *db);
} td_driver;

/* The first member of each driver's database struct. */
struct td_db {
    const td_driver *driver;
    const char *kind;
    bool is_shared;
    bool only_reads;
    int64_t format;
    td_folder *folder;       /* or NULL */
    atomic_bool has_started; /* once td_db_maintain has succeeded */
    td_logger *logger;
    td_db_pool pool;
    _Atomic int64_t calls_to_fault;
};

/* Each makes a td_db with its driver, kind, logger and limits set. */
TD_MUST_CHECK td_status td_open_sqlite(const char *path, bool only_reads, td_logger *logger,
                                       td_db **db, td_error *error);
TD_MUST_CHECK td_status td_open_postgresql(const char *url, td_logger *logger, td_db **db,
                                           td_error *error);

TD_MUST_CHECK td_status td_copy_sqlite(td_db_connection *connection, const char *folder,
                                       td_error *error);

/* Hands a row to its statement. */
TD_MUST_CHECK td_status td_deliver_row(td_statement *statement, const td_field *row);
