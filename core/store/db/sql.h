/*
 * Every statement. Those that both databases run are in the SQL that SQLite and PostgreSQL share.
 * Names are only ever passed as parameters. docs/store-format.md describes the tables. Times are
 * microseconds on the database's clock.
 */
#pragma once

#include <stdbool.h>

enum { TD_STORE_FORMAT = 2 };

typedef enum td_sql {
    TD_SQL_READ_STORE,
    TD_SQL_ADD_STORE,
    TD_SQL_SET_BUCKET,
    TD_SQL_SET_HOME,
    TD_SQL_READ_POSTGRESQL_HOME,
    TD_SQL_MAY_READ_CLUSTER_ID,
    TD_SQL_READ_CLUSTER_ID,
    TD_SQL_CHECK_SQLITE,

    TD_SQL_FIND_SESSION,
    TD_SQL_LIST_SESSIONS,
    TD_SQL_LIST_DURABLE_SESSIONS,
    TD_SQL_COUNT_SESSIONS,
    TD_SQL_COUNT_DURABLE_SESSIONS,
    TD_SQL_MEASURE_SESSIONS,
    TD_SQL_READ_HEAD,
    TD_SQL_LOCK_HEAD,
    TD_SQL_ADVANCE_HEAD,
    TD_SQL_ADD_SESSION,
    TD_SQL_SET_TTL,
    TD_SQL_TOUCH_SESSION,
    TD_SQL_TOUCH_ALL_SESSIONS,
    TD_SQL_DELETE_SESSION,
    TD_SQL_LIST_DEAD_SESSIONS,
    TD_SQL_DELETE_IF_DEAD,

    TD_SQL_DESCRIBE_TENSOR,
    TD_SQL_READ_TENSOR,
    TD_SQL_LIST_TENSORS,
    TD_SQL_PUT_TENSOR,
    TD_SQL_DELETE_TENSOR,
    TD_SQL_NEXT_GRAVE,
    TD_SQL_DELETE_SOME_TENSORS,
    TD_SQL_DELETE_GRAVE,
    TD_SQL_ADD_MAP,
    TD_SQL_ADD_PART,
    TD_SQL_READ_PARTS,
    TD_SQL_DELETE_SOME_PARTS,

    TD_SQL_ADD_BLOB,
    TD_SQL_FIND_BLOB,
    TD_SQL_LIST_BLOBS_IN_USE,
    TD_SQL_CLAIM_BLOB,
    TD_SQL_RELEASE_BLOB,
    TD_SQL_ABANDON_BLOBS,
    TD_SQL_CONDEMN_BLOBS,
    TD_SQL_LIST_CONDEMNED_BLOBS,
    TD_SQL_DELETE_BLOB,
    TD_SQL_ADD_CHUNK,
    TD_SQL_READ_CHUNK,

    TD_SQL_LOCK_KEY,
    TD_SQL_FIND_REPLY,
    TD_SQL_LIST_REPLIES,
    TD_SQL_ADD_REPLY,
    TD_SQL_SET_REPLY,
    TD_SQL_DELETE_REPLY,
    TD_SQL_DELETE_OLD_REPLIES,

    TD_SQL_ADD_LEASE,
    TD_SQL_RENEW_LEASE,
    TD_SQL_DELETE_LEASE,
    TD_SQL_LIST_LEASES,
    TD_SQL_LIST_PINS,
    TD_SQL_DELETE_SILENT_LEASE,
    TD_SQL_MAY_READ_CONNECTION_LIMIT,
    TD_SQL_READ_CONNECTION_LIMIT,

    /* All but the first use tables that exist only in a store that had format 1. */
    TD_SQL_V1_NEXT_SESSION,
    TD_SQL_V1_READ_HEAD,
    TD_SQL_V1_READ_TENSORS,
    TD_SQL_V1_READ_BATCHES,
    TD_SQL_V1_DELETE_SESSION,
    TD_SQL_V1_DELETE_TENSORS,
    TD_SQL_V1_DELETE_BATCHES,
    TD_SQL_V1_RELEASE_BLOBS,

    TD_SQL_COUNT
} td_sql;

const char *td_sql_text(td_sql sql);
int td_sql_param_count(td_sql sql);
bool td_sql_writes(td_sql sql);

/* Creates the tables that both databases have. SQLite accepts any type name, so BYTEA too. */
extern const char td_sql_schema[];

/* Turns format 1's tables into those, and sets aside the sessions' contents for migration/. */
extern const char td_sql_schema_from_v1[];
