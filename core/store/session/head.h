/* A session's row in the database. */
#pragma once

#include "core/base/name.h"
#include "core/store/db/db.h"

/* A session's key is its tenant, a separator that no name holds, and its name. */
enum { TD_KEY_SEPARATOR = '\n', TD_KEY_SIZE = 2 * TD_MAX_NAME_BYTES + 2 };

typedef struct td_head {
    char key[TD_KEY_SIZE];
    int64_t id; /* random, so a re-created session never repeats a version; 0 for no row */
    bool durable;
    char device[16];
    int64_t ttl_us;  /* 0 for never */
    int64_t left_us; /* until it expires, as of when the row was read */
    int64_t owner;   /* the replica in whose memory it lives, or 0 if it is logged */

    /* The rest is for logged sessions. */
    int64_t batches;    /* committed so far */
    int64_t writes;     /* tensors written so far; each took the next number as its version */
    int64_t checkpoint; /* the batches that the checkpoint covers */
    int64_t checkpoint_writes; /* the writes that it covers */
    int64_t tensors;
    int64_t bytes;
    int64_t digest;       /* of every name and version, to show that a load missed nothing */
    int64_t stored_bytes; /* the size of the checkpoint and the log */
    int64_t replay_ns;    /* an estimate, for the batches after the checkpoint */
    int64_t chain;        /* a hash of every batch, which tells two histories of one length apart */
} td_head;

void td_head_from_row(td_head *head, const td_field *row);

/* Runs a statement that gives at most one head. With none, the id is 0. */
TD_MUST_CHECK td_status td_fetch_head(td_db_handle *handle, td_statement statement, td_head *head);

const char *td_name_in_key(const char *key);

TD_MUST_CHECK td_status td_no_such_session(const char *key, td_error *error);

/* Makes a random positive id. */
TD_MUST_CHECK td_status td_random_id(int64_t *id, td_error *error);
