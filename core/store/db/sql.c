#include "core/store/db/sql.h"

#include <stdlib.h>
#include <string.h>

/* clang-format off */
#define TABLES_SINCE_V2 \
    "CREATE TABLE tensord_store (sole BIGINT PRIMARY KEY," \
    "  id BIGINT NOT NULL, home BIGINT NOT NULL, bucket BYTEA NOT NULL, bucket_tag BIGINT NOT NULL);" \
    "CREATE TABLE tensord_descriptors (session BIGINT NOT NULL, name BYTEA NOT NULL," \
    "  body BYTEA NOT NULL, elements BYTEA NOT NULL, PRIMARY KEY (session, name));" \
    "CREATE TABLE tensord_parts (" \
    "  map BIGINT NOT NULL, number BIGINT NOT NULL, body BYTEA NOT NULL, PRIMARY KEY (map, number));" \
    "CREATE TABLE tensord_leases (" \
    "  id BIGINT PRIMARY KEY, alive_until BIGINT NOT NULL, pins BYTEA NOT NULL);"

const char td_sql_schema[] =
    "CREATE TABLE tensord_sessions ("
    "  id BIGINT PRIMARY KEY, name BYTEA NOT NULL UNIQUE, durable BIGINT NOT NULL,"
    "  device BYTEA NOT NULL, ttl BIGINT NOT NULL, expires_at BIGINT NOT NULL, owner BIGINT NOT NULL,"
    "  commits BIGINT NOT NULL DEFAULT 0, tensors BIGINT NOT NULL DEFAULT 0,"
    "  bytes BIGINT NOT NULL DEFAULT 0, stamp BIGINT NOT NULL DEFAULT 0, recent BYTEA);"
    "CREATE INDEX tensord_mortal_sessions ON tensord_sessions (id) WHERE ttl > 0 OR owner > 0;"
    "CREATE TABLE tensord_blobs ("
    "  id BIGINT PRIMARY KEY, session BIGINT REFERENCES tensord_sessions ON DELETE SET NULL,"
    "  uses BIGINT NOT NULL DEFAULT 0, writer BIGINT NOT NULL, since BIGINT NOT NULL);"
    "CREATE INDEX tensord_blobs_by_session ON tensord_blobs (session);"
    "CREATE TABLE tensord_replies ("
    "  name BYTEA PRIMARY KEY, fingerprint BYTEA NOT NULL, reply BYTEA NOT NULL,"
    "  expires_at BIGINT NOT NULL);"
    "CREATE INDEX tensord_replies_by_age ON tensord_replies (expires_at);"
    TABLES_SINCE_V2;

/* Every statement of format 1 that reads or writes tensors, blobs or leases fails after this. */
const char td_sql_schema_from_v1[] =
    "DROP TABLE tensord_replicas;"
    "DELETE FROM tensord_sessions WHERE owner > 0;"
    "ALTER TABLE tensord_tensors RENAME TO tensord_v1_tensors;"
    "ALTER TABLE tensord_batches RENAME TO tensord_v1_batches;"
    "ALTER TABLE tensord_sessions RENAME COLUMN head TO commits;"
    "CREATE TABLE tensord_v1_sessions ("
    "  session BIGINT PRIMARY KEY REFERENCES tensord_sessions ON DELETE CASCADE, head BIGINT, writes BIGINT,"
    "  checkpoint BIGINT, checkpoint_writes BIGINT, digest BIGINT);"
    "INSERT INTO tensord_v1_sessions SELECT id, commits, writes, checkpoint, checkpoint_writes,"
    "  digest FROM tensord_sessions WHERE commits > 0;"
    "UPDATE tensord_sessions SET commits = -1, chain = 0 WHERE commits > 0;"
    "ALTER TABLE tensord_sessions RENAME COLUMN chain TO stamp;"
    "ALTER TABLE tensord_sessions DROP COLUMN writes;"
    "ALTER TABLE tensord_sessions DROP COLUMN checkpoint;"
    "ALTER TABLE tensord_sessions DROP COLUMN checkpoint_writes;"
    "ALTER TABLE tensord_sessions DROP COLUMN digest;"
    "ALTER TABLE tensord_sessions DROP COLUMN stored_bytes;"
    "ALTER TABLE tensord_sessions DROP COLUMN replay_ns;"
    "ALTER TABLE tensord_sessions ADD COLUMN recent BYTEA;"
    "ALTER TABLE tensord_blobs RENAME COLUMN batch TO uses;"
    "ALTER TABLE tensord_blobs RENAME COLUMN owner TO writer;"
    "ALTER TABLE tensord_blobs RENAME COLUMN created_at TO since;"
    "UPDATE tensord_blobs SET uses = 0;"
    TABLES_SINCE_V2;

