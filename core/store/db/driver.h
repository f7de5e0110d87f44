/* What db.c needs of each database. A driver reports each of its failures, with the reason. */
#pragma once

#include "core/store/db/pool.h"

typedef struct td_driver {
    /* One that `is_extra` can be done without, so is not worth a long wait. */
    td_status (*connect)(td_db *db, bool is_extra, td_connection **connection, td_error *error);
    void (*disconnect)(td_connection *connection);

    /* These three are for a shared database. The first checks or creates the schema. */
    td_status (*prepare)(td_connection *connection, td_error *error);
    bool (*is_alive)(td_connection *connection);   /* asked of an idle one */
    void (*keep_alive)(td_connection *connection); /* see td_db_keep_alive */

    td_status (*run)(td_connection *connection, td_statement *statement, td_error *error);

    /* A failed commit must say if its outcome is unknown. A roll-back may find no transaction. */
    td_status (*begin)(td_connection *connection, td_transaction kind, td_error *error);
    td_status (*commit)(td_connection *connection, td_error *error);
    void (*roll_back)(td_connection *connection);

    td_status (*write_chunk)(td_link *link, const td_chunk *chunk);
    td_status (*read_chunk)(td_link *link, const td_chunk *chunk);
    void (*drop_chunks)(td_db *db, int64_t blob); /* NULL if they go with the blob's row */

    td_status (*shrink)(td_connection *connection, td_error *error); /* or NULL */
    void (*close)(td_db *db);
} td_driver;

/* The first member of a driver's own database. */
struct td_db {
    const td_driver *driver;
    const char *kind;
    bool is_shared;
    atomic_bool has_started; /* once td_db_tend has succeeded */
    td_logger *logger;
    td_connection_pool pool;
    _Atomic int64_t calls_to_fault;
};

/* Each makes a td_db with its driver, kind, logger and limits set. */
TD_MUST_CHECK td_status td_open_sqlite(const char *folder, td_logger *logger, td_db **db,
                                       td_error *error);
TD_MUST_CHECK td_status td_open_postgresql(const char *url, td_logger *logger, td_db **db,
                                           td_error *error);

/* Hands a row to its statement. */
TD_MUST_CHECK td_status td_deliver_row(td_statement *statement, const td_field *row);

TD_MUST_CHECK td_status td_check_format(int64_t found, td_error *error);
