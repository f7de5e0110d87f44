/* What db.c needs of each database. */
#pragma once

#include "core/store/db/db.h"

#include <pthread.h>
#include <stdatomic.h>

enum { TD_MOST_CONNECTIONS = 16 }; /* in one set */

/* The first member of a driver's own connection. */
struct td_connection {
    pthread_mutex_t in_use; /* recursive; keeps td_db_keep_alive out of a statement */
    struct td_connections *set;
    td_connection *next;
    const td_job *job; /* whose statement is running, or NULL */
    bool taken;
    bool in_transaction;
    atomic_bool broken; /* a driver sets this, and the connection is closed when it is given back */
};

/* Some connections, opened on demand. */
typedef struct td_connections {
    td_connection *all;
    int count;
    int limit;
    pthread_cond_t freed;
} td_connections;

typedef struct td_driver {
    td_status (*connect)(td_db *db, td_connection **connection, td_error *error);
    void (*disconnect)(td_connection *connection);

    /* Whether an idle connection is still good; NULL if it always is. */
    bool (*is_alive)(td_connection *connection);

    /* For statements with no parameters. A failed COMMIT must say if its outcome is unknown. */
    td_status (*command)(td_connection *connection, const char *sql, td_error *error);
    td_status (*run)(td_connection *connection, td_statement *statement, td_error *error);
    const char *begin[2]; /* by td_transaction */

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

    pthread_mutex_t lock;   /* guards the two sets */
    td_connections writers; /* these serve reads too if `readers` has a limit of 0 */
    td_connections readers;
    _Atomic int64_t calls_to_fault;
};

/* Each makes a td_db with its driver, kind and limits set. They check or create the schema. */
TD_MUST_CHECK td_status td_open_sqlite(const char *folder, td_db **db, td_error *error);
TD_MUST_CHECK td_status td_open_postgresql(const char *url, td_db **db, td_error *error);

/* Hands a row to its statement. */
TD_MUST_CHECK td_status td_deliver_row(td_statement *statement, const td_field *row);

TD_MUST_CHECK td_status td_check_format(int64_t found, td_error *error);