#define NOW "tensord_now()"

/* In the order that head.c reads them. */
#define HEAD " name, id, durable, device, ttl, expires_at - " NOW ", owner, commits, stamp," \
             " tensors, bytes, recent "

/* The slack, an eighth of the TTL but at most a minute, saves most reads from updating the row. */
#define EXPIRY(ttl) NOW " + " ttl " + CASE WHEN " ttl " > 480000000 THEN 60000000 ELSE " ttl " / 8 END"

/* $1 is this replica. */
#define LIVES(replica) "(" replica " = $1 OR " replica " IN (SELECT id FROM tensord_leases))"
#define HAS_HOME "(owner = 0 OR " LIVES("owner") ")"
#define ALIVE "((ttl = 0 OR expires_at > " NOW ") AND " HAS_HOME ")"

static const char *const texts[TD_SQL_COUNT] = {
    [TD_SQL_READ_STORE] = "SELECT id, home, bucket, bucket_tag FROM tensord_store",
    [TD_SQL_ADD_STORE] = "INSERT INTO tensord_store VALUES (1, $1, $2, $3, 0) ON CONFLICT DO NOTHING",
    [TD_SQL_SET_BUCKET] = "UPDATE tensord_store SET bucket = $1, bucket_tag = $2",
    [TD_SQL_SET_HOME] = "UPDATE tensord_store SET home = $1",
    [TD_SQL_READ_POSTGRESQL_HOME] = 
        "SELECT hashtextextended(current_database(), 'tensord_sessions'::regclass::oid::bigint)",
    [TD_SQL_MAY_READ_CLUSTER_ID] = "SELECT 1 WHERE has_function_privilege('pg_control_system()', 'execute')",
    [TD_SQL_READ_CLUSTER_ID] = "SELECT system_identifier FROM pg_control_system()",
    [TD_SQL_CHECK_SQLITE] = "SELECT 1 FROM pragma_integrity_check WHERE integrity_check = 'ok'",

    [TD_SQL_FIND_SESSION] = "SELECT" HEAD "FROM tensord_sessions WHERE name = $2 AND " HAS_HOME,
    [TD_SQL_LIST_SESSIONS] = "SELECT" HEAD "FROM tensord_sessions"
        " WHERE name > $2 AND name < $3 AND " ALIVE " ORDER BY name LIMIT $4",
    [TD_SQL_LIST_DURABLE_SESSIONS] = "SELECT" HEAD "FROM tensord_sessions"
        " WHERE name > $1 AND owner = 0 ORDER BY name LIMIT 1",
    [TD_SQL_MEASURE_SESSIONS] = "SELECT CAST(sum(bytes + tensors * $3) AS BIGINT)"
        " FROM tensord_sessions WHERE name > $1 AND name < $2",
    [TD_SQL_COUNT_SESSIONS] = "SELECT count(*) FROM tensord_sessions WHERE name > $1 AND name < $2",
    [TD_SQL_COUNT_DURABLE_SESSIONS] = "SELECT count(*) FROM tensord_sessions WHERE owner = 0",
    [TD_SQL_READ_HEAD] = "SELECT" HEAD "FROM tensord_sessions WHERE id = $1",
    [TD_SQL_LOCK_HEAD] = "SELECT" HEAD "FROM tensord_sessions WHERE id = $1 FOR NO KEY UPDATE",
    [TD_SQL_ADVANCE_HEAD] =
        "UPDATE tensord_sessions SET commits = $3, stamp = $4, tensors = $5, bytes = $6, recent = $7,"
        " expires_at = " EXPIRY("ttl") " WHERE id = $1 AND stamp = $2 RETURNING id",
    [TD_SQL_ADD_SESSION] =
        "INSERT INTO tensord_sessions (id, name, durable, device, ttl, owner, expires_at)"
        " VALUES ($1, $2, $3, $4, $5, $6, " EXPIRY("$5") ") ON CONFLICT DO NOTHING RETURNING" HEAD,
    [TD_SQL_SET_TTL] = "UPDATE tensord_sessions SET ttl = $2, expires_at = " EXPIRY("$2")
        " WHERE id = $1 RETURNING" HEAD,
    [TD_SQL_TOUCH_SESSION] = "UPDATE tensord_sessions SET expires_at = " EXPIRY("ttl")
        " WHERE id = $1 RETURNING" HEAD,
    [TD_SQL_TOUCH_ALL_SESSIONS] = "UPDATE tensord_sessions SET expires_at = " EXPIRY("ttl")
        " WHERE ttl > 0",
    [TD_SQL_DELETE_SESSION] = "DELETE FROM tensord_sessions WHERE id = $1 RETURNING id",
    [TD_SQL_LIST_DEAD_SESSIONS] = "SELECT name FROM tensord_sessions"
        " WHERE (ttl > 0 OR owner > 0) AND NOT " ALIVE " LIMIT $2",
    [TD_SQL_DELETE_IF_DEAD] = "DELETE FROM tensord_sessions WHERE name = $2 AND NOT " ALIVE
        " RETURNING id",

    [TD_SQL_DESCRIBE_TENSOR] = "SELECT body FROM tensord_descriptors WHERE session = $1 AND name = $2",
    [TD_SQL_READ_TENSOR] =
        "SELECT body, elements FROM tensord_descriptors WHERE session = $1 AND name = $2",
    [TD_SQL_LIST_TENSORS] = "SELECT body, name FROM tensord_descriptors"
        " WHERE session = $1 AND name > $2 ORDER BY name LIMIT $3",
    [TD_SQL_PUT_TENSOR] = "INSERT INTO tensord_descriptors VALUES ($1, $2, $3, $4)"
        " ON CONFLICT (session, name) DO UPDATE SET body = excluded.body, elements = excluded.elements",
    [TD_SQL_DELETE_TENSOR] = "DELETE FROM tensord_descriptors WHERE session = $1 AND name = $2",
    [TD_SQL_NEXT_GRAVE] = "SELECT session FROM tensord_graves LIMIT 1",
    [TD_SQL_DELETE_SOME_TENSORS] = "DELETE FROM tensord_descriptors WHERE session = $1"
        " AND name IN (SELECT name FROM tensord_descriptors WHERE session = $1 LIMIT $2) RETURNING session",
    [TD_SQL_DELETE_GRAVE] = "DELETE FROM tensord_graves WHERE session = $1",
    [TD_SQL_ADD_MAP] = "INSERT INTO tensord_blobs VALUES ($1, $2, 1, 0, " NOW ")",
    [TD_SQL_ADD_PART] = "INSERT INTO tensord_parts VALUES ($1, $2, $3)",
    [TD_SQL_READ_PARTS] = "SELECT body FROM tensord_parts"
        " WHERE map = $1 AND number >= $2 AND number < $3 ORDER BY number",
    [TD_SQL_DELETE_SOME_PARTS] = "DELETE FROM tensord_parts WHERE map = $1"
        " AND number IN (SELECT number FROM tensord_parts WHERE map = $1 LIMIT $2) RETURNING map",

    [TD_SQL_ADD_BLOB] = "INSERT INTO tensord_blobs (id, writer, since) VALUES ($2, $1, " NOW ")",
    [TD_SQL_FIND_BLOB] = "SELECT id FROM tensord_blobs WHERE id = $1",
    [TD_SQL_LIST_BLOBS_IN_USE] = "SELECT id FROM tensord_blobs"
        " WHERE id > $1 AND session IS NOT NULL ORDER BY id LIMIT $2",
    [TD_SQL_CLAIM_BLOB] = "UPDATE tensord_blobs SET session = $3, uses = uses + 1, writer = 0"
        " WHERE id = $2 AND (writer = $1 OR session = $3) RETURNING id",
    [TD_SQL_RELEASE_BLOB] = "UPDATE tensord_blobs SET uses = uses - 1,"
        " session = CASE WHEN uses > 1 THEN session END WHERE id = $1 AND session = $2",
    [TD_SQL_ABANDON_BLOBS] =
        "UPDATE tensord_blobs SET writer = 0 WHERE id >= $2 AND id <= $3 AND writer = $1",
    [TD_SQL_CONDEMN_BLOBS] = "UPDATE tensord_blobs SET uses = -1, writer = 0, since = " NOW
        " WHERE session IS NULL AND uses >= 0"
        " AND (NOT " LIVES("writer") " OR since < " NOW " - 604800000000)",
    [TD_SQL_LIST_CONDEMNED_BLOBS] = "SELECT id FROM tensord_blobs WHERE session IS NULL AND uses < 0"
        " AND since NOT BETWEEN " NOW " - $3 AND " NOW " + $3 AND id > $1 ORDER BY id LIMIT $2",
    [TD_SQL_DELETE_BLOB] = "DELETE FROM tensord_blobs WHERE id = $1",
    [TD_SQL_ADD_CHUNK] = "INSERT INTO tensord_chunks VALUES ($1, $2, $3)",
    [TD_SQL_READ_CHUNK] = "SELECT data FROM tensord_chunks WHERE blob = $1 AND number = $2",

    [TD_SQL_LOCK_KEY] = "SELECT 1 WHERE pg_try_advisory_xact_lock($1)",
    [TD_SQL_FIND_REPLY] = "SELECT fingerprint, reply FROM tensord_replies WHERE name = $1",
    [TD_SQL_LIST_REPLIES] = "SELECT name, reply FROM tensord_replies WHERE name > $1 ORDER BY name LIMIT 256",
    [TD_SQL_ADD_REPLY] = "INSERT INTO tensord_replies VALUES ($1, $2, $3, " NOW " + $4)",
    [TD_SQL_SET_REPLY] = "UPDATE tensord_replies SET reply = $2 WHERE name = $1",
    [TD_SQL_DELETE_REPLY] = "DELETE FROM tensord_replies WHERE name = $1",
    [TD_SQL_DELETE_OLD_REPLIES] = "DELETE FROM tensord_replies WHERE name IN"
        " (SELECT name FROM tensord_replies WHERE expires_at < " NOW " LIMIT $1) RETURNING expires_at",

    [TD_SQL_ADD_LEASE] = "INSERT INTO tensord_leases VALUES ($1, " NOW " + $2, $3)",
    [TD_SQL_RENEW_LEASE] =
        "UPDATE tensord_leases SET alive_until = " NOW " + $2, pins = $3 WHERE id = $1 RETURNING id",
    [TD_SQL_DELETE_LEASE] = "DELETE FROM tensord_leases WHERE id = $1",
    [TD_SQL_LIST_LEASES] = "SELECT id, alive_until FROM tensord_leases ORDER BY id LIMIT $1",
    [TD_SQL_LIST_PINS] = "SELECT pins FROM tensord_leases WHERE id <> $1",
    [TD_SQL_DELETE_SILENT_LEASE] = "DELETE FROM tensord_leases WHERE id = $1 AND alive_until = $2",
    [TD_SQL_MAY_READ_CONNECTION_LIMIT] = "SELECT 1"
        " WHERE has_table_privilege('pg_roles', 'select') AND has_table_privilege('pg_database', 'select')",
    [TD_SQL_READ_CONNECTION_LIMIT] = "SELECT least(current_setting('max_connections')::bigint"
        " - current_setting('superuser_reserved_connections')::bigint,"
        " CASE WHEN NOT rolsuper THEN least(nullif(rolconnlimit, -1), nullif(datconnlimit, -1)) END)"
        " FROM pg_roles, pg_database WHERE rolname = session_user AND datname = current_database()",

    [TD_SQL_V1_NEXT_SESSION] = "SELECT" HEAD "FROM tensord_sessions"
        " WHERE name > $1 AND commits < 0 ORDER BY name LIMIT 1",
    [TD_SQL_V1_READ_HEAD] = "SELECT head, writes, checkpoint, checkpoint_writes, digest"
        " FROM tensord_v1_sessions WHERE session = $1",
    [TD_SQL_V1_READ_TENSORS] = "SELECT number, body FROM tensord_v1_tensors"
        " WHERE session = $1 AND number > $2 ORDER BY number LIMIT 256",
    [TD_SQL_V1_READ_BATCHES] = "SELECT number, body FROM tensord_v1_batches"
        " WHERE session = $1 AND number > $2 ORDER BY number LIMIT 64",
    [TD_SQL_V1_DELETE_SESSION] = "DELETE FROM tensord_v1_sessions WHERE session = $1",
    [TD_SQL_V1_DELETE_TENSORS] = "DELETE FROM tensord_v1_tensors WHERE session = $1",
    [TD_SQL_V1_DELETE_BATCHES] = "DELETE FROM tensord_v1_batches WHERE session = $1",
    [TD_SQL_V1_RELEASE_BLOBS] =
        "UPDATE tensord_blobs SET session = NULL WHERE session = $1 AND uses = 0",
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
