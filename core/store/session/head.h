/* A session's row in the database. */
#pragma once

#include "core/base/name.h"
#include "core/store/db/db.h"

/* A session's key is its tenant, a separator that no name holds, and its name. */
enum { TD_KEY_SEPARATOR = '\n', TD_KEY_SIZE = 2 * TD_MAX_NAME_BYTES + 2 };

enum { TD_RECENT_BYTES = 384 };

typedef struct td_head {
    char key[TD_KEY_SIZE];
    int64_t id; /* random; 0 for no row */
    bool durable;
    char device[16];
    int64_t ttl_us;  /* 0 for never */
    int64_t left_us; /* until it expires, as of when the row was read */
    int64_t owner;   /* the replica in whose memory it lives, or 0 if it is logged */

    /* The rest is for logged sessions. */
    int64_t commits; /* so far; or −1, until its tensors have been migrated from format 1 */
    int64_t stamp;   /* names the last commit, and differs between two histories of one length */
    int64_t tensors;
    int64_t bytes;

    /* For the latest commits, newest first: the stamp before each, and the names that it changed.
     */
    uint8_t recent[TD_RECENT_BYTES];
    size_t recent_size;
} td_head;

void td_head_from_row(td_head *head, const td_field *row);

/* Runs a statement that gives at most one head. With none, the id is 0. */
TD_MUST_CHECK td_status td_fetch_head(td_db_handle *handle, td_statement statement, td_head *head);

/*
 * Visits the names that have changed since the commit with this stamp. Returns false, having
 * visited some, if that commit is not among the recent ones.
 */
bool td_visit_changes_since(const td_head *head, int64_t stamp,
                            void (*visit)(const char *name, void *context), void *context);

/* These make the `recent` of the next head: begin, add each name that changes, and end. */
void td_begin_recent(td_head *next, const td_head *head);
void td_add_recent(td_head *next, const char *name);
void td_end_recent(td_head *next, const td_head *head);

const char *td_name_in_key(const char *key);

TD_MUST_CHECK td_status td_no_such_session(const char *key, td_error *error);

/* Makes a random positive id. */
TD_MUST_CHECK td_status td_random_id(int64_t *id, td_error *error);
