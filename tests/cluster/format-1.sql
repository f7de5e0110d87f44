-- The tables that release 0.1.0 makes in PostgreSQL.
CREATE TABLE tensord_format AS SELECT 1::bigint AS version;
CREATE TABLE tensord_sessions (
    id BIGINT PRIMARY KEY, name BYTEA NOT NULL UNIQUE, durable BIGINT NOT NULL,
    device BYTEA NOT NULL, ttl BIGINT NOT NULL, expires_at BIGINT NOT NULL, owner BIGINT NOT NULL,
    head BIGINT NOT NULL DEFAULT 0, writes BIGINT NOT NULL DEFAULT 0,
    checkpoint BIGINT NOT NULL DEFAULT 0, checkpoint_writes BIGINT NOT NULL DEFAULT 0,
    tensors BIGINT NOT NULL DEFAULT 0, bytes BIGINT NOT NULL DEFAULT 0,
    digest BIGINT NOT NULL DEFAULT 0, stored_bytes BIGINT NOT NULL DEFAULT 0,
    replay_ns BIGINT NOT NULL DEFAULT 0, chain BIGINT NOT NULL DEFAULT 0);
CREATE INDEX tensord_mortal_sessions ON tensord_sessions (id) WHERE ttl > 0 OR owner > 0;
CREATE TABLE tensord_batches (
    session BIGINT NOT NULL REFERENCES tensord_sessions ON DELETE CASCADE,
    number BIGINT NOT NULL, body BYTEA NOT NULL, PRIMARY KEY (session, number));
CREATE TABLE tensord_tensors (
    session BIGINT NOT NULL REFERENCES tensord_sessions ON DELETE CASCADE,
    number BIGINT NOT NULL, blob BIGINT NOT NULL, body BYTEA NOT NULL,
    PRIMARY KEY (session, number));
CREATE TABLE tensord_blobs (
    id BIGINT PRIMARY KEY, session BIGINT REFERENCES tensord_sessions ON DELETE SET NULL,
    batch BIGINT NOT NULL DEFAULT 0, owner BIGINT NOT NULL, created_at BIGINT NOT NULL);
CREATE INDEX tensord_blobs_by_session ON tensord_blobs (session);
CREATE TABLE tensord_replies (
    name BYTEA PRIMARY KEY, fingerprint BYTEA NOT NULL, reply BYTEA NOT NULL,
    expires_at BIGINT NOT NULL);
CREATE INDEX tensord_replies_by_age ON tensord_replies (expires_at);
CREATE TABLE tensord_replicas (id BIGINT PRIMARY KEY, alive_until BIGINT NOT NULL);
CREATE TABLE tensord_chunks (
    blob BIGINT NOT NULL REFERENCES tensord_blobs ON DELETE CASCADE,
    number BIGINT NOT NULL, data BYTEA NOT NULL, PRIMARY KEY (blob, number));
ALTER TABLE tensord_chunks ALTER data SET STORAGE EXTERNAL;
CREATE FUNCTION tensord_now() RETURNS bigint LANGUAGE sql STABLE AS
    'SELECT (extract(epoch FROM statement_timestamp()) * 1000000)::bigint';
