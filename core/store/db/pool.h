/*
 * A database's connections, which are opened on demand, one at a time. Jobs queue for them.
 *
 * For a shared database the pool keeps at least two: one is always reserved for the lease, so that
 * requests cannot starve it. If the server refuses a further connection, jobs make do with those
 * that are open, and some of those are closed to leave room for other replicas.
 */
#pragma once

#include "core/store/db/db.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

enum {
    TD_MOST_WRITERS = 16,
    TD_MOST_READERS = 8,
    TD_MOST_CONNECTIONS = TD_MOST_WRITERS + TD_MOST_READERS + 1,
    TD_FEWEST_CONNECTIONS = 2,
};

typedef enum td_purpose { TD_TO_READ, TD_TO_WRITE, TD_FOR_LEASE, TD_PURPOSES } td_purpose;

/* The first member of each driver's connection struct. */
struct td_db_connection {
    td_db *db;
    pthread_mutex_t in_use; /* recursive; keeps td_db_keep_alive out of a statement */
    const td_job *job;      /* whose statement is running, or NULL */

    /*
     * The driver sets these, and the pool acts when the connection is returned: `broken` closes it,
     * and `found_read_only` marks all the others as broken too, even those running a statement.
     */
    atomic_bool broken;
    atomic_bool found_read_only;

    /* Guarded by the pool's lock. */
    LIST_ENTRY(td_db_connection) link;
    td_purpose purpose; /* for which it was last taken */
    bool taken;
    int64_t idle_since_ns;
};

typedef struct td_db_pool {
    int most[TD_PURPOSES]; /* the driver's limits; with no readers, writers serve reads too */

    int reported_share; /* the last `share` logged; only td_db_maintain uses it */

    pthread_mutex_t lock;                                   /* guards the rest */
    LIST_HEAD(td_db_connection_list, td_db_connection) all; /* most recently returned first */
    TAILQ_HEAD(, td_waiter) waiters;
    int open;
    int taken[TD_PURPOSES];
    bool is_opening;
    int64_t may_open_at_ns; /* after a refusal */

    int share;   /* this replica's part of the server's connection limit */
    int ceiling; /* a lower, temporary limit, set by a refusal */
    int64_t ceiling_ends_ns;

    /* The last failure to open one of the TD_FEWEST_CONNECTIONS. */
    td_error failure;
    int64_t failure_began_ns; /* 0 after a success */
} td_db_pool;

/* Call once the driver has set `most`. */
void td_db_pool_init(td_db *db);
void td_db_pool_close(td_db *db);

TD_MUST_CHECK td_status td_db_pool_take(td_db *db, td_job *job, td_purpose purpose,
                                        td_db_connection **connection);
void td_db_pool_return(td_db_connection *connection);
