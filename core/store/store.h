/*
 * Sessions and their named tensors. A session is keyed by the job's tenant and its name.
 *
 * Calls are thread-safe, and linearizable for each session. One that fails changes nothing.
 * Whatever a call hands back belongs to the job. Any call on a hurried job may give
 * TD_NEEDS_WORKER.
 */
#pragma once

#include "core/exec/devices.h"
#include "core/exec/program.h"

enum { TD_MAX_SESSIONS = 100000, TD_MAX_SESSION_TENSORS = 100000 };

typedef struct td_store td_store;

/* The settings that a request states; it leaves the rest as they are, or to their defaults. */
typedef struct td_session_request {
    bool states_durable;
    bool durable;
    bool states_ttl;
    double ttl_seconds; /* 0 for never */
    const char *device; /* or NULL */
} td_session_request;

typedef struct td_session_info {
    const char *name;
    bool durable;
    double ttl_seconds; /* 0 for never */
    const char *device;
    int64_t tensor_count;
    int64_t bytes;
} td_session_info;

/* Up to `limit` entries whose names follow `after` (NULL for the first), in byte order. */
typedef struct td_page {
    const char *after;
    size_t limit;
    size_t count; /* out */
    bool more;    /* out */
} td_page;

/* Borrows `devices`. NULL if memory runs out. */
td_store *td_store_new(const td_devices *devices);
void td_store_free(td_store *store);

/* Ends the sessions whose TTL has passed. Call it now and then; they are hidden meanwhile. */
void td_store_expire(td_store *store);

/* Creates the session or finds it. A NULL name makes a random one. */
TD_MUST_CHECK td_status td_store_put_session(td_store *store, td_job *job, const char *name,
                                             const td_session_request *request,
                                             td_session_info *info, bool *created);
TD_MUST_CHECK td_status td_store_describe_session(td_store *store, td_job *job, const char *name,
                                                  td_session_info *info);
TD_MUST_CHECK td_status td_store_delete_session(td_store *store, td_job *job, const char *name);
TD_MUST_CHECK td_status td_store_list_sessions(td_store *store, td_job *job, td_page *page,
                                               td_session_info **sessions);
TD_MUST_CHECK td_status td_store_list_tensors(td_store *store, td_job *job, const char *session,
                                              td_page *page, td_descriptor **tensors);

/* Runs a program on a session, atomically and in isolation. */
TD_MUST_CHECK td_status td_store_run(td_store *store, td_job *job, const char *session,
                                     const td_program *program, td_outcome *outcome);

/* Runs a program with no session, on the named device (NULL for the CPU). */
TD_MUST_CHECK td_status td_store_run_alone(td_store *store, td_job *job, const char *device,
                                           const td_program *program, td_outcome *outcome);
