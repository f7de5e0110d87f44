/*
 * A piece of work is on one list at a time. It may start as `parked`. It waits in its session's
 * backlog until that has a free slot, then among its tenant's `ready` until a worker takes it, and
 * then it is `running`. It holds the slot from becoming ready until it is done.
 */
#include "server/scheduling/fair_queue.h"

#include "core/base/checked.h"
#include "core/base/name.h"
#include "core/base/table.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { SESSION_SLOTS = 32, SESSIONS_TO_FILL_QUEUE = 4 };

typedef struct tenant_queue {
    const char *tenant; /* first, as the table's key; the name outlives the fair queue */
    td_workload workload;
    td_work_list ready;
    TAILQ_ENTRY(tenant_queue) link; /* in the fair queue's `ready`, while it has ready work */
} tenant_queue;

/* A session's queue, which exists only while it has work. */
typedef struct td_session_queue {
    const char *name; /* first, as the table's key */
    tenant_queue *tenant;
    int free_slots;
    int64_t load; /* its waiting and running work */
    td_work_list backlog;
    char text[];
} session_queue;

struct td_fair_queue {
    int64_t max_queue;
    bool has_several_tenants;
    td_table tenants;
    td_table sessions;
    TAILQ_HEAD(, tenant_queue) ready;
    td_work_list parked;
    td_work_list running;
    td_workload workload;
};

td_fair_queue *td_fair_queue_new(int64_t max_queue, bool has_several_tenants)
{
    td_fair_queue *fair = malloc(sizeof *fair);
    if (fair) {
        *fair = (td_fair_queue){max_queue, has_several_tenants};
        TAILQ_INIT(&fair->ready);
        TAILQ_INIT(&fair->parked);
        TAILQ_INIT(&fair->running);
    }
    return fair;
}

void td_fair_queue_free(td_fair_queue *fair)
{
    if (fair)
        td_table_clear(&fair->tenants, free);
    free(fair);
}

/* Adjusts the counts of waiting and running work, and frees the session's queue if it has none. */
static void count(td_fair_queue *fair, const td_work *work, int waiting, int running)
{
    session_queue *queue = work->queue;
    td_workload *totals[] = {&fair->workload, &queue->tenant->workload};
    for (size_t i = 0; i < TD_COUNT_OF(totals); i++) {
        totals[i]->waiting += waiting;
        totals[i]->running += running;
    }
    if ((queue->load += waiting + running) == 0) {
        td_table_remove(&fair->sessions, queue);
        free(queue);
    }
}

td_workload td_fair_queue_measure(const td_fair_queue *fair, const char *tenant)
{
    const tenant_queue *own = tenant ? td_table_find(&fair->tenants, tenant) : NULL;
    return !tenant ? fair->workload : own ? own->workload : (td_workload){0};
}

/* Slots. */

/* Work that gets a slot joins the back of its tenant's ready work, so sessions take turns. */
static void fill_slot(td_fair_queue *fair, session_queue *queue)
{
    td_work *next = TAILQ_FIRST(&queue->backlog);
    if (!next || queue->free_slots == 0)
        return;
    queue->free_slots--;
    TAILQ_REMOVE(&queue->backlog, next, link);
    if (TAILQ_EMPTY(&queue->tenant->ready))
        TAILQ_INSERT_TAIL(&fair->ready, queue->tenant, link);
    TAILQ_INSERT_TAIL(&queue->tenant->ready, next, link);
}

static void leave_slot(td_fair_queue *fair, session_queue *queue)
{
    queue->free_slots++;
    fill_slot(fair, queue);
}

/* Arriving. */

/* Adds `entry` to the table and returns it; or frees it and returns NULL. */
static void *added(td_table *table, void *entry, td_error *error)
{
    if (td_table_add(table, entry, error) == TD_OK)
        return entry;
    free(entry);
    return NULL;
}

static tenant_queue *open_tenant(td_fair_queue *fair, td_job *job)
{
    tenant_queue *own = td_table_find(&fair->tenants, job->tenant);
    if (own || !(own = calloc(1, sizeof *own)))
        return own;
    own->tenant = job->tenant;
    TAILQ_INIT(&own->ready);
    return added(&fair->tenants, own, &job->error);
}

static int slots_for(const td_work *work)
{
    return work->withdraw ? 1 : SESSION_SLOTS;
}

static session_queue *open_session(td_fair_queue *fair, tenant_queue *own, const td_work *work)
{
    char name[2 * TD_MAX_NAME_BYTES + 4]; /* no name is empty, or holds a line break */
    char *end = stpcpy(stpcpy(name, own->tenant), "\n");
    end = stpcpy(stpcpy(end, work->session ? work->session : ""), work->withdraw ? "\n" : "");
    size_t size = (size_t)(end - name) + 1;

    session_queue *queue = td_table_find(&fair->sessions, name);
    if (queue || !(queue = calloc(1, sizeof *queue + size)))
        return queue;
    queue->name = memcpy(queue->text, name, size);
    queue->tenant = own;
    queue->free_slots = slots_for(work);
    TAILQ_INIT(&queue->backlog);
    return added(&fair->sessions, queue, &work->job->error);
}

