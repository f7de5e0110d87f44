/*
 * Sessions and their named tensors. A session is keyed by the job's tenant and its name.
 *
 * Calls are thread-safe, and linearizable for each session, across every process that shares the
 * store. One that succeeds in changing a durable session has synced the change. One that fails has
 * changed nothing, unless it gives TD_OUTCOME_UNKNOWN. Whatever a call hands back belongs to the
 * job. Any call on a nonblocking job may give TD_WOULD_BLOCK.
 */
#pragma once

#include "core/backend/devices.h"
#include "core/run/program.h"
#include "core/store/activity.h"
#include "core/store/logger.h"

#include <sys/queue.h>

enum {
    TD_MAX_SESSIONS = 100000, /* for each tenant */
    TD_MAX_SESSION_TENSORS = 100000,
    TD_IDEMPOTENCY_SECONDS = 3600,
    TD_LEASE_SECONDS = 10, /* a replica that is silent this long loses its scratch sessions */
};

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

/*
 * Makes a write happen once, however often it is sent. The calls that take one also take NULL.
 * They fail only having looked the key up, and give TD_OUTCOME_UNKNOWN if they could not.
 */
typedef struct td_idempotency {
    const char *key;         /* a name; each tenant has its own */
    uint8_t fingerprint[16]; /* of the whole request */

    /*
     * Gives the reply to keep with the write, or a size of 0 if it is too large. It is called once
     * the call's results are filled in but before they commit, maybe more than once, and on any
     * thread.
     */
    void (*render)(void *context, const void **reply, size_t *size);
    void *context;

    /* Set, with TD_OK and no results, if the write had happened already. */
    const void *earlier_reply;
    size_t earlier_size;

    /* Private; zero at first. */
    bool is_unused;         /* as seen while it was held, in both databases */
    bool is_held_elsewhere; /* by another replica, at the last look */
    uint64_t hash;
    LIST_ENTRY(td_idempotency) place;
} td_idempotency;

/* All borrowed for the store's life, but for `place`. */
typedef struct td_store_options {
    const char *place; /* a folder, a postgresql:// URL, or "memory" */
    const td_devices *devices;
    td_heap *heap;        /* under pressure, it has the store drop idle durable sessions */
    td_budget *budget;    /* for the store's own work */
    td_log_function *log; /* may be NULL */
} td_store_options;

/* Call before the heap is in use on other threads. */
TD_MUST_CHECK td_status td_store_open(const td_store_options *options, td_store **store,
                                      td_error *error);
void td_store_close(td_store *store);

/* "sqlite", "postgresql" or "memory". */
const char *td_store_kind(const td_store *store);

const td_activity *td_store_activity(const td_store *store);

/* Fails while the database is out of reach, or takes no writes. It never waits. */
TD_MUST_CHECK td_status td_store_check(const td_store *store, td_error *error);

/* Creates the session or finds it. A NULL name makes a random one. */
TD_MUST_CHECK td_status td_store_put_session(td_store *store, td_job *job, const char *name,
                                             const td_session_request *request,
                                             td_idempotency *once, td_session_info *info,
                                             bool *created);
TD_MUST_CHECK td_status td_store_describe_session(td_store *store, td_job *job, const char *name,
                                                  td_session_info *info);
TD_MUST_CHECK td_status td_store_delete_session(td_store *store, td_job *job, const char *name,
                                                td_idempotency *once);
TD_MUST_CHECK td_status td_store_list_sessions(td_store *store, td_job *job, td_page *page,
                                               td_session_info **sessions);
TD_MUST_CHECK td_status td_store_list_tensors(td_store *store, td_job *job, const char *session,
                                              td_page *page, td_descriptor **tensors);

/* A program on its way to a session. */
typedef struct td_run {
    td_job *job;
    const td_program *program;
    td_idempotency *once;
    td_outcome *outcome;

    /*
     * May be NULL. Gives a follower, or NULL: another request's write to the same session, which is
     * then run on this thread, and shares this one's commit. Its `status` is set before this one's
     * call returns. TD_WOULD_BLOCK there means that it changed nothing, and must run by itself.
     */
    struct td_run *(*next_follower)(struct td_run *leader);
    td_status status;
} td_run;

/* Atomically, and in isolation. */
TD_MUST_CHECK td_status td_store_run(td_store *store, const char *session, td_run *run);

/*
 * For a write that `status`, the job's error, stopped before it reached the store. Gives TD_OK if
 * it is a repeat, `status` if the key is unused, and TD_OUTCOME_UNKNOWN if that cannot be told.
 */
TD_MUST_CHECK td_status td_store_check_repeat(td_store *store, td_job *job, td_idempotency *once,
                                              td_status status);

/* Runs a program with no session, on the named device (NULL for the CPU). */
TD_MUST_CHECK td_status td_store_run_alone(td_store *store, td_job *job, const char *device,
                                           const td_program *program, td_outcome *outcome);
