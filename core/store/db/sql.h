/*
 * Every statement. Those that both databases run are in the SQL that SQLite and PostgreSQL share.
 * Names are only ever passed as parameters. docs/store-format.md describes the tables. Times are
 * microseconds on the database's clock.
 */
#pragma once

#include <stdbool.h>

enum { TD_STORE_FORMAT = 1 };

typedef enum td_sql {
    TD_SQL_FIND_SESSION,
    TD_SQL_LIST_SESSIONS,
    TD_SQL_COUNT_SESSIONS,
    TD_SQL_READ_HEAD,
    TD_SQL_LOCK_HEAD,
    TD_SQL_ADD_SESSION,
    TD_SQL_SET_TTL,
    TD_SQL_TOUCH_SESSION,
    TD_SQL_DELETE_SESSION,
    TD_SQL_LIST_DEAD_SESSIONS,
    TD_SQL_DELETE_IF_DEAD,

    TD_SQL_ADVANCE_HEAD,
    TD_SQL_ADD_BATCH,
    TD_SQL_READ_BATCHES,
    TD_SQL_ADVANCE_CHECKPOINT,
    TD_SQL_ADD_TENSOR,
    TD_SQL_READ_TENSORS,
    TD_SQL_LIST_VERSIONS,
    TD_SQL_DELETE_TENSOR,
    TD_SQL_DELETE_BATCHES,

    TD_SQL_ADD_BLOB,
    TD_SQL_CLAIM_BLOB,
    TD_SQL_ABANDON_BLOB,
    TD_SQL_RELEASE_BLOBS,
    TD_SQL_CONDEMN_BLOBS,
    TD_SQL_LIST_CONDEMNED_BLOBS,
    TD_SQL_DELETE_BLOB,
    TD_SQL_ADD_CHUNK,
    TD_SQL_READ_CHUNK,

    TD_SQL_LOCK_KEY,
    TD_SQL_FIND_REPLY,
    TD_SQL_ADD_REPLY,
    TD_SQL_SET_REPLY,
    TD_SQL_DELETE_REPLY,
    TD_SQL_DELETE_OLD_REPLIES,

    TD_SQL_ADD_REPLICA,
    TD_SQL_RENEW_REPLICA,
    TD_SQL_DELETE_REPLICA,
    TD_SQL_LIST_REPLICAS,
    TD_SQL_DELETE_SILENT_REPLICA,
    TD_SQL_MAY_READ_CONNECTION_LIMIT,
    TD_SQL_READ_CONNECTION_LIMIT,

    TD_SQL_COUNT
} td_sql;

const char *td_sql_text(td_sql sql);
int td_sql_param_count(td_sql sql);
bool td_sql_writes(td_sql sql);

/* Creates the tables that both databases have. SQLite accepts any type name, so BYTEA too. */
extern const char td_sql_schema[];
