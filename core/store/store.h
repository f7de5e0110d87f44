/*
 * Sessions and their named tensors. A session is keyed by the job's tenant and its name.
 *
 * Calls are thread-safe, and linearizable for each session, across every process that shares the
 * store. A successful change to a durable session has been synced. A failed call has changed
 * nothing, unless it returns TD_OUTCOME_UNKNOWN. Whatever a call returns belongs to the job. Any
 * call on a nonblocking job may return TD_WOULD_BLOCK.
 */
#pragma once

#include "core/backend/devices.h"
#include "core/run/definition.h"
#include "core/store/activity.h"
#include "core/store/diagnostics.h"

#include <pthread.h>
#include <sys/queue.h>

enum {
    TD_MAX_SESSIONS = 100000, /* for each tenant */
    TD_MAX_SESSION_TENSORS = 100000,
    TD_IMPORT_BYTES_OF_A_TENSOR = 4096, /* about the memory that it needs, beside its elements */
    TD_IDEMPOTENCY_SECONDS = 3600,
    TD_LEASE_SECONDS = 10, /* a replica that is silent this long loses its scratch sessions */
};

typedef struct td_store td_store;

/* The settings that a request states. The others keep their values, or take their defaults. */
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
    bool is_on_disk; /* it is durable, in a store that is too */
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
 * Makes a write happen once, however often it is sent. Calls that take one also accept NULL. Before
 * they fail they look the key up, and return TD_OUTCOME_UNKNOWN if they cannot.
 */
typedef struct td_idempotency {
    const char *key;         /* a name; each tenant has its own */
    uint8_t fingerprint[16]; /* of the whole request */

    /*
     * Returns the reply to store with the write, or a size of 0 if it is too large. Called after
     * the results are filled in but before they commit, maybe more than once, and on any thread.
     */
    void (*render)(void *context, const void **reply, size_t *size);
    void *context;

    /* Set if the write was already applied. The call then returns TD_OK and no results. */
    const void *earlier_reply;
    size_t earlier_size;

    /* Private; zero at first. */
    bool is_held;
    bool is_unused;         /* in neither database, as checked while it was held */
    bool is_held_elsewhere; /* by another replica, at the last look-up */
    uint64_t hash;
    LIST_ENTRY(td_idempotency) place;
} td_idempotency;

/* The store borrows all of these for its life, except `place`. */
typedef struct td_store_options {
    const char *place; /* a folder, a postgresql:// URL, or "memory" */
    const td_devices *devices;
    td_heap *heap;        /* under memory pressure, it evicts idle durable tensors */
    td_budget *budget;    /* for the store's own work */
    td_log_function *log; /* may be NULL */

    const char *blobs;     /* an s3:// URL; or NULL */
    int64_t orphan_age_ns; /* an object there that no row names is deleted after this long */

    bool only_reads; /* for inspection.h; the store may be in use, and has no sessions to offer */

    td_source_reader *read_program; /* needed only to use stored programs */
} td_store_options;

/* Call before the heap is in use on other threads. It migrates a store of an older format. */
TD_MUST_CHECK td_status td_store_open(const td_store_options *options, td_store **store,
                                      td_error *error);
void td_store_close(td_store *store);

/* "sqlite", "postgresql" or "memory". */
const char *td_store_kind(const td_store *store);

/* With blobs in files: their disk's free bytes, and those of the stored tensors. Otherwise 0. */
TD_MUST_CHECK td_status td_store_measure_room(td_store *store, int64_t *bytes, td_error *error);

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

/* Gives every tensor as a result, by name, as of one moment. The job must allow blocking. */
TD_MUST_CHECK td_status td_store_export(td_store *store, td_job *job, const char *session,
                                        td_outcome *outcome);

typedef enum td_run_state { TD_RUN_OUTSIDE, TD_RUN_WAITING, TD_RUN_TAKEN } td_run_state;

/* A request to run a program on a session. */
typedef struct td_run {
    td_job *job;
    const td_program *program;
    td_idempotency *idempotency;
    td_outcome *outcome;
    void (*on_ready)(void *context, td_status status); /* see td_store_submit */
    void *context;
    bool must_not_write; /* if a program that it calls would, it gives TD_FORBIDDEN */

    /* Private, and zero at first: its state in the write queue, guarded by that queue's lock. */
    struct td_session *_Atomic session; /* a reference, if it was submitted */
    TAILQ_ENTRY(td_run) place;
    td_run_state state;
    bool runs_alone;      /* it must lead, in a batch of its own */
    pthread_cond_t *wake; /* while its own thread waits for it */
    td_status status;
    struct td_saved_upload *uploads;

    /* Private, and zero at first: what one attempt tells the next. */
    bool could_save_memory;
    bool is_short_of_memory;
    bool streams_large;
    bool streams_results;
    bool calls_write;
} td_run;

/* Runs the program atomically and in isolation. */
TD_MUST_CHECK td_status td_store_run(td_store *store, const char *session, td_run *run);

/*
 * Queues a write without waiting for it, so that it needs no thread and can share a commit. Its job
 * must allow blocking. `on_ready` is called once, on any thread and maybe immediately: with the
 * write's result, or with TD_WOULD_BLOCK if it changed nothing and must be passed to td_store_run.
 * That gives TD_WOULD_BLOCK too if it would wait for its key; call it again with no `on_ready`.
 * Before `on_ready`, td_store_withdraw may dequeue the write, and returns whether it did.
 *
 * However it ends, call td_store_end_submission promptly, since later writes may wait for that.
 */
bool td_can_submit(const td_program *program);
void td_store_submit(td_store *store, const char *session, td_run *run);
bool td_store_withdraw(td_run *run);
void td_store_end_submission(td_run *run);

/*
 * For a write that failed with `status`, the job's error, before it reached the store. Returns
 * TD_OK if it is a repeat, `status` if the key is unused, and TD_OUTCOME_UNKNOWN if it cannot tell.
 */
TD_MUST_CHECK td_status td_store_check_repeat(td_store *store, td_job *job,
                                              td_idempotency *idempotency, td_status status);

/* Runs a program with no session, on the named device (NULL for the CPU). */
TD_MUST_CHECK td_status td_store_run_alone(td_store *store, td_job *job, const char *device,
                                           const td_program *program, td_outcome *outcome);