static td_status check_room(const td_fair_queue *fair, const tenant_queue *own, td_error *error)
{
    int64_t room = fair->max_queue - fair->workload.waiting;
    if (room <= 0)
        return td_fail(error, TD_OVERLOADED,
                       "the queue is full: --max-queue is %" PRId64 " requests", fair->max_queue);
    if (fair->has_several_tenants && own->workload.waiting >= room)
        return td_fail(error, TD_OVERLOADED,
                       "this tenant's waiting requests fill its share of --max-queue");
    return TD_OK;
}

td_status td_fair_queue_add(td_fair_queue *fair, td_work *work)
{
    td_error *error = &work->job->error;
    tenant_queue *own = open_tenant(fair, work->job);
    if (own && !work->is_continuation)
        TD_TRY(check_room(fair, own, error));
    session_queue *queue = own ? open_session(fair, own, work) : NULL;
    if (!queue)
        return td_fail(error, TD_OUT_OF_MEMORY, "the system has no memory to queue this request");
    int64_t most = td_ceil_div(fair->max_queue, SESSIONS_TO_FILL_QUEUE);
    if (queue->load >= slots_for(work) + most && !work->is_continuation)
        return td_fail(error, TD_OVERLOADED,
                       "%" PRId64 " requests %s are waiting, which is their share of --max-queue",
                       most, work->session ? "on this session" : "with no session");

    work->queue = queue;
    count(fair, work, 1, 0);
    TAILQ_INSERT_TAIL(&fair->parked, work, link);
    if (!work->withdraw)
        td_fair_queue_unpark(fair, work);
    return TD_OK;
}

/* Parked work. */

void td_fair_queue_unpark(td_fair_queue *fair, td_work *work)
{
    TAILQ_REMOVE(&fair->parked, work, link);
    TAILQ_INSERT_TAIL(&work->queue->backlog, work, link);
    fill_slot(fair, work->queue);
}

void td_fair_queue_remove_parked(td_fair_queue *fair, td_work *work)
{
    TAILQ_REMOVE(&fair->parked, work, link);
    count(fair, work, -1, 0);
}

bool td_fair_queue_has_parked(const td_fair_queue *fair)
{
    return !TAILQ_EMPTY(&fair->parked);
}

/* Running. */

/* The ready tenant with the fewest workers, or NULL if it already has its share. */
static tenant_queue *next_tenant(const td_fair_queue *fair)
{
    tenant_queue *best = TAILQ_FIRST(&fair->ready);
    for (tenant_queue *other = best; other; other = TAILQ_NEXT(other, link))
        best = other->workload.running < best->workload.running ? other : best;
    return best && best->workload.running < TD_MAX_WORKERS - fair->workload.running ? best : NULL;
}

bool td_fair_queue_has_next(const td_fair_queue *fair)
{
    return next_tenant(fair) != NULL;
}

td_work *td_fair_queue_take(td_fair_queue *fair)
{
    tenant_queue *own = next_tenant(fair);
    if (!own)
        return NULL;
    td_work *work = TAILQ_FIRST(&own->ready);
    TAILQ_REMOVE(&own->ready, work, link);
    TAILQ_INSERT_TAIL(&fair->running, work, link);
    count(fair, work, -1, 1);
    TAILQ_REMOVE(&fair->ready, own, link);
    if (!TAILQ_EMPTY(&own->ready))
        TAILQ_INSERT_TAIL(&fair->ready, own, link);
    return work;
}

void td_fair_queue_finish(td_fair_queue *fair, td_work *work)
{
    TAILQ_REMOVE(&fair->running, work, link);
    leave_slot(fair, work->queue);
    count(fair, work, 0, -1);
}

/* Stopping. */

static void move_stopped(td_work_list *from, td_work_list *to, bool are_parked)
{
    for (td_work *work = TAILQ_FIRST(from), *next = NULL; work; work = next) {
        next = TAILQ_NEXT(work, link);
        if (td_job_should_stop(work->job) && (!are_parked || work->withdraw(work->context))) {
            TAILQ_REMOVE(from, work, link);
            TAILQ_INSERT_TAIL(to, work, link);
        }
    }
}

static void move_stopped_backlog(void *queue, void *to)
{
    move_stopped(&((session_queue *)queue)->backlog, to, false);
}

void td_fair_queue_withdraw_stopped(td_fair_queue *fair, td_work_list *stopped)
{
    move_stopped(&fair->parked, stopped, true);
    td_table_visit(&fair->sessions, move_stopped_backlog, stopped);

    td_work_list in_slots = TAILQ_HEAD_INITIALIZER(in_slots);
    for (tenant_queue *own = TAILQ_FIRST(&fair->ready), *next = NULL; own; own = next) {
        next = TAILQ_NEXT(own, link);
        move_stopped(&own->ready, &in_slots, false);
        if (TAILQ_EMPTY(&own->ready))
            TAILQ_REMOVE(&fair->ready, own, link);
    }
    td_work *work = NULL;
    TAILQ_FOREACH(work, &in_slots, link)
        leave_slot(fair, work->queue);
    TAILQ_CONCAT(stopped, &in_slots, link);
    TAILQ_FOREACH(work, stopped, link)
        count(fair, work, -1, 0);
}

void td_fair_queue_cancel_started(td_fair_queue *fair)
{
    td_work *work = NULL;
    TAILQ_FOREACH(work, &fair->running, link)
        td_job_cancel(work->job);
    TAILQ_FOREACH(work, &fair->parked, link)
        td_job_cancel(work->job);
}
