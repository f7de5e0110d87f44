/* One session: its tensors, and the lock that makes requests on it linearizable. */
#pragma once

#include "core/exec/execution.h"
#include "core/store/store.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct td_session {
    const char *key; /* the tenant, a control character that no name holds, then the name */
    const char *name;
    td_device *device;
    bool durable;
    char id[17]; /* random, so that a session made again never repeats a version */

    atomic_int references;
    _Atomic int64_t ttl_ns; /* 0 for never */
    _Atomic int64_t last_used_ns;
    _Atomic int64_t tensor_count;
    _Atomic int64_t bytes;
    td_block memory; /* holds this struct and its key */

    pthread_rwlock_t lock; /* guards the rest */
    td_table tensors;      /* of td_entry */
    uint64_t writes;
} td_session;

/* Sixteen random hexadecimal digits and a NUL. */
TD_MUST_CHECK td_status td_random_id(char id[17], td_error *error);

/* With one reference. `name_offset` says where the name starts in `key`. */
TD_MUST_CHECK td_status td_session_new(td_job *job, const char *key, size_t name_offset,
                                       td_session **session);
td_session *td_session_retain(td_session *session);
void td_session_release(td_session *session);

TD_MUST_CHECK td_status td_session_run(td_session *session, td_job *job, const td_program *program,
                                       td_outcome *outcome);
TD_MUST_CHECK td_status td_session_list(td_session *session, td_job *job, td_page *page,
                                        td_descriptor **tensors);

/* For listings: counts `name` into the page, and says whether it belongs there. */
bool td_page_admits(td_page *page, const char *name);
