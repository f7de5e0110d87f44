#include "core/store/db/sql.h"

#include <stdlib.h>
#include <string.h>

/* clang-format off */
const char td_sql_schema[] =
    "CREATE TABLE tensord_sessions ("
    "  id BIGINT PRIMARY KEY, name BYTEA NOT NULL UNIQUE, durable BIGINT NOT NULL,"
    "  device BYTEA NOT NULL, ttl BIGINT NOT NULL, expires_at BIGINT NOT NULL, owner BIGINT NOT NULL,"
    "  head BIGINT NOT NULL DEFAULT 0, writes BIGINT NOT NULL DEFAULT 0,"
    "  checkpoint BIGINT NOT NULL DEFAULT 0, checkpoint_writes BIGINT NOT NULL DEFAULT 0,"
    "  tensors BIGINT NOT NULL DEFAULT 0, bytes BIGINT NOT NULL DEFAULT 0,"
    "  digest BIGINT NOT NULL DEFAULT 0, stored_bytes BIGINT NOT NULL DEFAULT 0,"
    "  replay_ns BIGINT NOT NULL DEFAULT 0, chain BIGINT NOT NULL DEFAULT 0);"
    "CREATE INDEX tensord_mortal_sessions ON tensord_sessions (id) WHERE ttl > 0 OR owner > 0;"
    "CREATE TABLE tensord_batches ("
    "  session BIGINT NOT NULL REFERENCES tensord_sessions ON DELETE CASCADE,"
    "  number BIGINT NOT NULL, body BYTEA NOT NULL, PRIMARY KEY (session, number));"
    "CREATE TABLE tensord_tensors ("
    "  session BIGINT NOT NULL REFERENCES tensord_sessions ON DELETE CASCADE,"
    "  number BIGINT NOT NULL, blob BIGINT NOT NULL, body BYTEA NOT NULL,"
    "  PRIMARY KEY (session, number));"
    "CREATE TABLE tensord_blobs ("
    "  id BIGINT PRIMARY KEY, session BIGINT REFERENCES tensord_sessions ON DELETE SET NULL,"
    "  batch BIGINT NOT NULL DEFAULT 0, owner BIGINT NOT NULL, created_at BIGINT NOT NULL);"
    "CREATE INDEX tensord_blobs_by_session ON tensord_blobs (session);"
    "CREATE TABLE tensord_replies ("
    "  name BYTEA PRIMARY KEY, fingerprint BYTEA NOT NULL, reply BYTEA NOT NULL,"
    "  expires_at BIGINT NOT NULL);"
    "CREATE INDEX tensord_replies_by_age ON tensord_replies (expires_at);"
    "CREATE TABLE tensord_replicas (id BIGINT PRIMARY KEY, alive_until BIGINT NOT NULL);";

#define NOW "tensord_now()"

/* In the order that head.c reads them. */
#define HEAD " name, id, durable, device, ttl, expires_at - " NOW ", owner, head, writes," \
             " checkpoint, checkpoint_writes, tensors, bytes, digest, stored_bytes, replay_ns, chain "

/* The slack, an eighth of the TTL but at most a minute, saves most reads from updating the row. */
#define EXPIRY(ttl) NOW " + " ttl " + CASE WHEN " ttl " > 480000000 THEN 60000000 ELSE " ttl " / 8 END"

/* $1 is this replica. */
#define OWNER_LIVES "(owner = $1 OR owner IN (SELECT id FROM tensord_replicas))"
#define HAS_HOME "(owner = 0 OR " OWNER_LIVES ")"
#define ALIVE "((ttl = 0 OR expires_at > " NOW ") AND " HAS_HOME ")"

