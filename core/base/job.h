/* A job is the context of one request in the core: its tenant, limits, arena and error. */
#pragma once

#include "core/base/cpu_share.h"
#include "core/base/error.h"
#include "core/base/memory.h"
#include "core/base/rate_limit.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TD_NO_DEADLINE INT64_MAX

/* Private. */
typedef struct td_arena {
    struct td_arena_page *page;
    size_t bytes;
    struct td_cleanup *cleanups;
} td_arena;

typedef struct td_job {
    const char *tenant;
    td_budget *budget;
    td_budget *tenant_budget; /* pays for what outlives the job, even if `budget` is changed */
    td_budget *spare_budget;  /* pays for the arena when `budget` is exhausted; or NULL */
    int64_t deadline_ns;      /* on td_now_ns's clock */
    td_cpu_share *cpu_share;  /* the tenant's, or NULL */
    struct td_disk_quota *disk_quota; /* the tenant's, or NULL */
    td_rate_limit *key_quota;         /* limits the tenant's in-memory idempotency keys; or NULL */

    /* Threads for parsing and printing large JSON; or NULL. Devices have their own. */
    struct td_pool *pool;

    /* Set on a thread that must not block: long work or a held lock gives TD_WOULD_BLOCK. */
    bool nonblocking;

    struct td_db_connection *transaction; /* in which it reads and writes blobs; or NULL */

    bool uses_gpu; /* set when a program is first tried on one */

    td_error error;

    /* Private. */
    const struct td_job *whole;
    bool cancelled;
    bool irrevocable;
    td_turn turn;
    td_arena arena;
} td_job;

/* Monotonic. */
int64_t td_now_ns(void);
#define TD_SECOND_NS INT64_C(1000000000)

/* Starts a job with no deadline. `tenant` is borrowed. */
void td_job_init(td_job *job, const char *tenant, td_budget *budget);

/* Starts a job for one thread's part of another. It has its own error, and stops with `whole`. */
void td_job_init_part(td_job *part, const td_job *whole);

/* Runs the clean-ups, newest first, and frees the arena. */
void td_job_finish(td_job *job);

/*
 * Between these two the job has a fresh arena, so that a long loop can free each turn's memory. The
 * second finishes that one, and goes back to `outer`, which the first returned.
 */
td_arena td_job_nest_arena(td_job *job);
void td_job_restore_arena(td_job *job, td_arena outer);

static inline size_t td_job_arena_bytes(const td_job *job)
{
    return job->arena.bytes;
}

/* May be called from any thread. */
void td_job_cancel(td_job *job);

/* Whether the job is cancelled or past its deadline. May be called from any thread. */
bool td_job_should_stop(const td_job *job);

/* Fails with TD_CANCELLED or TD_DEADLINE_EXCEEDED if the job should stop. */
TD_MUST_CHECK td_status td_job_check(td_job *job);

/* An irrevocable job has passed the point of no return, and ignores deadlines and cancellation. */
void td_job_set_irrevocable(td_job *job, bool irrevocable);

/*
 * The job's arena: zeroed memory that lasts until td_job_finish, for one thread at a time.
 * On failure these return NULL, having filled the job's error with TD_OUT_OF_MEMORY.
 */
TD_MUST_CHECK void *td_job_alloc(td_job *job, size_t count, size_t size);
TD_MUST_CHECK char *td_job_copy_text(td_job *job, const char *text, size_t length);
TD_MUST_CHECK TD_PRINTF(2, 3) char *td_job_format(td_job *job, const char *format, ...);
TD_MUST_CHECK TD_PRINTF(2, 0) char *td_job_vformat(td_job *job, const char *format,
                                                   va_list arguments);

/* Copies the error's `param` to the arena, as its owner is about to go; or else drops it. */
void td_job_keep_error(td_job *job);

/* Has td_job_finish call `clean(object)`. On failure it is called at once. */
TD_MUST_CHECK td_status td_job_defer(td_job *job, void (*clean)(void *), void *object);
