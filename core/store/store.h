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

#include <pthread.h>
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
    bool is_held;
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
                                             td_idempotency *idempotency, td_session_info *info,
                                             bool *created);
TD_MUST_CHECK td_status td_store_describe_session(td_store *store, td_job *job, const char *name,
                                                  td_session_info *info);
TD_MUST_CHECK td_status td_store_delete_session(td_store *store, td_job *job, const char *name,
                                                td_idempotency *idempotency);
TD_MUST_CHECK td_status td_store_list_sessions(td_store *store, td_job *job, td_page *page,
                                               td_session_info **sessions);
TD_MUST_CHECK td_status td_store_list_tensors(td_store *store, td_job *job, const char *session,
                                              td_page *page, td_descriptor **tensors);

typedef enum td_run_state { TD_RUN_OUTSIDE, TD_RUN_WAITING, TD_RUN_TAKEN } td_run_state;

/* A program on its way to a session. */
typedef struct td_run {
    td_job *job;
    const td_program *program;
    td_idempotency *idempotency;
    td_outcome *outcome;
    void (*on_ready)(void *context, td_status status); /* see td_store_submit */
    void *context;

    /* Private, and zero at first: its place in the write queue, which that queue's lock guards. */
    struct td_session *_Atomic session; /* a reference, if it was submitted */
    TAILQ_ENTRY(td_run) place;
    td_run_state state;
    bool runs_alone;      /* it must lead, in a batch of its own */
    pthread_cond_t *wake; /* while its own thread waits for it */
    td_status status;
    struct td_pending_blob *uploads; /* saved before it queued */
} td_run;

/* Atomically, and in isolation. */
TD_MUST_CHECK td_status td_store_run(td_store *store, const char *session, td_run *run);

/*
 * Queues a write without waiting for it, so that it needs no thread and can share a commit. Its job
 * must allow blocking. `on_ready` is called once, on any thread and maybe at once: with the write's
 * result, or with TD_WOULD_BLOCK if it has changed nothing and is now to be passed to td_store_run.
 * Until then, td_store_withdraw may take it back, and says whether it did.
 *
 * However it ends, call td_store_end_submission promptly, since later writes may wait for that.
 */
bool td_can_submit(const td_program *program);
void td_store_submit(td_store *store, const char *session, td_run *run);
bool td_store_withdraw(td_run *run);
void td_store_end_submission(td_run *run);

/*
 * For a write that `status`, the job's error, stopped before it reached the store. Gives TD_OK if
 * it is a repeat, `status` if the key is unused, and TD_OUTCOME_UNKNOWN if that cannot be told.
 */
TD_MUST_CHECK td_status td_store_check_repeat(td_store *store, td_job *job,
                                              td_idempotency *idempotency, td_status status);

/* Runs a program with no session, on the named device (NULL for the CPU). */
TD_MUST_CHECK td_status td_store_run_alone(td_store *store, td_job *job, const char *device,
                                           const td_program *program, td_outcome *outcome);