static const char *const texts[TD_SQL_COUNT] = {
    [TD_SQL_FIND_SESSION] = "SELECT" HEAD "FROM tensord_sessions WHERE name = $2 AND " HAS_HOME,
    [TD_SQL_LIST_SESSIONS] = "SELECT" HEAD "FROM tensord_sessions"
        " WHERE name > $2 AND name < $3 AND " ALIVE " ORDER BY name LIMIT $4",
    [TD_SQL_COUNT_SESSIONS] = "SELECT count(*) FROM tensord_sessions WHERE name > $1 AND name < $2",
    [TD_SQL_READ_HEAD] = "SELECT" HEAD "FROM tensord_sessions WHERE id = $1",
    [TD_SQL_LOCK_HEAD] = "SELECT" HEAD "FROM tensord_sessions WHERE id = $1 FOR NO KEY UPDATE",
    [TD_SQL_ADD_SESSION] =
        "INSERT INTO tensord_sessions (id, name, durable, device, ttl, owner, expires_at)"
        " VALUES ($1, $2, $3, $4, $5, $6, " EXPIRY("$5") ") ON CONFLICT DO NOTHING RETURNING" HEAD,
    [TD_SQL_SET_TTL] = "UPDATE tensord_sessions SET ttl = $2, expires_at = " EXPIRY("$2")
        " WHERE id = $1 RETURNING" HEAD,
    [TD_SQL_TOUCH_SESSION] = "UPDATE tensord_sessions SET expires_at = " EXPIRY("ttl")
        " WHERE id = $1 RETURNING" HEAD,
    [TD_SQL_DELETE_SESSION] = "DELETE FROM tensord_sessions WHERE id = $1 RETURNING id",
    [TD_SQL_LIST_DEAD_SESSIONS] = "SELECT name FROM tensord_sessions"
        " WHERE (ttl > 0 OR owner > 0) AND NOT " ALIVE " LIMIT $2",
    [TD_SQL_DELETE_IF_DEAD] = "DELETE FROM tensord_sessions WHERE name = $2 AND NOT " ALIVE
        " RETURNING id",

    [TD_SQL_ADVANCE_HEAD] =
        "UPDATE tensord_sessions SET head = head + 1, writes = $3, tensors = $4, bytes = $5,"
        " digest = $6, stored_bytes = stored_bytes + $7, replay_ns = replay_ns + $8, chain = $9,"
        " expires_at = " EXPIRY("ttl") " WHERE id = $1 AND head = $2 RETURNING" HEAD,
    [TD_SQL_ADD_BATCH] = "INSERT INTO tensord_batches VALUES ($1, $2, $3)",
    [TD_SQL_READ_BATCHES] = "SELECT number, body FROM tensord_batches"
        " WHERE session = $1 AND number > $2 ORDER BY number LIMIT 64",
    [TD_SQL_ADVANCE_CHECKPOINT] =
        "UPDATE tensord_sessions SET checkpoint = $3, checkpoint_writes = $4,"
        " stored_bytes = stored_bytes - $5, replay_ns = replay_ns - $6"
        " WHERE id = $1 AND checkpoint = $2 RETURNING id",
    [TD_SQL_ADD_TENSOR] = "INSERT INTO tensord_tensors VALUES ($1, $2, $3, $4)"
        " ON CONFLICT (session, number) DO UPDATE SET blob = excluded.blob, body = excluded.body",
    [TD_SQL_READ_TENSORS] = "SELECT number, body FROM tensord_tensors"
        " WHERE session = $1 AND number > $2 ORDER BY number LIMIT 256",
    [TD_SQL_LIST_VERSIONS] = "SELECT number FROM tensord_tensors WHERE session = $1",
    [TD_SQL_DELETE_TENSOR] = "DELETE FROM tensord_tensors WHERE session = $1 AND number = $2",
    [TD_SQL_DELETE_BATCHES] = "DELETE FROM tensord_batches WHERE session = $1 AND number <= $2",

    [TD_SQL_ADD_BLOB] = "INSERT INTO tensord_blobs (id, owner, created_at) VALUES ($2, $1, " NOW ")",
    [TD_SQL_CLAIM_BLOB] = "UPDATE tensord_blobs SET session = $3, batch = $4, owner = 0"
        " WHERE id = $2 AND (owner = $1 OR session = $3) RETURNING id",
    [TD_SQL_ABANDON_BLOB] = "UPDATE tensord_blobs SET owner = 0 WHERE id = $1",
    [TD_SQL_RELEASE_BLOBS] = "UPDATE tensord_blobs SET session = NULL WHERE session = $1"
        " AND batch <= $2 AND id NOT IN (SELECT blob FROM tensord_tensors WHERE session = $1)",
    [TD_SQL_CONDEMN_BLOBS] = "UPDATE tensord_blobs SET owner = 0 WHERE session IS NULL"
        " AND owner > 0 AND (NOT " OWNER_LIVES " OR created_at < " NOW " - 86400000000)",
    [TD_SQL_LIST_CONDEMNED_BLOBS] =
        "SELECT id FROM tensord_blobs WHERE session IS NULL AND owner = 0 LIMIT $1",
    [TD_SQL_DELETE_BLOB] = "DELETE FROM tensord_blobs WHERE id = $1",
    [TD_SQL_ADD_CHUNK] = "INSERT INTO tensord_chunks VALUES ($1, $2, $3)",
    [TD_SQL_READ_CHUNK] = "SELECT data FROM tensord_chunks WHERE blob = $1 AND number = $2",

    [TD_SQL_LOCK_KEY] = "SELECT 1 WHERE pg_try_advisory_xact_lock($1)",
    [TD_SQL_FIND_REPLY] = "SELECT fingerprint, reply FROM tensord_replies WHERE name = $1",
    [TD_SQL_ADD_REPLY] = "INSERT INTO tensord_replies VALUES ($1, $2, $3, " NOW " + $4)"
        " ON CONFLICT DO NOTHING RETURNING expires_at",
    [TD_SQL_SET_REPLY] = "UPDATE tensord_replies SET reply = $2 WHERE name = $1",
    [TD_SQL_DELETE_REPLY] = "DELETE FROM tensord_replies WHERE name = $1",
    [TD_SQL_DELETE_OLD_REPLIES] = "DELETE FROM tensord_replies WHERE name IN"
        " (SELECT name FROM tensord_replies WHERE expires_at < " NOW " LIMIT $1) RETURNING expires_at",

    [TD_SQL_ADD_REPLICA] = "INSERT INTO tensord_replicas VALUES ($1, " NOW " + $2)",
    [TD_SQL_RENEW_REPLICA] =
        "UPDATE tensord_replicas SET alive_until = " NOW " + $2 WHERE id = $1 RETURNING id",
    [TD_SQL_DELETE_REPLICA] = "DELETE FROM tensord_replicas WHERE id = $1",
    [TD_SQL_LIST_REPLICAS] = "SELECT id, alive_until FROM tensord_replicas ORDER BY id LIMIT $1",
    [TD_SQL_DELETE_SILENT_REPLICA] =
        "DELETE FROM tensord_replicas WHERE id = $1 AND alive_until = $2",
    [TD_SQL_MAY_READ_CONNECTION_LIMIT] = "SELECT 1"
        " WHERE has_table_privilege('pg_roles', 'select') AND has_table_privilege('pg_database', 'select')",
    [TD_SQL_READ_CONNECTION_LIMIT] = "SELECT least(current_setting('max_connections')::bigint"
        " - current_setting('superuser_reserved_connections')::bigint,"
        " CASE WHEN NOT rolsuper THEN least(nullif(rolconnlimit, -1), nullif(datconnlimit, -1)) END)"
        " FROM pg_roles, pg_database WHERE rolname = session_user AND datname = current_database()",
};
/* clang-format on */

const char *td_sql_text(td_sql sql)
{
    return texts[sql];
}

int td_sql_param_count(td_sql sql)
{
    long count = 0;
    for (const char *at = strchr(texts[sql], '$'); at; at = strchr(at + 1, '$')) {
        long number = strtol(at + 1, NULL, 10);
        count = number > count ? number : count;
    }
    return (int)count;
}

bool td_sql_writes(td_sql sql)
{
    return strncmp(texts[sql], "SELECT", strlen("SELECT")) != 0;
}
